// Option tables say which arguments are files. A chip file and a model can each name more.
#include "driver/inputs.h"

#include "base/files.h"
#include "chip/chip.h"
#include "sim/analog/device.h"
#include "tensor/bytes.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAX_CHIP_BYTES = 1 << 20 };

static bool is_built_in(Arena *arena, void (*list)(FILE *), const char *name) {
    char *lines;
    size_t size;
    FILE *file = open_memstream(&lines, &size);
    REQUIRE(file, "out of memory");
    fputc('\n', file);
    list(file);
    fclose(file);
    bool found = strstr(lines, arena_printf(arena, "\n%s ", name));
    free(lines);
    return found;
}

NamedFile file_of(Arena *arena, Argument argument) {
    const char *name = argument.option->name;
    if ((!strcmp(name, "chip") && is_built_in(arena, chip_list, argument.value)) ||
        (!strcmp(name, "device") &&
         (!strcmp(argument.value, "ideal") || is_built_in(arena, device_list, argument.value))))
        return (NamedFile){0};
    return argument_file(arena, argument);
}

json_t *chip_tree(Arena *arena, const char *chip_path, const char *name_in_errors) {
    Bytes bytes = bytes_load(arena, chip_path, MAX_CHIP_BYTES);
    json_t *tree = json_deep_copy(json_parse(name_in_errors, (const char *)bytes.at, bytes.size));
    bytes_release(&bytes);
    return tree;
}

json_t *network_entry(const json_t *chip_tree) {
    const json_t *network = json_object_get(json_object_get(chip_tree, "chip_config"), "network_config");
    json_t *entry = json_object_get(network, "net_config_file_path");
    return json_string_length(entry) ? entry : NULL;
}

const char *network_path(Arena *arena, const json_t *chip_tree, const char *chip_path) {
    const char *path = json_string_value(network_entry(chip_tree));
    if (path && *path != '/')
        path = arena_printf(arena, "%s/%s", parent_of(arena, chip_path), path);
    return path && !access(path, F_OK) ? path : NULL;
}

// Looking into a pipe would take its bytes from the tool that is to read them.
static bool is_regular(const char *path) {
    struct stat status;
    return path && !stat(path, &status) && S_ISREG(status.st_mode);
}

static void add_model_files(Arena *arena, Strings *files, const char *model) {
    Command command = {0};
    ADD_WORDS(arena, &command, "onnx2spat", "--list-files", as_operand(arena, model));
    char *lines =
        arena_printf(arena, "%s", run_command(arena, (Pipeline){.captures = true}, command).printed);
    for (const char *line; (line = strsep(&lines, "\n"));)
        if (is_regular(line))
            PUSH(arena, *files, line);
}

Strings files_read(Arena *arena, Arguments arguments, const char *model) {
    Strings files = {0};
    EACH (argument, arguments) {
        const char *file = file_of(arena, *argument).path;
        if (!is_regular(file))
            continue;
        PUSH(arena, files, file);
        if (strcmp(argument->option->name, "chip") != 0)
            continue;
        json_t *tree = chip_tree(arena, file, file);
        const char *network = network_path(arena, tree, file);
        if (network)
            PUSH(arena, files, network);
        json_decref(tree);
    }
    if (is_regular(model))
        add_model_files(arena, &files, model);
    return files;
}

void print_prerequisites(Arena *arena, int tool, Strings words) {
    Command command = {0};
    ADD_WORDS(arena, &command, driven_tools[tool]->name);
    EACH (word, words)
        PUSH(arena, command, *word);
    CommandLine line = parse_command_line(arena, command.count, (char **)command.at, driven_tools[tool]);
    Strings files =
        files_read(arena, line.arguments, tool == STAGE_SPAT ? sole_operand(line.operands) : NULL);
    EACH (file, files) {
        for (const char *at = *file; *at; at++)
            printf("%s%c", strchr(" *?[|", *at) ? "\\" : "", *at);
        putchar('\n');
    }
}
