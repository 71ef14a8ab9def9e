// Element-wise arithmetic, written as text and compiled to one map.
//
//     FORMULA("scaled = x * alpha; max(x, scaled)", x, alpha)
//
// A formula has + - * /, numbers, the functions of formula.c, and assignments that end in ';'.
// A comparison gives a truth value, 1 or 0. select(x, truth) is x or 0, even if x is infinite or NaN.
// Operands broadcast. Whatever reads only constants is worked out at once.
#pragma once

#include "onnx/builder/builder.h"

// `names` lists the values' names, separated by commas. Values that the text does not name may be absent.
TensorRef formula(const char *text, const char *names, const TensorRef *values);

// The arguments are plain variables, and the text knows them by their own names.
#define FORMULA(text, ...) formula(text, #__VA_ARGS__, (const TensorRef[]){__VA_ARGS__})
