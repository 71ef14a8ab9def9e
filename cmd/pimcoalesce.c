// pimcoalesce: gives buffers addresses, and spills what a core cannot hold.
#include "command/pimcoalesce.h"
#include "memory/allocate.h"
#include "stages/stages.h"

int main(int argc, char **argv) {
    Arena *arena = arena_new(NULL);
    PimcoalesceOptions *options = &pimcoalesce_options;
    Reader *reader = reader_open(arena, sole_operand(parse_options(arena, argc, argv, &pimcoalesce_tool)));
    require_stage(reader, read_header(reader), STAGE_PIM1);
    Pim *pim = pim_read(arena, reader, STAGE_PIM1);
    require_calls_fit(pim);
    MemoryUse use = options->separate ? allocate_without_sharing(arena, pim) : allocate_memory(arena, pim);
    REQUIRE(use.peak_bytes <= local_limit(&pim->chip),
            "with --no-sharing, a core needs %lld bytes of local memory and has %lld",
            (long long)use.peak_bytes, (long long)local_limit(&pim->chip));
    require_global_fit(&pim->chip, use);
    pim_write(arena, pim, STAGE_PIM2, reader);
    return 0;
}
