// Binds -i arguments to inputs, and writes results.
#include "tensor/samples.h"

#include "base/files.h"
#include "base/number.h"

#include <string.h>
#include <unistd.h>

static const char *ports_text(Arena *arena, const Port *ports, int count) {
    enum { SHOWN = 8 };
    const char *text = count ? "" : "none";
    for (int i = 0; i < MIN(count, SHOWN); i++)
        text = arena_printf(arena, "%s%s'%s' (%s)", text, i ? ", " : "", ports[i].name,
                            sizes_text(arena, ports[i].shape.rank, ports[i].shape.size));
    return count > SHOWN ? arena_printf(arena, "%s and %d more", text, count - SHOWN) : text;
}

// Names and paths may both hold '=', so the longest name that fits wins.
static int named_port(const char *argument, const Port *ports, int count) {
    int best = -1;
    for (int i = 0; i < count; i++) {
        size_t length = strlen(ports[i].name);
        if (!strncmp(argument, ports[i].name, length) && argument[length] == '=' &&
            (best < 0 || length > strlen(ports[best].name)))
            best = i;
    }
    return best;
}

static const char **paths_by_port(Arena *arena, Strings arguments, const Port *ports, int count) {
    const char **paths = NEW(arena, const char *, count), *all = ports_text(arena, ports, count);
    Strings unnamed = {0};
    EACH (argument, arguments) {
        int port = named_port(*argument, ports, count);
        if (port >= 0) {
            REQUIRE(!paths[port], "input '%s' is given twice", ports[port].name);
            paths[port] = *argument + strlen(ports[port].name) + 1;
        } else {
            REQUIRE(!strchr(*argument, '=') || !access(*argument, F_OK),
                    "'%s' names no input and no file; the inputs are %s", *argument, all);
            PUSH(arena, unnamed, *argument);
        }
    }
    REQUIRE(arguments.count <= count, "more files (%d) are given than there are inputs: %s", arguments.count,
            all);
    for (int port = 0, next = 0; port < count; port++) {
        if (!paths[port] && next < unnamed.count)
            paths[port] = unnamed.at[next++];
        REQUIRE(paths[port], "input %s has no file; give one with -i", ports_text(arena, &ports[port], 1));
    }
    return paths;
}

Samples samples_read(Arena *arena, Strings arguments, const Port *ports, int port_count) {
    const char **paths = paths_by_port(arena, arguments, ports, port_count);
    Samples samples = {1, false, ports, NEW(arena, Dense, port_count)};
    for (int port = 0; port < port_count; port++) {
        const Shape *shape = &ports[port].shape;
        Dense *tensor = &samples.tensors[port];
        *tensor = dense_read(arena, paths[port]);
        int extra = tensor->rank - shape->rank;
        REQUIRE((extra == 0 || extra == 1) && VOLUME(*tensor) &&
                    !memcmp(tensor->size + extra, shape->size, shape->rank * sizeof(int)),
                "%s: has shape %s, but input '%s' has shape %s (a file may add one leading axis of samples)",
                paths[port], sizes_text(arena, tensor->rank, tensor->size), ports[port].name,
                sizes_text(arena, shape->rank, shape->size));
        if (!extra)
            continue;
        REQUIRE(!samples.stacked || samples.count == tensor->size[0],
                "%s: has %d samples, but an earlier input has %d", paths[port], tensor->size[0],
                samples.count);
        samples.stacked = true;
        samples.count = tensor->size[0];
    }
    return samples;
}

Samples samples_random(Arena *arena, const Port *ports, int port_count, uint64_t seed, int count) {
    Samples samples = {MAX(count, 1), count > 0, ports, NEW(arena, Dense, port_count)};
    for (int port = 0; port < port_count; port++) {
        Dense *tensor = &samples.tensors[port];
        *tensor = dense_new(arena, &ports[port].shape, samples.stacked, samples.count);
        for (int i = 0, elements = VOLUME(*tensor); i < elements; i++)
            tensor->at[i] = (float)(2 * random_unit(&seed) - 1);
    }
    return samples;
}

const float *sample_of(const Samples *samples, int port, int sample) {
    const Dense *tensor = &samples->tensors[port];
    const Shape *shape = &samples->ports[port].shape;
    return tensor->at + (tensor->rank > shape->rank ? (size_t)sample * VOLUME(*shape) : 0);
}

Dense dense_new(Arena *arena, const Shape *shape, bool stacked, int count) {
    Dense dense = {.rank = shape->rank + stacked, .size = {stacked ? count : 0}};
    memcpy(dense.size + stacked, shape->size, shape->rank * sizeof(int));
    int64_t elements = (int64_t)VOLUME(*shape) * (stacked ? count : 1);
    dense.at = NEW(arena, float, checked_int(elements, "the number of elements in all samples"));
    return dense;
}

char *numbered_path(Arena *arena, const char *folder, const char *stem, int number) {
    return arena_printf(arena, "%s/%s_%d.npy", folder, stem, number);
}

void numbered_write(Arena *arena, const char *folder, const char *stem, const Dense *tensors, int count) {
    REQUIRE(*folder, "the name of the output folder is empty");
    make_parents(arena, numbered_path(arena, folder, stem, 0));
    OutputFile *outputs = NEW(arena, OutputFile, count);
    for (int i = 0; i < count; i++) {
        outputs[i] = output_open(arena, numbered_path(arena, folder, stem, i));
        npy_write(outputs[i].file, &tensors[i]);
        output_close(&outputs[i]);
    }
    int end = count;
    while (!access(numbered_path(arena, folder, stem, end), F_OK))
        require_not_input(numbered_path(arena, folder, stem, end++));
    for (int i = 0; i < count; i++)
        output_commit(&outputs[i]);
    for (int stale = count; stale < end; stale++)
        unlink(numbered_path(arena, folder, stem, stale));
}
