// Follows each core's program with segments in place of numbers. A copy only passes a segment on. An operand
// that lies in several is first joined into one value. What comes from outside the core is a value that
// tape_link.c completes, so the cores can be taken one by one, and all that this step needs stays in the
// cache.
#include "sim/values/recording.h"

typedef struct {
    Recording *recording;
    const Program *program;
    const CoreProgram *core;
    bool has_scales; // some type has one
    int64_t covered; // the bytes of `memory` that there is room for
    Scalars scalars;
    Segments memory;
    ARRAY(Instruction) exchanges; // of all cores so far
} Follower;

__attribute__((noinline)) Elements join_segments(Recording *self, Segments *memory, Location from) {
    TapeAction action = {VALUE_JOINED, .length = count_at(from)};
    Elements first_piece = as_argument(self->pieces.count);
    for (Location part = from; part.end > from.start; part.end = part.start) {
        unsigned start = segment_start(memory, part.end - 1);
        part.start = MAX(start, from.start);
        Piece piece = {elements_in(memory->by_start.at[start], part.start, from.shift), count_at(part)};
        if (piece.from.value == NO_TAPE_VALUE || part.start & ((1U << from.shift) - 1))
            self->has_failed = true;
        PUSH(self->arena, self->pieces, piece);
    }
    Elements joined = {add_value(self, action, (Elements){0}, first_piece), 0};
    segments_assign(memory, from, joined);
    return joined;
}

// The slow path of `local`.
static __attribute__((noinline)) bool extend(Follower *self, AddressRange bytes, int width) {
    Recording *recording = self->recording;
    bool is_valid = is_location(bytes, width, recording->local_bytes);
    segments_cover(recording->arena, &self->memory, is_valid ? bytes.end : 1);
    self->covered = MIN(self->memory.pages.count * SEGMENT_PAGE - 1, recording->local_bytes);
    recording->has_failed |= !is_valid;
    return is_valid;
}

static inline Location local(Follower *self, AddressRange bytes, int width) {
    if (__builtin_expect(is_location(bytes, width, self->covered), true) || extend(self, bytes, width))
        return location_of(bytes, width);
    return (Location){0, 1, 0};
}

static inline Elements read_local(Follower *self, AddressRange bytes, int width) {
    return read_at(self->recording, &self->memory, local(self, bytes, width));
}

// The next strided read is likely to be one element further on, so the last segment is joined whole.
static Elements read_strided(Follower *self, AddressRange bytes, int width, int32_t stride) {
    Location from = local(self, bytes, width), whole = from;
    if (segment_start(&self->memory, from.end - 1) > from.start) {
        unsigned end = segment_end(&self->memory, from.end - 1, self->covered);
        whole.end = MAX(from.end, end & -(1U << from.shift));
    }
    Elements elements = read_at(self->recording, &self->memory, whole);
    elements.offset += stride < 0 ? count_at(from) - 1 : 0; // it then starts at the end of its range
    return elements;
}

// See store_result in slots.h.
static inline uint16_t scaled_type(const Follower *self, const Instruction *instruction) {
    if (!self->has_scales)
        return 0;
    int number = rounding_type(&self->scalars, instruction);
    const ValueType *type = program_type(self->program, number);
    return type && type->scale != 0 ? (uint16_t)number : 0;
}

static inline Elements compute(Follower *self, TapeAction action, Location to, Elements first,
                               Elements second) {
    Elements result = {add_value(self->recording, action, first, second), 0};
    segments_assign(&self->memory, to, result);
    return result;
}

static inline void follow_product(Follower *self, const Instruction *instruction) {
    const Scalars *scalars = &self->scalars;
    LocalOperands bytes = core_operands(self->core, scalars, instruction);
    Elements input = read_local(self, bytes.first, element_width(scalars->input_bits));
    Location to = local(self, bytes.result, element_width(scalars->output_bits));
    TapeAction action = {OP_MVMUL, instruction->b != 0, scaled_type(self, instruction), count_at(to)};
    compute(self, action, to, input, as_argument(self->core->groups.at[instruction->c].matrix));
}

static inline void follow_vector(Follower *self, const Instruction *instruction) {
    const Scalars *scalars = &self->scalars;
    LocalOperands bytes = vector_operands(scalars, instruction);
    int traits = opcode_traits[instruction->op], width = element_width(scalars->input_bits);
    TapeAction action = {instruction->op, instruction->flags, scaled_type(self, instruction), instruction->d};
    int32_t rs2 = scalars->registers[instruction->a];
    Elements first =
        traits & STRIDED ? read_strided(self, bytes.first, width, rs2) : read_local(self, bytes.first, width);
    Elements second = traits & TWO_SOURCES ? read_local(self, bytes.second, width) : as_argument(rs2);
    Location to =
        local(self, bytes.result, traits & OUTPUT_WIDTH ? element_width(scalars->output_bits) : width);
    if (action.op == OP_VRSU && rs2 == INT32_MAX) // no bound
        action.op = OP_LMV;
    if (action.op == OP_LMV && !action.type)
        segments_assign(&self->memory, to, first);
    else
        compute(self, action, to, first, second);
}

static inline void follow_local(Follower *self, const Instruction *instruction) {
    LocalOperands bytes = operands_of(&self->scalars, instruction, 0, 0);
    int width = moved_width(self->program, instruction);
    Location to = local(self, bytes.result, width);
    if (instruction->op == OP_LMV)
        segments_assign(&self->memory, to, read_local(self, bytes.first, width));
    else
        compute(self, (TapeAction){OP_LLDI, .length = count_at(to)}, to, (Elements){0},
                as_argument(instruction->a));
}

// `bytes` are those of local memory, which an ld or recv writes, and an st or send reads.
static inline void follow_exchange(Follower *self, Instruction exchange, AddressRange bytes, bool writes) {
    Location location = local(self, bytes, moved_width(self->program, &exchange));
    Elements elements = writes ? compute(self, (TapeAction){VALUE_ALIAS, .length = count_at(location)},
                                         location, (Elements){0}, (Elements){0})
                               : read_at(self->recording, &self->memory, location);
    exchange.b = elements.value;
    exchange.c = elements.offset;
    PUSH(self->recording->arena, self->exchanges, exchange);
}

static void follow_global(Follower *self, const Instruction *instruction) {
    LocalOperands bytes = operands_of(&self->scalars, instruction, 0, 0);
    int64_t address = global_operand(&self->scalars, instruction).start;
    Instruction exchange = *instruction;
    exchange.a = address > INT32_MAX ? -1 : (int32_t)MAX(address, -1);
    bool loads = instruction->op == OP_LD;
    follow_exchange(self, exchange, loads ? bytes.result : bytes.first, loads);
    if (loads)
        LAST(self->recording->values).action.type = scaled_type(self, instruction);
}

static inline void follow(Follower *self, const Instruction *instruction) {
    Recording *recording = self->recording;
    switch (opcode_forms[instruction->op]) {
    case FORM_MVMUL:
    case FORM_VECTOR:
        if (!has_widths(self->program, &self->scalars))
            recording->has_failed = true;
        else if (instruction->op == OP_MVMUL)
            follow_product(self, instruction);
        else
            follow_vector(self, instruction);
        break;
    case FORM_LOCAL:
        follow_local(self, instruction);
        break;
    case FORM_GLOBAL:
        follow_global(self, instruction);
        break;
    case FORM_MESSAGE:
        follow_exchange(self, *instruction, message_operand(&self->scalars, instruction),
                        instruction->op == OP_RECV);
        break;
    case FORM_WAIT:
    case FORM_SYNC:
        PUSH(recording->arena, self->exchanges, *instruction);
        break;
    case FORM_SLD:
    case FORM_MVWR:
        recording->has_failed = true;
        break;
    default:
        scalars_execute(&self->scalars, instruction);
    }
}

static __attribute__((flatten)) void follow_core(Follower *self, const CoreProgram *core) {
    self->core = core;
    self->scalars = (Scalars){0};
    self->covered = self->memory.pages.count = 0;
    for (const Instruction *at = core->code, *end = at ? at + core->length : NULL; at != end; at++) {
        prefetch_ahead(at, 1024);
        if (at->op == OP_SLDI || at->op == OP_SETBW)
            scalars_execute(&self->scalars, at);
        else
            follow(self, at);
    }
}

void tape_follow(Recording *self) {
    const Program *program = self->program;
    Follower follower = {self, .program = program};
    EACH (type, program->types)
        follower.has_scales |= type->scale != 0;
    // Room that is never touched costs nothing, while growing would copy.
    RESERVE(self->arena, self->values, program_length(program));
    RESERVE(self->arena, self->pieces, program_length(program) + 1);
    RESERVE(self->arena, follower.exchanges, program_length(program) + 1);
    add_value(self, (TapeAction){OP_LLDI, .length = 0}, (Elements){0}, (Elements){0}); // NO_TAPE_VALUE
    self->first_values = NEW(self->arena, int, program->cores.count + 1);
    for (int id = 0; id < program->cores.count; id++) {
        int known = follower.exchanges.count;
        self->first_values[id] = self->values.count;
        if (!self->has_failed)
            follow_core(&follower, &program->cores.at[id]);
        PUSH(self->arena, self->exchanges.cores, (CoreProgram){.length = follower.exchanges.count - known});
    }
    self->first_values[program->cores.count] = self->values.count;
    const Instruction *code = follower.exchanges.at;
    EACH (core, self->exchanges.cores) {
        core->code = code;
        code += core->length;
    }
}
