// Quantised operators. An integer is held as the float32 of the same value. Where a run-time tensor has one
// constant scale, quantizer.h makes that its type.
#include "onnx/builder/quantizer.h"
#include "onnx/operators/operators.h"
#include "spat/uses.h"

#include <math.h>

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

static bool is_narrow_integer(const ElementType *type) {
    return (type->kind == 'i' || type->kind == 'u') && type->bits <= 16;
}

// Of integers with that scale and zero point. It has 0 bits if no type can stand for them.
static ValueType type_of_integers(const ElementType *type, TensorRef scale, TensorRef zero) {
    return is_narrow_integer(type) ? quantizer_type(scale, zero, element_least(type), element_greatest(type))
                                   : (ValueType){0};
}

// The width that constant integers have on crossbars, or 0.
static int weight_bits_of(TensorRef integers) {
    int clipped = info_of(integers)->weight_bits;
    return clipped || !is_narrow_integer(integers.type) ? clipped : integers.type->bits;
}

static TensorRef with_weight_bits(TensorRef constant, int bits) {
    info_of(constant)->weight_bits = bits;
    return constant;
}

static TensorRef quantize(TensorRef x, TensorRef scale, TensorRef zero, const ElementType *type) {
    if (type->kind == 'f')
        return cast(with_type(FORMULA("x / scale + zero", x, scale, zero), FLOAT32), type);
    ValueType stated = type_of_integers(type, scale, zero),
              whole = type_of_integers(type, number(x.builder, 1), zero);
    if (!is_constant(x) && stated.bits)
        return with_type(integers_of(round_to_type(x, stated)), type);
    if (!is_constant(x) && whole.bits && !whole.zero_point)
        return with_type(round_to_type(FORMULA("x / scale", x, scale), whole), type);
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

static TensorRef dequantize(TensorRef x, TensorRef scale, TensorRef zero) {
    ValueType type = is_constant(x) ? (ValueType){0} : type_of_integers(x.type, scale, zero);
    TensorRef real = real_of(x);
    if (type.bits && is_present(real) && info_of(real)->grid.scale == type.scale &&
        info_of(real)->grid.zero_point == type.zero_point)
        return real;
    real = with_type(FORMULA("(x - zero) * scale", x, zero, scale), FLOAT32);
    return type.bits           ? round_to_type(real, type)
           : is_constant(real) ? with_weight_bits(real, weight_bits_of(x))
                               : real;
}

// Weights with a scale for each block have several in one column of a crossbar, and so have to be rounded
// anew.
TensorRef op_dequantize(OperatorCall *call) {
    TensorRef x = input(call, 0);
    TensorRef real =
        dequantize(x, per_block(call, input(call, 1), x), per_block(call, zero_point(call, 2), x));
    return int_attribute(call, "block_size", 0) > 0 ? with_weight_bits(real, 0) : real;
}

// A Clip between a quantiser and a dequantiser is how ONNX says that there are fewer than 8 bits.
TensorRef clip_integers(TensorRef x, TensorRef low, TensorRef high) {
    if (!is_narrow_integer(x.type) || !is_uniform(low) || !is_uniform(high))
        return clip(x, low, high);
    double least = MAX(constant_at(low, 0), element_least(x.type)),
           greatest = MIN(constant_at(high, 0), element_greatest(x.type));
    if (is_constant(x))
        return with_weight_bits(clip(x, low, high), bits_between(least, greatest));
    TensorRef real = real_of(x);
    if (!is_present(real))
        return clip(x, low, high);
    ValueType type = info_of(real)->grid;
    type = quantizer_type(number(x.builder, type.scale), number(x.builder, type.zero_point), least, greatest);
    return type.bits ? integers_of(round_between(real, type, least, greatest)) : clip(x, low, high);
}

// Whether the values come from a ReLU, by way of nothing but reshapes and maxima.
static bool follows_relu(TensorRef x) {
    const Node *node;
    while ((node = producer_of(x)) && node_only_selects(node) && node_operand_count(node) == 1 &&
           node_operand(node, 0)->tensor != ZEROS)
        x.tensor = node_operand(node, 0)->tensor;
    return node && node->steps.count && LAST(node->steps).op == STEP_RELU;
}

// The range always holds 0. If it holds nothing else the scale is 1, as in onnxruntime.
static Quantized quantize_dynamically(TensorRef x) {
    Axes all = axes_from(0, x.view.rank);
    TensorRef above = drop_axes(reduce(x, STEP_MAX, all), all);
    if (follows_relu(x)) {
        TensorRef scale = FORMULA("max(above / 255, equal(above, 0))", above), zero = number(x.builder, 0);
        return (Quantized){quantize(x, scale, zero, UINT8), with_type(scale, FLOAT32),
                           with_type(zero, UINT8)};
    }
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

// One factor of a product of integers. If its zero point is not known, the difference takes one more bit.
static TensorRef minus_zero_point(TensorRef x, TensorRef zero, int axis) {
    zero = is_present(zero) ? per_axis(zero, x, axis) : number(x.builder, 0);
    TensorRef difference = FORMULA("x - zero", x, zero), one = number(x.builder, 1);
    if (is_constant(difference)) // a constant factor also sets the width of the product's weights
        x.builder->weight_bits = weight_bits_of(x);
    if (is_constant(difference) || !is_narrow_integer(x.type))
        return difference;
    ValueType type = type_of_integers(x.type, one, zero);
    double span = element_greatest(x.type) - element_least(x.type);
    type = type.bits ? type : quantizer_type(one, (TensorRef){0}, -span, span);
    return type.bits ? round_to_type(difference, type) : difference;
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

// The operands of the operators from here on come in threes: integers, scale and zero point.
static TensorRef real_along(const OperatorCall *call, int index, int axis) {
    TensorRef x = input(call, index);
    if (is_constant(x)) // a constant factor also sets the width of the product's weights
        call->builder->weight_bits = weight_bits_of(x);
    return dequantize(x, per_axis(input(call, index + 1), x, axis),
                      per_axis(zero_point(call, index + 2), x, axis));
}

static TensorRef real_input(const OperatorCall *call, int index) {
    return real_along(call, index, 1);
}

static TensorRef quantize_as(const OperatorCall *call, TensorRef x, int scale_index,
                             const ElementType *type) {
    return quantize(x, per_axis(input(call, scale_index), x, 1),
                    per_axis(zero_point(call, scale_index + 1), x, 1), type);
}

// Whether a product has a run-time input with a type, and constant weights. It is then the product of their
// real values, and the crossbars apply the scales at no cost.
static bool multiplies_reals(const OperatorCall *call) {
    return !is_constant(input(call, 0)) &&
           type_of_integers(input(call, 0).type, input(call, 1), optional_input(call, 2)).bits &&
           is_constant(input(call, 3)) && is_constant(input(call, 4)) && is_constant(zero_point(call, 5));
}

// A bias counts in units of the product.
static TensorRef real_bias(const OperatorCall *call, int index) {
    TensorRef bias = optional_input(call, index),
              first = number(call->builder, constant_at(input(call, 1), 0)), second = input(call, 4);
    return is_present(bias) ? FORMULA("first * second * bias", first, second, bias) : bias;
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
    if (multiplies_reals(call)) {
        TensorRef y = conv_of(call, real_input(call, 0), real_along(call, 3, 0), real_bias(call, 8));
        return put_channels_back(quantize_as(call, y, 6, quantized_type(call, 7)), channel_axis);
    }
    TensorRef sums = conv_of(call, centred(call, 0, 2, 1), centred(call, 3, 5, 0), optional_input(call, 8));
    return put_channels_back(requantize(call, sums, 1, 1), channel_axis);
}

TensorRef op_qlinear_matmul(OperatorCall *call) {
    if (multiplies_reals(call) && VOLUME(input(call, 6).view) == 1)
        return quantize_as(call, matmul(real_along(call, 0, -2), real_along(call, 3, -1)), 6,
                           quantized_type(call, 7));
    return requantize(call, matmul(centred(call, 0, 2, -2), centred(call, 3, 5, -1)), -2, -1);
}

// ---- onnxruntime's operators.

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
    bool has_reals = multiplies_reals(call);
    TensorRef operands[] = {has_reals ? real_along(call, 0, 0) : centred(call, 0, 2, 0),
                            has_reals ? real_along(call, 3, !transposed) : centred(call, 3, 5, !transposed),
                            has_reals ? real_bias(call, 6) : optional_input(call, 6)};
    OperatorCall plain = *call;
    plain.inputs.at = operands;
    plain.inputs.count = LENGTH(operands);
    TensorRef alpha = number_attribute(call, "alpha", 1), bias = operands[2];
    operands[2] = is_present(bias) ? FORMULA("alpha * bias", alpha, bias) : bias;
    TensorRef y = op_gemm(&plain), first = per_axis(input(call, 1), y, 0),
              second = per_axis(input(call, 4), y, 1);
    y = with_type(has_reals ? y : FORMULA("y * (first * second)", y, first, second), FLOAT32);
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

// ---- QONNX's operators, which give real values.

TensorRef op_bipolar_quant(OperatorCall *call) {
    TensorRef x = input(call, 0), scale = input(call, 1);
    ValueType type = quantizer_type(scale, (TensorRef){0}, -1, 1);
    if (!is_constant(x) && type.bits && VOLUME(scale.view) == 1)
        return round_to_type(x, (ValueType){KIND_SIGNED, 1, 0, type.scale});
    TensorRef y = FORMULA("(1 - 2 * less(x, 0)) * scale", x, scale);
    return is_constant(y) ? with_weight_bits(y, 1) : y;
}

// The zero point is added before the rounding, so an odd one turns ties the other way than a type does.
TensorRef op_quant(OperatorCall *call) {
    TensorRef x = input(call, 0), scale = input(call, 1), zero = input(call, 2);
    TensorRef width = require_data(require_constant(input(call, 3), "the bit width"), "the bit width");
    double bits = is_uniform(width) ? constant_at(width, 0) : 0;
    REQUIRE(bits >= 1 && bits <= 32 && bits == rint(bits),
            "the bit width must be one whole number from 1 to 32");
    bool has_sign = int_attribute(call, "signed", 1), is_narrow = int_attribute(call, "narrow", 1);
    if (bits == 1 && has_sign) {
        REQUIRE(is_all(zero, 0), "a signed quantiser of one bit is bipolar, and needs a zero point of 0");
        return op_bipolar_quant(call);
    }
    double least = has_sign ? is_narrow - exp2(bits - 1) : 0,
           greatest = has_sign ? exp2(bits - 1) - 1 : exp2(bits) - 1 - is_narrow;
    bool floors = attribute_is(call, "rounding_mode", "FLOOR"),
         ceils = attribute_is(call, "rounding_mode", "CEIL");
    ValueType type = is_constant(x) ? (ValueType){0} : quantizer_type(scale, zero, least, greatest);
    if (type.bits && !floors && !ceils && type.zero_point % 2 == 0)
        return round_between(x, type, least, greatest);
    TensorRef low = number(call->builder, least), high = number(call->builder, greatest);
    TensorRef y = clip(FORMULA("x / scale + zero", x, scale, zero), low, high);
    y = FORMULA(floors ? "floor(y)" : ceils ? "-floor(-y)" : "round(y)", y);
    y = FORMULA("(y - zero) * scale", y, zero, scale);
    return is_constant(y) ? with_weight_bits(y, bits_between(least, greatest))
           : type.bits    ? round_to_type(y, type)
                          : y;
}
