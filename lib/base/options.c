// Command lines, on getopt_long.
#include "base/options.h"

#include "base/files.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <getopt.h>
#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { OPERAND = 1, FIRST_LONG = 256, HELP_COLUMN = 30 };

typedef ARRAY(const Option *) Options;

// ---- What every tool can print

static struct {
    bool help, version;
    const char *complete;
} asked;

static const Option common_options[] = {
    {"help", NULL, "print this help", 'h', .flag = &asked.help},
    {"version", NULL, "print the version", .flag = &asked.version},
    {"complete", "WORD", NULL, .text = &asked.complete}, // for completion.bash
};

// The tool's own options, the common ones, and then those that it passes on.
static Options options_of(Arena *arena, const Tool *tool) {
    Options options = {0};
    const Option *option = tool->options;
    for (; option && option->name && !option->passed_to; option++)
        PUSH(arena, options, option);
    for (int i = 0; i < LENGTH(common_options); i++)
        PUSH(arena, options, &common_options[i]);
    for (; option && option->name; option++)
        PUSH(arena, options, option);
    return options;
}

static void print_help(const Tool *tool, Options options) {
    printf("usage: %s [OPTION]... %s\n%s\n\n", tool->name, tool->operands, tool->summary);
    const char *passed_to = NULL;
    for (int i = 0; i < options.count; i++) {
        const Option *option = options.at[i];
        if (option->passed_to != passed_to)
            printf("\nPassed to %s:\n", passed_to = option->passed_to);
        if (!option->help)
            continue;
        int width = option->letter ? printf("  -%c, ", option->letter) : printf("      ");
        width += printf("--%s %s", option->name, option->argument ? option->argument : "");
        printf("%*s%s\n", width < HELP_COLUMN ? HELP_COLUMN - width : 2, "", option->help);
    }
    printf("\nSee %s(1).\n", tool->name);
}

static void print_choices(const Option *option) {
    for (const char *const *choice = option->choices; choice && *choice; choice++)
        puts(*choice);
}

// The words that may follow `previous`: its choices if it is an option that takes an argument, or else the
// options. The first operand's choices follow an empty word.
static void print_completions(const Tool *tool, Options options, const char *previous) {
    for (int i = 0; i < options.count && *previous == '-'; i++) {
        const Option *option = options.at[i];
        bool is_named = previous[1] == '-' ? !strcmp(previous + 2, option->name)
                                           : option->letter && previous[1] == option->letter && !previous[2];
        if (is_named && !option->flag) {
            print_choices(option);
            return;
        }
    }
    EACH (option, options)
        if ((*option)->help)
            printf("--%s\n", (*option)->name);
    const Option *end = tool->options;
    while (end && end->name)
        end++;
    if (end && !*previous)
        print_choices(end);
}

// ---- Reading

static int choice_index(Arena *arena, const Option *option, const char *text) {
    const char *all = "";
    for (int i = 0; option->choices[i]; i++) {
        if (!strcmp(text, option->choices[i]))
            return i;
        all = arena_printf(arena, "%s%s%s", all, i ? ", " : "", option->choices[i]);
    }
    die_usage("--%s is '%s', but must be one of %s", option->name, text, all);
}

void option_store(Arena *arena, const Option *option, const char *text) {
    char *end;
    if (option->flag) {
        *option->flag = true;
    } else if (option->text) {
        *option->text = text;
    } else if (option->texts) {
        PUSH(arena, *option->texts, text);
    } else if (option->choice) {
        *option->choice = choice_index(arena, option, text);
    } else if (option->real) {
        *option->real = strtod(text, &end);
        if (end == text || *end || !isfinite(*option->real))
            die_usage("--%s is '%s', but must be a number", option->name, text);
    } else {
        long long value = strtoll(text, &end, 10);
        if (end == text || *end || value < option->least || value > INT_MAX)
            die_usage("--%s is '%s', but must be a whole number from %d to %d", option->name, text,
                      option->least, INT_MAX);
        *option->number = (int)value;
    }
}

void flush_stdout(void) {
    if (fflush(stdout) || ferror(stdout)) {
        if (errno != EPIPE)
            notice("standard output: %s", strerror(errno));
        _exit(1);
    }
}

// A file that took the number of a closed standard stream would swallow what is printed there. So each gets
// /dev/null, opened the wrong way round, and its use still fails.
static void guard_standard_streams(void) {
    for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; stream++)
        if (fcntl(stream, F_GETFD) < 0)
            open("/dev/null", stream == STDIN_FILENO ? O_WRONLY : O_RDONLY);
    atexit(flush_stdout);
}

static CommandLine scan(Arena *arena, int argc, char **argv, Options options) {
    struct option *longs = NEW(arena, struct option, options.count + 1);
    const char *letters = "-:";
    for (int i = 0; i < options.count; i++) {
        const Option *option = options.at[i];
        longs[i] = (struct option){option->name, option->flag ? no_argument : required_argument, NULL,
                                   option->letter ? option->letter : FIRST_LONG + i};
        if (option->letter)
            letters = arena_printf(arena, "%s%c%s", letters, option->letter, option->flag ? "" : ":");
    }
    CommandLine line = {0};
    optind = 0;
    for (int key; (key = getopt_long(argc, argv, letters, longs, NULL)) != -1;) {
        if (key == OPERAND)
            PUSH(arena, line.operands, optarg);
        if (key == ':')
            die_usage("%s needs an argument", argv[optind - 1]);
        for (int i = 0; i < options.count; i++) {
            if (key == '?' && longs[i].val == optopt)
                die_usage("--%s takes no argument", longs[i].name);
            if (longs[i].val == key)
                PUSH(arena, line.arguments, (Argument){options.at[i], optarg});
        }
        if (key == '?' && optopt)
            die_usage("unknown option -%c", optopt);
        if (key == '?')
            die_usage("unknown option %s", argv[optind - 1]);
    }
    for (int i = optind; i < argc; i++)
        PUSH(arena, line.operands, argv[i]);
    return line;
}

// ---- Clashes

// The key of KEY=VALUE between dots, as in ".core_config.period.". With `whole_array`, a last part that is an
// index is left out.
static const char *dotted_key(Arena *arena, const char *assignment, bool whole_array) {
    char *key = arena_printf(arena, ".%.*s", (int)strcspn(assignment, "="), assignment);
    char *last = strrchr(key, '.');
    if (whole_array && last > key && isdigit((unsigned char)last[1]))
        *last = '\0';
    return arena_printf(arena, "%s.", key);
}

// A key may leave out the leading parts of its path, so two keys are the same if one ends with the other.
static bool same_key(const char *a, const char *b) {
    return strlen(a) < strlen(b) ? same_key(b, a) : !strcmp(a + strlen(a) - strlen(b), b);
}

bool keys_overlap(Arena *arena, const char *a, const char *b) {
    const char *key_a = dotted_key(arena, a, false), *key_b = dotted_key(arena, b, false);
    return same_key(key_a, key_b) || same_key(dotted_key(arena, a, true), key_b) ||
           same_key(key_a, dotted_key(arena, b, true));
}

// The same text, or one number in two spellings, as 0.001 and 1e-3.
static bool same_value(const char *a, const char *b) {
    char *end_a, *end_b;
    bool same_number = strtod(a, &end_a) == strtod(b, &end_b);
    return !strcmp(a, b) || (same_number && *a && *b && !*end_a && !*end_b);
}

static const char *assigned_value(const char *assignment) {
    const char *equals = strchr(assignment, '=');
    return equals ? equals + 1 : "";
}

// Whether the second value of an option would undo the first. A repeated option does so only in the form
// KEY=VALUE or NAME=..., for one key or name.
static bool values_clash(Arena *arena, const Option *option, const char *a, const char *b) {
    if (option->flag || !strcmp(a, b))
        return false;
    if (option->number || option->real)
        return !same_value(a, b);
    if (!option->texts)
        return true;
    if (!strcmp(option->argument, "KEY=VALUE"))
        return keys_overlap(arena, a, b) && !same_value(assigned_value(a), assigned_value(b));
    const char *equals = strrchr(a, '=');
    return *option->argument != '[' && strchr(option->argument, '=') && equals &&
           !strncmp(a, b, equals + 1 - a);
}

static void require_no_clash(Arena *arena, Arguments arguments) {
    EACH (later, arguments) {
        const Option *option = later->option;
        for (const Argument *earlier = arguments.at; earlier < later; earlier++)
            if (earlier->option == option && values_clash(arena, option, earlier->value, later->value))
                die_usage("--%s %s clashes with --%s %s", option->name, earlier->value, option->name,
                          later->value);
    }
}

// ---- Inputs and outputs

static bool takes_file(Argument argument) {
    const Option *option = argument.option;
    if (option->flag || option->writes)
        return false;
    bool is_path_key = strchr(option->argument, '=') && strstr(argument.value, "_path="); // as a chip has one
    return is_path_key || strstr(option->argument, "FILE");
}

// Names and paths may hold '=' and ':' too, so each split is tried, the longest path first.
NamedFile argument_file(Arena *arena, Argument argument) {
    const char *value = argument.value;
    for (const char *start = value; takes_file(argument) && *start; start++) {
        if (start > value && start[-1] != '=')
            continue;
        for (const char *end = start + strlen(start); end; end = memrchr(start, ':', end - start)) {
            const char *path = arena_copy(arena, start, end - start);
            if (!access(path, F_OK) && !is_folder(path))
                return (NamedFile){arena_copy(arena, value, start - value), path, end};
        }
    }
    return (NamedFile){0};
}

// --write-plan may bring the file of --plan up to date, and likewise --save-ranges that of --ranges.
static bool is_updated(Argument input, Arguments arguments) {
    EACH (output, arguments) {
        const char *noun = strchr(output->option->name, '-');
        if (output->option->writes && noun && !strcmp(noun + 1, input.option->name) &&
            !strcmp(output->value, input.value))
            return true;
    }
    return false;
}

static void protect_inputs(Arena *arena, CommandLine line) {
    protect_input("-");
    EACH (operand, line.operands)
        protect_input(*operand);
    EACH (argument, line.arguments) {
        const char *file = argument_file(arena, *argument).path;
        if (file && !is_updated(*argument, line.arguments))
            protect_input(file);
    }
    EACH (argument, line.arguments)
        if (argument->option->writes)
            require_not_input(argument->value);
}

CommandLine parse_command_line(Arena *arena, int argc, char **argv, const Tool *tool) {
    tool_name = tool->name;
    guard_standard_streams();
    Options options = options_of(arena, tool);
    CommandLine line = scan(arena, argc, argv, options);
    EACH (argument, line.arguments)
        if (!argument->option->passed_to)
            option_store(arena, argument->option, argument->value);
    if (asked.help)
        print_help(tool, options);
    else if (asked.version)
        printf("%s (pimutils) %s\n", tool->name, VERSION);
    else if (asked.complete)
        print_completions(tool, options, asked.complete);
    if (asked.help || asked.version || asked.complete)
        exit(0);

    if (line.operands.count > tool->most_operands)
        die_usage("unexpected argument '%s'", ITEM(line.operands, tool->most_operands));
    require_no_clash(arena, line.arguments);
    protect_inputs(arena, line);
    return line;
}
