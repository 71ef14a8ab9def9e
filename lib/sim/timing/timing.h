// Times a program and sums its energy, by the rules of pimtiming(7). No value is computed.
#pragma once

#include "chip/components.h"
#include "chip/cost.h"
#include "isa/program.h"

// Each instant of a core's run counts once, for the oldest instruction that is not yet retired.
typedef enum {
    ACTIVITY_MATRIX,
    ACTIVITY_VECTOR,
    ACTIVITY_TRANSFER,
    ACTIVITY_SCALAR,
    ACTIVITY_WAITING, // for another core, or in the queue of the global memory port
    ACTIVITY_COUNT
} Activity;
extern const char *const activity_names[];

static inline Activity activity_of(Unit unit) {
    static const Activity activities[] = {[UNIT_SCALAR] = ACTIVITY_SCALAR,
                                          [UNIT_MATRIX] = ACTIVITY_MATRIX,
                                          [UNIT_VECTOR] = ACTIVITY_VECTOR,
                                          [UNIT_TRANSFER] = ACTIVITY_TRANSFER};
    return activities[unit];
}

// What a core, a layer or the whole chip did. Times are summed over cores.
typedef struct {
    Time time[ACTIVITY_COUNT];
    double pj[ENERGY_COUNT];
    Time start, finish;
    int64_t instructions;
} Usage;

// A matrix, vector or transfer instruction as it retires. It waits from `start` to `ready` and works until
// `end`. One core's spans come in order and do not overlap; different cores' come in no order.
typedef struct {
    int core, index, layer;
    Activity activity;
    Time issued; // before `start` if it overlapped older instructions
    Time start, ready, end;
} TimedSpan;

typedef struct {
    int rounds;        // 0 loops every program for the chip's sim_time
    bool as_pimsim_nn; // use its hazard ranges and its rounding, and let message sizes differ
    bool latency_only; // leave out the control energy, which is slow to count; return NULL for a deadlock
    void (*on_span)(void *context, const TimedSpan *span); // may be NULL
    void *context;
} TimingOptions;

typedef struct {
    Time latency;   // until the last core ends, or the length of the window
    int64_t rounds; // in a window, as pimsim-nn counts them
    bool windowed;
    int64_t whole_rounds;  // those that every core has ended,
    Time whole_rounds_end; // and when the last core did
    Usage total;
    Usage *cores;
    Usage *layers; // layers[NO_LAYER] is what belongs to none
    Time global_port_busy;
    Time *link_busy;   // by core
    int64_t widthless; // matrix and vector instructions that ran before any setbw
} Timing;

// The program must have a chip that it fits. A deadlock is fatal.
Timing *time_program(Arena *arena, const Program *program, TimingOptions options);

// In picoseconds. A figure that the run does not show is NAN.
typedef struct {
    double latency;  // of one sample on an idle chip: a round, and those of the program's delay
    double interval; // the mean time from the end of one round to the end of the next
} SampleTiming;

// Times a single round, and the rounds of one sample, unless `timing` is such a run.
SampleTiming time_sample(Arena *arena, const Program *program, const Timing *timing, bool as_pimsim_nn);

double usage_pj(const Usage *usage);

static inline Time usage_working(const Usage *usage) {
    return usage->time[ACTIVITY_MATRIX] + usage->time[ACTIVITY_VECTOR] + usage->time[ACTIVITY_TRANSFER] +
           usage->time[ACTIVITY_SCALAR];
}
