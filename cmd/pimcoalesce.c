// pimcoalesce: adjacent work is joined, and buffers get addresses.
#include "command/pimcoalesce.h"
#include "memory/allocate.h"

int main(int argc, char **argv) {
    Arena *arena = arena_new(NULL);
    PimcoalesceOptions *options = &pimcoalesce_options;
    Reader *reader = reader_open(arena, sole_operand(parse_options(arena, argc, argv, &pimcoalesce_tool)));
    require_stage(reader, read_header(reader), STAGE_PIM1);
    Pim *pim = pim_read(arena, reader, STAGE_PIM1);
    join_calls(arena, pim);
    assign_addresses(arena, pim, !options->separate);
    pim_write(arena, pim, STAGE_PIM2, reader);
    return 0;
}
