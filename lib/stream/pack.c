// Structs to MessagePack maps, by their schemas.
#include "stream/schema.h"

enum { LONGEST_HEAD = 9 }; // the bytes of a number, or of the header of a string, array or map

// Where the next byte goes. Room is made once for each field, so that packing a value checks nothing.
typedef struct {
    msgpack_sbuffer *buffer;
    char *at;
} Cursor;

static __attribute__((noinline)) char *enlarge(msgpack_sbuffer *buffer, size_t used, size_t more) {
    buffer->alloc = 2 * (used + more);
    char *data = realloc(buffer->data, buffer->alloc);
    REQUIRE(data, "out of memory: %zu bytes", buffer->alloc);
    buffer->data = data;
    return data + used;
}

static inline void make_room(Cursor *out, size_t bytes) {
    size_t used = out->at - out->buffer->data;
    if (used + bytes > out->buffer->alloc)
        out->at = enlarge(out->buffer, used, bytes);
}

static inline int put(void *cursor, const char *bytes, size_t size) {
    Cursor *out = cursor;
    memcpy(out->at, bytes, size);
    out->at += size;
    return 0;
}

// A packer made on the spot, so that the compiler sees its callback and inlines it.
#define INTO(cursor) (&(msgpack_packer){cursor, put})

static inline void pack_key(Cursor *out, const Field *field) {
    make_room(out, LONGEST_HEAD + KEY_BYTES + LONGEST_HEAD);
    msgpack_pack_str(INTO(out), (uint8_t)field->key_length);
    memcpy(out->at, field->key, KEY_BYTES);
    out->at += field->key_length;
}

static inline void pack_text(Cursor *out, const char *text) {
    size_t length = text ? strlen(text) : 0;
    make_room(out, LONGEST_HEAD + length);
    msgpack_pack_str_with_body(INTO(out), text ? text : "", length);
}

static inline void pack_ints(Cursor *out, const int *values, int count) {
    make_room(out, (1 + (size_t)count) * LONGEST_HEAD);
    msgpack_pack_array(INTO(out), count);
    for (int i = 0; i < count; i++)
        msgpack_pack_int(INTO(out), values[i]);
}

static inline void pack_real(Cursor *out, double value) {
    make_room(out, LONGEST_HEAD);
    if (is_packed_as_integer(value))
        msgpack_pack_int(INTO(out), (int)value);
    else
        msgpack_pack_double(INTO(out), value);
}

// These two take and return the cursor by value, which lets it stay in registers.
static Cursor pack_map(Cursor cursor, const Schema *schema, const char *record, const Field *kind, int id);
static Cursor pack_entries(Cursor cursor, const Schema *schema, const char *record, int *count);

static inline void pack_value(Cursor *out, const Field *field, const char *record) {
    const void *member = record + field->offset;
    const AnyArray *array = member;
    switch (field->type) {
    case FIELD_INT:
        msgpack_pack_int(INTO(out), *(const int *)member);
        break;
    case FIELD_LONG:
        msgpack_pack_int64(INTO(out), *(const int64_t *)member);
        break;
    case FIELD_BOOL:
        if (*(const bool *)member)
            msgpack_pack_true(INTO(out));
        else
            msgpack_pack_false(INTO(out));
        break;
    case FIELD_REAL:
        pack_real(out, *(const double *)member);
        break;
    case FIELD_TEXT:
        pack_text(out, *(const char *const *)member);
        break;
    case FIELD_CHOICE:
        pack_text(out, field->names[*(const int *)member]);
        break;
    case FIELD_VECTOR:
        pack_ints(out, member, *(const int *)(record + field->length_offset));
        break;
    case FIELD_INTS:
        pack_ints(out, ((const Ints *)member)->at, array->count);
        break;
    case FIELD_REALS:
        msgpack_pack_array(INTO(out), array->count);
        EACH (value, *(const Reals *)member)
            pack_real(out, *value);
        break;
    case FIELD_LIST:
        msgpack_pack_array(INTO(out), array->count);
        for (int i = 0; i < array->count; i++)
            *out = pack_map(*out, field->schema, array->at + i * field->schema->size, NULL, -1);
        break;
    default:
        *out = pack_map(*out, field->schema, member, NULL, -1);
    }
}

static inline bool is_empty(const Field *field, const char *member) {
    if (field->type == FIELD_INT)
        return !*(const int *)member;
    if (field->type == FIELD_LIST || field->type == FIELD_INTS || field->type == FIELD_REALS)
        return !((const AnyArray *)member)->count;
    if (field->type == FIELD_TEXT)
        return !*(char *const *)member || !**(char *const *)member;
    int any = 0;
    if (field->type == FIELD_VECTOR)
        for (size_t i = 0; i < field->size / sizeof(int); i++)
            any |= ((const int *)member)[i];
    else
        for (size_t i = 0; i < field->size; i++)
            any |= member[i];
    return !any;
}

// Adds their number to `count`.
static __attribute__((flatten)) Cursor pack_entries(Cursor cursor, const Schema *schema, const char *record,
                                                    int *count) {
    for (const Field *field = schema->fields, *end = field + schema->count; field < end; field++) {
        if (field->optional && is_empty(field, record + field->offset))
            continue;
        if (field->type == FIELD_INLINE) {
            cursor = pack_entries(cursor, field->schema, record + field->offset, count);
        } else {
            pack_key(&cursor, field);
            pack_value(&cursor, field, record);
            ++*count;
        }
    }
    return cursor;
}

// Counting the entries first would mean a second pass over the fields. So a map starts with a header of one
// byte, and its entries are moved if there turn out to be too many for that.
static __attribute__((flatten)) Cursor pack_map(Cursor cursor, const Schema *schema, const char *record,
                                                const Field *kind, int id) {
    enum { LONGEST_SHORT_MAP = 15, LONGER_BY = 2 };
    make_room(&cursor, 1);
    size_t start = cursor.at++ - cursor.buffer->data;
    int count = !!kind + (id >= 0);
    if (kind) {
        pack_key(&cursor, &kind_field);
        pack_key(&cursor, kind);
    }
    if (id >= 0) {
        pack_key(&cursor, &id_field);
        msgpack_pack_int(INTO(&cursor), id);
    }
    cursor = pack_entries(cursor, schema, record, &count);
    if (count > LONGEST_SHORT_MAP) {
        make_room(&cursor, LONGER_BY);
        char *entries = cursor.buffer->data + start + 1;
        memmove(entries + LONGER_BY, entries, cursor.at - entries);
        cursor.at += LONGER_BY;
    }
    Cursor header = {cursor.buffer, cursor.buffer->data + start};
    msgpack_pack_map(INTO(&header), count);
    return cursor;
}

void record_pack(msgpack_sbuffer *out, const Schema *schema, const void *record, const Field *kind, int id) {
    Cursor cursor = {out, out->data ? out->data + out->size : enlarge(out, 0, 1)};
    cursor = pack_map(cursor, schema, record, kind, id);
    out->size = cursor.at - out->data;
}
