// spatrun: runs Spatial IR directly, to give expected outputs without another runtime.
#include "base/options.h"
#include "spat/interpret.h"
#include "spat/random_inputs.h"

typedef struct {
    Arena *arena;
    const Graph *graph;
    float **constants;
    Strings state_files;
    int rounds;
    Samples samples;
    Dense *results;
} Run;

static InputSpec spec_of(const Graph *graph, const char *name, int tensor) {
    return (InputSpec){name, graph->tensors.at[tensor].shape};
}

static float **first_states(const Run *run) {
    const Graph *graph = run->graph;
    InputSpec *specs = NEW(run->arena, InputSpec, graph->states.count);
    for (int i = 0; i < graph->states.count; i++)
        specs[i] = spec_of(graph, graph->states.at[i].name, graph->states.at[i].tensor);
    return states_read(run->arena, run->state_files, specs, graph->states.count);
}

static void run_samples(void *context) {
    Run *run = context;
    const Graph *graph = run->graph;
    Samples *samples = &run->samples;
    REQUIRE(!run->rounds || !samples->stacked || run->rounds == samples->count,
            "--rounds is %d, but the input has %d samples", run->rounds, samples->count);
    samples_repeat(samples, graph->states.count ? run->rounds : 1);
    Dense *results = run->results = NEW(run->arena, Dense, graph->outputs.count);
    for (int i = 0; i < graph->outputs.count; i++) {
        const View *view = &graph->outputs.at[i].value.view;
        Shape shape = {.rank = view->rank};
        memcpy(shape.size, view->size, sizeof shape.size);
        results[i] = dense_new(run->arena, &shape, samples->stacked, samples->count);
    }
    GraphRound round = {0, NEW(run->arena, const float *, graph->inputs.count),
                        NEW(run->arena, float *, graph->outputs.count), first_states(run)};
    for (; round.sample < samples->count; round.sample++) {
        for (int i = 0; i < graph->inputs.count; i++)
            round.inputs[i] = sample_of(samples, i, round.sample);
        for (int i = 0; i < graph->outputs.count; i++)
            round.outputs[i] = results[i].at + (size_t)round.sample * VOLUME(graph->outputs.at[i].value.view);
        interpret_graph(run->arena, graph, run->constants, &round);
    }
    samples_join_results(samples, results, graph->outputs.count);
}

// Arithmetic may take a random index out of its table. So smaller ones are tried, and at last zeros.
static void run_random_samples(Run *run, const InputSpec *specs, int seed, int count) {
    enum { TO_ZEROS = 30 };
    static const int halvings[] = {0, 1, 3, TO_ZEROS};
    for (const int *attempt = halvings;; attempt++) {
        run->samples = samples_random(run->arena, specs, run->graph->inputs.count, seed, count);
        fit_random_inputs(run->arena, run->graph, &run->samples, *attempt);
        const char *fault = die_caught(run_samples, run);
        if (!fault)
            return;
        REQUIRE(*attempt < TO_ZEROS, "%s", arena_printf(run->arena, "%s", fault));
    }
}

int main(int argc, char **argv) {
    Arena *arena = arena_new(NULL);
    Run run = {.arena = arena};
    Strings files = {0};
    const char *folder = NULL;
    int seed = -1, count = 0;
    const Option options[] = {
        {"input", "[NAME=]FILE", "a .npy or .pb tensor for the next or the named input", 'i',
         .texts = &files},
        {"output", "DIR", "write output_N.npy there", 'o', .text = &folder},
        {"seed", "N", "make random inputs, and save them as input_N.npy", .number = &seed},
        {"samples", "N", "with --seed: make N samples, along a leading axis", .number = &count, .least = 1},
        {"state", "INPUT=FILE", "the first value of this state, in place of zeros",
         .texts = &run.state_files},
        {"rounds", "N", "with state: run N rounds on the same inputs", .number = &run.rounds, .least = 1},
        {0},
    };
    Strings operands =
        parse_options(arena, argc, argv,
                      &(Tool){"spatrun", "[STREAM]", 1, "Run Spatial IR on inputs, in float32.", options});
    if (!folder)
        die_usage("needs -o DIR for the results");
    if (seed >= 0 && files.count)
        die_usage("takes -i or --seed, but not both");
    if (seed < 0 && count)
        die_usage("--samples needs --seed");

    Reader *reader = reader_open(arena, sole_operand(operands));
    Stage stage = read_header(reader);
    REQUIRE(stage == STAGE_SPAT, "%s: is the output of %s, but spatrun runs that of onnx2spat",
            reader_name(reader), stage_makers[stage]);
    const Graph *graph = run.graph = graph_read(arena, reader);
    run.constants = graph_read_constants(arena, reader, graph);
    REQUIRE(run.constants, "%s: has no weights, as after onnx2spat --no-data", reader_name(reader));

    InputSpec *specs = NEW(arena, InputSpec, graph->inputs.count);
    for (int i = 0; i < graph->inputs.count; i++)
        specs[i] = spec_of(graph, graph->inputs.at[i].name, graph->inputs.at[i].tensor);
    if (seed >= 0) {
        run_random_samples(&run, specs, seed, count);
        numbered_write(arena, folder, "input", run.samples.tensors, graph->inputs.count);
    } else {
        run.samples = samples_read(arena, files, specs, graph->inputs.count);
        run_samples(&run);
    }
    numbered_write(arena, folder, "output", run.results, graph->outputs.count);
    return 0;
}
