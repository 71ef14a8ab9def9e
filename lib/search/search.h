// Looks for the best trial.
#pragma once

#include "search/settings.h"

typedef struct {
    Problem problem;
    const double *stated; // the plan's settings, which every trial keeps to; or NULL
    bool is_planned;      // the plan fixes a part of the mapping, so the search keeps to the whole chip
    Trial *best;          // or NULL
    int trials;
    int first_cores; // before the chip grew
} Search;

// ---- best.c

bool is_better_trial(const Trial *a, const Trial *b); // for the goal; either may be NULL
Trial *free_worse_trial(Trial *first, Trial *second); // returns the other, which is the first in a tie
void try_one(Search *search, TrialSettings settings);
int64_t try_both(Search *search, TrialSettings first, TrialSettings second); // returns their compile work

// ---- first.c

// Sets the search's first `best`. Returns the settings for the whole chip, as those trials have changed them.
TrialSettings run_first_trials(Arena *arena, Search *search, TrialSettings whole);

// ---- search.c

// Sets `best`, unless no trial's workers pack into the chip.
void run_search(Arena *arena, Search *search, const Candidates *lists, const Request *request);

// The same for a network that runs in phases. It finds none only if some worker fits no core.
void run_phased_search(Search *search, const Candidates *lists, const Request *request);
