// Merges convs that have the same input and windows into one wider conv, so that the input is fetched once.
#include "rewrite/rewriter.h"

#include "base/number.h"

// The siblings' operands number `which`, side by side along their last axis, as a copy.
static Operand join_constants(Rewriter *rewriter, Ints siblings, int which, View joined) {
    const Node *first = &rewriter->old.at[siblings.at[0]];
    Node copy = {.kind = NODE_COPY,
                 .name = first->name,
                 .operation = first->operation,
                 .result = add_tensor(rewriter, TENSOR_COMPUTED, joined.rank, joined.size)};
    int start = 0;
    EACH (number, siblings) {
        const Node *conv = &rewriter->old.at[*number];
        int outputs = conv->inputs.at[1].view.size[3];
        Piece piece = {joined.rank,
                       {0},
                       which < conv->inputs.count ? conv->inputs.at[which]
                                                  : (Operand){ZEROS, view_dense(1, &outputs)}};
        piece.start[joined.rank - 1] = start;
        start += outputs;
        PUSH(rewriter->arena, copy.pieces, piece);
    }
    keep_node(rewriter, copy);
    return whole_tensor(rewriter->graph, copy.result);
}

static void join_siblings(Rewriter *rewriter, Ints siblings) {
    Node joined = rewriter->old.at[siblings.at[0]];
    Shape shape = *result_shape(rewriter->graph, &joined);
    View weights = joined.inputs.at[1].view;
    int operands = 2, outputs = 0;
    EACH (number, siblings) {
        operands = MAX(operands, rewriter->old.at[*number].inputs.count);
        outputs += rewriter->old.at[*number].inputs.at[1].view.size[3];
    }
    shape.size[3] = weights.size[3] = outputs;
    Operand inputs[] = {joined.inputs.at[0], join_constants(rewriter, siblings, 1, weights),
                        operands > 2 ? join_constants(rewriter, siblings, 2, view_dense(1, &outputs))
                                     : (Operand){0}};
    joined.inputs.at = arena_copy(rewriter->arena, inputs, sizeof inputs);
    joined.inputs.count = joined.inputs.capacity = operands;
    joined.result = add_tensor(rewriter, TENSOR_COMPUTED, shape.rank, shape.size);
    keep_node(rewriter, joined);
    Operand share = whole_tensor(rewriter->graph, joined.result);
    EACH (number, siblings) {
        const Node *conv = &rewriter->old.at[*number];
        share.view.size[3] = conv->inputs.at[1].view.size[3];
        add_copy(rewriter, conv->name, conv->operation, conv->result, share, METHOD_VIEW);
        share.view.offset += share.view.size[3];
    }
    rewriter->merges->hits[MERGE_SIBLINGS] += siblings.count - 1;
}

// Convs that share their weights with others keep them, and so keep sharing crossbars.
static bool may_join(const Rewriter *rewriter, const Node *node) {
    if (node->kind != NODE_CONV || node->conv.groups > 1 ||
        rewriter->uses[node->inputs.at[1].tensor].readers > 1)
        return false;
    for (int i = 1; i < node->inputs.count; i++)
        if (rewriter->graph->tensors.at[node->inputs.at[i].tensor].kind != TENSOR_CONSTANT)
            return false;
    return true;
}

void merge_siblings(Rewriter *rewriter) {
    enum { MOST_ELEMENTS = 1 << 28 };
    begin_pass(rewriter);
    Interner keys = {.arena = rewriter->arena};
    Ints *sets = NEW(rewriter->arena, Ints, rewriter->old.count);
    int64_t *elements = NEW(rewriter->arena, int64_t, rewriter->old.count);
    const Ints **set_of = NEW(rewriter->arena, const Ints *, rewriter->old.count);
    for (int i = 0; i < rewriter->old.count; i++) {
        const Node *node = &rewriter->old.at[i];
        if (!may_join(rewriter, node))
            continue;
        const Shape *shape = result_shape(rewriter->graph, node);
        struct {
            Operand input;
            Conv conv;
            int rows, columns, weight_bits;
        } key = {node->inputs.at[0], node->conv, shape->size[1], shape->size[2], node->weight_bits};
        int set = intern(&keys, &key, sizeof key);
        elements[set] += MAX(VOLUME(*shape), VOLUME(node->inputs.at[1].view));
        if (elements[set] <= MOST_ELEMENTS) {
            PUSH(rewriter->arena, sets[set], i);
            set_of[i] = &sets[set];
        }
    }
    for (int i = 0; i < rewriter->old.count; i++)
        if (!set_of[i] || set_of[i]->count == 1)
            keep_node(rewriter, rewriter->old.at[i]);
        else if (set_of[i]->at[0] == i)
            join_siblings(rewriter, *set_of[i]);
}
