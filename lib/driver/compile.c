// The stages as one pipeline, or one after another through files.
#include "driver/compile.h"

#include "base/files.h"

#include <string.h>
#include <unistd.h>

static Outcome run_together(Arena *arena, Compilation compilation) {
    Pipeline pipeline = compilation.settings;
    for (Stage stage = compilation.first; stage <= compilation.last; stage++)
        PUSH(arena, pipeline.commands, tool_command(arena, stage, compilation.arguments));
    if (compilation.source)
        ADD_WORDS(arena, pipeline.commands.at, as_operand(arena, compilation.source));
    if (!compilation.target)
        return run_pipeline(arena, pipeline);
    if (compilation.last == STAGE_PROGRAM) {
        ADD_WORDS(arena, &LAST(pipeline.commands), "-o", compilation.target);
        return run_pipeline(arena, pipeline);
    }
    make_parents(arena, compilation.target);
    OutputFile output = output_open(arena, compilation.target);
    pipeline.output = output.file;
    Outcome outcome = run_pipeline(arena, pipeline);
    (outcome.status ? output_close : output_commit)(&output);
    return outcome;
}

Outcome compile(Arena *arena, Compilation compilation) {
    if (!compilation.stem || compilation.first == compilation.last)
        return run_together(arena, compilation);
    Compilation head = compilation, rest = compilation;
    head.last = head.first;
    head.target = arena_printf(arena, "%s.%s", compilation.stem, stage_names[head.first]);
    Outcome earlier = run_together(arena, head);
    if (earlier.status)
        return earlier;
    rest.first++;
    rest.source = head.target;
    Outcome outcome = compile(arena, rest);
    outcome.messages = arena_printf(arena, "%s%s", earlier.messages, outcome.messages);
    return outcome;
}

Stage stage_to_read(Arena *arena, FILE *file, const char *path) {
    static const char mark[] = "\xa2is\xa8pimutils"; // follows the first byte of every stream
    char start[1024];
    ssize_t size = pread(fileno(file), start, sizeof start, 0);
    if (size < (ssize_t)sizeof mark || memcmp(start + 1, mark, strlen(mark)) != 0)
        return STAGE_SPAT;
    return read_header(reader_from_memory(arena, path, start, size)) + 1;
}
