// Columns are named for programs, as latency_us. These are their names for readers.
#pragma once

#include "base/arena.h"

const char *column_label(Arena *arena, const char *column); // as "Latency (µs)"
const char *column_unit(const char *column);                // as "µs", or ""
const char *name_in_words(Arena *arena, const char *name);  // as "ADC count", and without a unit

// The column that would hold this one's standard deviation, as top1_sd_pct does for top1_pct.
const char *deviation_column(Arena *arena, const char *column);
