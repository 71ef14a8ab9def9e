// The table of operators, and the lowerings that it names.
#pragma once

#include "onnx/operators/call.h"

enum { NEWEST_OPSET = 27, MAX_UNROLLED_STEPS = 1 << 14 };

// Yields the first output, and sets any others.
typedef TensorRef OperatorLowering(OperatorCall *call);

enum { FIRST_INPUT_TYPE, OWN_TYPE = -1 }; // or a TypeCode

// How far a result can leave the range of its integer type: by one bit, or by the type's whole width.
typedef enum { NO_OVERFLOW, OVERFLOW_OF_SUM, OVERFLOW_OF_PRODUCT } IntegerOverflow;

struct Operator {
    const char *name; // after its domain and a dot, if that is not the standard one
    OperatorLowering *lower;
    // All that are accepted, separated by spaces. "mode=a|b" accepts only those values, and
    // "alpha:0.2" is a number with its default.
    const char *attributes;
    // Of the inputs x and y, and of the attributes that have defaults. For op_qlinear, the plain operator.
    const char *formula;
    int type; // of the outputs
    bool constants_only;
    bool takes_sequences;
    bool discontinuous; // the last bit of an input can change the result by a whole step
    bool moves_data;    // its indices only say where data goes, so the data need not be exact
    IntegerOverflow overflow;
};

const Operator *operator_find(const char *name); // NULL if there is none

// What is wrong with the call's attributes, or NULL. Needs no inputs.
const char *attribute_fault(const OperatorCall *call);

// Steps through an operator's attributes that have defaults. Start with `at` = op->attributes.
bool next_parameter(Arena *arena, const char **at, const char **name, double *fallback);

void operators_print(void);

// elementwise.c
OperatorLowering op_formula, op_variadic, op_mean, op_div, op_mod, op_clip, op_prelu, op_gelu;
TensorRef second_operand(const OperatorCall *call);
TensorRef plus_optional(TensorRef x, TensorRef y); // y may be absent
TensorRef clip(TensorRef x, TensorRef low, TensorRef high);
TensorRef attribute_bound(GraphBuilder *builder, double bound);
const Operator *activation_named(const char *name); // dies unless it is a formula of x alone

// The values of op's attributes that have defaults, as `call` gives them under `prefix` and their names.
Reals formula_parameters(const OperatorCall *call, const Operator *op, const char *prefix);
TensorRef apply_formula(const Operator *op, TensorRef x, TensorRef y, Reals parameters);

#define EXACT_GELU "x * (0.5 + 0.5 * erf(x * 0.7071067812))"
#define TANH_GELU "x * sigmoid(x * (1.5957691216 + 0.0713548163 * x * x))" // (1 + tanh(t)) / 2 is sigmoid(2t)

// power.c
OperatorLowering op_pow;

// logic.c
OperatorLowering op_not, op_is_nan, op_where;
TensorRef logical_not(TensorRef truth);
TensorRef choose(TensorRef condition, TensorRef x, TensorRef y);

// constant.c
OperatorLowering op_constant, op_constant_of_shape, op_shape, op_size, op_range, op_non_zero;
TensorRef iota(GraphBuilder *builder, int count); // 0, 1, 2...

// cast.c
OperatorLowering op_cast, op_cast_like, op_bit_cast;
TensorRef cast(TensorRef x, const ElementType *type);

// Arithmetic on 16-bit floats is done in float32, so rounding its operands would cost many steps and gain
// nothing. A cast to such a type therefore only marks the value, and this rounds it where that can be seen.
TensorRef finish_rounding(TensorRef x);

// Brings x into the type's range, from one that is `excess_bits` wider. Needs nothing but comparisons.
TensorRef wrap_integer(TensorRef x, const ElementType *type, int excess_bits);

// shape.c
OperatorLowering op_identity, op_dropout, op_reshape, op_flatten, op_squeeze, op_unsqueeze, op_transpose,
    op_expand, op_tile, op_depth_to_space, op_space_to_depth;
TensorRef expand(TensorRef x, TensorRef sizes);

// indexing.c
OperatorLowering op_concat, op_split, op_slice, op_pad, op_trilu;

// gather.c, ranking.c and classical.c
OperatorLowering op_gather, op_gather_elements, op_gather_nd, op_scatter_nd, op_scatter_elements,
    op_tensor_scatter, op_arg_max, op_hardmax, op_top_k, op_one_hot, op_scaler, op_normalizer,
    op_array_feature_extractor, op_zip_map;
TensorRef gather(TensorRef x, int axis, TensorRef indices);

// resize.c
OperatorLowering op_resize;

// window.c
OperatorLowering op_conv, op_causal_conv, op_conv_transpose, op_max_pool, op_average_pool;
TensorRef conv_of(const OperatorCall *call, TensorRef x, TensorRef weights, TensorRef bias);

// matrix.c, einsum.c, attention.c and linear_attention.c
OperatorLowering op_gemm, op_matmul, op_einsum, op_attention, op_rotary_embedding, op_linear_attention;

// fused.c and fused_attention.c
OperatorLowering op_fused_conv, op_fused_gemm, op_fused_matmul, op_bias_gelu, op_channels_last_max_pool,
    op_packed_attention, op_quantized_attention, op_multi_head_attention, op_cached_rotary_embedding;

// reduce.c
OperatorLowering op_reduce_sum, op_reduce_max, op_reduce_prod, op_reduce_log_sum_exp, op_cumsum, op_cumprod,
    op_global_average_pool, op_global_max_pool, op_softmax, op_log_softmax;
TensorRef softmax(TensorRef x, Axes axes);

// norm.c
OperatorLowering op_batch_norm, op_instance_norm, op_group_norm, op_layer_norm, op_rms_norm,
    op_skip_layer_norm, op_skip_rms_norm, op_embed_layer_norm, op_lp_norm, op_mean_variance_norm, op_lrn;

// recurrent.c
OperatorLowering op_rnn, op_gru, op_lstm;

// control.c
OperatorLowering op_if, op_loop, op_scan, op_sequence_construct, op_sequence_insert, op_sequence_at,
    op_sequence_length, op_concat_from_sequence, op_split_to_sequence;

// quantize.c
OperatorLowering op_quantize, op_dequantize, op_dynamic_quantize, op_qlinear_conv, op_qlinear_matmul,
    op_conv_integer, op_matmul_integer, op_qlinear, op_qlinear_concat, op_qlinear_where, op_qgemm,
    op_matmul_integer_to_float, op_dynamic_quantize_matmul, op_matmul_nbits, op_quant, op_bipolar_quant;
TensorRef clip_integers(TensorRef x, TensorRef low, TensorRef high);

// Stands for (integers - zero) * scale. The zero point may be absent.
typedef struct {
    TensorRef integers, scale, zero;
} Quantized;
TensorRef quantized_matmul(Quantized a, Quantized b);
