// A sorted array of periods. Most bookings are near its end, so inserting is cheap.
#include "base/timeline.h"

#include "base/search.h"

static int first_ending_after(const Timeline *timeline, double time) {
    if (!timeline->count || LAST(*timeline).end <= time)
        return timeline->count;
    int at;
    FIND_FIRST(at, timeline->count, timeline->at[at].end > time);
    return at;
}

double timeline_gap(const Timeline *timeline, double time, double length) {
    for (int at = first_ending_after(timeline, time);
         at < timeline->count && timeline->at[at].start < time + length; at++)
        time = timeline->at[at].end;
    return time;
}

void timeline_book(Arena *arena, Timeline *timeline, double time, double length) {
    int at = first_ending_after(timeline, time);
    if (at && timeline->at[at - 1].end == time)
        timeline->at[at - 1].end += length;
    else
        INSERT(arena, *timeline, at, (BusyPeriod){time, time + length});
}
