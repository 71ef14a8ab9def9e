// The operators of ai.onnx.ml that scikit-learn puts around its networks .
#include "onnx/operators/operators.h"

// A list of numbers as a vector, or `fallback` if there is none.
static TensorRef vector_attribute(const OperatorCall *call, const char *name, double fallback) {
    Reals listed = real_list(call, name, NO_INPUT);
    TensorRef vector = constant_new(call->builder, FLOAT32, SHAPE(MAX(listed.count, 1)));
    for (int i = 0; i < MAX(listed.count, 1); i++)
        constant_set(vector, i, listed.count ? listed.at[i] : fallback);
    return vector;
}

TensorRef op_scaler(OperatorCall *call) {
    TensorRef x = input(call, 0), offset = vector_attribute(call, "offset", 0),
              scale = vector_attribute(call, "scale", 1);
    return FORMULA("(x - offset) * scale", x, offset, scale);
}

// A row of zeros stays as it is.
TensorRef op_normalizer(OperatorCall *call) {
    TensorRef x = input_of_rank(call, 0, 1, 2), norm;
    Axes row = 1U << (x.view.rank - 1);
    if (attribute_is(call, "norm", "L1")) {
        norm = reduce(FORMULA("abs(x)", x), STEP_ADD, row);
    } else if (attribute_is(call, "norm", "L2")) {
        TensorRef squares = reduce(FORMULA("x * x", x), STEP_ADD, row);
        norm = FORMULA("sqrt(squares)", squares);
    } else {
        norm = reduce(x, STEP_MAX, row);
    }
    return FORMULA("x / (norm + equal(norm, 0))", x, norm);
}

TensorRef op_array_feature_extractor(OperatorCall *call) {
    TensorRef x = input_of_rank(call, 0, 1, MAX_RANK), indices = input(call, 1);
    x = with_rank(x, 2);
    return gather(x, x.view.rank - 1, merge_axes(indices, 0, indices.view.rank));
}

// The chip has no maps, so the scores stay a tensor, with the classes in their order.
TensorRef op_zip_map(OperatorCall *call) {
    return input(call, 0);
}
