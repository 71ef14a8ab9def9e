// The inner loops of the device model. Like those of values/kernels.h, they are built for each instruction
// set.
//
// They work on *panels*: PANEL neighbouring columns of a matrix, stored row after row.
#pragma once

#include "base/number.h"
#include "sim/analog/device.h"
#include "sim/values/kernels.h"

enum { PANEL = LANES, PANELS_AT_ONCE = 4 };

typedef struct {
    float low, high;
} Interval;

// x gets the code round(x / step - offset), held between `least` and `most`, and reads back as
// (code + offset) * step.
typedef struct {
    float step, offset, least, most;
} Quantizer;

// How one slice's levels follow from whole weights, of which several are packed in a word.
// The level is |weight + zero| >> shift & mask, with the sign of weight + zero.
typedef struct {
    int packing; // a word holds 1 << packing weights, of successive rows
    int zero, shift, mask;
} SliceCoding;

// A function of conductance that is linear between its points, and constant beyond them.
typedef struct {
    int segments;
    float first; // the value at the first point
    struct {
        float start, length, slope;
    } at[MAX_TABLE_POINTS - 1];
} Polyline;

// A device's errors in the form that the kernels use. See pimdevice(5) for the formulas.
typedef struct {
    int cells_per_level; // 2 if they are differential
    float least, per_level;
    bool has_programming_error, has_read_variances;
    Polyline programming_error, programming_noise;
    float programming_curve[CURVE_TERMS];
    float doublings; // of the time since drift began; 0 without drift
    Polyline drift_exponent, drift_spread;
    float flicker_gain; // 0 without flicker noise
    Polyline flicker_noise;
    float stuck_on, stuck; // chances; the second includes the first
    Polyline read_noise;
    float read_noise_proportional;
    Polyline floor_mean, floor_variance; // see cells.c
} CellModel;

// The streams of random numbers that one panel's cells draw on.
enum { STREAM_PROGRAMMING, STREAM_DRIFT, STREAM_FLICKER, STREAM_STUCK, STREAM_COUNT = STREAM_STUCK + 2 };

// One slice of one panel while it is programmed. Index 0 is the positive cells, and 1 the negative.
typedef struct {
    const int32_t *words;
    SliceCoding coding;
    float *conductances[2], *variances[2];
    float fresh_sums[PANEL], aged_sums[PANEL]; // of each column's magnitudes, before and after drift
    uint64_t keys[STREAM_COUNT];
} CellPanel;

// A number for each cell of a panel, as an 8-bit float of 5 significant bits.
typedef struct {
    float scales[PANEL];
    int8_t codes[];
} BytePanel;

// One slice of one panel while it is read.
typedef struct {
    const int32_t *words;
    SliceCoding coding;
    const BytePanel *errors, *variances; // in levels; each may be NULL
    float base_level;                    // that every cell adds
    float variance;                      // of every cell's read, if `variances` is NULL
    Quantizer adc;
    float place;
    int columns;   // that are not padding
    float *totals; // PANEL for each output of a RowDrive
    uint64_t key;  // of the read noise
} PanelRead;

// One application of voltages to rows. Rows at zero volts are not listed.
typedef struct {
    int count; // even, and the last row may be padding
    const int *rows;
    const float *digits, *squares;
    float square_sum;
    float place;
    int output;
} RowDrive;

typedef struct AnalogKernels {
    // Both return how many values were clipped. `convert` multiplies the codes by `step` in place of the
    // quantizer's own. `round_inside` leaves alone what is outside the interval or is NaN.
    int (*convert)(float *out, const float *in, size_t count, Quantizer quantizer, float step);
    int (*round_inside)(float *values, size_t count, Quantizer quantizer, Interval interval);
    Interval (*extremes)(const float *values, size_t count); // of the finite values and 0
    size_t (*copy_outside)(float *out, const float *values, size_t count, Interval interval); // how many
    void (*scale)(float *values, const float *factors, float factor, size_t elements, int lanes);

    void (*raise_peaks)(float *peaks, const float *values, size_t count); // each to its value's magnitude
    // Adds one row of weights to the words of all panels, which lie `stride` words apart.
    void (*pack_row)(int32_t *words, size_t stride, const float *weights, const float *gains, size_t count,
                     int row, int packing);
    void (*unpack_weights)(float *out, const int32_t *words, int rows, int packing); // of one panel
    // For each column, sums what its levels exceed `threshold` by: [0] upwards, [1] downwards.
    void (*sum_levels)(float sums[2][PANEL], const int32_t *words, int rows, SliceCoding coding,
                       int threshold);

    // Packs one slice's levels as if they were weights, and sums each column.
    void (*pack_levels)(int32_t *out, float sums[PANEL], const int32_t *words, int rows, SliceCoding coding);

    void (*program)(CellPanel *panel, int rows, const CellModel *model);
    // Adds `place` times the panel's errors in levels to `errors`, and likewise its variances, if any.
    // A column's currents are first multiplied by its gain.
    void (*add_errors)(float *errors, float *variances, const CellPanel *panel, int rows, const float *gains,
                       float place, const CellModel *model);
    void (*compress)(BytePanel *out, const float *values, int rows);

    // Takes one digit of each code, and adds up their magnitudes for each place in a run of LANES. `count` is
    // whole runs.
    void (*take_digits)(float *digits, float sums[LANES], const float *codes, size_t count, int shift,
                        int mask);
    // Lists the rows from `first` up to `end` whose digit is not 0. The lists need LANES spare places.
    int (*list_digits)(int *rows, float *digits, const float *codes, int first, int end, int shift, int mask);
    // Applies each drive to PANELS_AT_ONCE panels, converts the sums, and adds them to the panels' totals.
    // Returns how many were clipped. `scratch` takes 2 * PANELS_AT_ONCE * PANEL floats a row.
    int (*read_panels)(const PanelRead *panels, int rows, const RowDrive *drives, int count, float *scratch);
} AnalogKernels;

static inline const AnalogKernels *analog_kernels(void) {
    return kernels_choose()->analog;
}

// A key for random numbers, from a parent key and a number.
static inline uint64_t subkey(uint64_t key, uint64_t number) {
    key = random_next(&key) ^ number;
    return random_next(&key);
}
