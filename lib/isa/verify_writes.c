// Checks that a core multiplies by a written group only while its crossbars hold all of it.
#include "base/number.h"
#include "isa/forms.h"

// Returns the size of the ring.
static int verify_places(const Program *program, int id) {
    const CoreProgram *core = &program->cores.at[id];
    int size = 0;
    EACH (group, core->groups) {
        size = size ? size : group->ring.size;
        int64_t bytes = group_bytes(program, group);
        bool is_sound = group->ring.size ? group->ring.size == size && bytes > 0 : !group->is_computed;
        REQUIRE(is_sound && ring_place_is_valid(group->ring, group->crossbars) && size <= MAX_RING_SIZE,
                "%s: core %d, group %td has no shape, or does not lie in the one ring of its core",
                program->source, id, group - core->groups.at);
        REQUIRE(!is_kept_in_global(group) ||
                    (group->address >= 0 && group->address <= program->memory_size - bytes),
                "%s: core %d, group %td keeps its weights outside the %lld bytes of memory_size",
                program->source, id, group - core->groups.at, (long long)program->memory_size);
    }
    return size;
}

void verify_writes(const Program *program, int id) {
    const CoreProgram *core = &program->cores.at[id];
    Arena *arena = arena_new(NULL);
    int *holders = NEW(arena, int, verify_places(program, id));
    int *rows_held = NEW(arena, int, core->groups.count);
    for (int index = 0; index < core->length; index++) {
        const Instruction *at = &core->code[index];
        if (unit_of(at->op) != UNIT_MATRIX)
            continue;
        const ArrayGroup *group = &core->groups.at[at->c];
        if (at->op == OP_MVMUL) {
            REQUIRE(!group->ring.size || rows_held[at->c] == group->rows,
                    "%s: %s uses a group that is not wholly written, or that another has overwritten",
                    program->source, program_place(arena, program, id, index));
            continue;
        }
        REQUIRE(group->ring.size && at->a == program_type_bits(program, group->type),
                "%s: %s writes a resident group, or weights of another width than the group's",
                program->source, program_place(arena, program, id, index));
        REQUIRE((!at->b || at->b == rows_held[at->c]) && at->d > 0 && at->d <= group->rows - at->b,
                "%s: %s must write the group's %d rows in order, from the first", program->source,
                program_place(arena, program, id, index), group->rows);
        for (int nth = 0; nth < group->crossbars; nth++) {
            int overwritten = ring_take(holders, group->ring, nth, at->c);
            if (overwritten >= 0)
                rows_held[overwritten] = 0;
        }
        rows_held[at->c] = at->b + at->d;
    }
    arena_free(arena);
}
