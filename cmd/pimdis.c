// pimdis: a readable listing of any stream or program.
#include "base/options.h"
#include "inspect/listing.h"

int main(int argc, char **argv) {
    Arena *arena = arena_new(NULL);
    const Tool tool = {"pimdis", "[STREAM|PROGRAM]", 1,
                       "List a stream of any stage or a program, one item a line.", NULL};
    Inspected inspected = inspected_read(arena, sole_operand(parse_options(arena, argc, argv, &tool)), NULL);
    list_inspected(arena, &inspected, stdout);
    return 0;
}
