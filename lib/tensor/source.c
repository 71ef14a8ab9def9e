// Splits a tensor's argument, and unpacks the array that it names.
#include "tensor/source.h"

#include "tensor/npz.h"

#include <string.h>
#include <unistd.h>

TensorSource tensor_source(Arena *arena, const char *argument) {
    if (access(argument, F_OK) != 0) {
        for (const char *colon = strchr(argument, ':'); colon; colon = strchr(colon + 1, ':')) {
            const char *path = arena_copy(arena, argument, colon - argument);
            if (!strcmp(path, "-") || !access(path, F_OK))
                return (TensorSource){path, colon + 1};
        }
    }
    return (TensorSource){argument, NULL};
}

Bytes tensor_select(Arena *arena, Bytes file, const char *array, const char *fallback) {
    if (!is_zip(&file)) {
        REQUIRE(!array, "%s: is not a .npz archive, so it has no array '%s'", file.name, array);
        return file;
    }
    if (!array && fallback && npz_has(npz_names(arena, &file), fallback))
        array = fallback;
    Bytes member = npz_extract(arena, &file, array);
    bytes_release(&file);
    return member;
}

Bytes tensor_load(Arena *arena, const char *argument, const char *fallback) {
    TensorSource source = tensor_source(arena, argument);
    return tensor_select(arena, bytes_load(arena, source.path, MAX_TENSOR_BYTES), source.array, fallback);
}
