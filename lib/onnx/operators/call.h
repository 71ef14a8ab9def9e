// One ONNX node as its lowering sees it: input values, attributes, and a place for the outputs.
#pragma once

#include "onnx.pb-c.h"
#include "onnx/builder/compute.h"
#include "onnx/builder/formula.h"
#include "onnx/model/tensors.h"

typedef struct Operator Operator;
typedef struct Scope Scope;
typedef ARRAY(TensorRef) TensorRefs;

// The name differs from the message's when a function passes on one of its own attributes.
typedef struct {
    const char *name;
    const Onnx__Attribute *proto;
} Attribute;

typedef struct {
    GraphBuilder *builder;
    const Operator *op;
    const char *name;
    Scope *scope; // where the node is
    int opset;
    ExternalData *data;
    ARRAY(Attribute) attributes;
    TensorRefs inputs, outputs;
    int named_outputs; // the others are left out
} OperatorCall;

TensorRef input(const OperatorCall *call, int index);
TensorRef optional_input(const OperatorCall *call, int index);
TensorRef input_of_rank(const OperatorCall *call, int index, int least, int most);
TensorRef require_constant(TensorRef value, const char *role);   // an absent value passes
TensorRef require_data(TensorRef value, const char *role);       // and no stand-in for a missing file
TensorRef require_tensor(TensorRef value);                       // and no sequence
void set_output(OperatorCall *call, int index, TensorRef value); // if the node has that many

const Onnx__Attribute *attribute(const OperatorCall *call, const char *name); // NULL if absent
int int_attribute(const OperatorCall *call, const char *name, int fallback);
double real_attribute(const OperatorCall *call, const char *name, double fallback);
TensorRef number_attribute(const OperatorCall *call, const char *name, double fallback);
const char *text_attribute(const OperatorCall *call, const char *name, const char *fallback);
bool attribute_is(const OperatorCall *call, const char *name, const char *text);

// Later opsets moved many lists from an attribute to an input, so these look in both. `at` is NULL
// if there is no list. Integers saturate at INT_MAX.
enum { NO_INPUT = -1 };
Reals real_list(const OperatorCall *call, const char *name, int input_index);
Ints int_list(const OperatorCall *call, const char *name, int input_index);
Ints int_elements(TensorRef constant, const char *role);

// These count negative numbers from the end, and check the range.
int wrap_position(int position, int size, const char *role);
int axis_attribute(const OperatorCall *call, int fallback, int rank);
Ints axis_list(const OperatorCall *call, int input_index,
               int rank); // distinct; all of them if there is no list

Shape listed_shape(Ints sizes);
