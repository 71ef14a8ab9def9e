// spat2pim: writes a mapping's jobs out in the order of its turns, with the synchronisation that they need.
#include "command/spat2pim.h"
#include "stages/stages.h"

int main(int argc, char **argv) {
    Arena *arena = arena_new(NULL);
    Reader *reader = reader_open(arena, sole_operand(parse_options(arena, argc, argv, &spat2pim_tool)));
    require_stage(reader, read_header(reader), STAGE_SCHED);
    const Mapping *mapping = mapping_read(arena, reader);
    pim_write(arena, sequence_jobs(arena, &mapping->jobs, mapping->turns), STAGE_PIM0, reader);
    return 0;
}
