// Products and activations that onnxruntime's optimiser has joined into one node, taken apart again.
#include "onnx/operators/operators.h"

// Clip's parameters are its bounds. Those of any other activation are its attributes, in order.
static TensorRef activate(const OperatorCall *call, TensorRef x, Reals parameters) {
    const char *name = text_attribute(call, "activation", NULL);
    if (!name)
        return x;
    if (strcmp(name, "Clip") != 0)
        return apply_formula(activation_named(name), x, (TensorRef){0}, parameters);
    REQUIRE(parameters.count == 2, "activation_params needs the two bounds of Clip");
    return clip(x, attribute_bound(call->builder, parameters.at[0]),
                attribute_bound(call->builder, parameters.at[1]));
}

TensorRef op_fused_conv(OperatorCall *call) {
    TensorRef sum = plus_optional(op_conv(call), optional_input(call, 3));
    return activate(call, sum, real_list(call, "activation_params", NO_INPUT));
}

TensorRef op_fused_gemm(OperatorCall *call) {
    const char *name = text_attribute(call, "activation", NULL);
    Reals parameters = name ? formula_parameters(call, activation_named(name), "activation_") : (Reals){0};
    return activate(call, op_gemm(call), parameters);
}

// With transBatch, the first axis is the one before the last in the product's operand.
static TensorRef matmul_operand(const OperatorCall *call, int index, const char *batch, const char *matrix) {
    TensorRef x = input(call, index);
    int last = x.view.rank - 1;
    if (last > 0 && int_attribute(call, batch, 0))
        x = move_axis(x, 0, last - 1);
    return last > 0 && int_attribute(call, matrix, 0) ? move_axis(x, last, last - 1) : x;
}

TensorRef op_fused_matmul(OperatorCall *call) {
    TensorRef a = matmul_operand(call, 0, "transBatchA", "transA"),
              b = matmul_operand(call, 1, "transBatchB", "transB");
    TensorRef alpha = number_attribute(call, "alpha", 1), product = matmul(a, b);
    return FORMULA("alpha * product", alpha, product);
}

TensorRef op_bias_gelu(OperatorCall *call) {
    TensorRef x = plus_optional(input(call, 0), optional_input(call, 1));
    return FORMULA(call->op->formula, x);
}

TensorRef op_channels_last_max_pool(OperatorCall *call) {
    TensorRef x = input_of_rank(call, 0, 3, MAX_RANK);
    call->inputs.at[0] = move_axis(x, x.view.rank - 1, 1);
    return move_axis(op_max_pool(call), 1, x.view.rank - 1);
}
