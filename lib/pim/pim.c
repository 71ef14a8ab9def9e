// The records of Pim IR.
#include "pim/pim.h"

#include "base/number.h"

const char *const global_kind_names[] = {"input",   "output",  "constant", "number",
                                         "scratch", "weights", "state",    NULL};

const Schema target_schema = SCHEMA(Target, FIELD(Target, bits, "bits", FIELD_INT),
                                    FIELD(Target, weight_bits, "weight_bits", FIELD_INT, .optional = true),
                                    FIELD(Target, sum_bits, "sum_bits", FIELD_INT, .optional = true));

static const Schema layer_schema = SCHEMA(Layer, FIELD(Layer, name, "name", FIELD_TEXT),
                                          FIELD(Layer, operation, "operator", FIELD_TEXT, .optional = true),
                                          FIELD(Layer, macs, "macs", FIELD_REAL, .optional = true));

static const Schema constant_schema =
    SCHEMA(Constant, FIELD(Constant, tensor, "tensor", FIELD_INT), FIELD(Constant, size, "size", FIELD_INT));

static const Schema piece_schema =
    SCHEMA(MatrixPiece, FIELD(MatrixPiece, to, "to", FIELD_RECORD, .schema = &view_schema),
           FIELD(MatrixPiece, from, "from", FIELD_RECORD, .schema = &operand_schema));

static const Schema matrix_schema =
    SCHEMA(Matrix, FIELD(Matrix, rows, "rows", FIELD_INT), FIELD(Matrix, columns, "columns", FIELD_INT),
           FIELD(Matrix, pieces, "placements", FIELD_LIST, .schema = &piece_schema),
           FIELD(Matrix, is_computed, "computed", FIELD_BOOL, .optional = true));

static const Schema group_schema =
    SCHEMA(Group, FIELD(Group, core, "core", FIELD_INT), FIELD(Group, matrix, "matrix", FIELD_INT),
           FIELD(Group, first_row, "first_row", FIELD_INT), FIELD(Group, rows, "rows", FIELD_INT),
           FIELD(Group, type, "type", FIELD_INT, .optional = true),
           FIELD(Group, ring.size, "ring", FIELD_INT, .optional = true),
           FIELD(Group, ring.first, "first_crossbar", FIELD_INT, .optional = true),
           FIELD(Group, global, "global", FIELD_INT, .optional = true));

static const Schema global_schema =
    SCHEMA(Global, FIELD(Global, kind, "kind", FIELD_CHOICE, .names = global_kind_names),
           FIELD(Global, size, "size", FIELD_INT), FIELD(Global, type, "type", FIELD_INT, .optional = true),
           FIELD(Global, address, "address", FIELD_INT, .optional = true),
           FIELD(Global, name, "name", FIELD_TEXT, .optional = true),
           FIELD(Global, layout, "layout", FIELD_RECORD, .schema = &view_schema, .optional = true),
           FIELD(Global, contents, "contents", FIELD_RECORD, .schema = &operand_schema, .optional = true),
           FIELD(Global, number, "number", FIELD_REAL, .optional = true),
           FIELD(Global, batch, "batch", FIELD_INT, .optional = true),
           FIELD(Global, state, "state", FIELD_INT, .optional = true));

static const Schema buffer_schema =
    SCHEMA(Buffer, FIELD(Buffer, core, "core", FIELD_INT), FIELD(Buffer, size, "size", FIELD_INT),
           FIELD(Buffer, type, "type", FIELD_INT, .optional = true),
           FIELD(Buffer, address, "address", FIELD_INT, .optional = true),
           FIELD(Buffer, state, "state", FIELD_INT, .optional = true));

static const Schema event_schema = SCHEMA(EventRegister, FIELD(EventRegister, core, "core", FIELD_INT),
                                          FIELD(EventRegister, number, "register", FIELD_INT));

#define LOOP_FIELD(member, name) \
    FIELD(Kernel, member, name, FIELD_VECTOR, .length_offset = offsetof(Kernel, loops), .optional = true)

static const Schema kernel_schema = SCHEMA(
    Kernel, FIELD(Kernel, op, "op", FIELD_CHOICE, .names = opcode_names),
    FIELD(Kernel, variant, "variant", FIELD_CHOICE, .names = variant_names, .optional = true),
    FIELD(Kernel, length, "length", FIELD_INT), FIELD(Kernel, stride, "stride", FIELD_INT, .optional = true),
    FIELD(Kernel, columns, "columns", FIELD_INT, .optional = true),
    FIELD(Kernel, rows, "rows", FIELD_INT, .optional = true),
    FIELD(Kernel, row_stride, "row_stride", FIELD_INT, .optional = true),
    FIELD(Kernel, indexed, "indexed", FIELD_INT, .optional = true), LOOP_FIELD(count, "loops"),
    LOOP_FIELD(loop_stride[0], "to"), LOOP_FIELD(loop_stride[1], "from"), LOOP_FIELD(loop_stride[2], "with"));

static const Schema call_schema = SCHEMA(
    Call, FIELD(Call, kernel, "kernel", FIELD_INT), FIELD(Call, layer, "layer", FIELD_INT),
    FIELD(Call, group, "group", FIELD_INT, .optional = true), VECTOR_FIELD(Call, value, "on", operands),
    FIELD(Call, offset, "at", FIELD_VECTOR, .length_offset = offsetof(Call, operands), .optional = true),
    FIELD(Call, event, "event", FIELD_INT, .optional = true),
    FIELD(Call, signaller, "from", FIELD_INT, .optional = true),
    FIELD(Call, lag, "lag", FIELD_INT, .optional = true));

const Schema pim_body_schema =
    SCHEMA(Pim, FIELD(Pim, types, "type", FIELD_LIST, .schema = &type_schema, .numbered = true),
           FIELD(Pim, layers, "layer", FIELD_LIST, .schema = &layer_schema, .numbered = true),
           FIELD(Pim, constants, "constant", FIELD_LIST, .schema = &constant_schema),
           FIELD(Pim, matrices, "matrix", FIELD_LIST, .schema = &matrix_schema, .numbered = true),
           FIELD(Pim, groups, "group", FIELD_LIST, .schema = &group_schema, .numbered = true),
           FIELD(Pim, states, "state_part", FIELD_LIST, .schema = &state_part_schema, .numbered = true),
           FIELD(Pim, globals, "global", FIELD_LIST, .schema = &global_schema, .numbered = true),
           FIELD(Pim, buffers, "buffer", FIELD_LIST, .schema = &buffer_schema, .numbered = true),
           FIELD(Pim, events, "event", FIELD_LIST, .schema = &event_schema, .numbered = true),
           FIELD(Pim, kernels, "kernel", FIELD_LIST, .schema = &kernel_schema, .numbered = true),
           FIELD(Pim, calls, "call", FIELD_LIST, .schema = &call_schema));

const Schema pim_schema =
    SCHEMA(Pim, FIELD(Pim, target, "target", FIELD_RECORD, .schema = &target_schema),
           FIELD(Pim, chip, "", FIELD_INLINE, .schema = &chip_schema), WHOLE_FIELD(Pim, pim_body_schema));

// Numbers the items of an array by first use, and gathers them in that order.
typedef struct {
    AnyArray *array;
    const char *old;
    size_t size;
    int *numbers; // plus one, so that 0 is "not yet used"
} Renumbering;

static Renumbering begin_renumbering(Arena *arena, void *array, size_t size) {
    AnyArray *items = array;
    Renumbering renumbering = {items, items->at, size, NEW(arena, int, items->count)};
    *items = (AnyArray){arena_alloc(arena, items->count, size), 0, items->count};
    return renumbering;
}

static inline int renumber(Renumbering *self, int old) {
    if (!self->numbers[old]) {
        memcpy(self->array->at + self->array->count * self->size, self->old + old * self->size, self->size);
        self->numbers[old] = ++self->array->count;
    }
    return self->numbers[old] - 1;
}

void pim_compact(Arena *arena, Pim *pim) {
    Renumbering buffers = begin_renumbering(arena, &pim->buffers, sizeof(Buffer));
    Renumbering kernels = begin_renumbering(arena, &pim->kernels, sizeof(Kernel));
    Renumbering groups = begin_renumbering(arena, &pim->groups, sizeof(Group));
    EACH (call, pim->calls) {
        call->kernel = renumber(&kernels, call->kernel);
        call->group = call_op(pim, call) == OP_MVMUL ? renumber(&groups, call->group) : 0;
        if (call_op(pim, call) == OP_MVWR)
            call->value[0] = renumber(&groups, call->value[0]);
        EACH_LOCAL (i, pim, call)
            call->value[i] = renumber(&buffers, call->value[i]);
    }
}

int group_crossbars(const Pim *pim, const Group *group) {
    return (int)ceil_div(pim->matrices.at[group->matrix].columns,
                         chip_columns(&pim->chip, pim->types.at[group->type].bits));
}

// How many of the view's elements lie from `first` up to `end`. Halving its longest axis soon leaves pieces
// that are wholly in or out.
static int64_t elements_between(View view, int64_t first, int64_t end) {
    int64_t least, greatest;
    view_span(&view, &least, &greatest);
    if (greatest < first || least >= end)
        return 0;
    if (least >= first && greatest < end)
        return VOLUME(view);
    int longest = 0;
    for (int axis = 0; axis < view.rank; axis++)
        if (llabs((view.size[axis] - 1LL) * view.stride[axis]) >
            llabs((view.size[longest] - 1LL) * view.stride[longest]))
            longest = axis;
    int half = view.size[longest] / 2;
    return elements_between(view_slice(view, longest, 0, half, 1), first, end) +
           elements_between(view_slice(view, longest, half, view.size[longest] - half, 1), first, end);
}

int group_zeros(const Pim *pim, const Group *group) {
    const Matrix *matrix = &pim->matrices.at[group->matrix];
    int64_t first = (int64_t)group->first_row * matrix->columns,
            size = (int64_t)group->rows * matrix->columns;
    int64_t zeros = matrix->is_computed ? 0 : size;
    EACH (piece, matrix->pieces)
        zeros -= elements_between(piece->to, first, first + size);
    return (int)MAX(zeros, 0);
}

static int memory_section(const Global *global) {
    return is_in_image(global) ? 0 : global->kind != GLOBAL_WEIGHTS ? 1 : 2;
}

Ints globals_in_memory_order(Arena *arena, const Pim *pim) {
    Ints order = {0};
    for (int section = 0; section <= 2; section++)
        for (int i = 0; i < pim->globals.count; i++)
            if (memory_section(&pim->globals.at[i]) == section)
                PUSH(arena, order, i);
    return order;
}
