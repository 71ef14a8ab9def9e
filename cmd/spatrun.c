// spatrun: runs Spatial IR directly, to give expected outputs without another runtime.
#include "base/options.h"
#include "spat/interpret.h"
#include "tensor/samples.h"

static Dense *run_samples(Arena *arena, const Graph *graph, float *const *constants, const Samples *samples) {
    Dense *results = NEW(arena, Dense, graph->outputs.count);
    for (int i = 0; i < graph->outputs.count; i++) {
        const View *view = &graph->outputs.at[i].value.view;
        Shape shape = {.rank = view->rank};
        memcpy(shape.size, view->size, sizeof shape.size);
        results[i] = dense_new(arena, &shape, samples->stacked, samples->count);
    }
    const float **inputs = NEW(arena, const float *, graph->inputs.count);
    float **outputs = NEW(arena, float *, graph->outputs.count);
    for (int sample = 0; sample < samples->count; sample++) {
        for (int i = 0; i < graph->inputs.count; i++)
            inputs[i] = sample_of(samples, i, sample);
        for (int i = 0; i < graph->outputs.count; i++)
            outputs[i] = results[i].at + (size_t)sample * VOLUME(graph->outputs.at[i].value.view);
        interpret_graph(arena, graph, constants, inputs, outputs);
    }
    samples_join_results(samples, results, graph->outputs.count);
    return results;
}

// Turns the random numbers of each boolean input into truth values, by their signs.
static void make_booleans(const Graph *graph, const Samples *samples) {
    for (int input = 0; input < graph->inputs.count; input++) {
        Dense *tensor = &samples->tensors[input];
        for (int i = 0; graph->inputs.at[input].is_boolean && i < VOLUME(*tensor); i++)
            tensor->at[i] = tensor->at[i] > 0 ? 1 : 0;
    }
}

int main(int argc, char **argv) {
    Arena *arena = arena_new(NULL);
    Strings files = {0};
    const char *folder = NULL;
    int seed = -1, count = 0;
    const Option options[] = {
        {"input", "[NAME=]FILE", "a .npy or .pb tensor for the next or the named input", 'i',
         .texts = &files},
        {"output", "DIR", "write output_N.npy there", 'o', .text = &folder},
        {"seed", "N", "make random inputs, and save them as input_N.npy", .number = &seed},
        {"samples", "N", "with --seed: make N samples, along a leading axis", .number = &count, .least = 1},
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
    Graph *graph = graph_read(arena, reader);
    float **constants = graph_read_constants(arena, reader, graph);
    REQUIRE(constants, "%s: has no weights, as after onnx2spat --no-data", reader_name(reader));

    InputSpec *specs = NEW(arena, InputSpec, graph->inputs.count);
    for (int i = 0; i < graph->inputs.count; i++)
        specs[i] = (InputSpec){graph->inputs.at[i].name, graph->tensors.at[graph->inputs.at[i].tensor].shape};
    Samples samples = seed >= 0 ? samples_random(arena, specs, graph->inputs.count, seed, count)
                                : samples_read(arena, files, specs, graph->inputs.count);
    if (seed >= 0)
        make_booleans(graph, &samples);
    Dense *results = run_samples(arena, graph, constants, &samples);
    if (seed >= 0)
        numbered_write(arena, folder, "input", samples.tensors, graph->inputs.count);
    numbered_write(arena, folder, "output", results, graph->outputs.count);
    return 0;
}
