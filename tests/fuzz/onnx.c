// Fuzzes the ONNX importer. Most changes to raw bytes only break the framing, so half of the mutations
// change one field of the unpacked model instead.
#include "base/number.h"
#include "harness.h"
#include "onnx/import.h"
#include "tensor/proto.h"

static void fuzz(Arena *arena, const uint8_t *bytes, size_t size) {
    ImportOptions options = {.work_limit = 1 << 17};
    if (memmem(bytes, size, "past_", strlen("past_")))
        PUSH(arena, options.states, "past_*=present_*");
    onnx_import(arena, &(Bytes){.name = "model", arena_copy(arena, bytes, size), size}, &options);
}

// One value in a message; `count` is that of its list, if it is in one.
typedef struct {
    ProtobufCType type;
    void *at;
    size_t *count;
} Slot;
typedef ARRAY(Slot) Slots;

static void list_slots(Arena *arena, ProtobufCMessage *message, Slots *slots) {
    for (unsigned i = 0; i < message->descriptor->n_fields; i++) {
        const ProtobufCFieldDescriptor *field = &message->descriptor->fields[i];
        bool repeated = field->label == PROTOBUF_C_LABEL_REPEATED;
        size_t *count = repeated ? (size_t *)((char *)message + field->quantifier_offset) : NULL;
        size_t width = field->type == PROTOBUF_C_TYPE_INT32 || field->type == PROTOBUF_C_TYPE_FLOAT ? 4 : 8;
        char *at = (char *)message + field->offset;
        at = repeated ? *(char **)at : at;
        for (size_t k = 0; k < (repeated ? *count : 1); k++, at += width) {
            bool is_pointer = field->type == PROTOBUF_C_TYPE_MESSAGE || field->type == PROTOBUF_C_TYPE_STRING;
            if (is_pointer && !*(void **)at)
                continue;
            if (field->type != PROTOBUF_C_TYPE_FLOAT || k < 8)
                PUSH(arena, *slots, (Slot){field->type, at, count});
            if (field->type == PROTOBUF_C_TYPE_MESSAGE)
                list_slots(arena, *(ProtobufCMessage **)at, slots);
        }
    }
}

static void mutate_slot(Slots slots, uint64_t *state) {
    static const int64_t edges[] = {0,  1, 2,       3,       4,       6,       -1,
                                    -2, 9, 1 << 16, 1 << 24, 1 << 30, INT_MAX, INT64_MAX};
    Slot slot = slots.at[random_below(state, slots.count)],
         other = slots.at[random_below(state, slots.count)];
    int64_t number = edges[random_below(state, LENGTH(edges))] * (random_below(state, 8) ? 1 : -1);
    if (slot.count && !random_below(state, 8))
        --*slot.count;
    else if (slot.type == PROTOBUF_C_TYPE_INT64)
        *(int64_t *)slot.at = number;
    else if (slot.type == PROTOBUF_C_TYPE_INT32)
        *(int32_t *)slot.at = random_below(state, TYPE_COUNT);
    else if (slot.type == PROTOBUF_C_TYPE_FLOAT)
        *(float *)slot.at = (float)number / (float)edges[1 + random_below(state, LENGTH(edges) - 1)];
    else if (slot.type == PROTOBUF_C_TYPE_STRING)
        *(const char **)slot.at = other.type == slot.type ? *(const char **)other.at : "";
}

size_t LLVMFuzzerMutate(uint8_t *bytes, size_t size, size_t room);
size_t LLVMFuzzerCustomMutator(uint8_t *bytes, size_t size, size_t room, unsigned seed);
size_t LLVMFuzzerCustomMutator(uint8_t *bytes, size_t size, size_t room, unsigned seed) {
    Arena *arena = arena_new(NULL);
    uint64_t state = seed;
    ProtobufCMessage *model = seed % 2 ? proto_unpack(arena, &onnx__model__descriptor, bytes, size) : NULL;
    Slots slots = {0};
    if (model)
        list_slots(arena, model, &slots);
    if (slots.count)
        mutate_slot(slots, &state);
    bool fits = model && protobuf_c_message_get_packed_size(model) <= room;
    size = fits ? protobuf_c_message_pack(model, bytes) : LLVMFuzzerMutate(bytes, size, room);
    arena_free(arena);
    return size;
}
