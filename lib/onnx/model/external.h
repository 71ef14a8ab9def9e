// The files in which a model keeps tensors outside itself.
#pragma once

#include "base/arena.h"
#include "onnx.pb-c.h"

// Each file once, as `folder`/location, whether or not it exists. None is opened.
Strings external_files(Arena *arena, const Onnx__Model *model, const char *source, const char *folder);
