// Every operator that onnx2spat knows, with the attributes that it accepts.
#include "onnx/operators/operators.h"

#include <stdio.h>

#define MICROSOFT "com.microsoft."
#define ML "ai.onnx.ml."
#define SCATTER "reduction=none|add|mul|max|min"
#define QONNX "qonnx.custom_op.general."
#define QUANT "signed narrow rounding_mode=ROUND|HALF_EVEN|FLOOR|CEIL"
#define LEGACY "broadcast axis"
#define WINDOW "kernel_shape strides dilations pads auto_pad=NOTSET|VALID|SAME_UPPER|SAME_LOWER"
#define REDUCE "axes keepdims noop_with_empty_axes"
#define RECURRENT                                                                                       \
    "hidden_size direction=forward|reverse|bidirectional layout=0|1 clip activations activation_alpha " \
    "activation_beta output_sequence"
#define GEMM "alpha beta transA transB"
#define FUSED_ATTENTION "num_heads scale unidirectional mask_filter_value"
#define SCAN \
    "body num_scan_inputs scan_input_axes scan_input_directions scan_output_axes scan_output_directions"
#define RESIZE                                                                                           \
    "mode=nearest|linear|bilinear|cubic coordinate_transformation_mode=half_pixel|half_pixel_symmetric|" \
    "pytorch_half_pixel|align_corners|asymmetric|tf_half_pixel_for_nn|tf_crop_and_resize "               \
    "nearest_mode=round_prefer_floor|round_prefer_ceil|floor|ceil keep_aspect_ratio_policy=stretch|"     \
    "not_larger|not_smaller axes antialias cubic_coeff_a exclude_outside extrapolation_value"

// 1 - exp(-t), in a form that does not cancel for small t.
#define ONE_MINUS_EXP(t) "(tanh(" t " * 0.5) / sigmoid(" t "))"

// The formulas never overflow where the result does not. -max(-a, -b) is the minimum; a leading
// negation, like any constant factor, later folds into a convolution that comes before it.
static const Operator operators[] = {
    // Products
    {.name = "Conv", op_conv, WINDOW " group"},
    {.name = "ConvTranspose", op_conv_transpose, WINDOW " group output_padding output_shape"},
    {.name = "Gemm", op_gemm, GEMM " broadcast"},
    {.name = "MatMul", op_matmul},
    {.name = "Einsum", op_einsum, "equation"},
    {.name = "Attention",
     op_attention,
     "is_causal q_num_heads kv_num_heads scale softcap softmax_precision qk_matmul_output_mode=0|1|2|3 "
     "left_window_size right_window_size",
     .moves_data = true},
    {.name = "RotaryEmbedding",
     op_rotary_embedding,
     "interleaved num_heads rotary_embedding_dim",
     .moves_data = true},
    {.name = "LinearAttention",
     op_linear_attention,
     "q_num_heads kv_num_heads scale chunk_size update_rule=linear|gated|delta|gated_delta"},
    {.name = "CausalConvWithState", op_causal_conv, "activation=none|silu|swish"},
    {.name = "RNN", op_rnn, RECURRENT},
    {.name = "GRU", op_gru, RECURRENT " linear_before_reset"},
    {.name = "LSTM", op_lstm, RECURRENT " input_forget"},

    // Element-wise
    {.name = "Add", op_formula, LEGACY, "x + y", .overflow = OVERFLOW_OF_SUM},
    {.name = "Sub", op_formula, LEGACY, "x - y", .overflow = OVERFLOW_OF_SUM},
    {.name = "Mul", op_formula, LEGACY, "x * y", .overflow = OVERFLOW_OF_PRODUCT},
    {.name = "Div", op_div, LEGACY},
    {.name = "Mod", op_mod, "fmod", .discontinuous = true},
    {.name = "Pow", op_pow, LEGACY},
    {.name = "Sum", op_variadic, "", "x + y"},
    {.name = "Mean", op_mean, "", "x + y"},
    {.name = "Max", op_variadic, "", "max(x, y)"},
    {.name = "Min", op_variadic, "", "-max(-x, -y)"},
    {.name = "Neg", op_formula, "", "-x", .overflow = OVERFLOW_OF_SUM},
    {.name = "Abs", op_formula, "", "abs(x)", .overflow = OVERFLOW_OF_SUM},
    {.name = "Sqrt", op_formula, "", "sqrt(x)"},
    {.name = "Reciprocal", op_formula, "", "reciprocal(x)"},
    {.name = "Exp", op_formula, "", "exp(x)"},
    {.name = "Log", op_formula, "", "log(x)"},
    {.name = "Erf", op_formula, "", "erf(x)"},
    {.name = "Sin", op_formula, "", "sin(x)"},
    {.name = "Cos", op_formula, "", "cos(x)"},
    {.name = "Relu", op_formula, "", "relu(x)"},
    {.name = "Sigmoid", op_formula, "", "sigmoid(x)"},
    {.name = "Tanh", op_formula, "", "tanh(x)"},
    {.name = "LeakyRelu",
     op_formula,
     "alpha:0.01",
     "s = 1 - 2 * less(1, alpha); s * max(x * s, x * (alpha * s))"},
    {.name = "PRelu", op_prelu},
    {.name = "Clip", op_clip, "min max"},
    {.name = "HardSigmoid", op_formula, "alpha:0.2 beta:0.5", "relu(-max(x * -alpha - beta, -1))"},
    {.name = "HardSwish", op_formula, "", "x * relu(-max(x * (-1 / 6) - 0.5, -1))"},
    {.name = "Elu", op_formula, "alpha:1", "relu(x) - alpha * " ONE_MINUS_EXP("relu(-x)")},
    {.name = "Celu", op_formula, "alpha:1", "relu(x) - alpha * " ONE_MINUS_EXP("relu(-x) / alpha")},
    {.name = "Selu",
     op_formula,
     "alpha:1.67326319 gamma:1.05070102",
     "gamma * (relu(x) - alpha * " ONE_MINUS_EXP("relu(-x)") ")"},
    {.name = "Softplus", op_formula, "", "relu(x) + log1p(exp(-abs(x)))"},
    {.name = "Softsign", op_formula, "", "x / (1 + abs(x))"},
    {.name = "Mish", op_formula, "", "s = sigmoid(x); u = s * (2 - s); x * (u / (2 - u))"},
    {.name = "Swish", op_formula, "alpha:1", "x * sigmoid(alpha * x)"},
    {.name = "Gelu", op_gelu, "approximate=none|tanh"},
    {.name = "Affine", op_formula, "alpha:1 beta:0", "alpha * x + beta"},
    {.name = "ScaledTanh", op_formula, "alpha:1 beta:1", "alpha * tanh(beta * x)"},

    // Rounding, comparisons and logic
    {.name = "ThresholdedRelu", op_formula, "alpha:1", "select(x, greater(x, alpha))", .discontinuous = true},
    {.name = "Round", op_formula, "", "round(x)", .discontinuous = true},
    {.name = "Floor", op_formula, "", "floor(x)", .discontinuous = true},
    {.name = "Ceil", op_formula, "", "-floor(-x)", .discontinuous = true},
    {.name = "Sign",
     op_formula,
     "",
     "greater(x, 0) - less(x, 0) + select(x, not(equal(x, x)))",
     .discontinuous = true},
    {.name = "Equal", op_formula, LEGACY, "equal(x, y)", TYPE_BOOL, .discontinuous = true},
    {.name = "Less", op_formula, LEGACY, "less(x, y)", TYPE_BOOL, .discontinuous = true},
    {.name = "Greater", op_formula, LEGACY, "greater(x, y)", TYPE_BOOL, .discontinuous = true},
    {.name = "LessOrEqual", op_formula, "", "max(less(x, y), equal(x, y))", TYPE_BOOL, .discontinuous = true},
    {.name = "GreaterOrEqual",
     op_formula,
     "",
     "max(greater(x, y), equal(x, y))",
     TYPE_BOOL,
     .discontinuous = true},
    {.name = "IsInf",
     op_formula,
     "detect_negative:1 detect_positive:1",
     "max(select(equal(x, -1 / 0), detect_negative), select(equal(x, 1 / 0), detect_positive))",
     TYPE_BOOL,
     .discontinuous = true},
    {.name = "IsNaN", op_is_nan, .type = TYPE_BOOL},
    {.name = "Not", op_not},
    {.name = "And", op_formula, LEGACY, "select(x, y)"},
    {.name = "Or", op_formula, LEGACY, "max(x, y)"},
    {.name = "Xor", op_formula, LEGACY, "not(equal(x, y))"},
    {.name = "Where", op_where, .type = OWN_TYPE},

    // Reductions and norms. A reduction's formula comes before it, and the part after '|' follows it.
    {.name = "MaxPool", op_max_pool, WINDOW " ceil_mode storage_order"},
    {.name = "AveragePool", op_average_pool, WINDOW " ceil_mode count_include_pad"},
    {.name = "GlobalMaxPool", op_global_max_pool},
    {.name = "GlobalAveragePool", op_global_average_pool},
    {.name = "ReduceSum", op_reduce_sum, REDUCE, "x | x"},
    {.name = "ReduceMean", op_reduce_sum, REDUCE, "x | x / count"},
    {.name = "ReduceL1", op_reduce_sum, REDUCE, "abs(x) | x"},
    {.name = "ReduceL2", op_reduce_sum, REDUCE, "x * x | sqrt(x)"},
    {.name = "ReduceSumSquare", op_reduce_sum, REDUCE, "x * x | x"},
    {.name = "ReduceLogSum", op_reduce_sum, REDUCE, "x | log(x)"},
    {.name = "ReduceMax", op_reduce_max, REDUCE, "x | x"},
    {.name = "ReduceMin", op_reduce_max, REDUCE, "-x | -x"},
    {.name = "ReduceProd", op_reduce_prod, REDUCE},
    {.name = "ReduceLogSumExp", op_reduce_log_sum_exp, REDUCE},
    {.name = "CumSum", op_cumsum, "exclusive reverse"},
    {.name = "CumProd", op_cumprod, "exclusive reverse"},
    {.name = "Softmax", op_softmax, "axis"},
    {.name = "LogSoftmax", op_log_softmax, "axis"},
    {.name = "LRN", op_lrn, "size alpha beta bias"},
    {.name = "BatchNormalization", op_batch_norm, "epsilon momentum spatial is_test training_mode=0"},
    {.name = "InstanceNormalization", op_instance_norm, "epsilon"},
    {.name = "GroupNormalization", op_group_norm, "epsilon num_groups stash_type"},
    {.name = "LayerNormalization", op_layer_norm, "epsilon axis stash_type"},
    {.name = "RMSNormalization", op_rms_norm, "epsilon axis stash_type"},
    {.name = "LpNormalization", op_lp_norm, "axis p=1|2"},
    {.name = "MeanVarianceNormalization", op_mean_variance_norm, "axes"},

    // Data movement
    {.name = "Identity", op_identity, .takes_sequences = true},
    {.name = "Dropout", op_dropout, "ratio seed is_test", .type = OWN_TYPE},
    {.name = "Reshape", op_reshape, "allowzero shape"},
    {.name = "Flatten", op_flatten, "axis"},
    {.name = "Squeeze", op_squeeze, "axes"},
    {.name = "Unsqueeze", op_unsqueeze, "axes"},
    {.name = "Transpose", op_transpose, "perm"},
    {.name = "Expand", op_expand},
    {.name = "Tile", op_tile},
    {.name = "DepthToSpace", op_depth_to_space, "blocksize mode=DCR|CRD"},
    {.name = "SpaceToDepth", op_space_to_depth, "blocksize"},
    {.name = "Concat", op_concat, "axis"},
    {.name = "Split", op_split, "axis split num_outputs"},
    {.name = "Slice", op_slice, "starts ends axes"},
    {.name = "Pad", op_pad, "mode=constant|reflect|edge|wrap pads value"},
    {.name = "Trilu", op_trilu, "upper"},
    {.name = "Resize", op_resize, RESIZE},
    {.name = "Upsample", op_resize, "mode=nearest|linear|bilinear scales"},

    // Indices
    {.name = "Gather", op_gather, "axis", .moves_data = true},
    {.name = "GatherElements", op_gather_elements, "axis", .moves_data = true},
    {.name = "GatherND", op_gather_nd, "batch_dims", .moves_data = true},
    {.name = "ScatterND", op_scatter_nd, SCATTER, .moves_data = true},
    {.name = "ScatterElements", op_scatter_elements, SCATTER " axis", .moves_data = true},
    {.name = "Scatter", op_scatter_elements, "axis", .moves_data = true},
    {.name = "TensorScatter", op_tensor_scatter, "axis mode=linear|circular", .moves_data = true},
    {.name = "OneHot", op_one_hot, "axis", .type = OWN_TYPE, .moves_data = true},
    {.name = "ArgMax", op_arg_max, "axis keepdims select_last_index", "x", TYPE_INT64, .discontinuous = true},
    {.name = "ArgMin",
     op_arg_max,
     "axis keepdims select_last_index",
     "-x",
     TYPE_INT64,
     .discontinuous = true},
    {.name = "Hardmax", op_hardmax, "axis", .discontinuous = true},
    {.name = "TopK", op_top_k, "axis k largest sorted", .type = OWN_TYPE, .discontinuous = true},
    // What scikit-learn's converter writes
    {.name = ML "Scaler", op_scaler, "offset scale", .type = TYPE_FLOAT},
    {.name = ML "Normalizer", op_normalizer, "norm=MAX|L1|L2", .type = TYPE_FLOAT},
    {.name = ML "Binarizer", op_formula, "threshold:0", "greater(x, threshold)", .discontinuous = true},
    {.name = ML "ArrayFeatureExtractor", op_array_feature_extractor, .moves_data = true},
    {.name = ML "ZipMap", op_zip_map, "classlabels_int64s classlabels_strings"},
    // Types and quantisation
    {.name = "Cast", op_cast, "to saturate=1 round_mode", .type = OWN_TYPE},
    {.name = "CastLike", op_cast_like, "saturate=1 round_mode", .type = OWN_TYPE},
    {.name = "BitCast", op_bit_cast, "to", .type = OWN_TYPE},
    {.name = "QuantizeLinear",
     op_quantize,
     "axis block_size output_dtype precision saturate=1",
     .type = OWN_TYPE},
    {.name = "DequantizeLinear", op_dequantize, "axis block_size output_dtype", .type = TYPE_FLOAT},
    {.name = "DynamicQuantizeLinear", op_dynamic_quantize, .type = OWN_TYPE},
    {.name = "QLinearConv", op_qlinear_conv, WINDOW " group", .type = OWN_TYPE},
    {.name = "QLinearMatMul", op_qlinear_matmul, .type = OWN_TYPE},
    {.name = "ConvInteger", op_conv_integer, WINDOW " group", .type = TYPE_INT32},
    {.name = "MatMulInteger", op_matmul_integer, .type = TYPE_INT32},

    // What Brevitas and FINN write
    {.name = QONNX "Quant", op_quant, QUANT},
    {.name = QONNX "IntQuant", op_quant, QUANT},
    {.name = QONNX "BipolarQuant", op_bipolar_quant},
    {.name = "onnx.brevitas.Quant", op_quant, QUANT},
    {.name = "onnx.brevitas.BipolarQuant", op_bipolar_quant},
    {.name = "finn.custom_op.general.Quant", op_quant, QUANT},
    {.name = "finn.custom_op.general.BipolarQuant", op_bipolar_quant},

    // What onnxruntime's optimisers write
    {.name = MICROSOFT "FusedConv", op_fused_conv, WINDOW " group activation activation_params"},
    {.name = MICROSOFT "FusedGemm",
     op_fused_gemm,
     GEMM " activation activation_alpha activation_beta activation_gamma"},
    {.name = MICROSOFT "FusedMatMul", op_fused_matmul, "alpha transA transB transBatchA transBatchB"},
    {.name = MICROSOFT "Gelu", op_formula, "", EXACT_GELU},
    {.name = MICROSOFT "BiasGelu", op_bias_gelu, "", EXACT_GELU},
    {.name = MICROSOFT "FastGelu", op_bias_gelu, "", TANH_GELU},
    {.name = MICROSOFT "QuickGelu", op_formula, "alpha:1.702", "x * sigmoid(alpha * x)"},
    {.name = "SimplifiedLayerNormalization", op_rms_norm, "epsilon axis stash_type"},
    {.name = MICROSOFT "SkipLayerNormalization", op_skip_layer_norm, "epsilon"},
    {.name = MICROSOFT "SkipSimplifiedLayerNormalization", op_skip_rms_norm, "epsilon"},
    {.name = MICROSOFT "EmbedLayerNormalization",
     op_embed_layer_norm,
     "epsilon mask_index_type",
     .type = OWN_TYPE},
    {.name = MICROSOFT "Attention",
     op_packed_attention,
     FUSED_ATTENTION " qkv_hidden_sizes do_rotary=0 past_present_share_buffer=0"},
    {.name = MICROSOFT "MultiHeadAttention", op_multi_head_attention, FUSED_ATTENTION},
    {.name = MICROSOFT "RotaryEmbedding",
     op_cached_rotary_embedding,
     "interleaved num_heads rotary_embedding_dim is_packed_batching=0",
     .moves_data = true},
    {.name = MICROSOFT "NhwcMaxPool", op_channels_last_max_pool, WINDOW " ceil_mode"},

    // What onnxruntime's quantisers write
    {.name = MICROSOFT "QLinearConv", op_qlinear_conv, WINDOW " group channels_last", .type = OWN_TYPE},
    {.name = MICROSOFT "QLinearWhere", op_qlinear_where, .type = OWN_TYPE},
    {.name = MICROSOFT "QAttention",
     op_quantized_attention,
     FUSED_ATTENTION " do_rotary=0 past_present_share_buffer=0",
     .type = TYPE_FLOAT},
    {.name = MICROSOFT "MatMulIntegerToFloat", op_matmul_integer_to_float, .type = TYPE_FLOAT},
    {.name = MICROSOFT "DynamicQuantizeMatMul", op_dynamic_quantize_matmul},
    {.name = MICROSOFT "MatMulNBits", op_matmul_nbits, "K N bits block_size accuracy_level"},
    {.name = MICROSOFT "QuantizeLinear", op_quantize, "axis", .type = OWN_TYPE},
    {.name = MICROSOFT "DequantizeLinear", op_dequantize, "axis", .type = TYPE_FLOAT},
    {.name = MICROSOFT "QLinearAdd", op_qlinear, "", "Add"},
    {.name = MICROSOFT "QLinearMul", op_qlinear, "", "Mul"},
    {.name = MICROSOFT "QLinearSigmoid", op_qlinear, "", "Sigmoid"},
    {.name = MICROSOFT "QLinearLeakyRelu", op_qlinear, "alpha", "LeakyRelu"},
    {.name = MICROSOFT "QLinearSoftmax", op_qlinear, "axis opset", "Softmax"},
    {.name = MICROSOFT "QLinearAveragePool",
     op_qlinear,
     WINDOW " ceil_mode count_include_pad channels_last",
     "AveragePool"},
    {.name = MICROSOFT "QLinearGlobalAveragePool", op_qlinear, "channels_last", "GlobalAveragePool"},
    {.name = MICROSOFT "QLinearConcat", op_qlinear_concat, "axis", .type = OWN_TYPE},
    {.name = MICROSOFT "QGemm", op_qgemm, "alpha transA transB", .type = OWN_TYPE},

    // Compile time
    {.name = "Shape", op_shape, "start end", .type = TYPE_INT64},
    {.name = "Size", op_size, .type = TYPE_INT64},
    {.name = "Constant",
     op_constant,
     "value sparse_value value_float value_floats value_int value_ints",
     .type = OWN_TYPE},
    {.name = "ConstantOfShape", op_constant_of_shape, "value", .type = OWN_TYPE, true},
    {.name = "Range", op_range, "stash_type", .constants_only = true},
    {.name = "NonZero", op_non_zero, .type = TYPE_INT64, true},
    {.name = "BitwiseNot", op_formula, "", "-1 - x", .constants_only = true},
    {.name = "BitwiseAnd", op_formula, "", "bitand(x, y)", .constants_only = true},
    {.name = "BitwiseOr", op_formula, "", "x + y - bitand(x, y)", .constants_only = true},
    {.name = "BitwiseXor", op_formula, "", "x + y - 2 * bitand(x, y)", .constants_only = true},

    // Unrolled
    {.name = "If", op_if, "then_branch else_branch", .type = OWN_TYPE},
    {.name = "Loop", op_loop, "body", .type = OWN_TYPE, .takes_sequences = true},
    {.name = "Scan", op_scan, SCAN, .type = OWN_TYPE},
    {.name = "SequenceEmpty", op_sequence_construct, "dtype", .type = OWN_TYPE},
    {.name = "SequenceConstruct", op_sequence_construct, .type = OWN_TYPE},
    {.name = "SplitToSequence", op_split_to_sequence, "axis keepdims", .type = OWN_TYPE},
    {.name = "SequenceInsert", op_sequence_insert, .takes_sequences = true},
    {.name = "SequenceAt", op_sequence_at, .type = OWN_TYPE, .takes_sequences = true},
    {.name = "SequenceLength", op_sequence_length, .type = TYPE_INT64, .takes_sequences = true},
    {.name = "ConcatFromSequence",
     op_concat_from_sequence,
     "axis new_axis",
     .type = OWN_TYPE,
     .takes_sequences = true},
};

const Operator *operator_find(const char *name) {
    for (const Operator *op = operators; op < operators + LENGTH(operators); op++)
        if (*op->name == *name && !strcmp(op->name, name))
            return op;
    return NULL;
}

// Where `word` ends in a list of items that are separated by `separator`; NULL if no item starts with it.
static const char *find_item(const char *list, char separator, const char *word) {
    size_t length = strlen(word);
    for (const char *at = list; at && *at; at += *at == separator) {
        if (strcspn(at, " =:|") == length && !strncmp(at, word, length))
            return at + length;
        at = strchrnul(at, separator);
    }
    return NULL;
}

const char *attribute_fault(const OperatorCall *call) {
    Arena *arena = call->builder->arena;
    EACH (given, call->attributes) {
        const char *rule = find_item(call->op->attributes, ' ', given->name), *text = given->proto->s;
        if (!rule && strcmp(given->name, "consumed_inputs") != 0) // a hint for memory planners of opset 1
            return arena_printf(arena, "attribute %s is not supported", given->name);
        if (!rule || *rule != '=' || (text && !*text))
            continue;
        const char *choices = arena_copy(arena, rule + 1, strcspn(rule + 1, " "));
        text = text ? text : arena_printf(arena, "%lld", (long long)given->proto->i);
        if (!find_item(choices, '|', text))
            return arena_printf(arena, "attribute %s is '%s', but only %s is supported", given->name, text,
                                choices);
    }
    return NULL;
}

bool next_parameter(Arena *arena, const char **at, const char **name, double *fallback) {
    const char *colon = strchr(*at, ':'), *start = *at + strspn(*at, " ");
    if (!colon)
        return false;
    *name = arena_copy(arena, start, colon - start);
    *fallback = strtod(colon + 1, (char **)at);
    return true;
}

void operators_print(void) {
    for (const Operator *op = operators; op < operators + LENGTH(operators); op++)
        printf("%s\t%s\t%s\n", op->name, op->constants_only ? "constants" : "any",
               op->attributes ? op->attributes : "");
}
