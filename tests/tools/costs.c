// On random chips, what the mapper is told that an instruction costs is what the simulator charges.
#include "base/number.h"
#include "sim/timing/timing.h"

#include <math.h>

static uint64_t state;
static const GroupShape partial = {.crossbars = 2, .rows = 70, .columns = 200, .bits = 5};

static Chip *random_chip(Arena *arena) {
    static const char *const counts[] = {"vector_width",
                                         "bus_width",
                                         "adc_count",
                                         "dac_count",
                                         "hop_latency",
                                         "vector_latency_cycle",
                                         "local_memory_config.data_width",
                                         "global_memory_config.data_width"};
    static const char *const periods[] = {"core_config.period", "matrix_config.period",
                                          "local_memory_config.period", "global_memory_config.period"};
    static const char *const control[] = {"inst_fetch", "inst_decode", "inst_decode_offset", "reg_file_read",
                                          "reg_file_write"};
    Chip *chip = chip_load(arena, NULL);
    for (int i = 0; i < LENGTH(counts); i++)
        chip_set(arena, chip, arena_printf(arena, "%s=%d", counts[i], 3 + random_below(&state, 40)));
    for (int i = 0; i < LENGTH(periods); i++)
        chip_set(
            arena, chip,
            arena_printf(arena, "%s=%g", periods[i],
                         i ? 1.25 + random_below(&state, 8) / 4.0 : 0.5 + random_below(&state, 7) / 4.0));
    for (int i = 0; i < LENGTH(control); i++) // the sums only estimate these
        chip_set(arena, chip, arena_printf(arena, "%s_dynamic_power=0", control[i]));
    return chip;
}

// Core 0 runs `first` and core 1 `second`, each after a setbw. A nop stands for no instruction.
static void expect(Arena *arena, Chip *chip, Instruction first, Instruction second, MessageCost cost) {
    Instruction code[2][2] = {{{OP_SETBW, .b = 16, .c = 16}, first}, {{OP_SETBW, .b = 16, .c = 16}, second}};
    Program program = {.source = "test", .chip = chip};
    for (int id = 0; id < 2; id++)
        PUSH(arena, program.cores, (CoreProgram){.code = code[id], .length = code[id][1].op ? 2 : 0});
    PUSH(arena, program.cores.at[0].groups, (ArrayGroup){.crossbars = 3, .matrix = NO_WEIGHTS});
    PUSH(arena, program.cores.at[0].groups,
         (ArrayGroup){partial.rows, partial.columns, partial.crossbars, .matrix = NO_WEIGHTS});
    const Timing *timing = time_program(arena, &program, (TimingOptions){.rounds = 1});
    double ns[2], pj = usage_pj(&timing->total) - timing->total.pj[ENERGY_STATIC];
    for (int id = 0; id < 2; id++)
        ns[id] = ns_of(timing->cores[id].finish - timing->cores[id].time[ACTIVITY_SCALAR]);
    REQUIRE(ns[0] == cost.sender_ns && ns[1] == cost.receiver_ns && fabs(pj - cost.pj) <= 1e-9 * pj,
            "%s takes %g and %g ns and %g pJ, but is priced at %g, %g and %g", instruction_text(&first),
            ns[0], ns[1], pj, cost.sender_ns, cost.receiver_ns, cost.pj);
}

// Only a chip that has the cost of a write can be written: a row at a time, and three cells for 5 bits.
static void expect_write(void) {
    Arena *arena = arena_new(NULL);
    REQUIRE(!can_write_crossbars(chip_parse(arena, "chip", "{}")), "pimsim-nn's chips cannot be written");
    Chip *chip = chip_parse(arena, "chip",
                            "{\"chip_config.core_config.matrix_config\": "
                            "{\"row_write_latency\": 10, \"cell_write_energy\": 2}}");
    Work work = work_program(chip, partial);
    REQUIRE(can_write_crossbars(chip) && ns_of(work.time) == 700 && work.pj == 70 * 200 * 3 * 2,
            "a write takes %g ns and %g pJ", ns_of(work.time), work.pj);
    arena_free(arena);
}

int main(void) {
    expect_write();
    for (int trial = 0; trial < 100; trial++) {
        Arena *arena = arena_new(NULL);
        Chip *chip = random_chip(arena);
        int size = 1 + random_below(&state, 2000);
        const struct {
            Instruction instruction;
            Cost cost;
        } cases[] = {
            {{OP_MVMUL, .a = 16}, cost_mvmul(chip, 16, 3)},
            {{OP_MVMUL, .a = partial.bits, .c = 1}, cost_product(chip, partial, 16, 16)},
            {{OP_MVWR, .a = partial.bits, .c = 1, .d = partial.rows}, cost_program(chip, partial)},
            {{OP_VVADD, .d = size}, cost_vector(chip, 16, size, 2)},
            {{OP_VRELU, .d = size}, cost_vector(chip, 16, size, 1)},
            {{OP_LLDI, .d = size}, cost_fill(chip, size)},
            {{OP_LMV, .d = size}, cost_move(chip, size)},
            {{OP_LD, .d = size}, cost_load(chip, 0, size)},
            {{OP_ST, .d = size}, cost_store(chip, 0, size)},
        };
        for (int i = 0; i < LENGTH(cases); i++)
            expect(arena, chip, cases[i].instruction, (Instruction){0},
                   (MessageCost){cases[i].cost.ns, 0, cases[i].cost.pj});
        expect(arena, chip, (Instruction){OP_SEND, .a = 1, .d = size}, (Instruction){OP_RECV, .d = size},
               cost_message(chip, 0, 1, size));
        arena_free(arena);
    }
    return 0;
}
