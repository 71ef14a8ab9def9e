// spat2pim: a schedule's tasks become each core's operations, with explicit loads, stores and sends.
#include "command/spat2pim.h"
#include "lower/lower.h"

int main(int argc, char **argv) {
    Arena *arena = arena_new(NULL);
    Reader *reader = reader_open(arena, sole_operand(parse_options(arena, argc, argv, &spat2pim_tool)));
    require_stage(reader, read_header(reader), STAGE_SCHED);
    Mapping *mapping = mapping_read(arena, reader);
    Workload *workload = lower_tasks(arena, mapping, LOWER_FULLY);
    follow_turns(arena, workload, mapping->turns);
    pim_write(arena, &workload->pim, STAGE_PIM0, reader);
    return 0;
}
