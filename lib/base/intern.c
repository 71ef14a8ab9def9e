// Open addressing over XXH3, with the keys end to end in one array.
#include "base/intern.h"

#include <string.h>
#define XXH_INLINE_ALL // most keys are so short that a call would take longer than the hash
#include <xxhash.h>

static InternSlot *probe(const Interner *interner, uint32_t hash, const void *key, size_t bytes) {
    for (uint32_t at = hash;; at++) {
        InternSlot *slot = &interner->slots[at & interner->mask];
        if (!slot->successor)
            return slot;
        if (slot->hash != hash)
            continue;
        const int *end = &interner->ends.at[slot->successor];
        if ((size_t)(end[0] - end[-1]) == bytes && !memcmp(interner->keys.at + end[-1], key, bytes))
            return slot;
    }
}

static void enlarge(Interner *interner) {
    InternSlot *old = interner->slots;
    uint32_t old_size = old ? interner->mask + 1 : 0, size = old ? 4 * old_size : 64;
    interner->slots = NEW(interner->arena, InternSlot, size);
    interner->mask = size - 1;
    for (uint32_t i = 0; i < old_size; i++) {
        uint32_t at = old[i].hash;
        while (old[i].successor && interner->slots[at & interner->mask].successor)
            at++;
        if (old[i].successor)
            interner->slots[at & interner->mask] = old[i];
    }
    arena_release(old);
    if (!old_size)
        PUSH(interner->arena, interner->ends, 0);
}

int intern(Interner *interner, const void *key, size_t bytes) {
    if (!interner->slots || (uint32_t)interner->count > interner->mask / 2)
        enlarge(interner);
    uint32_t hash = (uint32_t)XXH3_64bits(key, bytes);
    InternSlot *slot = probe(interner, hash, key, bytes);
    if (!slot->successor) {
        RESERVE(interner->arena, interner->keys, bytes + 1);
        memcpy(interner->keys.at + interner->keys.count, key, bytes);
        interner->keys.count += (int)bytes;
        PUSH(interner->arena, interner->ends, interner->keys.count);
        *slot = (InternSlot){hash, ++interner->count};
    }
    return slot->successor - 1;
}

int intern_find(const Interner *interner, const void *key, size_t bytes) {
    return interner->slots ? probe(interner, (uint32_t)XXH3_64bits(key, bytes), key, bytes)->successor - 1
                           : -1;
}
