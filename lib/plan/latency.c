// The latency model, on a grid of bins over the frames.
#include "plan/latency.h"

#include "base/number.h"

#include <math.h>

enum { BINS_PER_FRAME = 16 };

// When a tensor's first and last rows appear, in frames.
typedef struct {
    double first, last;
} Arrival;

struct LatencyModel {
    const Problem *problem;
    int *first_bins; // per node
    int bins;
    // Per bin:
    double *fixed_work, *work; // of matmuls, which no choice changes, and of all active layers
    double *frame_ns; // the time that a frame would take at this rate; while it is summed, its fourth power
    double port_ns;
};

static void include(Arrival *all, const Arrival *arrivals, int tensor) {
    if (tensor != ZEROS)
        *all = (Arrival){MAX(all->first, arrivals[tensor].first), MAX(all->last, arrivals[tensor].last)};
}

// The share of its input's rows that the node needs before it makes its first.
static double share_needed(const Node *node) {
    if (node->kind != NODE_CONV && node->kind != NODE_REDUCE)
        return node->kind == NODE_MATMUL || node_is_indexed(node);
    const int *size = ITEM(node->inputs, 0).view.size;
    int axis = node->kind == NODE_CONV ? 1 : node->reduce.axis;
    const Window *window = node->kind == NODE_CONV ? &node->conv.rows : &node->reduce.window;
    if (node->kind == NODE_REDUCE && axis > 1)
        return 0;
    double rows = volume(axis + 1, size);
    if (node->kind == NODE_CONV && rows == 1 && size[2] > 1 && window_extent(&node->conv.columns) == 1)
        return 0;
    return rows > 1 ? MIN(MAX(window_extent(window) - window->pad - 1, 0) / (rows - 1), 1) : 1;
}

LatencyModel *latency_model_new(Arena *arena, const Problem *problem) {
    const Mapping *mapping = &problem->mapping;
    const Graph *graph = &mapping->graph;
    LatencyModel *model = NEW(arena, LatencyModel, 1);
    *model = (LatencyModel){.problem = problem,
                            .first_bins = NEW(arena, int, graph->nodes.count),
                            .port_ns = input_port_ns(mapping)};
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
        if (node->kind == NODE_CONV && rows == 1 && share_needed(node) == 0)
            rows = MIN(result_shape(graph, node)->size[2], TURNS_PER_STRIP);
        bool has_workers = node->kind == NODE_CONV || node->kind == NODE_MATMUL;
        arrivals[node->result] =
            has_workers ? (Arrival){ready + 1 / rows, ready + 1} : (Arrival){ready, inputs.last};
        model->first_bins[i] = (int)round(ready * BINS_PER_FRAME);
        model->bins = MAX(model->bins, model->first_bins[i] + BINS_PER_FRAME);
    }
    model->fixed_work = NEW(arena, double, model->bins);
    model->work = NEW(arena, double, model->bins);
    model->frame_ns = NEW(arena, double, model->bins);
    for (int i = 0; i < graph->nodes.count; i++)
        for (int bin = 0; bin < BINS_PER_FRAME; bin++)
            model->fixed_work[model->first_bins[i] + bin] += fixed_work_ns(problem, i);
    return model;
}

double model_latency(LatencyModel *model, const Candidate *const *chosen, double worker_time,
                     Sensitivity *sensitivities) {
    const Problem *problem = model->problem;
    int nodes = problem->mapping.graph.nodes.count, cores = problem->mapping.chip.cores;
    for (int bin = 0; bin < model->bins; bin++) {
        model->work[bin] = model->fixed_work[bin];
        model->frame_ns[bin] = bin < BINS_PER_FRAME ? fourth_power(model->port_ns) : 0;
    }
    for (int i = 0; i < nodes; i++) {
        int representative = problem->representatives[i];
        for (int bin = model->first_bins[i];
             representative >= 0 && bin < model->first_bins[i] + BINS_PER_FRAME; bin++) {
            model->work[bin] += (double)chosen[representative]->total_ns / problem->sharers[representative];
            model->frame_ns[bin] += fourth_power(worker_time * chosen[representative]->worker_ns /
                                                 problem->sharers[representative]);
        }
        sensitivities[i] = (Sensitivity){0};
    }
    double latency = 0;
    for (int bin = 0; bin < model->bins; bin++) {
        model->frame_ns[bin] =
            pow(model->frame_ns[bin] + fourth_power(model->work[bin] / cores), 1.0 / LATENCY_NORM);
        latency += model->frame_ns[bin] / BINS_PER_FRAME;
    }
    for (int i = 0; i < nodes; i++) {
        int representative = problem->representatives[i];
        for (int bin = model->first_bins[i];
             representative >= 0 && bin < model->first_bins[i] + BINS_PER_FRAME; bin++) {
            double frame = model->frame_ns[bin], spread = model->work[bin] / cores,
                   sharers = problem->sharers[representative];
            sensitivities[representative].work +=
                fourth_power(spread / frame) * frame / spread / cores / sharers / BINS_PER_FRAME;
            sensitivities[representative].frame_ns +=
                fourth_power(worker_time / sharers / frame) * frame / BINS_PER_FRAME;
        }
    }
    for (int i = 0; i < nodes; i++)
        if (problem->representatives[i] == i)
            sensitivities[i].frame_ns = pow(sensitivities[i].frame_ns, -1.0 / (LATENCY_NORM - 1));
    return latency;
}
