// Resize and Upsample, one axis at a time: a selection for nearest, a weighted sum of them otherwise.
#include "onnx/operators/operators.h"

#include <math.h>

// Coordinates are float32, as in the runtimes: it decides which way a tie falls.
typedef struct {
    int from, to;
    float scale, start, end; // the last two are the region of interest
} ResizedAxis;

static bool is_legacy(const OperatorCall *call) {
    return call->opset < 11 || !strcmp(call->op->name, "Upsample");
}

static const char *transformation(const OperatorCall *call) {
    return text_attribute(call, "coordinate_transformation_mode",
                          is_legacy(call) ? "asymmetric" : "half_pixel");
}

static bool crops(const OperatorCall *call) {
    return !strcmp(transformation(call), "tf_crop_and_resize");
}

static float source_coordinate(const char *mode, const ResizedAxis *axis, int position) {
    float x = (float)position, from = (float)axis->from, to = (float)axis->to;
    float centred = (x + 0.5f) / axis->scale - 0.5f;
    if (!strcmp(mode, "half_pixel"))
        return centred;
    if (!strcmp(mode, "half_pixel_symmetric"))
        return from / 2 * (1 - to / (axis->scale * from)) + (x + 0.5f) / axis->scale - 0.5f;
    if (!strcmp(mode, "pytorch_half_pixel"))
        return to > 1 ? centred : 0;
    if (!strcmp(mode, "align_corners"))
        return to > 1 ? x * (from - 1) / (to - 1) : 0;
    if (!strcmp(mode, "tf_half_pixel_for_nn"))
        return (x + 0.5f) / axis->scale;
    if (!strcmp(mode, "tf_crop_and_resize"))
        return to > 1 ? axis->start * (from - 1) + x * (axis->end - axis->start) * (from - 1) / (to - 1)
                      : 0.5f * (axis->start + axis->end) * (from - 1);
    return x / axis->scale;
}

static int inside(double position, int size) {
    return (int)fmin(fmax(position, 0), size - 1);
}

static Ints nearest_positions(const OperatorCall *call, const ResizedAxis *axis) {
    const char *legacy = axis->scale < 1 ? "ceil" : "floor", *mode = transformation(call);
    const char *rounding =
        text_attribute(call, "nearest_mode", is_legacy(call) ? legacy : "round_prefer_floor");
    bool up = !strcmp(rounding, "ceil") || !strcmp(rounding, "round_prefer_floor");
    double shift = strncmp(rounding, "round", 5) == 0 ? 0.5 : 0;
    Ints positions = positions_new(call->builder, axis->to);
    for (int i = 0; i < axis->to; i++) {
        double x = source_coordinate(mode, axis, i);
        positions.at[i] = inside(up ? ceil(x - shift) : floor(x + shift), axis->from);
    }
    return positions;
}

// Keys's cubic, with the parameter `a`.
static double cubic_weight(double distance, double a) {
    if (distance <= 1)
        return ((a + 2) * distance - (a + 3)) * distance * distance + 1;
    return distance < 2 ? a * (((distance - 5) * distance + 8) * distance - 4) : 0;
}

static TensorRef weighted_taps(TensorRef x, int axis, const Ints *positions, TensorRef weights) {
    Arena *arena = x.builder->arena;
    enum { TAPS_PER_MAP = 4 };
    TensorRef sum = number(x.builder, 0);
    for (int first = 0; first < weights.view.size[0]; first += TAPS_PER_MAP) {
        TensorRef values[1 + 2 * TAPS_PER_MAP] = {sum};
        const char *text = "sum";
        for (int i = 0; i < TAPS_PER_MAP && first + i < weights.view.size[0]; i++) {
            TensorRef weight = pick(weights, 0, first + i);
            if (is_all(weight, 0))
                continue;
            values[1 + 2 * i] = take(x, axis, positions[first + i]);
            values[2 + 2 * i] = along(weight, axis, x.view.rank);
            text = arena_printf(arena, "%s + x%d * w%d", text, i, i);
        }
        sum = formula(text, "sum, x0, w0, x1, w1, x2, w2, x3, w3", values);
    }
    return broadcast(sum, shape_with(shape_of(x), axis, weights.view.size[1]));
}

static TensorRef interpolate(const OperatorCall *call, TensorRef x, int axis, const ResizedAxis *resized) {
    bool cubic = attribute_is(call, "mode", "cubic"), exclude = int_attribute(call, "exclude_outside", 0);
    double a = real_attribute(call, "cubic_coeff_a", -0.75);
    double narrowing = int_attribute(call, "antialias", 0) ? fmin(resized->scale, 1) : 1;
    int reach = (int)fmin(ceil((cubic ? 2 : 1) / narrowing), INT_MAX / 2), taps = 2 * reach;
    const char *mode = transformation(call);
    charge_work(call->builder, 64 * (int64_t)taps);
    TensorRef weights = constant_new(call->builder, FLOAT32, SHAPE(taps, resized->to));
    Ints *positions = NEW(call->builder->arena, Ints, taps);
    for (int tap = 0; tap < taps; tap++) {
        positions[tap] = positions_new(call->builder, resized->to);
        for (int i = 0; i < resized->to; i++) {
            double centre = source_coordinate(mode, resized, i), position = floor(centre) + 1 - reach + tap;
            double distance = fabs(position - centre) * narrowing;
            positions[tap].at[i] = inside(position, resized->from);
            if (!exclude || positions[tap].at[i] == position)
                constant_set(weights, tap * resized->to + i,
                             cubic ? cubic_weight(distance, a) : fmax(1 - distance, 0));
        }
    }
    TensorRef total = reduce(weights, STEP_ADD, axes_from(0, 1));
    return weighted_taps(x, axis, positions, FORMULA("where(total, weights / total, 0)", weights, total));
}

static TensorRef extrapolate(const OperatorCall *call, TensorRef x, int axis, const ResizedAxis *resized) {
    TensorRef within = constant_new(call->builder, BOOLEAN, SHAPE(resized->to));
    for (int i = 0; i < resized->to; i++) {
        float coordinate = source_coordinate("tf_crop_and_resize", resized, i);
        constant_set(within, i, coordinate >= 0 && coordinate <= (float)(resized->from - 1));
    }
    return choose(along(within, axis, x.view.rank), x, number_attribute(call, "extrapolation_value", 0));
}

static TensorRef representable(TensorRef x, const ElementType *type) {
    if (type->kind == 'f')
        return x;
    return clip(FORMULA("round(x)", x), number(x.builder, element_least(type)),
                number(x.builder, element_greatest(type)));
}

static void keep_aspect_ratio(const OperatorCall *call, Ints axes, ResizedAxis *resized_axes) {
    bool shrink = attribute_is(call, "keep_aspect_ratio_policy", "not_larger");
    if (!shrink && !attribute_is(call, "keep_aspect_ratio_policy", "not_smaller"))
        return;
    float scale = resized_axes[axes.at[0]].scale;
    EACH (axis, axes)
        scale = shrink ? fminf(scale, resized_axes[*axis].scale) : fmaxf(scale, resized_axes[*axis].scale);
    EACH (axis, axes) {
        resized_axes[*axis].scale = scale;
        resized_axes[*axis].to = inside(roundf(scale * (float)resized_axes[*axis].from), INT_MAX);
    }
}

static void read_resized_axes(const OperatorCall *call, TensorRef x, ResizedAxis *resized_axes) {
    Ints axes = axis_list(call, NO_INPUT, x.view.rank), sizes = int_list(call, "sizes", 3);
    Reals scales = real_list(call, "scales", is_legacy(call) ? 1 : 2);
    Reals region = crops(call) ? real_list(call, "roi", 1) : (Reals){0};
    REQUIRE((sizes.count ? sizes.count : scales.count) == axes.count &&
                (!region.count || region.count == 2 * axes.count),
            "scales, sizes or roi does not have an item for each of the %d axes", axes.count);
    for (int axis = 0; axis < x.view.rank; axis++)
        resized_axes[axis] = (ResizedAxis){x.view.size[axis], x.view.size[axis], 1, 0, 1};
    for (int i = 0; i < axes.count; i++) {
        ResizedAxis *axis = &resized_axes[axes.at[i]];
        axis->scale = sizes.count ? (float)sizes.at[i] / (float)axis->from : (float)scales.at[i];
        REQUIRE(axis->scale > 0, "scales or sizes has an item that is not positive");
        axis->to = sizes.count ? sizes.at[i] : inside(axis->scale * (float)axis->from, INT_MAX);
        if (region.count) {
            axis->start = (float)region.at[i];
            axis->end = (float)region.at[axes.count + i];
        }
    }
    if (sizes.count)
        keep_aspect_ratio(call, axes, resized_axes);
}

TensorRef op_resize(OperatorCall *call) {
    TensorRef x = input(call, 0);
    REQUIRE(VOLUME(x.view), "resizes a tensor that has no elements");
    ResizedAxis resized_axes[MAX_RANK] = {0};
    read_resized_axes(call, x, resized_axes);
    Shape shape = {0};
    for (int axis = 0; axis < x.view.rank; axis++)
        shape_append(&shape, resized_axes[axis].to);
    bool nearest = !strcmp(text_attribute(call, "mode", "nearest"), "nearest");
    Ints positions[MAX_RANK] = {0};
    for (int axis = x.view.rank - 1; axis >= 0; axis--) {
        const ResizedAxis *resized = &resized_axes[axis];
        if (resized->scale == 1 && resized->start == 0 && resized->end == 1)
            continue;
        if (nearest)
            positions[axis] = nearest_positions(call, resized);
        else
            x = interpolate(call, x, axis, resized);
    }
    x = nearest ? take_axes(x, positions) : representable(x, input(call, 0).type);
    for (int axis = 0; axis < x.view.rank && crops(call); axis++)
        x = extrapolate(call, x, axis, &resized_axes[axis]);
    return x;
}
