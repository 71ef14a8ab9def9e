// pimstat: tables about any stream or program, and any table in another format.
#include "base/options.h"
#include "inspect/breakdown.h"
#include "inspect/tables.h"
#include "inspect/text.h"

#include <limits.h>

static bool by_layer;

static Sheet tabulate_energy(Arena *arena, const Inspected *inspected) {
    return break_down_energy(arena, inspected, by_layer);
}

static Sheet tabulate_area(Arena *arena, const Inspected *inspected) {
    return break_down_area(arena, inspected, by_layer);
}

static Sheet tabulate_time(Arena *arena, const Inspected *inspected) {
    return break_down_time(arena, inspected, by_layer);
}

// Neighbours with one name are the parts of one report.
static const struct Part {
    const char *name;
    Tabulator *tabulate; // NULL reads a table
    Stage first, last;
    const char *heading;
    bool only_in_full;
} parts[] = {
    {"layers", tabulate_layers, STAGE_SPAT, STAGE_PROGRAM, NULL, false},
    {"summary", tabulate_summary, STAGE_SPAT, STAGE_PROGRAM, NULL, false},
    {"cores", tabulate_cores, STAGE_SCHED, STAGE_PROGRAM, NULL, false},
    {"crossbars", tabulate_crossbars, STAGE_SCHED, STAGE_PROGRAM, NULL, false},
    {"mix", tabulate_mix, STAGE_SCHED, STAGE_PROGRAM, NULL, false},
    {"energy", tabulate_energy, STAGE_SCHED, STAGE_PROGRAM, NULL, false},
    {"area", tabulate_area, STAGE_SCHED, STAGE_PROGRAM, NULL, false},
    {"time", tabulate_time, STAGE_SCHED, STAGE_PROGRAM, NULL, false},
    {"edges", tabulate_edges, STAGE_SPAT, STAGE_SCHED, NULL, false},
    {"links", tabulate_links, STAGE_SCHED, STAGE_PROGRAM, NULL, false},
    {"slots", tabulate_slots, STAGE_PIM0, STAGE_PIM2, NULL, false},
    {"buffers", tabulate_buffers, STAGE_PIM0, STAGE_PIM2, NULL, false},
    {"memory", tabulate_memory, STAGE_PIM0, STAGE_PIM2, NULL, false},
    {"memory", tabulate_shared_slots, STAGE_PIM0, STAGE_PIM2, "Most shared slots", false},
    {"memory", tabulate_unshared_slots, STAGE_PIM0, STAGE_PIM2, "Largest unshared slots", false},
    {"memory", tabulate_slots, STAGE_PIM0, STAGE_PIM2, "All slots", true},
    {"memory", tabulate_buffers, STAGE_PIM0, STAGE_PIM2, "All buffers", true},
    {.name = "table"},
};

static const struct Part *find_part(const char *name) {
    for (int i = 0; i < LENGTH(parts); i++)
        if (!strcmp(parts[i].name, name))
            return &parts[i];
    return NULL;
}

int main(int argc, char **argv) {
    bool tabs = false, full = false;
    const char *column = NULL, *columns = NULL, *chip = NULL;
    int top = INT_MAX, format = -1, digits = 0, division = 0;
    static const char *const divisions[] = {"component", "layer", NULL};
    const char *names[LENGTH(parts) + 1] = {0};
    for (int i = 0, count = 0; i < LENGTH(parts); i++)
        if (!parts[i].heading)
            names[count++] = parts[i].name;
    const Option options[] = {
        {"tsv", NULL, "print tab-separated values", 't', .flag = &tabs},
        {"format", "FORMAT", "text (the default), tsv, csv, markdown or latex", 'f', .choice = &format,
         .choices = sheet_format_names},
        {"columns", "NAME,...", "print only these columns, in this order", 'c', .text = &columns},
        {"digits", "N", "round fractions to N significant digits", .number = &digits, .least = 1},
        {"by", "component|layer", "what energy, area and time are broken down by", .choice = &division,
         .choices = divisions},
        {"sort", "COLUMN", "put the largest numbers first", 's', .text = &column},
        {"top", "N", "print only the first N rows", 'n', .number = &top},
        {"full", NULL, "with memory: list every slot and buffer too", .flag = &full},
        {"chip", "FILE|NAME", "time a program on this chip, not its own", .text = &chip},
        {.choices = names},
    };
    Arena *arena = arena_new(NULL);
    const Tool tool = {
        "pimstat", "[TABLE] [STREAM|PROGRAM|TSV]", 2,
        "Print a table about a stream of any stage or a program.\n"
        "TABLE is one of: layers (the default), summary, cores, crossbars, mix, energy, area, time,\n"
        "edges, links, memory, slots, buffers; or table, which reads tab-separated values.",
        options};
    Strings operands = parse_options(arena, argc, argv, &tool);
    const struct Part *named = operands.count ? find_part(operands.at[0]) : NULL,
                      *first = named ? named : parts;
    if (!named && operands.count == 2)
        die_usage("there is no table '%s'", operands.at[0]);
    if (tabs && format >= 0 && format != FORMAT_TSV)
        die_usage("--tsv clashes with --format %s", sheet_format_names[format]);
    format = tabs ? FORMAT_TSV : format < 0 ? FORMAT_TEXT : format;
    by_layer = division;
    const char *path = operands.count > !!named ? LAST(operands) : NULL;
    Inspected inspected = {0};
    if (first->tabulate) {
        inspected = inspected_read(arena, path, chip);
        inspected_require(arena, &inspected, first->first, first->last, first->name);
    }

    for (const struct Part *part = first; part < parts + LENGTH(parts) && !strcmp(part->name, first->name);
         part++) {
        if (part->only_in_full && !full)
            continue;
        Sheet sheet = part->tabulate ? part->tabulate(arena, &inspected)
                                     : sheet_read(arena, stdin, text_to_stdin(path));
        if (column && part == first)
            sheet_sort(&sheet, column);
        sheet_keep(&sheet, top);
        if (columns && part == first)
            sheet_select(&sheet, columns);
        if (digits)
            sheet_round(&sheet, digits);
        if (part->heading)
            sheet_print_heading(part->heading, format, stdout);
        sheet_print(&sheet, format, stdout);
    }
    return 0;
}
