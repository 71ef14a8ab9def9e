// Builds a graph of jobs. Dependences and prices are found afterwards, by passes of their own.
#include "job/builder.h"

#include <limits.h>

MemRef new_buffer(JobBuilder *builder, int core, int type, int rank, const int *size) {
    REQUIRE(sizes_are_valid(rank, size), "task %d needs a buffer of more than %d elements", builder->task,
            INT_MAX);
    Buffer buffer = {.core = core, .size = volume(rank, size), .type = type};
    return (MemRef){PUSH(builder->arena, builder->graph->pim.buffers, buffer), view_dense(rank, size)};
}

int new_global(JobBuilder *builder, Global global) {
    return PUSH(builder->arena, builder->graph->pim.globals, global);
}

Call make_call(JobBuilder *builder, const Kernel *kernel, const MemRef *operands) {
    Call call = {.kernel = kernel_number(&builder->kernels, kernel),
                 .layer = builder->layer,
                 .operands = call_operands(kernel)};
    for (int i = 0; i < call.operands; i++) {
        call.value[i] = operands[i].value;
        call.offset[i] = operands[i].view.offset;
    }
    return call;
}

Call make_call_over(JobBuilder *builder, Opcode op, Variant variant, const MemRef *operands) {
    View views[MAX_OPERANDS] = {operands[0].view};
    for (int i = 1; i < kernel_operands(op); i++)
        views[i] = operands[i].view;
    Kernel kernel = kernel_over(op, variant, views);
    return make_call(builder, &kernel, operands);
}

JobGraph take_jobs(JobGraph *graph) {
    JobGraph old = *graph;
    graph->pim.calls = (Calls){0};
    memset(&graph->jobs, 0, sizeof graph->jobs);
    return old;
}

void release_jobs(JobGraph *old) {
    arena_release(old->pim.calls.at);
    arena_release(old->jobs.at);
}

void add_copy_job(JobBuilder *builder, Opcode op, MemRef to, MemRef from) {
    Call call = make_call_over(builder, op, VARIANT_NONE, (MemRef[MAX_OPERANDS]){to, from});
    finish_job(builder, &(Calls){&call, 1, 1}, false);
}

void finish_job(JobBuilder *builder, Calls *calls, bool accumulates) {
    if (!calls->count)
        return;
    EACH (call, *calls)
        PUSH(builder->arena, builder->graph->pim.calls, *call);
    add_job(builder->arena, builder->graph, builder->task, calls->count, accumulates);
    calls->count = 0;
}
