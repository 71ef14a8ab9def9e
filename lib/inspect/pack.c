// Packs JSON Lines into a stream, one record at a time. Records may also span lines, as jq prints them.
#include "base/json.h"
#include "base/number.h"
#include "inspect/jsonl.h"
#include "inspect/plain_json.h"

#include <ctype.h>
#include <math.h>

enum { MAX_DEPTH = 24, MAX_VALUES = 1 << 22, MAX_RECORD_TEXT = 4 * MAX_RECORD_BYTES, READ_BYTES = 1 << 16 };

typedef struct {
    Arena *arena;
    Writer *writer;
    RecordPlace place;
    bool ended;
    msgpack_zone *zone; // for the record being packed
    FILE *in;
    ARRAY(char) text; // read so far, and then a NUL; what lies before `start` is packed
    int start;
    bool all_reals; // the record's integers were read as reals
} Packer;

#define EXPECT(packer, condition, problem) \
    REQUIRE(condition, "%s: record %ld %s", (packer)->place.stream, (packer)->place.number, problem)

static void *record_alloc(const Packer *packer, size_t bytes) {
    void *memory = msgpack_zone_malloc(packer->zone, bytes + 1);
    REQUIRE(memory, "out of memory");
    return memory;
}

static double number_of(const Packer *packer, const msgpack_object *value) {
    if (value->type == MSGPACK_OBJECT_FLOAT64)
        return value->via.f64;
    if (value->type != MSGPACK_OBJECT_POSITIVE_INTEGER && value->type != MSGPACK_OBJECT_NEGATIVE_INTEGER)
        die_in_record(&packer->place, "floats", "holds something that is no number");
    return (double)value->via.i64;
}

static void take_floats(const Packer *packer, msgpack_object_array array, Chunk *chunk) {
    chunk->size = array.size * sizeof(float);
    float *floats = record_alloc(packer, chunk->size);
    for (uint32_t i = 0; i < array.size; i++) {
        floats[i] = (float)number_of(packer, &array.ptr[i]);
        if (!isfinite(floats[i]))
            die_in_record(&packer->place, "floats", "holds a number that is too large for a float32");
    }
    chunk->bytes = floats;
}

static int hex_digit(const Packer *packer, unsigned char digit) {
    if (!isxdigit(digit))
        die_in_record(&packer->place, "hex", "is not pairs of hexadecimal digits");
    return isdigit(digit) ? digit - '0' : tolower(digit) - 'a' + 10;
}

static void take_hex(const Packer *packer, msgpack_object_str text, Chunk *chunk) {
    chunk->size = (text.size + 1) / 2; // an odd length runs into the closing quote or NUL
    unsigned char *bytes = record_alloc(packer, chunk->size);
    for (size_t i = 0; i < chunk->size; i++)
        bytes[i] = hex_digit(packer, text.ptr[2 * i]) << 4 | hex_digit(packer, text.ptr[2 * i + 1]);
    chunk->bytes = bytes;
}

static void pack_data(const Packer *packer, const msgpack_object *record) {
    Chunk chunk = chunk_position(record, &packer->place);
    msgpack_object floats = record_value(record, "floats"), hex = record_value(record, "hex");
    EXPECT(packer,
           record->via.map.size == 4 &&
               (floats.type == MSGPACK_OBJECT_ARRAY || hex.type == MSGPACK_OBJECT_STR),
           "must have just \"is\", \"of\", \"offset\", and \"floats\" or \"hex\"");
    if (floats.type == MSGPACK_OBJECT_ARRAY)
        take_floats(packer, floats.via.array, &chunk);
    else
        take_hex(packer, hex.via.str, &chunk);
    write_chunk(packer->writer, &chunk);
}

static void pack_record(Packer *packer, const msgpack_object *record) {
    EXPECT(packer, record->type == MSGPACK_OBJECT_MAP, "is not a JSON object");
    EXPECT(packer, !packer->ended, "comes after the end record");
    EXPECT(packer, packer->place.number > 1 || record_is(record, "pimutils"),
           "is not the header, {\"is\":\"pimutils\",...}");
    if (record_is(record, "end"))
        packer->ended = true; // written last, so that a failure leaves no whole stream
    else if (record_is(record, "data"))
        pack_data(packer, record);
    else
        msgpack_pack_object(writer_packer(packer->writer), *record);
    msgpack_zone_clear(packer->zone);
    packer->place.number++;
}

static msgpack_object from_real(const Packer *packer, double number) {
    bool was_integer = packer->all_reals && number != 0 && fabs(number) <= 0x1p53 && number == floor(number);
    return was_integer ? integer_object((int64_t)number) : real_object(number);
}

static msgpack_object from_text(const char *text, size_t length) {
    return (msgpack_object){MSGPACK_OBJECT_STR, .via.str = {length, text}};
}

// The result points into the tree's strings.
static msgpack_object from_json(const Packer *packer, json_t *value) {
    if (json_is_array(value)) {
        size_t count = json_array_size(value);
        msgpack_object *items = record_alloc(packer, count * sizeof *items);
        for (size_t i = 0; i < count; i++)
            items[i] = from_json(packer, json_array_get(value, i));
        return (msgpack_object){MSGPACK_OBJECT_ARRAY, .via.array = {count, items}};
    }
    if (json_is_object(value)) {
        msgpack_object_kv *entries = record_alloc(packer, json_object_size(value) * sizeof *entries);
        uint32_t count = 0;
        for (void *at = json_object_iter(value); at; at = json_object_iter_next(value, at)) {
            const char *key = json_object_iter_key(at);
            entries[count++] = (msgpack_object_kv){from_text(key, strlen(key)),
                                                   from_json(packer, json_object_iter_value(at))};
        }
        return (msgpack_object){MSGPACK_OBJECT_MAP, .via.map = {count, entries}};
    }
    if (json_is_string(value))
        return from_text(json_string_value(value), json_string_length(value));
    if (json_is_integer(value))
        return integer_object(json_integer_value(value));
    if (json_is_real(value))
        return from_real(packer, json_real_value(value));
    return (msgpack_object){json_is_null(value) ? MSGPACK_OBJECT_NIL : MSGPACK_OBJECT_BOOLEAN,
                            .via.boolean = json_is_true(value)};
}

// Whether `length` bytes of the next record are at hand, after reading more if they were not.
static bool has_text(Packer *packer, int length) {
    if (packer->start + length > packer->text.count) {
        packer->text.count -= packer->start;
        RESERVE(packer->arena, packer->text, READ_BYTES + 1);
        if (packer->start)
            memmove(packer->text.at, packer->text.at + packer->start, packer->text.count);
        packer->start = 0;
        packer->text.count += (int)fread(packer->text.at + packer->text.count, 1, READ_BYTES, packer->in);
        packer->text.at[packer->text.count] = '\0';
        if (ferror(packer->in))
            die_errno("%s", packer->place.stream);
    }
    return packer->start + length <= packer->text.count;
}

// Finds where the next record's brackets close. Jansson reads a whole record into a tree, so its size is
// checked here first. Returns the length of its text.
static int measure_record(Packer *packer) {
    int length = 0, depth = 0, commas = 0;
    bool in_string = false, escaped = false;
    while (has_text(packer, length + 1)) {
        char character = packer->text.at[packer->start + length++];
        EXPECT(packer, length < MAX_RECORD_TEXT, "is too long");
        if (in_string) {
            in_string = escaped || character != '"';
            escaped = !escaped && character == '\\';
        } else if (character == '"') {
            in_string = true;
        } else if (character == ',') {
            EXPECT(packer, ++commas < MAX_VALUES, "has too many values");
        } else if (character == '{' || character == '[') {
            EXPECT(packer, ++depth <= MAX_DEPTH, "is nested too deeply");
        } else if (character == '}' || character == ']' ? --depth <= 0 : !depth && character == '\n') {
            break;
        }
    }
    return length;
}

// Skips white space, and returns whether anything is left.
static bool has_record(Packer *packer) {
    while (has_text(packer, 1) && isspace((unsigned char)packer->text.at[packer->start]))
        packer->start++;
    return has_text(packer, 1);
}

// The tree lasts until the next call.
static json_t *parse_any_json(Packer *packer, const char *text, int length) {
    static json_t *tree; // kept here, so that no error path has to free it
    json_decref(tree);
    tree = NULL;
    // Weights are all read as reals, because -0 would lose its sign as an integer.
    packer->all_reals = memmem(text, length, "\"floats\"", strlen("\"floats\""));
    int flags = packer->all_reals ? JSON_DECODE_INT_AS_REAL : 0;
    json_error_t error;
    tree =
        json_loadb(text, length, flags | JSON_DECODE_ANY | JSON_ALLOW_NUL | JSON_REJECT_DUPLICATES, &error);
    EXPECT(packer, tree || json_error_code(&error) != json_error_numeric_overflow,
           "has a number that is too large");
    REQUIRE(tree, "%s: record %ld is not valid JSON: %s", packer->place.stream, packer->place.number,
            error.text);
    return tree;
}

// Most records are plain, and all there. Only the others need to be measured.
static msgpack_object parse_record(Packer *packer, PlainJsonParser *plain) {
    msgpack_object record;
    int length = (int)plain_json_parse(plain, packer->text.at + packer->start, &record);
    if (!length) {
        length = measure_record(packer);
        if (!plain_json_parse(plain, packer->text.at + packer->start, &record))
            record = from_json(packer, parse_any_json(packer, packer->text.at + packer->start, length));
    }
    packer->start += length;
    return record;
}

void jsonl_pack(Arena *arena, FILE *in, const char *name, Writer *writer) {
    static msgpack_zone *zone; // kept here, so that no error path has to free it
    zone = zone ? zone : msgpack_zone_new(READ_BYTES);
    REQUIRE(zone, "out of memory");
    msgpack_zone_clear(zone);
    Packer packer = {.arena = arena, .writer = writer, .place = {name, 1}, .zone = zone, .in = in};
    REQUIRE(has_text(&packer, 1), "%s is empty; did an earlier stage fail?", name);
    REQUIRE((unsigned char)packer.text.at[0] >> 4 != 8, "%s is a stream already; leave out --pack to read it",
            name);
    packer.start = (int)byte_order_mark_size(packer.text.at, packer.text.count);

    PlainJsonParser plain = {.arena = arena, .zone = zone};
    while (has_record(&packer)) {
        msgpack_object record = parse_record(&packer, &plain);
        pack_record(&packer, &record);
    }
    REQUIRE(packer.ended, "%s has no end record, {\"is\":\"end\"}; did an earlier stage fail?", name);
    write_end(writer);
}
