// Compiles and simulates a model, and compares the results with saved ones or with spatrun's. After a
// mismatch it looks for the layer at fault.
#include "driver/check.h"

#include "base/files.h"
#include "base/intern.h"
#include "base/scratch.h"
#include "tensor/compare.h"
#include "tensor/samples.h"

#include <dirent.h>
#include <fts.h>
#include <stdlib.h>
#include <string.h>

// The check of one model.
typedef struct {
    Arena *arena;
    const CheckOptions *options;
    const char *model;
    const char *work;    // the folder for its streams and results
    const char *program; // the artifact directory
    Strings inputs;
    FILE *remarks; // shown under the line that says whether it passed
} Check;

// ---- Finding models and their saved tensors

static bool is_model_name(const char *name) {
    const char *suffix = strrchr(name, '.');
    return suffix && !strcmp(suffix, ".onnx");
}

static int by_text(const void *a, const void *b) {
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static Strings models_under(Arena *arena, const char *folder) {
    Strings models = {0};
    FTS *walk = fts_open((char *[]){(char *)folder, NULL}, FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR, NULL);
    if (!walk)
        die_errno("%s", folder);
    for (const FTSENT *entry; (entry = fts_read(walk));) {
        REQUIRE(entry->fts_info != FTS_DNR, "%s: %s", entry->fts_path, strerror(entry->fts_errno));
        if (is_model_name(entry->fts_name) && !is_folder(entry->fts_path))
            PUSH(arena, models, arena_printf(arena, "%s", entry->fts_path));
    }
    fts_close(walk);
    SORT(models, by_text);
    return models;
}

static int models_in(const char *folder) {
    int count = 0;
    DIR *listing = opendir(folder);
    if (!listing)
        return 0;
    for (const struct dirent *entry; (entry = readdir(listing));)
        count += *entry->d_name != '.' && is_model_name(entry->d_name);
    closedir(listing);
    return count;
}

// The folder of tensors that were saved with a model, as in ONNX's own test data, or NULL.
static const char *saved_folder(Arena *arena, const char *model) {
    const char *folder = parent_of(arena, model),
               *data_set = arena_printf(arena, "%s/test_data_set_0", folder);
    if (strcmp(basename(model), "model.onnx") != 0 && models_in(folder) != 1)
        return NULL;
    return saved_tensor(arena, folder, "output", 0)     ? folder
           : saved_tensor(arena, data_set, "output", 0) ? data_set
                                                        : NULL;
}

static Strings saved_inputs(Arena *arena, const char *folder) {
    Strings inputs = {0};
    for (const char *path; (path = saved_tensor(arena, folder, "input", inputs.count));)
        PUSH(arena, inputs, path);
    return inputs;
}

// ---- Running the tools

static const char *in_work(const Check *check, const char *name) {
    return arena_printf(check->arena, "%s/%s", check->work, name);
}

static bool succeeded(const Check *check, Outcome outcome) {
    fputs(outcome.messages, check->remarks);
    if (outcome.reason && outcome.status >= STATUS_TIMEOUT)
        fprintf(check->remarks, "%s\n", outcome.reason);
    return !outcome.status;
}

static Outcome capture(const Check *check, Command command) {
    Pipeline settings = check->options->settings;
    settings.captures = true;
    return run_command(check->arena, settings, command);
}

static bool compile_model(const Check *check, Arguments arguments) {
    Compilation compilation = {.arguments = arguments,
                               .settings = check->options->settings,
                               .source = check->model,
                               .first = STAGE_SPAT,
                               .last = STAGE_PROGRAM,
                               .target = check->program,
                               .stem = in_work(check, "model")};
    return succeeded(check, compile(check->arena, compilation));
}

static void add_inputs(const Check *check, Command *command) {
    EACH (input, check->inputs)
        ADD_WORDS(check->arena, command, "-i", *input);
}

// Without inputs, spatrun makes random ones, and they become the check's.
static bool interpret(Check *check) {
    Arena *arena = check->arena;
    const CheckOptions *options = check->options;
    Command command = {0};
    ADD_WORDS(arena, &command, "spatrun", "-o", in_work(check, "reference"), in_work(check, "model.spat"));
    add_inputs(check, &command);
    EACH (argument, options->arguments) {
        if (!strcmp(argument->option->name, "first-state"))
            ADD_WORDS(arena, &command, "--state", argument->value);
        if (!strcmp(argument->option->name, "rounds"))
            ADD_WORDS(arena, &command, "--rounds", argument->value);
    }
    if (!check->inputs.count)
        ADD_WORDS(arena, &command, arena_printf(arena, "--seed=%d", options->seed < 0 ? 1 : options->seed),
                  options->samples ? arena_printf(arena, "--samples=%d", options->samples) : NULL);
    if (!succeeded(check, capture(check, command)))
        return false;
    if (!check->inputs.count)
        check->inputs = saved_inputs(arena, in_work(check, "reference"));
    return true;
}

static bool simulate(const Check *check, Arguments arguments) {
    Command command = tool_command(check->arena, TOOL_SIMULATOR, arguments);
    add_inputs(check, &command);
    ADD_WORDS(check->arena, &command, "-o", in_work(check, "results"),
              as_operand(check->arena, check->program));
    Outcome outcome = capture(check, command);
    OutputFile report = output_open(check->arena, in_work(check, "report.txt"));
    fputs(outcome.printed, report.file);
    output_commit(&report);
    return succeeded(check, outcome);
}

static Outcome compare(const Check *check, const char *actual, const char *expected, bool equal_nan) {
    Command command = {0};
    ADD_WORDS(check->arena, &command, "pimcmp", actual, as_operand(check->arena, expected));
    if (!equal_nan)
        ADD_WORDS(check->arena, &command, "--no-nan");
    ADD_WORDS(check->arena, &command,
              arena_printf(check->arena, "--tolerance=%.17g", check->options->tolerance));
    return capture(check, command);
}

// ---- Explaining a mismatch

typedef struct {
    const char *value, *node, *operation;
} ValueRow;
typedef ARRAY(ValueRow) ValueRows;

static ValueRows parse_layers(Arena *arena, const char *table) {
    ValueRows layers = {0};
    for (char *lines = arena_printf(arena, "%s", table), *line; (line = strsep(&lines, "\n"));) {
        const char *value = strsep(&line, "\t"), *node = strsep(&line, "\t"),
                   *operation = strsep(&line, "\t");
        if (operation)
            PUSH(arena, layers, (ValueRow){value, node, operation});
    }
    return layers;
}

// The user's arguments with every layer as an output, and without those that would write the user's files
// again.
static Arguments exposing_layers(Arena *arena, Arguments given, ValueRows layers) {
    const Option *output = find_option(with_passed_options(arena, &(Option){0}), "output-value");
    Arguments arguments = {0};
    EACH (argument, given)
        if (!argument->option->writes && strcmp(argument->option->name, output->name) != 0)
            PUSH(arena, arguments, *argument);
    EACH (layer, layers)
        PUSH(arena, arguments, (Argument){output, layer->value});
    return arguments;
}

// Compiles the model again with every value as an output, and compares the values in the model's order.
static void find_first_difference(Check check) {
    Arena *arena = check.arena;
    Command list = tool_command(arena, STAGE_SPAT, check.options->arguments);
    ADD_WORDS(arena, &list, "--list-values", check.model);
    Outcome listed = capture(&check, list);
    ValueRows layers = parse_layers(arena, listed.printed);
    Arguments arguments = exposing_layers(arena, check.options->arguments, layers);
    check.work = in_work(&check, "layers");
    check.program = in_work(&check, "program");
    if (!succeeded(&check, listed) || !compile_model(&check, arguments) || !simulate(&check, arguments) ||
        !interpret(&check))
        return;
    for (int i = 0; i < layers.count; i++) {
        if (compare(&check, numbered_path(arena, in_work(&check, "results"), "output", i),
                    numbered_path(arena, in_work(&check, "reference"), "output", i), true)
                .status) {
            fprintf(check.remarks, "the first layer that differs is '%s' (%s), in its value '%s'\n",
                    layers.at[i].node, layers.at[i].operation, layers.at[i].value);
            return;
        }
    }
    fputs("no layer differs once every value is an output\n", check.remarks);
}

// pimcmp's lines, which begin "RESULTS/output_0.npy: ", as "output_0: ".
static void show_comparison(const Check *check, const char *lines) {
    const char *results = in_work(check, "results/");
    for (const char *name; (name = strstr(lines, results)); lines = strchrnul(name, '\n')) {
        name += strlen(results);
        const char *summary = strchrnul(name, ':');
        fprintf(check->remarks, "%.*s%.*s\n", (int)strcspn(name, "."), name, (int)strcspn(summary, "\n"),
                summary);
    }
}

static void explain_mismatch(Check *check, const char *saved) {
    const char *results = in_work(check, "results"), *reference = in_work(check, "reference");
    if (!compare(check, results, saved ? saved : reference, true).status)
        fputs("both sides are NaN there, which checks nothing; give inputs that suit the model with -i,\n"
              "or add --equal-nan if NaN is the right result\n",
              check->remarks);
    else if (saved && interpret(check) && !compare(check, results, reference, true).status)
        fputs("the program agrees with spatrun, so onnx2spat reads the model differently from the "
              "runtime that saved the outputs\n",
              check->remarks);
    else
        find_first_difference(*check);
}

// ---- Checking

// The tensors that were saved with a model do not fit it once its inputs or outputs are changed.
static bool may_use_saved(const CheckOptions *options) {
    static const char *const changes[] = {"input-value", "output-value", "fix", "state", "batch"};
    EACH (argument, options->arguments)
        for (int i = 0; i < LENGTH(changes); i++)
            if (!strcmp(argument->option->name, changes[i]))
                return false;
    return !options->inputs.count && options->seed < 0 && !options->samples;
}

static bool check_model(Check *check) {
    const CheckOptions *options = check->options;
    const char *saved = options->expect;
    if (!saved && may_use_saved(options))
        saved = saved_folder(check->arena, check->model);
    check->inputs = saved && !options->inputs.count ? saved_inputs(check->arena, saved) : options->inputs;
    for (int i = 0; saved && saved_tensor(check->arena, saved, "output", i); i++) {
        protect_input(saved_tensor(check->arena, saved, "output", i));
        require_not_input(numbered_path(check->arena, in_work(check, "results"), "output", i));
    }
    if (!compile_model(check, options->arguments) || (!saved && !interpret(check)) ||
        !simulate(check, options->arguments))
        return false;

    Outcome comparison = compare(check, in_work(check, "results"),
                                 saved ? saved : in_work(check, "reference"), options->equal_nan);
    if (succeeded(check, comparison)) {
        fprintf(check->remarks, "agrees with %s%s\n", saved ? "the outputs in " : "spatrun",
                saved ? saved : "");
        return true;
    }
    show_comparison(check, comparison.printed);
    if (!comparison.reason)
        explain_mismatch(check, saved);
    return false;
}

// Under --keep, a model's folder is named after its path, with a number if an earlier model has that name.
static const char *kept_folder(Arena *arena, const char *keep, const char *model, Interner *taken) {
    model += strncmp(model, "./", 2) ? 0 : 2;
    char *name = arena_copy(arena, model, strlen(model) - (is_model_name(model) ? strlen(".onnx") : 0));
    for (char *slash = name; (slash = strchr(slash, '/'));)
        *slash = '_';
    const char *path = arena_printf(arena, "%s/%s", keep, name);
    for (int number = 2; intern_find(taken, path, strlen(path)) >= 0; number++)
        path = arena_printf(arena, "%s/%s-%d", keep, name, number);
    intern(taken, path, strlen(path));
    return path;
}

static bool check_and_report(Arena *parent, const CheckOptions *options, const char *model,
                             const char *work) {
    char *remarks;
    size_t size;
    Check check = {.arena = arena_new(parent), .options = options, .model = model};
    check.work = as_operand(check.arena, work);
    check.program = options->output ? options->output : in_work(&check, "program");
    check.remarks = open_memstream(&remarks, &size);
    REQUIRE(check.remarks, "out of memory");
    bool passed = check_model(&check);
    fclose(check.remarks);

    printf("%-4s  %s\n", passed ? "ok" : "FAIL", model);
    for (char *rest = remarks, *line; (line = strsep(&rest, "\n"));)
        if (*line)
            printf("      %s\n", line);
    free(remarks);
    arena_free(check.arena);
    return passed;
}

bool check_models(Arena *arena, const CheckOptions *options, Strings operands) {
    if (!operands.count)
        die_usage("--check needs a model, or a folder of them");
    Strings models = {0};
    EACH (operand, operands) {
        const char *path = as_operand(arena, *operand);
        Strings found = is_folder(path) ? models_under(arena, path) : (Strings){&path, 1, 1};
        REQUIRE(found.count, "there is no .onnx file in %s", path);
        EACH (model, found)
            PUSH(arena, models, *model);
    }
    if (options->output && models.count > 1)
        die_usage("-o takes one model; --keep saves several");

    Interner taken = {.arena = arena};
    int passed = 0;
    EACH (model, models) {
        const char *work =
            options->keep ? kept_folder(arena, options->keep, *model, &taken) : scratch_path(arena, NULL);
        passed += check_and_report(arena, options, *model, work);
        if (!options->keep)
            remove_tree(work);
        flush_stdout();
    }
    printf("%d passed, %d failed\n", passed, models.count - passed);
    return passed == models.count;
}
