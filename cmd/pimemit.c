// pimemit: addressed Pim IR becomes an artifact directory, or a stream for pimsim.
#include "command/pimemit.h"
#include "emit/emit.h"
#include "stages/stages.h"

int main(int argc, char **argv) {
    Arena *arena = arena_new(NULL);
    PimemitOptions *options = &pimemit_options;
    Strings operands = parse_options(arena, argc, argv, &pimemit_tool);
    if (options->artifact.json && !options->artifact.directory)
        die_usage("--json needs -o DIR");
    Reader *reader = reader_open(arena, sole_operand(operands));
    require_stage(reader, read_header(reader), STAGE_PIM2);
    emit_program(arena, pim_read(arena, reader, STAGE_PIM2), reader, options->artifact);
    return 0;
}
