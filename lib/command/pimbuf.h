// The command line of pimbuf.
#pragma once

#include "base/options.h"

extern const Tool pimbuf_tool;
