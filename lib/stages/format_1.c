// Format 1 had no types, methods, jobs or synchronisation, and its turns named jobs that were in no stream.
#include "stages/format_1.h"

#include "pim/verify.h"

typedef struct {
    int task, job, steps;
} Format1Turn;

typedef struct {
    Mapping mapping;
    ARRAY(Format1Turn) turns;
} Format1Mapping;

static const Schema old_turn_schema = SCHEMA(Format1Turn, FIELD(Format1Turn, task, "task", FIELD_INT),
                                             FIELD(Format1Turn, job, "job", FIELD_INT),
                                             FIELD(Format1Turn, steps, "steps", FIELD_INT, .optional = true));

static const Schema old_mapping_schema =
    SCHEMA(Format1Mapping, FIELD(Format1Mapping, mapping, "", FIELD_INLINE, .schema = &mapping_tasks_schema),
           FIELD(Format1Mapping, turns, "turn", FIELD_LIST, .schema = &old_turn_schema));

void read_format_1_mapping(Arena *arena, Reader *reader, Mapping *mapping) {
    Format1Mapping old = {0};
    read_document(reader, &old_mapping_schema, &old);
    *mapping = old.mapping;
    // A copy ran if it had tasks.
    EACH (node, mapping->graph.nodes)
        PUSH(arena, mapping->methods, (NodeMethod){.method = METHOD_VIEW});
    EACH (task, mapping->tasks)
        if (task->node >= 0 && task->node < mapping->graph.nodes.count)
            mapping->methods.at[task->node].method =
                mapping->graph.nodes.at[task->node].kind == NODE_CONV ? METHOD_CROSSBAR : METHOD_VECTOR;
}

// With each call as a job of its own, the passes that synchronise jobs do the work.
Pim *read_format_1_pim(Arena *arena, Reader *reader) {
    const char *source = reader_name(reader);
    rename_key(reader, "table", "variant");
    const Pim *old = read_pim_document(arena, reader);
    JobGraph graph = {.pim = *old};
    PUSH(arena, graph.pim.types, (ValueType){.kind = KIND_SIGNED, .bits = old->target.bits});
    pim_verify(&graph.pim, source);
    for (graph.pim.calls.count = 0; graph.pim.calls.count < old->calls.count;) {
        REQUIRE(old->calls.at[graph.pim.calls.count].operands, "%s: format 1 has no sync or wait", source);
        graph.pim.calls.count++;
        add_job(arena, &graph, 0, 1, false);
    }
    find_dependences(arena, &graph);
    return sequence_jobs(arena, &graph, (Turns){0});
}
