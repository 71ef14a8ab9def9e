// Every tensor that depends on an input becomes the samples' tensors, one after another. So a view needs only
// one more axis, whose stride is the size of one sample's tensor, or 0 for a tensor that all samples share.
#include "spat/batch.h"

#include "base/number.h"
#include "spat/uses.h"

typedef struct {
    Arena *arena;
    Graph *graph;
    int samples;
    Ints strides;     // by tensor: from one sample to the next
    const char *name; // of the node, input or output at hand
} Batcher;

static int stride_of(const Batcher *self, int tensor) {
    return tensor == ZEROS ? 0 : ITEM(self->strides, tensor);
}

static View with_samples(const Batcher *self, View view, int stride, bool replaces_first) {
    view = replaces_first ? view_remove_axis(view, 0) : view;
    REQUIRE(view.rank < MAX_RANK, "--batch: '%s' would have more than the limit of %d axes", self->name,
            MAX_RANK);
    view = view_insert_axis(view, 0, self->samples, stride);
    REQUIRE(sizes_are_valid(view.rank, view.size),
            "--batch: '%s' would have more than the limit of %d elements", self->name, INT_MAX);
    return view;
}

static void batch_operand(const Batcher *self, Operand *operand, bool replaces_first) {
    operand->view = with_samples(self, operand->view, stride_of(self, operand->tensor), replaces_first);
}

static bool starts_with_one(int rank, const int *size) {
    return rank && size[0] == 1;
}

static void batch_tensor(Batcher *self, int tensor, bool replaces_first) {
    Shape *shape = &self->graph->tensors.at[tensor].shape;
    View all = with_samples(self, view_dense(shape->rank, shape->size), 0, replaces_first);
    ITEM(self->strides, tensor) = VOLUME(*shape);
    shape->rank = all.rank;
    memcpy(shape->size, all.size, sizeof shape->size);
}

// A conv's images and a gather's indices have only one axis for both the samples and their own batch. If
// strides cannot join the two, a copy does.
static void join_first_axes(Batcher *self, Operand *operand, const Node *reader) {
    View joined = operand->view;
    batch_operand(self, operand, false);
    joined.size[0] *= self->samples;
    if (view_reshape(&operand->view, joined.rank, joined.size, &joined)) {
        operand->view = joined;
        return;
    }
    Tensor dense = {.kind = TENSOR_COMPUTED, .shape.rank = operand->view.rank};
    memcpy(dense.shape.size, operand->view.size, sizeof dense.shape.size);
    if (is_index_tensor(&self->graph->tensors.at[operand->tensor]))
        dense.type = INDEX_TYPE;
    Node copy = {.kind = NODE_COPY,
                 .name = reader->name,
                 .operation = reader->operation,
                 .result = PUSH(self->arena, self->graph->tensors, dense)};
    PUSH(self->arena, copy.pieces, (Piece){.rank = operand->view.rank, .from = *operand});
    PUSH(self->arena, self->graph->nodes, copy);
    *operand = (Operand){copy.result, view_dense(joined.rank, joined.size)};
}

// The result's `axis` holds the samples too, and all before it have size 1.
static void batch_along(Batcher *self, Node *node, int operand, int axis) {
    Shape shape = *result_shape(self->graph, node);
    batch_tensor(self, node->result, false); // checks the limits
    shape.size[axis] *= self->samples;
    self->graph->tensors.at[node->result].shape = shape;
    join_first_axes(self, &node->inputs.at[operand], node);
}

static void batch_node(Batcher *self, Node *node) {
    const Shape *shape = result_shape(self->graph, node);
    if (node->kind == NODE_CONV) {
        batch_along(self, node, 0, 0);
        return;
    }
    if (node->kind == NODE_GATHER || node->kind == NODE_SCATTER) {
        REQUIRE(node->kind == NODE_GATHER && !stride_of(self, node->inputs.at[TABLE].tensor) &&
                    volume(node->axis, shape->size) == 1,
                "--batch: '%s' has run-time indices, and does more than look up the rows of a constant; "
                "export the model with a batch, or with a symbolic one for --shape",
                node->name);
        batch_along(self, node, INDICES, node->axis);
        return;
    }
    bool replaces_first =
        starts_with_one(shape->rank, shape->size) && (node->kind != NODE_REDUCE || node->reduce.axis);
    batch_tensor(self, node->result, replaces_first);
    for (int i = 0; i < node_operand_count(node); i++)
        batch_operand(self, node_operand(node, i), replaces_first);
    if (replaces_first)
        return;
    node->reduce.axis += node->kind == NODE_REDUCE;
    EACH (piece, node->pieces) {
        memmove(piece->start + 1, piece->start, piece->rank++ * sizeof(int));
        piece->start[0] = 0;
    }
}

void graph_add_batch(Arena *arena, Graph *graph, int samples) {
    REQUIRE(!graph->states.count, "--batch cannot be used with --state; export the model with a batch");
    Batcher self = {
        arena, graph, samples, {NEW(arena, int, graph->tensors.count), graph->tensors.count, 0}, NULL};
    EACH (input, graph->inputs) {
        const Shape *shape = &graph->tensors.at[input->tensor].shape;
        self.name = input->name;
        input->batch = samples;
        batch_tensor(&self, input->tensor, starts_with_one(shape->rank, shape->size));
    }
    Graph single = *graph;
    memset(&graph->nodes, 0, sizeof graph->nodes);
    EACH (node, single.nodes) {
        bool varies = false;
        for (int i = 0; i < node_operand_count(node); i++)
            varies |= stride_of(&self, node_operand(node, i)->tensor) > 0;
        self.name = node->name;
        if (varies)
            batch_node(&self, node);
        PUSH(arena, graph->nodes, *node);
    }
    EACH (output, graph->outputs) {
        self.name = output->name;
        batch_operand(&self, &output->value,
                      starts_with_one(output->value.view.rank, output->value.view.size));
    }
}
