// Looks for the best trial.
#pragma once

#include "search/settings.h"

typedef struct {
    Problem problem;
    Trial *best; // or NULL
    int trials;
    int first_cores; // before the chip grew
} Mapping;

// Keeps in `mapping` whichever is better: what it has, or the best that the search finds.
void search(Mapping *mapping, const Candidates *lists, const Request *request);
