// The order of the importer's work: read the file, bind the inputs, demand the outputs, simplify.
#include "onnx/import.h"

#include "onnx/builder/simplify.h"
#include "onnx/model/external.h"
#include "onnx/model/faults.h"
#include "onnx/model/in_place.h"
#include "onnx/model/inputs.h"
#include "onnx/model/state.h"
#include "spat/exact.h"

enum { STAND_INS_PER_WORK = 16 }; // elements that may be made up for each that --work-limit allows

static const Onnx__Model *unpack_model(Arena *arena, Bytes *bytes) {
    bytes_refuse_foreign(bytes, "an ONNX model");
    const Onnx__Model *model = unpack_in_place(arena, bytes->at, bytes->size);
    REQUIRE(model, "%s: is not an ONNX model, or is damaged or cut short", bytes->name);
    REQUIRE(model->graph && model->has_ir_version, "%s: is not an ONNX model: it has no graph or no version",
            bytes->name);
    REQUIRE(model->n_opset_import || model->ir_version < 3, "%s: names no opset; it may be cut short",
            bytes->name);
    return model;
}

static Traversal *open_model(Arena *arena, Bytes *bytes, const ImportOptions *options, bool needs_data) {
    GraphBuilder *builder = builder_new(arena, options->work_limit);
    grant_work(builder, bytes->size);
    ExternalData *data = NEW(arena, ExternalData, 1);
    *data = (ExternalData){.folder = options->folder,
                           .allows_stand_ins = !needs_data,
                           .stand_in_budget = (int64_t)options->work_limit * STAND_INS_PER_WORK};
    Traversal *traversal = traversal_new(builder, unpack_model(arena, bytes), bytes->name, data);
    bind_inputs(traversal, options);
    return traversal;
}

// Lowers all that can be lowered on the way to the outputs, and returns their names.
static Strings demand_outputs(Traversal *traversal, const ImportOptions *options, StatePairs states) {
    Arena *arena = traversal->builder->arena;
    const Onnx__Graph *graph = traversal->model->graph;
    Strings names = {0};
    EACH (wanted, options->outputs)
        PUSH(arena, names, traversal_find(traversal, *wanted));
    for (size_t i = 0; i < graph->n_output && !options->outputs.count; i++)
        if (!feeds_state(states, text_or_empty(graph->output[i]->name)))
            PUSH(arena, names, text_or_empty(graph->output[i]->name));
    REQUIRE(names.count || !states.count,
            "%s: every output stays on the chip as state; name one with --output", traversal->source);
    REQUIRE(names.count, "%s: the graph has no output", traversal->source);
    EACH (name, names)
        traversal_demand(traversal, *name);
    EACH (state, states)
        traversal_demand(traversal, state->next);
    return names;
}

static void add_output(Traversal *traversal, const char *name) {
    GraphBuilder *builder = traversal->builder;
    TensorRef value = traversal_known_value(traversal, name);
    REQUIRE(value.type != &sequence_type, "%s: output '%s' is a sequence, not a tensor", traversal->source,
            name);
    REQUIRE(is_present(value) && VOLUME(value.view), "%s: output '%s' has no elements", traversal->source,
            name);
    builder->name = name;
    builder->operation = "Cast";
    PUSH(builder->arena, builder->graph.outputs, (Output){name, operand_of(finish_rounding(value))});
}

Imported onnx_import(Arena *arena, Bytes *bytes, const ImportOptions *options) {
    Traversal *traversal = open_model(arena, bytes, options, !options->no_data);
    StatePairs states = bind_states(traversal, options->states);
    Strings outputs = demand_outputs(traversal, options, states);
    const char *faults = describe_faults(traversal, outputs);
    REQUIRE(!faults, "%s", faults);
    EACH (name, outputs)
        add_output(traversal, *name);
    close_states(traversal, states);
    if (options->inputs.count)
        remove_unread_inputs(traversal->builder);
    LooseFloat **constants = simplify(traversal->builder);
    graph_keep_positions_exact(arena, &traversal->builder->graph);
    graph_verify(&traversal->builder->graph, bytes->name);
    if (traversal->data->missing_file)
        notice("%s: %s is missing, so its tensors are taken to be distinct and to have no zeros", bytes->name,
               traversal->data->missing_file);
    return (Imported){traversal->builder->graph, options->no_data ? NULL : constants};
}

ListedValues onnx_list_values(Arena *arena, Bytes *bytes, const ImportOptions *options) {
    Traversal *traversal = open_model(arena, bytes, options, false);
    StatePairs states = bind_states(traversal, options->states);
    const char *faults = describe_faults(traversal, demand_outputs(traversal, options, states));
    if (faults)
        notice("%s", faults);
    return traversal->values;
}

Strings onnx_data_files(Arena *arena, Bytes *bytes, const char *folder) {
    return external_files(arena, unpack_model(arena, bytes), bytes->name, folder);
}

void imported_write(Writer *writer, const Imported *imported) {
    write_header(writer, STAGE_SPAT);
    write_document(writer, &graph_schema, &imported->graph);
    writer_flush(writer); // the next stage can start
    graph_write_constants(writer, &imported->graph, imported->constants);
}
