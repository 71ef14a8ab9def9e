// Sorts the kept matrices by address, and finds them again.
#include "sim/values/kept_weights.h"

#include "base/search.h"

static int by_address(const void *left, const void *right) {
    const KeptMatrix *a = left, *b = right;
    return a->bytes.start != b->bytes.start ? COMPARE(a->bytes.start, b->bytes.start)
                                            : COMPARE(a->matrix, b->matrix);
}

KeptWeights kept_weights(Arena *arena, const Program *program) {
    KeptWeights kept = {0};
    EACH (core, program->cores) {
        EACH (group, core->groups) {
            if (!is_kept_in_global(group))
                continue;
            int64_t bytes = group_bytes(program, group);
            PUSH(arena, kept,
                 (KeptMatrix){address_range(group->address, bytes), &program->matrices.at[group->matrix]});
        }
    }
    SORT(kept, by_address);
    return kept;
}

const float *kept_weights_of(KeptWeights kept, const Program *program, const Scalars *scalars,
                             const Instruction *instruction) {
    AddressRange bytes = global_operand(scalars, instruction);
    int width = program->types.count ? instruction->flags : element_width(program->bits), after;
    FIND_FIRST(after, kept.count, kept.at[after].bytes.start > bytes.start);
    if (!after)
        return NULL;
    const KeptMatrix *found = &kept.at[after - 1];
    int64_t offset = bytes.start - found->bytes.start;
    bool is_inside =
        bytes.end <= found->bytes.end && offset % width == 0 &&
        range_length(found->bytes) == (size_t)found->matrix->rows * found->matrix->columns * width;
    return is_inside ? found->matrix->values + offset / width : NULL;
}

bool touches_kept_weights(KeptWeights kept, AddressRange bytes) {
    int after;
    FIND_FIRST(after, kept.count, kept.at[after].bytes.start >= bytes.end);
    return after && ranges_overlap(kept.at[after - 1].bytes, bytes);
}
