// One attempt at a mapping: choose, tile, place, lower and schedule under some settings.
#pragma once

#include "place/place.h"
#include "plan/choose.h"
#include "schedule/schedule.h"

typedef enum { SCHEDULER_DISPATCH, SCHEDULER_PEFT } Scheduler;
extern const char *const scheduler_names[];

typedef struct {
    Goal goal;
    double cores, crossbars; // the part of the chip to use
    CostWeights weights;
    Routing routing;
    double bands;      // see Plan
    double task_limit; // beyond this, compile time counts for more
    PlaceSettings placing;
    Scheduler scheduler;
    double partner_wait;          // as a share of an mvmul
    double earliest_start_weight; // 0 ranks jobs by their latest start, and 1 by their earliest
} TrialSettings;

typedef struct {
    Arena *arena; // owns the rest
    TrialSettings settings;
    Plan plan;
    Tiling *tiling;
    Mapping mapping; // placed, but with no turns yet
    Workload *workload;
    Schedule *schedule;
    double interval_ns; // known only for GOAL_THROUGHPUT
    double pj;
    int cores;       // loaded
    double overflow; // how far the fullest core is over the bound on its memory, as a ratio; 1 if it is not
    int64_t compile_work; // a measure of the compile time that it took
} Trial;

// The problem on the part of the chip that the settings use.
Problem confine(const Problem *problem, const TrialSettings *settings);

// NULL if the workers do not pack into the cores' crossbars. May run in any thread.
Trial *run_trial(const Problem *problem, const Candidates *lists, TrialSettings settings);
