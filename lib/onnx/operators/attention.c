// ONNX's Attention and RotaryEmbedding.
#include "onnx/operators/attention.h"

#include "onnx/builder/lookup.h"

#include <math.h>

enum { QUERY, KEY, VALUE, MASK, PAST_KEY, PAST_VALUE, VALID_KEYS }; // the inputs of Attention

TensorRef split_heads(TensorRef x, int heads) {
    return move_axis(split_axis(x, 2, heads), 2, 1);
}

TensorRef join_heads(TensorRef x) {
    return merge_axes(move_axis(x, 1, 2), 2, 2);
}

TensorRef after_past(const OperatorCall *call, int index, TensorRef x) {
    if (!is_present(optional_input(call, index)))
        return x;
    return concat((TensorRef[]){input_of_rank(call, index, 4, 4), x}, 2, 2);
}

// Heads of x that share one head of y read it through a zero stride.
TensorRef grouped_matmul(TensorRef x, TensorRef y) {
    return merge_axes(matmul(split_axis(x, 1, y.view.size[1]), unsqueeze(y, 2)), 1, 2);
}

TensorRef attention_scores(const OperatorCall *call, TensorRef query, TensorRef key) {
    double stated = real_attribute(call, "scale", 0);
    TensorRef scale = number(call->builder, stated != 0 ? stated : 1 / sqrt(query.view.size[3]));
    return grouped_matmul(FORMULA("query * scale", query, scale), move_axis(key, 3, 2));
}

// The logarithm of a truth value is 0 or minus infinity, which is what a mask adds to a score.
TensorRef hide_distant_keys(TensorRef bias, TensorRef scores, TensorRef offset, int before, int after) {
    if (before < 0 && after < 0)
        return bias;
    GraphBuilder *builder = bias.builder;
    TensorRef query = unsqueeze(iota(builder, scores.view.size[2]), 1),
              key = iota(builder, scores.view.size[3]);
    TensorRef distance = FORMULA("key - query", key, query);
    TensorRef too_early = number(builder, -before - 1.0), too_late = number(builder, after + 1.0);
    if (before >= 0)
        bias =
            FORMULA("bias + log(greater(distance, offset + too_early))", bias, distance, offset, too_early);
    if (after >= 0)
        bias = FORMULA("bias + log(less(distance, offset + too_late))", bias, distance, offset, too_late);
    return bias;
}

static TensorRef with_heads(const OperatorCall *call, int index, const char *heads) {
    TensorRef x = input_of_rank(call, index, 3, 4);
    if (x.view.rank == 4)
        return x;
    REQUIRE(attribute(call, heads), "%s is missing", heads);
    return split_heads(x, int_attribute(call, heads, 0));
}

static TensorRef like_first_input(const OperatorCall *call, TensorRef x) {
    return input(call, 0).view.rank == 4 ? x : join_heads(x);
}

// From opset 24, a mask that is too short hides the remaining keys.
static TensorRef mask_bias(const OperatorCall *call, int keys) {
    if (!is_present(optional_input(call, MASK)))
        return number(call->builder, 0);
    TensorRef mask = input_of_rank(call, MASK, 1, 4);
    int before[MAX_RANK] = {0}, after[MAX_RANK] = {0}, last = mask.view.rank - 1;
    after[last] = call->opset >= 24 ? MAX(keys - mask.view.size[last], 0) : 0;
    return pad(mask.type == BOOLEAN ? FORMULA("log(mask)", mask) : mask, before, after,
               number(call->builder, -INFINITY));
}

// What is added to the scores. The queries follow the `past` cached keys, or are the last of the valid keys.
static TensorRef attention_bias(const OperatorCall *call, TensorRef scores, int past) {
    int keys = scores.view.size[3];
    TensorRef bias = mask_bias(call, keys), offset = number(call->builder, past);
    if (is_present(optional_input(call, VALID_KEYS))) {
        REQUIRE(!is_present(optional_input(call, PAST_KEY)), "has both nonpad_kv_seqlen and past_key");
        TensorRef valid = along(input_of_rank(call, VALID_KEYS, 1, 1), 0, 4), key = iota(call->builder, keys);
        TensorRef queries = number(call->builder, scores.view.size[2]);
        bias = FORMULA("bias + log(less(key, valid))", bias, key, valid);
        offset = FORMULA("valid - queries", valid, queries);
    }
    int after = int_attribute(call, "is_causal", 0) ? 0 : int_attribute(call, "right_window_size", -1);
    bias = hide_distant_keys(bias, scores, offset, int_attribute(call, "left_window_size", -1), after);
    return with_rank(bias, 4);
}

TensorRef op_attention(OperatorCall *call) {
    TensorRef query = with_heads(call, QUERY, "q_num_heads"), new_key = with_heads(call, KEY, "kv_num_heads");
    TensorRef key = after_past(call, PAST_KEY, new_key);
    TensorRef value = after_past(call, PAST_VALUE, with_heads(call, VALUE, "kv_num_heads"));
    set_output(call, 1, key);
    set_output(call, 2, value);

    TensorRef scores = attention_scores(call, query, key), cap = number_attribute(call, "softcap", 0);
    TensorRef capped = constant_at(cap, 0) > 0 ? FORMULA("cap * tanh(scores / cap)", scores, cap) : scores;
    int first_bias_node = call->builder->graph.nodes.count;
    TensorRef bias = attention_bias(call, scores, key.view.size[2] - new_key.view.size[2]);
    if (is_index_value(optional_input(call, VALID_KEYS)))
        keep_nodes_exact(call->builder, first_bias_node);
    TensorRef masked = broadcast(FORMULA("capped + bias", capped, bias), shape_of(scores));
    // A query that may see no key yields zeros, where the softmax has NaN.
    TensorRef weights = softmax(masked, axes_from(3, 4)),
              greatest_bias = reduce(bias, STEP_MAX, axes_from(3, 4));
    weights = FORMULA("select(weights, not(equal(greatest_bias, -1 / 0)))", weights, greatest_bias);

    TensorRef stages[] = {scores, capped, masked, weights};
    set_output(call, 3, stages[int_attribute(call, "qk_matmul_output_mode", 0) & 3]);
    return like_first_input(call, grouped_matmul(weights, value));
}

TensorRef rotation_rows(TensorRef table, TensorRef ids) {
    return unsqueeze(gather(table, 0, ids), 1);
}

TensorRef rotate_pairs(TensorRef x, TensorRef cosine, TensorRef sine, int rotated, bool interleaved) {
    int features = x.view.size[3], pair_axis = 3 + interleaved;
    rotated = rotated ? rotated : features;
    REQUIRE(rotated > 0 && rotated <= features && rotated % 2 == 0,
            "rotary_embedding_dim is odd or out of range");
    TensorRef pairs = split_axis(slice(x, 3, 0, rotated, 1), 3, interleaved ? rotated / 2 : 2);
    TensorRef real = pick(pairs, pair_axis, 0), imaginary = pick(pairs, pair_axis, 1);
    cosine = broadcast(cosine, shape_of(real));
    sine = broadcast(sine, shape_of(real));
    TensorRef turned[] = {
        unsqueeze(FORMULA("real * cosine - imaginary * sine", real, imaginary, cosine, sine), pair_axis),
        unsqueeze(FORMULA("real * sine + imaginary * cosine", real, imaginary, cosine, sine), pair_axis),
    };
    TensorRef parts[] = {merge_axes(concat(turned, 2, pair_axis), 3, 2),
                         slice(x, 3, rotated, features - rotated, 1)};
    return concat(parts, 2, 3);
}

static TensorRef rotation_table(const OperatorCall *call, int index) {
    if (!is_present(optional_input(call, 3)))
        return unsqueeze(input_of_rank(call, index, 3, 3), 1);
    return rotation_rows(input_of_rank(call, index, 2, 2), input_of_rank(call, 3, 2, 2));
}

TensorRef op_rotary_embedding(OperatorCall *call) {
    TensorRef x = with_heads(call, 0, "num_heads"), cosine = rotation_table(call, 1),
              sine = rotation_table(call, 2);
    return like_first_input(call,
                            rotate_pairs(x, cosine, sine, int_attribute(call, "rotary_embedding_dim", 0),
                                         int_attribute(call, "interleaved", 0)));
}
