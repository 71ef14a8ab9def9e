// Reads a stream record by record, in bounded memory.
#include "stream/stream.h"

#include "base/number.h"
#include "stream/unpack.h"

#include <fcntl.h>
#include <unistd.h>

const char *const stage_names[] = {"spat", "sched", "pim0", "pim1", "pim2", "program", NULL};
const char *const stage_makers[] = {"onnx2spat", "spatmerge", "spat2pim", "pimbuf", "pimcoalesce", "pimemit"};

enum { READ_AHEAD = 1 << 16 };

struct Reader {
    Arena *arena;
    RecordPlace place;
    int file; // -1 when all of the input is in `bytes`
    ARRAY(unsigned char) bytes;
    size_t start, length; // of the current record
    ObjectPool objects;
    msgpack_object record;
    bool put_back;
    int format;
    const char *old_key, *new_key; // see rename_key
};

Reader *reader_from_memory(Arena *arena, const char *name, const void *bytes, size_t size) {
    Reader *reader = NEW(arena, Reader, 1);
    *reader = (Reader){.arena = arena, .place = {name, 0}, .file = -1};
    reader->bytes.at = arena_copy(arena, bytes, size);
    reader->bytes.count = reader->bytes.capacity = checked_int((int64_t)size, name);
    return reader;
}

Reader *reader_open(Arena *arena, const char *path) {
    bool is_stdin = !path || !strcmp(path, "-");
    if (is_stdin && isatty(STDIN_FILENO))
        die_usage("no input: name a file, or pipe a stream in");
    Reader *reader = reader_from_memory(arena, is_stdin ? "standard input" : path, NULL, 0);
    reader->file = is_stdin ? STDIN_FILENO : open(path, O_RDONLY);
    if (reader->file < 0)
        die_errno("%s", path);
    return reader;
}

const char *reader_name(const Reader *reader) {
    return reader->place.stream;
}

const RecordPlace *reader_place(const Reader *reader) {
    return &reader->place;
}

Arena *reader_arena(const Reader *reader) {
    return reader->arena;
}

static bool refill(Reader *reader, size_t needed) {
    if (reader->file < 0)
        return false;
    reader->bytes.count -= (int)reader->start;
    memmove(reader->bytes.at, reader->bytes.at + reader->start, reader->bytes.count);
    reader->start = 0;
    RESERVE(reader->arena, reader->bytes, needed + READ_AHEAD);
    while ((size_t)reader->bytes.count < needed) {
        ssize_t got = read(reader->file, reader->bytes.at + reader->bytes.count,
                           MAX(needed - reader->bytes.count, READ_AHEAD));
        if (got < 0)
            die_errno("%s", reader_name(reader));
        if (!got)
            return false;
        reader->bytes.count += (int)got;
    }
    return true;
}

static inline bool have(Reader *reader, size_t needed) {
    return reader->start + needed <= (size_t)reader->bytes.count || refill(reader, needed);
}

static _Noreturn void die_cut(const Reader *reader) {
    die("%s: the stream is cut short after %ld records; did an earlier stage fail?", reader_name(reader),
        reader->place.number);
}

static void demand(Reader *reader, uint64_t needed) {
    REQUIRE(needed <= MAX_RECORD_BYTES, "%s: record %ld is over the limit of %d bytes", reader_name(reader),
            reader->place.number + 1, MAX_RECORD_BYTES);
    if (!have(reader, needed))
        die_cut(reader);
}

// Reads until the next record is all there, or with `without_body` until only a last binary value's bytes are
// not.
static Unpacked unpack_next(Reader *reader, bool without_body) {
    for (;;) {
        size_t present = MIN(reader->bytes.count - reader->start, MAX_RECORD_BYTES);
        Unpacked next = unpack_object(reader->arena, &reader->objects,
                                      (const char *)reader->bytes.at + reader->start, present);
        REQUIRE(next.status != UNPACK_MALFORMED &&
                    (next.status != UNPACK_DONE || reader->objects.at->type == MSGPACK_OBJECT_MAP),
                "%s: record %ld is not a MessagePack map", reader_name(reader), reader->place.number + 1);
        if (next.status == UNPACK_DONE || (next.status == UNPACK_NEEDS_BODY && without_body))
            return next;
        demand(reader, next.length);
        if (next.status == UNPACK_NEEDS_BYTES) // each try starts over, so a long record must take few
            have(reader, MIN(2 * present, MAX_RECORD_BYTES));
    }
}

static void drop_record(Reader *reader) {
    reader->start += reader->length;
    reader->length = 0;
}

const msgpack_object *read_record(Reader *reader) {
    if (reader->put_back) {
        reader->put_back = false;
        return &reader->record;
    }
    drop_record(reader);
    if (!have(reader, 1))
        return NULL;
    reader->length = unpack_next(reader, false).length;
    reader->record = *reader->objects.at;
    reader->place.number++;
    return &reader->record;
}

// Removes a key from the current record, and returns its value or nil.
static inline msgpack_object take(Reader *reader, const char *key) {
    msgpack_object_map *map = &reader->record.via.map;
    for (uint32_t i = 0; i < map->size; i++) {
        if (object_is_text(&map->ptr[i].key, key, strlen(key))) {
            msgpack_object value = map->ptr[i].val;
            map->ptr[i] = map->ptr[0];
            *map = (msgpack_object_map){map->size - 1, map->ptr + 1};
            return value;
        }
    }
    return (msgpack_object){.type = MSGPACK_OBJECT_NIL};
}

static int64_t take_count(Reader *reader, const char *key, int64_t limit) {
    msgpack_object value = take(reader, key);
    if (value.type != MSGPACK_OBJECT_POSITIVE_INTEGER || value.via.u64 > (uint64_t)limit)
        die_in_record(&reader->place, key, "is missing, or not a whole number in range");
    return value.via.i64;
}

static msgpack_object next_kind(Reader *reader) {
    if (!read_record(reader))
        die_cut(reader);
    msgpack_object_map whole = reader->record.via.map;
    for (uint32_t i = 0; i < whole.size; i++)
        if (object_is_text(&whole.ptr[i].key, "is", 2) && whole.ptr[i].val.type == MSGPACK_OBJECT_STR)
            return whole.ptr[i].val;
    die_in_record(&reader->place, "is", "is missing");
}

#define IS(kind, text) object_is_text(&(kind), text, sizeof(text) - 1)

Stage read_header(Reader *reader) {
    enum { HEADER_WITHIN = 64, ONNX_FIRST_BYTE = 0x08 };
    const char *name = reader_name(reader);
    REQUIRE(have(reader, 1), "%s is empty; did an earlier stage fail?", name);
    have(reader, HEADER_WITHIN);
    const unsigned char *bytes = reader->bytes.at;
    REQUIRE(bytes[0] != ONNX_FIRST_BYTE, "%s looks like an ONNX model, not a stream; run onnx2spat first",
            name);
    REQUIRE(bytes[0] != '{', "%s is JSON, not a stream; pimcat --pack turns pimcat's output into one", name);
    REQUIRE(bytes[0] >> 4 == 8 && memmem(bytes, MIN(reader->bytes.count, HEADER_WITHIN), "pimutils", 8),
            "%s is not a pimutils stream", name);
    msgpack_object kind = next_kind(reader);
    REQUIRE(IS(kind, "pimutils"), "%s is not a pimutils stream", name);
    int64_t format = take_count(reader, "format", INT_MAX);
    REQUIRE(format >= 1 && format <= STREAM_FORMAT,
            "%s has stream format %lld, and this version reads formats 1 to %d", name, (long long)format,
            STREAM_FORMAT);
    reader->format = (int)format;
    msgpack_object stage = take(reader, "stage");
    for (Stage s = 0; s < STAGE_COUNT; s++)
        if (object_is_text(&stage, stage_names[s], strlen(stage_names[s])))
            return s;
    die_in_record(&reader->place, "stage", "is not a known stage");
}

int reader_format(const Reader *reader) {
    return reader->format;
}

void require_stage(const Reader *reader, Stage found, Stage wanted) {
    const char *name = reader_name(reader), *missing = "";
    REQUIRE(found <= wanted, "%s is a %s stream, already past this stage; it takes the output of %s", name,
            stage_names[found], stage_makers[wanted]);
    for (Stage s = found + 1; s <= wanted; s++)
        missing = arena_printf(reader->arena, "%s%s%s", missing, *missing ? " | " : "", stage_makers[s]);
    REQUIRE(found == wanted, "%s is a %s stream; the pipe is missing %s", name, stage_names[found], missing);
}

// A record kind, and where the document keeps it.
typedef struct {
    const Field *field;
    void *member;
    bool seen;
} RecordKind;
typedef ARRAY(RecordKind) RecordKinds;

static void list_record_kinds(Arena *arena, const Schema *schema, char *document, RecordKinds *record_kinds) {
    for (const Field *field = schema->fields; field < schema->fields + schema->count; field++)
        if (field->type == FIELD_INLINE)
            list_record_kinds(arena, field->schema, document + field->offset, record_kinds);
        else
            PUSH(arena, *record_kinds, (RecordKind){field, document + field->offset, false});
}

// The zeroed place after a list's last item.
static void *next_item(Arena *arena, AnyArray *list, size_t size) {
    if (list->count == list->capacity)
        list->at = array_grow(arena, list->at, &list->capacity, (size_t)list->count + 1, size);
    return memset(list->at + size * list->count, 0, size);
}

static void read_into(Reader *reader, RecordKind *record_kind) {
    const Field *field = record_kind->field;
    void *record = record_kind->member;
    take(reader, "is");
    if (field->type == FIELD_LIST) {
        AnyArray *list = record_kind->member;
        if (field->numbered && take_count(reader, "id", INT_MAX) != list->count)
            die_in_record(&reader->place, "id", arena_printf(reader->arena, "must be %d here", list->count));
        record = next_item(reader->arena, list, field->schema->size);
        list->count++;
    } else if (record_kind->seen) {
        die_in_record(&reader->place, field->key, "comes twice");
    }
    record_kind->seen = true;
    const msgpack_object_map *map = &reader->record.via.map;
    for (uint32_t i = 0; reader->old_key && i < map->size; i++)
        if (object_is_text(&map->ptr[i].key, reader->old_key, strlen(reader->old_key)))
            map->ptr[i].key.via.str =
                (msgpack_object_str){(uint32_t)strlen(reader->new_key), reader->new_key};
    record_unpack(reader->arena, field->schema, record, map->ptr, map->size, &reader->place);
}

// Takes as many more records of a list as record_scan can, which in a long list is nearly all.
static void scan_list(Reader *reader, const Field *field, AnyArray *list) {
    drop_record(reader);
    for (size_t length;
         (length = record_scan(reader->arena, field, list->count,
                               next_item(reader->arena, list, field->schema->size),
                               reader->bytes.at + reader->start, reader->bytes.count - reader->start));) {
        reader->start += length;
        reader->place.number++;
        list->count++;
    }
}

void rename_key(Reader *reader, const char *old, const char *now) {
    reader->old_key = old;
    reader->new_key = now;
}

void read_document(Reader *reader, const Schema *schema, void *document) {
    RecordKinds record_kinds = {0};
    list_record_kinds(reader->arena, schema, document, &record_kinds);
    for (int at = 0;;) {
        msgpack_object kind = next_kind(reader);
        if (IS(kind, "data") || IS(kind, "end"))
            break;
        for (int tried = 0;
             !object_is_text(&kind, ITEM(record_kinds, at).field->key, record_kinds.at[at].field->key_length);
             at = (at + 1) % record_kinds.count)
            if (++tried == record_kinds.count)
                die_in_record(&reader->place, arena_copy(reader->arena, kind.via.str.ptr, kind.via.str.size),
                              "is not a kind of record at this stage");
        RecordKind *record_kind = &record_kinds.at[at];
        read_into(reader, record_kind);
        if (record_kind->field->type == FIELD_LIST)
            scan_list(reader, record_kind->field, record_kind->member);
    }
    reader->put_back = true;
    EACH (record_kind, record_kinds)
        REQUIRE(record_kind->seen || record_kind->field->type == FIELD_LIST, "%s has no \"%s\" record",
                reader_name(reader), record_kind->field->key);
}

static bool next_data(Reader *reader) {
    msgpack_object kind = next_kind(reader);
    if (IS(kind, "data"))
        return true;
    if (!IS(kind, "end"))
        die_in_record(&reader->place, "is", "must be data or end, once the data has begun");
    REQUIRE(!have(reader, reader->length + 1), "%s goes on after its end record", reader_name(reader));
    return false;
}

bool read_chunk(Reader *reader, Chunk *chunk) {
    if (!next_data(reader))
        return false;
    msgpack_object bytes = take(reader, "bytes");
    if (bytes.type != MSGPACK_OBJECT_BIN)
        die_in_record(&reader->place, "bytes", "is missing, or not binary");
    *chunk = (Chunk){.bytes = bytes.via.bin.ptr, .size = bytes.via.bin.size};
    chunk->blob = (int)take_count(reader, "of", INT_MAX);
    chunk->offset = take_count(reader, "offset", INT64_MAX / 2);
    if (take_count(reader, "checksum", UINT32_MAX) != chunk_checksum(chunk->bytes, chunk->size))
        die_in_record(&reader->place, "checksum", "does not match: the data is damaged");
    return true;
}

// Moves the next record, if it starts as our own data records do, without reading its bytes.
static bool pass_unread(Reader *reader, Writer *writer) {
    static const char start[] = DATA_RECORD_START;
    drop_record(reader);
    if (!have(reader, sizeof start) || memcmp(reader->bytes.at + reader->start, start, sizeof start - 1) != 0)
        return false;
    size_t length = unpack_next(reader, true).length,
           present = MIN(reader->bytes.count - reader->start, length);
    write_bytes(writer, reader->bytes.at + reader->start, present);
    reader->start += present;
    if (present < length && (reader->file < 0 || !write_from_file(writer, reader->file, length - present)))
        die_cut(reader);
    reader->place.number++;
    return true;
}

void forward_data(Reader *reader, Writer *writer) {
    while (next_data(reader)) {
        write_bytes(writer, reader->bytes.at + reader->start, reader->length);
        while (pass_unread(reader, writer))
            continue;
    }
    write_end(writer);
}
