// One attempt at a mapping under some settings. trial.c shows the order of the passes.
#pragma once

#include "place/place.h"
#include "plan/choose.h"
#include "schedule/schedule.h"

typedef struct {
    const Candidates *lists;
    ListOptions list_options; // how those were made
    double cores, crossbars;  // the part of the chip to use
    bool is_square;           // whether those cores are a square of the mesh, and not its first rows
    int ring;                 // see Phasing; with one, `crossbars` are those of one phase
    CostWeights weights;
    Routing routing;
    double tasks_per_memory; // see memory/budget.h
    double bands;            // see Plan
    double task_limit;       // a network with more tasks is cut more coarsely, to save compile time
    PlaceSettings placing;
    ScheduleSettings scheduling;
} TrialSettings;

// What keeps a trial from being compiled.
typedef enum { SHORT_OF_NOTHING, SHORT_OF_GLOBAL_MEMORY, SHORT_OF_LOCAL_MEMORY } Shortage;

typedef struct {
    Arena *arena; // owns the rest
    TrialSettings settings;
    Plan plan;
    Tiling *tiling;
    Mapping mapping;
    Workload *workload;
    LargestCall largest_call;
    Shortage shortage;
    Schedule *schedule; // NULL if local memory is short
    double pj;
    int64_t compile_work; // a measure of the time that the trial took, which is the same on every run
} Trial;

// The problem on the part of the chip that the settings use.
Problem confine(const Problem *problem, const TrialSettings *settings);

// NULL if the workers do not pack into the cores' crossbars. May run in any thread.
Trial *run_trial(const Problem *problem, TrialSettings settings);
