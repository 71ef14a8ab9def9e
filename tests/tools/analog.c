// Checks the device model on a single product: against whole-number arithmetic, and against the mean and
// variance that each error should have. The argument names the check.
#include "sim/analog/experiment.h"

#include <math.h>

enum { ROWS = 64, COLUMNS = 2048, SAMPLES = 16, WEIGHTS = ROWS * COLUMNS, RESULTS = SAMPLES * COLUMNS };

static Arena *arena;
static float weights[ROWS][COLUMNS], inputs[SAMPLES][ROWS];
static uint64_t state;
static bool sequential; // one sample at a time, which takes other kernels than a batch

// Two replicas of the matrix each multiply the input. `keys` are parted by spaces.
static const Dense *run(int bits, const char *chip_keys, const char *device_keys) {
    int width = bits / 8;
    const Instruction code[] = {
        {OP_SETBW, .b = bits, .c = bits},
        {OP_LD, .d = ROWS * width},
        {OP_SLDI, .rd = 2, .a = ROWS * width},
        {OP_SLDI, .rd = 4, .a = (ROWS + COLUMNS) * width},
        {OP_MVMUL, .rd = 2, .a = bits},
        {OP_MVMUL, .rd = 4, .a = bits, .c = 1},
        {OP_ST, .rd = 2, .rs1 = 2, .d = 2 * COLUMNS * width},
    };
    Program program = {.source = "test",
                       .chip = chip_load(arena, NULL),
                       .bits = bits,
                       .has_data = true,
                       .memory_size = (int64_t)(ROWS + 2 * COLUMNS) * width};
    PUSH(arena, program.cores, (CoreProgram){.code = code, .length = LENGTH(code)});
    PUSH(arena, program.matrices, (WeightMatrix){ROWS, COLUMNS, NULL, weights[0]});
    PUSH(arena, program.inputs, (HostTensor){.name = "x", .view = view_dense(1, (int[]){ROWS})});
    for (int64_t replica = 0; replica < 2; replica++) {
        PUSH(arena, program.cores.at[0].groups,
             (ArrayGroup){.rows = ROWS, .columns = COLUMNS, .crossbars = 1});
        PUSH(arena, program.outputs,
             (HostTensor){.name = "y",
                          .address = (ROWS + replica * COLUMNS) * width,
                          .view = view_dense(1, (int[]){COLUMNS})});
    }
    Strings assignments = {0};
    char *chip_text = arena_printf(arena, "xbar_size=64x65536 %s", chip_keys),
         *device_text = arena_printf(arena, "%s", device_keys);
    while (chip_text)
        chip_set(arena, program.chip, strsep(&chip_text, " "));
    while (device_text)
        PUSH(arena, assignments, strsep(&device_text, " "));
    Samples samples = {SAMPLES, true, &(InputSpec){"x", {1, {ROWS}}},
                       .tensors = &(Dense){2, {SAMPLES, ROWS}, .at = inputs[0]}};
    Experiment experiment = {.device = device_load(arena, "quantized", assignments), .trials = 1};
    return experiment_run(arena,
                          evaluator_new(arena, &program, &samples, SAMPLES, 2,
                                        sequential ? WATCH_IN_ORDER : WATCH_IN_ANY_ORDER),
                          &experiment)
        .values.outputs;
}

static void fill(float *values, int count, double least) {
    for (int i = 0; i < count; i++)
        values[i] = (float)(least + (1 - least) * random_unit(&state));
}

static double ideal(int result) {
    double sum = 0;
    for (int row = 0; row < ROWS; row++)
        sum += (double)inputs[result / COLUMNS][row] * weights[row][result % COLUMNS];
    return sum;
}

static double snr(const Dense *actual) {
    double signal = 0, noise = 0;
    for (int i = 0; i < RESULTS; i++) {
        signal += pow(ideal(i), 2);
        noise += pow(actual->at[i] - ideal(i), 2);
    }
    return snr_of(signal, noise);
}

static void converges(void) {
    fill(weights[0], WEIGHTS, -1);
    fill(inputs[0], SAMPLES * ROWS, -1);
    const char *const devices[] = {"adc=lumped", "adc=exact", "on_off_ratio=5 programming_noise=0",
                                   "cells=offset"};
    for (int i = 0; i < LENGTH(devices); i++) {
        double narrow = snr(run(8, "adc_resolution=8", devices[i])),
               middle = snr(run(16, "adc_resolution=16", devices[i]));
        double wide = snr(run(32, "adc_resolution=24", devices[i]));
        REQUIRE(narrow > 30 && fabs(middle - narrow - 48.2) < 4 && wide > 115,
                "%s: %g, %g and %g dB at 8, 16 and 32 bits", devices[i], narrow, middle, wide);
    }
}

static void six_db(void) {
    fill(weights[0], WEIGHTS, -1);
    fill(inputs[0], SAMPLES * ROWS, 0);
    const char *keys = "adc=lumped adc_limit=16 round_results=false";
    for (int bits = 6; bits < 12; bits++) {
        double gain = snr(run(32, arena_printf(arena, "adc_resolution=%d", bits + 1), keys)) -
                      snr(run(32, arena_printf(arena, "adc_resolution=%d", bits), keys));
        REQUIRE(fabs(gain - 6.02) < 0.3, "bit %d gains %g dB", bits + 1, gain);
    }
}

static int whole_weights[ROWS][COLUMNS], whole_inputs[SAMPLES][ROWS];

// Weights lie within a third of a step of whole numbers, and column c has a step of c + 1. Later samples have
// more zeros, so that some stay within an ADC's range where others do not.
static void fill_whole(bool has_sign) {
    for (int row = 0; row < ROWS; row++) {
        for (int column = 0; column < COLUMNS; column++) {
            whole_weights[row][column] = row ? random_below(&state, 253) - 126 : 127;
            weights[row][column] =
                (float)((whole_weights[row][column] + (row ? random_unit(&state) / 3 : 0)) * (column + 1));
        }
        for (int sample = 0; sample < SAMPLES; sample++) {
            int code = (row ? random_below(&state, 255) : 254 + !has_sign) - 127 * has_sign;
            whole_inputs[sample][row] = row && random_below(&state, SAMPLES) < sample ? 0 : code;
            inputs[sample][row] = (float)whole_inputs[sample][row];
        }
    }
}

static int signed_digit(int number, int shift, int bits) {
    return (abs(number) >> shift & ((1 << bits) - 1)) * (number < 0 ? -1 : 1);
}

typedef struct {
    int cell_bits, dac_bits, dac_count, adc_bits;
    bool has_sign, offset_cells;
} ConverterCase;

// Every conversion, one by one, with an ADC that has a code for each level.
static int converted_sum(int result, const ConverterCase *with) {
    const int *codes = whole_inputs[result / COLUMNS];
    int zero = 128 * with->offset_cells, total = 0;
    int most = (1 << (with->adc_bits - (with->has_sign || !with->offset_cells))) - 1;
    for (int first = 0; first < ROWS; first += with->dac_count) {
        for (int pass = 0; pass < 8; pass += with->dac_bits) {
            for (int slice = 0; slice < 8; slice += with->cell_bits) {
                int sum = 0;
                for (int row = first; row < MIN(first + with->dac_count, ROWS); row++)
                    sum += signed_digit(codes[row], pass, with->dac_bits) *
                           signed_digit(whole_weights[row][result % COLUMNS] + zero, slice, with->cell_bits);
                total += MAX(MIN(sum, most), -most) * (1 << (pass + slice));
            }
        }
    }
    for (int row = 0; row < ROWS; row++)
        total -= zero * codes[row];
    return total;
}

static void conversions(void) {
    static const ConverterCase cases[] = {
        {2, 1, 64, 9, false, false}, {2, 1, 64, 7, false, false},  {2, 1, 64, 6, false, false},
        {2, 1, 64, 4, false, false}, {2, 1, 64, 9, true, false},   {2, 1, 64, 6, true, false},
        {3, 3, 24, 8, true, false},  {8, 8, 64, 17, false, false}, {1, 2, 64, 6, false, false},
        {2, 1, 64, 8, false, true},  {2, 1, 64, 5, false, true},   {3, 2, 40, 8, true, true}};
    for (const ConverterCase *with = cases; with < cases + LENGTH(cases); with++) {
        fill_whole(with->has_sign);
        const char *chip =
            arena_printf(arena, "cell_precision=%d dac_resolution=%d dac_count=%d adc_resolution=%d",
                         with->cell_bits, with->dac_bits, with->dac_count, with->adc_bits);
        // This limit gives the ADC one code for each level.
        int most_code = (1 << (with->adc_bits - (with->has_sign || !with->offset_cells))) - 1;
        int level_bits = MIN(with->cell_bits, with->offset_cells ? 8 : 7);
        double unit = ((1 << level_bits) - 1) * ((1 << MIN(with->dac_bits, 8 - with->has_sign)) - 1);
        const char *device = arena_printf(arena, "adc_limit=%.17g round_results=false cells=%s",
                                          most_code / unit, with->offset_cells ? "offset" : "differential");
        for (int lanes = 0; lanes < 2; lanes++, sequential = !sequential) {
            const float *actual = run(8, chip, device)->at;
            for (int i = 0; i < RESULTS; i += 7) {
                double sum = actual[i] / (i % COLUMNS + 1.0);
                REQUIRE(lround(sum) == converted_sum(i, with), "%s %s: result %d is %g, not %d", chip, device,
                        i, sum, converted_sum(i, with));
            }
        }
    }
}

// Rounds to `levels` steps of range / levels, and clips there. Either way is right at a tie.
static bool is_rounding(double actual, double exact, double range, int levels) {
    double step = range / levels, code = actual / step;
    return fabs(code - round(code)) < 1e-3 && fabs(code - fmax(fmin(exact / step, levels), -levels)) < 0.501;
}

static int ascending(const void *a, const void *b) {
    return COMPARE(*(const float *)a, *(const float *)b);
}

static void rounding(void) {
    fill_whole(false);
    const double limit = 4 * 127 * 255;
    const float *lumped = run(8, "adc_resolution=6", "adc=lumped adc_limit=4 round_results=false")->at;
    const float *one_bit = run(8, "adc_resolution=1", "adc=lumped adc_limit=4 round_results=false")->at;
    for (int i = 0; i < RESULTS; i++) {
        int sum = converted_sum(i, &(ConverterCase){8, 8, ROWS, 24, false, false});
        double step = i % COLUMNS + 1;
        REQUIRE(is_rounding(lumped[i] / step, sum, limit, 31), "lumped ADC: %g from %d", lumped[i] / step,
                sum);
        REQUIRE(fabs(one_bit[i] / step / limit - (sum < 0 ? -1 : 1)) < 1e-5, "1-bit ADC: %g from %d",
                one_bit[i] / step, sum);
    }
    const Dense *rounded = run(8, "adc_resolution=9", "round_results=true");
    REQUIRE(snr(rounded) > 30, "rounded results have %g dB", snr(rounded));
    qsort(rounded->at, RESULTS, sizeof(float), ascending);
    int distinct = 1;
    for (int i = 1; i < RESULTS; i++)
        distinct += rounded->at[i] != rounded->at[i - 1];
    REQUIRE(distinct > 128 && distinct <= 256, "8-bit results take %d values", distinct);
}

enum { WIRED_COLUMNS = 16, WIRED_CELLS = 2 * WIRED_COLUMNS };

// Solves Kirchhoff's laws by relaxation for one array of 4-bit cells, and adds its currents, in levels, to
// `sums`.
static void solve_array(int first_column, int sign, double wire_ratio, double *sums) {
    double row_volts[ROWS][WIRED_CELLS] = {0}, column_volts[ROWS + 1][WIRED_CELLS] = {0};
    for (int sweep = 0; sweep < 3000; sweep++) {
        for (int row = 0; row < ROWS; row++) {
            for (int x = 0; x < WIRED_CELLS; x++) {
                int level = sign * signed_digit(whole_weights[row][first_column + x / 2], 4 * (x % 2), 4);
                double cell = wire_ratio * MAX(level, 0) / 15, *on_row = &row_volts[row][x],
                       *on_column = &column_volts[row][x];
                bool has_right = x + 1 < WIRED_CELLS, has_above = row > 0;
                double along = (x ? on_row[-1] : whole_inputs[0][row]) + (has_right ? on_row[1] : 0);
                *on_row += 1.9 * ((along + cell * *on_column) / (1 + has_right + cell) - *on_row);
                along = column_volts[row + 1][x] + (has_above ? column_volts[row - 1][x] : 0);
                *on_column += 1.9 * ((along + cell * *on_row) / (1 + has_above + cell) - *on_column);
            }
        }
    }
    for (int x = 0; x < WIRED_CELLS; x++)
        sums[x / 2] += sign * column_volts[ROWS - 1][x] / wire_ratio * 15 * (x % 2 ? 16 : 1);
}

// The second crossbar of the group must have wires of its own.
static void wires(void) {
    fill_whole(false);
    const float *actual = run(8, "xbar_size=64x32 cell_precision=4 adc_resolution=24",
                              "wire_resistance=30 on_resistance=1e5 round_results=false")
                              ->at;
    for (int first = 0; first < 2 * WIRED_COLUMNS; first += WIRED_COLUMNS) {
        double sums[WIRED_COLUMNS] = {0}, loss = 0, error = 0;
        solve_array(first, 1, 30 / 1e5, sums);
        solve_array(first, -1, 30 / 1e5, sums);
        for (int i = 0; i < WIRED_COLUMNS; i++) {
            loss +=
                pow(sums[i] - converted_sum(first + i, &(ConverterCase){8, 8, ROWS, 24, false, false}), 2);
            error += pow(sums[i] - actual[first + i] / (first + i + 1.0), 2);
        }
        REQUIRE(sqrt(error / loss) < 0.05, "the wires' effect is off by %g of itself", sqrt(error / loss));
    }
}

// Row 0 fixes each column's step, and sample s reads row s + 1 alone, so each result is one pair of cells.
static void expect_moments(const char *chip_keys, const char *keys, double weight, double mean,
                           double variance) {
    for (int row = 0; row < ROWS; row++)
        for (int column = 0; column < COLUMNS; column++)
            weights[row][column] = (float)(row ? weight : 1);
    for (int sample = 0; sample < SAMPLES; sample++)
        inputs[sample][sample + 1] = 1;
    const Dense *outputs = run(8, arena_printf(arena, "adc_resolution=24 %s", chip_keys),
                               arena_printf(arena, "round_results=false %s", keys));
    double sum = 0, squares = 0, products = 0;
    for (int i = 0; i < RESULTS; i++) {
        sum += outputs[0].at[i];
        squares += pow(outputs[0].at[i] - mean, 2);
        products += (outputs[0].at[i] - mean) * (outputs[1].at[i] - mean);
    }
    double slack = 4 / sqrt(RESULTS); // standard errors
    REQUIRE(fabs(sum / RESULTS - mean) < slack * sqrt(variance) + 1e-5, "%s: the mean is %g, not %g", keys,
            sum / RESULTS, mean);
    REQUIRE(fabs(squares / RESULTS - variance) < 0.04 * variance + 1e-10, "%s: the variance is %g, not %g",
            keys, squares / RESULTS, variance);
    REQUIRE(fabs(products / RESULTS) < slack * variance + 1e-10, "%s: the replicas' errors are related",
            keys);
}

static void errors(void) {
    const char *cell = "cell_precision=8 dac_resolution=8";
    const double level = 51 / 127.0, sigma = 0.02, square = sigma * sigma;
    expect_moments(cell, "on_off_ratio=4 programming_noise=0", level, level, 0);
    expect_moments(cell, "on_off_ratio=4 programming_noise=0.02", -level, -level, 2 * square / pow(0.75, 2));
    // Half of the idle cell's noise would be a negative conductance, and is cut off.
    expect_moments(cell, "programming_noise=0.02", level, level - sigma / sqrt(2 * M_PI),
                   square * (1.5 - 1 / (2 * M_PI)));
    expect_moments(cell, "programming_noise=0.02 programming_noise_curve=[0,1,0,0,2]", level, level,
                   square * pow(level + 2 * pow(level, 4), 2));
    // Every slice has the same noise in levels, also the top one, which uses only one of its two bits.
    expect_moments("cell_precision=2", "on_off_ratio=2 programming_noise=0.02", level, level,
                   8 * square * 9 * (1 + 16 + 256 + 4096) / pow(127, 2));

    expect_moments(cell, "cells=offset programming_noise=0.02", level, level, square * pow(255 / 127.0, 2));
    expect_moments(cell, "cells=offset on_off_ratio=4", -level, -level, 0);

    // A read of the idle cell stops at zero too.
    expect_moments(cell, "read_noise=0.02", level, level - sigma / sqrt(2 * M_PI),
                   square * (1.5 - 1 / (2 * M_PI)));
    expect_moments(cell, "read_noise=0.02 on_off_ratio=2", level, level, 8 * square);
    expect_moments(cell, "read_noise_proportional=0.02", level, level, square * level * level);
    for (int lumped = 0; lumped < 2; lumped++) {
        // Eight passes, each with noise of its own: the sum of 4^p is 21845.
        const char *keys =
            arena_printf(arena, "read_noise=0.02 on_off_ratio=2 adc=%s", lumped ? "lumped" : "exact");
        expect_moments("cell_precision=8", keys, level, level, 8 * square * 21845 / pow(255, 2));
        expect_moments("cell_precision=4 dac_resolution=8", keys, level, level,
                       8 * square * 225 * (1 + 256) / pow(127, 2));
    }

    // Tables. The idle cell is at conductance 0, where each of these is 0.
    expect_moments(cell, "programming_error=[[0,0],[0.2,0],[1,-0.16]] programming_noise=[[0,0],[1,0.05]]",
                   level, level - 0.2 * (level - 0.2), pow(0.05 * level, 2));
    expect_moments(cell, "read_noise=[[0,0],[0.1,0.02]]", level, level, square);
    expect_moments(
        cell, "drift_exponent=[[0,0.1],[1,0]] drift_start=1 age=999 programming_noise=[[0,0],[0.1,0.02]]",
        level, level * pow(1000, -0.1 * (1 - level)), square * pow(1000, -0.2 * (1 - level)));
    expect_moments(cell, "flicker_noise=0.01 age=3600", level, level,
                   pow(0.01 * level, 2) * log(3620 / 500e-9));

    expect_moments(cell, "stuck_off=0.2", level, 0.8 * level, 0.16 * level * level);
    expect_moments(cell, "stuck_on=0.2", level, 0.8 * level, 0.16 * (pow(1 - level, 2) + 1));

    const double spread = pow(0.01 * log(1000), 2), factor = pow(1000, -0.05) * exp(spread / 2); // log-normal
    expect_moments(cell, "drift_exponent=0.05 drift_spread=0.01 drift_start=1 age=999", level, level * factor,
                   pow(level * factor, 2) * expm1(spread));
    expect_moments(cell, "drift_exponent=0.05 age=1e6 drift_compensation=true", level, level, 0);
}

int main(int argc, char **argv) {
    const struct {
        const char *name;
        void (*run)(void);
    } checks[] = {{"converges", converges}, {"six-db", six_db}, {"conversions", conversions},
                  {"rounding", rounding},   {"wires", wires},   {"errors", errors}};
    arena = arena_new(NULL);
    for (int i = 0; argc == 2 && i < LENGTH(checks); i++) {
        if (!strcmp(argv[1], checks[i].name)) {
            checks[i].run();
            return 0;
        }
    }
    die_usage("name a check");
}
