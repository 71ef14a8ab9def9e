// Operators that slide a window: convolutions and pools.
#include "onnx/operators/operators.h"

enum { MAX_WINDOW_NUMBER = 1 << 24 }; // of a size, stride, dilation, pad or extent

// `count` numbers from `least` up, or as many of `least` if the attribute is absent.
static Ints window_list(const OperatorCall *call, const char *name, int count, int least) {
    Ints list = int_list(call, name, NO_INPUT);
    if (!list.count) {
        list = positions_new(call->builder, count);
        for (int i = 0; i < count; i++)
            list.at[i] = least;
    }
    REQUIRE(list.count == count, "%s has %d items, but needs %d", name, list.count, count);
    for (int i = 0; i < count; i++)
        REQUIRE(list.at[i] >= least && list.at[i] <= MAX_WINDOW_NUMBER,
                "%s has %d, outside the range %d to %d", name, list.at[i], least, MAX_WINDOW_NUMBER);
    return list;
}

// The windows and explicit pads, without the outputs.
static SlidingWindows read_windows(const OperatorCall *call, int rank, const int *kernel) {
    Ints strides = window_list(call, "strides", rank, 1), dilations = window_list(call, "dilations", rank, 1);
    Ints pads = window_list(call, "pads", 2 * rank, 0), stated = int_list(call, "kernel_shape", NO_INPUT);
    REQUIRE(!stated.count || (stated.count == rank && !memcmp(stated.at, kernel, rank * sizeof *kernel)),
            "kernel_shape does not match the weights");
    bool padded = !attribute_is(call, "auto_pad", "VALID");
    SlidingWindows sliding = {.rank = rank};
    for (int i = 0; i < rank; i++) {
        REQUIRE(kernel[i] > 0 && (int64_t)kernel[i] * dilations.at[i] <= MAX_WINDOW_NUMBER,
                "the kernel is empty, or reaches over the limit of %d", MAX_WINDOW_NUMBER);
        sliding.window[i] = (Window){kernel[i], strides.at[i], dilations.at[i], padded * pads.at[i]};
        sliding.pad_after[i] = padded * pads.at[rank + i];
    }
    return sliding;
}

static bool pads_same(const OperatorCall *call) {
    return attribute_is(call, "auto_pad", "SAME_UPPER") || attribute_is(call, "auto_pad", "SAME_LOWER");
}

// The share of `total` padding that goes before the data.
static int leading_pad(const OperatorCall *call, int64_t total) {
    int64_t half = floor_div(total, 2);
    return checked_int(attribute_is(call, "auto_pad", "SAME_UPPER") ? half : total - half, "the padding");
}

static SlidingWindows read_sliding(const OperatorCall *call, TensorRef x, const int *kernel) {
    SlidingWindows sliding = read_windows(call, x.view.rank - 2, kernel);
    for (int i = 0; i < sliding.rank; i++) {
        Window *window = &sliding.window[i];
        int64_t length = x.view.size[2 + i], stride = window->stride;
        if (pads_same(call)) {
            int total = (int)MAX((ceil_div(length, stride) - 1) * stride + window_extent(window) - length, 0);
            window->pad = leading_pad(call, total);
            sliding.pad_after[i] = total - window->pad;
        }
        int64_t slack = window->pad + length + sliding.pad_after[i] - window_extent(window);
        int64_t last = floor_div(slack, stride);
        // Rounding up adds a window only if that starts before the padding at the end.
        if (int_attribute(call, "ceil_mode", 0)) {
            last = ceil_div(slack, stride);
            last -= last * stride >= window->pad + length;
        }
        REQUIRE(last >= 0, "the kernel is larger than the padded input of shape %s", shape_text(x));
        sliding.outputs[i] = checked_int(last + 1, "the size of the output");
    }
    return sliding;
}

static void check_bias(TensorRef bias, int64_t channels) {
    REQUIRE(!is_present(bias) || has_shape(bias, SHAPE(channels)), "the bias has shape %s, but needs %lld",
            shape_text(bias), (long long)channels);
}

TensorRef conv_of(const OperatorCall *call, TensorRef x, TensorRef weights, TensorRef bias) {
    int groups = int_attribute(call, "group", 1);
    REQUIRE(x.view.rank > 2 && weights.view.rank == x.view.rank && groups > 0 &&
                (int64_t)weights.view.size[1] * groups == x.view.size[1] &&
                weights.view.size[0] % groups == 0,
            "weights of shape %s and group %d do not suit an input of shape %s", shape_text(weights), groups,
            shape_text(x));
    check_bias(bias, weights.view.size[0]);
    return convolve(x, weights, bias, groups, read_sliding(call, x, weights.view.size + 2));
}

TensorRef op_conv(OperatorCall *call) {
    return conv_of(call, input(call, 0), input(call, 1), optional_input(call, 2));
}

// A depthwise convolution that looks back only. The state holds the positions that came before x.
TensorRef op_causal_conv(OperatorCall *call) {
    TensorRef x = input_of_rank(call, 0, 3, 3), weights = input_of_rank(call, 1, 3, 3),
              bias = optional_input(call, 2);
    int channels = x.view.size[1], length = x.view.size[2], taps = weights.view.size[2];
    REQUIRE(taps && has_shape(weights, SHAPE(channels, 1, taps)),
            "weights of shape %s do not suit an input of shape %s", shape_text(weights), shape_text(x));
    check_bias(bias, channels);
    TensorRef past = is_present(optional_input(call, 3)) ? input(call, 3) : number(call->builder, 0);
    x = concat((TensorRef[]){broadcast(past, shape_with(shape_of(x), 2, taps - 1)), x}, 2, 2);
    set_output(call, 1, slice(x, 2, length, taps - 1, 1));
    SlidingWindows sliding = {
        .rank = 1, .window = {{.size = taps, .stride = 1, .dilation = 1}}, .outputs = {length}};
    x = convolve(x, weights, bias, channels, sliding);
    return strcmp(text_attribute(call, "activation", "none"), "none") ? FORMULA("x * sigmoid(x)", x) : x;
}

static SlidingWindows read_transposed_sliding(const OperatorCall *call, TensorRef x, const int *kernel) {
    SlidingWindows sliding = read_windows(call, x.view.rank - 2, kernel);
    Ints extra = window_list(call, "output_padding", sliding.rank, 0),
         sizes = int_list(call, "output_shape", NO_INPUT);
    REQUIRE(!sizes.count || sizes.count == sliding.rank || sizes.count == x.view.rank,
            "output_shape has %d items, but needs %d", sizes.count, sliding.rank);
    for (int i = 0; i < sliding.rank; i++) {
        Window *window = &sliding.window[i];
        int64_t length = x.view.size[2 + i],
                full = (length - 1) * window->stride + window_extent(window) + extra.at[i];
        int64_t outputs = full - window->pad - sliding.pad_after[i];
        if (sizes.count || pads_same(call)) {
            outputs = sizes.count ? sizes.at[sizes.count - sliding.rank + i] : length * window->stride;
            window->pad = leading_pad(call, MAX(full - outputs, 0));
        }
        REQUIRE(outputs > 0, "pads or output_shape leaves no output");
        sliding.outputs[i] = checked_int(outputs, "the size of the output");
    }
    return sliding;
}

// Output position q * stride + phase, counted before padding is cut, is a plain convolution at q with
// the taps that fall on that phase. Weights are [G, phases, M / G, C / G, kernel...]; the phases of
// this axis join the others, and the window becomes that of the plain convolution.
static TensorRef split_phases(TensorRef weights, int axis, Window *window, int *outputs) {
    Window given = *window;
    if (given.stride == 1) {
        window->pad = window_extent(&given) - 1 - given.pad;
        return slice(weights, axis, given.size - 1, given.size, -1);
    }
    int taps = (window_extent(&given) - 1) / given.stride + 1, first = given.pad / given.stride;
    *window = (Window){.size = taps, .stride = 1, .dilation = 1, .pad = taps - 1 - first};
    *outputs = (int)ceil_div((int64_t)*outputs + given.pad, given.stride) - first;
    Ints positions = positions_new(weights.builder, (int64_t)given.stride * taps);
    for (int i = 0; i < positions.count; i++) {
        int reach = (taps - 1 - i % taps) * given.stride + i / taps, tap = reach / given.dilation;
        positions.at[i] = reach % given.dilation || tap >= given.size ? -1 : tap;
    }
    weights = split_axis(take(weights, axis, positions), axis, given.stride);
    return merge_axes(move_axis(weights, axis, 2), 1, 2);
}

TensorRef op_conv_transpose(OperatorCall *call) {
    TensorRef x = input_of_rank(call, 0, 3, 5), weights = input_of_rank(call, 1, x.view.rank, x.view.rank);
    TensorRef bias = optional_input(call, 2);
    int groups = int_attribute(call, "group", 1), rank = x.view.rank - 2;
    REQUIRE(VOLUME(weights.view) && weights.view.size[0] == x.view.size[1],
            "weights of shape %s do not suit an input of shape %s", shape_text(weights), shape_text(x));
    SlidingWindows given = read_transposed_sliding(call, x, weights.view.size + 2), plain = given;
    weights = unsqueeze(move_axis(split_axis(weights, 0, groups), 2, 1), 1);
    check_bias(bias, (int64_t)groups * weights.view.size[2]);
    for (int i = 0; i < rank; i++)
        weights = split_phases(weights, 4 + i, &plain.window[i], &plain.outputs[i]);
    if (is_present(bias)) {
        Shape shape = SHAPE(groups, weights.view.size[1], weights.view.size[2]);
        bias = merge_axes(broadcast(unsqueeze(split_axis(bias, 0, groups), 1), shape), 0, 3);
    }
    TensorRef y = split_axis(convolve(x, merge_axes(weights, 0, 3), bias, groups, plain), 1, groups);
    for (int i = 0; i < rank; i++) { // y is [N, G, phases * M / G, positions...]
        int stride = given.window[i].stride;
        y = merge_axes(move_axis(split_axis(y, 2, stride), 2, 4 + i), 3 + i, 2);
        y = slice(y, 3 + i, given.window[i].pad % stride, given.outputs[i], 1);
    }
    return merge_axes(y, 1, 2);
}

static SlidingWindows read_pool(const OperatorCall *call, TensorRef x) {
    REQUIRE(int_list(call, "kernel_shape", NO_INPUT).count, "kernel_shape is missing");
    return read_sliding(call, x, window_list(call, "kernel_shape", x.view.rank - 2, 1).at);
}

static TensorRef pool(TensorRef x, StepOp op, const SlidingWindows *sliding) {
    for (int i = 0; i < sliding->rank; i++)
        x = reduce_window(x, op, 2 + i, sliding->window[i], sliding->outputs[i]);
    return x;
}

// How many taps of each window fall inside an input of `length`.
static TensorRef tap_counts(GraphBuilder *builder, Window window, int outputs, int length) {
    TensorRef counts = constant_new(builder, FLOAT32, SHAPE(outputs));
    for (int i = 0, first, end; i < outputs; i++) {
        window_taps(&window, i, length, &first, &end);
        constant_set(counts, i, end - first);
    }
    return is_uniform(counts) ? slice(counts, 0, 0, 1, 1) : counts;
}

TensorRef op_max_pool(OperatorCall *call) {
    TensorRef x = input_of_rank(call, 0, 3, MAX_RANK);
    SlidingWindows sliding = read_pool(call, x);
    for (int i = 0; i < sliding.rank; i++) {
        TensorRef counts =
            tap_counts(call->builder, sliding.window[i], sliding.outputs[i], x.view.size[2 + i]);
        REQUIRE(is_all(FORMULA("less(0, counts)", counts), 1),
                "pads leaves a window with nothing but padding");
    }
    return pool(x, STEP_MAX, &sliding);
}

TensorRef op_average_pool(OperatorCall *call) {
    TensorRef x = input_of_rank(call, 0, 3, MAX_RANK), count = number(call->builder, 1);
    SlidingWindows sliding = read_pool(call, x);
    for (int i = 0; i < sliding.rank; i++) {
        Window window = sliding.window[i];
        int length = x.view.size[2 + i];
        if (int_attribute(call, "count_include_pad", 0)) {
            length = checked_int((int64_t)window.pad + length + sliding.pad_after[i], "the padded size");
            window.pad = 0;
        }
        TensorRef taps =
            along(tap_counts(call->builder, window, sliding.outputs[i], length), 2 + i, x.view.rank);
        count = FORMULA("count * max(taps, 1)", count, taps);
    }
    TensorRef sum = pool(x, STEP_ADD, &sliding);
    return FORMULA("sum / count", sum, count);
}
