// Labels are one-hot if there is a number for every score of the output, and otherwise they are class
// numbers.
#include "sim/values/labels.h"

#include "tensor/source.h"
#include "tensor/text.h"

#include <math.h>

// The size of the last axis that is longer than 1.
static int row_length(int rank, const int *size) {
    while (rank && size[rank - 1] == 1)
        rank--;
    return rank ? size[rank - 1] : 1;
}

static Dense from_one_hot(Arena *arena, const Dense *rows, int classes, const char *name) {
    int count = VOLUME(*rows) / classes;
    Dense labels = {1, {count}, .at = NEW(arena, float, count)};
    for (int i = 0; i < count; i++) {
        const float *row = rows->at + (size_t)i * classes;
        int ones = 0, zeros = 0;
        for (int column = 0; column < classes; column++) {
            ones += row[column] == 1;
            zeros += row[column] == 0;
            labels.at[i] = row[column] == 1 ? (float)column : labels.at[i];
        }
        REQUIRE(ones == 1 && zeros == classes - 1,
                "%s has a number for each of %d classes, but the row of label %d is not one 1 among zeros",
                name, classes, i);
    }
    return labels;
}

// A sample may have several labels, one for each position along the output's leading axes: a batch, or the
// tokens of a sequence. Returns the number of classes that this leaves, or 0 if no axes make that many
// positions.
static int classes_for(const View *output, int labels_per_sample) {
    int positions = 1;
    for (int axis = 0; axis < output->rank - 1 && positions < labels_per_sample; axis++)
        positions *= output->size[axis];
    return positions == labels_per_sample ? VOLUME(*output) / positions : 0;
}

Dense labels_read(Arena *arena, const char *argument, const Program *program, int samples) {
    REQUIRE(program->outputs.count, "%s has no output to compare with the labels", program->source);
    const HostTensor *output = &program->outputs.at[0];
    Bytes bytes = tensor_load(arena, argument, "labels");
    Dense labels = is_plain_text(&bytes) ? text_parse(arena, &bytes) : dense_parse(arena, &bytes);
    bytes_release(&bytes);

    const char *shape = sizes_text(arena, labels.rank, labels.size);
    int scores = row_length(output->view.rank, output->view.size);
    if (scores > 1 && row_length(labels.rank, labels.size) == scores &&
        VOLUME(labels) == (int64_t)samples * VOLUME(output->view))
        labels = from_one_hot(arena, &labels, scores, bytes.name);
    int count = VOLUME(labels), classes = count % samples ? 0 : classes_for(&output->view, count / samples);
    REQUIRE(classes,
            "%s has %d labels, but there are %d samples; its shape is %s, and that of output '%s' is %s",
            bytes.name, count, samples, shape, output->name,
            sizes_text(arena, output->view.rank, output->view.size));
    for (int i = 0; i < count; i++)
        REQUIRE(labels.at[i] >= 0 && labels.at[i] < (double)classes && labels.at[i] == floorf(labels.at[i]),
                "%s: label %d is %g, but the classes are 0 to %d", bytes.name, i, labels.at[i], classes - 1);
    return labels;
}
