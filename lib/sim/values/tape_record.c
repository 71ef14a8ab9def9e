// Runs the steps that record a tape.
#include "sim/values/recording.h"

enum { MOST_INSTRUCTIONS = 1 << 25 };

static bool may_have_tape(const Program *program) {
    int width = element_width(program->bits);
    return (width == 1 || width == 2 || width == 4) && program->types.count <= UINT16_MAX &&
           !program->delay && !program->states.count && !program_writes_crossbars(program) &&
           program_length(program) <= MOST_INSTRUCTIONS;
}

Tape *tape_record(Arena *arena, const Host *host) {
    const Program *program = host->program;
    if (!may_have_tape(program))
        return NULL;
    Arena *kept = arena_new(arena);
    Tape *tape = NEW(kept, Tape, 1);
    Recording recording = {.arena = arena_new(arena),
                           .host = host,
                           .program = program,
                           .local_bytes = MIN(program->chip->local_bytes, SEGMENT_LIMIT),
                           .global_bytes = MIN(program->memory_size, SEGMENT_LIMIT)};
    tape_follow(&recording);
    if (!recording.has_failed)
        tape_link(&recording);
    arena_release((void *)ITEM(recording.exchanges.cores, 0).code); // so that the tape can take its pages
    if (!recording.has_failed)
        tape_arrange(&recording, kept, tape);
    arena_free(recording.arena);
    if (recording.has_failed)
        arena_free(kept);
    return recording.has_failed ? NULL : tape;
}
