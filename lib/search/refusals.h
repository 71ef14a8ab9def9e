// The mapper's refusals.
#pragma once

#include "search/settings.h"

static inline bool may_write(const Chip *chip, const Request *request) {
    return !request->only_resident && can_write_crossbars(chip);
}

// Dies if no search could succeed. The problem must have its types.
void refuse_impossible(const Problem *problem, const Request *request);

// For a search that has found nothing.
_Noreturn void die_too_small(const Problem *problem, const Candidates *lists, const Request *request);
