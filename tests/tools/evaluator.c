// usage: evaluator PROGRAM ROUNDS [INPUT]...
// Prints "tape" or "machine": the way in which pimsim would compute the program's ideal values. Both ways
// give the same values, so nothing else shows it.
#include "sim/values/values.h"

#include <stdlib.h>

int main(int argc, char **argv) {
    REQUIRE(argc >= 3, "usage: evaluator PROGRAM ROUNDS [INPUT]...");
    Arena *arena = arena_new(NULL);
    Program *program = program_read(arena, argv[1], NULL);
    int rounds = (int)strtol(argv[2], NULL, 10);
    Strings paths = {0};
    for (int i = 3; i < argc; i++)
        PUSH(arena, paths, argv[i]);
    Samples inputs = host_read_inputs(arena, program, paths);
    puts(evaluator_new(arena, program, &inputs, rounds, 1, WATCH_NOTHING)->tape ? "tape" : "machine");
    arena_free(arena);
    return 0;
}
