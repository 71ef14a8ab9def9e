// Copies the message without the large raw data, has protobuf-c unpack that, and points the tensors at
// theirs.
#include "onnx/model/in_place.h"

// The numbers of the fields that lead to the data: Model.graph, Graph.initializer and Tensor.raw_data.
enum { IN_MODEL, IN_GRAPH, IN_TENSOR };
static const uint64_t path[] = {7, 5, 9};

enum { WIRE_VARINT, WIRE_64_BITS, WIRE_BYTES, WIRE_32_BITS = 5, LENGTH_BYTES = 5, LARGE_BYTES = 4096 };

typedef struct {
    Arena *arena;
    ARRAY(uint8_t) rest;
    ARRAY(ProtobufCBinaryData) left_out; // by initializer
} Stripper;

static bool take_varint(const uint8_t **at, const uint8_t *end, uint64_t *value) {
    *value = 0;
    for (int shift = 0; *at < end && shift < 64; shift += 7) {
        *value |= (uint64_t)(**at & 0x7f) << shift;
        if (*(*at)++ < 0x80)
            return true;
    }
    return false;
}

// Reads a field's tag, and leaves `at` at its `length` bytes of contents. A varint counts as having none.
static bool take_field(const uint8_t **at, const uint8_t *end, uint64_t *tag, uint64_t *length) {
    if (!take_varint(at, end, tag))
        return false;
    uint64_t wire = *tag & 7;
    if (wire == WIRE_64_BITS || wire == WIRE_32_BITS)
        *length = wire == WIRE_64_BITS ? 8 : 4;
    else if (wire > WIRE_BYTES || !take_varint(at, end, length))
        return false;
    *length = wire == WIRE_VARINT ? 0 : *length;
    return *length <= (uint64_t)(end - *at);
}

static void keep(Stripper *self, const uint8_t *bytes, size_t size) {
    RESERVE(self->arena, self->rest, size);
    memcpy(&ITEM(self->rest, self->rest.count), bytes, size);
    self->rest.count += (int)size;
}

static bool strip_message(Stripper *self, const uint8_t *at, const uint8_t *end, int level);

// The new length is known only afterwards, so it is padded to a fixed size.
static bool strip_inner_message(Stripper *self, const uint8_t *at, const uint8_t *end, int level) {
    keep(self, (uint8_t[1 + LENGTH_BYTES]){path[level - 1] << 3 | WIRE_BYTES}, 1 + LENGTH_BYTES);
    int start = self->rest.count;
    if (level == IN_TENSOR)
        PUSH(self->arena, self->left_out, (ProtobufCBinaryData){0});
    if (!strip_message(self, at, end, level))
        return false;
    for (int i = 0; i < LENGTH_BYTES; i++)
        ITEM(self->rest, start - LENGTH_BYTES + i) =
            ((self->rest.count - start) >> 7 * i & 0x7f) | (i < LENGTH_BYTES - 1) << 7;
    return true;
}

static bool strip_message(Stripper *self, const uint8_t *at, const uint8_t *end, int level) {
    for (uint64_t tag, length; at < end; at += length) {
        const uint8_t *field = at;
        if (!take_field(&at, end, &tag, &length))
            return false;
        bool is_on_path = tag == (path[level] << 3 | WIRE_BYTES), is_large = length >= LARGE_BYTES;
        if (is_on_path && level == IN_TENSOR) // of several, the last counts
            LAST(self->left_out) = (ProtobufCBinaryData){is_large ? length : 0, (uint8_t *)at};
        if (!is_on_path || (level == IN_TENSOR && !is_large))
            keep(self, field, at + length - field);
        else if (level < IN_TENSOR && !strip_inner_message(self, at, at + length, level + 1))
            return false;
    }
    return true;
}

Onnx__Model *unpack_in_place(Arena *arena, const uint8_t *bytes, size_t size) {
    Stripper self = {.arena = arena_new(arena)};
    Onnx__Model *model = strip_message(&self, bytes, bytes + size, IN_MODEL)
                             ? proto_unpack(arena, &onnx__model__descriptor, self.rest.at, self.rest.count)
                             : NULL;
    for (int i = 0; model && i < self.left_out.count; i++)
        if (self.left_out.at[i].len)
            model->graph->initializer[i]->raw_data = self.left_out.at[i];
    arena_free(self.arena);
    return model;
}
