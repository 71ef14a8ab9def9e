// Reads any stage, and shows Pim IR and programs alike as batches of instructions and groups of crossbars.
#include "inspect/inspected.h"

#include "base/number.h"
#include "inspect/estimate.h"
#include "inspect/text.h"
#include "pim/lag.h"
#include "stages/stages.h"

#include <sys/stat.h>

// A directory, or a file of JSON or gzip.
static bool is_program_file(const char *path) {
    struct stat status;
    if (!path || !strcmp(path, "-") || stat(path, &status))
        return false;
    FILE *file = S_ISREG(status.st_mode) ? fopen(path, "rb") : NULL;
    if (!file)
        return S_ISDIR(status.st_mode);
    int first = getc(file);
    fclose(file);
    return first > 0 && strchr("{ \t\r\n\xef\x1fP", first);
}

static void take_pim(Inspected *inspected, const Pim *pim) {
    inspected->pim = pim;
    inspected->chip = &pim->chip;
    inspected->cores = pim->chip.cores;
    inspected->bits = pim->target.bits;
    inspected->layers.at = pim->layers.at;
    inspected->layers.count = pim->layers.count;
}

static Inspected of_program(Arena *arena, Program *program, const char *chip) {
    if (chip)
        program->chip = chip_load(arena, chip);
    return (Inspected){program->source,
                       STAGE_PROGRAM,
                       .program = program,
                       .chip = program->chip,
                       .cores = program->cores.count,
                       .bits = program->bits,
                       .layers = {program->layers.at, program->layers.count, 0}};
}

Inspected inspected_of_stream(Arena *arena, Reader *reader, const char *chip) {
    Inspected inspected = {.source = reader_name(reader), .stage = read_header(reader)};
    if (inspected.stage == STAGE_PROGRAM)
        return of_program(arena, program_read_stream(arena, reader), chip);
    if (chip)
        die_usage("--chip is for programs; give it to spatmerge");
    if (inspected.stage == STAGE_SPAT) {
        inspected.graph = graph_read(arena, reader);
    } else if (inspected.stage == STAGE_SCHED) {
        inspected.mapping = mapping_read(arena, reader);
        inspected.graph = &inspected.mapping->graph;
    } else {
        take_pim(&inspected, pim_read(arena, reader, inspected.stage));
    }
    for (Chunk chunk; read_chunk(reader, &chunk);)
        continue;
    return inspected;
}

Inspected inspected_read(Arena *arena, const char *path, const char *chip) {
    return is_program_file(path) ? of_program(arena, program_read(arena, path, NULL), chip)
                                 : inspected_of_stream(arena, reader_open(arena, path), chip);
}

void inspected_require(Arena *arena, Inspected *inspected, Stage first, Stage last, const char *what) {
    REQUIRE(inspected->stage >= first, "%s is the output of %s, but '%s' needs that of %s or a later stage",
            inspected->source, stage_makers[inspected->stage], what, stage_makers[first]);
    REQUIRE(inspected->stage <= last,
            "%s is the output of %s, but '%s' needs that of %s or an earlier stage; pimcc --keep saves them",
            inspected->source, stage_makers[inspected->stage], what, stage_makers[last]);
    if (inspected->mapping && !inspected->pim)
        take_pim(inspected, sequence_jobs(arena, &inspected->mapping->jobs, inspected->mapping->turns));
    if (inspected->program) {
        REQUIRE(inspected->chip, "%s comes without a chip; name one with --chip", inspected->source);
        program_require_fit(inspected->program, inspected->chip);
    }
}

static void pim_batches(const Pim *pim, void (*visit)(void *, const Batch *), void *context) {
    EACH (call, pim->calls) {
        const Kernel *kernel = call_kernel(pim, call);
        Batch batch = {call_core(pim, call), call->layer, kernel->op, kernel_instructions(kernel),
                       .group = call->group};
        if (unit_of(kernel->op) == UNIT_TRANSFER && call->operands)
            batch.bytes = call_bytes(pim, call);
        if (kernel->op == OP_SEND) {
            Batch receipt = batch;
            receipt.op = OP_RECV;
            batch.peer = batch.core;
            batch.core = receipt.peer = call_sender(pim, call);
            visit(context, &receipt);
        }
        visit(context, &batch);
    }
}

static void program_batches(const Program *program, void (*visit)(void *, const Batch *), void *context) {
    int first_group = 0;
    EACH (core, program->cores) {
        for (int at = 0; at < core->length; at++) {
            const Instruction *instruction = &core->code[at];
            Batch batch = {(int)(core - program->cores.at), program_layer_at(core, at), instruction->op,
                           .count = 1};
            Form form = opcode_forms[batch.op];
            batch.bytes =
                form == FORM_GLOBAL || form == FORM_LOCAL || form == FORM_MESSAGE ? instruction->d : 0;
            batch.peer = form == FORM_MESSAGE ? instruction->a : 0;
            batch.group = form == FORM_MVMUL ? first_group + instruction->c : 0;
            visit(context, &batch);
        }
        first_group += core->groups.count;
    }
}

void inspected_batches(const Inspected *inspected, void (*visit)(void *, const Batch *), void *context) {
    if (inspected->program)
        program_batches(inspected->program, visit, context);
    else
        pim_batches(inspected->pim, visit, context);
}

static void count_products(void *groups, const Batch *batch) {
    if (batch->op != OP_MVMUL)
        return;
    GroupUse *group = &((GroupUses *)groups)->at[batch->group];
    group->layer = group->products ? group->layer : batch->layer;
    group->products += batch->count;
}

static int by_core(const void *a, const void *b) {
    const GroupUse *left = a, *right = b;
    return left->core != right->core ? COMPARE(left->core, right->core)
                                     : COMPARE(left->number, right->number);
}

GroupUses inspected_groups(Arena *arena, const Inspected *inspected) {
    GroupUses groups = {0};
    int *counts = NEW(arena, int, inspected->cores);
    if (inspected->program) {
        for (int core = 0; core < inspected->cores; core++)
            EACH (group, inspected->program->cores.at[core].groups)
                PUSH(arena, groups,
                     (GroupUse){core, counts[core]++, NO_LAYER, group->rows, group->columns, group->crossbars,
                                group->zeros, 0, program_type_bits(inspected->program, group->type)});
    } else {
        const Pim *pim = inspected->pim;
        EACH (group, pim->groups)
            PUSH(arena, groups,
                 (GroupUse){group->core, counts[group->core]++, NO_LAYER, group->rows,
                            pim->matrices.at[group->matrix].columns, group_crossbars(pim, group),
                            group_zeros(pim, group), 0, pim->types.at[group->type].bits});
    }
    if (groups.count)
        inspected_batches(inspected, count_products, &groups);
    SORT(groups, by_core);
    return groups;
}

Timing *inspected_time(Arena *arena, const Inspected *inspected, void (*on_span)(void *, const TimedSpan *),
                       void *context) {
    TimingOptions options = {.rounds = 1, .on_span = on_span, .context = context};
    return inspected->program ? time_program(arena, inspected->program, options)
                              : estimate_pim(arena, inspected->pim, options);
}

int inspected_rounds_per_sample(const Inspected *inspected) {
    return 1 + (inspected->program ? inspected->program->delay : pim_delay(inspected->pim));
}

int inspected_samples_per_round(const Inspected *inspected) {
    if (inspected->program)
        return program_batch(inspected->program);
    EACH (global, inspected->pim->globals)
        if (global->kind == GLOBAL_INPUT)
            return MAX(global->batch, 1);
    return 1;
}

const char **inspected_layer_names(Arena *arena, const Inspected *inspected) {
    const char **names = NEW(arena, const char *, inspected->layers.count + 1) + 1;
    names[NO_LAYER] = "-";
    for (int i = 0; i < inspected->layers.count; i++)
        names[i] = plain_text(arena, inspected->layers.at[i].name);
    return names;
}
