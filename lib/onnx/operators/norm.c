// Normalisations.
#include "onnx/operators/operators.h"

static const double DEFAULT_EPSILON = 1e-5,
                    FUSED_EPSILON = 1e-12; // ONNX's, and that of onnxruntime's fusions

static TensorRef mean_over(TensorRef x, Axes axes) {
    TensorRef sum = reduce(x, STEP_ADD, axes), count = elements_in(x, axes);
    return FORMULA("sum / count", sum, count);
}

// 1 / sqrt(mean(x * x) + epsilon)
static TensorRef inverse_deviation(TensorRef x, Axes axes, TensorRef epsilon) {
    TensorRef sum = reduce(FORMULA("x * x", x), STEP_ADD, axes), count = elements_in(x, axes);
    return FORMULA("1 / sqrt(sum / count + epsilon)", sum, count, epsilon);
}

// The variance is taken of the centred values, which loses nothing to a large mean.
static TensorRef standardize(OperatorCall *call, TensorRef x, Axes axes, TensorRef scale, TensorRef bias,
                             double epsilon) {
    TensorRef mean = mean_over(x, axes);
    x = FORMULA("x - mean", x, mean);
    TensorRef inverse = inverse_deviation(x, axes, number_attribute(call, "epsilon", epsilon));
    set_output(call, 1, mean);
    set_output(call, 2, inverse);
    bias = is_present(bias) ? bias : number(call->builder, 0);
    bool few = VOLUME(broadcast_shape((TensorRef[]){inverse, scale}, 2)) < VOLUME(x.view);
    TensorRef y =
        FORMULA(few ? "x * (inverse * scale) + bias" : "x * inverse * scale + bias", x, inverse, scale, bias);
    return broadcast(y, shape_of(x));
}

static TensorRef per_channel(const OperatorCall *call, int index, TensorRef x) {
    return broadcast(along(input(call, index), 1, x.view.rank), shape_of(x));
}

TensorRef op_batch_norm(OperatorCall *call) {
    REQUIRE(call->named_outputs == 1 || int_attribute(call, "is_test", 0),
            "more than one output means training mode, which is not supported");
    TensorRef given = input(call, 0), x = along(given, 0, 2),
              epsilon = number_attribute(call, "epsilon", DEFAULT_EPSILON);
    TensorRef scale = per_channel(call, 1, x), bias = per_channel(call, 2, x);
    TensorRef mean = per_channel(call, 3, x), variance = per_channel(call, 4, x);
    TensorRef factor = FORMULA("scale / sqrt(variance + epsilon)", scale, variance, epsilon);
    TensorRef shift = FORMULA("bias - mean * factor", bias, mean, factor);
    return reshape(FORMULA("x * factor + shift", x, factor, shift), shape_of(given));
}

TensorRef op_instance_norm(OperatorCall *call) {
    TensorRef x = input_of_rank(call, 0, 3, MAX_RANK);
    return standardize(call, x, axes_from(2, x.view.rank), along(input(call, 1), 1, x.view.rank),
                       along(input(call, 2), 1, x.view.rank), DEFAULT_EPSILON);
}

// Opset 18 has a scale and a bias for each group, and later ones for each channel.
TensorRef op_group_norm(OperatorCall *call) {
    TensorRef x = input_of_rank(call, 0, 2, MAX_RANK);
    int groups = int_attribute(call, "num_groups", 0), rank = x.view.rank + 1;
    TensorRef scale = along(split_axis(input_of_rank(call, 1, 1, 1), 0, groups), 1, rank);
    TensorRef bias = along(split_axis(input_of_rank(call, 2, 1, 1), 0, groups), 1, rank);
    return reshape(
        standardize(call, split_axis(x, 1, groups), axes_from(2, rank), scale, bias, DEFAULT_EPSILON),
        shape_of(x));
}

static Axes trailing_axes(const OperatorCall *call, TensorRef x) {
    return axes_from(axis_attribute(call, -1, x.view.rank), x.view.rank);
}

TensorRef op_layer_norm(OperatorCall *call) {
    TensorRef x = input(call, 0);
    return standardize(call, x, trailing_axes(call, x), input(call, 1), optional_input(call, 2),
                       DEFAULT_EPSILON);
}

// The reciprocal of the root mean square becomes output `inverse_index`.
static TensorRef rms_normalize(OperatorCall *call, TensorRef x, TensorRef scale, double epsilon,
                               int inverse_index) {
    scale = broadcast(scale, shape_of(x));
    TensorRef inverse =
        inverse_deviation(x, trailing_axes(call, x), number_attribute(call, "epsilon", epsilon));
    set_output(call, inverse_index, inverse);
    return FORMULA("x * inverse * scale", x, inverse, scale);
}

TensorRef op_rms_norm(OperatorCall *call) {
    return rms_normalize(call, input(call, 0), input(call, 1), DEFAULT_EPSILON, 1);
}

// ---- onnxruntime's norms of a sum, which also yield that sum.

static TensorRef skip_sum(OperatorCall *call, int bias_index) {
    TensorRef sum =
        plus_optional(plus_optional(input(call, 0), optional_input(call, bias_index)), input(call, 1));
    set_output(call, 3, sum);
    return sum;
}

TensorRef op_skip_layer_norm(OperatorCall *call) {
    TensorRef x = skip_sum(call, 4);
    return standardize(call, x, trailing_axes(call, x), input(call, 2), optional_input(call, 3),
                       FUSED_EPSILON);
}

TensorRef op_skip_rms_norm(OperatorCall *call) {
    return rms_normalize(call, skip_sum(call, 3), input(call, 2), FUSED_EPSILON, 2);
}

// The second output counts the tokens that the mask shows in each sequence.
TensorRef op_embed_layer_norm(OperatorCall *call) {
    enum { IDS, SEGMENT_IDS, WORDS, POSITIONS, SEGMENTS, SCALE, BIAS, MASK, POSITION_IDS };
    TensorRef ids = input_of_rank(call, IDS, 2, 2), positions = optional_input(call, POSITION_IDS);
    positions = is_present(positions) ? positions : iota(call->builder, ids.view.size[1]);
    TensorRef sum = plus_optional(gather(input_of_rank(call, WORDS, 2, 2), 0, ids),
                                  gather(input_of_rank(call, POSITIONS, 2, 2), 0, positions));
    if (is_present(optional_input(call, SEGMENT_IDS)))
        sum = plus_optional(sum, gather(input_of_rank(call, SEGMENTS, 2, 2), 0, input(call, SEGMENT_IDS)));
    TensorRef y = standardize(call, sum, trailing_axes(call, sum), input(call, SCALE), input(call, BIAS),
                              FUSED_EPSILON);
    TensorRef mask = is_present(optional_input(call, MASK)) ? input(call, MASK) : number(call->builder, 0);
    TensorRef lengths = reduce(broadcast(mask, shape_of(ids)), STEP_ADD, axes_from(1, 2));
    const ElementType *type = input(call, WORDS).type;
    set_output(call, 1, with_type(pick(lengths, 1, 0), &element_types[TYPE_INT32]));
    set_output(call, 2, with_type(sum, type));
    return with_type(y, type);
}

// ---- Other norms

TensorRef op_lp_norm(OperatorCall *call) {
    TensorRef x = input(call, 0);
    int axis = axis_attribute(call, -1, x.view.rank);
    bool squares = int_attribute(call, "p", 2) == 2;
    TensorRef sum = reduce(FORMULA(squares ? "x * x" : "abs(x)", x), STEP_ADD, axes_from(axis, axis + 1));
    TensorRef norm = squares ? FORMULA("sqrt(sum)", sum) : sum;
    return FORMULA("x / max(norm, equal(norm, 0))", x, norm); // a vector of zeros is left as it is
}

TensorRef op_mean_variance_norm(OperatorCall *call) {
    TensorRef x = input(call, 0);
    Axes axes = 0;
    Ints listed = attribute(call, "axes") ? int_list(call, "axes", NO_INPUT)
                                          : (Ints){.at = (int[]){0, 2, 3}, .count = 3};
    EACH (axis, listed)
        axes |= 1u << wrap_position(*axis, x.view.rank, "axis");
    TensorRef mean = mean_over(x, axes);
    x = FORMULA("x - mean", x, mean);
    TensorRef variance = mean_over(FORMULA("x * x", x), axes);
    return FORMULA("x / (sqrt(variance) + 1e-9)", x, variance);
}

TensorRef op_lrn(OperatorCall *call) {
    TensorRef x = input_of_rank(call, 0, 2, MAX_RANK);
    int size = int_attribute(call, "size", 0), channels = x.view.size[1];
    REQUIRE(size > 0, "size is missing or not positive");
    int before = MIN((size - 1) / 2, channels), after = MIN(size / 2, channels);
    Window window = {checked_int((int64_t)before + 1 + after, "size"), 1, 1, before};
    TensorRef sum = reduce_window(FORMULA("x * x", x), STEP_ADD, 1, window, channels);
    TensorRef weight = number(call->builder, real_attribute(call, "alpha", 1e-4) / size);
    TensorRef bias = number_attribute(call, "bias", 1), beta = number_attribute(call, "beta", 0.75);
    return FORMULA("x * exp(log(sum * weight + bias) * -beta)", x, sum, weight, bias, beta);
}
