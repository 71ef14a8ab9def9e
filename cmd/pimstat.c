// pimstat: tables about any stream or program.
#include "base/options.h"
#include "inspect/tables.h"

#include <limits.h>

// Neighbours with one name are the parts of one report.
static const struct Part {
    const char *name;
    Tabulator *tabulate;
    Stage first, last;
    const char *heading;
    bool only_in_full;
} parts[] = {
    {"layers", tabulate_layers, STAGE_SPAT, STAGE_PROGRAM, NULL, false},
    {"summary", tabulate_summary, STAGE_SPAT, STAGE_PROGRAM, NULL, false},
    {"cores", tabulate_cores, STAGE_SCHED, STAGE_PROGRAM, NULL, false},
    {"crossbars", tabulate_crossbars, STAGE_SCHED, STAGE_PROGRAM, NULL, false},
    {"mix", tabulate_mix, STAGE_SCHED, STAGE_PROGRAM, NULL, false},
    {"edges", tabulate_edges, STAGE_SPAT, STAGE_SCHED, NULL, false},
    {"links", tabulate_links, STAGE_SCHED, STAGE_PROGRAM, NULL, false},
    {"slots", tabulate_slots, STAGE_PIM0, STAGE_PIM2, NULL, false},
    {"buffers", tabulate_buffers, STAGE_PIM0, STAGE_PIM2, NULL, false},
    {"memory", tabulate_memory, STAGE_PIM0, STAGE_PIM2, NULL, false},
    {"memory", tabulate_shared_slots, STAGE_PIM0, STAGE_PIM2, "Most shared slots", false},
    {"memory", tabulate_unshared_slots, STAGE_PIM0, STAGE_PIM2, "Largest unshared slots", false},
    {"memory", tabulate_slots, STAGE_PIM0, STAGE_PIM2, "All slots", true},
    {"memory", tabulate_buffers, STAGE_PIM0, STAGE_PIM2, "All buffers", true},
};

static const struct Part *find_part(const char *name) {
    for (int i = 0; i < LENGTH(parts); i++)
        if (!strcmp(parts[i].name, name))
            return &parts[i];
    return NULL;
}

int main(int argc, char **argv) {
    bool tabs = false, full = false;
    const char *column = NULL, *chip = NULL;
    int top = INT_MAX;
    const char *names[LENGTH(parts) + 1] = {0};
    for (int i = 0, count = 0; i < LENGTH(parts); i++)
        if (!parts[i].heading)
            names[count++] = parts[i].name;
    const Option options[] = {
        {"tsv", NULL, "print tab-separated values", 't', .flag = &tabs},
        {"sort", "COLUMN", "put the largest numbers first", 's', .text = &column},
        {"top", "N", "print only the first N rows", 'n', .number = &top},
        {"full", NULL, "with memory: list every slot and buffer too", .flag = &full},
        {"chip", "FILE|NAME", "time a program on this chip, not its own", .text = &chip},
        {.choices = names},
    };
    Arena *arena = arena_new(NULL);
    const Tool tool = {"pimstat", "[TABLE] [STREAM|PROGRAM]", 2,
                       "Print a table about a stream of any stage or a program.\n"
                       "TABLE is one of: layers (the default), summary, cores, crossbars, mix, edges, links, "
                       "memory, slots, buffers.",
                       options};
    Strings operands = parse_options(arena, argc, argv, &tool);
    const struct Part *named = operands.count ? find_part(operands.at[0]) : NULL,
                      *first = named ? named : parts;
    if (!named && operands.count == 2)
        die_usage("there is no table '%s'", operands.at[0]);
    Subject subject = subject_read(arena, operands.count > !!named ? LAST(operands) : NULL, chip);
    subject_require(arena, &subject, first->first, first->last, first->name);

    for (const struct Part *part = first; part < parts + LENGTH(parts) && !strcmp(part->name, first->name);
         part++) {
        if (part->only_in_full && !full)
            continue;
        Sheet sheet = part->tabulate(arena, &subject);
        if (column && part == first)
            sheet_sort(&sheet, column);
        sheet_keep(&sheet, top);
        if (part->heading)
            printf("\n# %s\n", part->heading);
        sheet_print(&sheet, tabs, stdout);
    }
    return 0;
}
