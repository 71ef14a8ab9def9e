// Turns drafts into priced jobs. A job waits for the jobs that wrote what it reads.
#include "lower/builder.h"

#include "base/number.h"

int *cached(Builder *builder, const void *key, size_t bytes) {
    int number = intern(&builder->cached, key, bytes);
    if (number == builder->cached_numbers.count)
        PUSH(builder->arena, builder->cached_numbers, -1);
    return &builder->cached_numbers.at[number];
}

Value new_value(Builder *builder, int core, int rank, const int *size) {
    REQUIRE(sizes_are_valid(rank, size), "task %d needs a buffer of more than %d elements", builder->task,
            INT_MAX);
    PUSH(builder->arena, builder->buffers, (BufferState){.writers = -1});
    return (Value){PUSH(builder->arena, builder->pim->buffers, (Buffer){core, volume(rank, size), 0}),
                   view_dense(rank, size)};
}

int new_global(Builder *builder, Global global) {
    PUSH(builder->arena, builder->global_writers, -1);
    return PUSH(builder->arena, builder->pim->globals, global);
}

void add_kernel(Builder *builder, Draft *draft, const Kernel *kernel, const Value *values, int group) {
    Pim *pim = builder->pim;
    Call call = {.kernel = kernel_number(&builder->kernel_numbers, &pim->kernels, kernel),
                 .layer = builder->layer,
                 .group = group,
                 .operands = kernel_operands(kernel->op)};
    if (call.kernel == builder->kernel_costs.count)
        PUSH(builder->arena, builder->kernel_costs,
             kernel->op == OP_SEND ? (Cost){0}
                                   : kernel_instruction_cost(&pim->chip, pim->target.bits, 0, kernel));
    for (int i = 0; i < call.operands; i++) {
        call.buffer[i] = values[i].buffer;
        call.offset[i] = values[i].view.offset;
    }
    PUSH(builder->arena, draft->calls, call);
}

void add_over(Builder *builder, Draft *draft, Opcode op, Variant variant, const Value *values) {
    View views[MAX_OPERANDS] = {values[0].view};
    for (int i = 1; i < kernel_operands(op); i++)
        views[i] = values[i].view;
    Kernel kernel = kernel_over(op, variant, views);
    add_kernel(builder, draft, &kernel, values, 0);
}

static int priced_core(const Builder *builder, int core) {
    return builder->how == LOWER_UNPLACED ? 0 : core;
}

double price_over(const Builder *builder, int core, Opcode op, Value to, Value from) {
    const Pim *pim = builder->pim;
    Kernel kernel = kernel_over(op, VARIANT_NONE, (View[]){to.view, from.view});
    return kernel_instructions(&kernel) *
           kernel_instruction_cost(&pim->chip, pim->target.bits, priced_core(builder, core), &kernel).ns;
}

MessageCost price_message(const Builder *builder, int from, int to, int elements) {
    const Chip *chip = &builder->pim->chip;
    if (builder->how == LOWER_UNPLACED)
        to = typical_partner(chip);
    return cost_message(chip, priced_core(builder, from), to,
                        (int64_t)elements * element_bytes(builder->pim));
}

// Whether pimbuf will make one side of this copy a view of the other.
static bool will_fold(Builder *builder, const Call *call, const Kernel *kernel) {
    const Buffer *buffers = builder->pim->buffers.at;
    if (kernel->op != OP_LMV || kernel->loops)
        return false;
    if (kernel->length == buffers[call->buffer[0]].size)
        return true;
    BufferState *source = &builder->buffers.at[call->buffer[1]];
    if (kernel->length < buffers[call->buffer[1]].size || source->embedded)
        return false;
    return source->embedded = true;
}

static void price_send(Builder *builder, Job *job, const Kernel *kernel) {
    const Pim *pim = builder->pim;
    MessageCost cost = price_message(builder, job->peer, job->core, kernel->length);
    double messages = kernel_instructions(kernel), each = cost.receiver_ns + cycle_ns(&pim->chip);
    double writing = ns_of(work_write(&pim->chip.local, (int64_t)kernel->length * element_bytes(pim)).time);
    job->ns = (float)(messages * each);
    job->peer_ns = (float)(job->ns - cost.receiver_ns + cost.sender_ns);
    job->link_ns = (float)(job->ns - writing);
    builder->workload->pj += messages * cost.pj;
}

static Pace price_call(Builder *builder, Job *job, const Call *call) {
    const Pim *pim = builder->pim;
    const Kernel *kernel = call_kernel(pim, call);
    if (kernel->op == OP_SEND) {
        job->peer = pim->buffers.at[call->buffer[1]].core;
        price_send(builder, job, kernel);
        return (Pace){.ns = job->ns, .steps = 1, .entries = kernel_instructions(kernel)};
    }
    if (will_fold(builder, call, kernel))
        return (Pace){.steps = 1};
    Cost cost = builder->kernel_costs.at[call->kernel];
    double port_ns = 0, instructions = kernel_instructions(kernel);
    int fences = 0;
    if (kernel->op == OP_LD || kernel->op == OP_ST) {
        fences = pim->globals.at[call->buffer[kernel->op == OP_LD]].kind == GLOBAL_SCRATCH;
        cost = kernel_instruction_cost(&pim->chip, pim->target.bits, priced_core(builder, job->core), kernel);
        port_ns =
            global_port_ns(&pim->chip, (int64_t)kernel->length * element_bytes(pim), kernel->op == OP_ST);
    }
    if (kernel->op == OP_LD && pim->globals.at[call->buffer[1]].kind == GLOBAL_INPUT)
        job->input_ns += (float)(instructions * port_ns);
    int steps = kernel->loops ? kernel->count[0] : 1;
    job->ns += (float)(instructions * cost.ns);
    builder->workload->pj += instructions * cost.pj;
    return (Pace){(float)(instructions * cost.ns / steps), (float)(instructions * port_ns / steps), steps,
                  (int)instructions / steps + fences, kernel->op == OP_MVMUL ? builder->unattended_ns : 0};
}

static int *writers_of(Builder *builder, const Call *call, int operand) {
    return is_global(call_kernel(builder->pim, call)->op, operand)
               ? &builder->global_writers.at[call->buffer[operand]]
               : &builder->buffers.at[call->buffer[operand]].writers;
}

static void note_touches(Builder *builder, int job, const Call *call) {
    for (int i = 0; i < call->operands; i++) {
        if (is_global(call_kernel(builder->pim, call)->op, i) ||
            builder->buffers.at[call->buffer[i]].toucher == job + 1)
            continue;
        builder->buffers.at[call->buffer[i]].toucher = job + 1;
        PUSH(builder->arena, builder->workload->touched, call->buffer[i]);
    }
}

static void note_needs(Builder *builder, int job, const Call *call) {
    bool updates = false;
    for (int i = 1; i < call->operands; i++) {
        int *writers = writers_of(builder, call, i);
        updates |= writers == writers_of(builder, call, 0);
        for (int at = *writers; at >= 0; at = builder->writers.at[at].next) {
            int need = builder->writers.at[at].job;
            if (builder->waited_by.at[need] != job)
                PUSH(builder->arena, builder->workload->needs, need);
            builder->waited_by.at[need] = job;
        }
    }
    // A job that has read the buffer stands for all of its earlier writers.
    int *writers = writers_of(builder, call, 0);
    if (updates || *writers < 0 || builder->writers.at[*writers].job != job)
        *writers = PUSH(builder->arena, builder->writers, (Writing){job, updates ? -1 : *writers});
}

void finish_job(Builder *builder, Draft *draft) {
    Workload *workload = builder->workload;
    if (!draft->calls.count)
        return;
    REQUIRE(builder->pim->calls.count <= MAX_CALLS,
            "the program needs more than the limit of %d calls, at task %d", MAX_CALLS, builder->task);
    int number = workload->jobs.count;
    Job job = {.task = builder->task,
               .core = call_core(builder->pim, draft->calls.at),
               .peer = NO_CORE,
               .first_call = builder->pim->calls.count,
               .calls = draft->calls.count,
               .first_need = workload->needs.count,
               .first_touched = workload->touched.count};
    PUSH(builder->arena, builder->waited_by, number);
    EACH (call, draft->calls) {
        if (builder->how == LOWER_TO_PRICE)
            note_touches(builder, number, call);
        note_needs(builder, number, call);
        PUSH(builder->arena, builder->pim->calls, *call);
        PUSH(builder->arena, workload->paces, price_call(builder, &job, call));
    }
    job.needs = workload->needs.count - job.first_need;
    job.touched = workload->touched.count - job.first_touched;
    PUSH(builder->arena, workload->jobs, job);
    draft->calls.count = 0;
}

void finish_addition(Builder *builder, Draft *draft, int sum, int base) {
    int *writers = &builder->buffers.at[sum].writers, all = *writers;
    *writers = base;
    finish_job(builder, draft);
    builder->writers.at[*writers].next = all == base ? -1 : all;
}
