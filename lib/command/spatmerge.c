// The options of spatmerge, which pimcc and pimsweep also accept and pass on.
#include "command/spatmerge.h"

SpatmergeOptions spatmerge_options = SPATMERGE_DEFAULTS;

static const char *const sum_widths[] = {"8", "16", "32", NULL};

static const Option options[] = {
    {"chip", "FILE|NAME", "the chip; without it, the default one, grown to fit",
     .text = &spatmerge_options.sizes.name},
    {"goal", "GOAL", "latency (the default), throughput or energy", .choice = &spatmerge_options.goal,
     .choices = goal_names},
    {"bits", "N", "the width of weights and activations: 1 to 16, or 32 (8)",
     .number = &spatmerge_options.bits, .least = 1},
    {"weight-bits", "N", "the width of weights on crossbars", .number = &spatmerge_options.weight_bits,
     .least = 1},
    {"activation-bits", "N", "the width of the crossbars' inputs",
     .number = &spatmerge_options.activation_bits, .least = 1},
    {"sum-bits", "8|16|32", "the width of sums (16, or 32 for activations of over 8 bits)",
     .choice = &spatmerge_options.sum_width, .choices = sum_widths},
    {"core-count", "N", "override the number of cores", .number = &spatmerge_options.sizes.cores, .least = 1},
    {"crossbar-size", "N", "make each crossbar N x N weights",
     .number = &spatmerge_options.sizes.crossbar_size, .least = 1},
    {"crossbar-count", "N", "override the crossbars per core", .number = &spatmerge_options.sizes.crossbars,
     .least = 1},
    {"set", "KEY=VALUE", "override any key of the chip; may be repeated",
     .texts = &spatmerge_options.sizes.assignments},
    {"base-isa", NULL, "use none of the extensions of the instruction set",
     .flag = &spatmerge_options.base_isa},
    {"effort", "N", "search about N times as long (1)", .number = &spatmerge_options.request.effort,
     .least = 1},
    {"scheduler", "NAME", "dispatch (the default) or peft", .choice = &spatmerge_options.scheduler,
     .choices = scheduler_names},
    {"im2col", NULL, "use im2col for every conv, as a baseline",
     .flag = &spatmerge_options.request.only_im2col},
    {"crossbars-only", NULL, "run no conv on the vector unit",
     .flag = &spatmerge_options.request.only_crossbars},
    {"matmuls", "UNIT", "where products of two run-time tensors run: auto (the default), vector or crossbar",
     .choice = &spatmerge_options.matmuls, .choices = matmul_unit_names},
    {"resident", NULL, "write no crossbars, and refuse a model that does not fit them",
     .flag = &spatmerge_options.request.only_resident},
    {"plan", "FILE", "follow this plan, and search only for what it leaves out",
     .text = &spatmerge_options.request.plan},
    {"write-plan", "FILE", "save the plan as JSON", .text = &spatmerge_options.plan_path, .writes = true},
    {"report", NULL, "explain the mapping on standard error", .flag = &spatmerge_options.reports},
    {"chips", NULL, "list the built-in chips", .flag = &spatmerge_options.lists_chips, .query = true},
    {"print-chip", NULL, "print the chip as a file to edit", .flag = &spatmerge_options.prints_chip,
     .query = true},
    {0},
};

const Tool spatmerge_tool = {"spatmerge", "[FILE.spat]", 1,
                             "Merge nodes, choose blocks, replicate, place and schedule a network on a chip.",
                             options};

static int width_or(const char *option, int given, int otherwise) {
    if (given && !is_width(given))
        die_usage("--%s must be from 1 to 16, or 32, not %d", option, given);
    return given ? given : otherwise;
}

Target spatmerge_target(const SpatmergeOptions *given) {
    int both = width_or("bits", given->bits, 8),
        activation = width_or("activation-bits", given->activation_bits, both);
    int sum = given->sum_width >= 0 ? 8 << given->sum_width : default_sum_bits(activation);
    if (sum < activation)
        die_usage("--sum-bits %d is narrower than the activations, which have %d bits", sum, activation);
    return (Target){activation, width_or("weight-bits", given->weight_bits, both), sum};
}
