// Union-find with offsets.
#include "memory/alias_sets.h"

#include "base/number.h"

AliasSets alias_sets_new(Arena *arena, Pim *pim) {
    AliasSets sets = {pim, find_liveness(arena, pim), NEW(arena, Alias, pim->buffers.count)};
    for (int buffer = 0; buffer < pim->buffers.count; buffer++) {
        Alias *alias = &sets.aliases[buffer];
        *alias = (Alias){.parent = buffer, .first_member = buffer, .next_member = -1};
        if (!is_touched(&sets.liveness, buffer))
            continue;
        alias->first_call = first_access(&sets.liveness, buffer).call;
        alias->last_call = last_access(&sets.liveness, buffer).call;
        Accesses accesses = accesses_of(&sets.liveness, buffer);
        EACH (access, accesses)
            alias->last_write = access->operand ? alias->last_write : access->call;
    }
    return sets;
}

// Points the buffer straight at its root.
static const Alias *compressed(AliasSets *sets, int buffer) {
    Alias *alias = &sets->aliases[buffer];
    for (const Alias *parent; (parent = &sets->aliases[alias->parent])->parent != alias->parent;) {
        alias->offset += parent->offset;
        alias->parent = parent->parent;
    }
    return alias;
}

int root_of(AliasSets *sets, int buffer) {
    return compressed(sets, buffer)->parent;
}

void alias_into(AliasSets *sets, int buffer, int container, int offset) {
    const Alias *place = compressed(sets, container);
    Alias *root = &sets->aliases[place->parent], *moved = &sets->aliases[buffer];
    moved->offset = offset + place->offset;
    moved->parent = place->parent;
    int *end = &moved->first_member;
    while (*end >= 0)
        end = &sets->aliases[*end].next_member;
    *end = root->first_member;
    root->first_member = moved->first_member;
    root->has_members = true;
    root->first_call = MIN(root->first_call, moved->first_call);
    root->last_call = MAX(root->last_call, moved->last_call);
}

RootSpan span_of(AliasSets *sets, Access access) {
    const Call *call = &sets->pim->calls.at[access.call];
    const Alias *place = compressed(sets, call->value[access.operand]);
    RootSpan span = {.root = place->parent};
    kernel_span(call_kernel(sets->pim, call), access.operand, call->offset[access.operand] + place->offset,
                &span.first, &span.last);
    return span;
}

bool is_used_later(AliasSets *sets, RootSpan span, int now, bool writes_only, bool prunes) {
    if (!writes_only && sets->pim->buffers.at[span.root].state) // by the next round
        return true;
    for (int *link = &sets->aliases[span.root].first_member; *link >= 0;) {
        Alias *member = &sets->aliases[*link];
        Accesses accesses = accesses_of(&sets->liveness, *link);
        if (prunes && (!accesses.count || LAST(accesses).call <= now)) {
            *link = member->next_member;
            continue;
        }
        link = &member->next_member;
        if (writes_only && member->last_write <= now)
            continue;
        for (int i = accesses.count - 1; i >= 0 && accesses.at[i].call > now; i--)
            if ((!writes_only || !accesses.at[i].operand) && spans_meet(span, span_of(sets, accesses.at[i])))
                return true;
    }
    return false;
}

void resolve_aliases(AliasSets *sets) {
    EACH (call, sets->pim->calls) {
        EACH_LOCAL (i, sets->pim, call) {
            const Alias *place = compressed(sets, call->value[i]);
            call->value[i] = place->parent;
            call->offset[i] += place->offset;
        }
    }
}
