// A label's rank is the number of classes that beat it. Of equal scores the first wins, as in argmax.
#include "sim/values/accuracy.h"

#include <math.h>

Dense labels_read(Arena *arena, const char *path, const Program *program, int samples) {
    REQUIRE(program->outputs.count, "%s has no output to compare with the labels", program->source);
    Dense labels = dense_read(arena, path);
    const HostTensor *output = &program->outputs.at[0];
    int count = VOLUME(labels), each = count / samples, leading = 1;
    for (int axis = 0; axis < output->view.rank - 1 && leading < each; axis++)
        leading *= output->view.size[axis];
    REQUIRE(count % samples == 0 && leading == each,
            "%s has %d labels, but there are %d samples, and output '%s' has shape %s", path, count, samples,
            output->name, sizes_text(arena, output->view.rank, output->view.size));
    int classes = VOLUME(output->view) / each;
    for (int i = 0; i < count; i++)
        REQUIRE(labels.at[i] >= 0 && labels.at[i] < (double)classes && labels.at[i] == floorf(labels.at[i]),
                "%s: label %d is %g, but the classes are 0 to %d", path, i, labels.at[i], classes - 1);
    return labels;
}

Accuracy accuracy_of(const Dense *scores, const Dense *labels) {
    int count = VOLUME(*labels), classes = VOLUME(*scores) / count, first = 0, among_five = 0;
    for (int i = 0; i < count; i++) {
        const float *row = scores->at + (size_t)i * classes;
        int label = (int)labels->at[i], rank = 0;
        if (isnan(row[label]))
            continue;
        for (int other = 0; other < classes; other++)
            rank += row[other] > row[label] || (row[other] == row[label] && other < label);
        first += rank == 0;
        among_five += rank < 5;
    }
    return (Accuracy){(double)first / count, (double)among_five / count};
}

void accuracy_spread(const Accuracy *trials, int count, Accuracy *mean, Accuracy *deviation) {
    Accuracy sum = {0}, squares = {0};
    for (int i = 0; i < count; i++)
        sum = (Accuracy){sum.top1 + (trials[i].top1 - trials[0].top1),
                         sum.top5 + (trials[i].top5 - trials[0].top5)};
    *mean = (Accuracy){trials[0].top1 + sum.top1 / count, trials[0].top5 + sum.top5 / count};
    for (int i = 0; i < count; i++) {
        squares.top1 += pow(trials[i].top1 - mean->top1, 2);
        squares.top5 += pow(trials[i].top5 - mean->top5, 2);
    }
    int freedom = count > 1 ? count - 1 : 1;
    *deviation = (Accuracy){sqrt(squares.top1 / freedom), sqrt(squares.top5 / freedom)};
}
