// Overlapped rounds. In round k, a call works on sample k - lag. So the list of calls is a loop that has been
// software-pipelined: one sample passes through its calls of lag 0, a round later through those of lag 1, and
// so on. Inputs are loaded at lag 0, and outputs are stored at the greatest lag, which is the program's
// delay.
//
// A buffer holds one sample's value at a time, so it must live for less than a whole round.
#pragma once

#include "pim/pim.h"

// Whether rounds are independent, and a round that works on no sample does no harm.
bool pim_may_overlap(const Pim *pim);

int pim_delay(const Pim *pim);

// When one sample meets a call, counted in calls from the start of its first round.
static inline int64_t sample_time(const Pim *pim, int call) {
    return (int64_t)pim->calls.at[call].lag * pim->calls.count + call;
}

// The calls in the order in which one sample meets them.
int *sample_order(Arena *arena, const Pim *pim);

// The sample times of a buffer's first and last calls. The first is the greater if no call touches it.
typedef struct {
    int64_t first, last;
} Life;
Life *find_lives(Arena *arena, const Pim *pim); // per buffer

// Per buffer: whether it takes a value from one round into the next.
bool *find_carried_buffers(Arena *arena, const Pim *pim);

// Whether a call writes all of its destination, which is a buffer.
bool fills_result(const Pim *pim, const Call *call);

// Where a value must live for a round or more, it moves on to another buffer before the next sample's
// arrives.
void split_long_lives(Arena *arena, Pim *pim, KernelIndex *kernels);

void verify_lives(const Pim *pim, const char *source);
