// MessagePack maps to structs, by their schemas. The keys may come in any order, and every fault is named.
#include "stream/schema.h"

#include "base/view.h"

#include <limits.h>

const Schema shape_schema = SCHEMA(Shape, VECTOR_FIELD(Shape, size, "shape", rank));
const Schema box_schema =
    SCHEMA(Box, VECTOR_FIELD(Box, start, "start", rank), VECTOR_FIELD(Box, size, "sizes", rank));
const Schema view_schema =
    SCHEMA(View, FIELD(View, offset, "offset", FIELD_INT), VECTOR_FIELD(View, size, "sizes", rank),
           VECTOR_FIELD(View, stride, "strides", rank));

void die_in_record(const RecordPlace *place, const char *key, const char *problem) {
    die("%s: record %ld: \"%s\" %s", place->stream, place->number, key, problem);
}

typedef struct {
    Arena *arena;
    const RecordPlace *place;
    const msgpack_object_kv *entries;
    uint32_t count, next; // keys usually come in the schema's order, so the search starts at `next`
    uint64_t used;
} Unpacking;

static void expect(const Unpacking *from, const Field *field, bool condition, const char *problem) {
    if (!condition)
        die_in_record(from->place, field->key, problem);
}

static int64_t to_long(const Unpacking *from, const Field *field, const msgpack_object *value,
                       int64_t limit) {
    bool fits = value->type == MSGPACK_OBJECT_POSITIVE_INTEGER
                    ? value->via.u64 <= (uint64_t)limit
                    : value->type == MSGPACK_OBJECT_NEGATIVE_INTEGER && value->via.i64 >= -limit;
    expect(from, field, fits, "is not a whole number in range");
    return value->via.i64;
}

static double to_real(const Unpacking *from, const Field *field, const msgpack_object *value) {
    if (value->type == MSGPACK_OBJECT_FLOAT32 || value->type == MSGPACK_OBJECT_FLOAT64)
        return value->via.f64;
    return (double)to_long(from, field, value, INT64_MAX);
}

static int to_choice(const Unpacking *from, const Field *field, const msgpack_object *value) {
    const char *problem = "must be one of";
    for (int i = 0; field->names[i]; i++)
        if (object_is_text(value, field->names[i], strlen(field->names[i])))
            return i;
    for (int i = 0; field->names[i]; i++)
        problem = arena_printf(from->arena, "%s%s %s", problem, i ? "," : "", field->names[i]);
    die_in_record(from->place, field->key, problem);
}

static void unpack_map(const Unpacking *from, const Field *field, void *record, const msgpack_object *value) {
    expect(from, field, value->type == MSGPACK_OBJECT_MAP, "is not a map");
    record_unpack(from->arena, field->schema, record, value->via.map.ptr, value->via.map.size, from->place);
}

static void unpack_array(const Unpacking *from, const Field *field, char *record, const msgpack_object *value,
                         bool has_length) {
    expect(from, field, value->type == MSGPACK_OBJECT_ARRAY, "is not an array");
    int count = (int)value->via.array.size;
    char *items = record + field->offset;
    size_t size = field->type == FIELD_LIST    ? field->schema->size
                  : field->type == FIELD_REALS ? sizeof(double)
                                               : sizeof(int);
    if (field->type == FIELD_VECTOR) {
        int *length = (int *)(record + field->length_offset);
        expect(from, field, count * size <= field->size, "is too long");
        expect(from, field, !has_length || *length == count, "differs in length from the array before it");
        *length = count;
    } else {
        AnyArray *array = (AnyArray *)items;
        items = count ? arena_alloc(from->arena, count, size) : NULL;
        *array = (AnyArray){items, count, count};
    }
    for (int i = 0; i < count; i++) {
        const msgpack_object *item = &value->via.array.ptr[i];
        if (field->type == FIELD_LIST)
            unpack_map(from, field, items + i * size, item);
        else if (field->type == FIELD_REALS)
            ((double *)items)[i] = to_real(from, field, item);
        else
            ((int *)items)[i] = (int)to_long(from, field, item, INT_MAX);
    }
}

static void unpack_value(const Unpacking *from, const Schema *schema, const Field *field, char *record,
                         const msgpack_object *value) {
    void *member = record + field->offset;
    switch (field->type) {
    case FIELD_INT:
        *(int *)member = (int)to_long(from, field, value, INT_MAX);
        break;
    case FIELD_LONG:
        *(int64_t *)member = to_long(from, field, value, INT64_MAX);
        break;
    case FIELD_BOOL:
        expect(from, field, value->type == MSGPACK_OBJECT_BOOLEAN, "is not true or false");
        *(bool *)member = value->via.boolean;
        break;
    case FIELD_REAL:
        *(double *)member = to_real(from, field, value);
        break;
    case FIELD_TEXT:
        expect(from, field, value->type == MSGPACK_OBJECT_STR, "is not a string");
        *(char **)member = arena_copy(from->arena, value->via.str.ptr, value->via.str.size);
        break;
    case FIELD_CHOICE:
        *(int *)member = to_choice(from, field, value);
        break;
    case FIELD_RECORD:
        unpack_map(from, field, member, value);
        break;
    default:
        unpack_array(from, field, record, value, shares_length(schema, field));
    }
}

static const msgpack_object *take_entry(Unpacking *from, const Field *field) {
    for (uint32_t tried = 0, at = from->next; tried < from->count; tried++, at++) {
        at = at < from->count ? at : 0;
        const msgpack_object *key = &from->entries[at].key;
        if (object_is_text(key, field->key, field->key_length)) {
            from->used |= 1ULL << at;
            from->next = at + 1;
            return &from->entries[at].val;
        }
    }
    return NULL;
}

static void unpack_entries(Unpacking *from, const Schema *schema, char *record, bool optional) {
    for (const Field *field = schema->fields; field < schema->fields + schema->count; field++) {
        if (field->type == FIELD_INLINE) {
            unpack_entries(from, field->schema, record + field->offset, optional || field->optional);
            continue;
        }
        const msgpack_object *value = take_entry(from, field);
        expect(from, field, value || optional || field->optional, "is missing");
        if (value)
            unpack_value(from, schema, field, record, value);
        else if (field->type == FIELD_TEXT)
            *(const char **)(record + field->offset) = "";
    }
}

void record_unpack(Arena *arena, const Schema *schema, void *record, const msgpack_object_kv *entries,
                   uint32_t count, const RecordPlace *place) {
    REQUIRE(count <= 64, "%s: record %ld has a map of more than 64 keys", place->stream, place->number);
    Unpacking from = {.arena = arena, .place = place, .entries = entries, .count = count};
    unpack_entries(&from, schema, record, false);
    for (uint32_t i = 0; i < count; i++) {
        const msgpack_object *key = &entries[i].key;
        if (from.used >> i & 1)
            continue;
        bool named = key->type == MSGPACK_OBJECT_STR;
        die_in_record(place, named ? arena_copy(arena, key->via.str.ptr, key->via.str.size) : "?",
                      "is an unknown or repeated key");
    }
}
