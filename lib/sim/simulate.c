// Decides what the options ask for, and runs the passes in order.
#include "sim/simulate.h"

#include "base/parallel.h"
#include "sim/report/report.h"
#include "sim/report/trace.h"
#include "sim/values/labels.h"
#include "sim/values/values.h"

// Reads a decimal or 0x number, and steps past it.
static int64_t take_number(const char **at, const char *option, const char *whole) {
    char *end;
    long long number = strtoll(*at, &end, strncmp(*at, "0x", 2) ? 10 : 16);
    if (end == *at || number < 0 || number > UINT32_MAX)
        die_usage("--%s: cannot read a number at '%s' in '%s'", option, *at, whole);
    *at = end;
    return number;
}

// Steps past the character if it comes next.
static bool take_character(const char **at, char character) {
    bool found = **at == character;
    *at += found;
    return found;
}

static int require_core(const Program *program, int64_t core) {
    REQUIRE(core < program->cores.count, "there is no core %lld: the program has %d", (long long)core,
            program->cores.count);
    return (int)core;
}

static DumpRanges parse_dumps(Arena *arena, const Program *program, Strings texts) {
    DumpRanges ranges = {0};
    EACH (text, texts) {
        const char *at = *text;
        int core = GLOBAL_MEMORY;
        if (strchr(at, ':')) {
            core = require_core(program, take_number(&at, "dump", *text));
            take_character(&at, ':');
        }
        int64_t address = take_number(&at, "dump", *text);
        int64_t bytes = take_character(&at, ',') ? take_number(&at, "dump", *text) : 0;
        if (!bytes || *at)
            die_usage("--dump is '%s', but must be ADDRESS,BYTES or CORE:ADDRESS,BYTES", *text);
        PUSH(arena, ranges, (DumpRange){core, address_range(address, bytes)});
    }
    return ranges;
}

// Reads lists such as 0,4-7 into a flag for each core.
static bool *parse_cores(Arena *arena, const Program *program, Strings texts) {
    bool *chosen = NEW(arena, bool, program->cores.count);
    EACH (text, texts) {
        for (const char *at = *text; *at; take_character(&at, ',')) {
            int64_t first = take_number(&at, "trace-values", *text);
            int64_t last = take_character(&at, '-') ? take_number(&at, "trace-values", *text) : first;
            require_core(program, last);
            for (int64_t core = first; core <= last; core++)
                chosen[core] = true;
        }
    }
    return chosen;
}

// NULL if values are to be computed.
static const char *why_no_values(const Program *program, const Simulation *simulation) {
    bool asked = simulation->inputs.count || simulation->states.count || simulation->device ||
                 simulation->labels || simulation->output || simulation->dumps.count ||
                 simulation->traced_cores.count;
    if (simulation->timing_only)
        return "--timing-only";
    REQUIRE(program->has_data || !asked, "%s has no weights or memory image, so it can only be timed",
            program->source);
    if (!program->has_data)
        return "the program has no weights";
    return asked || !program->inputs.count ? NULL : "no input was given (-i)";
}

// Returns the number of rounds, with those that the last result is delayed by.
static int compute_values(Arena *arena, Program *program, const Simulation *simulation, Report *report) {
    Samples inputs = host_read_inputs(arena, program, simulation->inputs);
    int rounds = simulation->rounds ? simulation->rounds : inputs.count;
    REQUIRE(!inputs.stacked || rounds == inputs.count, "--rounds is %d, but the input has %d samples", rounds,
            inputs.count);
    samples_repeat(&inputs, program->states.count ? rounds : 1);
    host_read_states(arena, program, simulation->states);
    Dense labels =
        simulation->labels ? labels_read(arena, simulation->labels, program, inputs.count) : (Dense){0};
    Samples calibration = simulation->calibration.count
                              ? host_read_inputs(arena, program, simulation->calibration)
                              : (Samples){0};
    bool traces = simulation->traced_cores.count;
    Experiment experiment = {
        .device = simulation->device,
        .labels = simulation->labels ? &labels : NULL,
        .calibration = calibration.count ? &calibration : NULL,
        .seed = simulation->seed,
        .trials = MAX(simulation->trials, 1),
        .ranges = simulation->ranges,
        .save_ranges = simulation->save_ranges,
        .watcher = traces ? value_trace(parse_cores(arena, program, simulation->traced_cores)) : (Hooks){0},
        .dumps = parse_dumps(arena, program, simulation->dumps)};
    Arena *scratch = arena_new(arena);
    int threads = simulation->threads ? simulation->threads : available_threads();
    Watching watching = traces                                        ? WATCH_IN_ORDER
                        : experiment.device || experiment.dumps.count ? WATCH_IN_ANY_ORDER
                                                                      : WATCH_NOTHING;
    Evaluator *evaluator = evaluator_new(scratch, program, &inputs, rounds, threads, watching);
    if (evaluator->dry_run && evaluator->dry_run->uninitialised_read)
        notice("%s reads local memory that nothing has written; it holds 0 at the start",
               evaluator->dry_run->uninitialised_read);
    report->findings = experiment_run(arena, evaluator, &experiment);
    arena_free(scratch);

    const RunOutputs *values = &report->findings.values;
    if (simulation->output) {
        samples_join_results(&inputs, values->outputs, program->outputs.count);
        numbered_write(arena, simulation->output, "output", values->outputs, program->outputs.count);
        numbered_write(arena, simulation->output, "dump", values->dumps, experiment.dumps.count);
    }
    return checked_int((int64_t)rounds + program->delay, "the number of rounds");
}

static Timing *compute_time(Arena *arena, const Program *program, const Simulation *simulation, int rounds) {
    TimingOptions options = {.rounds = rounds, .as_pimsim_nn = simulation->as_pimsim_nn};
    if (simulation->trace) {
        options.on_span = trace_add;
        options.context = trace_open(arena, program, simulation->trace, simulation->trace_instructions);
    }
    Timing *timing = time_program(arena, program, options);
    if (simulation->trace)
        trace_close(options.context);
    if (timing->widthless)
        notice("%lld matrix and vector instructions ran before any setbw, on elements of 0 bits, and cost "
               "too little",
               (long long)timing->widthless);
    return timing;
}

void simulate(Arena *arena, Program *program, const Simulation *simulation) {
    program_require_fit(program, program->chip);
    Report report = {.program = program,
                     .why_no_values = why_no_values(program, simulation),
                     .device = simulation->device};
    bool loops = simulation->timing_only && !program->chip->runs_once;
    int rounds = simulation->rounds ? simulation->rounds : !loops;
    if (!report.why_no_values)
        rounds = compute_values(arena, program, simulation, &report);
    report.timing = compute_time(arena, program, simulation, rounds);
    report.sample = time_sample(arena, program, report.timing, simulation->as_pimsim_nn);
    if (!simulation->trace || strcmp(simulation->trace, "-") != 0)
        (simulation->json ? report_print_json : report_print)(arena, &report, stdout);
}
