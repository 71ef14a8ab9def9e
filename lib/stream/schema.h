// A record kind is declared once, as a table of its struct's fields. The codec follows from it.
#pragma once

#include "base/arena.h"

#include <limits.h>
#include <math.h>
#include <msgpack.h>
#include <stdbool.h>

typedef enum {
    FIELD_INT,
    FIELD_LONG, // int64_t
    FIELD_BOOL,
    FIELD_REAL,   // double
    FIELD_TEXT,   // const char *, never NULL once read
    FIELD_CHOICE, // an int or enum, written by name
    FIELD_VECTOR, // int[capacity], whose length is another member; vectors that share it must agree
    FIELD_INTS,   // Ints
    FIELD_REALS,  // Reals
    FIELD_RECORD, // a struct, as a nested map
    FIELD_LIST,   // an ARRAY of structs
    FIELD_INLINE, // a struct whose fields count as this record's own
} FieldType;

typedef struct Schema Schema;

enum { KEY_BYTES = 48 };

typedef struct {
    char key[KEY_BYTES]; // padded, so that it can be copied and compared in whole words
    size_t key_length;
    FieldType type;
    size_t offset, size;
    const Schema *schema;
    const char *const *names; // ends with NULL
    size_t length_offset;
    bool optional; // left out when it is zero or empty
    bool numbered; // in a document: the list's records carry their position as "id"
} Field;

struct Schema {
    size_t size;
    int count;
    const Field *fields;
};

#define FIELD(Struct, member, name, ...)                                                   \
    {                                                                                      \
        .key = {name}, .key_length = sizeof(name) - 1, .offset = offsetof(Struct, member), \
        .size = sizeof(__typeof__(((Struct *)0)->member)), .type = __VA_ARGS__             \
    }
#define VECTOR_FIELD(Struct, member, name, length) \
    FIELD(Struct, member, name, FIELD_VECTOR, .length_offset = offsetof(Struct, length))
// Includes the fields of another schema of the same struct.
#define WHOLE_FIELD(Struct, other) \
    { .key = "", .type = FIELD_INLINE, .size = sizeof(Struct), .schema = &(other) }
#define SCHEMA(Struct, ...)                                                                     \
    {                                                                                           \
        sizeof(Struct), sizeof((const Field[]){__VA_ARGS__}) / sizeof(Field), (const Field[]) { \
            __VA_ARGS__                                                                         \
        }                                                                                       \
    }

extern const Schema shape_schema, box_schema, view_schema;

// The two keys that a document's records have beside their own.
static const Field kind_field = {.key = "is", .key_length = 2}, id_field = {.key = "id", .key_length = 2};

// What a FIELD_LIST, FIELD_INTS or FIELD_REALS member is, whatever its items.
typedef ARRAY(char) AnyArray;

// Whether a vector must be as long as the one before it.
static inline bool shares_length(const Schema *schema, const Field *field) {
    return field > schema->fields && field[-1].type == FIELD_VECTOR &&
           field[-1].length_offset == field->length_offset;
}

// A real such as 128.0 is, because that is shorter.
static inline bool is_packed_as_integer(double real) {
    return fabs(real) <= INT_MAX && real == (int)real && (real != 0 || !signbit(real));
}

// Packs a map: "is" and "id" first, unless `kind` is NULL or `id` negative, then the fields.
void record_pack(msgpack_sbuffer *out, const Schema *schema, const void *record, const Field *kind, int id);

// The reverse of record_pack, for a list's record of whole numbers whose keys are in the schema's order. It
// fills a zeroed struct, and returns how many bytes it took. It returns 0 for any other record, for a faulty
// one, and for one that ends near the end of the bytes.
size_t record_scan(Arena *arena, const Field *list, int id, void *record, const unsigned char *bytes,
                   size_t size);

// Where a record is, for errors.
typedef struct {
    const char *stream;
    long number;
} RecordPlace;

// Fills a zeroed struct from map entries. Unknown keys are errors, and so are missing ones that
// are not optional.
void record_unpack(Arena *arena, const Schema *schema, void *record, const msgpack_object_kv *entries,
                   uint32_t count, const RecordPlace *place);

_Noreturn void die_in_record(const RecordPlace *place, const char *key, const char *problem);

static inline bool object_is_text(const msgpack_object *object, const char *text, size_t length) {
    if (object->type != MSGPACK_OBJECT_STR || object->via.str.size != length)
        return false;
    // Keys are a few bytes long, so a call of memcmp would cost more than the comparison.
    while (length && object->via.str.ptr[length - 1] == text[length - 1])
        length--;
    return !length;
}
