// Writes the passes out in order. A value's room goes to the next value of its size as soon as it is dead,
// and so is mostly still in the cache.
#include "sim/values/recording.h"

enum { LINE_FLOATS = 16, SIZE_CLASSES = 32, MOST_FLOATS = 1 << 28 };

typedef struct {
    Recording *recording;
    TapeValue *values;
    Tape *tape;
    Ints free_places[SIZE_CLASSES]; // of LINE_FLOATS << class floats
} Arranger;

static inline int size_class(const TapeValue *value) {
    return 31 - __builtin_clz((action_results(value->action) - 1U) / LINE_FLOATS * 2 + 1);
}

static inline void take_room(Arranger *self, TapeValue *value) {
    int class = size_class(value);
    Ints *places = &self->free_places[class];
    if (places->count) {
        value->place = ITEM(*places, --places->count);
        return;
    }
    value->place = (int)MIN(self->tape->floats, MOST_FLOATS);
    self->tape->floats += (int64_t)LINE_FLOATS << class;
}

static inline void free_room(Arranger *self, const TapeValue *value) {
    PUSH(self->recording->arena, self->free_places[size_class(value)], value->place);
}

static inline void release(Arranger *self, Elements source) {
    TapeValue *value = &self->values[source.value];
    if (!--value->readers)
        free_room(self, value);
}

static inline int place_of(const Arranger *self, Elements elements) {
    return self->values[elements.value].place + elements.offset;
}

static inline void write_out(Arranger *self, TapeOperation operation) {
    self->tape->operations.at[self->tape->operations.count++] = operation;
}

static inline void arrange_single(Arranger *self, TapeValue *value) {
    take_room(self, value);
    write_out(self, (TapeOperation){value->action, value->place, place_of(self, value->sources[0]),
                                    place_of(self, value->sources[1])});
    release(self, value->sources[0]);
    release(self, value->sources[1]);
    if (!value->readers) // such as a store
        free_room(self, value);
}

static inline void arrange_joined(Arranger *self, TapeValue *value) {
    take_room(self, value);
    const Piece *piece = &ITEM(self->recording->pieces, argument_of(value));
    for (int left = value->action.length; left; piece++) {
        left -= piece->length;
        write_out(self, (TapeOperation){{OP_LMV, .length = piece->length},
                                        value->place + left,
                                        .first = place_of(self, piece->from)});
        release(self, piece->from);
    }
}

// They run at once, so no source is released before all results have their room.
static void arrange_products(Arranger *self, Ints products) {
    EACH (number, products)
        __builtin_prefetch(&self->values[*number]);
    EACH (number, products) {
        TapeValue *value = &self->values[*number];
        take_room(self, value);
        TapeOperation product = {value->action, value->place, place_of(self, value->sources[0]),
                                 argument_of(value)};
        product.action.length = (int)(products.at + products.count - number);
        write_out(self, product);
    }
    EACH (number, products)
        release(self, self->values[*number].sources[0]);
}

// The values of a pass lie all over memory. Each is fetched early, and a little later what it refers to.
static inline __attribute__((always_inline)) void prefetch_values(const Arranger *self, Ints numbers,
                                                                  int at) {
    enum { AHEAD = 12 };
    const TapeValue *later = &self->values[numbers.at[MIN(at + 2 * AHEAD, numbers.count - 1)]],
                    *soon = &self->values[numbers.at[MIN(at + AHEAD, numbers.count - 1)]];
    __builtin_prefetch(later);
    __builtin_prefetch(&later->place); // it may lie in the next line
    __builtin_prefetch(&self->values[soon->sources[0].value].readers);
    __builtin_prefetch(&self->values[soon->sources[1].value].readers);
    __builtin_prefetch(&self->recording->pieces.at[argument_of(soon) & -(soon->action.op == VALUE_JOINED)]);
}

static void arrange_followers(Arranger *self, Ints numbers) {
    for (int at = 0; at < numbers.count; at++) {
        prefetch_values(self, numbers, at);
        TapeValue *value = &self->values[numbers.at[at]];
        if (value->action.op == VALUE_JOINED)
            arrange_joined(self, value);
        else
            arrange_single(self, value);
    }
}

static int by_rank(const void *a, const void *b) {
    return COMPARE(((const MatrixPass *)a)->rank, ((const MatrixPass *)b)->rank);
}

void tape_arrange(Recording *self, Arena *arena, Tape *tape) {
    Arranger arranger = {self, self->values.at, .tape = tape};
    RESERVE(arena, tape->operations, self->values.count + self->pieces.count);
    ITEM(self->values, NO_TAPE_VALUE).readers = INT_MAX;
    SORT(self->passes, by_rank);
    EACH (pass, self->passes) {
        arrange_products(&arranger, pass->products);
        arrange_followers(&arranger, pass->followers);
    }
    self->has_failed |= tape->floats >= MOST_FLOATS;
}
