// The tables of layers, cores, crossbars, instructions and dataflow.
#include "inspect/tables.h"

#include "base/number.h"
#include "inspect/census.h"
#include "inspect/outline.h"
#include "inspect/text.h"

#include <math.h>

#define MICROSECONDS(time) REAL(us_of(time), 3)
#define MICROJOULES(usage) REAL(usage_pj(usage) / 1e6, 4)
#define PERCENT(part, whole) REAL(percent((double)(part), (double)(whole)), 1)

static void summarise_graph(Sheet *sheet, const Graph *graph) {
    Outline outline = outline_graph(sheet->arena, graph);
    double weights = 0, products = 0;
    EACH (vertex, outline.vertices) {
        weights += (double)vertex->weights;
        products += vertex->products;
    }
    ROW(sheet, TEXT("nodes"), WHOLE(graph->nodes.count));
    ROW(sheet, TEXT("weights"), WHOLE(weights));
    ROW(sheet, TEXT("macs"), WHOLE(products));
}

static void summarise_mapping(Sheet *sheet, const Inspected *inspected) {
    Census census = census_take(sheet->arena, inspected);
    const Timing *timing = census.timing;
    const Chip *chip = inspected->chip;
    ROW(sheet, TEXT("chip"), TEXT(plain_text(sheet->arena, chip->name)));
    ROW(sheet, TEXT("bits"), WHOLE(inspected->bits));
    ROW(sheet, TEXT("cores"), WHOLE(census.used_cores));
    ROW(sheet, TEXT("chip_cores"), WHOLE(chip->cores));
    ROW(sheet, TEXT("crossbars"), WHOLE(census.crossbars));
    ROW(sheet, TEXT("chip_crossbars"), WHOLE((int64_t)chip->cores * chip->crossbars));
    ROW(sheet, TEXT("instructions"), WHOLE(timing->total.instructions));
    ROW(sheet, TEXT("timing"), TEXT(inspected->program ? "simulated" : "estimated"));
    ROW(sheet, TEXT("latency_us"), MICROSECONDS(timing->latency));
    ROW(sheet, TEXT("energy_uj"), MICROJOULES(&timing->total));
    ROW(sheet, TEXT("busy_pct"),
        PERCENT(usage_working(&timing->total), (double)timing->latency * census.used_cores));
}

Sheet tabulate_summary(Arena *arena, const Inspected *inspected) {
    Sheet sheet = sheet_new(arena, "item value");
    ROW(&sheet, TEXT("stage"), TEXT(stage_names[inspected->stage]));
    if (inspected->graph)
        summarise_graph(&sheet, inspected->graph);
    if (inspected->chip)
        summarise_mapping(&sheet, inspected);
    return sheet;
}

static Sheet unmapped_layers(Arena *arena, const Graph *graph) {
    Sheet sheet = sheet_new(arena, "layer operator shape nodes weights macs");
    Outline outline = outline_graph(arena, graph);
    EACH (vertex, outline.vertices)
        if (vertex->role == VERTEX_LAYER)
            ROW(&sheet, TEXT(vertex->name), TEXT(vertex->operation), TEXT(vertex->shape),
                WHOLE(vertex->nodes), WHOLE(vertex->weights), WHOLE(vertex->products));
    return sheet;
}

Sheet tabulate_layers(Arena *arena, const Inspected *inspected) {
    if (!inspected->chip)
        return unmapped_layers(arena, inspected->graph);
    Sheet sheet =
        sheet_new(arena, "layer operator cores crossbars instructions start_us finish_us work_us work_pct "
                         "energy_uj");
    Census census = census_take(arena, inspected);
    for (int layer = inspected->layers.count ? 0 : NO_LAYER; layer < inspected->layers.count; layer++) {
        const Usage *usage = &census.timing->layers[layer];
        const char *operation = layer == NO_LAYER ? "" : inspected->layers.at[layer].operation;
        if (usage->instructions)
            ROW(&sheet, TEXT(census.names[layer]), TEXT(*operation ? plain_text(arena, operation) : "-"),
                WHOLE(census.layers[layer].partners), WHOLE(census.layers[layer].crossbars),
                WHOLE(usage->instructions), MICROSECONDS(usage->start), MICROSECONDS(usage->finish),
                MICROSECONDS(usage_working(usage)),
                PERCENT(usage_working(usage), usage_working(&census.timing->total)), MICROJOULES(usage));
    }
    return sheet;
}

Sheet tabulate_cores(Arena *arena, const Inspected *inspected) {
    Sheet sheet =
        sheet_new(arena, "core layers crossbars instructions matrix_us vector_us transfer_us wait_us "
                         "finish_us busy_pct energy_uj");
    Census census = census_take(arena, inspected);
    for (int core = 0; core < inspected->cores; core++) {
        const Usage *usage = &census.timing->cores[core];
        if (usage->instructions || census.cores[core].crossbars)
            ROW(&sheet, WHOLE(core), WHOLE(census.cores[core].partners), WHOLE(census.cores[core].crossbars),
                WHOLE(usage->instructions), MICROSECONDS(usage->time[ACTIVITY_MATRIX]),
                MICROSECONDS(usage->time[ACTIVITY_VECTOR]), MICROSECONDS(usage->time[ACTIVITY_TRANSFER]),
                MICROSECONDS(usage->time[ACTIVITY_WAITING]), MICROSECONDS(usage->finish),
                PERCENT(usage_working(usage), census.timing->latency), MICROJOULES(usage));
    }
    return sheet;
}

Sheet tabulate_crossbars(Arena *arena, const Inspected *inspected) {
    Sheet sheet = sheet_new(arena, "core group rows columns crossbars fill_pct mvmuls layer");
    const char **names = inspected_layer_names(arena, inspected);
    GroupUses groups = inspected_groups(arena, inspected);
    EACH (group, groups) {
        double cells =
            group->bits ? (double)inspected->chip->crossbar_rows * chip_columns(inspected->chip, group->bits)
                        : 0;
        double used = (double)group->rows * group->columns - group->zeros;
        ROW(&sheet, WHOLE(group->core), WHOLE(group->number), WHOLE(group->rows ? (double)group->rows : NAN),
            WHOLE(group->columns ? (double)group->columns : NAN), WHOLE(group->crossbars),
            REAL(group->rows ? percent(used, cells * group->crossbars) : NAN, 1), WHOLE(group->products),
            TEXT(names[group->layer]));
    }
    return sheet;
}

typedef struct {
    double count, bytes;
} Total;

static void count_opcode(void *totals, const Batch *batch) {
    Total *total = (Total *)totals + batch->op;
    total->count += (double)batch->count;
    total->bytes += (double)batch->count * (double)batch->bytes;
}

Sheet tabulate_mix(Arena *arena, const Inspected *inspected) {
    static const char *const units[] = {"scalar", "matrix", "vector", "transfer"};
    Sheet sheet = sheet_new(arena, "opcode unit count count_pct bytes");
    Total totals[OPCODE_COUNT] = {0};
    inspected_batches(inspected, count_opcode, totals);
    double all = 0;
    for (int op = 0; op < OPCODE_COUNT; op++)
        all += totals[op].count;
    for (int op = 0; op < OPCODE_COUNT; op++)
        if (totals[op].count > 0)
            ROW(&sheet, TEXT(opcode_names[op]), TEXT(units[unit_of(op)]), WHOLE(totals[op].count),
                PERCENT(totals[op].count, all), WHOLE(totals[op].bytes > 0 ? totals[op].bytes : NAN));
    return sheet;
}

Sheet tabulate_edges(Arena *arena, const Inspected *inspected) {
    Sheet sheet = sheet_new(arena, "from to shape elements");
    Outline outline = outline_graph(arena, inspected->graph);
    EACH (edge, outline.edges) {
        const Shape *shape = &inspected->graph->tensors.at[edge->tensor].shape;
        ROW(&sheet, TEXT(outline.vertices.at[edge->from].name), TEXT(outline.vertices.at[edge->to].name),
            TEXT(sizes_text(arena, shape->rank, shape->size)), WHOLE(VOLUME(*shape)));
    }
    return sheet;
}

typedef struct {
    int ends[3]; // from, to and layer
    Total total;
} Link;

typedef struct {
    Interner numbers;
    ARRAY(Link) links;
} Traffic;

static void count_transfer(void *context, const Batch *batch) {
    if (batch->op != OP_SEND && batch->op != OP_LD && batch->op != OP_ST)
        return;
    Traffic *traffic = context;
    int to = batch->op == OP_SEND ? batch->peer : batch->op == OP_LD ? batch->core : GLOBAL_MEMORY;
    Link link = {.ends = {batch->op == OP_LD ? GLOBAL_MEMORY : batch->core, to, batch->layer}};
    int number = intern(&traffic->numbers, link.ends, sizeof link.ends);
    if (number == traffic->links.count)
        PUSH(traffic->numbers.arena, traffic->links, link);
    traffic->links.at[number].total.count += (double)batch->count;
    traffic->links.at[number].total.bytes += (double)batch->count * (double)batch->bytes;
}

static int by_ends(const void *a, const void *b) {
    const int *left = ((const Link *)a)->ends, *right = ((const Link *)b)->ends;
    int i = left[0] != right[0] ? 0 : left[1] != right[1] ? 1 : 2;
    return COMPARE(left[i], right[i]);
}

static Cell end_cell(int core) {
    return core == GLOBAL_MEMORY ? TEXT("global") : WHOLE(core);
}

Sheet tabulate_links(Arena *arena, const Inspected *inspected) {
    Sheet sheet = sheet_new(arena, "from to messages bytes layer");
    const char **names = inspected_layer_names(arena, inspected);
    Traffic traffic = {.numbers = {.arena = arena}};
    inspected_batches(inspected, count_transfer, &traffic);
    SORT(traffic.links, by_ends);
    EACH (link, traffic.links)
        ROW(&sheet, end_cell(link->ends[0]), end_cell(link->ends[1]), WHOLE(link->total.count),
            WHOLE(link->total.bytes), TEXT(names[link->ends[2]]));
    return sheet;
}
