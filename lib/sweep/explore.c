// Bayesian optimisation under limits. The first batches are random. After them, one surrogate predicts the
// figure to improve, and others the margin to each limit and whether a design works at all. A batch takes the
// designs whose expected improvement, times their chance of being feasible, is highest.
#include "sweep/explore.h"

#include "base/intern.h"
#include "base/ranked.h"
#include "chip/components.h"
#include "sweep/design.h"
#include "sweep/surrogate.h"

#include <ctype.h>
#include <math.h>

enum {
    BATCHES = 25, // that a budget is cut into
    RANDOM_BATCHES = 3,
    LEAST_BATCH = 2,
    MOST_BATCH = 256,
    MOST_OBSERVED = 300, // since fitting takes cubic time
    MOST_DRAWN = 4000,   // designs of a larger grid that a batch is chosen from
    LEADERS = 5,         // the best designs so far, whose neighbours are always candidates
};

typedef struct {
    int number;
    double log_area; // NAN if there can be no such chip
    double *features;
} Design;
typedef ARRAY(Design) Designs;

typedef struct {
    Arena *arena;
    const SweepFolder *folder;
    Grid saved;
    Results results;
    const Criteria *criteria;
    uint64_t random_state;
    Interner seen; // the numbers of the designs that have run or been considered
    Designs observed, candidates;
    Features features;
    ModelWeights weights;
} Explorer;

// ---- Designs that need no compiling

typedef struct {
    Arena *arena;
    const Explorer *explorer;
    int design;
    const Chip *chip;
} ChipQuery;

static void answer(void *context) {
    ChipQuery *query = context;
    query->chip = design_chip(query->arena, query->explorer->folder, &query->explorer->saved, query->design);
}

// NULL if there can be no such chip.
static const Chip *chip_of(Arena *arena, const Explorer *explorer, int design) {
    ChipQuery query = {arena, explorer, design, NULL};
    die_caught(answer, &query);
    return query.chip;
}

static Design design_of(int number, const Chip *chip) {
    return (Design){number, chip ? log(chip_area(chip).mm2) : NAN, NULL};
}

// A chip that grows may yet reach a lower limit.
static bool is_ruled_out(Explorer *explorer, int design, const Chip *chip) {
    EACH (limit, explorer->criteria->limits)
        if (limit->metric == area_metric() && !limit_holds(limit, chip_area(chip).mm2) &&
            !(chip->grows && limit->direction == MORE_IS_BETTER))
            return true;
    return design_is_too_small(&explorer->weights, explorer->folder, &explorer->saved, design, chip);
}

// ---- Candidates

static bool is_new(Explorer *explorer, int design) {
    int count = explorer->seen.count;
    return intern(&explorer->seen, &design, sizeof design) == count;
}

static void consider(Explorer *explorer, int design) {
    if (!is_new(explorer, design))
        return;
    Arena *scratch = arena_new(NULL);
    const Chip *chip = chip_of(scratch, explorer, design);
    if (chip && !is_ruled_out(explorer, design, chip))
        PUSH(explorer->arena, explorer->candidates, design_of(design, chip));
    arena_free(scratch);
}

// If few chips pass the limits, drawing goes on until there are `least`, or no design is left.
static void draw_candidates(Explorer *explorer, int least) {
    int designs = grid_designs(explorer->results.grid), enough = explorer->seen.count + MOST_DRAWN;
    while (explorer->seen.count < designs &&
           (explorer->seen.count < enough || explorer->candidates.count < least))
        consider(explorer, random_below(&explorer->random_state, designs));
}

static void consider_neighbours(Explorer *explorer, int design) {
    const Grid *grid = explorer->results.grid;
    EACH (axis, grid->axes) {
        int own = (int)(point_level(grid, design, axis) - axis->levels.at);
        for (int level = 0; axis->option && level < axis->levels.count; level++)
            consider(explorer, design + (level - own) * grid_stride(grid, axis));
    }
}

// ---- Observations

// More is better. Figures span decades, and their causes multiply, so the scale is logarithmic.
static double merit_of(const Explorer *explorer, int design) {
    const Metric *best = explorer->criteria->best;
    return asinh(design_mean(explorer->results, design, best) * 1e9) * best->direction;
}

// The feasible designs come first, from the best down. Past MOST_OBSERVED, the better half of that number is
// kept, and the other half is drawn from the rest.
static void observe(Explorer *explorer, Ranking finished) {
    EACH (entry, finished) {
        is_new(explorer, entry->item);
        bool is_feasible = design_is_feasible(explorer->results, explorer->criteria, entry->item);
        entry->key = is_feasible ? fmin(-merit_of(explorer, entry->item), INFINITY) : INFINITY;
    }
    sort_ranking(finished);
    for (int i = 0; i < MIN(finished.count, MOST_OBSERVED); i++) {
        bool draws = finished.count > MOST_OBSERVED && i >= MOST_OBSERVED / 2;
        int taken = i + (draws ? random_below(&explorer->random_state, finished.count - i) : 0);
        int design = finished.at[taken].item;
        finished.at[taken] = finished.at[i];
        Arena *scratch = arena_new(NULL);
        PUSH(explorer->arena, explorer->observed, design_of(design, chip_of(scratch, explorer, design)));
        arena_free(scratch);
    }
}

// ---- Features: each axis, and the chip's area, which sums up many of them

// The length of the text that all labels start with, short of any number that it would cut.
static size_t common_prefix(const Axis *axis) {
    const char *first = ITEM(axis->levels, 0).label;
    size_t length = strlen(first);
    EACH (level, axis->levels)
        while (strncmp(first, level->label, length) != 0)
            length--;
    while (length && (isdigit((unsigned char)first[length - 1]) || first[length - 1] == '.'))
        length--;
    return length;
}

// Each label's number, if the labels differ in nothing else, as plan-9.json and plan-10.json do. Otherwise
// NULL.
static double *label_numbers(Arena *arena, const Axis *axis) {
    double *numbers = NEW(arena, double, axis->levels.count);
    size_t prefix = isnan(cell_from_text(ITEM(axis->levels, 0).label).number) ? common_prefix(axis) : 0;
    const char *suffix = NULL;
    for (int i = 0; i < axis->levels.count; i++) {
        const char *start = axis->levels.at[i].label + prefix;
        char *end;
        numbers[i] = strtod(start, &end);
        if (end == start || isnan(numbers[i]) || (suffix && strcmp(suffix, end) != 0))
            return NULL;
        suffix = end;
    }
    return numbers;
}

// Numbers go by their rank, since users space them as they expect them to matter.
static double *level_positions(Arena *arena, const Axis *axis, const double *numbers) {
    Ranking ranking = {0};
    for (int i = 0; i < axis->levels.count; i++)
        PUSH(arena, ranking, (Ranked){numbers ? numbers[i] : 0, i});
    sort_ranking(ranking);
    double *positions = NEW(arena, double, ranking.count);
    for (int rank = 0; rank < ranking.count; rank++)
        positions[ranking.at[rank].item] = rank / (ranking.count - 1.0);
    return positions;
}

static void describe_designs(Explorer *explorer) {
    const Grid *grid = explorer->results.grid;
    ARRAY(Design *) all = {0};
    EACH (design, explorer->observed)
        PUSH(explorer->arena, all, design);
    EACH (design, explorer->candidates)
        PUSH(explorer->arena, all, design);
    double least = INFINITY, most = -INFINITY;
    EACH (design, all) {
        least = fmin(least, (*design)->log_area);
        most = fmax(most, (*design)->log_area);
    }
    EACH (design, all) {
        (*design)->features = NEW(explorer->arena, double, grid->axes.count);
        (*design)->features[0] = fmax(((*design)->log_area - least) / fmax(most - least, 1), 0);
    }
    bool *is_unordered = NEW(explorer->arena, bool, grid->axes.count);
    int count = 1;
    EACH (axis, grid->axes) {
        if (!axis->option || axis->levels.count == 1)
            continue;
        const double *numbers = label_numbers(explorer->arena, axis);
        const double *positions = level_positions(explorer->arena, axis, numbers);
        EACH (design, all)
            (*design)->features[count] =
                positions[point_level(grid, (*design)->number, axis) - axis->levels.at];
        is_unordered[count++] = !numbers;
    }
    explorer->features = (Features){count, is_unordered};
}

// ---- Choosing

static Surrogate *fit(const Explorer *explorer, Observations observations, int spare) {
    const double **features = NEW(explorer->arena, const double *, explorer->candidates.count);
    for (int i = 0; i < explorer->candidates.count; i++)
        features[i] = explorer->candidates.at[i].features;
    return surrogate_fit(explorer->arena, explorer->features, observations, features,
                         explorer->candidates.count, spare);
}

static double normal_below(double z) {
    return erfc(-z / M_SQRT2) / 2;
}

static double expected_gain(Prediction prediction, double incumbent) {
    double deviation = sqrt(prediction.variance), z = (prediction.mean - incumbent) / deviation;
    return deviation * (z * normal_below(z) + exp(-z * z / 2) / sqrt(2 * M_PI));
}

// Multiplies in each candidate's chance of a positive margin, unless every margin so far is positive.
static void weigh_margins(const Explorer *explorer, Observations margins, double *chances) {
    bool has_failure = false;
    EACH (margin, margins)
        has_failure |= margin->value < 0;
    if (!has_failure)
        return;
    const Surrogate *surrogate = fit(explorer, margins, 0);
    for (int i = 0; i < explorer->candidates.count; i++) {
        Prediction prediction = surrogate_predict(surrogate, i);
        chances[i] *= normal_below(prediction.mean / sqrt(prediction.variance));
    }
}

// A margin is relative to the bound, and is compressed away from it, since a figure such as accuracy falls
// off a cliff. One that is exactly at the bound still has a sign.
static Observations limit_margins(const Explorer *explorer, const Limit *limit) {
    Observations margins = {0};
    double unit = limit->bound != 0 ? fabs(limit->bound) / 20 : 1;
    EACH (design, explorer->observed) {
        if (!design_works(explorer->results, design->number))
            continue;
        double figure = design_worst(explorer->results, design->number, limit);
        double size = 0.5 + asinh(fmax(fabs(figure - limit->bound), 0) / unit);
        PUSH(explorer->arena, margins,
             (Observation){design->features, limit_holds(limit, figure) ? size : -size});
    }
    return margins;
}

static double *chances_of_feasibility(const Explorer *explorer) {
    double *chances = NEW(explorer->arena, double, explorer->candidates.count);
    for (int i = 0; i < explorer->candidates.count; i++)
        chances[i] = 1;
    Observations working = {0};
    EACH (design, explorer->observed)
        PUSH(explorer->arena, working,
             (Observation){design->features, design_works(explorer->results, design->number) ? 1 : -1});
    weigh_margins(explorer, working, chances);
    EACH (limit, explorer->criteria->limits)
        weigh_margins(explorer, limit_margins(explorer, limit), chances);
    return chances;
}

static Ints first_candidates(const Explorer *explorer, int size) {
    Ints batch = {0};
    for (int i = 0; i < MIN(size, explorer->candidates.count); i++)
        PUSH(explorer->arena, batch, explorer->candidates.at[i].number);
    return batch;
}

// Until some design is feasible, any that is would be a gain, and the uncertainty only spreads the batch.
static Ints promising_candidates(Explorer *explorer, int size) {
    for (int i = 0; i < MIN(explorer->observed.count, LEADERS); i++)
        consider_neighbours(explorer, explorer->observed.at[i].number);
    describe_designs(explorer);
    Observations merits = {0};
    double incumbent = -INFINITY;
    EACH (design, explorer->observed) {
        double merit =
            design_works(explorer->results, design->number) ? merit_of(explorer, design->number) : NAN;
        if (!isnan(merit))
            PUSH(explorer->arena, merits, (Observation){design->features, merit});
        if (design_is_feasible(explorer->results, explorer->criteria, design->number))
            incumbent = fmax(incumbent, merit);
    }
    if (!merits.count)
        return first_candidates(explorer, size);
    Surrogate *surrogate = fit(explorer, merits, size);
    double *chances = chances_of_feasibility(explorer);
    bool *is_taken = NEW(explorer->arena, bool, explorer->candidates.count);
    Ints batch = {0};
    while (batch.count < MIN(size, explorer->candidates.count)) {
        Ranked top = {-INFINITY, 0};
        for (int i = 0; i < explorer->candidates.count; i++) {
            Prediction prediction = surrogate_predict(surrogate, i);
            double gain = isinf(incumbent) ? sqrt(prediction.variance) : expected_gain(prediction, incumbent);
            if (!is_taken[i] && gain * chances[i] > top.key)
                top = (Ranked){gain * chances[i], i};
        }
        is_taken[top.item] = true;
        surrogate_assume(surrogate, top.item);
        PUSH(explorer->arena, batch, explorer->candidates.at[top.item].number);
    }
    return batch;
}

// ---- Batches

// The finished designs, in the order in which their last rows came.
static Ranking finished_designs(Arena *arena, Results results) {
    Ranking finished = {0};
    for (int design = 0, designs = grid_designs(results.grid); design < designs; design++) {
        if (!design_is_finished(results, design))
            continue;
        int last_row = 0;
        for (int point = design; point < grid_points(results.grid); point += designs)
            last_row = MAX(last_row, results.measurements[point].row);
        PUSH(arena, finished, (Ranked){last_row, design});
    }
    sort_ranking(finished);
    return finished;
}

// Only whole batches are learnt from, so the rest of a batch is the same however much of it has run.
Ints points_to_explore(Arena *arena, const SweepFolder *folder, Results results, const Criteria *criteria,
                       int budget, int seed) {
    const Grid *grid = results.grid;
    int allowed = budget / grid_models(grid), size = MIN(MAX(allowed / BATCHES, LEAST_BATCH), MOST_BATCH);
    Ranking finished = finished_designs(arena, results);
    int room = allowed - finished.count;
    Ints points = {0};
    if (room <= 0)
        return points;
    finished.count -= finished.count % size;
    Explorer explorer = {.arena = arena,
                         .folder = folder,
                         .saved = grid_read(arena, folder_path(folder, GRID_FILE)),
                         .results = results,
                         .criteria = criteria,
                         .random_state = (uint64_t)seed << 32 | (uint64_t)finished.count,
                         .seen = {.arena = arena},
                         .weights.variants = {.arena = arena}};
    observe(&explorer, finished);
    draw_candidates(&explorer, size);
    Ints batch = finished.count < RANDOM_BATCHES * size ? first_candidates(&explorer, size)
                                                        : promising_candidates(&explorer, size);
    EACH (design, batch) {
        if (design_is_finished(results, *design) || room-- <= 0)
            continue;
        for (int point = *design; point < grid_points(grid); point += grid_designs(grid))
            if (!results.measurements[point].cells)
                PUSH(arena, points, point);
    }
    return points;
}
