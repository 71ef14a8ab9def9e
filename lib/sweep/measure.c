// A point is one compilation from its imported stream, and then each run of pimsim that its metrics need.
#include "sweep/measure.h"

#include "driver/compile.h"
#include "inspect/text.h"

#include <signal.h>
#include <string.h>

const char *imported_path(Arena *arena, const Grid *grid, int point) {
    return arena_printf(arena, "work/%d.spat", point_variant(grid, point, STAGE_SPAT));
}

static Measurement failure_of(Arena *arena, Outcome outcome) {
    int signal_number = outcome.status - STATUS_SIGNAL;
    const char *reason = outcome.reason
                             ? outcome.reason
                             : arena_printf(arena, "%s ended with status %d", outcome.tool, outcome.status);
    REQUIRE(signal_number != SIGHUP && signal_number != SIGINT && signal_number != SIGTERM, "%s", reason);
    return measurement_new(arena, plain_text(arena, reason));
}

Command simulation_command(Arena *arena, const Grid *grid, Arguments given, RunKind run) {
    Arguments arguments = {0};
    EACH (argument, given)
        if (run == RUN_ACCURACY || argument->option->timing)
            PUSH(arena, arguments, *argument);
    Command command = tool_command(arena, TOOL_SIMULATOR, arguments);
    if (run != RUN_ACCURACY)
        ADD_WORDS(arena, &command, "--timing-only",
                  arena_printf(arena, "--rounds=%d", run == RUN_MANY_ROUNDS ? grid->rounds : 1));
    return command;
}

static bool sets_threads(Arguments arguments) {
    EACH (argument, arguments)
        if (!strcmp(argument->option->name, "threads"))
            return true;
    return false;
}

static Measurement measure_program(Arena *arena, const Grid *grid, int point, FILE *program) {
    Arguments arguments = point_arguments(arena, grid, point);
    Measurement measurement = measurement_new(arena, "");
    Pipeline settings = {.input = program, .captures = true, .timeout = grid->timeout};
    for (RunKind run = 0; run < RUN_KINDS; run++) {
        if (!grid_needs_run(grid, run))
            continue;
        Command command = simulation_command(arena, grid, arguments, run);
        ADD_WORDS(arena, &command, "--json");
        if (run == RUN_ACCURACY && !sets_threads(arguments))
            ADD_WORDS(arena, &command, "--threads=1"); // the other CPUs have points of their own
        Outcome outcome = run_command(arena, settings, command);
        if (outcome.status)
            return failure_of(arena, outcome);
        const json_t *report = json_parse("pimsim's report", outcome.printed, strlen(outcome.printed));
        for (int i = 0; i < metric_count; i++)
            if (metrics[i].run == run)
                measurement.cells[i] = metric_from_report(arena, &metrics[i], report);
    }
    return measurement;
}

static Outcome compile_point(Arena *arena, const Grid *grid, int point, FILE *program) {
    return compile(arena, (Compilation){.arguments = point_arguments(arena, grid, point),
                                        .settings = {.output = program, .timeout = grid->timeout},
                                        .source = imported_path(arena, grid, point),
                                        .first = STAGE_SPAT + 1,
                                        .last = STAGE_PROGRAM});
}

void measure_points(Arena *arena, const Grid *grid, Ints points, FILE *rows) {
    for (int i = 0; i < points.count;) {
        FILE *program = tmpfile();
        if (!program)
            die_errno("a temporary file");
        int variant = point_variant(grid, points.at[i], STAGE_PROGRAM);
        Outcome outcome = compile_point(arena, grid, points.at[i], program);
        for (; i < points.count && point_variant(grid, points.at[i], STAGE_PROGRAM) == variant; i++)
            row_write(points.at[i],
                      outcome.status ? failure_of(arena, outcome)
                                     : measure_program(arena, grid, points.at[i], program),
                      rows);
        fclose(program);
    }
}
