// An ONNX tensor keeps its elements in raw bytes, in one of five typed lists, or in another file.
#include "tensor/proto.h"

#include "base/files.h"
#include "base/number.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { LOCATION_EXTERNAL = 1 };

static void *allocate(void *arena, size_t bytes) {
    return arena_alloc(arena, bytes, 1);
}

static void release(void *arena, void *block) {
    (void)arena;
    arena_release(block);
}

void *proto_unpack(Arena *arena, const ProtobufCMessageDescriptor *kind, const void *bytes, size_t size) {
    return protobuf_c_message_unpack(kind, &(ProtobufCAllocator){allocate, release, arena}, size, bytes);
}

static const char *external_entry(const Onnx__Tensor *tensor, const char *key) {
    for (size_t i = 0; i < tensor->n_external_data; i++)
        if (tensor->external_data[i]->key && !strcmp(tensor->external_data[i]->key, key))
            return tensor->external_data[i]->value;
    return NULL;
}

const char *proto_external_location(const Onnx__Tensor *tensor) {
    return tensor->data_location == LOCATION_EXTERNAL ? external_entry(tensor, "location") : NULL;
}

static int64_t external_number(const Onnx__Tensor *tensor, const char *key, int64_t absent,
                               const char *place) {
    const char *text = external_entry(tensor, key);
    if (!text)
        return absent;
    char *end;
    long long number = strtoll(text, &end, 10);
    REQUIRE(end > text && !*end && number >= 0, "%s has external data whose %s is '%s'", place, key, text);
    return number;
}

static void *read_external(Arena *arena, const Onnx__Tensor *tensor, int64_t bytes, const char *folder,
                           const char *place) {
    const char *location = external_entry(tensor, "location");
    REQUIRE(folder, "%s has its data in another file, which only a model named by its path may have", place);
    REQUIRE(location && *location, "%s has external data without a location", place);
    const char *path = path_inside(arena, folder, location);
    int64_t offset = external_number(tensor, "offset", 0, place);
    int64_t length = external_number(tensor, "length", bytes, place);
    REQUIRE(length == bytes, "%s has %lld bytes of external data, but its shape needs %lld", place,
            (long long)length, (long long)bytes);

    struct stat status;
    REQUIRE(!stat(path, &status) && offset <= status.st_size - bytes, "%s has data past the end of %s", place,
            path);
    char *elements = arena_alloc(arena, bytes, 1);
    int file = open(path, O_RDONLY);
    for (ssize_t done = 0, got; done < bytes; done += got)
        if (file < 0 || (got = pread(file, elements + done, bytes - done, offset + done)) <= 0)
            die_errno("%s has its data in %s", place, path);
    close(file);
    return elements;
}

// Each item of a typed list holds one element in its low bytes, or one byte of packed elements.
static void *from_list(Arena *arena, const Onnx__Tensor *tensor, const Stored *stored, const char *place) {
    struct {
        size_t count, width;
        void *at;
    } list = {tensor->n_int32_data, 4, tensor->int32_data};
    int code = tensor->data_type;
    if (code == TYPE_FLOAT)
        list = (__typeof__(list)){tensor->n_float_data, 4, tensor->float_data};
    else if (code == TYPE_DOUBLE)
        list = (__typeof__(list)){tensor->n_double_data, 8, tensor->double_data};
    else if (code == TYPE_INT64)
        list = (__typeof__(list)){tensor->n_int64_data, 8, tensor->int64_data};
    else if (code == TYPE_UINT32 || code == TYPE_UINT64)
        list = (__typeof__(list)){tensor->n_uint64_data, 8, tensor->uint64_data};
    size_t width = element_bytes(stored->type, 1),
           needed = element_bytes(stored->type, stored->count) / width;
    REQUIRE(list.count == needed, "%s has %zu values, but its shape needs %zu", place, list.count, needed);
    if (width == list.width)
        return list.at;
    char *elements = arena_alloc(arena, needed, width);
    for (size_t i = 0; i < needed; i++)
        memcpy(elements + i * width, (char *)list.at + i * list.width, width);
    return elements;
}

Stored proto_elements(Arena *arena, const Onnx__Tensor *tensor, const char *folder, const char *source) {
    char *place = tensor->name && *tensor->name ? arena_printf(arena, "%s: tensor '%s'", source, tensor->name)
                                                : arena_printf(arena, "%s: the tensor", source);
    Stored stored = {.type = element_type(tensor->data_type), .rank = (int)tensor->n_dims};
    REQUIRE(stored.type, "%s has elements of type %d, which are not real numbers", place, tensor->data_type);
    stored.count = dense_sizes(stored.rank, tensor->dims, stored.size, place);
    size_t bytes = element_bytes(stored.type, stored.count);
    if (tensor->data_location == LOCATION_EXTERNAL) {
        stored.external_bytes = bytes;
        stored.elements = read_external(arena, tensor, (int64_t)bytes, folder, place);
    } else if (tensor->raw_data.len) {
        REQUIRE(tensor->raw_data.len == bytes, "%s has %zu bytes, but its shape needs %zu", place,
                tensor->raw_data.len, bytes);
        stored.elements = tensor->raw_data.data;
    } else {
        stored.elements = from_list(arena, tensor, &stored, place);
    }
    arena_release(place);
    return stored;
}
