// Shared by the simulator's fuzzers: bytes as a file, and a run of whatever the verifier has accepted.
#pragma once

#include "sim/report/report.h"

#include <sys/mman.h>
#include <unistd.h>

// The path of a file that holds the bytes until the next call.
static inline const char *as_file(Arena *arena, const uint8_t *bytes, size_t size) {
    static int file;
    file = file ? file : memfd_create("input", 0);
    if (ftruncate(file, 0) || pwrite(file, bytes, size, 0) != (ssize_t)size)
        abort();
    return arena_printf(arena, "/proc/self/fd/%d", file);
}

enum { MOST_ELEMENTS = 1 << 12 };

static inline bool is_small(const Program *program) {
    bool small = program->memory_size <= MOST_ELEMENTS && program->chip->crossbar_rows <= MOST_ELEMENTS;
    EACH (matrix, program->matrices)
        small &= matrix->rows * matrix->columns <= MOST_ELEMENTS;
    EACH (tensor, program->inputs)
        small &= VOLUME(tensor->view) <= MOST_ELEMENTS;
    EACH (tensor, program->outputs)
        small &= VOLUME(tensor->view) <= MOST_ELEMENTS;
    EACH (core, program->cores) // a stride of 0 lets a long instruction stay within memory
        for (int i = 0; i < core->length; i++)
            small &= core->code[i].op != OP_VAVG || core->code[i].d <= MOST_ELEMENTS;
    return small;
}

static inline float *ramp(Arena *arena, int count) {
    float *values = NEW(arena, float, count);
    for (int i = 0; i < count; i++)
        values[i] = (float)(i % 7 - 2);
    return values;
}

// Fills in the weights that the program lacks, and gives every round the same inputs.
static inline Evaluator *sample_evaluator(Arena *arena, Program *program, int rounds, Watching watching) {
    program->chip->local_bytes = MIN(program->chip->local_bytes, MOST_ELEMENTS);
    EACH (matrix, program->matrices)
        matrix->values = matrix->values ? matrix->values : ramp(arena, matrix->rows * matrix->columns);
    InputSpec *specs = NEW(arena, InputSpec, program->inputs.count);
    Samples *samples = NEW(arena, Samples, 1);
    *samples = (Samples){rounds, false, specs, .tensors = NEW(arena, Dense, program->inputs.count)};
    for (int i = 0; i < program->inputs.count; i++)
        samples->tensors[i].at = ramp(arena, VOLUME(program->inputs.at[i].view));
    return evaluator_new(arena, program, samples, rounds, 1, watching);
}

// `choices` picks the rounds and the options.
static inline void run_program(Arena *arena, Program *program, const Device *device, size_t choices) {
    int rounds = choices & 1 ? 1 : 6;
    if (program->cores.count > 64)
        return;
    program_require_fit(program, program->chip);
    Report report = {.program = program, .why_no_values = "", .device = device};
    report.timing =
        time_program(arena, program, (TimingOptions){.rounds = rounds, .as_pimsim_nn = choices & 2});
    if (program->has_data && is_small(program)) {
        report.findings = experiment_run(
            arena, sample_evaluator(arena, program, rounds, device ? WATCH_IN_ANY_ORDER : WATCH_NOTHING),
            &(Experiment){.device = device, .trials = 1});
    }
    (choices & 4 ? report_print : report_print_json)(arena, &report, stdout);
}

// Two cores with an instruction of each unit, for trying chips and devices on.
static inline Program *sample_program(Arena *arena, Chip *chip) {
    static const Instruction first[] = {{OP_SETBW, .b = 8, .c = 8}, {OP_LD, .d = 4},
                                        {OP_MVMUL, .a = 8},         {OP_VVADD, .d = 3},
                                        {OP_SEND, .a = 1, .d = 3},  {OP_SYNC, .a = 1}};
    static const Instruction second[] = {{OP_RECV, .d = 3}, {OP_WAIT, .c = 1}, {OP_ST, .d = 3}};
    Program *program = NEW(arena, Program, 1);
    *program = (Program){.source = "program", .chip = chip, .bits = 8, .memory_size = 4, .has_data = true};
    PUSH(arena, program->cores, (CoreProgram){.code = first, .length = LENGTH(first)});
    PUSH(arena, program->cores, (CoreProgram){.code = second, .length = LENGTH(second)});
    PUSH(arena, program->cores.at[0].groups, (ArrayGroup){.rows = 2, .columns = 3, .crossbars = 1});
    PUSH(arena, program->cores.at[0].spans, (LayerSpan){.count = LENGTH(first)});
    PUSH(arena, program->layers, (Layer){"layer", "Gemm", 0});
    PUSH(arena, program->matrices, (WeightMatrix){.rows = 2, .columns = 3});
    PUSH(arena, program->inputs, (HostTensor){.name = "x", .view = view_dense(1, (int[]){4})});
    PUSH(arena, program->outputs, program->inputs.at[0]);
    return program;
}
