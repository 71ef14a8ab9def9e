// The command line of spat2pim.
#pragma once

#include "base/options.h"

extern const Tool spat2pim_tool;
