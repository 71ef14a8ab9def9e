// Shapes, tensors, nodes and constants of a graph under construction.
#include "onnx/builder/builder.h"

#include "onnx/builder/quantizer.h"
#include "spat/interpret.h"

enum { WORK_PER_BYTE = 16, PRODUCTS_PER_ELEMENT = 4 };

const ElementType sequence_type = {.name = "sequence", 'u', 8};

void shape_append(Shape *shape, int64_t size) {
    REQUIRE(shape->rank < MAX_RANK, "a tensor needs more than the limit of %d axes", MAX_RANK);
    REQUIRE(size >= 0, "a tensor would have the negative size %lld", (long long)size);
    int64_t others = 1;
    for (int i = 0; i < shape->rank; i++)
        others *= MAX(shape->size[i], 1);
    REQUIRE(size <= INT_MAX / others, "a tensor would be over the limit of %d elements", INT_MAX);
    shape->size[shape->rank++] = (int)size;
}

Shape shape_from(int rank, const int64_t *sizes) {
    Shape shape = {0};
    for (int i = 0; i < rank; i++)
        shape_append(&shape, sizes[i]);
    return shape;
}

Shape shape_with(Shape shape, int axis, int64_t size) {
    Shape changed = {0};
    for (int i = 0; i < shape.rank; i++)
        shape_append(&changed, i == axis ? size : shape.size[i]);
    return changed;
}

Shape shape_of(TensorRef value) {
    Shape shape = {.rank = value.view.rank};
    memcpy(shape.size, value.view.size, sizeof shape.size);
    return shape;
}

const char *shape_text(TensorRef value) {
    return sizes_text(value.builder->arena, value.view.rank, value.view.size);
}

bool has_shape(TensorRef value, Shape shape) {
    return value.view.rank == shape.rank && !memcmp(value.view.size, shape.size, sizeof shape.size);
}

GraphBuilder *builder_new(Arena *arena, int64_t work_budget) {
    GraphBuilder *builder = NEW(arena, GraphBuilder, 1);
    builder->arena = arena;
    builder->work_budget = work_budget;
    return builder;
}

void grant_work(GraphBuilder *builder, size_t model_bytes) {
    builder->work_budget += (int64_t)model_bytes * WORK_PER_BYTE;
}

void charge_work(GraphBuilder *builder, int64_t elements) {
    REQUIRE(elements <= builder->work_budget, "compile-time work is over the limit; --work-limit raises it");
    builder->work_budget -= elements;
}

TensorRef tensor_new(GraphBuilder *builder, TensorKind kind, const ElementType *type, Shape shape) {
    PUSH(builder->arena, builder->info, (TensorInfo){0});
    int tensor = PUSH(builder->arena, builder->graph.tensors, (Tensor){kind, shape, {0}});
    return (TensorRef){builder, type, tensor, .view = view_dense(shape.rank, shape.size)};
}

static int64_t work_per_element(const Node *node) {
    const View *last = &node->inputs.at[MIN(node->inputs.count - 1, 1)].view;
    switch (node->kind) {
    case NODE_CONV:
        return volume(3, last->size) / PRODUCTS_PER_ELEMENT;
    case NODE_MATMUL:
        return last->size[last->rank - 1] / PRODUCTS_PER_ELEMENT;
    case NODE_REDUCE:
        return MIN(node->reduce.window.size, last->size[node->reduce.axis]);
    default:
        return 0;
    }
}

static float *aligned_floats(GraphBuilder *builder, int tensor) {
    void *floats = tensor_floats(builder, tensor);
    if ((uintptr_t)floats % sizeof(float))
        builder->info.at[tensor].floats = floats = arena_copy(
            builder->arena, floats, VOLUME(builder->graph.tensors.at[tensor].shape) * sizeof(float));
    return floats;
}

static TensorRef run_now(GraphBuilder *builder, Node node, Shape shape) {
    charge_work(builder, VOLUME(shape) * work_per_element(&node));
    float **data = NEW(builder->arena, float *, node.inputs.count);
    for (int i = 0; i < node.inputs.count; i++) {
        if (node.kind == NODE_CONV) // the interpreter makes these dense
            charge_work(builder, VOLUME(node.inputs.at[i].view));
        data[i] = aligned_floats(builder, node.inputs.at[i].tensor);
        node.inputs.at[i].tensor = i;
    }
    TensorRef result = constant_new(builder, FLOAT32, shape);
    interpret_node(builder->arena, &node, &shape, data, aligned_floats(builder, result.tensor));
    return result;
}

TensorRef node_add(GraphBuilder *builder, Node node, Shape shape) {
    Graph *graph = &builder->graph;
    bool constant = node.inputs.count > 0;
    EACH (input, node.inputs) {
        REQUIRE(VOLUME(input->view) && VOLUME(shape), "computes with a tensor that has no elements");
        constant &= graph->tensors.at[input->tensor].kind == TENSOR_CONSTANT;
    }
    if (constant)
        return run_now(builder, node, shape);
    REQUIRE(graph->nodes.count < MAX_NODES, "the graph would be over the limit of %d nodes", MAX_NODES);
    TensorRef result = tensor_new(builder, TENSOR_COMPUTED, FLOAT32, shape);
    node.name = builder->name;
    node.operation = builder->operation;
    node.result = result.tensor;
    info_of(result)->producer = PUSH(builder->arena, graph->nodes, node);
    if (node_only_selects(&node))
        follow_quantizers(builder, &node);
    return result;
}

const Node *producer_of(TensorRef value) {
    const Graph *graph = &value.builder->graph;
    bool computed = graph->tensors.at[value.tensor].kind == TENSOR_COMPUTED;
    return computed ? &graph->nodes.at[info_of(value)->producer] : NULL;
}

TensorRef constant_adopt(GraphBuilder *builder, const ElementType *type, Shape shape, void *elements) {
    int count = VOLUME(shape);
    if (type == FLOAT32) {
        charge_work(builder, count);
        TensorRef constant = tensor_new(builder, TENSOR_CONSTANT, type, shape);
        info_of(constant)->floats = elements;
        return constant;
    }
    TensorRef constant = constant_new(builder, type, shape);
    for (int i = 0; i < count; i++)
        store_element(info_of(constant), i, element_at(type, elements, i));
    return constant;
}

TensorRef constant_new(GraphBuilder *builder, const ElementType *type, Shape shape) {
    charge_work(builder, (int64_t)VOLUME(shape) << needs_doubles(type));
    TensorRef constant = tensor_new(builder, TENSOR_CONSTANT, type, shape);
    if (needs_doubles(type))
        info_of(constant)->doubles = NEW(builder->arena, double, VOLUME(shape));
    else
        info_of(constant)->floats = NEW(builder->arena, float, VOLUME(shape));
    return constant;
}

TensorRef number(GraphBuilder *builder, double value) {
    TensorRef constant = constant_new(builder, FLOAT32, (Shape){0});
    constant_set(constant, 0, value);
    return constant;
}

double stored_element(const TensorInfo *info, int offset) {
    return info->doubles ? info->doubles[offset] : info->floats[offset];
}

void store_element(const TensorInfo *info, int offset, double element) {
    if (info->doubles)
        info->doubles[offset] = element;
    else
        info->floats[offset] = (float)element;
}

int offset_at(const View *view, int position) {
    int offset = view->offset;
    for (int axis = view->rank - 1; position; position /= view->size[axis--])
        offset += position % view->size[axis] * view->stride[axis];
    return offset;
}

double constant_at(TensorRef constant, int position) {
    return stored_element(info_of(constant), offset_at(&constant.view, position));
}

void constant_set(TensorRef constant, int position, double element) {
    store_element(info_of(constant), offset_at(&constant.view, position), element);
}

LooseFloat *tensor_floats(GraphBuilder *builder, int tensor) {
    TensorInfo *info = &builder->info.at[tensor];
    if (!info->floats) {
        int count = VOLUME(builder->graph.tensors.at[tensor].shape);
        info->floats = NEW(builder->arena, float, count);
        elements_to_floats(FLOAT64, info->doubles, count, (float *)info->floats);
    }
    return info->floats;
}

// The same elements without those that broadcasting repeats.
static TensorRef distinct(TensorRef constant) {
    for (int axis = 0; axis < constant.view.rank; axis++)
        if (!constant.view.stride[axis])
            constant.view.size[axis] = MIN(constant.view.size[axis], 1);
    return constant;
}

bool is_uniform(TensorRef value) {
    return is_constant(value) && VOLUME(value.view) && is_all(value, constant_at(value, 0));
}

bool is_all(TensorRef value, double element) {
    if (!is_constant(value))
        return false;
    value = distinct(value);
    int count = VOLUME(value.view), same = 0;
    while (same < count && constant_at(value, same) == element)
        same++;
    charge_work(value.builder, same);
    return count && same == count;
}
