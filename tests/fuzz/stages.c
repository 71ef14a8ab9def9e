// Fuzzes spatmerge, spat2pim, pimbuf, pimcoalesce and pimemit: a stream of any stage goes through the rest.
// What one of them accepts, it must turn into something that the next accepts.
#include "harness.h"

#include "emit/emit.h"
#include "memory/alias.h"
#include "memory/allocate.h"
#include "search/map.h"
#include "stages/stages.h"

// Larger inputs are only slower.
enum { MOST_ELEMENTS = 1 << 14, MOST_CORES = 256 };

static bool is_small(const Graph *graph) {
    EACH (tensor, graph->tensors)
        if (VOLUME(tensor->shape) > MOST_ELEMENTS)
            return false;
    EACH (node, graph->nodes)
        EACH (input, node->inputs)
            if (VOLUME(input->view) > MOST_ELEMENTS)
                return false;
    return true;
}

static bool is_small_program(const Pim *pim) {
    int64_t size = pim->chip.cores > MOST_CORES ? INT32_MAX : 0;
    EACH (call, pim->calls)
        size += kernel_instructions(call_kernel(pim, call));
    EACH (global, pim->globals)
        size += global->size + global->address;
    EACH (buffer, pim->buffers)
        size += buffer->size + buffer->address / MOST_CORES;
    EACH (matrix, pim->matrices)
        size += (int64_t)matrix->rows * matrix->columns;
    EACH (constant, pim->constants)
        size += constant->size + constant->tensor;
    return size < (int64_t)MOST_ELEMENTS * MOST_CORES;
}

static void own_fault(const char *message) {
    fputs(message, stderr);
    abort();
}

static void verify_own(Pim *pim, Stage stage) {
    die_handler = own_fault;
    pim_verify_stage(pim, stage, stage_makers[stage]);
    die_handler = refuse;
}

static Pim *first_pim(Arena *arena, Reader *reader, Stage stage, size_t variety) {
    if (stage != STAGE_SPAT && stage != STAGE_SCHED)
        return stage == STAGE_PROGRAM ? NULL : pim_read(arena, reader, stage);
    const Mapping *mapping = NULL;
    if (stage == STAGE_SCHED) {
        mapping = mapping_read(arena, reader);
    } else {
        const Graph *graph = graph_read(arena, reader);
        if (!is_small(graph))
            return NULL;
        Chip *chip = chip_load(arena, NULL);
        chip_resize(arena, chip, 1 + (int)(variety % 3), 8 << variety % 4,
                    variety % 11 < 3 ? 2 : 1 << 12); // 2 takes phases
        chip->local_bytes = 256 << variety % 7;
        Request request = {.target = {.bits = 8, .weight_bits = 8, .sum_bits = 8 << variety % 5 % 3},
                           .goal = (Goal)(variety % 13 % 3)};
        mapping = &map_graph(arena, graph, chip, request)->best->mapping;
    }
    Pim *pim = sequence_jobs(arena, &mapping->jobs, mapping->turns);
    verify_own(pim, STAGE_PIM0);
    return pim;
}

static void fuzz(Arena *arena, const uint8_t *bytes, size_t size) {
    Reader *reader = reader_from_memory(arena, "input", bytes, size);
    Stage stage = read_header(reader);
    Pim *pim = first_pim(arena, reader, stage, size);
    if (!pim || !is_small_program(pim))
        return;
    if (stage < STAGE_PIM1) {
        bufferize(arena, pim);
        verify_own(pim, STAGE_PIM1);
    }
    if (stage < STAGE_PIM2) {
        require_calls_fit(pim);
        require_global_fit(&pim->chip, allocate_memory(arena, pim));
        verify_own(pim, STAGE_PIM2);
    }
    emit_program(arena, pim, reader, (ArtifactOptions){0});
}
