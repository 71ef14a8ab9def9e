// The options of onnx2spat, which pimcc and pimsweep also accept and pass on.
#include "command/onnx2spat.h"

Onnx2spatOptions onnx2spat_options = {.import = {.work_limit = DEFAULT_WORK_LIMIT}};

static const Option options[] = {
    {"shape", "NAME=1x3x224x224", "size an input that has symbolic dimensions",
     .texts = &onnx2spat_options.import.shapes},
    {"batch", "N", "work on N of the model's samples in each round", .number = &onnx2spat_options.batch,
     .least = 1},
    {"fix", "INPUT=FILE|NUMBER", "make this input a constant", .texts = &onnx2spat_options.import.fixes},
    {"input", "NAME", "make this value or node an input, and drop what computes it",
     .texts = &onnx2spat_options.import.inputs},
    {"output", "NAME", "make this value or node an output, in place of the model's",
     .texts = &onnx2spat_options.import.outputs},
    {"state", "INPUT=OUTPUT", "feed this output back to this input; * matches any text",
     .texts = &onnx2spat_options.import.states},
    {"no-data", NULL, "leave out the weights, for timing alone", .flag = &onnx2spat_options.import.no_data},
    {"work-limit", "N", "allow N elements of compile-time work, plus 16 per byte of the model",
     .number = &onnx2spat_options.import.work_limit},
    {"list-values", NULL, "print the run-time values: name, node, operator, shape",
     .flag = &onnx2spat_options.list_values, .query = true},
    {"list-files", NULL, "print the model's external data files, without reading them",
     .flag = &onnx2spat_options.list_files, .query = true},
    {"operators", NULL, "print the supported operators and their attributes",
     .flag = &onnx2spat_options.list_operators, .query = true},
    {0},
};

const Tool onnx2spat_tool = {"onnx2spat", "[MODEL]", 1, "Lower an ONNX model to Spatial IR.", options};
