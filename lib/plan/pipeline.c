// In a pipeline every layer works all the time on cores of its own, so a layer takes the candidate that
// needs the fewest cores to keep to the interval, and the interval is the least that the cores allow.
#include "plan/choose.h"

#include "base/number.h"

#include <math.h>

// Of the room that whole workers leave on a core, the share that no neighbouring layer uses.
#define LOST 0.6

static double cores_needed(const Chip *chip, const Candidate *candidate, Preferences preferences,
                           double interval_ns) {
    double by_time = interval_ns / (candidate->worker_ns + preferences.haste * candidate->delay_ns);
    double by_size = (double)chip->crossbars / candidate->worker_crossbars;
    if (by_time < 1 || candidate->crowding * 8 > 1)
        return INFINITY;
    double exact = MAX(candidate->total_ns / interval_ns, candidate->crossbars / chip->crossbars);
    double whole = candidate->workers / floor(MIN(by_time, by_size));
    return exact + LOST * (whole - exact) + preferences.tasks * chip->cores * candidate->tasks;
}

static double choose_for(const Problem *problem, const Candidates *lists, Preferences preferences,
                         double interval_ns, Choice *choices) {
    const Sched *sched = &problem->sched;
    double cores = 0;
    for (int i = 0; i < sched->graph.nodes.count; i++) {
        const Node *node = &sched->graph.nodes.at[i];
        double fewest = lists[i].count              ? INFINITY
                        : node->kind == NODE_MATMUL ? vector_work_ns(sched, node) / interval_ns
                                                    : 0;
        EACH (candidate, lists[i]) {
            double needed = cores_needed(&sched->chip, candidate, preferences, interval_ns);
            if (needed < fewest)
                choices[i] = candidate->choice;
            fewest = MIN(fewest, needed);
        }
        cores += fewest;
    }
    return cores;
}

double choose_pipeline(const Problem *problem, const Candidates *lists, Preferences preferences,
                       Choice *choices) {
    enum { SLOWEST = 64, HALVINGS = 10 };
    double cores = preferences.fill * problem->sched.chip.cores;
    double fast = MAX(ideal_ns(problem, lists), input_port_ns(&problem->sched)), slow = SLOWEST * fast;
    for (int i = 0; i < HALVINGS; i++) {
        double interval = sqrt(fast * slow);
        *(choose_for(problem, lists, preferences, interval, choices) > cores ? &fast : &slow) = interval;
    }
    return choose_for(problem, lists, preferences, slow, choices) <= cores ? slow : INFINITY;
}
