// RNN, GRU and LSTM, unrolled. One product serves the inputs of all steps, and the products of the
// hidden state all name the same weights, so each weight is on the chip once.
#include "onnx/operators/operators.h"

#include <math.h>

enum { X, W, R, B, LENGTHS, INITIAL_STATE, PEEPHOLES = 7 }; // the inputs
enum { MAX_ACTIVATIONS = 3, MAX_STATES = 2 };

// One direction of a layer.
typedef struct {
    const OperatorCall *call;
    int hidden;
    TensorRef weights, bias, peepholes;       // those of the hidden state, gate after gate
    const char *activations[MAX_ACTIVATIONS]; // assignments that replace x by its activation
    TensorRef state[MAX_STATES];              // [batch, hidden]: h, and the LSTM's c
} RecurrentCell;

typedef struct {
    int gates, states, activation_count;
    const char *activations[MAX_ACTIVATIONS];
    void (*step)(RecurrentCell *cell, TensorRef inputs);
} RecurrentKind;

static TensorRef gates(const RecurrentCell *cell, TensorRef all, int first, int count) {
    return slice(all, all.view.rank - 1, first * cell->hidden, count * cell->hidden, 1);
}

static const char *text(const RecurrentCell *cell, const char *before, int activation, const char *after) {
    return arena_printf(cell->call->builder->arena, "%s; %s %s", before, cell->activations[activation],
                        after);
}

static void rnn_step(RecurrentCell *cell, TensorRef inputs) {
    TensorRef recurrent = matmul(cell->state[0], cell->weights);
    cell->state[0] = FORMULA(text(cell, "x = inputs + recurrent", 0, "x"), inputs, recurrent);
}

static void gru_step(RecurrentCell *cell, TensorRef inputs) {
    bool late_reset = int_attribute(cell->call, "linear_before_reset", 0);
    TensorRef h = cell->state[0], recurrent = matmul(h, gates(cell, cell->weights, 0, late_reset ? 3 : 2));
    TensorRef fed = gates(cell, inputs, 0, 2), kept = gates(cell, recurrent, 0, 2);
    TensorRef open = FORMULA(text(cell, "x = fed + kept", 0, "x"), fed, kept);
    TensorRef update = gates(cell, open, 0, 1), reset = gates(cell, open, 1, 1),
              bias = gates(cell, cell->bias, 2, 1);
    fed = gates(cell, inputs, 2, 1);
    kept = late_reset ? gates(cell, recurrent, 2, 1)
                      : matmul(FORMULA("reset * h", reset, h), gates(cell, cell->weights, 2, 1));
    const char *sum = late_reset ? "x = fed + reset * (kept + bias)" : "x = fed + kept";
    cell->state[0] = FORMULA(text(cell, sum, 1, "x + update * (h - x)"), fed, kept, bias, reset, update, h);
}

enum { INPUT_GATE, OUTPUT_GATE, FORGET_GATE, CANDIDATE };

static TensorRef lstm_gate(const RecurrentCell *cell, TensorRef inputs, TensorRef recurrent, int gate) {
    TensorRef fed = gates(cell, inputs, gate, 1), kept = gates(cell, recurrent, gate, 1), c = cell->state[1];
    if (gate == CANDIDATE || !is_present(cell->peepholes))
        return FORMULA(text(cell, "x = fed + kept", gate == CANDIDATE, "x"), fed, kept);
    TensorRef peephole = gates(cell, cell->peepholes, gate, 1);
    return FORMULA(text(cell, "x = fed + kept + peephole * c", 0, "x"), fed, kept, peephole, c);
}

static void lstm_step(RecurrentCell *cell, TensorRef inputs) {
    TensorRef recurrent = matmul(cell->state[0], cell->weights), c = cell->state[1];
    TensorRef in = lstm_gate(cell, inputs, recurrent, INPUT_GATE),
              forget = lstm_gate(cell, inputs, recurrent, FORGET_GATE);
    TensorRef candidate = lstm_gate(cell, inputs, recurrent, CANDIDATE);
    bool coupled = int_attribute(cell->call, "input_forget", 0);
    cell->state[1] = c = FORMULA(coupled ? "c + in * (candidate - c)" : "forget * c + in * candidate", c, in,
                                 forget, candidate);
    TensorRef out = lstm_gate(cell, inputs, recurrent, OUTPUT_GATE);
    cell->state[0] = FORMULA(text(cell, "x = c", 2, "out * x"), c, out);
}

// Each activation with parameters takes the next of activation_alpha and activation_beta.
static const char *activation_text(const OperatorCall *call, const char *name, bool clipped, int *taken) {
    Arena *arena = call->builder->arena;
    const Operator *op = activation_named(name);
    double limit = real_attribute(call, "clip", INFINITY), value;
    const char *result = "", *at = op->attributes, *parameter;
    if (clipped && isfinite(limit))
        result = arena_printf(arena, "x = max(-max(-x, %.9g), %.9g);", -limit, -limit);
    for (int i = 0; next_parameter(arena, &at, &parameter, &value); i++) {
        Reals given = real_list(call, i ? "activation_beta" : "activation_alpha", NO_INPUT);
        value = taken[i] < given.count ? given.at[taken[i]++] : value;
        REQUIRE(isfinite(value), "activation_alpha or activation_beta is not finite");
        result = arena_printf(arena, "%s %s = %.9g;", result, parameter, value);
    }
    const char *last = strrchr(op->formula, ';'), *expression = last ? last + 1 : op->formula;
    return arena_printf(arena, "%s %.*s x = %s;", result, (int)(expression - op->formula), op->formula,
                        expression);
}

static void read_activations(RecurrentCell *cell, const RecurrentKind *kind, int direction, int *taken) {
    const Onnx__Attribute *listed = attribute(cell->call, "activations");
    for (int i = 0; i < kind->activation_count; i++) {
        size_t index = (size_t)direction * kind->activation_count + i;
        REQUIRE(!listed || index < listed->n_strings, "activations has too few items");
        const char *name = listed ? listed->strings[index] : kind->activations[i];
        cell->activations[i] = activation_text(cell->call, name, i < 2, taken);
    }
}

static TensorRef shaped_input(const OperatorCall *call, int index, Shape shape) {
    TensorRef value = optional_input(call, index);
    if (!is_present(value) && index > R)
        return broadcast(number(call->builder, 0), shape);
    REQUIRE(has_shape(input(call, index), shape), "input %d has shape %s, but needs %s", index,
            shape_text(value), sizes_text(call->builder->arena, shape.rank, shape.size));
    return value;
}

// A sequence that has ended keeps its state, and yields zeros.
static TensorRef step_where_running(RecurrentCell *cell, const RecurrentKind *kind, TensorRef inputs,
                                    int step) {
    TensorRef lengths = unsqueeze(shaped_input(cell->call, LENGTHS, SHAPE(inputs.view.size[0])), 1);
    TensorRef now = number(inputs.builder, step), running = FORMULA("less(now, lengths)", now, lengths);
    RecurrentCell before = *cell;
    kind->step(cell, inputs);
    TensorRef output = choose(running, cell->state[0], number(inputs.builder, 0));
    for (int k = 0; k < kind->states; k++)
        cell->state[k] = choose(running, cell->state[k], before.state[k]);
    return output;
}

// Yields the hidden states as [steps, batch, hidden].
static TensorRef unroll(RecurrentCell *cell, const RecurrentKind *kind, TensorRef inputs, bool backwards) {
    int steps = inputs.view.size[0];
    TensorRef *outputs = NEW(inputs.builder->arena, TensorRef, steps);
    for (int i = 0; i < steps; i++) {
        int step = backwards ? steps - 1 - i : i;
        if (is_present(optional_input(cell->call, LENGTHS))) {
            outputs[step] = unsqueeze(step_where_running(cell, kind, pick(inputs, 0, step), step), 0);
        } else {
            kind->step(cell, pick(inputs, 0, step));
            outputs[step] = unsqueeze(cell->state[0], 0);
        }
    }
    return concat(outputs, steps, 0);
}

// The products of all steps' inputs, with every bias that can be added this early.
static TensorRef input_products(RecurrentCell *cell, TensorRef x, TensorRef weights, TensorRef biases) {
    int count = weights.view.size[0] / cell->hidden,
        early = count - !!int_attribute(cell->call, "linear_before_reset", 0);
    TensorRef products = matmul(x, PERMUTE(weights, 1, 0)), own = gates(cell, biases, 0, count);
    cell->bias = gates(cell, biases, count, count);
    TensorRef other = pad(gates(cell, cell->bias, 0, early), (int[]){0},
                          (int[]){(count - early) * cell->hidden}, number(x.builder, 0));
    return FORMULA("products + (own + other)", products, own, other);
}

static TensorRef lower_layer(OperatorCall *call, const RecurrentKind *kind) {
    bool batch_first = int_attribute(call, "layout", 0);
    TensorRef x = move_axis(input_of_rank(call, X, 3, 3), batch_first, 0);
    int directions = 1 + attribute_is(call, "direction", "bidirectional"), batch = x.view.size[1],
        taken[2] = {0};
    int64_t hidden = input_of_rank(call, R, 3, 3).view.size[2], width = kind->gates * hidden;
    REQUIRE(hidden && int_attribute(call, "hidden_size", (int)hidden) == hidden,
            "hidden_size does not match the weights");
    REQUIRE(x.view.size[0] <= MAX_UNROLLED_STEPS, "%d steps are over the limit of %d", x.view.size[0],
            MAX_UNROLLED_STEPS);
    Shape state_shape = batch_first ? SHAPE(batch, directions, hidden) : SHAPE(directions, batch, hidden);
    TensorRef outputs[1 + MAX_STATES][2];
    for (int d = 0; d < directions; d++) {
        RecurrentCell cell = {.call = call, .hidden = (int)hidden};
        cell.weights = PERMUTE(pick(shaped_input(call, R, SHAPE(directions, width, hidden)), 0, d), 1, 0);
        if (is_present(optional_input(call, PEEPHOLES)))
            cell.peepholes = pick(shaped_input(call, PEEPHOLES, SHAPE(directions, 3 * hidden)), 0, d);
        for (int k = 0; k < kind->states; k++)
            cell.state[k] = pick(shaped_input(call, INITIAL_STATE + k, state_shape), batch_first, d);
        read_activations(&cell, kind, d, taken);
        TensorRef inputs = input_products(
            &cell, x, pick(shaped_input(call, W, SHAPE(directions, width, x.view.size[2])), 0, d),
            pick(shaped_input(call, B, SHAPE(directions, 2 * width)), 0, d));
        outputs[0][d] =
            unsqueeze(unroll(&cell, kind, inputs, d || attribute_is(call, "direction", "reverse")), 2);
        for (int k = 0; k < kind->states; k++)
            outputs[1 + k][d] = unsqueeze(cell.state[k], batch_first);
    }
    for (int k = 0; k < kind->states; k++)
        set_output(call, 1 + k, concat(outputs[1 + k], directions, batch_first));
    TensorRef y =
        concat(outputs[0], directions, 2); // [steps, batch, directions, hidden], as the next layer reads it
    return batch_first ? PERMUTE(y, 1, 0, 2, 3) : PERMUTE(y, 0, 2, 1, 3);
}

TensorRef op_rnn(OperatorCall *call) {
    return lower_layer(call, &(RecurrentKind){.gates = 1, .states = 1, 1, {"Tanh"}, rnn_step});
}

TensorRef op_gru(OperatorCall *call) {
    return lower_layer(call, &(RecurrentKind){.gates = 3, .states = 1, 2, {"Sigmoid", "Tanh"}, gru_step});
}

TensorRef op_lstm(OperatorCall *call) {
    return lower_layer(call,
                       &(RecurrentKind){.gates = 4, .states = 2, 3, {"Sigmoid", "Tanh", "Tanh"}, lstm_step});
}
