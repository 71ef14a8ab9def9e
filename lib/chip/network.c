// The network file, its compact form in a stream, and the costs of links that it lacks.
#include "chip/network.h"

#include "base/json.h"
#include "base/number.h"

#include <fcntl.h>

#define MAX_LINK_COST 1e9

// What a mesh costs where the chip file does not say.
static const Cost DEFAULT_HOP = {.ns = 1, .pj = 4};
enum { DEFAULT_GLOBAL_HOPS = 4 };

static const char *const table_keys[] = {"latency", "energy"};

static double *part(Cost *cost, int table) {
    return table ? &cost->pj : &cost->ns;
}

Cost network_estimate(const Chip *chip, int from, int to) {
    if (from == to)
        return (Cost){0, 0};
    if (chip->link_rows.count && chip->hop.ns < 0 && chip->hop.pj < 0)
        return to == GLOBAL_MEMORY ? chip->mean_global_link : chip->mean_link;
    int width = chip->mesh_columns;
    double hops = to != GLOBAL_MEMORY     ? abs(from / width - to / width) + abs(from % width - to % width)
                  : chip->global_hops < 0 ? DEFAULT_GLOBAL_HOPS
                                          : chip->global_hops;
    return (Cost){hops * (chip->hop.ns < 0 ? DEFAULT_HOP.ns : chip->hop.ns),
                  hops * (chip->hop.pj < 0 ? DEFAULT_HOP.pj : chip->hop.pj)};
}

// Row f has the link to global memory and then those to each core. A cost not yet seen is negative.
typedef ARRAY(Cost) Costs;
typedef struct {
    Arena *arena;
    const char *path;
    int global_id, covered;
    ARRAY(Costs) rows;
    double sums[2][2], counts[2][2]; // by table, then by whether the link leads to global memory
} NetworkFile;

static int place_named(const NetworkFile *file, const char *name) {
    char *end;
    long id = strtol(name, &end, 10);
    REQUIRE(end != name && !*end && (id == file->global_id || (id >= 0 && id < MAX_TABLE_CORES)),
            "%s: \"%s\" is neither a core below %d nor global memory (%d)", file->path, name, MAX_TABLE_CORES,
            file->global_id);
    return id == file->global_id ? GLOBAL_MEMORY : (int)id;
}

static Cost *entry(NetworkFile *file, int from, int to) {
    while (file->rows.count <= from)
        PUSH(file->arena, file->rows, (Costs){0});
    Costs *row = &file->rows.at[from];
    while (row->count <= to + 1)
        PUSH(file->arena, *row, (Cost){-1, -1});
    return &row->at[to + 1];
}

static void visit(void *context, const JsonEvent *event) {
    NetworkFile *file = context;
    if (event->depth != 3 || event->type == EVENT_CLOSE)
        return;
    int table = !strcmp(event->keys[1], table_keys[1]);
    REQUIRE(table || !strcmp(event->keys[1], table_keys[0]),
            "%s: unknown key %s; the tables are latency and energy", file->path, event->keys[1]);
    int from = place_named(file, event->keys[2]), to = place_named(file, event->keys[3]);
    REQUIRE(event->type == EVENT_NUMBER && event->number >= 0 && event->number <= MAX_LINK_COST,
            "%s: the %s from %s to %s must be a number from 0 to %g", file->path, event->keys[1],
            event->keys[2], event->keys[3], MAX_LINK_COST);
    if (from == GLOBAL_MEMORY)
        return;
    *part(entry(file, from, to), table) = event->number;
    file->covered = MAX(file->covered, MAX(from, to) + 1);
    if (from != to) {
        file->sums[table][to == GLOBAL_MEMORY] += event->number;
        file->counts[table][to == GLOBAL_MEMORY]++;
    }
}

// A link that the file lacks costs the mean of its kind, or else of the other kind.
static Cost completed(const NetworkFile *file, int from, int to) {
    bool listed = from < file->rows.count && to + 1 < file->rows.at[from].count;
    Cost cost = listed ? file->rows.at[from].at[to + 1] : (Cost){-1, -1};
    for (int table = 0; table < 2; table++) {
        int kind = (to == GLOBAL_MEMORY) ^ !file->counts[table][to == GLOBAL_MEMORY];
        if (*part(&cost, table) < 0)
            *part(&cost, table) = from == to ? 0 : file->sums[table][kind] / file->counts[table][kind];
    }
    return cost;
}

void network_load(Arena *arena, Chip *chip, const char *path) {
    int descriptor = open(path, O_RDONLY);
    if (descriptor < 0)
        die_errno("%s: network file %s", chip->name, path);
    NetworkFile file = {.arena = arena_new(arena), .path = path, .global_id = chip->global_id};
    json_scan(file.arena, path, descriptor, visit, &file);
    for (int table = 0; table < 2; table++)
        REQUIRE(file.counts[table][0] + file.counts[table][1], "%s has no %s table", path, table_keys[table]);
    chip->link_rows.count = 0;
    for (int from = 0; from < file.covered; from++) {
        LinkRow row = {.to_global = completed(&file, from, GLOBAL_MEMORY)};
        for (int to = 0; to < file.covered; to++) {
            Cost cost = completed(&file, from, to);
            if (!to || cost.ns != LAST(row.ns) || cost.pj != LAST(row.pj)) {
                PUSH(arena, row.runs, 0);
                PUSH(arena, row.ns, cost.ns);
                PUSH(arena, row.pj, cost.pj);
            }
            LAST(row.runs)++;
        }
        PUSH(arena, chip->link_rows, row);
    }
    arena_free(file.arena);
}

static Cost checked(Cost cost, const char *source) {
    REQUIRE(cost.ns >= 0 && cost.ns <= MAX_LINK_COST && cost.pj >= 0 && cost.pj <= MAX_LINK_COST,
            "%s: a link's cost is not from 0 to %g", source, MAX_LINK_COST);
    return cost;
}

void network_expand(Arena *arena, Chip *chip, const char *source) {
    int covered = chip->link_rows.count;
    REQUIRE(covered <= MAX_TABLE_CORES, "%s: the link table is over the limit of %d cores", source,
            MAX_TABLE_CORES);
    Cost *links = NEW(arena, Cost, (size_t)covered * covered), sum = {0}, global_sum = {0};
    for (int from = 0; from < covered; from++) {
        const LinkRow *row = &chip->link_rows.at[from];
        bool valid = row->ns.count == row->runs.count && row->pj.count == row->runs.count;
        int to = 0;
        for (int run = 0; valid && run < row->runs.count; run++) {
            Cost cost = checked((Cost){row->ns.at[run], row->pj.at[run]}, source);
            valid = row->runs.at[run] > 0 && row->runs.at[run] <= covered - to;
            for (int i = 0; valid && i < row->runs.at[run]; i++, to++) {
                links[from * covered + to] = cost;
                if (from != to)
                    sum = (Cost){sum.ns + cost.ns, sum.pj + cost.pj};
            }
        }
        REQUIRE(valid && to == covered, "%s: the links of core %d do not cover %d cores", source, from,
                covered);
        Cost cost = checked(row->to_global, source);
        global_sum = (Cost){global_sum.ns + cost.ns, global_sum.pj + cost.pj};
    }
    double pairs = covered * (covered - 1.0);
    chip->links = links;
    chip->mean_global_link = (Cost){global_sum.ns / MAX(covered, 1), global_sum.pj / MAX(covered, 1)};
    chip->mean_link = pairs > 0 ? (Cost){sum.ns / pairs, sum.pj / pairs} : chip->mean_global_link;
}

void network_scale(Arena *arena, Chip *chip, Cost factor) {
    if (factor.ns == 1 && factor.pj == 1)
        return;
    EACH (row, chip->link_rows) {
        row->to_global = (Cost){row->to_global.ns * factor.ns, row->to_global.pj * factor.pj};
        for (int run = 0; run < row->runs.count; run++) {
            row->ns.at[run] *= factor.ns;
            row->pj.at[run] *= factor.pj;
        }
    }
    network_expand(arena, chip, chip->name);
    if (!chip->link_rows.count && chip->hop.ns < 0)
        chip->hop.ns = DEFAULT_HOP.ns * factor.ns;
    if (!chip->link_rows.count && chip->hop.pj < 0)
        chip->hop.pj = DEFAULT_HOP.pj * factor.pj;
}

void network_print(const Chip *chip, int cores, FILE *file) {
    for (int table = 0; table < 2; table++) {
        fprintf(file, "%s\"%s\": {", table ? "},\n" : "{", table_keys[table]);
        for (int from = 0; from < cores; from++) {
            fprintf(file, "%s\n\"%d\":", from ? "," : "", from);
            for (int to = GLOBAL_MEMORY; to < cores; to++) {
                Cost cost = network_link(chip, from, to);
                fprintf(file, "%c\"%d\":", to < 0 ? '{' : ',', to < 0 ? chip->global_id : to);
                json_print_real(file, *part(&cost, table));
            }
            fputc('}', file);
        }
    }
    fputs("}}\n", file);
}
