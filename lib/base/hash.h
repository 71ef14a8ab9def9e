// xxHash for long data, with the widest vector instructions where the library can choose them at run time.
#pragma once

#include <xxhash.h>

#if defined __x86_64__ && __has_include(<xxh_x86dispatch.h>)
#include <xxh_x86dispatch.h>
#endif
