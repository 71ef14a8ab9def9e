// A quantiser is a map with no steps, whose result has the type.
#include "onnx/builder/quantizer.h"

#include "onnx/builder/compute.h"
#include "onnx/builder/formula.h"
#include "spat/region.h"
#include "spat/uses.h"

#include <math.h>

int bits_between(double low, double high) {
    int bits = 1 + (low < 0); // a signed type of one bit is bipolar
    while (bits <= 16 && MAX(-low, high + 1) > 1 << (bits - (low < 0)))
        bits++;
    return bits <= 16 ? bits : 0;
}

static bool is_known_number(TensorRef value) {
    return is_uniform(value) && !info_of(value)->missing_file;
}

ValueType quantizer_type(TensorRef scale, TensorRef zero, double low, double high) {
    if (!is_known_number(scale) || (is_present(zero) && !is_known_number(zero)))
        return (ValueType){0};
    double point = is_present(zero) ? constant_at(zero, 0) : 0;
    if (!bits_between(low, high) || !(point >= low && point <= high && point == rint(point)))
        return (ValueType){0};
    ValueType type = {low < 0 ? KIND_SIGNED : KIND_UNSIGNED, bits_between(low, high), (int)point,
                      constant_at(scale, 0)};
    return type_fault(&type) || type.scale == 0 ? (ValueType){0} : type;
}

TensorRef round_to_type(TensorRef x, ValueType type) {
    if (!same_type(&info_of(x)->grid, &type)) {
        x = map_values(&x, 1, NULL, 0);
        x.builder->graph.tensors.at[x.tensor].type = info_of(x)->grid = type;
    }
    return with_type(x, FLOAT32);
}

// A second quantiser with the same scale and fewer bits makes the first needless.
static TensorRef before_wider_quantizer(TensorRef x, const ValueType *type) {
    const ValueType *first = &x.builder->graph.tensors.at[x.tensor].type;
    if (first->scale != type->scale || type_least(first) > type_least(type) ||
        type_greatest(first) < type_greatest(type) || is_bipolar(first))
        return x;
    const Operand *source = producer_of(x)->inputs.at;
    View view;
    if (!region_compose(&x.view, &source->view, &view))
        return x;
    x.tensor = source->tensor;
    return with_view(x, view);
}

TensorRef round_between(TensorRef x, ValueType type, double low, double high) {
    low -= type.zero_point;
    high -= type.zero_point;
    TensorRef least = number(x.builder, low * type.scale), greatest = number(x.builder, high * type.scale);
    if (low == type_least(&type) && high == type_greatest(&type) && same_type(&info_of(x)->grid, &type))
        return x;
    x = before_wider_quantizer(x, &type);
    if (high < type_greatest(&type))
        x = FORMULA("-max(-x, -greatest)", x, greatest);
    if (low > type_least(&type))
        x = FORMULA("max(x, least)", x, least);
    return round_to_type(x, type);
}

// The integers lie as the real values do, so that any view of the one is also a view of the other.
TensorRef integers_of(TensorRef real) {
    GraphBuilder *builder = real.builder;
    Shape shape = builder->graph.tensors.at[real.tensor].shape;
    ValueType type = info_of(real)->grid;
    enum { REAL, SCALE, QUOTIENT, WHOLE, ZERO };
    const Step steps[] = {{.op = STEP_NUMBER, .number = type.scale},
                          {.op = STEP_DIVIDE, .arity = 2, .of = {REAL, SCALE}},
                          {.op = STEP_ROUND, .arity = 1, .of = {QUOTIENT}},
                          {.op = STEP_NUMBER, .number = type.zero_point},
                          {.op = STEP_ADD, .arity = 2, .of = {WHOLE, ZERO}}};
    Node node = {.kind = NODE_MAP};
    PUSH(builder->arena, node.inputs, (Operand){real.tensor, view_dense(shape.rank, shape.size)});
    for (int i = 0; i < LENGTH(steps); i++)
        PUSH(builder->arena, node.steps, steps[i]);
    TensorRef integers = node_add(builder, node, shape);
    builder->graph.tensors.at[integers.tensor].type = INDEX_TYPE;
    info_of(integers)->real = real.tensor + 1;
    return with_view(integers, real.view);
}

TensorRef real_of(TensorRef integers) {
    int real = info_of(integers)->real;
    return real ? (TensorRef){integers.builder, FLOAT32, real - 1, .view = integers.view} : (TensorRef){0};
}

// The grid that the node's operands have in common, or that the real values behind them have. Padding is on
// any grid that holds a zero, but an integer 0 need not stand for one.
static ValueType common_grid(const GraphBuilder *builder, const Node *node, bool of_reals) {
    ValueType common = {0};
    bool pads = false;
    for (int i = 0; i < node_operand_count(node); i++) {
        int tensor = node_operand(node, i)->tensor;
        pads |= tensor == ZEROS;
        if (tensor == ZEROS)
            continue;
        tensor = of_reals ? builder->info.at[tensor].real - 1 : tensor;
        const ValueType *grid = tensor < 0 ? NULL : &builder->info.at[tensor].grid;
        if (!grid || !grid->bits || (common.bits && !same_type(grid, &common)))
            return (ValueType){0};
        common = *grid;
    }
    return pads && (is_bipolar(&common) || (of_reals && common.zero_point)) ? (ValueType){0} : common;
}

void follow_quantizers(GraphBuilder *builder, const Node *node) {
    builder->info.at[node->result].grid = common_grid(builder, node, false);
    if (!common_grid(builder, node, true).bits)
        return;
    Node twin = *node;
    DETACH(builder->arena, twin.inputs);
    DETACH(builder->arena, twin.pieces);
    for (int i = 0; i < node_operand_count(&twin); i++) {
        int *tensor = &node_operand(&twin, i)->tensor;
        *tensor = *tensor == ZEROS ? ZEROS : builder->info.at[*tensor].real - 1;
    }
    int real = node_add(builder, twin, *result_shape(&builder->graph, node)).tensor;
    builder->info.at[node->result].real = real + 1;
}
