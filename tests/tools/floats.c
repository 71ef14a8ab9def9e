// Writes its arguments as float32: raw, or with a first argument such as 2x3:, as a .npy of that shape.
#include "tensor/dense.h"

#include <stdlib.h>
#include <string.h>

int main(int argc, char **argv) {
    Dense dense = {.at = NEW(arena_new(NULL), float, argc)};
    bool shaped = argc > 1 && strchr(argv[1], ':');
    for (char *at = argv[1]; shaped && *at; at++)
        dense.size[dense.rank++] = (int)strtol(at, &at, 10);
    int count = 0;
    for (int i = 1 + shaped; i < argc; i++)
        dense.at[count++] = strtof(argv[i], NULL);
    if (shaped)
        npy_write(stdout, &dense);
    else
        fwrite(dense.at, sizeof(float), count, stdout);
    return 0;
}
