// Quantised operators. An integer is held as the float32 of the same value.
#include "onnx/operators/operators.h"

static const ElementType *const UINT8 = &element_types[TYPE_UINT8];

static TensorRef zero_point(const OperatorCall *call, int index) {
    return is_present(optional_input(call, index)) ? input(call, index) : number(call->builder, 0);
}

// A scale or zero point for the whole tensor, or for each position of an axis.
static TensorRef per_axis(TensorRef parameter, TensorRef x, int axis) {
    if (VOLUME(parameter.view) == 1)
        return reshape(parameter, (Shape){0});
    if (parameter.view.rank == 1)
        parameter = along(parameter, wrap_position(axis, x.view.rank, "axis"), x.view.rank);
    return broadcast(parameter, shape_of(x));
}

static TensorRef per_block(const OperatorCall *call, TensorRef parameter, TensorRef x) {
    int block = int_attribute(call, "block_size", 0);
    if (block <= 0 || VOLUME(parameter.view) == 1)
        return per_axis(parameter, x, int_attribute(call, "axis", 1));
    int axis = axis_attribute(call, 1, x.view.rank);
    REQUIRE(has_shape(parameter, shape_with(shape_of(x), axis, ceil_div(x.view.size[axis], block))),
            "block_size %d does not suit shapes %s and %s", block, shape_text(x), shape_text(parameter));
    Ints positions = positions_new(call->builder, x.view.size[axis]);
    for (int i = 0; i < positions.count; i++)
        positions.at[i] = i / block;
    return take(parameter, axis, positions);
}

static TensorRef quantize(TensorRef x, TensorRef scale, TensorRef zero, const ElementType *type) {
    if (type->kind == 'f')
        return cast(with_type(FORMULA("x / scale + zero", x, scale, zero), FLOAT32), type);
    TensorRef low = number(x.builder, element_least(type)), high = number(x.builder, element_greatest(type));
    return with_type(
        FORMULA("max(zero - max(round(x / -scale), zero - high), low)", x, scale, zero, low, high), type);
}

static const ElementType *quantized_type(const OperatorCall *call, int zero_index) {
    if (is_present(optional_input(call, zero_index)))
        return input(call, zero_index).type;
    const ElementType *stated = element_type(int_attribute(call, "output_dtype", 0));
    return stated ? stated : UINT8;
}

TensorRef op_quantize(OperatorCall *call) {
    TensorRef x = input(call, 0);
    return quantize(x, per_block(call, input(call, 1), x), per_block(call, zero_point(call, 2), x),
                    quantized_type(call, 2));
}

TensorRef op_dequantize(OperatorCall *call) {
    TensorRef x = input(call, 0), scale = per_block(call, input(call, 1), x),
              zero = per_block(call, zero_point(call, 2), x);
    return FORMULA("(x - zero) * scale", x, zero, scale);
}

TensorRef op_dynamic_quantize(OperatorCall *call) {
    TensorRef x = input(call, 0);
    Axes all = axes_from(0, x.view.rank);
    TensorRef above = drop_axes(reduce(x, STEP_MAX, all), all),
              below = drop_axes(reduce(FORMULA("-x", x), STEP_MAX, all), all);
    TensorRef scale = FORMULA("max((relu(above) + relu(below)) / 255, 1e-37)", above, below);
    TensorRef zero = FORMULA("round(relu(below) / scale)", below, scale);
    set_output(call, 1, with_type(scale, FLOAT32));
    set_output(call, 2, with_type(zero, UINT8));
    return quantize(x, scale, zero, UINT8);
}

static TensorRef centred(const OperatorCall *call, int index, int zero_index, int axis) {
    TensorRef x = input(call, index), zero = per_axis(zero_point(call, zero_index), x, axis);
    return FORMULA("x - zero", x, zero);
}

TensorRef op_conv_integer(OperatorCall *call) {
    return conv_of(call, centred(call, 0, 2, 1), centred(call, 1, 3, 0), (TensorRef){0});
}

TensorRef op_matmul_integer(OperatorCall *call) {
    return matmul(centred(call, 0, 2, -2), centred(call, 1, 3, -1));
}

// Inputs 1, 4 and 6 are the scales of both operands and of the result.
static TensorRef requantize(const OperatorCall *call, TensorRef sums, int first_axis, int second_axis) {
    TensorRef first = per_axis(input(call, 1), sums, first_axis),
              second = per_axis(input(call, 4), sums, second_axis);
    TensorRef wanted = per_axis(input(call, 6), sums, first_axis);
    return quantize(sums, FORMULA("wanted / (first * second)", wanted, first, second),
                    per_axis(zero_point(call, 7), sums, first_axis), quantized_type(call, 7));
}

TensorRef op_qlinear_conv(OperatorCall *call) {
    return requantize(
        call, conv_of(call, centred(call, 0, 2, 1), centred(call, 3, 5, 0), optional_input(call, 8)), 1, 1);
}

TensorRef op_qlinear_matmul(OperatorCall *call) {
    return requantize(call, matmul(centred(call, 0, 2, -2), centred(call, 3, 5, -1)), -2, -1);
}

// ---- onnxruntime's operators, whose operands come in threes: integers, scale and zero point.

static TensorRef real_input(const OperatorCall *call, int index) {
    TensorRef x = centred(call, index, index + 2, 1), scale = per_axis(input(call, index + 1), x, 1);
    return with_type(FORMULA("x * scale", x, scale), FLOAT32);
}

static TensorRef quantize_as(const OperatorCall *call, TensorRef x, int scale_index,
                             const ElementType *type) {
    return quantize(x, per_axis(input(call, scale_index), x, 1),
                    per_axis(zero_point(call, scale_index + 1), x, 1), type);
}

TensorRef op_qlinear(OperatorCall *call) {
    TensorRef operands[2];
    OperatorCall plain = *call;
    plain.op = operator_find(call->op->formula);
    plain.opset = int_attribute(call, "opset", call->opset);
    plain.inputs.at = operands;
    plain.inputs.count = call->inputs.count > 6 ? 2 : 1;
    for (int i = 0; i < plain.inputs.count; i++)
        operands[i] = real_input(call, 3 * i);
    return quantize_as(call, plain.op->lower(&plain), 3 * plain.inputs.count, input(call, 0).type);
}

TensorRef op_qlinear_concat(OperatorCall *call) {
    const ElementType *type = input(call, 2).type;
    OperatorCall plain = *call;
    plain.inputs = (TensorRefs){0};
    for (int i = 2; i < call->inputs.count; i += 3)
        PUSH(call->builder->arena, plain.inputs, real_input(call, i));
    return quantize_as(call, op_concat(&plain), 0, type);
}

// The bias counts in units of the product, and without a scale for it the result is real.
TensorRef op_qgemm(OperatorCall *call) {
    int transposed = int_attribute(call, "transB", 0) != 0;
    TensorRef operands[] = {centred(call, 0, 2, 0), centred(call, 3, 5, !transposed),
                            optional_input(call, 6)};
    OperatorCall plain = *call;
    plain.inputs.at = operands;
    plain.inputs.count = LENGTH(operands);
    TensorRef alpha = number_attribute(call, "alpha", 1), bias = operands[2];
    operands[2] = is_present(bias) ? FORMULA("alpha * bias", alpha, bias) : bias;
    TensorRef sums = op_gemm(&plain), first = per_axis(input(call, 1), sums, 0),
              second = per_axis(input(call, 4), sums, 1);
    TensorRef y = with_type(FORMULA("sums * (first * second)", sums, first, second), FLOAT32);
    return is_present(optional_input(call, 7)) ? quantize_as(call, y, 7, quantized_type(call, 8)) : y;
}
