// The times at which one resource is busy, for those who book it out of order.
#pragma once

#include "base/arena.h"

typedef struct {
    double start, end;
} BusyPeriod;
typedef ARRAY(BusyPeriod) Timeline; // in order of time

// The first time, from `time` on, at which the resource is free for `length`.
double timeline_gap(const Timeline *timeline, double time, double length);

void timeline_book(Arena *arena, Timeline *timeline, double time, double length); // in a gap
