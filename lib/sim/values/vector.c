// The common instructions go to the kernels, and the rest are plain loops.
#include "sim/values/vector.h"

#include <math.h>
#include <string.h>

// The interpreter states these meanings too. They are not shared, because it is the check on the simulator.
static void compute_variant(Variant variant, float *out, const float *a, const float *b, size_t count) {
#define MEANS(variant, expression)         \
    case VARIANT_##variant:                \
        for (size_t i = 0; i < count; i++) \
            out[i] = (expression);         \
        break
    switch (variant) {
        MEANS(TANH, tanhf(a[i]));
        MEANS(EXP, expf(a[i]));
        MEANS(LOG, logf(a[i]));
        MEANS(RECIPROCAL, 1 / a[i]);
        MEANS(SQRT, sqrtf(a[i]));
        MEANS(ERF, erff(a[i]));
        MEANS(ROUND, rintf(a[i]));
        MEANS(FLOOR, floorf(a[i]));
        MEANS(SIN, sinf(a[i]));
        MEANS(COS, cosf(a[i]));
        MEANS(LOG1P, log1pf(a[i]));
        MEANS(DIVIDE, a[i] / b[i]);
        MEANS(SELECT, b[i] != 0 ? a[i] : 0);
        MEANS(GREATER, a[i] > b[i]);
        MEANS(EQUAL, a[i] == b[i]);
    case VARIANT_NONE:
    case VARIANT_COUNT:
        break;
    }
#undef MEANS
}

static void softmax(float *out, const float *in, size_t count, int lanes) {
    for (int lane = 0; lane < lanes; lane++) {
        float greatest = -INFINITY, sum = 0;
        for (size_t i = lane; i < count; i += lanes)
            greatest = fmaxf(greatest, in[i]);
        for (size_t i = lane; i < count; i += lanes)
            sum += out[i] = expf(in[i] - greatest);
        for (size_t i = lane; i < count; i += lanes)
            out[i] /= sum;
    }
}

static void average(float *out, const float *in, ptrdiff_t length, ptrdiff_t stride, int lanes) {
    double sums[LANES] = {0};
    for (ptrdiff_t i = 0; i < length; i++)
        for (int lane = 0; lane < lanes; lane++)
            sums[lane] += in[i * stride * lanes + lane];
    for (int lane = 0; lane < lanes; lane++)
        out[lane] = length ? (float)(sums[lane] / (double)length) : 0;
}

static void gather(float *out, const float *in, ptrdiff_t length, ptrdiff_t stride, int lanes) {
    if (lanes == 1)
        for (ptrdiff_t i = 0; i < length; i++)
            out[i] = in[i * stride];
    else
        for (ptrdiff_t i = 0; i < length; i++)
            memcpy(out + i * LANES, in + i * stride * LANES, LANES * sizeof(float));
}

void vector_compute(const SimdKernels *kernels, const Instruction *instruction, float *out, const float *a,
                    const float *b, int32_t rs2, int lanes) {
    size_t count = (size_t)instruction->d * lanes;
    Opcode op = instruction->op;
    Variant variant = instruction_variant(instruction);
    if (variant != VARIANT_NONE) {
        compute_variant(variant, out, a, b, count);
        return;
    }
    switch (op) {
    case OP_VVDMUL:
        kernels->dot(out, a, b, instruction->d, lanes);
        break;
    case OP_VAVG:
        average(out, a, instruction->d, rs2, lanes);
        break;
    case OP_VMV:
        gather(out, a, instruction->d, rs2, lanes);
        break;
    case OP_VSOFTMAX:
        softmax(out, a, count, lanes);
        break;
    case OP_VSIGM:
        for (size_t i = 0; i < count; i++)
            out[i] = 1 / (1 + expf(-a[i]));
        break;
    case OP_VVSLL:
    case OP_VVSRA:
        for (size_t i = 0; i < count; i++)
            out[i] = a[i] * exp2f(op == OP_VVSLL ? b[i] : -b[i]);
        break;
    case OP_VRSU:
    case OP_VRSL:
        if (op == OP_VRSU && rs2 == INT32_MAX) // no bound
            memmove(out, a, count * sizeof(float));
        else if (op == OP_VRSL && !rs2)
            kernels->combine(OP_VRELU, out, a, a, count);
        else
            for (size_t i = 0; i < count; i++)
                out[i] = (op == OP_VRSU ? a[i] > (float)rs2 : a[i] < (float)rs2) ? (float)rs2 : a[i];
        break;
    default:
        kernels->combine(op, out, a, b, count);
    }
}
