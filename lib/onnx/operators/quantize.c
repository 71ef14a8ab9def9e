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

// `negated` is minus the real number in units of the scale. The sign saves a step, since the chip has no
// minimum.
static TensorRef round_and_saturate(TensorRef negated, TensorRef zero, const ElementType *type) {
    TensorRef low = number(zero.builder, element_least(type)),
              high = number(zero.builder, element_greatest(type));
    return with_type(FORMULA("max(zero - max(round(negated), zero - high), low)", negated, zero, low, high),
                     type);
}

static TensorRef quantize(TensorRef x, TensorRef scale, TensorRef zero, const ElementType *type) {
    if (type->kind == 'f')
        return cast(with_type(FORMULA("x / scale + zero", x, scale, zero), FLOAT32), type);
    return round_and_saturate(FORMULA("x / -scale", x, scale), zero, type);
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

// The range always holds 0. If it holds nothing else the scale is 1, as in onnxruntime.
static Quantized quantize_dynamically(TensorRef x) {
    Axes all = axes_from(0, x.view.rank);
    TensorRef above = drop_axes(reduce(x, STEP_MAX, all), all);
    TensorRef below = drop_axes(reduce(FORMULA("-x", x), STEP_MAX, all), all);
    TensorRef scale =
        FORMULA("range = relu(above) + relu(below); max(range / 255, equal(range, 0))", above, below);
    TensorRef zero = FORMULA("round(relu(below) / scale)", below, scale);
    return (Quantized){quantize(x, scale, zero, UINT8), with_type(scale, FLOAT32), with_type(zero, UINT8)};
}

TensorRef op_dynamic_quantize(OperatorCall *call) {
    Quantized result = quantize_dynamically(input(call, 0));
    set_output(call, 1, result.scale);
    set_output(call, 2, result.zero);
    return result.integers;
}

static TensorRef minus_zero_point(TensorRef x, TensorRef zero, int axis) {
    if (!is_present(zero))
        return x;
    zero = per_axis(zero, x, axis);
    return FORMULA("x - zero", x, zero);
}

static TensorRef centred(const OperatorCall *call, int index, int zero_index, int axis) {
    return minus_zero_point(input(call, index), optional_input(call, zero_index), axis);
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
    return round_and_saturate(FORMULA("sums * -(first * second / wanted)", sums, first, second, wanted),
                              per_axis(zero_point(call, 7), sums, first_axis), quantized_type(call, 7));
}

// Moves the channels of input 0 from the last axis to the second, if onnxruntime has put them last.
// Returns the axis to which the result's channels must go.
static int put_channels_first(OperatorCall *call) {
    if (!int_attribute(call, "channels_last", 0))
        return 1;
    TensorRef x = input_of_rank(call, 0, 3, MAX_RANK);
    call->inputs.at[0] = move_axis(x, x.view.rank - 1, 1);
    return x.view.rank - 1;
}

static TensorRef put_channels_back(TensorRef x, int axis) {
    return axis == 1 ? x : move_axis(x, 1, axis);
}

TensorRef op_qlinear_conv(OperatorCall *call) {
    int channel_axis = put_channels_first(call);
    TensorRef sums = conv_of(call, centred(call, 0, 2, 1), centred(call, 3, 5, 0), optional_input(call, 8));
    return put_channels_back(requantize(call, sums, 1, 1), channel_axis);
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
    int channel_axis = put_channels_first(call);
    TensorRef operands[2];
    OperatorCall plain = *call;
    plain.op = operator_find(call->op->formula);
    plain.opset = int_attribute(call, "opset", call->opset);
    plain.inputs.at = operands;
    plain.inputs.count = call->inputs.count > 6 ? 2 : 1;
    for (int i = 0; i < plain.inputs.count; i++)
        operands[i] = real_input(call, 3 * i);
    TensorRef y = quantize_as(call, plain.op->lower(&plain), 3 * plain.inputs.count, input(call, 0).type);
    return put_channels_back(y, channel_axis);
}

TensorRef op_qlinear_where(OperatorCall *call) {
    return quantize_as(call, choose(input(call, 0), real_input(call, 1), real_input(call, 4)), 7,
                       input(call, 1).type);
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

// ---- onnxruntime's matrix products of integers whose result is real.

TensorRef quantized_matmul(Quantized a, Quantized b) {
    TensorRef sums =
        matmul(minus_zero_point(a.integers, a.zero, -2), minus_zero_point(b.integers, b.zero, -1));
    TensorRef first = a.scale, second = b.scale;
    return FORMULA("sums * (first * second)", sums, first, second);
}

TensorRef op_matmul_integer_to_float(OperatorCall *call) {
    Quantized a = {input(call, 0), input(call, 2), optional_input(call, 4)};
    Quantized b = {input(call, 1), input(call, 3), optional_input(call, 5)};
    return plus_optional(quantized_matmul(a, b), optional_input(call, 6));
}

TensorRef op_dynamic_quantize_matmul(OperatorCall *call) {
    Quantized b = {input(call, 1), input(call, 2), optional_input(call, 3)};
    return plus_optional(quantized_matmul(quantize_dynamically(input(call, 0)), b), optional_input(call, 4));
}

// The first `count` fields of `bits` bits in each of `rows` rows of bytes, the first field in the lowest
// bits.
static TensorRef unpack_fields(TensorRef bytes, int bits, int rows, int count) {
    REQUIRE(is_constant(bytes) && bytes.type == UINT8, "packed weights must be constant bytes");
    bytes = split_axis(merge_axes(bytes, 0, bytes.view.rank), 0, rows);
    int per_byte = 8 / bits;
    REQUIRE(bytes.view.size[1] >= ceil_div(count, per_byte), "packed rows of %d bytes are too short",
            bytes.view.size[1]);
    TensorRef fields = constant_new(bytes.builder, FLOAT32, SHAPE(rows, count));
    for (int row = 0; row < rows; row++)
        for (int i = 0; i < count; i++) {
            int byte = (int)constant_at(bytes, row * bytes.view.size[1] + i / per_byte);
            constant_set(fields, row * count + i, byte >> (i % per_byte * bits) & ((1 << bits) - 1));
        }
    return fields;
}

// Each column of the weights is a row of packed integers, with a scale and a zero point for each block.
TensorRef op_matmul_nbits(OperatorCall *call) {
    enum { INPUT, WEIGHTS, SCALES, ZERO_POINTS, GROUP_INDEX, BIAS };
    int bits = int_attribute(call, "bits", 4), block = int_attribute(call, "block_size", 0);
    int depth = int_attribute(call, "K", 0), columns = int_attribute(call, "N", 0);
    REQUIRE(block > 0 && depth > 0 && columns > 0, "K, N or block_size is missing or not positive");
    REQUIRE(bits == 2 || bits == 4 || bits == 8, "bits is %d, but only 2, 4 and 8 are supported", bits);
    REQUIRE(!is_present(optional_input(call, GROUP_INDEX)), "the input g_idx is not supported");
    int blocks = (int)ceil_div(depth, block);
    Shape by_block = SHAPE(columns, blocks, 1);
    TensorRef zero = optional_input(call, ZERO_POINTS), scale = reshape(input(call, SCALES), by_block);
    if (!is_present(zero))
        zero = number(call->builder, 1 << (bits - 1));
    else
        zero = reshape(zero.type == UINT8 ? unpack_fields(zero, bits, columns, blocks) : zero, by_block);
    TensorRef weights = unpack_fields(input(call, WEIGHTS), bits, columns, VOLUME(SHAPE(blocks, block)));
    weights = split_axis(weights, 1, blocks);
    weights = merge_axes(FORMULA("(weights - zero) * scale", weights, zero, scale), 1, 2);
    TensorRef product = matmul(input(call, INPUT), PERMUTE(slice(weights, 1, 0, depth, 1), 1, 0));
    return plus_optional(product, optional_input(call, BIAS));
}
