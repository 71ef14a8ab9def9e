// Batches the products of one sample by matrix. With a single sample, a product is bound by reading its
// weights. Replicas of a layer share a matrix, so each core waits at its mvmul, and all that want one matrix
// then use it together while it is in the cache.
#pragma once

#include "isa/program.h"
#include "sim/values/kernels.h"

typedef struct {
    int core;
    const float *input; // NULL if the core computes its own product
} QueuedProduct;
typedef ARRAY(QueuedProduct) QueuedProducts;

typedef struct {
    Arena *arena;
    const Program *program;
    QueuedProducts *queues; // by matrix
    int *wanted;            // a ring of the matrices whose queues are not empty
    int oldest, waiting;    // the start and the length of that ring
    int current;            // the matrix that was served last, and needs no queue
    const float **products; // by core: the result of its next mvmul, or NULL
    ARRAY(float) storage;   // for those results
} MatrixQueues;

MatrixQueues matrix_queues_new(Arena *arena, const Program *program);
void matrix_queues_join(MatrixQueues *queues, int matrix, QueuedProduct product);

// Empties the oldest queue, and returns its entries. It computes those of their products that are worth
// computing together, and the cores must take these before the next queue is served.
QueuedProducts matrix_queues_serve(MatrixQueues *queues, const SimdKernels *kernels);
