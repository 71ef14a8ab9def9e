// Writes a stream to standard output.
#include "stream/stream.h"

#include "base/hash.h"
#include "base/number.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

enum { BUFFER_BYTES = 1 << 16 };

struct Writer {
    msgpack_packer packer;
    size_t used;
    char buffer[BUFFER_BYTES];
};

static void write_all(const char *bytes, size_t size) {
    while (size) {
        ssize_t written = write(STDOUT_FILENO, bytes, size);
        if (written < 0 && errno == EPIPE)
            exit(1); // the reader has said why it left
        if (written < 0)
            die_errno("standard output");
        bytes += written;
        size -= written;
    }
}

void writer_flush(Writer *writer) {
    write_all(writer->buffer, writer->used);
    writer->used = 0;
}

static int append(void *context, const char *bytes, size_t size) {
    Writer *writer = context;
    if (writer->used + size > BUFFER_BYTES)
        writer_flush(writer);
    if (size > BUFFER_BYTES) {
        write_all(bytes, size);
    } else if (size) {
        memcpy(writer->buffer + writer->used, bytes, size);
        writer->used += size;
    }
    return 0;
}

void write_bytes(Writer *writer, const void *bytes, size_t size) {
    append(writer, bytes, size);
}

bool write_from_file(Writer *writer, int file, size_t size) {
    writer_flush(writer);
    ssize_t moved = 1;
    // With a pipe at either end, the kernel hands the pages on and nothing is copied.
    while (size && (moved = splice(file, NULL, STDOUT_FILENO, NULL, size, 0)) > 0)
        size -= moved;
    for (; size && (moved = read(file, writer->buffer, MIN(size, BUFFER_BYTES))) > 0; size -= moved)
        write_all(writer->buffer, moved);
    if (moved < 0)
        die_errno("cannot read the stream");
    return !size;
}

Writer *writer_open(Arena *arena) {
    if (isatty(STDOUT_FILENO))
        die_usage("refusing to write a binary stream to a terminal; redirect it, or pipe it to pimcat");
#ifdef F_SETPIPE_SZ
    fcntl(STDOUT_FILENO, F_SETPIPE_SZ, CHUNK_BYTES); // fewer context switches; harmless on a file
#endif
    Writer *writer = NEW(arena, Writer, 1);
    msgpack_packer_init(&writer->packer, writer, append);
    return writer;
}

msgpack_packer *writer_packer(Writer *writer) {
    return &writer->packer;
}

static void pack_text(Writer *writer, const char *text) {
    msgpack_pack_str_with_body(&writer->packer, text, strlen(text));
}

static void pack_number(Writer *writer, const char *key, int64_t value) {
    pack_text(writer, key);
    msgpack_pack_int64(&writer->packer, value);
}

static void begin_record(Writer *writer, const char *kind, int other_keys) {
    msgpack_pack_map(&writer->packer, 1 + other_keys);
    pack_text(writer, "is");
    pack_text(writer, kind);
}

void write_header(Writer *writer, Stage stage) {
    begin_record(writer, "pimutils", 2);
    pack_number(writer, "format", STREAM_FORMAT);
    pack_text(writer, "stage");
    pack_text(writer, stage_names[stage]);
}

// Records are packed into a buffer, which is written whenever it exceeds BUFFER_BYTES.
static void write_records(Writer *writer, const Field *field, const char *records, int count) {
    static msgpack_sbuffer packed; // static, so that a failed write leaks nothing
    for (int i = 0; i < count; i++) {
        record_pack(&packed, field->schema, records + i * field->schema->size, field,
                    field->numbered ? i : -1);
        if (packed.size > BUFFER_BYTES || i == count - 1) {
            size_t size = packed.size;
            msgpack_sbuffer_clear(&packed);
            append(writer, packed.data, size);
        }
    }
}

void write_document(Writer *writer, const Schema *schema, const void *document) {
    for (const Field *field = schema->fields; field < schema->fields + schema->count; field++) {
        const void *member = (const char *)document + field->offset;
        const AnyArray *list = member;
        if (field->type == FIELD_INLINE)
            write_document(writer, field->schema, member);
        else if (field->type == FIELD_RECORD)
            write_records(writer, field, member, 1);
        else
            write_records(writer, field, list->at, list->count);
    }
}

uint32_t chunk_checksum(const void *bytes, size_t size) {
    return (uint32_t)XXH3_64bits(bytes, size);
}

void write_chunk(Writer *writer, const Chunk *chunk) {
    write_bytes(writer, DATA_RECORD_START, strlen(DATA_RECORD_START));
    pack_number(writer, "of", chunk->blob);
    pack_number(writer, "offset", chunk->offset);
    pack_number(writer, "checksum", chunk_checksum(chunk->bytes, chunk->size));
    pack_text(writer, "bytes");
    msgpack_pack_bin_with_body(&writer->packer, chunk->bytes, chunk->size);
}

void write_blob(Writer *writer, int blob, const void *bytes, size_t size) {
    for (size_t at = 0; at < size; at += CHUNK_BYTES)
        write_chunk(writer,
                    &(Chunk){blob, (int64_t)at, (const char *)bytes + at, MIN(size - at, CHUNK_BYTES)});
}

void write_end(Writer *writer) {
    begin_record(writer, "end", 0);
    writer_flush(writer);
}
