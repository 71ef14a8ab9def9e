// pimbuf: values become buffers and views of them.
#include "command/pimbuf.h"
#include "memory/alias.h"
#include "stages/stages.h"

int main(int argc, char **argv) {
    Arena *arena = arena_new(NULL);
    Reader *reader = reader_open(arena, sole_operand(parse_options(arena, argc, argv, &pimbuf_tool)));
    require_stage(reader, read_header(reader), STAGE_PIM0);
    Pim *pim = pim_read(arena, reader, STAGE_PIM0);
    bufferize(arena, pim);
    pim_write(arena, pim, STAGE_PIM1, reader);
    return 0;
}
