// Einsum, as a chain of products. An operand has one label for each axis; those of an ellipsis are digits.
#include "onnx/operators/operators.h"

#include <ctype.h>

typedef struct {
    TensorRef value;
    char labels[MAX_RANK + 1];
} EinsumOperand;

static void add_label(char *labels, char label) {
    size_t length = strlen(labels);
    if (strchr(labels, label))
        return;
    REQUIRE(length < MAX_RANK, "equation needs more than the limit of %d axes", MAX_RANK);
    labels[length] = label;
}

// The term with its ellipsis spelt out as `dots` digits, which end in '7' so that operands line up.
static char *spell_term(Arena *arena, const char *term, size_t length, int dots) {
    char *text = arena_copy(arena, term, length), *ellipsis = strstr(text, "...");
    if (!ellipsis)
        return text;
    *ellipsis = 0;
    return arena_printf(arena, "%s%s%s", text, &"01234567"[MAX_RANK - MAX(dots, 0)], ellipsis + 3);
}

// A label that appears twice selects a diagonal.
static EinsumOperand label_axes(TensorRef value, const char *term) {
    REQUIRE(strlen(term) == (size_t)value.view.rank, "equation does not suit an input of shape %s",
            shape_text(value));
    EinsumOperand operand = {.value = value};
    View *view = &operand.value.view;
    for (int axis = 0; *term; term++) {
        const char *earlier = strchr(operand.labels, *term);
        if (!earlier) {
            operand.labels[axis++] = *term;
            continue;
        }
        REQUIRE(view->size[earlier - operand.labels] == view->size[axis],
                "equation takes a diagonal of unequal sides");
        view->stride[earlier - operand.labels] += view->size[axis] > 1 ? view->stride[axis] : 0;
        *view = view_remove_axis(*view, axis);
    }
    return operand;
}

// The operand with exactly these labels: others are summed, and missing ones have size 1.
static TensorRef relabel(EinsumOperand operand, const char *labels) {
    Axes summed = 0;
    for (int axis = 0; operand.labels[axis]; axis++)
        summed |= (Axes)!strchr(labels, operand.labels[axis]) << axis;
    TensorRef value = reduce(operand.value, STEP_ADD, summed);
    View view = {.offset = value.view.offset};
    for (; *labels; labels++) {
        const char *own = strchr(operand.labels, *labels);
        view = view_insert_axis(view, view.rank, own ? value.view.size[own - operand.labels] : 1,
                                own ? value.view.stride[own - operand.labels] : 0);
    }
    return with_view(value, view);
}

// `later` holds the labels that the remaining operands or the output use.
static EinsumOperand contract_pair(EinsumOperand a, EinsumOperand b, const char *later) {
    EinsumOperand result = {0};
    char all[MAX_RANK + 1] = {0};
    for (const char *label = later; *label; label++)
        if (strchr(a.labels, *label) || strchr(b.labels, *label))
            add_label(result.labels, *label);
    memcpy(all, result.labels, sizeof all);
    for (const char *label = a.labels; *label; label++)
        if (strchr(b.labels, *label))
            add_label(all, *label);
    int kept = (int)strlen(result.labels), summed = (int)strlen(all) - kept;
    TensorRef pair[] = {relabel(a, all), relabel(b, all)};
    Shape shape = broadcast_shape(pair, 2);
    for (int i = 0; i < 2; i++) {
        Shape own = shape;
        memcpy(own.size, pair[i].view.size, kept * sizeof(int));
        pair[i] = merge_axes(broadcast(pair[i], own), kept, summed);
    }
    TensorRef x = pick(pair[0], kept, 0), y = pick(pair[1], kept, 0);
    result.value = summed ? contract(pair[0], pair[1]) : FORMULA("x * y", x, y);
    return result;
}

// Without "->", the output has the ellipsis and then, in order, the letters that appear once.
static char *implicit_output(Arena *arena, const char *equation) {
    char *output = arena_printf(arena, "...");
    for (int letter = 'A'; letter <= 'z'; letter++)
        if (strchr(equation, letter) && strchr(equation, letter) == strrchr(equation, letter))
            output = arena_printf(arena, "%s%c", output, letter);
    return output;
}

TensorRef op_einsum(OperatorCall *call) {
    enum { MAX_OPERANDS = 32 };
    Arena *arena = call->builder->arena;
    char *equation = arena_printf(arena, "%s", text_attribute(call, "equation", "")), *end = equation;
    for (const char *at = equation; *at; at++) {
        REQUIRE(isalpha((unsigned char)*at) || strchr(" .,->", *at), "equation has the character '%c'", *at);
        if (*at != ' ')
            *end++ = *at;
    }
    *end = 0;
    char *arrow = strstr(equation, "->");
    const char *output = arrow ? arrow + 2 : implicit_output(arena, equation), *term = equation;
    int count = MAX(call->inputs.count, 1), most_dots = 0;
    REQUIRE(count <= MAX_OPERANDS, "%d operands are over the limit of %d", count, MAX_OPERANDS);
    EinsumOperand operands[MAX_OPERANDS];
    for (int i = 0; i < count; i++, term++) {
        int length = (int)strcspn(term, ",-");
        int dots = memchr(term, '.', length) ? input(call, i).view.rank + 3 - MAX(length, 3) : 0;
        operands[i] = label_axes(input(call, i), spell_term(arena, term, length, dots));
        most_dots = MAX(most_dots, dots);
        term += length;
        REQUIRE((*term == ',') == (i + 1 < count), "equation does not have a term for each input");
    }
    output = spell_term(arena, output, strlen(output), most_dots);
    EinsumOperand result = operands[0];
    for (int i = 1; i < count; i++) {
        const char *later = output;
        for (int k = i + 1; k < count; k++)
            later = arena_printf(arena, "%s%s", later, operands[k].labels);
        result = contract_pair(result, operands[i], later);
    }
    for (const char *label = output; *label; label++)
        REQUIRE(strchr(result.labels, *label) && !strchr(label + 1, *label),
                "equation has an output label that is repeated or in no input");
    return relabel(result, output);
}
