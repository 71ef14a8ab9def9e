// Attention and rotary embeddings, on [batch, heads, positions, features].
#include "onnx/operators/operators.h"

#include <math.h>

static TensorRef with_heads(const OperatorCall *call, int index, const char *heads) {
    TensorRef x = input_of_rank(call, index, 3, 4);
    if (x.view.rank == 4)
        return x;
    REQUIRE(attribute(call, heads), "%s is missing", heads);
    return move_axis(split_axis(x, 2, int_attribute(call, heads, 0)), 2, 1);
}

static TensorRef like_first_input(const OperatorCall *call, TensorRef x) {
    return input(call, 0).view.rank == 4 ? x : merge_axes(move_axis(x, 1, 2), 2, 2);
}

static TensorRef after_past(const OperatorCall *call, int index, TensorRef x) {
    return is_present(optional_input(call, index))
               ? concat((TensorRef[]){input_of_rank(call, index, 4, 4), x}, 2, 2)
               : x;
}

// Heads of x that share one head of y read it through a zero stride.
static TensorRef grouped_matmul(TensorRef x, TensorRef y) {
    return merge_axes(matmul(split_axis(x, 1, y.view.size[1]), unsqueeze(y, 2)), 1, 2);
}

// What is added to the scores: 0 where a key may be seen and minus infinity where not.
static TensorRef attention_bias(const OperatorCall *call, int queries, int keys, int past) {
    TensorRef bias = number(call->builder, 0), key = iota(call->builder, keys);
    if (is_present(optional_input(call, 3))) {
        TensorRef mask = input_of_rank(call, 3, 1, 4);
        int before[MAX_RANK] = {0}, after[MAX_RANK] = {0}, last = mask.view.rank - 1;
        after[last] = call->opset >= 24 ? MAX(keys - mask.view.size[last], 0) : 0;
        bias = pad(mask.type == BOOLEAN ? FORMULA("log(mask)", mask) : mask, before, after,
                   number(call->builder, -INFINITY));
    }
    if (int_attribute(call, "is_causal", 0)) {
        TensorRef query = unsqueeze(slice(iota(call->builder, past + queries), 0, past, queries, 1), 1);
        bias = FORMULA("bias + log(less(key, query + 1))", bias, key, query);
    }
    if (is_present(optional_input(call, 6))) {
        TensorRef length = along(input_of_rank(call, 6, 1, 1), 0, 4);
        bias = FORMULA("bias + log(less(key, length))", bias, key, length);
    }
    return bias;
}

TensorRef op_attention(OperatorCall *call) {
    TensorRef query = with_heads(call, 0, "q_num_heads"), new_key = with_heads(call, 1, "kv_num_heads");
    TensorRef key = after_past(call, 4, new_key),
              value = after_past(call, 5, with_heads(call, 2, "kv_num_heads"));
    set_output(call, 1, key);
    set_output(call, 2, value);
    TensorRef scale = number_attribute(call, "scale", 1 / sqrt(query.view.size[3]));
    TensorRef cap = number_attribute(call, "softcap", 0);
    TensorRef scores = grouped_matmul(FORMULA("query * scale", query, scale), move_axis(key, 3, 2));
    int keys = key.view.size[2];
    TensorRef bias = broadcast(attention_bias(call, query.view.size[2], keys, keys - new_key.view.size[2]),
                               shape_of(scores));
    TensorRef masked = FORMULA("scores + bias", scores, bias);
    TensorRef capped = constant_at(cap, 0) > 0 ? FORMULA("cap * tanh(masked / cap)", masked, cap) : masked;
    TensorRef stages[] = {scores, masked, capped, softmax(capped, axes_from(3, 4))};
    set_output(call, 3, stages[int_attribute(call, "qk_matmul_output_mode", 0) & 3]);
    return like_first_input(call, grouped_matmul(stages[3], value));
}

// A table of [batch, 1, positions, pairs].
static TensorRef rotation_table(const OperatorCall *call, int index) {
    if (!is_present(optional_input(call, 3)))
        return unsqueeze(input_of_rank(call, index, 3, 3), 1);
    TensorRef table = input_of_rank(call, index, 2, 2), ids = input_of_rank(call, 3, 2, 2);
    Ints positions = int_elements(ids, "position_ids");
    EACH (position, positions)
        *position = wrap_position(*position, table.view.size[0], "position");
    return unsqueeze(split_axis(take(table, 0, positions), 0, ids.view.size[0]), 1);
}

TensorRef op_rotary_embedding(OperatorCall *call) {
    TensorRef x = with_heads(call, 0, "num_heads"), cosine = rotation_table(call, 1),
              sine = rotation_table(call, 2);
    int features = x.view.size[3], rotated = int_attribute(call, "rotary_embedding_dim", 0);
    rotated = rotated ? rotated : features;
    REQUIRE(rotated > 0 && rotated <= features && rotated % 2 == 0,
            "rotary_embedding_dim is odd or out of range");
    bool interleaved = int_attribute(call, "interleaved", 0);
    int pair_axis = 3 + interleaved;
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
    return like_first_input(call, concat(parts, 2, 3));
}
