// spatmerge: maps a network onto a chip, and orders the work of every core.
#include "command/spatmerge.h"
#include "base/files.h"
#include "search/map.h"
#include "search/planfile.h"
#include "spat/base_isa.h"
#include "spat/one_width.h"
#include "stages/stages.h"

static void save_plan(Arena *arena, const char *path, const Search *search) {
    OutputFile output = output_open(arena, path);
    plan_write(output.file, &search->problem, search->best);
    output_commit(&output);
}

// A sweep of widths over a quantised model would otherwise be flat, with no word of why.
static void warn_of_stated_widths(const SpatmergeOptions *options, const Graph *graph) {
    Widths asked = target_widths(&options->request.target);
    EACH (node, graph->nodes) {
        if (node->kind != NODE_CONV)
            continue;
        const Tensor *input = &graph->tensors.at[node->inputs.at->tensor];
        int weight = node->weight_bits, activation = is_index_tensor(input) ? 0 : input->type.bits;
        if (((options->bits || options->weight_bits) && weight && weight != asked.weight) ||
            ((options->bits || options->activation_bits) && activation && activation != asked.activation)) {
            notice("layers such as '%s' keep the widths that the model states, whatever the options "
                   "ask",
                   node->name);
            return;
        }
    }
}

int main(int argc, char **argv) {
    Arena *arena = arena_new(NULL);
    SpatmergeOptions *options = &spatmerge_options;
    const char *path = sole_operand(parse_options(arena, argc, argv, &spatmerge_tool));
    if (options->plan_path && !strcmp(options->plan_path, "-"))
        die_usage("--write-plan needs a file: standard output carries the stream");
    options->request.target = spatmerge_target(options);
    options->request.goal = options->goal;
    options->request.scheduler = options->scheduler;
    options->request.matmuls = options->matmuls;
    options->request.only_resident |= options->base_isa;
    const Chip *chip = chip_from_options(arena, &options->sizes, options->request.target.weight_bits);
    if (options->lists_chips)
        chip_list(stdout);
    else if (options->prints_chip)
        chip_print(chip, stdout);
    if (options->lists_chips || options->prints_chip)
        return 0;

    Reader *reader = reader_open(arena, path);
    require_stage(reader, read_header(reader), STAGE_SPAT);
    Writer *writer = writer_open(arena);
    Graph *graph = graph_read(arena, reader);
    if (is_one_width(target_widths(&options->request.target)) && !graph_has_indices(graph))
        graph_remove_types(arena, graph);
    warn_of_stated_widths(options, graph);
    float **constants = NULL;
    if (options->base_isa)
        constants = graph_restrict_to_base_isa(arena, graph, graph_read_constants(arena, reader, graph));
    Search *search = map_graph(arena, graph, chip, options->request);
    if (options->reports)
        print_report(stderr, search);
    if (options->plan_path)
        save_plan(arena, options->plan_path, search);
    mapping_write(writer, &search->best->mapping);
    if (options->base_isa)
        graph_write_constants(writer, &search->best->mapping.graph, constants);
    else
        forward_data(reader, writer);
    return 0;
}
