// pimsweep's own options. It also accepts those of the stages and of pimsim.
#include "command/pimsweep.h"

#include "inspect/sheet.h"

PimsweepOptions pimsweep_options = {.folder = "sweep", .format = FORMAT_TSV, .rounds = 3};

const Option pimsweep_own_options[] = {
    {"vary", "NAME=A,B,...", "an axis: an option such as bits, a chip key, or device.KEY", 'v',
     .texts = &pimsweep_options.axes},
    {"output", "DIR", "for the table, the plots and the state to resume from (sweep)", 'o',
     .text = &pimsweep_options.folder, .writes = true},
    {"format", "FORMAT", "of the printed table: tsv (the default), text, csv, markdown or latex",
     .choice = &pimsweep_options.format, .choices = sheet_format_names},
    {"restart", NULL, "discard the points that DIR holds", .flag = &pimsweep_options.restart},
    {"pareto", "COLUMN,...", "what the front trades (latency_us,energy_uj, and top1_pct)",
     .text = &pimsweep_options.pareto},
    {"where", "LIMIT", "a limit on a figure, as in 'area_mm2<20'; may be repeated",
     .texts = &pimsweep_options.limits},
    {"best", "COLUMN", "name the design within the limits that is best in this figure",
     .text = &pimsweep_options.best},
    {"budget", "N", "search for the best design in at most N points", .number = &pimsweep_options.budget,
     .least = 1},
    {"search-seed", "N", "of that search's choices (0)", .number = &pimsweep_options.search_seed},
    {"rounds", "N", "measure throughput over N rounds (3)", .number = &pimsweep_options.rounds, .least = 1},
    {"timeout", "SECONDS", "give up on a point whose tool takes longer", .real = &pimsweep_options.timeout},
    {"jobs", "N", "points at a time on each machine (one per CPU)", 'j', .text = &pimsweep_options.jobs},
    {"sshlogin", "LOGIN,...", "run on these machines; \":\" is this one", 'S',
     .texts = &pimsweep_options.logins},
    {"progress", NULL, "show a progress bar", .flag = &pimsweep_options.progress},
    {"parallel", "OPTION", "give this option to GNU parallel", .texts = &pimsweep_options.parallel},
    {0},
};
