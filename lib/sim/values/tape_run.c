// Runs a tape on one sample. No result overlaps a source.
#include "sim/values/tape.h"

#include "base/number.h"
#include "sim/values/sparse.h"
#include "sim/values/vector.h"

typedef struct {
    const Tape *tape;
    const Host *host;
    const Program *program;
    const SimdKernels *kernels;
    const SparseMatrix *sparse;
    float *storage;
    int sample;
} Playback;

enum { EXCHANGED_AT_ONCE = 256, WIDEST_SPACING = 4 };

// Global memory is the image, then zeros, with the host's regions over both.
static void load(const Playback *self, float *slots, int64_t first, int count) {
    int64_t in_image = MAX(MIN(self->program->image_elements - first, count), 0);
    if (in_image)
        memcpy(slots, self->program->image + first, in_image * sizeof *slots);
    memset(slots + in_image, 0, (count - in_image) * sizeof *slots);
    host_load(self->host, slots, first, count, self->sample, 1);
}

// An ld or an st.
static void exchange(const Playback *self, const TapeOperation *operation, float *result,
                     const float *source) {
    float slots[EXCHANGED_AT_ONCE * WIDEST_SPACING];
    ptrdiff_t spacing = operation->flags;
    for (int done = 0, count; (count = MIN(operation->length - done, EXCHANGED_AT_ONCE)); done += count) {
        int64_t first = operation->argument + done * spacing;
        load(self, slots, first, count * operation->flags);
        for (int i = 0; i < count; i++)
            if (operation->op == OP_LD)
                result[done + i] = slots[i * spacing];
            else
                slots[i * spacing] = source[done + i];
        if (operation->op == OP_ST)
            host_store(self->host, slots, first, count * spacing, self->sample, 1);
    }
}

static inline void round_result(const Playback *self, const TapeOperation *operation, float *result) {
    if (operation->type)
        self->kernels->round_to_type(result, operation->results,
                                     program_type(self->program, operation->type));
}

static void multiply_together(const Playback *self, const TapeOperation *products, int count) {
    const WeightMatrix *matrix = &self->program->matrices.at[products->argument];
    const SparseMatrix *list = &self->sparse[products->argument];
    float *outs[MOST_TOGETHER];
    const float *ins[MOST_TOGETHER];
    for (int i = 0; i < count; i++) {
        outs[i] = self->storage + products[i].places[RESULT];
        ins[i] = self->storage + products[i].places[FIRST_SOURCE];
    }
    if (!list->at)
        self->kernels->multiply_several(outs, ins, count, matrix->values, matrix->rows, matrix->columns);
    for (int i = 0; i < count; i++) {
        if (list->at)
            self->kernels->multiply_sparse(outs[i], ins[i], list, matrix->columns, 1);
        else
            skip_zero_weights(matrix, outs[i], ins[i], 1);
        if (products[i].flags)
            self->kernels->combine(OP_VRELU, outs[i], outs[i], outs[i], products[i].results);
        round_result(self, &products[i], outs[i]);
    }
}

static inline void run_operation(const Playback *self, const TapeOperation *operation) {
    float *result = self->storage + operation->places[RESULT];
    const float *first = self->storage + operation->places[FIRST_SOURCE],
                *second = self->storage + operation->places[SECOND_SOURCE];
    switch (operation->op) {
    case OP_MVMUL:
        if (operation->together)
            multiply_together(self, &self->tape->products.at[operation->first_product], operation->together);
        return;
    case OP_LMV:
        memcpy(result, first, operation->results * sizeof *result);
        break;
    case OP_LLDI:
        for (int i = 0; i < operation->results; i++)
            result[i] = (float)operation->argument;
        break;
    case OP_LD:
    case OP_ST:
        exchange(self, operation, result, first);
        break;
    default:
        vector_compute(self->kernels,
                       &(Instruction){.op = operation->op, .flags = operation->flags, .d = operation->length},
                       result, first, second, operation->argument, 1);
    }
    round_result(self, operation, result);
}

void tape_run(const Tape *tape, const Host *host, const SparseMatrix *sparse, float *storage, int sample) {
    Playback self = {tape, host, host->program, kernels_choose(), sparse, .sample = sample};
    self.storage = storage;
    EACH (operations, tape->depths)
        EACH (operation, *operations)
            run_operation(&self, operation);
}
