// Follows one sample through a program whose rounds overlap.
#include "pim/lag.h"

#include "pim/insert.h"

bool pim_may_overlap(const Pim *pim) {
    EACH (group, pim->groups)
        if (group->ring.size)
            return false;
    EACH (kernel, pim->kernels)
        if (kernel->rows)
            return false;
    return !pim->states.count;
}

int pim_delay(const Pim *pim) {
    int delay = 0;
    EACH (call, pim->calls)
        delay = MAX(delay, call->lag);
    return delay;
}

// A counting sort by lag.
int *sample_order(Arena *arena, const Pim *pim) {
    int *order = NEW(arena, int, pim->calls.count), next[MAX_DELAY + 2] = {0};
    EACH (call, pim->calls)
        next[call->lag + 1]++;
    for (int lag = 0; lag < MAX_DELAY; lag++)
        next[lag + 1] += next[lag];
    for (int at = 0; at < pim->calls.count; at++)
        order[next[pim->calls.at[at].lag]++] = at;
    return order;
}

Life *find_lives(Arena *arena, const Pim *pim) {
    Life *lives = NEW(arena, Life, pim->buffers.count);
    for (int buffer = 0; buffer < pim->buffers.count; buffer++)
        lives[buffer].first = INT64_MAX;
    for (int at = 0; at < pim->calls.count; at++) {
        int64_t time = sample_time(pim, at);
        EACH_LOCAL (i, pim, &pim->calls.at[at]) {
            Life *life = &lives[pim->calls.at[at].value[i]];
            *life = (Life){MIN(life->first, time), MAX(life->last, time)};
        }
    }
    return lives;
}

bool *find_carried_buffers(Arena *arena, const Pim *pim) {
    bool *is_carried = NEW(arena, bool, pim->buffers.count);
    for (int buffer = 0; buffer < pim->buffers.count && pim->states.count; buffer++)
        is_carried[buffer] = pim->buffers.at[buffer].state;
    if (!pim_delay(pim))
        return is_carried;
    Life *lives = find_lives(arena, pim);
    for (int buffer = 0; buffer < pim->buffers.count; buffer++)
        is_carried[buffer] |= lives[buffer].first / pim->calls.count < lives[buffer].last / pim->calls.count;
    arena_release(lives);
    return is_carried;
}

bool fills_result(const Pim *pim, const Call *call) {
    const Kernel *kernel = call_kernel(pim, call);
    if (kernel->loops == MAX_RANK)
        return false;
    View written = kernel_view(kernel, 0, call->offset[0]);
    return view_permutes(&written, pim->buffers.at[call->value[0]].size);
}

// The buffers form a shift register, which steps just before the first call that writes the value. Returns
// the number of the second buffer, which the others follow.
static int add_shift_register(Arena *arena, Pim *pim, KernelIndex *kernels, Insertions *added, int buffer,
                              Life life) {
    int birth = (int)(life.first % pim->calls.count), second = pim->buffers.count;
    int copies = (int)((life.last - life.first) / pim->calls.count);
    const Call *first = &pim->calls.at[birth];
    Buffer model = pim->buffers.at[buffer];
    Call copy = {.kernel = kernel_number(kernels, &(Kernel){.op = OP_LMV, .length = model.size}),
                 .layer = first->layer,
                 .operands = 2};
    for (int age = copies; age > 0; age--) {
        PUSH(arena, pim->buffers, model);
        copy.value[0] = second + age - 1;
        copy.value[1] = age > 1 ? second + age - 2 : buffer;
        copy.lag = first->lag + age;
        add_insertion(arena, added, birth, copy);
    }
    // A copy takes the whole buffer, and a program must not read memory that nothing has written.
    if (!fills_result(pim, first))
        add_insertion(arena, added, birth,
                      (Call){.kernel = kernel_number(kernels, &(Kernel){.op = OP_LLDI, .length = model.size}),
                             .layer = first->layer,
                             .lag = first->lag,
                             .operands = 1,
                             .value = {buffer}});
    return second;
}

void split_long_lives(Arena *arena, Pim *pim, KernelIndex *kernels) {
    if (!pim_delay(pim))
        return;
    Life *lives = find_lives(arena, pim);
    int buffers = pim->buffers.count, *seconds = NEW(arena, int, buffers);
    Insertions added = {0};
    DETACH(arena, pim->buffers);
    for (int buffer = 0; buffer < buffers; buffer++)
        if (lives[buffer].last - lives[buffer].first >= pim->calls.count)
            seconds[buffer] = add_shift_register(arena, pim, kernels, &added, buffer, lives[buffer]);
    for (int at = 0; at < pim->calls.count; at++) {
        Call *call = &pim->calls.at[at];
        EACH_LOCAL (i, pim, call) {
            int age = (int)((sample_time(pim, at) - lives[call->value[i]].first) / pim->calls.count);
            call->value[i] = age ? seconds[call->value[i]] + age - 1 : call->value[i];
        }
    }
    apply_insertions(arena, added, &pim->calls);
    arena_release(lives);
    arena_release(seconds);
}

void verify_lives(const Pim *pim, const char *source) {
    if (!pim_delay(pim))
        return;
    Arena *arena = arena_new(NULL);
    const Life *lives = find_lives(arena, pim);
    for (int buffer = 0; buffer < pim->buffers.count; buffer++)
        REQUIRE(lives[buffer].last - lives[buffer].first < pim->calls.count,
                "%s: buffer %d is still needed when the next round writes it", source, buffer);
    arena_free(arena);
}
