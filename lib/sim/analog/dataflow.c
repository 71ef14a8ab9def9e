// Beside each element of memory lies a tag that says where it came from. Transfers copy tags, and each
// computing instruction is numbered by its layer, its operation and the numbers of its operands, as in value
// numbering.
#include "sim/analog/dataflow.h"

#include "base/intern.h"
#include "sim/analog/coding.h"

#include <float.h>
#include <math.h>

// Past this many values, a layer's further results share one for each operation. An unrolled recurrence would
// otherwise have new ones in every step.
enum { MAX_LAYER_VALUES = 256 };

// A positive tag is the index of a TracedResult, and tag -1 - i is element i of the memory image.
enum { TAG_FILL, TAG_INPUT };

// The kinds of instruction that read a result.
enum { READ_BY_RELU = 1, READ_BY_EXP = 2, READ_BY_SIGMOID = 4, READ_IN_FULL = 8 };

typedef struct {
    int layer, operation;
    int value;
    int term;  // of a sum or maximum of like terms, their value; otherwise `value`
    int terms; // how many such a sum has; otherwise 1
    int readers;
    bool is_product; // or a sum of products
    bool is_rounded;
} TracedResult;

typedef struct {
    Arena *arena;
    const Program *program;
    Ints *locals, global; // tags
    Ints message;         // of the send that the next recv takes
    ARRAY(TracedResult) results;
    int **result_at; // by core and instruction
    Interner values;
    int *layer_values; // how many, by layer plus one
} FlowTracer;

// The tags of some bytes. The memory grows to hold them, which invalidates earlier pointers into it.
static int *tags_of(FlowTracer *tracer, Ints *memory, AddressRange bytes) {
    int width = element_width(tracer->program->bits);
    int64_t missing = bytes.end / width + 1 - memory->count;
    if (missing > 0) {
        RESERVE(tracer->arena, *memory, missing);
        memset(memory->at + memory->count, 0, missing * sizeof(int));
        memory->count += (int)missing;
    }
    return memory->at + bytes.start / width;
}

static size_t elements_in(const FlowTracer *tracer, AddressRange bytes) {
    return (bytes.end - bytes.start) / element_width(tracer->program->bits);
}

static void fill_tags(int *tags, size_t count, int tag) {
    for (size_t i = 0; i < count; i++)
        tags[i] = tag;
}

static void mark_read(FlowTracer *tracer, const int *tags, size_t count, int reader) {
    int last = TAG_FILL;
    for (size_t i = 0; i < count; i++)
        if (tags[i] != last && (last = tags[i]) > 0)
            tracer->results.at[last].readers |= reader;
}

static int reader_kind(const Instruction *instruction) {
    Variant variant = instruction_variant(instruction);
    if (instruction->op == OP_VSIGM || variant == VARIANT_TANH || variant == VARIANT_ERF)
        return READ_BY_SIGMOID;
    return instruction->op == OP_VRELU ? READ_BY_RELU : variant == VARIANT_EXP ? READ_BY_EXP : READ_IN_FULL;
}

// What numbering needs to know of one operand.
typedef struct {
    const TracedResult *source; // NULL for a constant
    bool is_scalar;             // a constant that is the same in all elements
    float scalar;
} TracedOperand;

static TracedOperand operand_of(const FlowTracer *tracer, const int *tags, size_t count) {
    TracedOperand operand = {.is_scalar = true};
    for (size_t i = 0; i < count; i++) {
        if (tags[i] > 0)
            return (TracedOperand){&tracer->results.at[tags[i]], false, 0};
        float constant = tags[i] == TAG_FILL ? 0 : tracer->program->image[-1 - tags[i]];
        operand.is_scalar &= !i || constant == operand.scalar;
        operand.scalar = constant;
    }
    return operand;
}

// Some results need no rounding, because they fit the codes that their operands have. Selections and
// comparisons make no new numbers, and arithmetic with one constant only changes the step or the zero of the
// codes.
static bool needs_rounding(const Instruction *instruction, TracedOperand a, TracedOperand b) {
    Variant variant = instruction_variant(instruction);
    switch (instruction->op) {
    case OP_VVMAX:
    case OP_VRELU:
    case OP_VRSU:
    case OP_VRSL:
        return false;
    case OP_VTANH:
        return variant != VARIANT_ROUND && variant != VARIANT_FLOOR;
    case OP_VVMUL:
        return variant != VARIANT_SELECT && !b.is_scalar && (variant == VARIANT_DIVIDE || !a.is_scalar);
    case OP_VVADD:
    case OP_VVSUB:
        return !a.is_scalar && !b.is_scalar;
    default:
        return true;
    }
}

// The fields of a value's key that stand for one operand.
typedef struct {
    int layer, identity;
} OperandKey;

// A value of another layer is known only by its operation, or the variants that blocks and padding make of
// each value would multiply from layer to layer.
static OperandKey operand_key(TracedOperand operand, int layer, bool by_scalar) {
    OperandKey key = {INT_MIN, 0};
    const TracedResult *source = operand.source;
    if (!source && operand.is_scalar && by_scalar)
        memcpy(&key.identity, &operand.scalar, sizeof key.identity);
    else if (source)
        key = (OperandKey){source->layer, source->layer == layer ? source->value : source->operation};
    return key;
}

static int number_value(FlowTracer *tracer, const TracedResult *result, OperandKey a, OperandKey b) {
    int key[] = {result->layer, result->operation, a.layer, a.identity, b.layer, b.identity};
    int count = tracer->values.count, *in_layer = &tracer->layer_values[result->layer + 1];
    bool is_full = *in_layer >= MAX_LAYER_VALUES && intern_find(&tracer->values, key, sizeof key) < 0;
    int value = intern(&tracer->values, key, is_full ? 2 * sizeof(int) : sizeof key);
    *in_layer += value == count;
    return value;
}

// Whether a sum in this layer goes on from the operand's terms. It does from a product of any layer, because
// a sum of products takes the name of the layer that is fused with it.
static bool continues(TracedOperand operand, int layer) {
    return operand.source->layer == layer || operand.source->is_product;
}

static OperandKey term_key(FlowTracer *tracer, TracedOperand operand, int layer) {
    if (continues(operand, layer))
        return (OperandKey){layer, operand.source->term};
    OperandKey key = operand_key(operand, layer, false);
    return (OperandKey){layer,
                        intern(&tracer->values, (int[]){key.layer, key.identity, layer}, 3 * sizeof(int))};
}

static int terms_in(TracedOperand operand, int layer) {
    if (!operand.source)
        return 0;
    return continues(operand, layer) ? operand.source->terms : 1;
}

// Partial sums of like products are one value, however many terms each has and wherever the bias comes in.
// Other sums, such as a pool's, grow with their terms, and the step of the whole would swallow the first few.
// They are a new value each time the terms double. Returns whether the result is a sum or a maximum of like
// terms.
static bool number_reduction(FlowTracer *tracer, TracedResult *result, TracedOperand a, TracedOperand b) {
    if (!a.source)
        return b.source && number_reduction(tracer, result, b, a);
    OperandKey term = term_key(tracer, a, result->layer);
    bool is_product = a.source->is_product;
    bool is_like_term = b.source && term_key(tracer, b, result->layer).identity == term.identity;
    bool is_bias = !b.source && is_product, is_zero = b.is_scalar && !b.scalar;
    if (!is_like_term && !is_bias && !is_zero)
        return false;
    result->terms = (int)MIN((int64_t)terms_in(a, result->layer) + terms_in(b, result->layer), INT_MAX);
    int doublings = result->is_rounded && !is_product ? ilogb(2.0 * result->terms - 1) : 0;
    result->value = number_value(tracer, result, term, (OperandKey){INT_MAX, doublings});
    result->term = term.identity;
    result->is_product = is_product;
    return true;
}

static TracedResult number_result(FlowTracer *tracer, const Execution *execution, TracedOperand a,
                                  TracedOperand b) {
    const Instruction *instruction = execution->instruction;
    Variant variant = instruction_variant(instruction);
    int op = instruction->op,
        layer = program_layer_at(&tracer->program->cores.at[execution->core], execution->index);
    TracedResult result = {.layer = layer,
                           .operation = op * VARIANT_COUNT + (int)variant,
                           .terms = 1,
                           .is_product = op == OP_MVMUL,
                           .is_rounded = needs_rounding(instruction, a, b) ||
                                         (has_output_width(op) && scalars_at(execution)->input_bits >
                                                                      scalars_at(execution)->output_bits)};
    if ((op == OP_VVADD || (op == OP_VVMAX && variant == VARIANT_NONE)) &&
        number_reduction(tracer, &result, a, b))
        return result;
    // With one element, any constant looks like a scalar, even a bias. Its number then stays out of the key.
    OperandKey first = operand_key(a, layer, instruction->d > 1),
               second = operand_key(b, layer, instruction->d > 1);
    if (op == OP_MVMUL) // only a recurrence's products of its own results are kept apart
        first = (OperandKey){a.source && a.source->layer == layer, 0};
    result.term = result.value = number_value(tracer, &result, first, second);
    return result;
}

static void trace_computation(FlowTracer *tracer, const Execution *execution, const LocalOperands *operands) {
    Ints *local = &tracer->locals[execution->core];
    const AddressRange ranges[] = {operands->first, operands->second};
    TracedOperand traced[2];
    for (int i = 0; i < 2; i++) {
        const int *tags = tags_of(tracer, local, ranges[i]);
        size_t count = elements_in(tracer, ranges[i]);
        mark_read(tracer, tags, count, reader_kind(execution->instruction));
        traced[i] = operand_of(tracer, tags, count);
    }
    TracedResult result = number_result(tracer, execution, traced[0], traced[1]);
    int tag = tracer->result_at[execution->core][execution->index] =
        PUSH(tracer->arena, tracer->results, result);
    fill_tags(tags_of(tracer, local, operands->result), elements_in(tracer, operands->result), tag);
}

// Copies the tags into `message`, so that the source and the result may overlap.
static void take_tags(FlowTracer *tracer, Ints *memory, AddressRange bytes, size_t count, ptrdiff_t stride) {
    const int *tags = tags_of(tracer, memory, bytes) + (stride < 0 ? elements_in(tracer, bytes) - 1 : 0);
    RESERVE(tracer->arena, tracer->message, count);
    if (stride == 1)
        memcpy(tracer->message.at, tags, count * sizeof(int));
    else
        for (size_t i = 0; i < count; i++)
            tracer->message.at[i] = tags[(ptrdiff_t)i * stride];
}

static void put_tags(FlowTracer *tracer, Ints *memory, AddressRange bytes) {
    memcpy(tags_of(tracer, memory, bytes), tracer->message.at, elements_in(tracer, bytes) * sizeof(int));
}

// NOLINTNEXTLINE(readability-non-const-parameter): other hooks change the result
static void trace_instruction(void *context, const Execution *execution, float *result, size_t elements) {
    (void)result;
    FlowTracer *tracer = context;
    const Instruction *instruction = execution->instruction;
    if (!elements)
        return;
    const Scalars *scalars = scalars_at(execution);
    const ArrayGroup *group =
        unit_of(instruction->op) == UNIT_MATRIX ? group_at(execution) : &(ArrayGroup){0};
    LocalOperands operands = operands_of(scalars, instruction, group->rows, group->columns);
    Ints *local = &tracer->locals[execution->core];
    if (instruction->op == OP_MVWR) {
        mark_read(tracer, tags_of(tracer, local, operands.first), elements_in(tracer, operands.first),
                  READ_IN_FULL);
        return;
    }
    size_t tags = elements_in(
        tracer, instruction->op == OP_ST || instruction->op == OP_SEND ? operands.first : operands.result);
    // In a program with types, each byte has a tag. Wider elements are never of a fixed type, so where they
    // came from does not matter.
    if (instruction->op == OP_VMV && tags != elements) {
        fill_tags(tags_of(tracer, local, operands.result), tags, TAG_INPUT);
        return;
    }
    elements = tags;
    switch (instruction->op) {
    case OP_LD:
        if (kept_weights_of(execution->machine->host->kept_weights, tracer->program, scalars, instruction))
            break; // only an mvwr reads them
        take_tags(tracer, &tracer->global, global_operand(scalars, instruction), elements, 1);
        put_tags(tracer, local, operands.result);
        break;
    case OP_ST:
        take_tags(tracer, local, operands.first, elements, 1);
        mark_read(tracer, tracer->message.at, elements, READ_IN_FULL);
        put_tags(tracer, &tracer->global, global_operand(scalars, instruction));
        break;
    case OP_LLDI:
        fill_tags(tags_of(tracer, local, operands.result), elements, TAG_FILL);
        break;
    case OP_LMV:
    case OP_VMV:
        take_tags(tracer, local, operands.first, elements,
                  instruction->op == OP_VMV ? scalars->registers[instruction->a] : 1);
        put_tags(tracer, local, operands.result);
        break;
    case OP_SEND:
        take_tags(tracer, local, operands.first, elements, 1);
        break;
    case OP_RECV:
        put_tags(tracer, local, operands.result);
        break;
    default:
        trace_computation(tracer, execution, &operands);
    }
}

static void skip_product(void *context, const Execution *execution, float *out, const float *in) {
    (void)context, (void)in;
    memset(out, 0, group_at(execution)->columns * sizeof(float));
}

static void tag_global_memory(FlowTracer *tracer) {
    const Program *program = tracer->program;
    int64_t width = element_width(program->bits);
    int *tags = tags_of(tracer, &tracer->global, (AddressRange){0, program->image_elements * width});
    for (int i = 0; i < program->image_elements; i++)
        tags[i] = -1 - i;
    EACH (input, program->inputs) {
        int64_t least, greatest;
        View view = program_image_view(program, input);
        view_span(&view, &least, &greatest);
        AddressRange bytes = {input->address, input->address + (greatest + 1) * width};
        fill_tags(tags_of(tracer, &tracer->global, bytes), greatest + 1, TAG_INPUT);
    }
}

static void tag_states(FlowTracer *tracer) {
    EACH (home, tracer->program->states) {
        AddressRange bytes = address_range(home->address, state_bytes(tracer->program, home));
        Ints *memory = home->core == GLOBAL_MEMORY ? &tracer->global : &tracer->locals[home->core];
        fill_tags(tags_of(tracer, memory, bytes), elements_in(tracer, bytes), TAG_INPUT);
    }
}

// exp and the sigmoids are flat, to within half a step, from (bits + 1) ln 2 on.
static Interval relevant_to(int readers, int bits) {
    float flat = (float)((bits + 1) * M_LN2);
    if (!readers || readers & READ_IN_FULL)
        return (Interval){-FLT_MAX, FLT_MAX};
    return (Interval){readers == READ_BY_RELU ? 0 : -flat, readers == READ_BY_SIGMOID ? flat : FLT_MAX};
}

typedef struct {
    Arena *arena;
    const FlowTracer *tracer;
    Dataflow dataflow;
    Interner values, uses;
} RoleAssigner;

static int value_of(RoleAssigner *assigner, const int key[3], RoundedValue value) {
    int number = intern(&assigner->values, key, 3 * sizeof *key);
    if (number == assigner->dataflow.values.count)
        PUSH(assigner->arena, assigner->dataflow.values, value);
    return number;
}

#define TYPE_KEY(type) ((const int[]){-1, (type), 0})

static int value_of_type(const RoleAssigner *assigner, int type) {
    return MAX(intern_find(&assigner->values, TYPE_KEY(type), 3 * sizeof(int)), NO_RANGE);
}

static int find_value(RoleAssigner *assigner, int core, int index, const Scalars *scalars) {
    const Program *program = assigner->tracer->program;
    const Instruction *instruction = &program->cores.at[core].code[index];
    Variant variant = instruction_variant(instruction);
    const char *name = variant != VARIANT_NONE ? variant_names[variant] : opcode_names[instruction->op];
    int number = rounding_type(scalars, instruction),
        bits = MIN(program_type_bits(program, number), MAX_CODE_BITS);
    const ValueType *type = program_type(program, number);
    if (type && is_integer_type(type) && type->scale == 0)
        return value_of(
            assigner, TYPE_KEY(number),
            (RoundedValue){
                program_layer_at(&program->cores.at[core], index), name, bits, true, {-FLT_MAX, FLT_MAX}});
    if (program->types.count && (!type || type->kind != KIND_FIXED))
        return NO_RANGE;
    const TracedResult *result = &assigner->tracer->results.at[assigner->tracer->result_at[core][index]];
    if (!result->is_rounded)
        return NO_RANGE;
    Interval relevant = relevant_to(result->readers, bits);
    return value_of(assigner,
                    (int[]){result->value, (int)MAX(relevant.low, SHRT_MIN), relevant.high < FLT_MAX},
                    (RoundedValue){result->layer, name, bits, false, relevant});
}

static void assign_core_roles(RoleAssigner *assigner, int id) {
    const Program *program = assigner->tracer->program;
    const CoreProgram *core = &program->cores.at[id];
    Dataflow *dataflow = &assigner->dataflow;
    dataflow->roles[id] = NEW(assigner->arena, InstructionRole, core->length);
    Scalars scalars = {0};
    for (int i = 0; i < core->length; i++) {
        const Instruction *instruction = &core->code[i];
        InstructionRole *role = &dataflow->roles[id][i];
        if (instruction->op == OP_SETBW)
            scalars_execute(&scalars, instruction);
        role->value =
            unit_of(instruction->op) == UNIT_SCALAR ? NO_RANGE : find_value(assigner, id, i, &scalars);
        if (instruction->op != OP_MVMUL)
            continue;
        const ArrayGroup *group = &core->groups.at[instruction->c];
        MatrixUse use = {.layer = program_layer_at(core, i),
                         .matrix = group->matrix,
                         .weight_type = group->type,
                         .input_type = program->types.count ? scalars.input_type : 0,
                         .has_computed_weights = group->is_computed};
        if ((role->use = intern(&assigner->uses, &use, offsetof(MatrixUse, input_value))) ==
            dataflow->uses.count)
            PUSH(assigner->arena, dataflow->uses, use);
        role->product = ITEM(dataflow->uses, role->use).products++;
    }
}

static Dataflow assign_roles(Arena *arena, const FlowTracer *tracer) {
    int cores = tracer->program->cores.count;
    RoleAssigner assigner = {arena,
                             tracer,
                             {.roles = NEW(arena, InstructionRole *, cores)},
                             {.arena = tracer->arena},
                             {.arena = tracer->arena}};
    for (int id = 0; id < cores; id++)
        assign_core_roles(&assigner, id);
    EACH (use, assigner.dataflow.uses) {
        use->input_value = value_of_type(&assigner, use->input_type);
        use->weight_value = value_of_type(&assigner, use->weight_type);
    }
    return assigner.dataflow;
}

static void trace_round(FlowTracer *tracer, Evaluator *evaluator) {
    const Program *program = tracer->program;
    for (int id = 0; id < program->cores.count; id++)
        tracer->result_at[id] = NEW(tracer->arena, int, program->cores.at[id].length);
    for (int tag = TAG_FILL; tag <= TAG_INPUT; tag++)
        PUSH(tracer->arena, tracer->results, (TracedResult){.layer = NO_LAYER - 1});
    tag_global_memory(tracer);
    tag_states(tracer);
    // Only an sld can make an address depend on a product.
    Hooks hooks = {evaluator->dry_run && !evaluator->dry_run->loads_indices ? skip_product : NULL,
                   trace_instruction, tracer};
    evaluator_run(tracer->arena, evaluator, 1, hooks, (DumpRanges){0});
}

Dataflow dataflow_trace(Arena *arena, Evaluator *evaluator) {
    const Program *program = evaluator->program;
    Arena *scratch = arena_new(arena);
    FlowTracer tracer = {.arena = scratch,
                         .program = program,
                         .locals = NEW(scratch, Ints, program->cores.count),
                         .result_at = NEW(scratch, int *, program->cores.count),
                         .values = {.arena = scratch},
                         .layer_values = NEW(scratch, int, program->layers.count + 1)};
    bool needs_trace = !program->types.count;
    EACH (type, program->types)
        needs_trace |= type->kind == KIND_FIXED;
    if (needs_trace)
        trace_round(&tracer, evaluator);
    Dataflow dataflow = assign_roles(arena, &tracer);
    arena_free(scratch);
    return dataflow;
}
