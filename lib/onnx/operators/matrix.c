// MatMul and Gemm.
#include "onnx/operators/operators.h"

TensorRef op_matmul(OperatorCall *call) {
    return matmul(input(call, 0), input(call, 1));
}

TensorRef op_gemm(OperatorCall *call) {
    // Old exporters leave it to Gemm to flatten feature maps.
    TensorRef a = input_of_rank(call, 0, 2, MAX_RANK), b = input_of_rank(call, 1, 2, 2),
              c = optional_input(call, 2);
    a = merge_axes(a, 1, a.view.rank - 1);
    TensorRef product = matmul(int_attribute(call, "transA", 0) ? PERMUTE(a, 1, 0) : a,
                               int_attribute(call, "transB", 0) ? PERMUTE(b, 1, 0) : b);
    TensorRef alpha = number_attribute(call, "alpha", 1), beta = number_attribute(call, "beta", 1);
    if (!is_present(c) || is_all(beta, 0))
        return FORMULA("alpha * product", alpha, product);
    c = broadcast(c, shape_of(product));
    return FORMULA("alpha * product + beta * c", alpha, product, beta, c);
}
