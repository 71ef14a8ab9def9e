// The kernels of a product that goes through every conversion. Part of kernel_set.h.
//
// A bit-serial pass leaves most rows at zero volts. So the levels of a few panels are unpacked into a table
// that fits the fastest cache, and each drive then adds up only the rows that it lists.

#define TABLE_ROW ((size_t)PANELS_AT_ONCE * WIDTH) // floats

INLINE Mask NAMED(digit_of)(Floats codes, int shift, int mask) {
    return TO_WHOLE(ABSOLUTE(codes)) >> shift & mask;
}

static TARGET void NAMED(take_digits)(float *digits, float sums[LANES], const float *codes, size_t count,
                                      int shift, int mask) {
    for (size_t lane = 0; lane < LANES; lane += WIDTH) {
        Mask sum = {0};
        for (size_t at = lane; at < count; at += LANES) {
            Mask digit = NAMED(digit_of)(AT(codes + at), shift, mask);
            AT(digits + at) = WITH_SIGN(TO_FLOATS(digit), AT(codes + at));
            sum += digit;
        }
        AT(sums + lane) = TO_FLOATS(sum);
    }
}

static TARGET int NAMED(list_digits)(int *rows, float *digits, const float *codes, int first, int end,
                                     int shift, int mask) {
    int count = 0;
    EACH_REGISTER ((size_t)(end - first)) {
        Floats code = LOAD(codes + first);
        Mask digit = NAMED(digit_of)(code, shift, mask);
        NAMED(store_chosen)(rows + count, NAMED(positions)() + (first + (int)at), digit != 0);
        count += NAMED(store_chosen)(digits + count, (Mask)WITH_SIGN(TO_FLOATS(digit), code), digit != 0);
    }
    return count;
}

INLINE void NAMED(unpack)(float *levels, float *variances, const PanelRead *read, size_t rows,
                          size_t column) {
    const PanelRead panel = *read;
    for (size_t row = 0; row < rows; row++) {
        Floats level = NAMED(levels)(panel.words + column, row, panel.coding) + panel.base_level;
        if (panel.errors) {
            level += NAMED(expand)(panel.errors, row, column);
            // The errors of a whole chip fit no cache, so those for the next call are fetched now.
            __builtin_prefetch(panel.errors->codes + (PANELS_AT_ONCE * rows + row) * PANEL, 0, 2);
        }
        AT(levels + row * TABLE_ROW) = level;
        if (panel.variances)
            AT(variances + row * TABLE_ROW) = NAMED(expand)(panel.variances, row, column);
    }
}

// Two rows at a time, so that twice as many additions are under way.
INLINE void NAMED(sum_rows)(Floats sums[PANELS_AT_ONCE], const float *table, const RowDrive *drive,
                            const float *factors) {
    Floats halves[2][PANELS_AT_ONCE] = {0};
    for (int at = 0; at < drive->count; at += 2) {
        UNROLLED (half, 2) {
            const float *row = table + (size_t)drive->rows[at + half] * TABLE_ROW;
            UNROLLED (i, PANELS_AT_ONCE)
                halves[half][i] = FMA(SPREAD(factors[at + half]), AT(row + i * WIDTH), halves[half][i]);
        }
    }
    UNROLLED (i, PANELS_AT_ONCE)
        sums[i] = halves[0][i] + halves[1][i];
}

// The noise of each cell's read, summed down a column, is one normal number.
INLINE void NAMED(add_read_noise)(Floats sums[PANELS_AT_ONCE], const PanelRead *panels,
                                  const float *variances, const RowDrive *drive, size_t position) {
    Floats summed[PANELS_AT_ONCE], normal[PANELS_AT_ONCE];
    UNROLLED (i, PANELS_AT_ONCE)
        summed[i] = SPREAD(panels->variance * drive->square_sum);
    if (panels->variances)
        NAMED(sum_rows)(summed, variances, drive, drive->squares);
    UNROLLED (i, PANELS_AT_ONCE) {
        if (i % 2 == 0)
            NAMED(normal_pair)(NAMED(random_bits)(panels[i].key, position), normal + i);
        sums[i] = FMA(SQRT(summed[i]), normal[i], sums[i]);
    }
}

// Successive drives mostly have the same output, so their sums stay in registers until it changes.
INLINE Mask NAMED(apply_drives)(const PanelRead *panels, size_t column, const RowDrive *drives, int count,
                                const float *levels, const float *variances) {
    Mask clipped[PANELS_AT_ONCE] = {0};
    Quantizer adcs[PANELS_AT_ONCE];
    float gains[PANELS_AT_ONCE];
    UNROLLED (i, PANELS_AT_ONCE) {
        adcs[i] = panels[i].adc;
        gains[i] = 1 / adcs[i].step;
    }
    for (const RowDrive *drive = drives, *end = drives + count; drive < end;) {
        Floats totals[PANELS_AT_ONCE] = {0};
        int output = drive->output;
        for (; drive < end && drive->output == output; drive++) {
            Floats sums[PANELS_AT_ONCE];
            NAMED(sum_rows)(sums, levels, drive, drive->digits);
            if (panels->variances || panels->variance)
                NAMED(add_read_noise)(sums, panels, variances, drive, (drive - drives) * PANEL + column);
            UNROLLED (i, PANELS_AT_ONCE) {
                Mask is_clipped;
                totals[i] = FMA(NAMED(code_of)(sums[i], &adcs[i], gains[i], &is_clipped),
                                SPREAD(drive->place), totals[i]);
                clipped[i] -= is_clipped;
            }
        }
        UNROLLED (i, PANELS_AT_ONCE)
            AT(panels[i].totals + (size_t)output * PANEL + column) +=
                totals[i] * (adcs[i].step * panels[i].place);
    }
    Mask all = {0};
    UNROLLED (i, PANELS_AT_ONCE)
        all += clipped[i] & (NAMED(positions)() + (int)column < panels[i].columns);
    return all;
}

static TARGET int NAMED(read_panels)(const PanelRead *panels, int rows, const RowDrive *drives, int count,
                                     float *scratch) {
    float *levels = scratch, *variances = scratch + (size_t)rows * TABLE_ROW;
    Mask clipped = {0};
    for (size_t column = 0; column < PANEL; column += WIDTH) {
        for (size_t i = 0; i < PANELS_AT_ONCE; i++)
            NAMED(unpack)(levels + i * WIDTH, variances + i * WIDTH, &panels[i], rows, column);
        clipped += NAMED(apply_drives)(panels, column, drives, count, levels, variances);
    }
    return NAMED(total)(clipped);
}
