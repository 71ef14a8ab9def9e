// Values that share a buffer form a tree, whose root lists them all.
#include "memory/alias_sets.h"

Sharing sharing_new(Arena *arena, Pim *pim) {
    Sharing sharing = {pim, NEW(arena, Access, (size_t)pim->calls.count * MAX_OPERANDS),
                       NEW(arena, Tenancy, pim->buffers.count)};
    EACH (call, pim->calls)
        for (int i = 0; i < call->operands; i++)
            if (!is_global(call_kernel(pim, call)->op, i))
                sharing.values[call->buffer[i]].accesses++;
    for (int value = 0, next = 0; value < pim->buffers.count; value++) {
        int accesses = sharing.values[value].accesses;
        sharing.values[value] =
            (Tenancy){.first_access = next, .host = value, .first_guest = value, .next_guest = -1};
        next += accesses;
    }
    for (int at = 0; at < pim->calls.count; at++) {
        const Call *call = &pim->calls.at[at];
        for (int i = 0; i < call->operands; i++) {
            if (is_global(call_kernel(pim, call)->op, i))
                continue;
            Tenancy *value = &sharing.values[call->buffer[i]];
            sharing.accesses[value->first_access + value->accesses++] = (Access){at, i};
            value->last_write = i ? value->last_write : at;
        }
    }
    return sharing;
}

// Also points `value` straight at its root.
static const Tenancy *settled(Sharing *sharing, int value) {
    Tenancy *tenancy = &sharing->values[value];
    for (const Tenancy *host; (host = &sharing->values[tenancy->host])->host != tenancy->host;) {
        tenancy->offset += host->offset;
        tenancy->host = host->host;
    }
    return tenancy;
}

void move_in(Sharing *sharing, int guest, int host, int offset) {
    const Tenancy *place = settled(sharing, host);
    Tenancy *root = &sharing->values[place->host], *mover = &sharing->values[guest];
    mover->offset = offset + place->offset;
    mover->host = place->host;
    int *end = &mover->first_guest;
    while (*end >= 0)
        end = &sharing->values[*end].next_guest;
    *end = root->first_guest;
    root->first_guest = mover->first_guest;
    root->has_guests = true;
}

Extent extent_of(Sharing *sharing, Access access) {
    const Call *call = &sharing->pim->calls.at[access.call];
    const Tenancy *place = settled(sharing, call->buffer[access.operand]);
    Extent extent = {.root = place->host};
    kernel_span(call_kernel(sharing->pim, call), access.operand, call->offset[access.operand] + place->offset,
                &extent.first, &extent.last);
    return extent;
}

bool is_used_later(Sharing *sharing, Extent extent, int now, bool writes_only, bool forgets) {
    for (int *link = &sharing->values[extent.root].first_guest; *link >= 0;) {
        Tenancy *guest = &sharing->values[*link];
        const Access *first = &sharing->accesses[guest->first_access], *access = first + guest->accesses;
        if (forgets && (!guest->accesses || access[-1].call <= now)) {
            *link = guest->next_guest;
            continue;
        }
        link = &guest->next_guest;
        if (writes_only && guest->last_write <= now)
            continue;
        while (access-- > first && access->call > now)
            if ((!writes_only || !access->operand) && extents_meet(extent, extent_of(sharing, *access)))
                return true;
    }
    return false;
}

void resolve_hosts(Sharing *sharing) {
    EACH (call, sharing->pim->calls) {
        for (int i = 0; i < call->operands; i++) {
            if (is_global(call_kernel(sharing->pim, call)->op, i))
                continue;
            const Tenancy *place = settled(sharing, call->buffer[i]);
            call->buffer[i] = place->host;
            call->offset[i] += place->offset;
        }
    }
}
