// The stream: a header, the records of one document, data in chunks, and an end record.
//
// A document is a struct whose schema lists its record kinds: a FIELD_LIST is one record per item,
// a FIELD_RECORD is exactly one record, and a FIELD_INLINE is another document inside this one.
#pragma once

#include "stream/schema.h"

enum { STREAM_FORMAT = 2, CHUNK_BYTES = 1 << 20, MAX_RECORD_BYTES = 16 << 20 };

typedef enum {
    STAGE_SPAT,
    STAGE_SCHED,
    STAGE_PIM0,
    STAGE_PIM1,
    STAGE_PIM2,
    STAGE_PROGRAM,
    STAGE_COUNT
} Stage;
extern const char *const stage_names[];
extern const char *const stage_makers[]; // the tool that writes each stage

// Part of one blob: a constant's little-endian float32 elements, or a file of a program.
typedef struct {
    int blob;
    int64_t offset; // in bytes
    const void *bytes;
    size_t size;
} Chunk;

// How write_chunk's records begin: a map of five keys, of which the first is "is": "data".
#define DATA_RECORD_START \
    "\x85\xa2is\xa4"      \
    "data"

typedef struct Reader Reader;
typedef struct Writer Writer;

// NULL or "-" is standard input. Nothing is read yet.
Reader *reader_open(Arena *arena, const char *path);
Reader *reader_from_memory(Arena *arena, const char *name, const void *bytes, size_t size);
const char *reader_name(const Reader *reader);
const RecordPlace *reader_place(const Reader *reader); // of the last record read
Arena *reader_arena(const Reader *reader);

// The next record whole, valid until the next call; NULL after the last. For tools that know no schema.
const msgpack_object *read_record(Reader *reader);

Stage read_header(Reader *reader);
int reader_format(const Reader *reader); // as the header states it: from 1 to STREAM_FORMAT
void require_stage(const Reader *reader, Stage found, Stage wanted); // names the tools missing from the pipe
void read_document(Reader *reader, const Schema *schema, void *document);
void rename_key(Reader *reader, const char *old, const char *now); // in the records of the document to come

// The next chunk, unaligned and valid until the next call. False at the end record.
bool read_chunk(Reader *reader, Chunk *chunk);

// Reads all data into `count` blobs of the given sizes in bytes, where 0 means no such blob.
// NULL if blobs are expected and the stream has no data at all.
void **read_blobs(Reader *reader, int count, const int64_t *sizes);

// The same in steps, for a tool that uses the data as it comes.
typedef struct {
    Reader *reader;
    int count;
    const int64_t *sizes;
    void **at;
    int64_t *filled, *discarded; // bytes from the start of each
    bool has_ended;
} Blobs;
Blobs blobs_expect(Reader *reader, int count, const int64_t *sizes);
bool blobs_begin(Blobs *self);                                 // false where read_blobs gives NULL
const void *blobs_await(Blobs *self, int blob, int64_t bytes); // the blob, once so much of it is there
void blobs_discard(Blobs *self, int blob, int64_t bytes);      // so much of its start is no longer needed
void **blobs_end(Blobs *self);

// Standard output, unless it is a terminal. A write that fails is fatal.
Writer *writer_open(Arena *arena);
msgpack_packer *writer_packer(Writer *writer);
void writer_flush(Writer *writer);
void write_bytes(Writer *writer, const void *bytes, size_t size);
bool write_from_file(Writer *writer, int file, size_t size); // false if the file ends first

void write_header(Writer *writer, Stage stage);
void write_document(Writer *writer, const Schema *schema, const void *document);
void write_blob(Writer *writer, int blob, const void *bytes, size_t size);
void write_chunk(Writer *writer, const Chunk *chunk);
void write_end(Writer *writer); // also flushes

// Passes the data on untouched, then ends the output.
void forward_data(Reader *reader, Writer *writer);

uint32_t chunk_checksum(const void *bytes, size_t size);
