// How much of a core's memory the passes before scheduling may plan on. They cannot yet know which values
// will be live together, so they keep each task small. The scheduler and the allocator keep the real bound.
#pragma once

#include "base/number.h"
#include "pim/pim.h"
#include "tuning/tuning.h"

// All in elements as wide as the sums.
typedef struct {
    int64_t operand;  // for each operand of one instruction, at the very most
    int64_t task;     // for the values of one task
    int64_t resident; // for an operand that a worker keeps through all of its tasks
    int tile;         // for one result, which a task holds beside an operand of the same size
} Budget;

static inline Budget memory_budget_for(const Chip *chip, const Target *target, double tasks_per_memory) {
    int64_t memory = local_limit(chip) / element_width(target_widths(target).sum),
            task = (int64_t)((double)memory / tasks_per_memory);
    return (Budget){MAX(memory / MAX_OPERANDS, 1), task, 2 * task, (int)MIN(MAX(task / 2, 1), LARGEST_TILE)};
}

static inline Budget memory_budget(const Chip *chip, const Target *target) {
    return memory_budget_for(chip, target, TASKS_PER_MEMORY);
}

// For the largest tasks that any mapping has.
static inline double fewest_tasks_per_memory(const Chip *chip) {
    return MAX((double)local_limit(chip) / FULL_TASK_BYTES, FEWEST_TASKS_PER_MEMORY);
}

// Whether a gather or scatter has more rows than a core should hold of even one column. A table of run-time
// values is then copied to global memory. A cache never is.
static inline bool has_long_table(const Chip *chip, const Target *target, const Graph *graph,
                                  const Node *node) {
    return table_rows(node) > memory_budget(chip, target).resident && !node_reads_state(graph, node);
}
