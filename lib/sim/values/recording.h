// A tape while it is recorded: a graph of values, each with the operation that makes it. There are three
// steps, which tape_record.c runs in this order:
//
//   tape_follow.c   goes through one core at a time, and turns its addresses into values
//   tape_link.c     goes through the cores' exchanges as the chip would, and connects their values
//   tape_arrange.c  writes the operations out, and gives each value a place
#pragma once

#include "sim/values/memory.h"
#include "sim/values/segments.h"
#include "sim/values/tape.h"

// Two kinds of value leave no operation of their own.
enum {
    VALUE_JOINED = OP_NOP, // its argument numbers its first piece; they are listed from its end backwards
    VALUE_ALIAS = OP_RECV  // another name for its first source, which it gets when it is linked
};

typedef struct {
    TapeAction action;
    Elements sources[2]; // see as_argument
    int readers;         // that have yet to run
    union {
        int pass;  // once it is linked: the one that computes it
        int place; // once it is arranged
    };
} TapeValue;

typedef struct {
    Elements from;
    int length;
} Piece;

// Some products that share one pass over a matrix, and the values that can be computed once these are known.
// A pass's depth is the most passes on any way from the inputs to it, so a depth is about one layer.
typedef struct {
    int64_t rank; // its depth x 2^32 plus its number; passes run in this order
    Ints products;
    Ints followers; // every source comes before its readers
} MatrixPass;

typedef struct {
    Arena *arena;
    const Host *host;
    const Program *program;
    ARRAY(TapeValue) values; // each core's are consecutive, in the order of its program
    ARRAY(Piece) pieces;
    int *first_values; // by core, and then the end of the last core's

    // The program with nothing but its exchanges, which are the transfers that leave a core. In an ld, st,
    // send or recv, B and C are the value and offset of the local elements. A is the global address, if any.
    Program exchanges;

    ARRAY(MatrixPass) passes;          // the first has no products
    int64_t local_bytes, global_bytes; // that segments can cover
    bool has_failed;
} Recording;

static inline int add_value(Recording *self, TapeAction action, Elements first, Elements second) {
    return PUSH(self->arena, self->values, (TapeValue){action, .sources = {first, second}});
}

// An operation has a second source or an argument, never both. NO_TAPE_VALUE is at place 0, so an argument
// can pass for a source, and needs no room or branch of its own.
static inline Elements as_argument(int argument) {
    return (Elements){NO_TAPE_VALUE, argument};
}

static inline int argument_of(const TapeValue *value) {
    return value->sources[1].offset;
}

// The bytes of each element that a transfer moves.
static inline int moved_width(const Program *program, const Instruction *transfer) {
    return program->types.count ? transfer->flags : element_width(program->bits);
}

// Whether the range holds some whole elements, within a memory of `limit` bytes.
static inline bool is_location(AddressRange bytes, int width, int64_t limit) {
    return (uint64_t)bytes.start < (uint64_t)bytes.end && (uint64_t)bytes.end <= (uint64_t)limit &&
           !((bytes.start | bytes.end) & (width - 1));
}

static inline Location location_of(AddressRange bytes, int width) {
    return (Location){bytes.start, bytes.end, width >> 1};
}

// Makes one value of all the segments in the range, which then takes their place.
Elements join_segments(Recording *self, Segments *memory, Location from);

static inline Elements read_at(Recording *self, Segments *memory, Location from) {
    unsigned start = segment_start(memory, from.end - 1);
    if (start > from.start)
        return join_segments(self, memory, from);
    Elements elements = elements_in(ITEM(memory->by_start, start), from.start, from.shift);
    if (elements.value == NO_TAPE_VALUE)
        self->has_failed = true;
    return elements;
}

// Each step sets `has_failed` if the program can have no tape.
void tape_follow(Recording *self);
void tape_link(Recording *self);
void tape_arrange(Recording *self, Arena *arena, Tape *tape);
