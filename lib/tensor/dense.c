// Reads a tensor file of either format.
#include "tensor/dense.h"

#include "base/number.h"
#include "tensor/proto.h"
#include "tensor/source.h"

#include <float.h>
#include <string.h>

_Static_assert(LDBL_MANT_DIG >= 64, "a long double holds any 64-bit integer");

int dense_sizes(int rank, const int64_t *declared, int *size, const char *place) {
    REQUIRE(rank <= MAX_DENSE_RANK, "%s has %d axes, over the limit of %d", place, rank, MAX_DENSE_RANK);
    int64_t product = 1;
    for (int i = 0; i < rank; i++) {
        REQUIRE(declared[i] >= 0, "%s has a negative size", place);
        REQUIRE(declared[i] <= INT_MAX && (product *= MAX(declared[i], 1)) <= INT_MAX,
                "%s is over the limit of %d elements", place, INT_MAX);
        size[i] = (int)declared[i];
    }
    return volume(rank, size);
}

void dense_fill(Arena *arena, Dense *dense, const ElementType *type, const void *elements) {
    int count = VOLUME(*dense);
    dense->at = NEW(arena, float, count);
    elements_to_floats(type, elements, count, dense->at);
    if (count && type->bits >= 32 && type != &element_types[TYPE_FLOAT]) {
        dense->exact_type = type;
        dense->exact = arena_copy(arena, elements, element_bytes(type, count));
    }
}

long double dense_exact_at(const Dense *tensor, int index) {
    if (!tensor->exact)
        return tensor->at[index];
    if (tensor->exact_type == &element_types[TYPE_INT64])
        return ((const int64_t *)tensor->exact)[index];
    if (tensor->exact_type == &element_types[TYPE_UINT64])
        return ((const uint64_t *)tensor->exact)[index];
    return element_at(tensor->exact_type, tensor->exact, index);
}

const char *dense_position(Arena *arena, const Dense *tensor, int offset) {
    const char *text = "";
    for (int axis = tensor->rank - 1; axis >= 0; offset /= tensor->size[axis--])
        text = arena_printf(arena, "%s%d%s", axis ? "," : "", offset % tensor->size[axis], text);
    return text;
}

Dense dense_parse(Arena *arena, const Bytes *bytes) {
    if (bytes_start_with(bytes, "\x93NUMPY"))
        return npy_parse(arena, bytes);
    bytes_refuse_foreign(bytes, "a .npy or ONNX .pb tensor");
    Arena *scratch = arena_new(arena);
    Onnx__Tensor *tensor = proto_unpack(scratch, &onnx__tensor__descriptor, bytes->at, bytes->size);
    REQUIRE(tensor && tensor->has_data_type, "%s: is not a .npy or ONNX .pb tensor", bytes->name);
    Stored stored = proto_elements(scratch, tensor, NULL, bytes->name);
    Dense dense = {.rank = stored.rank};
    memcpy(dense.size, stored.size, sizeof dense.size);
    dense_fill(arena, &dense, stored.type, stored.elements);
    arena_free(scratch);
    return dense;
}

Dense dense_read(Arena *arena, const char *argument) {
    Bytes bytes = tensor_load(arena, argument, NULL);
    Dense dense = dense_parse(arena, &bytes);
    bytes_release(&bytes);
    return dense;
}
