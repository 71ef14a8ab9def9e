// Lists Pim IR and programs, and holds the notation that all listings share.
#include "inspect/listing.h"

#include "inspect/text.h"

void list_sizes(FILE *out, int count, const int *values, char separator) {
    if (!count)
        fputs("scalar", out);
    for (int i = 0; i < count; i++) {
        if (i)
            fputc(separator, out);
        fprintf(out, "%d", values[i]);
    }
}

void list_view(FILE *out, const View *view) {
    fputc('[', out);
    list_sizes(out, view->rank, view->size, 'x');
    if (view->rank) {
        fputs(" by ", out);
        list_sizes(out, view->rank, view->stride, ',');
    }
    if (view->offset)
        fprintf(out, " from %d", view->offset);
    fputc(']', out);
}

void list_operand(FILE *out, const Operand *operand) {
    if (operand->tensor == ZEROS)
        fputs("zeros", out);
    else
        fprintf(out, "t%d", operand->tensor);
    list_view(out, &operand->view);
}

static void list_chip(Arena *arena, const Chip *chip, int bits, FILE *out) {
    fprintf(out, "chip cores=%d crossbars=%d rows=%d cells=%d cell_bits=%d local_bytes=%lld bits=%d  # %s\n",
            chip->cores, chip->crossbars, chip->crossbar_rows, chip->crossbar_cells, chip->cell_bits,
            (long long)chip->local_bytes, bits, plain_text(arena, chip->name));
}

// A value's type is given only if it is not the first.
static void list_type(FILE *out, int type) {
    if (type)
        fprintf(out, " type=%d", type);
}

static void list_types(const Pim *pim, FILE *out) {
    EACH (type, pim->types) {
        fprintf(out, "type %td %s bits=%d", type - pim->types.at, type_kind_names[type->kind], type->bits);
        if (type->scale != 0 || type->zero_point)
            fprintf(out, " scale=%.9g zero_point=%d", type->scale, type->zero_point);
        fputc('\n', out);
    }
}

static void list_weights(const Pim *pim, FILE *out) {
    EACH (constant, pim->constants)
        fprintf(out, "constant t%d %d\n", constant->tensor, constant->size);
    EACH (matrix, pim->matrices) {
        fprintf(out, "matrix m%td %dx%d\n", matrix - pim->matrices.at, matrix->rows, matrix->columns);
        EACH (piece, matrix->pieces) {
            fprintf(out, "place m%td", matrix - pim->matrices.at);
            list_view(out, &piece->to);
            fputs(" = ", out);
            list_operand(out, &piece->from);
            fputc('\n', out);
        }
    }
    EACH (group, pim->groups) {
        fprintf(out, "group x%td core %d = m%d rows %d:%d crossbars=%d", group - pim->groups.at, group->core,
                group->matrix, group->first_row, group->first_row + group->rows, group_crossbars(pim, group));
        list_type(out, group->type);
        if (group->ring.size)
            fprintf(out, " ring=%d first_crossbar=%d", group->ring.size, group->ring.first);
        fputc('\n', out);
    }
}

static void list_state_part(Arena *arena, const StatePart *part, FILE *out) {
    fputs(" keeps ", out);
    list_view(out, &part->view);
    fprintf(out, "  # %s", plain_text(arena, part->name));
}

static void list_storage(Arena *arena, const Pim *pim, bool placed, FILE *out) {
    EACH (global, pim->globals) {
        fprintf(out, "global g%td %s size=%d", global - pim->globals.at, global_kind_names[global->kind],
                global->size);
        list_type(out, global->type);
        if (placed)
            fprintf(out, " address=%d", global->address);
        if (global->kind == GLOBAL_NUMBER) {
            fprintf(out, " = %.9g", global->number);
        } else if (global->kind == GLOBAL_CONSTANT) {
            fputs(" = ", out);
            list_operand(out, &global->contents);
        } else if (global->kind == GLOBAL_STATE) {
            list_state_part(arena, &pim->states.at[global->state - 1], out);
        } else if (global->kind != GLOBAL_SCRATCH && global->kind != GLOBAL_WEIGHTS) {
            fputc(' ', out);
            list_view(out, &global->layout);
            fprintf(out, "  # %s", plain_text(arena, global->name));
        }
        fputc('\n', out);
    }
    EACH (buffer, pim->buffers) {
        fprintf(out, "buffer b%td core %d size=%d", buffer - pim->buffers.at, buffer->core, buffer->size);
        list_type(out, buffer->type);
        if (placed)
            fprintf(out, " address=%d", buffer->address);
        if (buffer->state)
            list_state_part(arena, &pim->states.at[buffer->state - 1], out);
        fputc('\n', out);
    }
}

// As in b7[64+128i+j].
static void list_address(FILE *out, const Pim *pim, const Call *call, const Kernel *kernel, int operand) {
    static const char letters[] = {[SPACE_LOCAL] = 'b', [SPACE_GLOBAL] = 'g', [SPACE_CROSSBAR] = 'x'};
    fprintf(out, "%s%c%d[%d", operand ? ", " : " ", letters[operand_space(pim, call, operand)],
            call->value[operand], call->offset[operand]);
    for (int loop = 0; loop < kernel->loops; loop++)
        if (kernel->loop_stride[operand][loop])
            fprintf(out, "%+d%c", kernel->loop_stride[operand][loop], 'i' + loop);
    if (kernel->rows && operand == kernel->indexed)
        fprintf(out, "+%drow", kernel->row_stride);
    fputc(']', out);
}

static void list_call(const Pim *pim, const Call *call, const char *layer, FILE *out) {
    const Kernel *kernel = call_kernel(pim, call);
    if (kernel->op == OP_SEND)
        fprintf(out, "core %d to ", pim->buffers.at[call->value[1]].core);
    fprintf(out, "core %d:", call_core(pim, call));
    for (int loop = 0; loop < kernel->loops; loop++)
        fprintf(out, "%s %c<%d%s", loop ? "" : " for", 'i' + loop, kernel->count[loop],
                loop == kernel->loops - 1 ? ":" : ",");
    fprintf(out, " %s", opcode_names[kernel->op]);
    for (int i = 0; i < call->operands; i++)
        list_address(out, pim, call, kernel, i);
    if (call->operands)
        fprintf(out, " len=%d", kernel->length);
    else if (kernel->op == OP_SYNC)
        fprintf(out, " core=%d register=%d", pim->events.at[call->event].core,
                pim->events.at[call->event].number);
    else
        fprintf(out, " register=%d signals=%d", pim->events.at[call->event].number, kernel->length);
    if (kernel->op == OP_MVMUL)
        fprintf(out, " columns=%d group=x%d", kernel->columns, call->group);
    if (kernel->rows)
        fprintf(out, " rows=%d", kernel->rows);
    if (kernel->op == OP_VMV)
        fprintf(out, " stride=%d", kernel->stride);
    if (variant_is_extension(kernel->variant))
        fprintf(out, " variant=%s", variant_names[kernel->variant]);
    if (call->lag)
        fprintf(out, " lag=%d", call->lag);
    fprintf(out, "  # %s\n", layer);
}

static void list_values(Arena *arena, const Pim *pim, bool placed, FILE *out) {
    list_types(pim, out);
    list_weights(pim, out);
    list_storage(arena, pim, placed, out);
}

static void list_job(const Pim *pim, const Job *job, int number, const char **names, FILE *out) {
    fprintf(out, "job %d task %d%s", number, job->task, job->accumulates ? " accumulates" : "");
    EACH (dependence, job->after)
        fprintf(out, "%s%d%s", dependence == job->after.at ? " after " : ", ", dependence->job,
                dependence->distance ? " of the last round" : "");
    fputc('\n', out);
    for (const Call *call = &pim->calls.at[job->first_call];
         call < &pim->calls.at[job->first_call + job->calls]; call++) {
        fputs("  ", out);
        list_call(pim, call, names[call->layer], out);
    }
}

static void list_jobs(Arena *arena, const Mapping *mapping, FILE *out) {
    const JobGraph *graph = &mapping->jobs;
    const Pim *pim = &graph->pim;
    const char **names =
        inspected_layer_names(arena, &(Inspected){.layers = {pim->layers.at, pim->layers.count, 0}});
    list_values(arena, pim, false, out);
    for (int job = 0; job < graph->jobs.count; job++)
        list_job(pim, &graph->jobs.at[job], job, names, out);
    EACH (turn, mapping->turns) {
        fprintf(out, "turn job %d", turn->job);
        if (turn->iterations)
            fprintf(out, " iterations=%d", turn->iterations);
        fprintf(out, "  # %s\n", names[pim->calls.at[graph->jobs.at[turn->job].first_call].layer]);
    }
}

static void list_host_tensors(Arena *arena, const char *role, HostTensors tensors, FILE *out) {
    EACH (tensor, tensors) {
        fprintf(out, "%s address=%lld ", role, (long long)tensor->address);
        list_view(out, &tensor->view);
        fprintf(out, "  # %s\n", plain_text(arena, tensor->name));
    }
}

static void list_states(Arena *arena, const Program *program, FILE *out) {
    EACH (home, program->states) {
        fputs("state", out);
        if (home->core != GLOBAL_MEMORY)
            fprintf(out, " core %d", home->core);
        fprintf(out, " address=%lld", (long long)home->address);
        list_state_part(arena, &home->part, out);
        fputc('\n', out);
    }
}

static void list_core(const CoreProgram *core, int number, const char **names, FILE *out) {
    EACH (group, core->groups) {
        fprintf(out, "core %d group %td: %dx%d crossbars=%d", number, group - core->groups.at, group->rows,
                group->columns, group->crossbars);
        if (group->matrix != NO_WEIGHTS)
            fprintf(out, " matrix=%d", group->matrix);
        fputc('\n', out);
    }
    for (int at = 0; at < core->length && !ferror(out); at++) {
        fprintf(out, "core %d @%d: ", number, at);
        fputs_unlocked(instruction_text(&core->code[at]), out);
        int layer = program_layer_at(core, at);
        if (layer != NO_LAYER) {
            fputs_unlocked("  # ", out);
            fputs_unlocked(names[layer], out);
        }
        putc_unlocked('\n', out);
    }
}

void list_inspected(Arena *arena, const Inspected *inspected, FILE *out) {
    fprintf(out, "stage %s\n", stage_names[inspected->stage]);
    if (inspected->chip)
        list_chip(arena, inspected->chip, inspected->bits, out);
    const char **names = inspected_layer_names(arena, inspected);
    if (inspected->mapping) {
        list_chip(arena, &inspected->mapping->chip, inspected->mapping->target.bits, out);
        list_mapping(arena, inspected->mapping, out);
        list_jobs(arena, inspected->mapping, out);
    } else if (inspected->graph) {
        list_graph(arena, inspected->graph, out);
    } else if (inspected->pim) {
        list_values(arena, inspected->pim, inspected->stage == STAGE_PIM2, out);
        EACH (call, inspected->pim->calls)
            list_call(inspected->pim, call, names[call->layer], out);
    } else {
        list_host_tensors(arena, "input", inspected->program->inputs, out);
        list_host_tensors(arena, "output", inspected->program->outputs, out);
        list_states(arena, inspected->program, out);
        for (int core = 0; core < inspected->cores; core++)
            list_core(&inspected->program->cores.at[core], core, names, out);
    }
}
