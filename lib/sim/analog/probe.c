// Some instructions of each layer are tapped, and some elements of each of those.
#include "sim/analog/probe.h"

#include "sim/values/pages.h"

#include <math.h>

enum { TAPS_PER_LAYER = 256, ELEMENTS_PER_LAYER = 8192, PRODUCTS_PER_LAYER = 16 };

typedef struct {
    int layer, elements;
    bool checks_product;
    float *ideal; // PROBED_SAMPLES for each element
} Tap;

// Each sample has sums of its own, so that threads share none and their order does not matter.
typedef struct {
    double signal[PROBED_SAMPLES], noise[PROBED_SAMPLES];
} Powers;

struct Probe {
    int **tap_at; // by core and instruction: the tap's number plus one
    ARRAY(Tap) taps;
    Powers *total, *own; // by layer
    float **products;    // room for one, by thread
};

static int result_length(const CoreProgram *core, const Instruction *instruction) {
    if (instruction->op == OP_MVMUL)
        return core->groups.at[instruction->c].columns;
    if (unit_of(instruction->op) != UNIT_VECTOR)
        return 0;
    return opcode_traits[instruction->op] & ONE_RESULT ? 1 : instruction->d;
}

// Of a layer's instructions.
typedef struct {
    int results, products;
} Census;

static void add_taps(Arena *arena, Probe *probe, const CoreProgram *core, const Census *census, int *tap_at,
                     uint64_t *random) {
    EACH (span, core->spans) {
        Census counts = census[span->layer];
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
            tap_at[i] = 1 + PUSH(arena, probe->taps, (Tap){span->layer, elements, checks, ideal});
        }
    }
}

Probe *probe_new(Arena *arena, const Program *program, int threads) {
    Probe *probe = NEW(arena, Probe, 1);
    *probe = (Probe){.tap_at = NEW(arena, int *, program->cores.count),
                     .total = NEW(arena, Powers, program->layers.count),
                     .own = NEW(arena, Powers, program->layers.count),
                     .products = NEW(arena, float *, threads)};
    size_t columns = 0;
    EACH (matrix, program->matrices)
        columns = MAX(columns, (size_t)matrix->columns);
    for (int thread = 0; thread < threads; thread++)
        probe->products[thread] = floats_aligned(arena, columns * LANES);
    Census *census = NEW(arena, Census, program->layers.count);
    EACH (core, program->cores) {
        EACH (span, core->spans) {
            for (int i = span->first; i < span->first + span->count; i++) {
                census[span->layer].results += result_length(core, &core->code[i]) > 0;
                census[span->layer].products += core->code[i].op == OP_MVMUL;
            }
        }
    }
    uint64_t random = 0;
    for (int id = 0; id < program->cores.count; id++) {
        probe->tap_at[id] = NEW(arena, int, program->cores.at[id].length);
        add_taps(arena, probe, &program->cores.at[id], census, probe->tap_at[id], &random);
    }
    return probe;
}

static inline const Tap *tap_of(const Probe *probe, const Execution *site) {
    int number = site->sample < PROBED_SAMPLES ? probe->tap_at[site->core][site->index] : 0;
    return number ? &probe->taps.at[number - 1] : NULL;
}

static int probed_lanes(const Execution *site) {
    return MIN(site->machine->lanes, MIN(site->machine->host->samples, PROBED_SAMPLES) - site->sample);
}

// One element of each probed lane.
static void add_powers(Powers *powers, const Execution *site, const float *ideal, const float *actual) {
    for (int lane = 0, lanes = probed_lanes(site); lane < lanes; lane++) {
        double signal = ideal[lane], noise = actual[lane] - signal;
        if (isfinite(signal)) {
            powers->signal[site->sample + lane] += signal * signal;
            powers->noise[site->sample + lane] += noise * noise;
        }
    }
}

static void record_result(void *probe, const Execution *site, float *result, size_t elements) {
    const Tap *tap = tap_of(probe, site);
    for (size_t i = 0; tap && i < (size_t)tap->elements; i++)
        memcpy(tap->ideal + i * PROBED_SAMPLES + site->sample,
               result + i * elements / tap->elements * site->machine->lanes,
               probed_lanes(site) * sizeof(float));
}

static void compare_result(void *context, const Execution *site, float *result, size_t elements) {
    const Probe *probe = context;
    const Tap *tap = tap_of(probe, site);
    for (size_t i = 0; tap && i < (size_t)tap->elements; i++)
        add_powers(&probe->total[tap->layer], site, tap->ideal + i * PROBED_SAMPLES + site->sample,
                   result + i * elements / tap->elements * site->machine->lanes);
}

static void compare_product(void *context, const Execution *site, float *out, const float *in) {
    const Probe *probe = context;
    const Tap *tap = tap_of(probe, site);
    if (!tap || !tap->checks_product)
        return;
    float *ideal = probe->products[site->machine->thread];
    size_t lanes = site->machine->lanes;
    multiply_ideally(site, ideal, in);
    for (size_t column = 0; column < (size_t)group_at(site)->columns; column++)
        add_powers(&probe->own[tap->layer], site, ideal + column * lanes, out + column * lanes);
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

static double snr_in(const Powers *powers) {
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
