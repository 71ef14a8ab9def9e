// Joins each stage's schema, migration and checks.
#include "stages/stages.h"

#include "base/number.h"
#include "memory/allocate.h"
#include "memory/crossbars.h"
#include "pim/lag.h"
#include "pim/verify.h"
#include "route/route.h"
#include "schedule/schedule.h"
#include "stages/format_1.h"
#include "tuning/tuning.h"

static void schedule_anew(Arena *arena, Mapping *mapping, const char *source) {
    // Tasks may have been moved one by one, so each core counts as one worker.
    EACH (task, mapping->tasks)
        task->worker = task->core;
    Lowered *lowered = lower_tasks(arena, mapping);
    bind_workers(arena, lowered, mapping->tasks, false);
    int ring_size = 0;
    EACH (group, mapping->jobs.pim.groups)
        ring_size = MAX(ring_size, group->ring.size);
    allocate_crossbars(arena, &lowered->graph, ring_size);
    mapping->jobs = *route_sends(arena, &lowered->graph, mapping->routing, CORES_PHYSICAL);
    pim_compact(arena, &mapping->jobs.pim);
    pim_verify(&mapping->jobs.pim, source);
    require_calls_fit(&mapping->jobs.pim);
    ScheduleSettings settings = {.goal = mapping->forecast.goal,
                                 .partner_wait = WAIT_IN_DISPATCH,
                                 .earliest_start_weight = EARLIEST_START_WEIGHT};
    const Schedule *schedule =
        schedule_jobs(arena, workload_new(arena, &mapping->jobs, mapping->tasks, CORES_PHYSICAL), settings);
    mapping->turns = schedule->turns;
    mapping->forecast = schedule_forecast(schedule, settings.goal);
}

Mapping *mapping_read(Arena *arena, Reader *reader) {
    const char *source = reader_name(reader);
    Mapping *mapping = NEW(arena, Mapping, 1);
    if (reader_format(reader) == 1)
        read_format_1_mapping(arena, reader, mapping);
    else
        read_document(reader, &mapping_schema, mapping);
    bool has_current_jobs =
        mapping->jobs.jobs.count && mapping->lowered_from.checksum == mapping_work_checksum(mapping);
    mapping_verify_tasks(arena, mapping, source);
    if (has_current_jobs)
        mapping_verify_jobs(mapping, source);
    else
        schedule_anew(arena, mapping, source);
    return mapping;
}

void mapping_write(Writer *writer, const Mapping *mapping) {
    Mapping written = *mapping;
    written.lowered_from.checksum = mapping_work_checksum(mapping);
    write_header(writer, STAGE_SCHED);
    write_document(writer, &mapping_schema, &written);
}

void pim_verify_stage(const Pim *pim, Stage stage, const char *source) {
    pim_verify(pim, source);
    pim_verify_synchronisation(pim, source);
    verify_lives(pim, source);
    if (stage == STAGE_PIM2)
        verify_addresses(pim, source);
}

Pim *pim_read(Arena *arena, Reader *reader, Stage stage) {
    Pim *pim =
        reader_format(reader) == 1 ? read_format_1_pim(arena, reader) : read_pim_document(arena, reader);
    pim_verify_stage(pim, stage, reader_name(reader));
    return pim;
}

void pim_write(Arena *arena, const Pim *pim, Stage stage, Reader *reader) {
    Writer *writer = writer_open(arena);
    write_header(writer, stage);
    write_document(writer, &pim_schema, pim);
    forward_data(reader, writer);
}
