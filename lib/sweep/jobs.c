// A job is a run of points with one program. Simulating often takes longer than compiling, so such a run is
// cut where it would leave CPUs idle.
#include "sweep/jobs.h"

#include "base/ranked.h"

#include <sys/sysinfo.h>

enum { MOST_POINTS_A_JOB = 32 }; // an interrupt loses the whole job

// Other machines are taken to be like this one.
static int job_slots(const PimsweepOptions *options) {
    char *end = NULL;
    long jobs = options->jobs ? strtol(options->jobs, &end, 10) : 0;
    int machines = 0;
    EACH (login, options->logins)
        for (const char *at = *login; at; at = strchr(at + 1, ','))
            machines++;
    return (int)MIN((jobs > 0 && !*end ? MIN(jobs, MAX_POINTS) : get_nprocs()) * MAX(machines, 1),
                    MAX_POINTS);
}

void print_jobs(Arena *arena, const Grid *grid, Ints points, const PimsweepOptions *options, FILE *file) {
    Ranking by_program = {0};
    EACH (point, points)
        PUSH(arena, by_program, (Ranked){point_variant(grid, *point, STAGE_PROGRAM), *point});
    sort_ranking(by_program);
    int most = (int)MIN(ceil_div(points.count, job_slots(options)), MOST_POINTS_A_JOB), size = 0;
    EACH (entry, by_program) {
        bool is_last = ++size == most || entry == &LAST(by_program) || entry[1].key != entry->key;
        fprintf(file, "%d%c", entry->item + 1, is_last ? '\n' : ' ');
        size = is_last ? 0 : size;
    }
}
