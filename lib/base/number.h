// Small integer helpers, and arithmetic that refuses to overflow.
#pragma once

#include "base/diag.h"

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/param.h> // MIN and MAX

// Both round as their names say for any numerator; the divisor is positive.
static inline int64_t floor_div(int64_t numerator, int64_t divisor) {
    return numerator / divisor - (numerator % divisor < 0);
}

static inline int gcd(int a, int b) {
    return b ? gcd(b, a % b) : a;
}

static inline int64_t ceil_div(int64_t numerator, int64_t divisor) {
    return numerator / divisor + (numerator % divisor > 0);
}

static inline int64_t round_up(int64_t value, int64_t multiple) {
    return ceil_div(value, multiple) * multiple;
}

// `what` names the quantity in the error.
static inline int checked_int(int64_t value, const char *what) {
    REQUIRE(value >= -INT_MAX && value <= INT_MAX, "%s is %lld, over the limit of %d", what, (long long)value,
            INT_MAX);
    return (int)value;
}

static inline int64_t checked_mul(int64_t a, int64_t b, const char *what) {
    int64_t product;
    REQUIRE(!__builtin_mul_overflow(a, b, &product), "%s overflows", what);
    return product;
}

#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

// SplitMix64: the same numbers from the same seed on every machine.
static inline uint64_t random_next(uint64_t *state) {
    uint64_t bits = *state += 0x9e3779b97f4a7c15;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
    return bits ^ bits >> 31;
}

static inline int random_below(uint64_t *state, int limit) {
    return (int)((random_next(state) >> 32) * (uint64_t)limit >> 32);
}

static inline double random_unit(uint64_t *state) {
    return (double)(random_next(state) >> 11) * 0x1p-53;
}

static inline double percent(double part, double whole) {
    return whole > 0 ? 100 * part / whole : 0;
}
