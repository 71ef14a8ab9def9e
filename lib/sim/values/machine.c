// The interpreter: bounds, transfers and the order in which cores run. Arithmetic is in vector.c.
#include "sim/values/machine.h"

#include "base/number.h"
#include "chip/network.h"
#include "sim/deadlock.h"
#include "sim/progress.h"
#include "sim/values/pages.h"
#include "sim/values/vector.h"

#include <math.h>

static void store_reserve(const Machine *machine, Store *store, int64_t elements) {
    int64_t capacity = MIN(MAX(elements, 2 * store->capacity), store->limit);
    if (machine->lanes) {
        // Only pages that are touched take memory. Earlier blocks stay, and add up to less than the last.
        float *slots = floats_aligned(machine->arena, capacity * machine->lanes);
        if (store->used)
            memcpy(slots, store->slots, store->used * machine->lanes * sizeof(float));
        store->slots = slots;
    } else {
        uint8_t *marks = NEW(machine->arena, uint8_t, capacity);
        if (store->used)
            memcpy(marks, store->marks, store->used);
        arena_release(store->marks);
        store->marks = marks;
    }
    store->capacity = capacity;
}

Machine *machine_new(Arena *arena, const Host *host, int lanes, const Machine *survey) {
    const Program *program = host->program;
    Machine *machine = NEW(arena, Machine, 1);
    *machine = (Machine){.arena = arena,
                         .program = program,
                         .host = host,
                         .kernels = kernels_choose(),
                         .lanes = lanes,
                         .survey_passed = survey,
                         .width = element_width(program->bits)};
    machine->turnstile = (Turnstile){.queues = NEW(arena, Ints, program->matrices.count),
                                     .wanted = NEW(arena, int, program->matrices.count)};
    machine->cores = NEW(arena, MachineCore, program->cores.count);
    for (int id = 0; id < program->cores.count; id++) {
        MachineCore *core = &machine->cores[id];
        core->program = &program->cores.at[id];
        core->local.limit = program->chip->local_bytes / machine->width;
        store_reserve(machine, &core->local, survey ? survey->cores[id].local.used : 0);
    }
    machine->global.limit = program->memory_size / machine->width;
    store_reserve(machine, &machine->global, MAX(survey ? survey->global.used : 0, program->image_elements));
    machine->global.used = program->image_elements;
    for (int64_t i = 0; machine->global.slots && i < program->image_elements; i++)
        for (int lane = 0; lane < lanes; lane++)
            machine->global.slots[i * lanes + lane] = program->image[i];
    return machine;
}

static int id_of(const Machine *machine, const MachineCore *core) {
    return (int)(core - machine->cores);
}

static BlockedCore place_of(const Machine *machine, const MachineCore *core) {
    return (BlockedCore){id_of(machine, core), core->next,
                         core->blocked ? &core->program->code[core->next] : NULL};
}

// `core` is the one whose next instruction is at fault, or NULL.
static _Noreturn void die_at(const Machine *machine, const MachineCore *core, const char *problem) {
    REQUIRE(core, "%s", problem);
    int layer = program_layer_at(core->program, core->next);
    die("core %d, instruction %d (%s)%s%s: %s", id_of(machine, core), core->next,
        instruction_text(&core->program->code[core->next]), layer == NO_LAYER ? "" : " of layer ",
        layer == NO_LAYER ? "" : machine->program->layers.at[layer].name, problem);
}

static void extend(const Machine *machine, const MachineCore *core, Store *store, AddressRange bytes) {
    int width = machine->width;
    const char *memory = store == &machine->global ? "global" : "local";
    if (bytes.start < 0 || bytes.end > store->limit * width)
        die_at(machine, core,
               arena_printf(machine->arena, "bytes %lld to %lld lie outside the %lld bytes of %s memory",
                            (long long)bytes.start, (long long)bytes.end - 1, (long long)store->limit * width,
                            memory));
    if (bytes.start % width || bytes.end % width)
        die_at(machine, core,
               arena_printf(machine->arena, "bytes %lld to %lld of %s memory split an element of %d bytes",
                            (long long)bytes.start, (long long)bytes.end - 1, memory, width));
    if (bytes.end / width > store->capacity)
        store_reserve(machine, store, bytes.end / width);
    store->used = MAX(store->used, bytes.end / width);
}

// Checks the bytes and makes room for them, which moves the store. Returns them as elements.
static inline AddressRange admit(const Machine *machine, const MachineCore *core, Store *store,
                                 AddressRange bytes) {
    if (bytes.start == bytes.end)
        return (AddressRange){0};
    AddressRange elements = bytes;
    if (machine->width > 1)
        elements = (AddressRange){bytes.start / machine->width, bytes.end / machine->width};
    if (bytes.start < 0 || elements.end > store->used || elements.start * machine->width != bytes.start ||
        elements.end * machine->width != bytes.end)
        extend(machine, core, store, bytes);
    return elements;
}

static inline float *slots_at(const Machine *machine, const Store *store, AddressRange elements) {
    return store->slots + elements.start * machine->lanes;
}

static inline size_t length_of(AddressRange extent) {
    return extent.end - extent.start;
}

static inline void copy(const Machine *machine, float *to, const float *from, AddressRange elements) {
    memmove(to, from, length_of(elements) * machine->lanes * sizeof(float));
}

static inline Execution site_of(const Machine *machine, const MachineCore *core) {
    return (Execution){machine, &core->program->code[core->next], id_of(machine, core), core->next,
                       machine->sample + core->round};
}

// The next instruction's local operands, in elements.
static inline LocalOperands prepare(Machine *machine, MachineCore *core, const Instruction *instruction) {
    const ArrayGroup *group = instruction->op == OP_MVMUL ? &core->program->groups.at[instruction->c] : NULL;
    LocalOperands bytes =
        operands_of(&core->scalars, instruction, group ? group->rows : 0, group ? group->columns : 0);
    LocalOperands elements = {admit(machine, core, &core->local, bytes.result),
                              admit(machine, core, &core->local, bytes.first),
                              admit(machine, core, &core->local, bytes.second)};
    if (!machine->lanes)
        survey_instruction(machine, core, instruction, &elements);
    return elements;
}

static inline void finish(const Machine *machine, const MachineCore *core, AddressRange result) {
    if (!machine->hooks.finish)
        return;
    Execution site = site_of(machine, core);
    machine->hooks.finish(machine->hooks.context, &site, slots_at(machine, &core->local, result),
                          length_of(result));
}

static void multiply(const Machine *machine, MachineCore *core, float *out, const float *in) {
    Execution site = site_of(machine, core);
    if (machine->hooks.multiply)
        machine->hooks.multiply(machine->hooks.context, &site, out, in);
    else if (core->product)
        memcpy(out, core->product, group_at(&site)->columns * sizeof *out);
    else
        multiply_ideally(&site, out, in);
    core->product = NULL;
    if (site.instruction->b)
        machine->kernels->combine(OP_VRELU, out, out, out, (size_t)group_at(&site)->columns * machine->lanes);
}

static inline bool clobbers(AddressRange result, AddressRange source, bool in_step) {
    return ranges_overlap(result, source) && !(in_step && result.start == source.start);
}

// All sources are read before any result is written, however they overlap.
static inline void compute(Machine *machine, MachineCore *core, const Instruction *instruction) {
    int bits = machine->program->bits, traits = opcode_traits[instruction->op];
    if (core->scalars.input_bits != bits || core->scalars.output_bits != bits)
        die_at(machine, core,
               arena_printf(machine->arena,
                            "the widths are %d and %d bits, and values are computed only at the "
                            "program's %d; --timing-only times it",
                            core->scalars.input_bits, core->scalars.output_bits, bits));
    LocalOperands operands = prepare(machine, core, instruction);
    if (!machine->lanes)
        return;
    bool in_step = instruction->op != OP_MVMUL && !(traits & STRIDED);
    bool detours = clobbers(operands.result, operands.first, in_step) ||
                   clobbers(operands.result, operands.second, in_step);
    if (detours)
        RESERVE(machine->arena, machine->scratch, length_of(operands.result) * machine->lanes);
    float *result = slots_at(machine, &core->local, operands.result),
          *out = detours ? machine->scratch.at : result;
    if (instruction->op == OP_MVMUL) {
        multiply(machine, core, out, slots_at(machine, &core->local, operands.first));
    } else {
        int32_t rs2 = core->scalars.registers[instruction->a];
        if (traits & STRIDED && rs2 < 0 && instruction->d)
            operands.first.start = operands.first.end - 1;
        vector_compute(machine->kernels, instruction, out, slots_at(machine, &core->local, operands.first),
                       slots_at(machine, &core->local, operands.second), rs2, machine->lanes);
    }
    if (detours)
        copy(machine, result, out, operands.result);
    finish(machine, core, operands.result);
}

static float *fetch_global(const Machine *machine, const MachineCore *core, AddressRange elements) {
    float *slots = slots_at(machine, &machine->global, elements);
    host_load(machine->host, slots, elements.start, (int64_t)length_of(elements),
              machine->sample + core->round, machine->lanes);
    return slots;
}

static void load_scalar(Machine *machine, MachineCore *core, const Instruction *instruction) {
    int64_t address = (int64_t)(uint32_t)core->scalars.registers[instruction->rs1] + instruction->c;
    AddressRange element = admit(machine, core, &machine->global, address_range(address, machine->width));
    double value = *fetch_global(machine, core, element);
    core->scalars.registers[instruction->rd] =
        isnan(value) ? 0 : (int32_t)MAX(MIN(value, INT32_MAX), INT32_MIN);
}

// ld, st, lldi and lmv.
static inline void move(Machine *machine, MachineCore *core, const Instruction *instruction) {
    AddressRange global = {0};
    if (opcode_forms[instruction->op] == FORM_GLOBAL)
        global = admit(machine, core, &machine->global, global_operand(&core->scalars, instruction));
    LocalOperands operands = prepare(machine, core, instruction);
    if (!machine->lanes)
        return;
    float *result = slots_at(machine, &core->local, operands.result);
    const float *source = slots_at(machine, &core->local, operands.first);
    size_t count = length_of(operands.result) * machine->lanes;
    if (instruction->op == OP_LMV) {
        copy(machine, result, source, operands.result);
    } else if (instruction->op == OP_LD) {
        copy(machine, result, fetch_global(machine, core, global), global);
    } else if (instruction->op == OP_ST) {
        copy(machine, slots_at(machine, &machine->global, global), source, global);
        host_store(machine->host, source, global.start, (int64_t)length_of(global),
                   machine->sample + core->round, machine->lanes);
    } else if (instruction->a) {
        for (size_t i = 0; i < count; i++)
            result[i] = (float)instruction->a;
    } else {
        memset(result, 0, count * sizeof(float));
    }
    finish(machine, core, instruction->op == OP_ST ? operands.first : operands.result);
}

static void wake(Machine *machine, MachineCore *core) {
    core->blocked = false;
    PUSH(machine->arena, machine->runnable, id_of(machine, core));
}

// Whichever side comes second moves the data. False if this one came first.
static bool rendezvous(Machine *machine, MachineCore *core, const Instruction *instruction) {
    MachineCore *partner = &machine->cores[instruction->a];
    const Instruction *theirs = place_of(machine, partner).instruction;
    bool sends = instruction->op == OP_SEND;
    if (!theirs || theirs->op != (sends ? OP_RECV : OP_SEND) || theirs->a != id_of(machine, core))
        return false;
    MachineCore *sender = sends ? core : partner, *receiver = sends ? partner : core;
    if (theirs->d != instruction->d) {
        core->blocked = true;
        die_of_sizes(place_of(machine, sender), place_of(machine, receiver));
    }
    AddressRange from = prepare(machine, sender, sends ? instruction : theirs).first;
    AddressRange to = prepare(machine, receiver, sends ? theirs : instruction).result;
    if (machine->lanes) {
        copy(machine, slots_at(machine, &receiver->local, to), slots_at(machine, &sender->local, from), to);
        finish(machine, sender, from);
        finish(machine, receiver, to);
    }
    partner->next++;
    wake(machine, partner);
    return true;
}

// send, recv, wait and sync. False if the core must block.
static bool synchronise(Machine *machine, MachineCore *core, const Instruction *instruction) {
    if (instruction->op == OP_SYNC) {
        MachineCore *target = &machine->cores[instruction->a];
        target->events[instruction->b]++;
        if (target->blocked && target->program->code[target->next].op == OP_WAIT)
            wake(machine, target);
    } else if (instruction->op != OP_WAIT) {
        return rendezvous(machine, core, instruction);
    } else if (core->events[instruction->b] < instruction->c) {
        return false;
    } else {
        core->events[instruction->b] -= instruction->c;
    }
    finish(machine, core, (AddressRange){0});
    return true;
}

// True if the core has joined the queue for another matrix than the one in use.
static bool queues_for_matrix(Machine *machine, MachineCore *core, const Instruction *mvmul) {
    Turnstile *turnstile = &machine->turnstile;
    int matrix = core->program->groups.at[mvmul->c].matrix;
    if (machine->lanes != 1 || matrix == turnstile->open)
        return false;
    if (!PUSH(machine->arena, turnstile->queues[matrix], id_of(machine, core)))
        turnstile->wanted[(turnstile->oldest + turnstile->waiting++) % machine->program->matrices.count] =
            matrix;
    return true;
}

static void multiply_together(Machine *machine, Ints cores) {
    Turnstile *turnstile = &machine->turnstile;
    const WeightMatrix *matrix = &machine->program->matrices.at[turnstile->open];
    RESERVE(machine->arena, turnstile->products, (size_t)cores.count * matrix->columns);
    for (int first = 0; first + SEVERAL - 1 <= cores.count; first += SEVERAL) {
        float *outs[SEVERAL];
        const float *ins[SEVERAL];
        for (int i = 0; i < SEVERAL; i++) {
            int place = MIN(first + i, cores.count - 1); // one short is still worth it
            MachineCore *core = &machine->cores[cores.at[place]];
            AddressRange input = prepare(machine, core, &core->program->code[core->next]).first;
            ins[i] = slots_at(machine, &core->local, input);
            core->product = outs[i] = turnstile->products.at + (size_t)place * matrix->columns;
        }
        machine->kernels->multiply_several(outs, ins, matrix->values, matrix->rows, matrix->columns);
    }
}

static void open_next_matrix(Machine *machine) {
    Turnstile *turnstile = &machine->turnstile;
    turnstile->open = turnstile->wanted[turnstile->oldest];
    turnstile->oldest = (turnstile->oldest + 1) % machine->program->matrices.count;
    turnstile->waiting--;
    if (machine->survey_passed && !machine->hooks.multiply && !machine->sparse[turnstile->open].at)
        multiply_together(machine, turnstile->queues[turnstile->open]);
    EACH (id, turnstile->queues[turnstile->open])
        PUSH(machine->arena, machine->runnable, *id);
    turnstile->queues[turnstile->open].count = 0;
}

static void run_core(Machine *machine, MachineCore *core) {
    for (; core->round < machine->rounds; core->round++, core->next = 0) {
        for (; core->next < core->program->length; core->next++) {
            const Instruction *instruction = &core->program->code[core->next];
            if (instruction->op == OP_SLD) {
                load_scalar(machine, core, instruction);
            } else if (instruction->op < OP_MVMUL) {
                scalars_execute(&core->scalars, instruction);
                if (!machine->lanes)
                    survey_scalar(core, instruction);
            } else if (instruction->op == OP_MVMUL && queues_for_matrix(machine, core, instruction)) {
                return;
            } else if (instruction->op < OP_LD) {
                compute(machine, core, instruction);
            } else if (instruction->op < OP_SEND) {
                move(machine, core, instruction);
            } else if (!synchronise(machine, core, instruction)) {
                core->blocked = true;
                return;
            }
        }
        if (machine->rounds > 1)
            progress_show("values", (core->round + 1.0) / machine->rounds);
    }
}

void machine_run(Machine *machine, int sample, int rounds) {
    int count = machine->program->cores.count;
    machine->sample = sample;
    machine->rounds = rounds;
    for (int id = count - 1; id >= 0; id--) {
        MachineCore *core = &machine->cores[id];
        *core = (MachineCore){.program = core->program, .local = core->local};
        wake(machine, core);
    }
    while (machine->runnable.count || machine->turnstile.waiting) {
        if (!machine->runnable.count)
            open_next_matrix(machine);
        run_core(machine, &machine->cores[ITEM(machine->runnable, --machine->runnable.count)]);
    }

    Arena *scratch = arena_new(machine->arena);
    BlockedCore *places = NEW(scratch, BlockedCore, count);
    for (int id = 0; id < count; id++)
        places[id] = place_of(machine, &machine->cores[id]);
    require_no_deadlock(scratch, places, count, false);
    arena_free(scratch);
    if (!machine->lanes)
        survey_conclude(machine);
}

Dense machine_dump(Arena *arena, Machine *machine, int core, AddressRange bytes, int lane) {
    Store *store = core == GLOBAL_MEMORY ? &machine->global : &machine->cores[core].local;
    AddressRange elements = admit(machine, NULL, store, bytes);
    Dense dense = {1,
                   {checked_int((int64_t)length_of(elements), "a dump's length")},
                   NEW(arena, float, length_of(elements))};
    float *slots = slots_at(machine, store, elements);
    if (core == GLOBAL_MEMORY)
        host_load(machine->host, slots, elements.start, dense.size[0], machine->sample + machine->rounds - 1,
                  machine->lanes);
    for (int64_t i = 0; i < dense.size[0]; i++)
        dense.at[i] = slots[i * machine->lanes + lane];
    return dense;
}
