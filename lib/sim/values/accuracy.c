// A label's rank is the number of classes that beat it. Of equal scores the first wins, as in argmax.
#include "sim/values/accuracy.h"

#include <math.h>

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
