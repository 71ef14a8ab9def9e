// Some instructions of each layer are tapped, and some elements of each of those.
#include "sim/analog/probe.h"

#include "sim/values/pages.h"

#include <math.h>

enum { TAPS_PER_LAYER = 256, ELEMENTS_PER_LAYER = 8192, PRODUCTS_PER_LAYER = 16 };

// Infinities, and the numbers that models use in their place, are no signal.
static const double GREATEST_SIGNAL = 1e30;

typedef struct {
    int layer, elements;
    bool checks_product;
    float *ideal; // PROBED_SAMPLES for each element
} ProbeTap;

// Each sample has sums of its own, so that threads share none and their order does not matter.
typedef struct {
    double signal[PROBED_SAMPLES], noise[PROBED_SAMPLES];
} SignalPowers;

struct Probe {
    int **tap_at; // by core and instruction: the tap's number plus one
    ARRAY(ProbeTap) taps;
    SignalPowers *total, *own; // by layer
    float **products;          // room for one, by thread
};

static int result_length(const CoreProgram *core, const Instruction *instruction) {
    if (instruction->op == OP_MVMUL)
        return core->groups.at[instruction->c].columns;
    if (unit_of(instruction->op) != UNIT_VECTOR)
        return 0;
    return opcode_traits[instruction->op] & ONE_RESULT ? 1 : instruction->d;
}

// How many of a layer's instructions have results, and how many are products.
typedef struct {
    int results, products;
} LayerCounts;

static void add_taps(Arena *arena, Probe *probe, const CoreProgram *core, const LayerCounts *layers,
                     int *tap_at, uint64_t *random) {
    EACH (span, core->spans) {
        LayerCounts counts = layers[span->layer];
        for (int i = span->first; i < span->first + span->count; i++) {
            int length = result_length(core, &core->code[i]);
            bool checks =
                core->code[i].op == OP_MVMUL && random_below(random, counts.products) < PRODUCTS_PER_LAYER;
            bool records = length && random_below(random, counts.results) < TAPS_PER_LAYER;
            if (!checks && !records)
                continue;
            int elements =
                records ? MIN(length, ELEMENTS_PER_LAYER / MIN(counts.results, TAPS_PER_LAYER)) : 0;
            float *ideal = NEW(arena, float, (size_t)elements *PROBED_SAMPLES);
            tap_at[i] = 1 + PUSH(arena, probe->taps, (ProbeTap){span->layer, elements, checks, ideal});
        }
    }
}

Probe *probe_new(Arena *arena, const Program *program, int threads) {
    Probe *probe = NEW(arena, Probe, 1);
    *probe = (Probe){.tap_at = NEW(arena, int *, program->cores.count),
                     .total = NEW(arena, SignalPowers, program->layers.count),
                     .own = NEW(arena, SignalPowers, program->layers.count),
                     .products = NEW(arena, float *, threads)};
    size_t columns = 0;
    EACH (matrix, program->matrices)
        columns = MAX(columns, (size_t)matrix->columns);
    for (int thread = 0; thread < threads; thread++)
        probe->products[thread] = floats_aligned(arena, columns * LANES);
    LayerCounts *layers = NEW(arena, LayerCounts, program->layers.count);
    EACH (core, program->cores) {
        EACH (span, core->spans) {
            for (int i = span->first; i < span->first + span->count; i++) {
                layers[span->layer].results += result_length(core, &core->code[i]) > 0;
                layers[span->layer].products += core->code[i].op == OP_MVMUL;
            }
        }
    }
    uint64_t random = 0;
    for (int id = 0; id < program->cores.count; id++) {
        probe->tap_at[id] = NEW(arena, int, program->cores.at[id].length);
        add_taps(arena, probe, &program->cores.at[id], layers, probe->tap_at[id], &random);
    }
    return probe;
}

static inline const ProbeTap *tap_of(const Probe *probe, const Execution *execution) {
    int number = execution->sample < PROBED_SAMPLES ? probe->tap_at[execution->core][execution->index] : 0;
    return number ? &probe->taps.at[number - 1] : NULL;
}

static int probed_lanes(const Execution *execution) {
    return MIN(execution->machine->lanes,
               MIN(execution->machine->host->samples, PROBED_SAMPLES) - execution->sample);
}

// One element of each probed lane.
static void add_powers(SignalPowers *powers, const Execution *execution, const float *ideal,
                       const float *actual) {
    for (int lane = 0, lanes = probed_lanes(execution); lane < lanes; lane++) {
        double signal = ideal[lane], noise = actual[lane] - signal;
        if (fabs(signal) < GREATEST_SIGNAL) {
            powers->signal[execution->sample + lane] += signal * signal;
            powers->noise[execution->sample + lane] += noise * noise;
        }
    }
}

static void record_result(void *probe, const Execution *execution, float *result, size_t elements) {
    const ProbeTap *tap = tap_of(probe, execution);
    for (size_t i = 0; tap && i < (size_t)tap->elements; i++)
        memcpy(tap->ideal + i * PROBED_SAMPLES + execution->sample,
               result + i * elements / tap->elements * execution->machine->lanes,
               probed_lanes(execution) * sizeof(float));
}

static void compare_result(void *context, const Execution *execution, float *result, size_t elements) {
    const Probe *probe = context;
    const ProbeTap *tap = tap_of(probe, execution);
    for (size_t i = 0; tap && i < (size_t)tap->elements; i++)
        add_powers(&probe->total[tap->layer], execution, tap->ideal + i * PROBED_SAMPLES + execution->sample,
                   result + i * elements / tap->elements * execution->machine->lanes);
}

static void compare_product(void *context, const Execution *execution, float *out, const float *in) {
    const Probe *probe = context;
    const ProbeTap *tap = tap_of(probe, execution);
    if (!tap || !tap->checks_product)
        return;
    float *ideal = probe->products[execution->machine->thread];
    size_t lanes = execution->machine->lanes;
    multiply_ideally(execution, ideal, in);
    for (size_t column = 0; column < (size_t)group_at(execution)->columns; column++)
        add_powers(&probe->own[tap->layer], execution, ideal + column * lanes, out + column * lanes);
}

Hooks probe_record(Probe *probe) {
    return (Hooks){NULL, record_result, probe};
}

Hooks probe_compare(Probe *probe) {
    return (Hooks){compare_product, compare_result, probe};
}

double snr_of(double signal, double noise) {
    return 10 * log10(signal / noise);
}

static double snr_in(const SignalPowers *powers) {
    double signal = 0, noise = 0;
    for (int sample = 0; sample < PROBED_SAMPLES; sample++) {
        signal += powers->signal[sample];
        noise += powers->noise[sample];
    }
    return snr_of(signal, noise);
}

LayerSnr probe_snr(const Probe *probe, int layer) {
    return (LayerSnr){snr_in(&probe->total[layer]), snr_in(&probe->own[layer])};
}
