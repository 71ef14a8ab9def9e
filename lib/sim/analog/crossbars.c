// Weights are sign and magnitude. Each slice of the magnitude takes a pair of cells, and spreads its
// levels over their whole range of conductance.
#include "sim/analog/crossbars.h"

#include "base/number.h"
#include "base/parallel.h"
#include "sim/values/pages.h"

#include <float.h>
#include <math.h>

uint64_t subkey(uint64_t key, uint64_t number) {
    key = random_next(&key) ^ number;
    return random_next(&key);
}

static void find_steps(void *context, int index, int thread) {
    (void)thread;
    const WeightCoding *coding = context;
    const WeightMatrix *matrix = &coding->program->matrices.at[index];
    const Kernels *kernels = kernels_choose();
    float *steps = coding->steps[index];
    for (size_t row = 0; row < (size_t)matrix->rows; row++)
        kernels->peaks(steps, matrix->values + row * matrix->columns, matrix->columns);
    for (int column = 0; column < matrix->columns; column++) {
        float gain = coding->most / steps[column];
        coding->gains[index][column] = gain <= FLT_MAX ? gain : 0;
        steps[column] /= coding->most;
    }
}

WeightCoding weight_coding(Arena *arena, const Program *program, int threads) {
    int count = program->matrices.count, bits = MAX(MIN(program->bits, MAX_GRID_BITS), 2);
    WeightCoding coding = {program,
                           bits,
                           (int)ceil_div(bits - 1, program->chip->cell_bits),
                           (float)((1 << (bits - 1)) - 1),
                           NEW(arena, float *, count),
                           NEW(arena, float *, count)};
    for (int i = 0; i < count; i++) {
        coding.gains[i] = NEW(arena, float, program->matrices.at[i].columns);
        coding.steps[i] = NEW(arena, float, program->matrices.at[i].columns);
    }
    parallel_for(count, threads, find_steps, &coding);
    return coding;
}

int slice_top(const WeightCoding *coding, int slice) {
    return (1 << MIN(coding->program->chip->cell_bits, coding->bits - 1 - slice_shift(coding, slice))) - 1;
}

static Cells cells_of(const Device *device) {
    Cells cells = {.has_noise = device->programming_noise > 0,
                   .off = device->on_off_ratio ? (float)(1 / device->on_off_ratio) : 0,
                   .drift_exponent = (float)device->drift_exponent,
                   .drift_spread = (float)device->drift_spread,
                   .stuck_on = (float)device->stuck_on,
                   .stuck = (float)(device->stuck_on + device->stuck_off),
                   .read_variance = (float)pow(device->read_noise, 2),
                   .proportional_variance = (float)pow(device->read_noise_proportional, 2)};
    for (int i = 0; i < CURVE_TERMS; i++)
        cells.curve[i] = (float)(device->programming_noise * device->curve[i]);
    if (device->drift_exponent || device->drift_spread)
        cells.doublings = (float)log2(1 + device->age / device->drift_start);
    cells.gain = device->drift_compensation ? exp2f(cells.doublings * cells.drift_exponent) : 1;
    cells.is_perfect = !cells.has_noise && !cells.doublings && !cells.stuck;
    return cells;
}

typedef struct {
    int matrix;
    uint64_t key;
    size_t offset; // of its cells among all
} Replica;

typedef struct {
    const WeightCoding *coding;
    Cells cells;
    bool side_by_side;
    ARRAY(Replica) replicas;
    float *levels, *variances;
} Foundry;

static void program_replica(void *context, int index, int thread) {
    (void)thread;
    const Foundry *foundry = context;
    const WeightCoding *coding = foundry->coding;
    const Replica *replica = &foundry->replicas.at[index];
    const WeightMatrix *matrix = &coding->program->matrices.at[replica->matrix];
    const Kernels *kernels = kernels_choose();
    size_t columns = matrix->columns;
    Cells slices[MAX_GRID_BITS];
    for (int slice = 0; slice < coding->slices; slice++) {
        Cells *cells = &slices[slice];
        *cells = foundry->cells;
        cells->most = coding->most;
        cells->shift = slice_shift(coding, slice);
        cells->top = slice_top(coding, slice);
        cells->adds = slice && !foundry->side_by_side;
        cells->gain *= foundry->side_by_side ? 1 : (float)(1 << cells->shift);
        for (int i = 0; i < CELL_KEYS; i++)
            cells->keys[i] = subkey(replica->key, slice * CELL_KEYS + i);
    }
    for (size_t row = 0; row < (size_t)matrix->rows; row++) {
        for (int slice = 0; slice < coding->slices; slice++) {
            size_t at =
                replica->offset + (foundry->side_by_side ? row * coding->slices + slice : row) * columns;
            kernels->program(foundry->levels + at, foundry->variances ? foundry->variances + at : NULL,
                             matrix->values + row * columns, coding->gains[replica->matrix], columns,
                             row * columns, &slices[slice]);
        }
    }
}

Crossbars **crossbars_program(Arena *arena, const WeightCoding *coding, const Device *device, uint64_t seed,
                              int threads) {
    const Program *program = coding->program;
    Foundry foundry = {.coding = coding, .cells = cells_of(device), .side_by_side = device->exact_adc};
    Ints chosen = {0}; // for each group of each core, its replica
    int *first_replica =
        NEW(arena, int, program->matrices.count); // plus one; perfect replicas are all the same
    size_t total = 0;
    for (int id = 0; id < program->cores.count; id++) {
        for (int number = 0; number < program->cores.at[id].groups.count; number++) {
            const ArrayGroup *group = &program->cores.at[id].groups.at[number];
            if (!first_replica[group->matrix] || !foundry.cells.is_perfect) {
                first_replica[group->matrix] =
                    1 + PUSH(arena, foundry.replicas,
                             (Replica){group->matrix, subkey(subkey(seed, id), number), total});
                total += round_up(
                    (int64_t)group->rows * group->columns * (device->exact_adc ? coding->slices : 1), LANES);
            }
            PUSH(arena, chosen, first_replica[group->matrix] - 1);
        }
    }
    foundry.levels = floats_on_huge_pages(arena, total);
    foundry.variances =
        device->read_noise || device->read_noise_proportional ? floats_on_huge_pages(arena, total) : NULL;
    parallel_for(foundry.replicas.count, threads, program_replica, &foundry);

    Crossbars **by_core = NEW(arena, Crossbars *, program->cores.count),
              *all = NEW(arena, Crossbars, chosen.count);
    for (int i = 0; i < chosen.count; i++) {
        size_t offset = foundry.replicas.at[chosen.at[i]].offset;
        all[i] = (Crossbars){foundry.levels + offset, foundry.variances ? foundry.variances + offset : NULL};
    }
    for (int id = 0; id < program->cores.count; all += program->cores.at[id++].groups.count)
        by_core[id] = all;
    return by_core;
}
