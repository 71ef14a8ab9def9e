// Gives each figure of laws.h its value, and remembers where that came from. Figures are named by the
// offset of their member in Chip.
#pragma once

#include "base/settings.h"
#include "chip/chip.h"

// From chip.c: the keys of a chip file, and the checks of a design before its figures are known.
extern const Settings chip_settings;
const Setting *chip_key(size_t member);
void chip_complete_design(Chip *chip, const char *source);

// For a chip just read, with `given` in step with chip_settings. Given figures calibrate their laws at this
// design, and the rest are estimated.
void figures_calibrate(Arena *arena, Chip *chip, const bool *given, const char *place);

// Notes that --set has stored a value in this member, which need not be a figure.
void figure_assigned(Chip *chip, size_t member);

// After a change, moves every figure along its law, but for those that were assigned.
void figures_follow(Arena *arena, Chip *chip, const char *place);

typedef enum { ORIGIN_STATED, ORIGIN_SCALED, ORIGIN_ESTIMATED } Origin;
extern const char *const origin_names[];
Origin figure_origin(const Chip *chip, size_t member); // its source's, if it is computed from one

bool figure_is_computed(const Chip *chip, size_t member); // by its law alone
bool figure_is_pimsim_nn(size_t member);
const char *figures_estimated(Arena *arena, const Chip *chip, bool only_pimsim_nn); // as a list of keys
