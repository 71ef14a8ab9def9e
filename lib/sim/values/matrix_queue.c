// Serves the matrices in the order in which they were first wanted.
#include "sim/values/matrix_queue.h"

#include "base/number.h"

MatrixQueues matrix_queues_new(Arena *arena, const Program *program) {
    return (MatrixQueues){.arena = arena,
                          .program = program,
                          .queues = NEW(arena, QueuedProducts, program->matrices.count),
                          .wanted = NEW(arena, int, program->matrices.count),
                          .products = NEW(arena, const float *, program->cores.count)};
}

void matrix_queues_join(MatrixQueues *queues, int matrix, QueuedProduct product) {
    if (!queues->queues[matrix].count)
        queues->wanted[(queues->oldest + queues->waiting++) % queues->program->matrices.count] = matrix;
    PUSH(queues->arena, queues->queues[matrix], product);
}

// The kernel takes SEVERAL inputs at once. It is still worth calling with one fewer, and the last given
// twice.
static void multiply_together(MatrixQueues *queues, const SimdKernels *kernels, QueuedProducts queue) {
    const WeightMatrix *matrix = &queues->program->matrices.at[queues->current];
    RESERVE(queues->arena, queues->storage, (size_t)queue.count * matrix->columns);
    for (int first = 0; first + SEVERAL - 1 <= queue.count; first += SEVERAL) {
        float *outs[SEVERAL];
        const float *ins[SEVERAL];
        for (int i = 0; i < SEVERAL; i++) {
            int place = MIN(first + i, queue.count - 1);
            ins[i] = queue.at[place].input;
            outs[i] = queues->storage.at + (size_t)place * matrix->columns;
            queues->products[queue.at[place].core] = outs[i];
        }
        kernels->multiply_several(outs, ins, matrix->values, matrix->rows, matrix->columns);
    }
}

QueuedProducts matrix_queues_serve(MatrixQueues *queues, const SimdKernels *kernels) {
    queues->current = queues->wanted[queues->oldest];
    queues->oldest = (queues->oldest + 1) % queues->program->matrices.count;
    queues->waiting--;
    QueuedProducts queue = queues->queues[queues->current];
    queues->queues[queues->current].count = 0;
    if (ITEM(queue, 0).input)
        multiply_together(queues, kernels, queue);
    return queue;
}
