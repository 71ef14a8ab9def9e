// Reads JSON as pimcat prints it: no spaces, and strings of printable ASCII with no escapes. Such records are
// nearly all that pimcat --pack is given, and building Jansson's tree for each takes five times as long.
#pragma once

#include "stream/schema.h"
#include "stream/unpack.h"

static inline msgpack_object integer_object(int64_t number) {
    return (msgpack_object){number < 0 ? MSGPACK_OBJECT_NEGATIVE_INTEGER : MSGPACK_OBJECT_POSITIVE_INTEGER,
                            .via.i64 = number};
}

static inline msgpack_object real_object(double number) {
    return is_packed_as_integer(number) ? integer_object((int)number)
                                        : (msgpack_object){MSGPACK_OBJECT_FLOAT64, .via.f64 = number};
}

typedef struct {
    Arena *arena;
    msgpack_zone *zone; // holds the items of the containers
    ObjectPool open;    // the items of those that have not closed yet
} PlainJsonParser;

// Parses the object at the start of `text`, which ends in a NUL. It points into the text and the
// zone. Returns the object's length, or 0 for all else: other JSON, faulty JSON, or an object
// that is cut short.
size_t plain_json_parse(PlainJsonParser *parser, const char *text, msgpack_object *object);
