// Adds values, calls and jobs to a graph. Lowering and routing share it.
#pragma once

#include "job/job.h"

// Some elements of a buffer or a global, as MLIR's memref is.
typedef struct {
    int value;
    View view;
} MemRef;

typedef struct {
    Arena *arena;
    JobGraph *graph;
    KernelIndex kernels;
    int task, layer; // that new jobs and calls belong to
} JobBuilder;

static inline MemRef memref_slice(MemRef memref, int axis, int start, int count) {
    return (MemRef){memref.value, view_slice(memref.view, axis, start, count, 1)};
}

static inline MemRef call_memref(const Pim *pim, const Call *call, int operand) {
    return (MemRef){call->value[operand],
                    kernel_view(call_kernel(pim, call), operand, call->offset[operand])};
}

enum { VIEW_KEY = 1 + 2 * MAX_RANK };

// Appends a view to the key of an interner, and returns the key's new end.
static inline int *append_view(int *key, const View *view) {
    *key++ = view->offset;
    for (int i = 0; i < view->rank; i++) {
        *key++ = view->size[i];
        *key++ = view->stride[i];
    }
    return key;
}

static inline int buffer_core(const JobBuilder *builder, int buffer) {
    return builder->graph->pim.buffers.at[buffer].core;
}

// The buffer is dense.
MemRef new_buffer(JobBuilder *builder, int core, int type, int rank, const int *size);
int new_global(JobBuilder *builder, Global global);

// `operands` are the destination, then the sources.
Call make_call(JobBuilder *builder, const Kernel *kernel, const MemRef *operands);
Call make_call_over(JobBuilder *builder, Opcode op, Variant variant,
                    const MemRef *operands); // see kernel_over

// A pass that changes jobs takes them all out of the graph, and adds them again. It then releases the old
// ones.
JobGraph take_jobs(JobGraph *graph);
void release_jobs(JobGraph *old);

// Adds a job that is one copy or transfer.
void add_copy_job(JobBuilder *builder, Opcode op, MemRef to, MemRef from);

// Adds a job of the calls, unless there are none, and empties the list.
void finish_job(JobBuilder *builder, Calls *calls, bool accumulates);
