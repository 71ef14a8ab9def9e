// Binds -i arguments to inputs, and writes results.
#include "tensor/samples.h"

#include "base/files.h"
#include "base/number.h"
#include "tensor/npz.h"
#include "tensor/source.h"

#include <math.h>
#include <string.h>
#include <unistd.h>

static const char *specs_text(Arena *arena, const InputSpec *specs, int count) {
    enum { SHOWN = 8 };
    const char *text = count ? "" : "none";
    for (int i = 0; i < MIN(count, SHOWN); i++)
        text = arena_printf(arena, "%s%s'%s' (%s)", text, i ? ", " : "", specs[i].name,
                            sizes_text(arena, specs[i].shape.rank, specs[i].shape.size));
    return count > SHOWN ? arena_printf(arena, "%s and %d more", text, count - SHOWN) : text;
}

// Names and paths may both hold '=', so the longest name that fits wins.
static int named_input(const char *argument, const InputSpec *specs, int count) {
    int best = -1;
    for (int i = 0; i < count; i++) {
        size_t length = strlen(specs[i].name);
        if (!strncmp(argument, specs[i].name, length) && argument[length] == '=' &&
            (best < 0 || length > strlen(specs[best].name)))
            best = i;
    }
    return best;
}

// The tensors' files while they are matched with the inputs.
typedef struct {
    Arena *arena;
    const InputSpec *specs;
    int count;
    Bytes *files;   // by input; one that has none yet has no name
    bool *is_named; // by input: an argument NAME=TENSOR gave its file
} InputFiles;

static void bind_file(const InputFiles *inputs, int input, Bytes file) {
    REQUIRE(!inputs->files[input].name, "input '%s' is given twice", inputs->specs[input].name);
    inputs->files[input] = file;
}

// Returns whether any of the archive's arrays is named after an input.
static bool bind_archive(const InputFiles *inputs, const Bytes *archive) {
    Strings names = npz_names(inputs->arena, archive);
    bool any = false;
    for (int input = 0; input < inputs->count; input++) {
        if (inputs->is_named[input] || !npz_has(names, inputs->specs[input].name))
            continue;
        bind_file(inputs, input, npz_extract(inputs->arena, archive, inputs->specs[input].name));
        any = true;
    }
    return any;
}

// Names bind first, so that the other files fill the remaining inputs in order, wherever they stand.
static Bytes *load_files(Arena *arena, Strings arguments, const InputSpec *specs, int count) {
    InputFiles inputs = {arena, specs, count, NEW(arena, Bytes, count), NEW(arena, bool, count)};
    const char *all = specs_text(arena, specs, count);
    Strings unnamed = {0};
    EACH (argument, arguments) {
        int input = named_input(*argument, specs, count);
        if (input >= 0) {
            bind_file(&inputs, input,
                      tensor_load(arena, *argument + strlen(specs[input].name) + 1, specs[input].name));
            inputs.is_named[input] = true;
        } else {
            REQUIRE(!strchr(*argument, '=') || !access(tensor_source(arena, *argument).path, F_OK),
                    "'%s' names no input and no file; the inputs are %s", *argument, all);
            PUSH(arena, unnamed, *argument);
        }
    }
    REQUIRE(arguments.count <= count, "more files (%d) are given than there are inputs: %s", arguments.count,
            all);

    ARRAY(Bytes) in_order = {0};
    EACH (argument, unnamed) {
        TensorSource source = tensor_source(arena, *argument);
        Bytes file = bytes_load(arena, source.path, MAX_TENSOR_BYTES);
        if (!source.array && is_zip(&file) && bind_archive(&inputs, &file))
            bytes_release(&file);
        else
            PUSH(arena, in_order, tensor_select(arena, file, source.array, NULL));
    }
    int next = 0;
    for (int input = 0; input < count; input++) {
        if (!inputs.files[input].name && next < in_order.count)
            inputs.files[input] = in_order.at[next++];
        REQUIRE(inputs.files[input].name, "input %s has no file; give one with -i",
                specs_text(arena, &specs[input], 1));
    }
    REQUIRE(next == in_order.count, "%s: is left over, since every input has a tensor: %s",
            ITEM(in_order, next).name, all);
    return inputs.files;
}

// Axes of size 1 do not change the order of elements, so a file may have more or fewer of them than the
// input.
static bool same_layout(int rank, const int *size, int other_rank, const int *other_size) {
    for (int i = 0, j = 0;; i++, j++) {
        while (i < rank && size[i] == 1)
            i++;
        while (j < other_rank && other_size[j] == 1)
            j++;
        if (i == rank || j == other_rank)
            return i == rank && j == other_rank;
        if (size[i] != other_size[j])
            return false;
    }
}

typedef enum {
    SAMPLES_ONE,     // the input's own shape
    SAMPLES_STACKED, // one more leading axis
    SAMPLES_JOINED   // the input's first axis is a batch, and the file's is longer
} SampleLayout;

static SampleLayout layout_of(Arena *arena, const Dense *tensor, const InputSpec *spec, const char *name) {
    const Shape *shape = &spec->shape;
    bool fits = VOLUME(*tensor) > 0, has_axis = fits && tensor->rank > 0;
    bool stacks = has_axis && same_layout(tensor->rank - 1, tensor->size + 1, shape->rank, shape->size);
    if (stacks && tensor->rank == shape->rank + 1)
        return SAMPLES_STACKED;
    if (fits && same_layout(tensor->rank, tensor->size, shape->rank, shape->size))
        return SAMPLES_ONE;
    // The one axis of a vector holds features, so a longer vector is a mistake and not a data set.
    bool has_batch = shape->rank > 1 || (shape->rank == 1 && shape->size[0] == 1);
    if (has_axis && has_batch &&
        same_layout(tensor->rank - 1, tensor->size + 1, shape->rank - 1, shape->size + 1)) {
        REQUIRE(tensor->size[0] % shape->size[0] == 0,
                "%s: has %d samples, which is not a multiple of %d, the batch size of input '%s'", name,
                tensor->size[0], shape->size[0], spec->name);
        return SAMPLES_JOINED;
    }
    REQUIRE(stacks, "%s: has shape %s, but input '%s' has shape %s (samples lie along %sa new leading axis)",
            name, sizes_text(arena, tensor->rank, tensor->size), spec->name,
            sizes_text(arena, shape->rank, shape->size), has_batch ? "its first axis or " : "");
    return SAMPLES_STACKED;
}

// Run-time values are floats. A rounded integer is another id or count, so it would give a wrong result.
static void require_exact_integers(Arena *arena, const Dense *tensor, const char *name) {
    if (!tensor->exact || tensor->exact_type->kind == 'f')
        return;
    for (int i = 0, count = VOLUME(*tensor); i < count; i++)
        REQUIRE(fabsf(tensor->at[i]) < 0x1p24f || dense_exact_at(tensor, i) == tensor->at[i],
                "%s: element [%s] is %.0Lf, which float32 cannot hold exactly; run-time integers are exact "
                "up to 2^24, so save the tensor as floats if it may be rounded",
                name, dense_position(arena, tensor, i), dense_exact_at(tensor, i));
}

// It has no elements yet.
static Dense dense_shaped(const Shape *shape, bool stacked, int count) {
    Dense dense = {.rank = shape->rank + stacked, .size = {stacked ? count : 0}};
    memcpy(dense.size + stacked, shape->size, shape->rank * sizeof(int));
    return dense;
}

Samples samples_read(Arena *arena, Strings arguments, const InputSpec *specs, int input_count) {
    Bytes *files = load_files(arena, arguments, specs, input_count);
    Samples samples = {.count = 1, .specs = specs, .tensors = NEW(arena, Dense, input_count)};
    for (int input = 0; input < input_count; input++) {
        const Shape *shape = &specs[input].shape;
        Dense tensor = dense_parse(arena, &files[input]);
        bytes_release(&files[input]);
        SampleLayout layout = layout_of(arena, &tensor, &specs[input], files[input].name);
        require_exact_integers(arena, &tensor, files[input].name);
        int count = VOLUME(tensor) / VOLUME(*shape);
        samples.tensors[input] = dense_shaped(shape, layout != SAMPLES_ONE, count);
        samples.tensors[input].at = tensor.at;
        if (layout == SAMPLES_ONE)
            continue;
        REQUIRE(!samples.stacked || samples.count == count, "%s: has %d samples, but an earlier input has %d",
                files[input].name, count, samples.count);
        if (!samples.stacked && layout == SAMPLES_JOINED)
            samples.batch = shape->size[0];
        samples.stacked = true;
        samples.count = count;
    }
    return samples;
}

float **states_read(Arena *arena, Strings arguments, const InputSpec *specs, int count) {
    float **states = NEW(arena, float *, count);
    EACH (argument, arguments) {
        int state = named_input(*argument, specs, count);
        REQUIRE(state >= 0, "--state is '%s', but must be NAME=FILE; the states are %s", *argument,
                specs_text(arena, specs, count));
        const InputSpec *spec = &specs[state];
        REQUIRE(!states[state], "state '%s' is given twice", spec->name);
        Bytes file = tensor_load(arena, *argument + strlen(spec->name) + 1, spec->name);
        Dense tensor = dense_parse(arena, &file);
        bytes_release(&file);
        REQUIRE(same_layout(tensor.rank, tensor.size, spec->shape.rank, spec->shape.size),
                "%s: has shape %s, but the state is %s", file.name,
                sizes_text(arena, tensor.rank, tensor.size), specs_text(arena, spec, 1));
        require_exact_integers(arena, &tensor, file.name);
        states[state] = tensor.at;
    }
    for (int state = 0; state < count; state++)
        states[state] = states[state] ? states[state] : NEW(arena, float, VOLUME(specs[state].shape));
    return states;
}

void samples_repeat(Samples *samples, int rounds) {
    if (!samples->stacked && rounds > 1) {
        samples->stacked = true;
        samples->count = rounds;
    }
}

void samples_join_results(const Samples *samples, Dense *results, int count) {
    for (Dense *result = results; samples->batch && result < results + count; result++) {
        if (result->rank < 2 || result->size[1] != samples->batch)
            continue;
        result->size[1] *= result->size[0];
        memmove(result->size, result->size + 1, --result->rank * sizeof(int));
        result->size[result->rank] = 0;
    }
}

Samples samples_random(Arena *arena, const InputSpec *specs, int input_count, uint64_t seed, int count) {
    Samples samples = {MAX(count, 1), count > 0, specs, .tensors = NEW(arena, Dense, input_count)};
    for (int input = 0; input < input_count; input++) {
        Dense *tensor = &samples.tensors[input];
        *tensor = dense_new(arena, &specs[input].shape, samples.stacked, samples.count);
        for (int i = 0, elements = VOLUME(*tensor); i < elements; i++)
            tensor->at[i] = (float)(2 * random_unit(&seed) - 1);
    }
    return samples;
}

const float *sample_of(const Samples *samples, int input, int sample) {
    const Dense *tensor = &samples->tensors[input];
    const Shape *shape = &samples->specs[input].shape;
    return tensor->at + (tensor->rank > shape->rank ? (size_t)sample * VOLUME(*shape) : 0);
}

Dense dense_new(Arena *arena, const Shape *shape, bool stacked, int count) {
    int64_t elements = (int64_t)VOLUME(*shape) * (stacked ? count : 1);
    Dense dense = dense_shaped(shape, stacked, count);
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
