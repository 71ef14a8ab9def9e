// Looks for the best trial.
#pragma once

#include "search/settings.h"

typedef struct {
    Problem problem;
    Trial *best; // or NULL
    int trials;
    int first_cores; // before the chip grew
} Search;

// Keeps in `mapping` whichever is better: what it has, or the best that the search finds.
void run_search(Search *search, const Candidates *lists, const Request *request);
