// LinearAttention, unrolled. Each head's state is a matrix that maps keys to values.
#include "onnx/operators/attention.h"

enum { QUERY, KEY, VALUE, PAST_STATE, DECAY, BETA }; // the inputs

// A gate of [batch, positions, heads * features] as [batch, heads, positions, features], or else absent.
static TensorRef gate_input(const OperatorCall *call, int index, bool wanted, TensorRef like) {
    REQUIRE(wanted == is_present(optional_input(call, index)), "input %d does not suit update_rule", index);
    if (!wanted)
        return (TensorRef){0};
    TensorRef gate = input_of_rank(call, index, 3, 3);
    return broadcast(split_heads(gate, MIN(gate.view.size[2], like.view.size[1])), shape_of(like));
}

TensorRef op_linear_attention(OperatorCall *call) {
    const char *rule = text_attribute(call, "update_rule", "gated_delta");
    int heads = int_attribute(call, "kv_num_heads", 0);
    TensorRef queries = split_heads(input_of_rank(call, QUERY, 3, 3), int_attribute(call, "q_num_heads", 0));
    TensorRef keys = split_heads(input_of_rank(call, KEY, 3, 3), heads);
    TensorRef values = split_heads(input_of_rank(call, VALUE, 3, 3), heads);
    TensorRef decays = gate_input(call, DECAY, strstr(rule, "gated"), keys);
    TensorRef rates = gate_input(call, BETA, strstr(rule, "delta"), values);
    int steps = keys.view.size[2];
    REQUIRE(steps && queries.view.size[2] == steps && values.view.size[2] == steps,
            "its inputs are empty or differ in length");
    REQUIRE(steps <= MAX_UNROLLED_STEPS, "%d steps are over the limit of %d", steps, MAX_UNROLLED_STEPS);

    TensorRef state = optional_input(call, PAST_STATE);
    state = broadcast(is_present(state) ? state : number(call->builder, 0),
                      SHAPE(keys.view.size[0], heads, keys.view.size[3], values.view.size[3]));
    TensorRef *outputs = NEW(call->builder->arena, TensorRef, steps);
    for (int step = 0; step < steps; step++) {
        TensorRef key = slice(keys, 2, step, 1, 1), value = slice(values, 2, step, 1, 1);
        if (is_present(decays)) {
            TensorRef decay = move_axis(slice(decays, 2, step, 1, 1), 3, 2);
            state = FORMULA("state * exp(decay)", state, decay);
        }
        if (is_present(rates)) {
            TensorRef rate = slice(rates, 2, step, 1, 1), recalled = matmul(key, state);
            value = FORMULA("rate * (value - recalled)", rate, value, recalled);
        }
        key = move_axis(key, 3, 2);
        state = FORMULA("state + key * value", state, key, value);
        outputs[step] = attention_scores(call, slice(queries, 2, step, 1, 1), move_axis(state, 3, 2));
    }
    set_output(call, 1, state);
    return join_heads(concat(outputs, steps, 2));
}
