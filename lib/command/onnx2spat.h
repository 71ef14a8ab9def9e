// The command line of onnx2spat.
#pragma once

#include "base/options.h"
#include "onnx/import.h"

typedef struct {
    ImportOptions import;
    int batch; // 0 if it is not given
    bool list_values, list_files, list_operators;
} Onnx2spatOptions;

extern const Tool onnx2spat_tool;
extern Onnx2spatOptions onnx2spat_options; // filled in by parse_options
