// One set of kernels. kernels.c includes this once for each instruction set, after defining:
//   NAMED(name)  a name of this set's own      TARGET  the attribute that enables the instructions
//   WIDTH        floats in a register          SUMS    registers to spend on accumulators
//   NAME, and on registers FMA(a, b, c), LOAD_PART(pointer, count) and STORE_PART(pointer, values, count),
//   ALL_ZERO, SQRT, ROUND (half to even), and LESSER and GREATER, which yield their second operand if it is
//   NaN

#define Floats NAMED(Floats)
#define Mask NAMED(Mask)
#define INLINE static inline __attribute__((always_inline)) TARGET
#define UNROLLED(i, count) _Pragma("GCC unroll 32") for (ptrdiff_t i = 0; (i) < (count); (i)++)
#define AT(pointer) (*(Floats *)(pointer))
#define SPREAD(value) ((value) - (Floats){0})
#define CHOOSE(mask, yes, no) ((Floats)(((mask) & (Mask)(yes)) | (~(mask) & (Mask)(no))))
#define GANG_WIDTH (WIDTH > 8 ? 4 : 2) // registers of sums for each product
_Static_assert(PANEL_COLUMNS >= GANG_WIDTH * WIDTH, "a panel holds the weights of a whole gang");
#define PER_ELEMENT (LANES / WIDTH) // registers

typedef float Floats __attribute__((vector_size(4 * WIDTH), aligned(4), may_alias));
typedef int32_t Mask __attribute__((vector_size(4 * WIDTH)));

// Adds `count` scaled rows to `out`.
INLINE void NAMED(add_rows)(float *restrict out, const ListedRow *rows, int count, int columns) {
    int column = 0;
    for (; column + WIDTH <= columns; column += WIDTH) {
        Floats sum = AT(out + column);
        UNROLLED (i, count)
            sum = FMA(SPREAD(*rows[i].input), AT(rows[i].weights + column), sum);
        AT(out + column) = sum;
    }
    if (column < columns) {
        Floats sum = LOAD_PART(out + column, columns - column);
        UNROLLED (i, count)
            sum = FMA(SPREAD(*rows[i].input), LOAD_PART(rows[i].weights + column, columns - column), sum);
        STORE_PART(out + column, sum, columns - column);
    }
}

// One sample is bound by reading the weights, so it streams along several rows at once.
INLINE void NAMED(add_one)(float *out, const ListedRow *rows, int count, int columns) {
    enum { ROWS_AT_ONCE = 8 };
    int done = 0;
    for (; done + ROWS_AT_ONCE <= count; done += ROWS_AT_ONCE)
        NAMED(add_rows)(out, rows + done, ROWS_AT_ONCE, columns);
    for (; done + 2 <= count; done += 2)
        NAMED(add_rows)(out, rows + done, 2, columns);
    if (done < count)
        NAMED(add_rows)(out, rows + done, 1, columns);
}

// A batch is bound by arithmetic, so it holds `width` columns of all lanes in registers.
INLINE void NAMED(add_block)(float *out, const ListedRow *rows, int count, size_t column, ptrdiff_t width,
                             bool fresh) {
    Floats sums[SUMS];
    out += column * LANES;
    UNROLLED (i, width * PER_ELEMENT)
        sums[i] = (Floats){0};
    if (!fresh)
        UNROLLED (i, width * PER_ELEMENT)
            sums[i] = AT(out + i * WIDTH);
    for (const ListedRow *row = rows; row < rows + count; row++) {
        const float *weights = row->weights + column;
        __builtin_prefetch(weights + 3 * width, 0, 2);
        __builtin_prefetch(row[ROWS_AHEAD].weights + column);
        UNROLLED (i, width * PER_ELEMENT)
            sums[i] =
                FMA(SPREAD(weights[i / PER_ELEMENT]), AT(row->input + i % PER_ELEMENT * WIDTH), sums[i]);
    }
    UNROLLED (i, width * PER_ELEMENT)
        AT(out + i * WIDTH) = sums[i];
}

INLINE void NAMED(add_batch)(float *out, const ListedRow *rows, int count, size_t columns, bool fresh) {
    enum { WIDE = SUMS / PER_ELEMENT, NARROW = WIDE > 4 ? 4 : 2 };
    size_t column = 0;
    for (; column + WIDE <= columns; column += WIDE)
        NAMED(add_block)(out, rows, count, column, WIDE, fresh);
    for (; column + NARROW <= columns; column += NARROW)
        NAMED(add_block)(out, rows, count, column, NARROW, fresh);
    for (; column < columns; column++)
        NAMED(add_block)(out, rows, count, column, 1, fresh);
}

INLINE bool NAMED(is_zero)(const float *element) {
    Mask bits = {0};
    UNROLLED (i, PER_ELEMENT)
        bits |= (Mask)AT(element + i * WIDTH);
    return ALL_ZERO(bits);
}

// Rows whose input is zero, as many are after a ReLU, are skipped.
static TARGET void NAMED(multiply)(float *out, const float *in, const float *weights, int rows, int columns,
                                   int lanes) {
    if (lanes == 1)
        memset(out, 0, columns * sizeof(float));
    for (int first = 0; first < rows; first += ROWS_LISTED) {
        ListedRow listed[ROWS_LISTED + ROWS_AHEAD];
        int count = 0;
        for (size_t row = first; row < (size_t)MIN(rows, first + ROWS_LISTED); row++) {
            listed[count] = (ListedRow){in + row * lanes, weights + row * columns};
            count += lanes == 1 ? in[row] != 0 : !NAMED(is_zero)(in + row * LANES);
        }
        UNROLLED (i, ROWS_AHEAD) // what the next block of columns starts with
            listed[count + i] =
                (ListedRow){NULL, (i < count ? listed[i].weights : weights) + SUMS / PER_ELEMENT};
        if (lanes == 1)
            NAMED(add_one)(out, listed, count, columns);
        else
            NAMED(add_batch)(out, listed, count, columns, !first);
    }
}

// In these, a panel is `width` registers wide, of which the last has `last` floats.
INLINE void NAMED(load_sums)(Floats *sums, const Gang *gang, const Panel *panel, ptrdiff_t width, int last) {
    UNROLLED (i, width * GANG)
        sums[i] = (Floats){0};
    if (panel->first_row)
        UNROLLED (i, width * GANG) {
            if (last < WIDTH)
                sums[i] = LOAD_PART(gang->outs[i] + panel->column, last);
            else
                sums[i] = AT(gang->outs[i / width] + panel->column + i % width * WIDTH);
        }
}

INLINE void NAMED(store_sums)(const Floats *sums, const Gang *gang, const Panel *panel, ptrdiff_t width,
                              int last) {
    UNROLLED (i, width * GANG) {
        if (last < WIDTH)
            STORE_PART(gang->outs[i] + panel->column, sums[i], last);
        else
            AT(gang->outs[i / width] + panel->column + i % width * WIDTH) = sums[i];
    }
}

INLINE void NAMED(add_row)(Floats *sums, const Gang *gang, size_t row, const Floats *weights,
                           ptrdiff_t width) {
    UNROLLED (i, width * GANG)
        sums[i] = FMA(SPREAD(gang->ins[i / width][row]), weights[i % width], sums[i]);
}

// The rows of a matrix are far apart and would evict each other, so the first gang copies the panel for the
// others. If it may, it leaves out the rows of zeros, which pad a block's shifted kernels.
INLINE void NAMED(add_first_gang)(const Gangs *gangs, Panel *panel, const float *weights, size_t columns,
                                  int rows, ptrdiff_t width, int last) {
    Floats sums[GANG * GANG_WIDTH], *copy = (Floats *)panel->weights;
    const Gang gang = gangs->at[0];
    const Mask kept = (Mask){0} + !gangs->are_finite;
    size_t count = 0;
    NAMED(load_sums)(sums, &gang, panel, width, last);
    for (size_t row = panel->first_row, end = row + rows; row < end; row++, weights += columns) {
        Floats loaded[GANG_WIDTH];
        Mask bits = kept;
        UNROLLED (i, width) {
            __builtin_prefetch(weights + ROWS_AHEAD * columns + i * WIDTH);
            if (last < WIDTH)
                loaded[i] = LOAD_PART(weights, last);
            else
                loaded[i] = AT(weights + i * WIDTH);
            copy[count * width + i] = loaded[i];
            bits |= (Mask)loaded[i];
        }
        NAMED(add_row)(sums, &gang, row, loaded, width);
        panel->rows[count] = (int)row;
        count += !ALL_ZERO(bits);
    }
    panel->count = (int)count;
    NAMED(store_sums)(sums, &gang, panel, width, last);
}

// Meanwhile it fetches a column of the weights that are to come, from `ahead` on.
INLINE void NAMED(add_gang)(const Gang *gang, const Panel *panel, ptrdiff_t width, int last,
                            const float *ahead, size_t columns) {
    Floats sums[GANG * GANG_WIDTH];
    NAMED(load_sums)(sums, gang, panel, width, last);
    const Floats *weights = (const Floats *)panel->weights;
    for (const int *row = panel->rows; row < panel->rows + panel->count;
         row++, weights += width, ahead += columns) {
        __builtin_prefetch(ahead, 0, 2);
        NAMED(add_row)(sums, gang, *row, weights, width);
    }
    NAMED(store_sums)(sums, gang, panel, width, last);
}

INLINE void NAMED(add_gangs)(const Gangs *gangs, Panel *panel, const float *weights, size_t columns, int rows,
                             ptrdiff_t width, int last) {
    NAMED(add_first_gang)(gangs, panel, weights, columns, rows, width, last);
    for (int i = 1; i < gangs->count; i++)
        NAMED(add_gang)(&gangs->at[i], panel, width, last, weights + (width + i % width) * WIDTH, columns);
    panel->column += (int)width * WIDTH;
}

INLINE bool NAMED(are_finite)(const float *const *ins, int count, int length) {
    Mask spoiled = {0};
    for (int i = 0; i < count; i++) {
        int at = 0;
        for (; at + WIDTH <= length; at += WIDTH)
            spoiled |= (Mask)(AT(ins[i] + at) * 0);
        if (at < length)
            spoiled |= (Mask)(LOAD_PART(ins[i] + at, length - at) * 0);
    }
    spoiled &= INT32_MAX;
    return ALL_ZERO(spoiled);
}

// A gang that lacks members has its last product several times. One or two products are quicker alone.
static TARGET void NAMED(multiply_several)(float *const *outs, const float *const *ins, int count,
                                           const float *weights, int rows, int columns) {
    int ganged = count - (count % GANG <= 2 ? count % GANG : 0);
    Gangs gangs;
    gangs.count = (ganged + GANG - 1) / GANG;
    gangs.are_finite = NAMED(are_finite)(ins, ganged, rows);
    for (int i = 0; i < gangs.count * GANG; i++) {
        gangs.at[i / GANG].outs[i % GANG] = outs[MIN(i, ganged - 1)];
        gangs.at[i / GANG].ins[i % GANG] = ins[MIN(i, ganged - 1)];
    }
    Panel panel;
    for (panel.first_row = 0; ganged && panel.first_row < rows; panel.first_row += ROWS_LISTED) {
        int height = MIN(rows - panel.first_row, ROWS_LISTED), left;
        for (panel.column = 0; (left = columns - panel.column) > 0;) {
            const float *corner = weights + (size_t)panel.first_row * columns + panel.column;
            if (left >= GANG_WIDTH * WIDTH)
                NAMED(add_gangs)(&gangs, &panel, corner, columns, height, GANG_WIDTH, WIDTH);
            else if (left >= 2 * WIDTH)
                NAMED(add_gangs)(&gangs, &panel, corner, columns, height, 2, WIDTH);
            else if (left >= WIDTH)
                NAMED(add_gangs)(&gangs, &panel, corner, columns, height, 1, WIDTH);
            else
                NAMED(add_gangs)(&gangs, &panel, corner, columns, height, 1, MIN(left, WIDTH - 1));
        }
    }
    for (int i = ganged; i < count; i++)
        NAMED(multiply)(outs[i], ins[i], weights, rows, columns, 1);
}

static TARGET void NAMED(multiply_sparse)(float *restrict out, const float *in, const SparseMatrix *weights,
                                          int columns, int lanes) {
    const float *weight = weights->weights.at;
    memset(out, 0, (size_t)columns * lanes * sizeof(float));
    EACH (diagonal, weights->diagonals) {
        float *sums = out + (size_t)diagonal->column * lanes;
        const float *input = in + (size_t)diagonal->row * lanes, *end = weight + diagonal->length;
        if (lanes == LANES)
            for (; weight < end; weight++, sums += LANES, input += LANES)
                UNROLLED (i, PER_ELEMENT)
                    AT(sums + i * WIDTH) = FMA(SPREAD(*weight), AT(input + i * WIDTH), AT(sums + i * WIDTH));
        for (; end - weight >= WIDTH; weight += WIDTH, sums += WIDTH, input += WIDTH)
            AT(sums) += AT(input) * AT(weight);
        while (weight < end)
            *sums++ += *input++ * *weight++;
    }
}

// A NaN stays a NaN, so that a fault shows in the outputs.
INLINE Floats NAMED(apply)(Opcode op, Floats a, Floats b) {
    switch (op) {
    case OP_VVADD:
        return a + b;
    case OP_VVSUB:
        return a - b;
    case OP_VVMUL:
        return a * b;
    case OP_VVMAX:
        return CHOOSE((a > b) | (a != a), a, b); // NOLINT(misc-redundant-expression)
    default:
        return (Floats)(~(a < 0) & (Mask)a);
    }
}

INLINE void NAMED(apply_all)(Opcode op, float *out, const float *a, const float *b, size_t count) {
    size_t i = 0;
    for (; i + WIDTH <= count; i += WIDTH)
        AT(out + i) = NAMED(apply)(op, AT(a + i), AT(b + i));
    if (i < count)
        STORE_PART(out + i, NAMED(apply)(op, LOAD_PART(a + i, count - i), LOAD_PART(b + i, count - i)),
                   count - i);
}

static TARGET void NAMED(combine)(Opcode op, float *out, const float *a, const float *b, size_t count) {
    if (op == OP_VVADD)
        NAMED(apply_all)(OP_VVADD, out, a, b, count);
    else if (op == OP_VVSUB)
        NAMED(apply_all)(OP_VVSUB, out, a, b, count);
    else if (op == OP_VVMUL)
        NAMED(apply_all)(OP_VVMUL, out, a, b, count);
    else if (op == OP_VVMAX)
        NAMED(apply_all)(OP_VVMAX, out, a, b, count);
    else
        NAMED(apply_all)(OP_VRELU, out, a, a, count);
}

static TARGET void NAMED(dot)(float *out, const float *a, const float *b, size_t length, int lanes) {
    union {
        Floats vectors[PER_ELEMENT];
        float lanes[LANES];
    } sums = {0};
    size_t count = length * lanes, at = 0;
    for (; at + LANES <= count; at += LANES)
        UNROLLED (i, PER_ELEMENT)
            sums.vectors[i] = FMA(AT(a + at + i * WIDTH), AT(b + at + i * WIDTH), sums.vectors[i]);
    if (lanes == LANES) {
        memcpy(out, sums.lanes, sizeof sums.lanes);
        return;
    }
    UNROLLED (i, LANES / 4)
        sums.lanes[i] = sums.lanes[i] + sums.lanes[i + 4] + (sums.lanes[i + 8] + sums.lanes[i + 12]);
    sums.lanes[0] = sums.lanes[0] + sums.lanes[1] + (sums.lanes[2] + sums.lanes[3]);
    for (; at < count; at++)
        sums.lanes[0] += a[at] * b[at];
    *out = sums.lanes[0];
}

#include "sim/analog/kernel_set.h"
#include "sim/values/type_set.h"

static const SimdKernels NAMED(kernels) = {
    NAME,           NAMED(multiply), NAMED(multiply_several), NAMED(multiply_sparse),
    NAMED(combine), NAMED(dot),      NAMED(round_to_type),    &NAMED(analog)};

#undef NAME
#undef NAMED
#undef TARGET
#undef WIDTH
#undef SUMS
#undef FMA
#undef LOAD_PART
#undef STORE_PART
#undef LESSER
#undef GREATER
#undef ROUND
#undef SQRT
#undef ALL_ZERO
