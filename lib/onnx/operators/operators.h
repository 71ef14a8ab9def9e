// The table of operators, and the lowerings that it names.
#pragma once

#include "onnx/operators/call.h"

enum { NEWEST_OPSET = 25, MAX_UNROLLED_STEPS = 1 << 14 };

// Yields the first output, and sets any others.
typedef TensorRef OperatorLowering(OperatorCall *call);

enum { FIRST_INPUT_TYPE, OWN_TYPE = -1 }; // or a TypeCode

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
};

const Operator *operator_find(const char *name); // NULL if there is none

// What is wrong with the call's attributes, or NULL. Needs no inputs.
const char *attribute_fault(const OperatorCall *call);

// Steps through an operator's attributes that have defaults. Start with `at` = op->attributes.
bool next_parameter(Arena *arena, const char **at, const char **name, double *fallback);

void operators_print(void);

// elementwise.c
OperatorLowering op_formula, op_variadic, op_mean, op_div, op_pow, op_mod, op_clip, op_prelu, op_gelu,
    op_where;
TensorRef choose(TensorRef condition, TensorRef x, TensorRef y);
TensorRef clip(TensorRef x, TensorRef low, TensorRef high);

// constant.c
OperatorLowering op_constant, op_constant_of_shape, op_shape, op_size, op_range, op_non_zero, op_cast,
    op_cast_like;
TensorRef iota(GraphBuilder *builder, int count); // 0, 1, 2...
TensorRef cast(TensorRef x, const ElementType *type);

// shape.c
OperatorLowering op_identity, op_dropout, op_reshape, op_flatten, op_squeeze, op_unsqueeze, op_transpose,
    op_expand, op_tile, op_depth_to_space, op_space_to_depth;
TensorRef expand(TensorRef x, TensorRef sizes);

// indexing.c
OperatorLowering op_concat, op_split, op_slice, op_pad, op_gather, op_gather_elements, op_gather_nd,
    op_scatter_nd, op_trilu;

// resize.c
OperatorLowering op_resize;

// window.c
OperatorLowering op_conv, op_conv_transpose, op_max_pool, op_average_pool;
TensorRef conv_of(const OperatorCall *call, TensorRef x, TensorRef weights, TensorRef bias);

// matrix.c, einsum.c and attention.c
OperatorLowering op_gemm, op_matmul, op_einsum, op_attention, op_rotary_embedding;

// reduce.c
OperatorLowering op_reduce_sum, op_reduce_max, op_reduce_prod, op_reduce_log_sum_exp, op_cumsum,
    op_global_average_pool, op_global_max_pool, op_softmax, op_log_softmax, op_is_nan;
TensorRef softmax(TensorRef x, Axes axes);

// `value`, but with zeros in place of NaNs if it is a softmax and `marks` is its IsNaN; else absent.
TensorRef without_nans(TensorRef value, TensorRef marks);

// norm.c
OperatorLowering op_batch_norm, op_instance_norm, op_group_norm, op_layer_norm, op_rms_norm, op_lp_norm,
    op_mean_variance_norm, op_lrn;

// recurrent.c
OperatorLowering op_rnn, op_gru, op_lstm;

// control.c
OperatorLowering op_if, op_loop, op_scan, op_sequence_construct, op_sequence_insert, op_sequence_at,
    op_sequence_length, op_concat_from_sequence, op_split_to_sequence;

// quantize.c
OperatorLowering op_quantize, op_dequantize, op_dynamic_quantize, op_qlinear_conv, op_qlinear_matmul,
    op_conv_integer, op_matmul_integer, op_qlinear, op_qlinear_concat, op_qgemm;
