// A large program is millions of small records of whole numbers, such as calls, buffers and jobs. This file
// reads them straight into their structs, several times faster than by way of msgpack-c's objects. It knows
// only the forms that record_pack writes, and gives up on all else, so it never has to explain a fault.
#include "stream/schema.h"

#include <endian.h>
#include <limits.h>

// MessagePack's first bytes. The short forms hold their length in the low bits.
enum {
    TAG_SHORT_MAP = 0x80,
    TAG_SHORT_ARRAY = 0x90,
    TAG_SHORT_TEXT = 0xa0,
    TAG_TRUE = 0xc3,
    TAG_UINT8 = 0xcc,
    TAG_UINT16 = 0xcd,
    TAG_UINT32 = 0xce,
    LONGEST_SHORT = 15,
    LONGEST_SHORT_TEXT = 31,
};

// The most bytes that one field can look at: its key, and a short array of the longest numbers.
enum { FIELD_REACH = 1 + KEY_BYTES + 1 + LONGEST_SHORT * 5 };

typedef struct {
    Arena *arena;
    const unsigned char *end;
} Scan;

// Each function below takes the place of the next byte, and returns the place after what it has read, or
// NULL.
typedef const unsigned char *Place;

static inline uint64_t word_at(const void *bytes) {
    uint64_t word;
    memcpy(&word, bytes, sizeof word);
    return le64toh(word);
}

static inline Place scan_key(Place at, const Field *field) {
    size_t length = field->key_length;
    if (length > LONGEST_SHORT_TEXT || *at != TAG_SHORT_TEXT + length)
        return NULL;
    bool is_equal = length < sizeof(uint64_t)
                        ? (word_at(at + 1) & ((1ULL << 8 * length) - 1)) == word_at(field->key)
                        : !memcmp(at + 1, field->key, length);
    return is_equal ? at + 1 + length : NULL;
}

static inline Place scan_int(Place at, int *value) {
    if (*at < TAG_SHORT_MAP) {
        *value = *at;
        return at + 1;
    }
    if (*at == TAG_UINT16) {
        *value = at[1] << 8 | at[2];
        return at + 3;
    }
    if (*at == TAG_UINT32 && at[1] <= INT_MAX >> 24) {
        *value = at[1] << 24 | at[2] << 16 | at[3] << 8 | at[4];
        return at + 5;
    }
    *value = at[1];
    return *at == TAG_UINT8 ? at + 2 : NULL;
}

static inline Place scan_true(Place at, bool *value) {
    *value = true;
    return *at == TAG_TRUE ? at + 1 : NULL;
}

// The length of a short array or map, or -1.
static inline int short_length(Place at, int tag) {
    return (*at & ~LONGEST_SHORT) == tag ? *at & LONGEST_SHORT : -1;
}

static inline Place scan_vector(Place at, const Schema *schema, const Field *field, char *record) {
    int count = short_length(at++, TAG_SHORT_ARRAY), *length = (int *)(record + field->length_offset);
    if (count < 0 || count * sizeof(int) > field->size || (shares_length(schema, field) && count != *length))
        return NULL;
    *length = count;
    for (int i = 0; at && i < count; i++)
        at = scan_int(at, (int *)(record + field->offset) + i);
    return at;
}

static Place scan_entries(const Scan *scan, Place at, const Schema *schema, char *record, int *entries);

static Place scan_list(const Scan *scan, Place at, const Schema *schema, AnyArray *list) {
    int count = short_length(at++, TAG_SHORT_ARRAY);
    if (count <= 0)
        return NULL;
    *list = (AnyArray){arena_alloc(scan->arena, count, schema->size), count, count};
    for (int i = 0; at && i < count; i++) {
        int entries = at < scan->end ? short_length(at, TAG_SHORT_MAP) : -1;
        at = entries < 0 ? NULL : scan_entries(scan, at + 1, schema, list->at + i * schema->size, &entries);
        at = entries ? NULL : at;
    }
    return at;
}

// Counts `entries` down as it reads them.
static Place scan_entries(const Scan *scan, Place at, const Schema *schema, char *record, int *entries) {
    for (const Field *field = schema->fields, *end = field + schema->count; at && field < end; field++) {
        void *member = record + field->offset;
        if (scan->end - at < FIELD_REACH)
            return NULL;
        Place value = *entries ? scan_key(at, field) : NULL;
        if (field->type == FIELD_INLINE) {
            at = scan_entries(scan, at, field->schema, member, entries);
        } else if (!value) {
            at = field->optional && field->type != FIELD_TEXT ? at : NULL;
        } else {
            --*entries;
            if (field->type == FIELD_INT)
                at = scan_int(value, member);
            else if (field->type == FIELD_VECTOR)
                at = scan_vector(value, schema, field, record);
            else if (field->type == FIELD_LIST)
                at = scan_list(scan, value, field->schema, member);
            else if (field->type == FIELD_BOOL)
                at = scan_true(value, member);
            else
                return NULL;
        }
    }
    return at;
}

size_t record_scan(Arena *arena, const Field *list, int id, void *record, const unsigned char *bytes,
                   size_t size) {
    int entries = size < FIELD_REACH ? -1 : short_length(bytes, TAG_SHORT_MAP) - 1 - list->numbered,
        stated = id;
    Place at = entries < 0 ? NULL : scan_key(bytes + 1, &kind_field);
    at = at ? scan_key(at, list) : NULL;
    if (list->numbered) {
        at = at ? scan_key(at, &id_field) : NULL;
        at = at ? scan_int(at, &stated) : NULL;
    }
    at = scan_entries(&(Scan){arena, bytes + size}, at, list->schema, record, &entries);
    return at && !entries && stated == id ? at - bytes : 0;
}
