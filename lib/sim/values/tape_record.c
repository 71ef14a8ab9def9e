// Follows a round with segments in place of values. A copy only passes a segment on. An operand that lies in
// several is first joined into one value.
#include "sim/values/tape.h"

#include "sim/values/memory.h"
#include "sim/values/segments.h"

// A memory of very many small segments is slow to keep, and is left to the machine.
enum { MOVES_PER_WRITE = 512, SPARE_MOVES = 1 << 24, MOST_OPERATIONS = 1 << 24 };

typedef struct {
    Arena *arena, *kept; // the second holds the tape
    const Host *host;
    const Program *program;
    Tape *tape;
    ARRAY(TapeValue) values;
    int operations;
    int store_depth; // of the last st, so that two of one element keep their order
    Segments *locals, global;
    AddressRange loaded, stored; // around the bytes of global memory that the host gave, and that st wrote
    int64_t local_bytes, spare_moves;
    bool has_failed;
} Recorder;

// Some elements of a value.
typedef struct {
    int value, offset;
} Elements;

// A range of one memory, whose elements have 1 << shift bytes.
typedef struct {
    Segments *memory;
    int start, end, shift;
} Location;

static inline int count_at(Location location) {
    return (location.end - location.start) >> location.shift;
}

static inline Location locate(Recorder *self, Segments *memory, int64_t limit, AddressRange bytes,
                              int width) {
    width = self->program->types.count ? width : element_width(self->program->bits);
    if (bytes.start < 0 || bytes.start >= bytes.end || bytes.end > limit ||
        (width != 1 && width != 2 && width != 4) || (bytes.start | bytes.end) & (width - 1)) {
        self->has_failed = true;
        return (Location){memory, 0, 1, 0};
    }
    return (Location){memory, (int)bytes.start, (int)bytes.end, width / 2};
}

static inline Location local(Recorder *self, const CoreCursor *core, AddressRange bytes, int width) {
    return locate(self, &self->locals[core->id], self->local_bytes, bytes, width);
}

static inline int depth_of(const Recorder *self, int value) {
    return self->values.at[value].depth;
}

static inline int new_value(Recorder *self, int size, int depth) {
    if (depth == self->tape->depths.count)
        PUSH(self->kept, self->tape->depths, (TapeOperations){0});
    return PUSH(self->arena, self->values, (TapeValue){.size = size, .depth = depth, .place = NO_PLACE});
}

static inline void record(Recorder *self, TapeOperation operation, Elements result, Elements first,
                          Elements second) {
    const Elements operands[TAPE_OPERANDS] = {result, first, second};
    for (int i = 0; i < TAPE_OPERANDS; i++) {
        operation.values[i] = operands[i].value;
        operation.places[i] = operands[i].offset;
    }
    self->values.at[first.value].readers++;
    self->values.at[second.value].readers++;
    TapeOperations *operations = &ITEM(self->tape->depths, depth_of(self, result.value));
    PUSH(self->kept, *operations, operation);
    self->has_failed |= ++self->operations > MOST_OPERATIONS;
}

static inline void write_at(Recorder *self, Location to, Elements elements) {
    Segment segment = {to.start, to.end, elements.value, (to.start >> to.shift) - elements.offset, to.shift};
    self->spare_moves += MOVES_PER_WRITE - segments_assign(self->arena, to.memory, segment);
    self->has_failed |= self->spare_moves < 0;
}

static inline Elements elements_in(const Segment *segment, int address) {
    return (Elements){segment->value, (address >> segment->shift) - segment->origin};
}

// Copies the segments from number `at` on into one value, which takes their place.
static Elements join(Recorder *self, Location from, int at) {
    int depth = 0;
    for (int i = at; i < from.memory->count && from.memory->at[i].start < from.end; i++)
        depth = MAX(depth, depth_of(self, from.memory->at[i].value));
    int joined = new_value(self, count_at(from), depth);
    for (int address = from.start, end; address < from.end; address = end, at++) {
        const Segment *segment = at < from.memory->count ? &from.memory->at[at] : NULL;
        if (!segment || segment->start > address || segment->shift != from.shift) {
            self->has_failed = true;
            return (Elements){0};
        }
        end = MIN(segment->end, from.end);
        int length = (end - address) >> from.shift;
        record(self, (TapeOperation){.op = OP_LMV, .results = length},
               (Elements){joined, (address - from.start) >> from.shift}, elements_in(segment, address),
               (Elements){0});
    }
    write_at(self, from, (Elements){joined, 0});
    return (Elements){joined, 0};
}

static inline Elements read_at(Recorder *self, Location from) {
    int at = segments_find(from.memory, from.start);
    const Segment *segment = at < from.memory->count ? &from.memory->at[at] : NULL;
    if (segment && segment->start <= from.start && segment->end >= from.end && segment->shift == from.shift)
        return elements_in(segment, from.start);
    return join(self, from, at);
}

// The next strided read is likely to be one element further on, so the last segment is joined whole.
static Elements read_strided(Recorder *self, Location from) {
    int last = segments_find(from.memory, from.end - 1);
    if (last < from.memory->count)
        from.end = MAX(from.end, from.memory->at[last].end & -(1 << from.shift));
    return read_at(self, from);
}

// See store_result in machine.c.
static inline int scaled_type(const Recorder *self, const CoreCursor *core, const Instruction *instruction) {
    int number = rounding_type(&core->scalars, instruction);
    const ValueType *type = program_type(self->program, number);
    return type && type->scale != 0 ? number : 0;
}

static inline void compute(Recorder *self, TapeOperation operation, Location to, Elements first,
                           Elements second) {
    operation.results = count_at(to);
    int depth = MAX(depth_of(self, first.value), depth_of(self, second.value)) + (operation.op == OP_MVMUL);
    Elements result = {new_value(self, operation.results, depth), 0};
    record(self, operation, result, first, second);
    write_at(self, to, result);
}

static inline void copy(Recorder *self, Location to, Elements from, int type) {
    if (type)
        compute(self, (TapeOperation){.op = OP_LMV, .type = type}, to, from, (Elements){0});
    else
        write_at(self, to, from);
}

static bool on_matrix(void *context, CoreCursor *core, const Instruction *instruction) {
    Recorder *self = context;
    const Scalars *scalars = &core->scalars;
    self->has_failed |= !has_widths(self->program, scalars);
    if (self->has_failed)
        return false;
    LocalOperands bytes = core_operands(core->program, scalars, instruction);
    Elements input = read_at(self, local(self, core, bytes.first, element_width(scalars->input_bits)));
    TapeOperation product = {.op = OP_MVMUL,
                             .flags = instruction->b != 0,
                             .type = scaled_type(self, core, instruction),
                             .argument = core->program->groups.at[instruction->c].matrix};
    compute(self, product, local(self, core, bytes.result, element_width(scalars->output_bits)), input,
            (Elements){0});
    return true;
}

static void on_vector(void *context, CoreCursor *core, const Instruction *instruction) {
    Recorder *self = context;
    const Scalars *scalars = &core->scalars;
    self->has_failed |= !has_widths(self->program, scalars);
    if (self->has_failed)
        return;
    LocalOperands bytes = vector_operands(scalars, instruction);
    int traits = opcode_traits[instruction->op], width = element_width(scalars->input_bits);
    int32_t rs2 = scalars->registers[instruction->a];
    Location from = local(self, core, bytes.first, width),
             to = local(self, core, bytes.result, result_width(scalars, instruction));
    Elements first = traits & STRIDED ? read_strided(self, from) : read_at(self, from), second = {0};
    if (traits & STRIDED && rs2 < 0) // a negative stride starts at the end of its range
        first.offset += count_at(from) - 1;
    if (traits & TWO_SOURCES)
        second = read_at(self, local(self, core, bytes.second, width));
    int type = scaled_type(self, core, instruction);
    if (instruction->op == OP_VRSU && rs2 == INT32_MAX) // no bound
        copy(self, to, first, type);
    else
        compute(self,
                (TapeOperation){instruction->op, instruction->flags, .type = type, .length = instruction->d,
                                .argument = rs2},
                to, first, second);
}

// An ld or st of the host's part of global memory.
static TapeOperation exchange(const Recorder *self, Opcode op, Location global) {
    return (TapeOperation){op, element_spacing(self->program, 1 << global.shift), .length = count_at(global),
                           .argument = global.start / element_width(self->program->bits)};
}

static void load(Recorder *self, Location to, Location from, int type) {
    AddressRange bytes = {from.start, from.end};
    if (ranges_overlap(bytes, self->stored)) {
        copy(self, to, read_at(self, from), type);
        return;
    }
    widen_range(&self->loaded, bytes);
    TapeOperation operation = exchange(self, OP_LD, from);
    operation.type = type;
    compute(self, operation, to, (Elements){0}, (Elements){0});
}

static void store(Recorder *self, Location to, Elements from) {
    AddressRange bytes = {to.start, to.end};
    self->has_failed |= ranges_overlap(bytes, self->loaded);
    widen_range(&self->stored, bytes);
    write_at(self, to, from);
    TapeOperation operation = exchange(self, OP_ST, to);
    self->store_depth = MAX(self->store_depth, depth_of(self, from.value));
    int region = host_region_after(self->host, operation.argument);
    if (region < self->host->regions.count &&
        self->host->regions.at[region].first <
            operation.argument + (int64_t)operation.length * operation.flags)
        record(self, operation, (Elements){new_value(self, 0, self->store_depth), 0}, from, (Elements){0});
}

static void on_move(void *context, CoreCursor *core, const Instruction *instruction) {
    Recorder *self = context;
    if (self->has_failed)
        return;
    LocalOperands bytes = operands_of(&core->scalars, instruction, 0, 0);
    int width = instruction->flags;
    if (instruction->op == OP_LMV) {
        Elements from = read_at(self, local(self, core, bytes.first, width));
        write_at(self, local(self, core, bytes.result, width), from);
    } else if (instruction->op == OP_LLDI) {
        compute(self, (TapeOperation){.op = OP_LLDI, .argument = instruction->a},
                local(self, core, bytes.result, width), (Elements){0}, (Elements){0});
    } else {
        Location global = locate(self, &self->global, MIN(self->program->memory_size, SEGMENT_LIMIT),
                                 global_operand(&core->scalars, instruction), width);
        if (instruction->op == OP_LD)
            load(self, local(self, core, bytes.result, width), global, scaled_type(self, core, instruction));
        else
            store(self, global, read_at(self, local(self, core, bytes.first, width)));
    }
}

static void on_message(void *context, CoreCursor *sender, CoreCursor *receiver) {
    Recorder *self = context;
    const Instruction *send = next_instruction(sender), *recv = next_instruction(receiver);
    self->has_failed |= self->program->types.count && send->flags != recv->flags;
    if (self->has_failed)
        return;
    Elements sent = read_at(self, local(self, sender, message_operand(&sender->scalars, send), send->flags));
    write_at(self, local(self, receiver, message_operand(&receiver->scalars, recv), recv->flags), sent);
}

static void give_up(void *context, CoreCursor *core, const Instruction *instruction) {
    (void)core;
    (void)instruction;
    ((Recorder *)context)->has_failed = true;
}

Tape *tape_record(Arena *arena, const Host *host) {
    static const InstructionHandlers handlers = {.matrix = on_matrix,
                                                 .write = give_up,
                                                 .vector = on_vector,
                                                 .move = on_move,
                                                 .message = on_message,
                                                 .load_scalar = give_up};
    const Program *program = host->program;
    if (program->delay || program->states.count || program_writes_crossbars(program))
        return NULL;
    Arena *scratch = arena_new(arena), *kept = arena_new(arena);
    Recorder self = {.arena = scratch,
                     .kept = kept,
                     .tape = NEW(kept, Tape, 1),
                     .host = host,
                     .program = program,
                     .locals = NEW(scratch, Segments, program->cores.count),
                     .local_bytes = MIN(program->chip->local_bytes, SEGMENT_LIMIT),
                     .spare_moves = SPARE_MOVES};
    new_value(&self, 0, 0); // NO_TAPE_VALUE
    Sequencer sequencer = sequencer_new(scratch, program, &handlers, &self);
    sequencer_start(&sequencer, 1);
    sequencer_run(&sequencer);
    for (int id = 0; id < program->cores.count; id++)
        self.has_failed |= sequencer.cores[id].blocked;
    bool is_whole =
        !self.has_failed && tape_arrange(kept, self.tape, self.values.at, program->matrices.count);
    arena_free(scratch);
    if (!is_whole)
        arena_free(kept);
    return is_whole ? self.tape : NULL;
}
