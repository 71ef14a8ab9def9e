// The attention operators of the domain com.microsoft, which onnxruntime's optimisers write.
#include "onnx/builder/lookup.h"
#include "onnx/operators/attention.h"

// Whether each key may be seen, as [batch, 1, queries or 1, keys]. A mask of one axis lists where each
// sequence ends and then, optionally, where each starts. A mask of more axes is positive for a visible key.
static TensorRef visible_keys(TensorRef mask, TensorRef scores) {
    if (mask.view.rank > 1) {
        REQUIRE(mask.view.rank <= 3, "a mask of %d axes is not supported", mask.view.rank);
        mask = unsqueeze(mask.view.rank == 2 ? unsqueeze(mask, 1) : mask, 1);
        return FORMULA("greater(mask, 0)", mask);
    }
    int batch = scores.view.size[0], count = VOLUME(mask.view);
    REQUIRE(mask.view.rank && (count == batch || count == 2 * (int64_t)batch),
            "a mask of shape %s does not suit a batch of %d", shape_text(mask), batch);
    TensorRef key = iota(mask.builder, scores.view.size[3]), end = along(slice(mask, 0, 0, batch, 1), 0, 4);
    TensorRef start = count == batch ? number(mask.builder, 0) : along(slice(mask, 0, batch, batch, 1), 0, 4);
    return FORMULA("select(less(key, end), not(less(key, start)))", key, start, end);
}

// The keys and values include the cache. The mask and the bias may be absent.
typedef struct {
    TensorRef query, key, value, mask, bias;
    int past;
} AttentionOperands;

static TensorRef attend(const OperatorCall *call, AttentionOperands operands) {
    TensorRef scores = attention_scores(call, operands.query, operands.key);
    TensorRef bias = is_present(operands.bias) ? operands.bias : number(call->builder, 0);
    if (is_present(operands.mask)) {
        TensorRef visible = visible_keys(operands.mask, scores),
                  penalty = number_attribute(call, "mask_filter_value", -10000);
        bias = FORMULA("bias + select(penalty, not(visible))", bias, penalty, visible);
    }
    if (int_attribute(call, "unidirectional", 0) && scores.view.size[2] > 1) {
        REQUIRE(scores.view.size[3] - operands.past == scores.view.size[2],
                "unidirectional needs as many new keys as queries");
        bias = hide_distant_keys(bias, scores, number(call->builder, operands.past), -1, 0);
    }
    TensorRef masked = broadcast(FORMULA("scores + bias", scores, bias), shape_of(scores));
    return join_heads(grouped_matmul(softmax(masked, axes_from(3, 4)), operands.value));
}

// Cuts the last axis into the features of the queries, the keys and the values.
static void split_three(TensorRef all, const int *widths, TensorRef *parts) {
    int axis = all.view.rank - 1;
    REQUIRE(widths[0] > 0 && widths[1] > 0 && widths[2] > 0 &&
                (int64_t)widths[0] + widths[1] + widths[2] == all.view.size[axis],
            "shape %s does not hold queries, keys and values of %d, %d and %d features", shape_text(all),
            widths[0], widths[1], widths[2]);
    for (int i = 0, start = 0; i < 3; start += widths[i++])
        parts[i] = slice(all, axis, start, widths[i], 1);
}

// Self-attention on the product of the input and the packed weights. The cache stacks keys and values.
static TensorRef attend_packed(OperatorCall *call, TensorRef product, TensorRef mask, int past_index,
                               TensorRef bias) {
    int third = product.view.size[2] / 3, heads = int_attribute(call, "num_heads", 0);
    Ints widths = int_list(call, "qkv_hidden_sizes", NO_INPUT);
    REQUIRE(!widths.count || widths.count == 3, "qkv_hidden_sizes has %d items, but needs 3", widths.count);
    TensorRef parts[3];
    split_three(plus_optional(product, optional_input(call, 2)),
                widths.count ? widths.at : (int[]){third, third, third}, parts);
    for (int i = 0; i < 3; i++)
        parts[i] = split_heads(parts[i], heads);
    if (is_present(optional_input(call, past_index))) {
        TensorRef past = input_of_rank(call, past_index, 5, 5);
        REQUIRE(past.view.size[0] == 2, "past has shape %s, but must stack keys and values",
                shape_text(past));
        for (int i = 1; i < 3; i++)
            parts[i] = concat((TensorRef[]){pick(past, 0, i - 1), parts[i]}, 2, 2);
    }
    if (call->named_outputs > 1)
        set_output(call, 1, concat((TensorRef[]){unsqueeze(parts[1], 0), unsqueeze(parts[2], 0)}, 2, 0));
    int past = parts[1].view.size[2] - parts[0].view.size[2];
    return attend(call, (AttentionOperands){parts[0], parts[1], parts[2], mask, bias, past});
}

TensorRef op_packed_attention(OperatorCall *call) {
    enum { INPUT, WEIGHTS, BIAS, MASK, PAST, ATTENTION_BIAS };
    TensorRef product = matmul(input_of_rank(call, INPUT, 3, 3), input_of_rank(call, WEIGHTS, 2, 2));
    return attend_packed(call, product, optional_input(call, MASK), PAST,
                         optional_input(call, ATTENTION_BIAS));
}

TensorRef op_quantized_attention(OperatorCall *call) {
    enum { INPUT, WEIGHTS, BIAS, INPUT_SCALE, WEIGHT_SCALE, MASK, INPUT_ZERO, WEIGHT_ZERO, PAST };
    TensorRef x = input_of_rank(call, INPUT, 3, 3), weights = input_of_rank(call, WEIGHTS, 2, 2);
    TensorRef product =
        quantized_matmul((Quantized){x, input(call, INPUT_SCALE), optional_input(call, INPUT_ZERO)},
                         (Quantized){weights, input(call, WEIGHT_SCALE), optional_input(call, WEIGHT_ZERO)});
    return attend_packed(call, product, optional_input(call, MASK), PAST, (TensorRef){0});
}

// Keys and values that already have an axis of heads already have their bias, too.
TensorRef op_multi_head_attention(OperatorCall *call) {
    enum { QUERY, KEY, VALUE, BIAS, MASK, ATTENTION_BIAS, PAST_KEY, PAST_VALUE, PAST_LENGTH };
    REQUIRE(!is_present(optional_input(call, PAST_LENGTH)),
            "a cache that is updated in place is not supported");
    TensorRef parts[] = {input_of_rank(call, QUERY, 3, 3), input_of_rank(call, KEY, 3, 4),
                         input_of_rank(call, VALUE, 3, 4)};
    TensorRef biases[3] = {0};
    int heads = int_attribute(call, "num_heads", 0);
    if (is_present(optional_input(call, BIAS))) {
        TensorRef bias = input_of_rank(call, BIAS, 1, 1);
        int width = parts[QUERY].view.size[2];
        split_three(bias, (int[]){width, width, (int)MAX(bias.view.size[0] - 2 * (int64_t)width, 0)}, biases);
    }
    for (int i = 0; i < 3; i++)
        if (parts[i].view.rank == 3)
            parts[i] = split_heads(plus_optional(parts[i], biases[i]), heads);
    TensorRef key = after_past(call, PAST_KEY, parts[KEY]),
              value = after_past(call, PAST_VALUE, parts[VALUE]);
    set_output(call, 1, key);
    set_output(call, 2, value);
    return attend(call, (AttentionOperands){parts[QUERY], key, value, optional_input(call, MASK),
                                            optional_input(call, ATTENTION_BIAS),
                                            key.view.size[2] - parts[KEY].view.size[2]});
}

// One position id stands for that position and those that follow it.
TensorRef op_cached_rotary_embedding(OperatorCall *call) {
    TensorRef given = input_of_rank(call, 0, 3, 4), ids = input_of_rank(call, 1, 0, 2), x = given;
    TensorRef cosine = input_of_rank(call, 2, 2, 2), sine = input_of_rank(call, 3, 2, 2);
    if (x.view.rank == 3) {
        int heads = int_attribute(call, "num_heads", 0);
        x = split_heads(x, heads ? heads : x.view.size[2] / 2 / MAX(cosine.view.size[1], 1));
    }
    if (ids.view.rank < 2) {
        TensorRef first = reshape(ids, SHAPE(1, 1)), following = iota(call->builder, x.view.size[2]);
        ids = as_index(FORMULA("first + following", first, following));
    }
    x = rotate_pairs(x, rotation_rows(cosine, ids), rotation_rows(sine, ids),
                     int_attribute(call, "rotary_embedding_dim", 0), int_attribute(call, "interleaved", 0));
    return given.view.rank == 4 ? x : join_heads(x);
}
