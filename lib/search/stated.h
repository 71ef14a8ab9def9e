// The "settings" of a plan: what shapes the program besides the layers' choices and cores. With them, a plan
// that is given back yields the very program for which it was written.
#pragma once

#include "base/json.h"
#include "search/trial.h"

// Takes the member out of the plan, and checks it. NULL if the plan has none; a setting that it lacks is NAN.
const double *take_stated_settings(Arena *arena, json_t *plan, const char *path);

// `stated` may be NULL.
TrialSettings with_stated_settings(TrialSettings settings, const double *stated);

// Whether the plan leaves nothing to search for.
bool plan_is_complete(const Problem *problem, const double *stated, Goal goal);

void print_stated_settings(FILE *file, const Trial *trial);
