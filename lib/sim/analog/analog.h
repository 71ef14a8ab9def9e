// Arithmetic as the analog chip does it, as hooks for a machine: products on imperfect cells, and rounded
// results.
#pragma once

#include "sim/analog/product.h"
#include "sim/analog/ranges.h"

// The quantizers that can clip.
typedef enum { CLIP_DAC, CLIP_ADC, CLIP_RESULT, CLIP_KINDS } ClipKind;

typedef struct {
    ClipCount of[CLIP_KINDS];
} ClipCounts;

typedef struct AnalogChip AnalogChip;

// The ranges must be complete, and must outlive the chip.
AnalogChip *analog_manufacture(Arena *arena, const Ranges *ranges, uint64_t seed, int threads);
Hooks analog_hooks(AnalogChip *chip);

// Adds what the chip has clipped so far, in one layer or in NO_LAYER.
void analog_add_clips(const AnalogChip *chip, int layer, ClipCounts *counts);
