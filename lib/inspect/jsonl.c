// Prints a stream as JSON Lines. It knows no schema, so it also shows what a verifier would refuse.
#include "inspect/jsonl.h"

#include "base/json.h"
#include "base/number.h"
#include "isa/forms.h"

#include <math.h>

msgpack_object record_value(const msgpack_object *record, const char *key) {
    const msgpack_object_map *map = &record->via.map;
    for (uint32_t i = 0; i < map->size; i++)
        if (object_is_text(&map->ptr[i].key, key, strlen(key)))
            return map->ptr[i].val;
    return (msgpack_object){.type = MSGPACK_OBJECT_NIL};
}

bool record_is(const msgpack_object *record, const char *kind) {
    msgpack_object value = record_value(record, "is");
    return object_is_text(&value, kind, strlen(kind));
}

static int64_t count_at(const msgpack_object *record, const char *key, int64_t limit,
                        const RecordPlace *place) {
    msgpack_object value = record_value(record, key);
    if (value.type != MSGPACK_OBJECT_POSITIVE_INTEGER || value.via.u64 > (uint64_t)limit)
        die_in_record(place, key, "is missing, or not a whole number in range");
    return value.via.i64;
}

Chunk chunk_position(const msgpack_object *record, const RecordPlace *place) {
    return (Chunk){.blob = (int)count_at(record, "of", INT_MAX, place),
                   .offset = count_at(record, "offset", INT64_MAX / 2, place)};
}

typedef struct {
    Arena *arena;
    FILE *out;
    RecordPlace place;
} Printer;

// `digits` / 10^`decimals`. Most of a stream is numbers, and printf would take most of the time.
static void print_decimal(FILE *out, bool negative, uint64_t digits, int decimals) {
    char text[32], *start = text + sizeof text;
    for (int written = 0; digits || written <= decimals; digits /= 10) {
        *--start = (char)('0' + digits % 10);
        if (++written == decimals)
            *--start = '.';
    }
    if (negative)
        putc_unlocked('-', out);
    while (start < text + sizeof text)
        putc_unlocked(*start++, out);
}

// With the fewest decimals that read back as the same float. Powers of ten are exact up to 1e22, so
// the division rounds as strtod does.
static void print_float(FILE *out, float value) {
    enum { EXACT_DECIMALS = 22 };
    double scale = 1, size = fabsf(value);
    for (int decimals = 0; size < 1e9 && decimals <= EXACT_DECIMALS; decimals++) {
        uint64_t digits = (uint64_t)lrint(size * scale);
        if ((float)((double)digits / scale) == size) {
            print_decimal(out, signbit(value), digits, decimals);
            return;
        }
        scale *= 10;
    }
    fprintf(out, "%.9g", value);
}

// Keeps a real from reading back as an integer, which would change the stream's bytes.
static void print_real(FILE *out, double value) {
    if (value == floor(value) && fabs(value) < 1e17)
        fprintf(out, "%.1f", value);
    else
        json_print_real(out, value);
}

static void print_text(const Printer *printer, msgpack_object_str text) {
    bool plain = true;
    for (uint32_t i = 0; i < text.size; i++)
        plain &= text.ptr[i] >= ' ' && text.ptr[i] <= '~' && text.ptr[i] != '"' && text.ptr[i] != '\\';
    if (plain) {
        putc_unlocked('"', printer->out);
        for (uint32_t i = 0; i < text.size; i++)
            putc_unlocked(text.ptr[i], printer->out);
        putc_unlocked('"', printer->out);
    } else {
        char *copy = arena_copy(printer->arena, text.ptr, text.size);
        json_print_text(printer->out, copy);
        arena_release(copy);
    }
}

static void print_value(const Printer *printer, const msgpack_object *value);

static void print_array(const Printer *printer, msgpack_object_array array) {
    putc_unlocked('[', printer->out);
    for (uint32_t i = 0; i < array.size; i++) {
        if (i)
            putc_unlocked(',', printer->out);
        print_value(printer, &array.ptr[i]);
    }
    putc_unlocked(']', printer->out);
}

static void print_map(const Printer *printer, msgpack_object_map map) {
    putc_unlocked('{', printer->out);
    for (uint32_t i = 0; i < map.size; i++) {
        REQUIRE(map.ptr[i].key.type == MSGPACK_OBJECT_STR, "%s: record %ld has a key that is not a string",
                printer->place.stream, printer->place.number);
        if (i)
            putc_unlocked(',', printer->out);
        print_text(printer, map.ptr[i].key.via.str);
        putc_unlocked(':', printer->out);
        print_value(printer, &map.ptr[i].val);
    }
    putc_unlocked('}', printer->out);
}

static void print_value(const Printer *printer, const msgpack_object *value) {
    switch (value->type) {
    case MSGPACK_OBJECT_NIL:
        fputs("null", printer->out);
        break;
    case MSGPACK_OBJECT_BOOLEAN:
        fputs(value->via.boolean ? "true" : "false", printer->out);
        break;
    case MSGPACK_OBJECT_POSITIVE_INTEGER:
        print_decimal(printer->out, false, value->via.u64, 0);
        break;
    case MSGPACK_OBJECT_NEGATIVE_INTEGER:
        print_decimal(printer->out, true, -value->via.u64, 0);
        break;
    case MSGPACK_OBJECT_FLOAT32:
    case MSGPACK_OBJECT_FLOAT64:
        print_real(printer->out, value->via.f64);
        break;
    case MSGPACK_OBJECT_STR:
        print_text(printer, value->via.str);
        break;
    case MSGPACK_OBJECT_ARRAY:
        print_array(printer, value->via.array);
        break;
    case MSGPACK_OBJECT_MAP:
        print_map(printer, value->via.map);
        break;
    default:
        die("%s: record %ld has binary data, but is no data record", printer->place.stream,
            printer->place.number);
    }
}

static float float_at(const Chunk *chunk, size_t byte) {
    float value;
    memcpy(&value, (const char *)chunk->bytes + byte, sizeof value);
    return value;
}

static bool is_finite_floats(const Chunk *chunk) {
    bool finite = chunk->size % sizeof(float) == 0;
    for (size_t at = 0; finite && at < chunk->size; at += sizeof(float))
        finite = isfinite(float_at(chunk, at));
    return finite;
}

static void print_chunk(FILE *out, const Chunk *chunk, bool is_code) {
    fprintf(out, "{\"is\":\"data\",\"of\":%d,\"offset\":%lld,", chunk->blob, (long long)chunk->offset);
    if (!is_code && is_finite_floats(chunk)) {
        fputs("\"floats\":[", out);
        for (size_t at = 0; at < chunk->size; at += sizeof(float)) {
            if (at)
                putc_unlocked(',', out);
            print_float(out, float_at(chunk, at));
        }
        fputs("]}\n", out);
    } else {
        fputs("\"hex\":\"", out);
        const unsigned char *bytes = chunk->bytes;
        for (size_t at = 0; at < chunk->size; at++) {
            putc_unlocked("0123456789abcdef"[bytes[at] >> 4], out);
            putc_unlocked("0123456789abcdef"[bytes[at] & 15], out);
        }
        fputs("\"}\n", out);
    }
}

// Packing makes a new checksum, so damage must not get past this point.
static Chunk checked_chunk(const msgpack_object *record, const RecordPlace *place) {
    Chunk chunk = chunk_position(record, place);
    msgpack_object bytes = record_value(record, "bytes");
    if (bytes.type != MSGPACK_OBJECT_BIN)
        die_in_record(place, "bytes", "is missing, or not binary");
    chunk.bytes = bytes.via.bin.ptr;
    chunk.size = bytes.via.bin.size;
    if (count_at(record, "checksum", UINT32_MAX, place) != chunk_checksum(chunk.bytes, chunk.size))
        die_in_record(place, "checksum", "does not match: the data is damaged");
    return chunk;
}

void jsonl_print(Arena *arena, Reader *reader, bool with_data, FILE *out) {
    Stage stage = read_header(reader);
    Printer printer = {arena, out, {reader_name(reader), 1}};
    fprintf(out, "{\"is\":\"pimutils\",\"format\":%d,\"stage\":\"%s\"}\n", reader_format(reader),
            stage_names[stage]);
    int cores = 0;
    for (bool ended = false; !ended;) {
        if (ferror(out))
            return;
        const msgpack_object *record = read_record(reader);
        REQUIRE(record, "%s: the stream is cut short after %ld records; did an earlier stage fail?",
                printer.place.stream, printer.place.number);
        printer.place.number++;
        if (record_is(record, "data")) {
            Chunk chunk = checked_chunk(record, &printer.place);
            if (with_data)
                print_chunk(out, &chunk,
                            chunk.blob >= FIRST_CORE_BLOB && chunk.blob < FIRST_CORE_BLOB + cores);
            continue;
        }
        cores += stage == STAGE_PROGRAM && record_is(record, "core");
        ended = record_is(record, "end");
        print_value(&printer, record);
        putc_unlocked('\n', out);
    }
    REQUIRE(!read_record(reader), "%s goes on after its end record", printer.place.stream);
}
