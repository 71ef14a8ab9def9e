// A wide range has coarse steps, and a narrow one clips. The error of a range is the sum of both: a twelfth
// of the squared step for each value, and the squared distance of each value beyond it. Where calibration saw
// only some of the samples, the clipping also counts one unseen value beyond the greatest.
#include "sim/analog/histogram.h"

#include "sim/analog/converters.h"

#include <float.h>
#include <math.h>
#include <string.h>

// A bin is named by a magnitude's exponent and the first bits of its fraction.
enum {
    FRACTION_BITS = 4,
    OCTAVES = 48,
    BINS = OCTAVES << FRACTION_BITS,
    FIRST_BIN = (127 - OCTAVES / 2) << FRACTION_BITS
};

// Zeros are not counted, since every range holds them exactly.
typedef struct {
    double weights[BINS];
    float greatest[BINS]; // the magnitude that stands for the bin
} HistogramSide;

struct Histogram {
    HistogramSide sides[2]; // positive, negative
    bool is_complete;
};

Histogram *histogram_new(Arena *arena, bool is_complete) {
    Histogram *histogram = NEW(arena, Histogram, 1);
    histogram->is_complete = is_complete;
    return histogram;
}

static inline void add_value(Histogram *histogram, float value, Interval interval, double weight) {
    if (!(value >= interval.low && value <= interval.high && value != 0))
        return;
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    HistogramSide *side = &histogram->sides[bits >> 31];
    int bin =
        MIN(MAX((int)((bits & INT32_MAX) >> (FLT_MANT_DIG - 1 - FRACTION_BITS)) - FIRST_BIN, 0), BINS - 1);
    side->weights[bin] += weight;
    side->greatest[bin] = MAX(side->greatest[bin], fabsf(value));
}

// Of a long run, each value near the extremes is counted, because those decide the clipping. Of the others,
// one stands for THINNING, which has no factor in common with LANES and so visits every sample.
void histogram_add(Histogram *histogram, const AnalogKernels *kernels, const float *values, size_t count,
                   Interval interval, double weight) {
    enum { SHORT_RUN = 128, THINNING = 61, CHUNK = 4096 };
    const float near = 0.8F;
    if (count <= SHORT_RUN) {
        for (size_t i = 0; i < count; i++)
            add_value(histogram, values[i], interval, weight);
        return;
    }
    Interval extremes = kernels->extremes(values, count), body = {near * extremes.low, near * extremes.high};
    for (size_t first = 0; first < count; first += CHUNK) {
        float outside[CHUNK + LANES];
        size_t found = kernels->copy_outside(outside, values + first, MIN(count - first, CHUNK), body);
        for (size_t i = 0; i < found; i++)
            add_value(histogram, outside[i], interval, weight);
    }
    body = (Interval){MAX(body.low, interval.low), MIN(body.high, interval.high)};
    for (size_t i = THINNING / 2; i < count; i += THINNING)
        add_value(histogram, values[i], body, weight * THINNING);
}

void histogram_merge(Histogram *histogram, const Histogram *other) {
    for (int sign = 0; sign < 2; sign++) {
        HistogramSide *side = &histogram->sides[sign];
        for (int bin = 0; bin < BINS; bin++) {
            side->weights[bin] += other->sides[sign].weights[bin];
            side->greatest[bin] = MAX(side->greatest[bin], other->sides[sign].greatest[bin]);
        }
    }
}

// The bins that are in use, from the greatest magnitude down.
typedef struct {
    int count;
    double magnitudes[BINS + 1], weights[BINS]; // a magnitude of 0 follows the last
    double weight;                              // of all
    double tail; // the mean of an exponential tail, fitted to the greatest values
} SortedSide;

static void sort_side(SortedSide *sorted, const HistogramSide *side) {
    enum { TAIL_VALUES = 4 };
    sorted->count = 0;
    sorted->weight = 0;
    double excess = 0, tail_weight = 0;
    for (int bin = BINS - 1; bin >= 0; bin--) {
        if (!side->weights[bin])
            continue;
        if (sorted->count && sorted->weight <= TAIL_VALUES) {
            tail_weight = sorted->weight;
            excess += tail_weight * (sorted->magnitudes[sorted->count - 1] - side->greatest[bin]);
        }
        sorted->magnitudes[sorted->count] = side->greatest[bin];
        sorted->weights[sorted->count++] = side->weights[bin];
        sorted->weight += side->weights[bin];
    }
    sorted->magnitudes[sorted->count] = 0;
    sorted->tail = excess / MAX(tail_weight, 1);
}

static void sort_sides(SortedSide sides[2], const Histogram *histogram) {
    for (int sign = 0; sign < 2; sign++) {
        sort_side(&sides[sign], &histogram->sides[sign]);
        if (histogram->is_complete)
            sides[sign].tail = 0;
    }
}

static double peak_of(const SortedSide sides[2]) {
    return MAX(sides[0].magnitudes[0], sides[1].magnitudes[0]);
}

// Masks are a narrow cluster of negative values, with a gap between them and all the others. There may be
// several such clusters. A mask that calibration did not meet is known by its size alone.
float histogram_remove_masks(Histogram *histogram) {
    enum { LEAST_MASK = 50, CLUSTER_RATIO = 3, GAP_RATIO = 4, LEAST_UNSEEN_MASK = 1000, UNSEEN_RATIO = 16 };
    SortedSide sides[2];
    sort_sides(sides, histogram);
    const double *negatives = sides[1].magnitudes;
    double level = MAX(LEAST_UNSEEN_MASK, UNSEEN_RATIO * peak_of(sides));
    for (int start = 0, i = 0; negatives[i] >= MAX(LEAST_MASK, negatives[start] / CLUSTER_RATIO); i++) {
        double others = MAX(negatives[i + 1], sides[0].magnitudes[0]);
        if (others && negatives[i] > GAP_RATIO * others) {
            level = MIN(negatives[i] / 2, MAX(LEAST_UNSEEN_MASK, UNSEEN_RATIO * others));
            start = i + 1;
        }
    }
    HistogramSide *side = &histogram->sides[1];
    for (int bin = 0; bin < BINS; bin++)
        if (side->greatest[bin] > level)
            side->weights[bin] = side->greatest[bin] = 0;
    return (float)-MIN(level, FLT_MAX);
}

static double clipping_error(const SortedSide *side, double limit) {
    double error = 0, gap = side->magnitudes[0] - limit, tail = side->tail;
    for (int i = 0; side->magnitudes[i] > limit; i++)
        error += side->weights[i] * (side->magnitudes[i] - limit) * (side->magnitudes[i] - limit);
    if (tail) // the unseen value weighs as much as the greatest did
        error += MIN(side->weights[0], 1) *
                 (gap > 0 ? 2 * tail * tail + 2 * tail * gap + gap * gap : 2 * tail * tail * exp(gap / tail));
    return error;
}

// The choice of one end of a range, or of both if they are equal.
typedef struct {
    const SortedSide *clipped[2]; // the sides that the limit cuts; the second may be NULL
    double weight, steps;
    double other_end; // what the steps cover besides the limit
} LimitChoice;

static double error_of(const LimitChoice *choice, double limit) {
    double step = (limit + choice->other_end) / choice->steps;
    return choice->weight * step * step / 12 + clipping_error(choice->clipped[0], limit) +
           (choice->clipped[1] ? clipping_error(choice->clipped[1], limit) : 0);
}

// The error has one minimum, so the search walks from the greatest value for as long as the error falls.
static double best_limit(const LimitChoice *choice, double peak) {
    enum { MOST_MOVES = 400 };
    const double ratio = 1.02;
    double limit = peak, error = error_of(choice, peak);
    double factor = error_of(choice, peak * ratio) < error ? ratio : 1 / ratio;
    for (int move = 0; move < MOST_MOVES; move++) {
        double next = error_of(choice, limit * factor);
        if (!(next < error))
            break;
        error = next;
        limit *= factor;
    }
    return MIN(limit, FLT_MAX / 4);
}

static LimitChoice symmetric_choice(const SortedSide sides[2], double most) {
    return (LimitChoice){{&sides[0], &sides[1]}, sides[0].weight + sides[1].weight, most, 0};
}

static bool are_multiples(const SortedSide *side, double spacing) {
    for (int i = 0; i < side->count; i++) {
        double multiple = side->magnitudes[i] / spacing;
        if (fabs(multiple - rint(multiple)) > 5e-4 || multiple < 0.5)
            return false;
    }
    return true;
}

// Pixels, indices, truth values and the tensors of a quantised model are whole multiples of some spacing, and
// a step that divides it rounds them without error. Returns the spacing, if `span` is at most `steps` of it,
// or 0.
static double spacing_of(const SortedSide sides[2], double span, double steps) {
    enum { MOST_PARTS = 4095 };
    double peak = peak_of(sides);
    for (int parts = 1; peak && parts <= MOST_PARTS && span / peak * parts < steps + 0.5; parts++)
        if (are_multiples(&sides[0], peak / parts) && are_multiples(&sides[1], peak / parts))
            return peak / parts;
    return 0;
}

Interval histogram_result_range(const Histogram *histogram, int bits) {
    SortedSide sides[2];
    sort_sides(sides, histogram);
    double steps = most_code(bits, false), peaks[] = {sides[0].magnitudes[0], sides[1].magnitudes[0]};
    double ends[] = {peaks[0], peaks[1]}, spacing = spacing_of(sides, peaks[0] + peaks[1], steps);
    for (int turn = 0; turn < 4; turn++) {
        int sign = turn % 2;
        LimitChoice choice = {{&sides[sign]}, sides[0].weight + sides[1].weight, steps, ends[!sign]};
        ends[sign] = MAX(best_limit(&choice, peaks[sign]), spacing ? peaks[sign] : 0);
    }
    if (spacing) {
        // Halving keeps whole numbers exact in floating point. The spare codes are shared between the signs
        // in use.
        double step = spacing;
        while (step / 2 * steps >= ends[0] + ends[1])
            step /= 2;
        double spare = steps - rint((peaks[0] + peaks[1]) / step);
        ends[1] = (rint(peaks[1] / step) + floor(spare * peaks[1] / (peaks[0] + peaks[1]))) * step;
        ends[0] = steps * step - ends[1];
    }
    return (Interval){(float)(0 - MIN(ends[1], FLT_MAX)), (float)MIN(ends[0], FLT_MAX)};
}

Interval histogram_input_range(const Histogram *histogram, int bits) {
    SortedSide sides[2];
    sort_sides(sides, histogram);
    bool has_sign = sides[1].count;
    double most = MAX(most_code(bits, has_sign), 1), peak = peak_of(sides);
    LimitChoice choice = symmetric_choice(sides, most);
    double limit = best_limit(&choice, peak), spacing = spacing_of(sides, peak, most);
    if (spacing)
        limit = MIN(most * spacing / MAX(floor(most * spacing / MAX(limit, peak) + 1e-3), 1), FLT_MAX);
    return (Interval){has_sign ? (float)-limit : 0, (float)limit};
}

double histogram_adc_limit(const Histogram *histogram, float most) {
    SortedSide sides[2];
    sort_sides(sides, histogram);
    double peak = peak_of(sides), sum = 0;
    if (peak <= most)
        return peak;
    if (!most) { // an ADC that tells only the sign does best to read it as the mean magnitude
        for (int sign = 0; sign < 2; sign++)
            for (int i = 0; i < sides[sign].count; i++)
                sum += sides[sign].weights[i] * sides[sign].magnitudes[i];
        return sum / (sides[0].weight + sides[1].weight);
    }
    // With a code for each whole number, only clipping is left.
    LimitChoice choice = symmetric_choice(sides, most), whole = choice;
    whole.weight = 0;
    double limit = best_limit(&choice, peak);
    return limit < most || error_of(&whole, most) < error_of(&choice, limit) ? most : limit;
}
