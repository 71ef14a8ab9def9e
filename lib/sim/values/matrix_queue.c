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

static void multiply_together(MatrixQueues *queues, const SimdKernels *kernels, QueuedProducts queue) {
    const WeightMatrix *matrix = &queues->program->matrices.at[queues->current];
    RESERVE(queues->arena, queues->storage, (size_t)queue.count * matrix->columns);
    for (int first = 0, count; (count = MIN(queue.count - first, MOST_TOGETHER)); first += count) {
        float *outs[MOST_TOGETHER];
        const float *ins[MOST_TOGETHER];
        for (int i = 0; i < count; i++) {
            ins[i] = queue.at[first + i].input;
            outs[i] = queues->storage.at + (size_t)(first + i) * matrix->columns;
            queues->products[queue.at[first + i].core] = outs[i];
        }
        kernels->multiply_several(outs, ins, count, matrix->values, matrix->rows, matrix->columns);
    }
}

QueuedProducts matrix_queues_serve(MatrixQueues *queues, const SimdKernels *kernels) {
    queues->current = queues->wanted[queues->oldest];
    queues->oldest = (queues->oldest + 1) % queues->program->matrices.count;
    queues->waiting--;
    QueuedProducts queue = queues->queues[queues->current];
    queues->queues[queues->current].count = 0;
    if (queue.count > 1 && ITEM(queue, 0).input)
        multiply_together(queues, kernels, queue);
    return queue;
}
