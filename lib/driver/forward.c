// Joins the tools' option tables into one, and sorts a command line back into a command for each tool.
#include "driver/forward.h"

#include "command/onnx2spat.h"
#include "command/pimbuf.h"
#include "command/pimcoalesce.h"
#include "command/pimemit.h"
#include "command/pimsim.h"
#include "command/spat2pim.h"
#include "command/spatmerge.h"

#include <string.h>

const Tool *const driven_tools[] = {&onnx2spat_tool,   &spatmerge_tool, &spat2pim_tool, &pimbuf_tool,
                                    &pimcoalesce_tool, &pimemit_tool,   &pimsim_tool};

// onnx2spat's --input and --output name values of the model, but a driver's name files. --state is
// onnx2spat's.
static const struct {
    int tool;
    const char *in_tool, *in_driver;
} renamed[] = {{STAGE_SPAT, "input", "input-value"},
               {STAGE_SPAT, "output", "output-value"},
               {TOOL_SIMULATOR, "state", "first-state"}};

static const char *driver_spelling(int tool, const char *name) {
    for (int i = 0; i < LENGTH(renamed); i++)
        if (tool == renamed[i].tool && !strcmp(name, renamed[i].in_tool))
            return renamed[i].in_driver;
    return name;
}

static const char *tool_spelling(const char *name) {
    for (int i = 0; i < LENGTH(renamed); i++)
        if (!strcmp(name, renamed[i].in_driver))
            return renamed[i].in_tool;
    return name;
}

const Option *with_passed_options(Arena *arena, const Option *own) {
    ARRAY(Option) options = {0};
    for (; own->name; own++)
        PUSH(arena, options, *own);
    for (int tool = 0; tool < TOOL_COUNT; tool++) {
        for (const Option *option = driven_tools[tool]->options; option && option->name; option++) {
            Option passed = *option;
            passed.name = driver_spelling(tool, option->name);
            passed.passed_to = driven_tools[tool]->name;
            bool is_taken = false;
            EACH (earlier, options) {
                is_taken |= !strcmp(earlier->name, passed.name);
                if (earlier->letter == passed.letter)
                    passed.letter = '\0';
            }
            if (!is_taken)
                PUSH(arena, options, passed);
        }
    }
    PUSH(arena, options, (Option){0});
    return options.at;
}

CommandLine parse_driver_line(Arena *arena, int argc, char **argv, const Tool *driver) {
    CommandLine line = parse_command_line(arena, argc, argv, driver);
    EACH (argument, line.arguments)
        if (argument->value && !*argument->value)
            die_usage("the argument of --%s is empty", argument->option->name);
    return line;
}

const Option *find_option(const Option *options, const char *name) {
    for (; options->name; options++)
        if (!strcmp(options->name, name))
            return options;
    return NULL;
}

int receiver_of(const Option *option) {
    for (int tool = 0; tool < TOOL_COUNT; tool++)
        if (option->passed_to == driven_tools[tool]->name)
            return tool;
    return TOOL_DRIVER;
}

Command tool_command(Arena *arena, int tool, Arguments arguments) {
    Command command = {0};
    ADD_WORDS(arena, &command, driven_tools[tool]->name);
    EACH (argument, arguments)
        if (receiver_of(argument->option) == tool) // a flag's NULL value ends the words
            ADD_WORDS(arena, &command, arena_printf(arena, "--%s", tool_spelling(argument->option->name)),
                      argument->value);
    return command;
}

const char *as_operand(Arena *arena, const char *path) {
    return *path == '-' && path[1] ? arena_printf(arena, "./%s", path) : path;
}
