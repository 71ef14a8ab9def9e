// The outcome of --best.
#pragma once

#include "sweep/criteria.h"
#include "sweep/folder.h"

void require_room_for_best(const SweepFolder *folder); // dies if a file of the user's is in the way
void forget_best(const SweepFolder *folder);           // removes an earlier run's files

// Names the best design on standard error, and saves its chip and its commands in the folder. Dies with the
// reason if no design is feasible.
void report_best(Arena *arena, SweepFolder *folder, Results results, const Criteria *criteria);
