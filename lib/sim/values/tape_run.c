// Runs a tape on one sample. No result overlaps a source.
#include "sim/values/tape.h"

#include "base/number.h"
#include "sim/values/sparse.h"
#include "sim/values/vector.h"

typedef struct {
    const Host *host;
    const Program *program;
    const SimdKernels *kernels;
    const SparseMatrix *sparse;
    float *storage;
    int sample;
} Playback;

enum { TRANSFERRED_AT_ONCE = 256, WIDEST_SPACING = 4 };

// Global memory is the image, then zeros, with the host's regions over both.
static void load(const Playback *self, float *slots, int64_t first, int count) {
    int64_t in_image = MAX(MIN(self->program->image_elements - first, count), 0);
    if (in_image)
        memcpy(slots, self->program->image + first, in_image * sizeof *slots);
    memset(slots + in_image, 0, (count - in_image) * sizeof *slots);
    host_load(self->host, slots, first, count, self->sample, 1);
}

// An ld or an st.
static void load_or_store(const Playback *self, TapeAction action, int element, float *result,
                          const float *source) {
    float slots[TRANSFERRED_AT_ONCE * WIDEST_SPACING];
    ptrdiff_t spacing = action.flags;
    for (int done = 0, count; (count = MIN(action.length - done, TRANSFERRED_AT_ONCE)); done += count) {
        int64_t first = element + done * spacing;
        load(self, slots, first, count * action.flags);
        for (int i = 0; i < count; i++)
            if (action.op == OP_LD)
                result[done + i] = slots[i * spacing];
            else
                slots[i * spacing] = source[done + i];
        if (action.op == OP_ST)
            host_store(self->host, slots, first, count * spacing, self->sample, 1);
    }
}

static inline void round_result(const Playback *self, TapeAction action, float *result, int count) {
    if (action.type)
        self->kernels->round_to_type(result, count, program_type(self->program, action.type));
}

// Dense products that run together are so quick that only long diagonals beat them.
static bool runs_by_diagonals(const WeightMatrix *matrix, const SparseMatrix *list, int count) {
    enum { WEIGHTS_PER_DIAGONAL = 256, FEW_PRODUCTS = 2 };
    return is_sparse(list) &&
           (count <= FEW_PRODUCTS ||
            list->diagonals.count <= matrix->rows * matrix->columns / WEIGHTS_PER_DIAGONAL);
}

static void multiply_together(const Playback *self, const TapeOperation *products, int count) {
    const WeightMatrix *matrix = &self->program->matrices.at[products->second];
    const SparseMatrix *list = &self->sparse[products->second];
    assert(count > 0);
    float *outs[MOST_TOGETHER];
    const float *ins[MOST_TOGETHER];
    for (int i = 0; i < count; i++) {
        outs[i] = self->storage + products[i].result;
        ins[i] = self->storage + products[i].first;
    }
    bool by_diagonals = runs_by_diagonals(matrix, list, count);
    if (!by_diagonals)
        self->kernels->multiply_several(outs, ins, count, matrix->values, matrix->rows, matrix->columns);
    for (int i = 0; i < count; i++) {
        if (by_diagonals)
            self->kernels->multiply_sparse(outs[i], ins[i], list, matrix->columns, 1);
        else
            skip_zero_weights(matrix, outs[i], ins[i], 1);
        if (products[i].action.flags)
            self->kernels->combine(OP_VRELU, outs[i], outs[i], outs[i], matrix->columns);
        round_result(self, products[i].action, outs[i], matrix->columns);
    }
}

// Returns how many operations it has run.
static inline int run_operation(const Playback *self, const TapeOperation *operation) {
    TapeAction action = operation->action;
    float *result = self->storage + operation->result;
    const float *first = self->storage + operation->first;
    switch (action.op) {
    case OP_MVMUL:
        multiply_together(self, operation, action.length);
        return action.length;
    case OP_VVADD: // by far the commonest, since it adds up partial sums
        self->kernels->combine(OP_VVADD, result, first, self->storage + operation->second, action.length);
        break;
    case OP_LMV:
        memcpy(result, first, action.length * sizeof *result);
        break;
    case OP_LLDI:
        for (int i = 0; i < action.length; i++)
            result[i] = (float)operation->second;
        break;
    case OP_LD:
    case OP_ST:
        load_or_store(self, action, operation->second, result, first);
        break;
    default:
        vector_compute(
            self->kernels, &(Instruction){.op = action.op, .flags = action.flags, .d = action.length}, result,
            first, self->storage + (opcode_traits[action.op] & TWO_SOURCES ? operation->second : 0),
            operation->second, 1);
    }
    round_result(self, action, result, action_results(action));
    return 1;
}

void tape_run(const Tape *tape, const Host *host, const SparseMatrix *sparse, float *storage, int sample) {
    Playback self = {host, host->program, kernels_choose(), sparse, .sample = sample};
    self.storage = storage;
    for (int at = 0; at < tape->operations.count;)
        at += run_operation(&self, &tape->operations.at[at]);
}
