// Checks the device model on a single product: against whole-number arithmetic, and against the mean and
// variance that each error should have. The argument names the check.
#include "sim/analog/experiment.h"

#include <math.h>

enum { ROWS = 64, COLUMNS = 2048, SAMPLES = 16, WEIGHTS = ROWS * COLUMNS, RESULTS = SAMPLES * COLUMNS };

static Arena *arena;
static float weights[ROWS][COLUMNS], inputs[SAMPLES][ROWS];
static uint64_t state;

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
    PUSH(arena, program.inputs, (HostTensor){"x", 0, view_dense(1, (int[]){ROWS})});
    for (int64_t replica = 0; replica < 2; replica++) {
        PUSH(arena, program.cores.at[0].groups, (ArrayGroup){ROWS, COLUMNS, 1, 0});
        PUSH(arena, program.outputs,
             (HostTensor){"y", (ROWS + replica * COLUMNS) * width, view_dense(1, (int[]){COLUMNS})});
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
    return experiment_run(arena, evaluator_new(arena, &program, &samples, SAMPLES, 2, false), &experiment)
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
    const char *const devices[] = {"adc=lumped", "adc=exact", "on_off_ratio=5 programming_noise=0"};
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
    for (int bits = 6; bits < 12; bits++) {
        double gain =
            snr(run(32, arena_printf(arena, "adc_resolution=%d", bits + 1), "round_results=false")) -
            snr(run(32, arena_printf(arena, "adc_resolution=%d", bits), "round_results=false"));
        REQUIRE(fabs(gain - 6.02) < 0.3, "bit %d gains %g dB", bits + 1, gain);
    }
}

// Rounds to `levels` steps of range / levels, and clips there. Either way is right at a tie.
static bool is_rounding(double actual, double exact, double range, int levels) {
    double step = range / levels, code = actual / step;
    return fabs(code - round(code)) < 1e-3 && fabs(code - fmax(fmin(exact / step, levels), -levels)) < 0.501;
}

static int whole_weights[ROWS][COLUMNS], whole_inputs[SAMPLES][ROWS];

// One DAC pass of one bit through one slice of two; the fourth slice has only one bit.
static int partial_sum(int result, int pass, int slice) {
    int sum = 0;
    for (int row = 0; row < ROWS; row++) {
        int weight = whole_weights[row][result % COLUMNS];
        sum += (whole_inputs[result / COLUMNS][row] >> pass & 1) * (abs(weight) >> 2 * slice & 3) *
               (weight < 0 ? -1 : 1);
    }
    return sum;
}

// Weights and inputs lie within a third of a step of whole numbers. Column c has a step of c + 1.
static void integers(void) {
    for (int row = 0; row < ROWS; row++) {
        for (int column = 0; column < COLUMNS; column++) {
            whole_weights[row][column] = row ? random_below(&state, 253) - 126 : 127;
            weights[row][column] =
                (float)((whole_weights[row][column] + (row ? random_unit(&state) / 3 : 0)) * (column + 1));
        }
        for (int sample = 0; sample < SAMPLES; sample++) {
            whole_inputs[sample][row] = row ? random_below(&state, 255) : 255;
            inputs[sample][row] = (float)(whole_inputs[sample][row] + (row ? random_unit(&state) / 3 : 0));
        }
    }
    double range = 0, output_range = 0;
    for (int i = 0; i < RESULTS; i++) {
        range = fmax(range, fabs(ideal(i) / (i % COLUMNS + 1)));
        output_range = fmax(output_range, fabs(ideal(i)));
    }
    const float *lossless = run(8, "adc_resolution=9", "adc=exact adc_range=2 round_results=false")->at;
    const float *clipped = run(8, "adc_resolution=4", "adc=exact adc_range=0.001 round_results=false")->at;
    const float *lumped = run(8, "adc_resolution=6", "adc_range=0.5 round_results=false")->at;
    const float *rounded = run(8, "adc_resolution=9", "adc=exact")->at;
    for (int i = 0; i < RESULTS; i++) {
        int sum = 0, clipped_sum = 0, step = i % COLUMNS + 1;
        for (int row = 0; row < ROWS; row++)
            sum += whole_inputs[i / COLUMNS][row] * whole_weights[row][i % COLUMNS];
        for (int pass = 0; pass < 8; pass++)
            for (int slice = 0; slice < 4; slice++)
                clipped_sum += MAX(MIN(partial_sum(i, pass, slice), 7), -7) * (1 << (pass + 2 * slice));
        REQUIRE(lround(lossless[i] / (double)step) == sum, "exact ADC: %g, not %d",
                lossless[i] / (double)step, sum);
        REQUIRE(lround(clipped[i] / (double)step) == clipped_sum, "clipping ADC: %g, not %d",
                clipped[i] / (double)step, clipped_sum);
        REQUIRE(is_rounding(lumped[i] / (double)step, sum, range / 2, 31), "lumped ADC: %g from %d",
                lumped[i] / (double)step, sum);
        REQUIRE(is_rounding(rounded[i], (double)sum * step, output_range, 127), "result: %g from %d",
                rounded[i], sum);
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
                               arena_printf(arena, "adc_range=8 round_results=false %s", keys));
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
    // Slices of 2, 2, 2 and 1 bits.
    expect_moments("cell_precision=2", "on_off_ratio=2 programming_noise=0.02", level, level,
                   8 * square * (9 + 144 + 2304 + 4096) / pow(127, 2));

    expect_moments(cell, "read_noise=0.02", level, level, 2 * square);
    expect_moments(cell, "read_noise_proportional=0.02", level, level, square * level * level);
    // Eight passes, each with noise of its own: the sum of 4^p is 21845.
    expect_moments("cell_precision=8", "read_noise=0.02", level, level, 2 * square * 21845 / pow(255, 2));
    expect_moments("cell_precision=8 adc_resolution=12", "read_noise=0.02 adc=exact", level, level,
                   (2 * square + 1 / (12 * pow(127, 2))) * 21845 / pow(255, 2));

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
    } checks[] = {{"converges", converges}, {"six-db", six_db}, {"integers", integers}, {"errors", errors}};
    arena = arena_new(NULL);
    for (int i = 0; argc == 2 && i < LENGTH(checks); i++) {
        if (!strcmp(argv[1], checks[i].name)) {
            checks[i].run();
            return 0;
        }
    }
    die_usage("name a check");
}
