// The wave model.
#include "plan/latency.h"

#include "base/number.h"

#include <math.h>

enum { BINS_PER_FRAME = 16 };

// Where on the wave a tensor's first and last rows appear.
typedef struct {
    double first, last;
} Arrival;

struct Wave {
    const Problem *problem;
    int *first_bins; // per node
    int bins;
    double *fixed_work, *work, *slowness; // per bin; the last is a sum of raised times
    double port_ns;
};

static void include(Arrival *all, const Arrival *arrivals, int tensor) {
    if (tensor != ZEROS)
        *all = (Arrival){MAX(all->first, arrivals[tensor].first), MAX(all->last, arrivals[tensor].last)};
}

// The share of its input's rows that the node needs before it makes its first.
static double share_needed(const Node *node) {
    if (node->kind == NODE_MAP || node->kind == NODE_COPY || node->kind == NODE_MATMUL)
        return node->kind == NODE_MATMUL;
    const int *size = ITEM(node->inputs, 0).view.size;
    int axis = node->kind == NODE_CONV ? 1 : node->reduce.axis;
    const Window *window = node->kind == NODE_CONV ? &node->conv.rows : &node->reduce.window;
    if (node->kind == NODE_REDUCE && axis > 1)
        return 0;
    double rows = volume(axis + 1, size);
    return rows > 1 ? MIN(MAX(window_extent(window) - window->pad - 1, 0) / (rows - 1), 1) : 1;
}

Wave *wave_new(Arena *arena, const Problem *problem) {
    const Sched *sched = &problem->sched;
    const Graph *graph = &sched->graph;
    Wave *wave = NEW(arena, Wave, 1);
    *wave = (Wave){.problem = problem,
                   .first_bins = NEW(arena, int, graph->nodes.count),
                   .port_ns = input_port_ns(sched)};
    Arrival *arrivals = NEW(arena, Arrival, graph->tensors.count);
    EACH (input, graph->inputs)
        arrivals[input->tensor].last = 1;
    for (int i = 0; i < graph->nodes.count; i++) {
        const Node *node = &graph->nodes.at[i];
        Arrival inputs = {0};
        EACH (input, node->inputs)
            include(&inputs, arrivals, input->tensor);
        EACH (piece, node->pieces)
            include(&inputs, arrivals, piece->from.tensor);
        double ready = inputs.first + share_needed(node) * (inputs.last - inputs.first);
        double rows = node->kind == NODE_CONV ? volume(2, result_shape(graph, node)->size) : 1;
        bool has_workers = node->kind == NODE_CONV || node->kind == NODE_MATMUL;
        arrivals[node->result] =
            has_workers ? (Arrival){ready + 1 / rows, ready + 1} : (Arrival){ready, inputs.last};
        wave->first_bins[i] = (int)round(ready * BINS_PER_FRAME);
        wave->bins = MAX(wave->bins, wave->first_bins[i] + BINS_PER_FRAME);
    }
    wave->fixed_work = NEW(arena, double, wave->bins);
    wave->work = NEW(arena, double, wave->bins);
    wave->slowness = NEW(arena, double, wave->bins);
    for (int i = 0; i < graph->nodes.count; i++)
        for (int bin = 0; bin < BINS_PER_FRAME && graph->nodes.at[i].kind == NODE_MATMUL; bin++)
            wave->fixed_work[wave->first_bins[i] + bin] += vector_work_ns(sched, &graph->nodes.at[i]);
    return wave;
}

double wave_start(const Wave *wave, int node) {
    return (double)wave->first_bins[node] / BINS_PER_FRAME;
}

double wave_blame(Wave *wave, const Candidate *const *chosen, double haste, Blame *blames) {
    const Problem *problem = wave->problem;
    int nodes = problem->sched.graph.nodes.count, cores = problem->sched.chip.cores;
    for (int bin = 0; bin < wave->bins; bin++) {
        wave->work[bin] = wave->fixed_work[bin];
        wave->slowness[bin] = bin < BINS_PER_FRAME ? raised(wave->port_ns) : 0;
    }
    for (int i = 0; i < nodes; i++) {
        int leader = problem->leaders[i];
        for (int bin = wave->first_bins[i]; leader >= 0 && bin < wave->first_bins[i] + BINS_PER_FRAME;
             bin++) {
            wave->work[bin] += (double)chosen[leader]->total_ns / problem->members[leader];
            wave->slowness[bin] += raised(haste * chosen[leader]->worker_ns / problem->members[leader]);
        }
        blames[i] = (Blame){0};
    }
    double latency = 0;
    for (int bin = 0; bin < wave->bins; bin++) {
        wave->slowness[bin] =
            pow(wave->slowness[bin] + raised(wave->work[bin] / cores), 1.0 / WAVE_NORM); // now the pace
        latency += wave->slowness[bin] / BINS_PER_FRAME;
    }
    for (int i = 0; i < nodes; i++) {
        int leader = problem->leaders[i];
        for (int bin = wave->first_bins[i]; leader >= 0 && bin < wave->first_bins[i] + BINS_PER_FRAME;
             bin++) {
            double pace = wave->slowness[bin], spread = wave->work[bin] / cores,
                   members = problem->members[leader];
            blames[leader].work += raised(spread / pace) * pace / spread / cores / members / BINS_PER_FRAME;
            blames[leader].pace_ns += raised(haste / members / pace) * pace / BINS_PER_FRAME;
        }
    }
    for (int i = 0; i < nodes; i++)
        if (problem->leaders[i] == i)
            blames[i].pace_ns = pow(blames[i].pace_ns, -1.0 / (WAVE_NORM - 1));
    return latency;
}
