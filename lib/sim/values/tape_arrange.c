// The products of one depth do not depend on each other, so each takes along the next few of its matrix. A
// value's room goes to the next value of its size as soon as it is dead, and so is mostly still in the cache.
#include "sim/values/tape.h"

#include "base/number.h"

enum { LINE_FLOATS = 16, SIZE_CLASSES = 32, MOST_FLOATS = 1 << 28 };

typedef struct {
    Arena *arena, *scratch;
    Tape *tape;
    TapeValue *values;
    TapeOperation **waiting;        // per matrix: its first product of this depth that has no place yet
    Ints free_places[SIZE_CLASSES]; // of LINE_FLOATS << class floats
} Arranger;

static inline int size_class(int size) {
    return size <= LINE_FLOATS ? 0 : 32 - __builtin_clz((size - 1) / LINE_FLOATS);
}

static inline void take_room(Arranger *self, TapeValue *value) {
    int class = size_class(value->size);
    Ints *places = &self->free_places[class];
    if (places->count) {
        value->place = ITEM(*places, --places->count);
        return;
    }
    value->place = (int)MIN(self->tape->floats, MOST_FLOATS);
    self->tape->floats += (int64_t)LINE_FLOATS << class;
}

static inline void place_operands(Arranger *self, TapeOperation *operation) {
    TapeValue *result = &self->values[operation->values[RESULT]];
    if (result->place == NO_PLACE)
        take_room(self, result);
    for (int i = 0; i < TAPE_OPERANDS; i++)
        operation->places[i] += self->values[operation->values[i]].place;
}

static inline void release_sources(Arranger *self, const TapeOperation *operation) {
    for (int i = FIRST_SOURCE; i < TAPE_OPERANDS; i++) {
        TapeValue *value = &self->values[operation->values[i]];
        if (!--value->readers)
            PUSH(self->scratch, self->free_places[size_class(value->size)], value->place);
    }
}

// Places the first few of a matrix's products, and returns the rest. They run at once, so no source is
// released before all results have their room.
static TapeOperation *place_products(Arranger *self, TapeOperation *first) {
    TapeOperations *products = &self->tape->products;
    TapeOperation *rest = first;
    for (; rest && first->together < MOST_TOGETHER; rest = rest->next ? rest + rest->next : NULL) {
        place_operands(self, rest);
        PUSH(self->arena, *products, *rest);
        first->together++;
    }
    first->first_product = products->count - first->together;
    for (int i = first->first_product; i < products->count; i++)
        release_sources(self, &ITEM(*products, i));
    return rest;
}

static void arrange_depth(Arranger *self, TapeOperations operations) {
    enum { AHEAD = 12 };
    for (int at = operations.count - 1; at >= 0; at--) {
        TapeOperation *operation = &operations.at[at];
        if (operation->op != OP_MVMUL)
            continue;
        TapeOperation **waiting = &self->waiting[operation->argument];
        operation->next = *waiting ? (int)(*waiting - operation) : 0;
        *waiting = operation;
    }
    for (int at = 0; at < operations.count; at++) {
        TapeOperation *operation = &operations.at[at];
        const int *soon = operations.at[MIN(at + AHEAD, operations.count - 1)].values;
        __builtin_prefetch(&self->values[soon[RESULT]]);
        __builtin_prefetch(&self->values[soon[FIRST_SOURCE]]);
        if (operation->op != OP_MVMUL) {
            place_operands(self, operation);
            release_sources(self, operation);
        } else if (self->waiting[operation->argument] == operation) {
            self->waiting[operation->argument] = place_products(self, operation);
        }
    }
}

bool tape_arrange(Arena *arena, Tape *tape, TapeValue *values, int matrices) {
    Arena *scratch = arena_new(NULL);
    Arranger self = {arena, scratch, tape, values, .waiting = NEW(scratch, TapeOperation *, matrices)};
    values[NO_TAPE_VALUE] = (TapeValue){.readers = INT_MAX};
    EACH (operations, tape->depths)
        arrange_depth(&self, *operations);
    arena_free(scratch);
    return tape->floats < MOST_FLOATS;
}
