// Reads any stage, and shows Pim IR and programs alike as batches of instructions and groups of crossbars.
#include "inspect/subject.h"

#include "base/number.h"
#include "inspect/estimate.h"
#include "inspect/text.h"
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

static void take_pim(Subject *subject, const Pim *pim) {
    subject->pim = pim;
    subject->chip = &pim->chip;
    subject->cores = pim->chip.cores;
    subject->bits = pim->target.bits;
    subject->layers.at = pim->layers.at;
    subject->layers.count = pim->layers.count;
}

static Subject of_program(Arena *arena, Program *program, const char *chip) {
    if (chip)
        program->chip = chip_load(arena, chip);
    return (Subject){program->source,
                     STAGE_PROGRAM,
                     .program = program,
                     .chip = program->chip,
                     .cores = program->cores.count,
                     .bits = program->bits,
                     .layers = {program->layers.at, program->layers.count, 0}};
}

Subject subject_of_stream(Arena *arena, Reader *reader, const char *chip) {
    Subject subject = {.source = reader_name(reader), .stage = read_header(reader)};
    if (subject.stage == STAGE_PROGRAM)
        return of_program(arena, program_read_stream(arena, reader), chip);
    if (chip)
        die_usage("--chip is for programs; give it to spatmerge");
    if (subject.stage == STAGE_SPAT) {
        subject.graph = graph_read(arena, reader);
    } else if (subject.stage == STAGE_SCHED) {
        subject.mapping = mapping_read(arena, reader);
        subject.graph = &subject.mapping->graph;
    } else {
        take_pim(&subject, pim_read(arena, reader, subject.stage));
    }
    for (Chunk chunk; read_chunk(reader, &chunk);)
        continue;
    return subject;
}

Subject subject_read(Arena *arena, const char *path, const char *chip) {
    return is_program_file(path) ? of_program(arena, program_read(arena, path, NULL), chip)
                                 : subject_of_stream(arena, reader_open(arena, path), chip);
}

void subject_require(Arena *arena, Subject *subject, Stage first, Stage last, const char *what) {
    REQUIRE(subject->stage >= first, "%s is the output of %s, but '%s' needs that of %s or a later stage",
            subject->source, stage_makers[subject->stage], what, stage_makers[first]);
    REQUIRE(subject->stage <= last,
            "%s is the output of %s, but '%s' needs that of %s or an earlier stage; pimcc --keep saves them",
            subject->source, stage_makers[subject->stage], what, stage_makers[last]);
    if (subject->mapping && !subject->pim)
        take_pim(subject, sequence_jobs(arena, &subject->mapping->jobs, subject->mapping->turns));
    if (subject->program) {
        REQUIRE(subject->chip, "%s comes without a chip; name one with --chip", subject->source);
        program_require_fit(subject->program, subject->chip);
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

void subject_batches(const Subject *subject, void (*visit)(void *, const Batch *), void *context) {
    if (subject->program)
        program_batches(subject->program, visit, context);
    else
        pim_batches(subject->pim, visit, context);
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

GroupUses subject_groups(Arena *arena, const Subject *subject) {
    GroupUses groups = {0};
    int *counts = NEW(arena, int, subject->cores);
    if (subject->program) {
        for (int core = 0; core < subject->cores; core++)
            EACH (group, subject->program->cores.at[core].groups)
                PUSH(arena, groups,
                     (GroupUse){core, counts[core]++, NO_LAYER, group->rows, group->columns, group->crossbars,
                                group->zeros, 0, program_type_bits(subject->program, group->type)});
    } else {
        const Pim *pim = subject->pim;
        EACH (group, pim->groups)
            PUSH(arena, groups,
                 (GroupUse){group->core, counts[group->core]++, NO_LAYER, group->rows,
                            pim->matrices.at[group->matrix].columns, group_crossbars(pim, group),
                            group_zeros(pim, group), 0, pim->types.at[group->type].bits});
    }
    if (groups.count)
        subject_batches(subject, count_products, &groups);
    SORT(groups, by_core);
    return groups;
}

Timing *subject_time(Arena *arena, const Subject *subject, void (*on_span)(void *, const TimedSpan *),
                     void *context) {
    TimingOptions options = {.rounds = 1, .on_span = on_span, .context = context};
    return subject->program ? time_program(arena, subject->program, options)
                            : estimate_pim(arena, subject->pim, options);
}

const char **subject_layer_names(Arena *arena, const Subject *subject) {
    const char **names = NEW(arena, const char *, subject->layers.count + 1) + 1;
    names[NO_LAYER] = "-";
    for (int i = 0; i < subject->layers.count; i++)
        names[i] = plain_text(arena, subject->layers.at[i].name);
    return names;
}
