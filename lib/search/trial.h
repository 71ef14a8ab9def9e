// One attempt at a mapping: choose, tile, place, lower and schedule under some settings.
#pragma once

#include "plan/choose.h"
#include "place/place.h"
#include "schedule/schedule.h"

typedef enum { SCHEDULER_DISPATCH, SCHEDULER_PEFT } Scheduler;
extern const char *const scheduler_names[];

typedef struct {
    Goal goal;
    double cores, crossbars; // the part of the chip to use
    Preferences preferences;
    Routing routing;
    double bands;      // see Plan
    double many_tasks; // beyond this, compile time counts for more
    Placing placing;
    Scheduler scheduler;
    double patience; // as a share of an mvmul
    double hurry;    // 0 ranks jobs by their latest start, and 1 by their earliest
} Tactics;

typedef struct {
    Arena *arena; // owns the rest
    Tactics tactics;
    Plan plan;
    Tiling *tiling;
    Sched sched; // placed, but with no turns yet
    Workload *workload;
    Schedule *schedule;
    double interval_ns; // known only for GOAL_THROUGHPUT
    double pj;
    int cores;       // loaded
    double overflow; // how far the fullest core is over the bound on its memory, as a ratio; 1 if it is not
    int64_t labour;  // a measure of the compile time that it took
} Trial;

// The problem on the part of the chip that the tactics use.
Problem confine(const Problem *problem, const Tactics *tactics);

// NULL if the workers do not pack into the cores' crossbars. May run in any thread.
Trial *run_trial(const Problem *problem, const Candidates *lists, Tactics tactics);
