// Puts the chunks of a stream's data together.
#include "stream/stream.h"

#include "base/number.h"

Blobs blobs_expect(Reader *reader, int count, const int64_t *sizes) {
    Arena *arena = reader_arena(reader);
    return (Blobs){reader,
                   count,
                   sizes,
                   NEW(arena, void *, count),
                   NEW(arena, int64_t, count),
                   NEW(arena, int64_t, count),
                   false};
}

// False at the end record.
static bool take_chunk(Blobs *self) {
    Chunk chunk;
    self->has_ended = self->has_ended || !read_chunk(self->reader, &chunk);
    if (self->has_ended)
        return false;
    int blob = chunk.blob;
    if (blob >= self->count || !self->sizes[blob])
        die_in_record(reader_place(self->reader), "of", "names nothing that has data");
    if (chunk.offset != self->filled[blob] || chunk.offset + (int64_t)chunk.size > self->sizes[blob])
        die_in_record(reader_place(self->reader), "offset", "leaves a gap, or the data is too long");
    if (!self->at[blob])
        self->at[blob] = arena_alloc(reader_arena(self->reader), self->sizes[blob], 1);
    memcpy((char *)self->at[blob] + chunk.offset, chunk.bytes, chunk.size);
    self->filled[blob] += (int64_t)chunk.size;
    return true;
}

bool blobs_begin(Blobs *self) {
    bool expects_any = false;
    for (int blob = 0; blob < self->count; blob++)
        expects_any |= self->sizes[blob] > 0;
    return take_chunk(self) || !expects_any;
}

const void *blobs_await(Blobs *self, int blob, int64_t bytes) {
    while (self->filled[blob] < bytes)
        REQUIRE(take_chunk(self), "%s: the data of %d has %lld of its %lld bytes", reader_name(self->reader),
                blob, (long long)self->filled[blob], (long long)self->sizes[blob]);
    return self->at[blob];
}

void blobs_discard(Blobs *self, int blob, int64_t bytes) {
    if (bytes == self->sizes[blob]) {
        blobs_await(self, blob, bytes);
        arena_release(self->at[blob]);
        self->at[blob] = NULL;
        return;
    }
    bytes = MIN(bytes, self->filled[blob]);
    arena_discard(self->at[blob], self->discarded[blob], bytes);
    self->discarded[blob] = MAX(self->discarded[blob], bytes);
}

void **blobs_end(Blobs *self) {
    while (take_chunk(self))
        continue;
    for (int blob = 0; blob < self->count; blob++)
        blobs_await(self, blob, self->sizes[blob]);
    return self->at;
}

void **read_blobs(Reader *reader, int count, const int64_t *sizes) {
    Blobs blobs = blobs_expect(reader, count, sizes);
    return blobs_begin(&blobs) ? blobs_end(&blobs) : NULL;
}
