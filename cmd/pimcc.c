// pimcc: the whole pipeline in one command.
#include "base/files.h"
#include "driver/check.h"
#include "driver/inputs.h"
#include "tensor/compare.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

// Each stage goes by two names: its tool's, and then its stream's.
static const char *stage_words[2 * STAGE_COUNT + 1], *tool_names[TOOL_COUNT + 1];

static CheckOptions asked = {.seed = -1, .tolerance = DEFAULT_TOLERANCE};
static int stop_word = STAGE_PROGRAM, listed_tool = TOOL_DRIVER;
static bool checks, prints_rules;

static const Option own_options[] = {
    {"output", "DIR", "the artifact directory; with --stop-after, a file", 'o', .text = &asked.output,
     .writes = true},
    {"stop-after", "STAGE", "a tool such as spatmerge, or its stream, such as sched", .choice = &stop_word,
     .choices = stage_words},
    {"keep", "DIR", "save each stage's stream there; with --check, the results too", 'k', .text = &asked.keep,
     .writes = true},
    {"timeout", "SECONDS", "stop any tool that takes longer", .real = &asked.settings.timeout},
    {"verbose", NULL, "print each command and its time", 'v', .flag = &asked.settings.verbose},
    {"rules", NULL, "print the path of pim.mk, to include in a Makefile", .flag = &prints_rules},
    {"prerequisites", "TOOL", "print the files that TOOL reads, given the arguments after --",
     .choice = &listed_tool, .choices = tool_names},
    {"check", NULL, "simulate, and compare with saved outputs or with spatrun", .flag = &checks},
    // The rest need --check, as pimsim's do.
    {"input", "[NAME=]FILE", "with --check: an input tensor", 'i', .texts = &asked.inputs},
    {"expect", "DIR", "with --check: another runtime's output_N.npy or .pb", .text = &asked.expect},
    {"seed", "N", "with --check: use random inputs, even if some are saved (1)", .number = &asked.seed},
    {"samples", "N", "with --check: this many random samples", .number = &asked.samples, .least = 1},
    {"tolerance", "FRACTION", "with --check: the relative error allowed", .real = &asked.tolerance},
    {"equal-nan", NULL, "with --check: let NaN on both sides agree", .flag = &asked.equal_nan},
    {0},
};

// An option such as --chips runs its tool alone, in place of this process.
static void answer_query(Arena *arena, CommandLine line) {
    EACH (argument, line.arguments) {
        if (!argument->option->query)
            continue;
        Command command = tool_command(arena, receiver_of(argument->option), line.arguments);
        EACH (operand, line.operands)
            ADD_WORDS(arena, &command, as_operand(arena, *operand));
        become_command(arena, command);
    }
}

static void require_no_check_options(Arguments arguments, const Option *options) {
    EACH (argument, arguments) {
        int receiver = receiver_of(argument->option);
        if (receiver == TOOL_SIMULATOR ||
            (receiver == TOOL_DRIVER && argument->option > find_option(options, "check")))
            die_usage("--%s needs --check", argument->option->name);
    }
}

// Sets the source and the first stage. A pipe can be read only once, so it is saved before it is looked into.
static void open_source(Arena *arena, Compilation *compilation, const char *path) {
    bool is_stdin = !path || !strcmp(path, "-");
    if (is_stdin && isatty(STDIN_FILENO))
        die_usage("name a model");
    const char *name = is_stdin ? "standard input" : path;
    FILE *file = is_stdin ? stdin : fopen(path, "rbe");
    if (file && lseek(fileno(file), 0, SEEK_CUR) < 0) {
        FILE *saved = tmpfile();
        if (!saved || !copy_stream(file, saved) || fflush(saved))
            die_errno("saving %s in a temporary file", name);
        file = compilation->settings.input = saved;
    } else if (!is_stdin) {
        compilation->source = path;
    }
    compilation->first = file ? stage_to_read(arena, file, name) : STAGE_SPAT; // onnx2spat says what is wrong
    REQUIRE(compilation->first <= compilation->last, "%s is already the output of %s", name,
            stage_makers[compilation->first - 1]);
}

// No one stage sees both an output and the files that another stage finds through its own inputs.
static void protect_indirect_inputs(Arena *arena, const Compilation *compilation) {
    EACH (output, compilation->arguments) {
        if (!output->value || !output->option->writes || access(output->value, F_OK) ||
            is_folder(output->value))
            continue;
        Arguments others = {0};
        EACH (argument, compilation->arguments)
            if (!argument->value || strcmp(argument->value, output->value) != 0)
                PUSH(arena, others, *argument);
        Strings files =
            files_read(arena, others, compilation->first == STAGE_SPAT ? compilation->source : NULL);
        EACH (file, files)
            protect_input(*file);
        require_not_input(output->value);
    }
}

static const char *kept_stem(Arena *arena, const char *source) {
    const char *name = source ? basename(source) : "model", *suffix = strrchr(name, '.');
    return arena_printf(arena, "%s/%.*s", asked.keep, (int)(suffix ? suffix - name : (int)strlen(name)),
                        name);
}

static int compile_operand(Arena *arena, CommandLine line, Stage last) {
    if (line.operands.count > 1)
        die_usage("unexpected argument '%s'", line.operands.at[1]);
    if (!asked.output && isatty(STDOUT_FILENO))
        die_usage("name a directory with -o, or pipe the output to pimsim");
    Compilation compilation = {line.arguments, asked.settings, .last = last, .target = asked.output};
    open_source(arena, &compilation, sole_operand(line.operands));
    EACH (argument, line.arguments) {
        int receiver = receiver_of(argument->option);
        if (receiver != TOOL_DRIVER && (receiver < (int)compilation.first || receiver > (int)last))
            die_usage("%s does not run, so it cannot take --%s", tool_names[receiver],
                      argument->option->name);
    }
    protect_indirect_inputs(arena, &compilation);
    if (asked.keep)
        compilation.stem = kept_stem(arena, compilation.source);

    Outcome outcome = compile(arena, compilation);
    fputs(outcome.messages, stderr);
    if (outcome.reason)
        outcome.status >= STATUS_TIMEOUT ? notice("%s", outcome.reason) : notice("%s failed", outcome.tool);
    return outcome.status;
}

int main(int argc, char **argv) {
    Arena *arena = arena_new(NULL);
    for (int tool = 0; tool < TOOL_COUNT; tool++)
        tool_names[tool] = driven_tools[tool]->name;
    for (Stage stage = 0; stage < STAGE_COUNT; stage++) {
        stage_words[stage] = tool_names[stage];
        stage_words[STAGE_COUNT + stage] = stage_names[stage];
    }
    const Tool tool = {"pimcc", "[MODEL|STREAM]", INT_MAX,
                       "Compile an ONNX model, or go on from a saved stage. With no -o, write a stream.\n"
                       "With --check, test each MODEL or FOLDER of models; only then does pimsim run.",
                       with_passed_options(arena, own_options)};
    CommandLine line = parse_driver_line(arena, argc, argv, &tool);
    if (prints_rules) {
        printf("%s/include/pim.mk\n", parent_of(arena, program_folder(arena)));
        return 0;
    }
    if (listed_tool != TOOL_DRIVER) {
        print_prerequisites(arena, listed_tool, line.operands);
        return 0;
    }
    answer_query(arena, line);
    if (asked.settings.timeout < 0 || asked.tolerance < 0)
        die_usage("--timeout and --tolerance cannot be negative");
    Stage last = stop_word % STAGE_COUNT;
    if (!checks) {
        require_no_check_options(line.arguments, tool.options);
        return compile_operand(arena, line, last);
    }
    if (last != STAGE_PROGRAM)
        die_usage("--check cannot be used with --stop-after");
    asked.arguments = line.arguments;
    return !check_models(arena, &asked, line.operands);
}
