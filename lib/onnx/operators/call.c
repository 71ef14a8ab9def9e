// Checked access to a node's inputs and attributes.
#include "onnx/operators/call.h"

#include <math.h>

// ONNX's AttributeType. The oldest files do not state it.
enum { UNSTATED, A_FLOAT, AN_INT, A_STRING, FLOATS = 6, INTS };

TensorRef optional_input(const OperatorCall *call, int index) {
    return index >= 0 && index < call->inputs.count ? call->inputs.at[index] : (TensorRef){0};
}

TensorRef input(const OperatorCall *call, int index) {
    TensorRef value = optional_input(call, index);
    REQUIRE(is_present(value), "input %d is missing", index);
    return value;
}

TensorRef input_of_rank(const OperatorCall *call, int index, int least, int most) {
    TensorRef value = input(call, index);
    REQUIRE(value.view.rank >= least && value.view.rank <= most,
            "input %d has shape %s, but needs %s %d axes", index, shape_text(value),
            least == most             ? "exactly"
            : value.view.rank < least ? "at least"
                                      : "at most",
            value.view.rank < least ? least : most);
    return value;
}

TensorRef require_data(TensorRef value, const char *role) {
    const char *file = is_present(value) ? info_of(value)->missing_file : NULL;
    REQUIRE(!file, "%s decides the program, so even --no-data needs %s", role, file);
    return value;
}

TensorRef require_constant(TensorRef value, const char *role) {
    REQUIRE(!is_present(value) || is_constant(value), "%s must be known at compile time", role);
    return require_data(value, role);
}

TensorRef require_tensor(TensorRef value) {
    REQUIRE(value.type != &sequence_type, "needs a tensor, but is given a sequence");
    return value;
}

void set_output(OperatorCall *call, int index, TensorRef value) {
    if (index < call->outputs.count)
        call->outputs.at[index] = value;
}

const Onnx__Attribute *attribute(const OperatorCall *call, const char *name) {
    EACH (found, call->attributes)
        if (!strcmp(found->name, name))
            return found->proto;
    return NULL;
}

static const Onnx__Attribute *typed_attribute(const OperatorCall *call, const char *name, int type,
                                              int other_type) {
    const Onnx__Attribute *found = attribute(call, name);
    REQUIRE(!found || found->type == UNSTATED || found->type == type || found->type == other_type,
            "attribute %s has the wrong type", name);
    return found;
}

static int saturated(double whole) {
    return (int)fmax(fmin(whole, INT_MAX), -INT_MAX);
}

int int_attribute(const OperatorCall *call, const char *name, int fallback) {
    const Onnx__Attribute *found = typed_attribute(call, name, AN_INT, AN_INT);
    return found ? saturated((double)found->i) : fallback;
}

double real_attribute(const OperatorCall *call, const char *name, double fallback) {
    const Onnx__Attribute *found = typed_attribute(call, name, A_FLOAT, AN_INT);
    return !found ? fallback : found->has_i && !found->has_f ? (double)found->i : found->f;
}

TensorRef number_attribute(const OperatorCall *call, const char *name, double fallback) {
    return number(call->builder, real_attribute(call, name, fallback));
}

const char *text_attribute(const OperatorCall *call, const char *name, const char *fallback) {
    const Onnx__Attribute *found = typed_attribute(call, name, A_STRING, A_STRING);
    return found && found->s && *found->s ? found->s : fallback;
}

bool attribute_is(const OperatorCall *call, const char *name, const char *text) {
    return !strcmp(text_attribute(call, name, ""), text);
}

static Reals reals_new(GraphBuilder *builder, size_t count) {
    charge_work(builder, 2 * (int64_t)count);
    return (Reals){NEW(builder->arena, double, count), (int)count, (int)count};
}

static Reals real_elements(TensorRef constant, const char *role) {
    if (!is_present(require_constant(constant, role)))
        return (Reals){0};
    Reals reals = reals_new(constant.builder, VOLUME(constant.view));
    for (int i = 0; i < reals.count; i++)
        reals.at[i] = constant_at(constant, i);
    return reals;
}

Reals real_list(const OperatorCall *call, const char *name, int input_index) {
    const Onnx__Attribute *found = typed_attribute(call, name, FLOATS, INTS);
    if (!found)
        return real_elements(optional_input(call, input_index), name);
    Reals reals = reals_new(call->builder, found->n_ints ? found->n_ints : found->n_floats);
    for (int i = 0; i < reals.count; i++)
        reals.at[i] = found->n_ints ? (double)found->ints[i] : found->floats[i];
    return reals;
}

static Ints as_ints(GraphBuilder *builder, Reals reals) {
    Ints ints = reals.at ? positions_new(builder, reals.count) : (Ints){0};
    for (int i = 0; i < ints.count; i++)
        ints.at[i] = saturated(reals.at[i]);
    arena_release(reals.at);
    return ints;
}

Ints int_list(const OperatorCall *call, const char *name, int input_index) {
    return as_ints(call->builder, real_list(call, name, input_index));
}

Ints int_elements(TensorRef constant, const char *role) {
    return as_ints(constant.builder, real_elements(constant, role));
}

int wrap_position(int position, int size, const char *role) {
    REQUIRE(position >= -size && position < size, "%s %d is outside the range %d to %d", role, position,
            -size, size - 1);
    return position < 0 ? position + size : position;
}

int axis_attribute(const OperatorCall *call, int fallback, int rank) {
    return wrap_position(int_attribute(call, "axis", fallback), rank, "axis");
}

Ints axis_list(const OperatorCall *call, int input_index, int rank) {
    Ints axes = int_list(call, "axes", input_index);
    if (!axes.at) {
        axes = positions_new(call->builder, rank);
        for (int axis = 0; axis < rank; axis++)
            axes.at[axis] = axis;
    }
    Axes seen = 0;
    EACH (axis, axes) {
        *axis = wrap_position(*axis, rank, "axis");
        REQUIRE(!(seen >> *axis & 1), "axes has %d twice", *axis);
        seen |= 1u << *axis;
    }
    return axes;
}

Shape listed_shape(Ints sizes) {
    Shape shape = {0};
    EACH (size, sizes) {
        REQUIRE(*size < INT_MAX, "a tensor would be over the limit of %d elements", INT_MAX);
        shape_append(&shape, *size);
    }
    return shape;
}
