// Each column has its own step, which makes its greatest weight the greatest whole number. Differential cells
// hold a weight's magnitude, and offset cells the weight plus half the range.
#include "sim/analog/coding.h"

#include "base/parallel.h"
#include "sim/analog/weight_scales.h"
#include "sim/values/pages.h"

#include <float.h>
#include <math.h>

SliceCoding slice_coding(const WeightCoding *coding, int slice) {
    int bits = coding->widths.weight;
    return (SliceCoding){.packing = (bits <= 8) + (bits <= 16),
                         .zero = coding->device->offset_cells ? 1 << (bits - 1) : 0,
                         .shift = slice == ALL_SLICES ? 0 : slice * coding->cell_bits,
                         .mask = (int)top_level(coding, slice)};
}

float top_level(const WeightCoding *coding, int slice) {
    return (float)((1 << (slice == ALL_SLICES ? coding->stored_bits : coding->cell_bits)) - 1);
}

float base_level(const WeightCoding *coding, int slice) {
    const Device *device = coding->device;
    if (!device->offset_cells || !device->on_off_ratio)
        return 0;
    int bits = coding->cell_bits * (slice == ALL_SLICES ? coding->slices : 1);
    return (float)((ldexp(1, bits) - 1) / (device->on_off_ratio - 1));
}

static void bound_panel(const WeightCoding *coding, WholeMatrix *matrix, const AnalogKernels *kernels,
                        int panel) {
    const int32_t *words = matrix->words + panel * matrix->panel_words;
    float sums[2][PANEL];
    SliceCoding whole = slice_coding(coding, ALL_SLICES);
    whole.zero = 0;
    kernels->sum_levels(sums, words, matrix->rows, whole, 0);
    for (int i = 0; i < PANEL; i++)
        matrix->column_sums[panel * PANEL + i] = sums[0][i] - sums[1][i];
    for (int slice = 0; slice < coding->slices; slice++) {
        for (int level = 0; level < THRESHOLDS; level++) {
            float *excess = matrix->panel_bounds[panel * coding->slices + slice].excess[level];
            kernels->sum_levels(sums, words, matrix->rows, slice_coding(coding, slice),
                                bound_threshold(coding, level));
            for (int i = 0; i < PANEL; i++) {
                excess[0] = MAX(excess[0], MAX(sums[0][i], sums[1][i]));
                excess[1] = MAX(excess[1], sums[0][i] + sums[1][i]);
            }
            for (int signs = 0; signs < 2; signs++)
                matrix->bound.excess[level][signs] = MAX(matrix->bound.excess[level][signs], excess[signs]);
        }
    }
}

static WholeMatrix whole_matrix_new(Arena *arena, const WeightCoding *coding, const WeightMatrix *weights) {
    WholeMatrix matrix = {.rows = weights->rows, .columns = weights->columns};
    size_t panels = panels_of(&matrix);
    matrix.packing = slice_coding(coding, 0).packing;
    matrix.panel_words = ceil_div(matrix.rows, 1 << matrix.packing) * PANEL;
    matrix.words = (int32_t *)floats_aligned(arena, panels * matrix.panel_words);
    matrix.steps = NEW(arena, float, panels *PANEL);
    matrix.panel_bounds = NEW(arena, SumBound, panels * coding->slices);
    matrix.column_sums = NEW(arena, float, panels *PANEL);
    return matrix;
}

static float greatest_code(const WeightCoding *coding) {
    return (float)((1 << (coding->widths.weight - 1)) - 1);
}

// On entry, the matrix's steps hold each column's limit, which no weight is above.
static void round_weights(Arena *scratch, const WeightCoding *coding, WholeMatrix *matrix,
                          const float *weights) {
    const AnalogKernels *kernels = analog_kernels();
    size_t columns = matrix->columns;
    float most = greatest_code(coding), *gains = NEW(scratch, float, columns);
    for (size_t column = 0; column < columns; column++) {
        float peak = matrix->steps[column], gain = most / peak;
        if (rintf(peak * gain) > most) // at 24 bits, the rounding of the gain can cost a whole step
            gain = nextafterf(gain, 0);
        gains[column] = gain < FLT_MAX ? gain : 0;
        matrix->steps[column] = peak / most;
    }
    for (int row = 0; row < matrix->rows; row++)
        kernels->pack_row(matrix->words, matrix->panel_words, weights + row * columns, gains, columns, row,
                          matrix->packing);
    for (int panel = 0; panel < panels_of(matrix); panel++)
        bound_panel(coding, matrix, kernels, panel);
}

static void code_matrix(void *context, int index, int thread) {
    (void)thread;
    const WeightCoding *coding = context;
    const AnalogKernels *kernels = analog_kernels();
    const float *weights = coding->program->matrices.at[index].values;
    WholeMatrix *matrix = &coding->matrices[index];
    size_t columns = matrix->columns;
    if (!columns)
        return;
    Arena *scratch = arena_new(NULL);
    float *others = NEW(scratch, float, columns + LANES);
    for (int row = 0; row < matrix->rows; row++) {
        kernels->raise_peaks(matrix->steps, weights + row * columns, columns);
        matrix->zeros += (int64_t)(columns - kernels->copy_outside(others, weights + row * columns, columns,
                                                                   (Interval){0}));
    }
    if (coding->program->types.count)
        weights = fit_weight_limits(scratch, &coding->program->matrices.at[index], (int)greatest_code(coding),
                                    coding->only_signs, matrix->steps);
    round_weights(scratch, coding, matrix, weights);
    arena_free(scratch);
}

WholeMatrix code_computed_weights(Arena *arena, const WeightCoding *coding, const WeightMatrix *weights,
                                  float limit) {
    WholeMatrix matrix = whole_matrix_new(arena, coding, weights);
    size_t count = (size_t)weights->rows * weights->columns;
    float *clipped = NEW(arena, float, count);
    for (size_t i = 0; i < count; i++)
        clipped[i] = fminf(fmaxf(weights->values[i], -limit), limit);
    for (int column = 0; column < matrix.columns; column++)
        matrix.steps[column] = limit;
    round_weights(arena, coding, &matrix, clipped);
    return matrix;
}

WeightCoding weight_coding(Arena *arena, const Program *program, const Device *device, NumberWidths widths,
                           const bool *chosen, int threads) {
    WeightCoding coding = {.program = program,
                           .device = device,
                           .widths = {MAX(MIN(widths.weight, MAX_CODE_BITS), 2),
                                      MIN(widths.input, MAX_CODE_BITS), widths.declared},
                           .only_signs = widths.weight == 1,
                           .crossbar_columns = MAX(chip_columns(program->chip, widths.declared), 1),
                           .matrices = NEW(arena, WholeMatrix, program->matrices.count)};
    coding.stored_bits = coding.widths.weight - !device->offset_cells;
    coding.cell_bits = MIN(program->chip->cell_bits, coding.stored_bits);
    coding.slices = (int)ceil_div(coding.stored_bits, coding.cell_bits);
    for (int i = 0; i < program->matrices.count; i++)
        if (chosen[i])
            coding.matrices[i] = whole_matrix_new(arena, &coding, &program->matrices.at[i]);
    parallel_for(program->matrices.count, threads, code_matrix, &coding);
    return coding;
}
