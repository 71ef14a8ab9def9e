// Loads dense and sparse tensors, and makes up those whose file is missing where that is allowed.
#include "onnx/model/tensors.h"

#include "onnx/operators/call.h"
#include "tensor/proto.h"

#include <unistd.h>

// The path of the tensor's external file, if there is no such file; otherwise NULL.
static const char *missing_file_of(Arena *arena, const Onnx__Tensor *tensor, const char *folder) {
    const char *location = proto_external_location(tensor);
    if (!location || !folder)
        return location;
    const char *path = arena_printf(arena, "%s/%s", folder, location);
    return access(path, F_OK) ? path : NULL;
}

// Random positive numbers, which no simplification mistakes for zeros, ones or another tensor's elements.
static TensorRef stand_in(GraphBuilder *builder, const Onnx__Tensor *tensor, ExternalData *data,
                          const char *source) {
    const ElementType *type = element_type(tensor->data_type);
    REQUIRE(type && tensor->n_dims <= MAX_RANK, "%s: a tensor has no real numbers, or more than %d axes",
            source, MAX_RANK);
    Shape shape = shape_from((int)tensor->n_dims, tensor->dims);
    int count = VOLUME(shape), choices = (int)MIN(element_greatest(type), 100);
    REQUIRE(count <= data->stand_in_budget,
            "%s: the missing weights are over the limit; --work-limit raises it", source);
    data->stand_in_budget -= count;
    grant_work(builder, element_bytes(type, count));
    TensorRef constant = constant_new(builder, type, shape);
    for (int i = 0; i < count; i++)
        store_element(info_of(constant), i,
                      type->kind == 'f' ? 0.25 + random_unit(&data->random_state) / 2
                                        : 1 + random_below(&data->random_state, choices));
    return constant;
}

TensorRef constant_from(GraphBuilder *builder, const Onnx__Tensor *tensor, ExternalData *data,
                        const char *source) {
    const char *missing =
        data->allows_stand_ins ? missing_file_of(builder->arena, tensor, data->folder) : NULL;
    if (missing) {
        TensorRef constant = stand_in(builder, tensor, data, source);
        info_of(constant)->missing_file = missing;
        data->missing_file = data->missing_file ? data->missing_file : missing;
        return constant;
    }
    Stored stored = proto_elements(builder->arena, tensor, data->folder, source);
    REQUIRE(stored.rank <= MAX_RANK, "%s: a tensor has more than the limit of %d axes", source, MAX_RANK);
    Shape shape = listed_shape((Ints){.at = stored.size, .count = stored.rank});
    grant_work(builder, stored.external_bytes);
    return constant_adopt(builder, stored.type, shape, stored.elements);
}

TensorRef constant_from_sparse(GraphBuilder *builder, const Onnx__SparseTensor *sparse, ExternalData *data,
                               const char *source) {
    REQUIRE(sparse->values && sparse->indices, "%s: a sparse tensor lacks its values or indices", source);
    TensorRef values = constant_from(builder, sparse->values, data, source);
    Ints indices = int_elements(constant_from(builder, sparse->indices, data, source), "indices");
    TensorRef dense = constant_new(builder, values.type, shape_from((int)sparse->n_dims, sparse->dims));
    int count = VOLUME(values.view), width = indices.count == count ? 1 : dense.view.rank;
    REQUIRE(indices.at && indices.count == (int64_t)count * width,
            "%s: a sparse tensor has too many or too few indices", source);
    for (int i = 0; i < count; i++) {
        int position = 0;
        for (int axis = 0; axis < width; axis++) {
            int size = width == 1 ? VOLUME(dense.view) : dense.view.size[axis];
            position = position * size + wrap_position(indices.at[i * width + axis], size, "sparse index");
        }
        constant_set(dense, position, constant_at(values, i));
    }
    return dense;
}
