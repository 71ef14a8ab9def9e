// A stated figure calibrates its law: when the design moves, the figure moves by the same factor as the law.
// Factors multiply, so a chip that is saved and changed again needs no record of where it began. It carries
// only two lists of keys, which say what was estimated and what has been scaled.
//
// A figure is given if the file has its key, stated if it counts as the user's, and assigned if --set gave
// it. Otherwise it is computed: estimated by its law, or converted from its source, which is a key for the
// same figure in other units.
#include "chip/figures.h"

#include "base/number.h"
#include "chip/laws.h"

#include <math.h>
#include <string.h>

const char *const origin_names[] = {"stated", "scaled", "estimated"};

enum { NO_FIGURE = -1 };

static int figure_number(size_t member) {
    for (int number = 0; number < figure_count; number++)
        if (figures[number].member == member)
            return number;
    return NO_FIGURE;
}

static bool is_computed(const Calibration *calibration) {
    return !calibration->stated && !calibration->assigned;
}

bool figure_is_computed(const Chip *chip, size_t member) {
    int number = figure_number(member);
    return number != NO_FIGURE && is_computed(&chip->calibrations[number]);
}

bool figure_is_pimsim_nn(size_t member) {
    return figures[figure_number(member)].traits & PIMSIM_NN;
}

Origin figure_origin(const Chip *chip, size_t member) {
    int number = figure_number(member);
    const Calibration *calibration = &chip->calibrations[number];
    if (is_computed(calibration))
        return figures[number].source ? figure_origin(chip, figures[number].source) : ORIGIN_ESTIMATED;
    return calibration->scaled && !calibration->assigned ? ORIGIN_SCALED : ORIGIN_STATED;
}

// ---- Values

static bool nearly_equal(double a, double b) {
    return fabs(a - b) <= 1e-9 * fabs(b);
}

static double rounded(const Setting *key, double value) {
    return key->type == SETTING_REAL ? value : ceil(value * (1 - 1e-9));
}

static void store(Chip *chip, int number, double value) {
    const Setting *key = chip_key(figures[number].member);
    chip->calibrations[number].unrounded = value;
    setting_store(key, chip, key->type == SETTING_REAL ? value : MIN(rounded(key, value), INT_MAX));
}

static double estimate(const Chip *chip, const Figure *figure) {
    return figure->traits & OPTIONAL ? 0 : figure_law(chip, figure->member);
}

// ---- The lists of keys

// The last two parts of a path are unique.
static const char *short_name(size_t member) {
    const char *path = chip_key(member)->path, *last = strrchr(path, '.');
    const char *before = memrchr(path, '.', last - path);
    return before ? before + 1 : path;
}

// What follows the figure's name in the list, or NULL if it is not there.
static const char *find_in_list(const char *list, size_t member) {
    const char *name = short_name(member);
    size_t length = strlen(name);
    for (const char *at = list; (at = strstr(at, name)); at += length)
        if ((at == list || at[-1] == ' ') && strchr(" =", at[length]))
            return at + length;
    return NULL;
}

typedef ARRAY(char) List;

static void append(Arena *arena, List *list, const char *item) {
    RESERVE(arena, *list, strlen(item) + 2);
    list->count += sprintf(list->at + list->count, "%s%s", list->count ? " " : "", item);
}

const char *figures_estimated(Arena *arena, const Chip *chip, bool only_pimsim_nn) {
    List list = {0};
    for (int number = 0; number < figure_count; number++)
        if (is_computed(&chip->calibrations[number]) &&
            (!only_pimsim_nn || figures[number].traits & PIMSIM_NN))
            append(arena, &list, short_name(figures[number].member));
    return list.count ? list.at : "";
}

// A whole number is listed as KEY=VALUE, with its value before rounding.
static const char *figures_scaled(Arena *arena, const Chip *chip) {
    List list = {0};
    for (int number = 0; number < figure_count; number++) {
        const Calibration *calibration = &chip->calibrations[number];
        size_t member = figures[number].member;
        if (calibration->stated && calibration->scaled && !calibration->assigned)
            append(arena, &list,
                   chip_key(member)->type == SETTING_REAL
                       ? short_name(member)
                       : arena_printf(arena, "%s=%.12g", short_name(member), calibration->unrounded));
    }
    return list.count ? list.at : "";
}

static void finish(Arena *arena, Chip *chip, const char *place) {
    settings_check(&chip_settings, chip, place);
    chip->estimated_keys = figures_estimated(arena, chip, false);
    chip->scaled_keys = figures_scaled(arena, chip);
}

// ---- Calibrating and following

static const char *stated_source(const Chip *chip, const Figure *figure) {
    while (figure->source) {
        int number = figure_number(figure->source);
        figure = &figures[number];
        if (chip->calibrations[number].stated)
            return strrchr(chip_key(figure->member)->path, '.') + 1;
    }
    return NULL;
}

// A figure that is listed as estimated counts as stated once an edit has made it differ from its estimate, so
// that a file means the same here as in pimsim-nn.
static bool is_stated(const Chip *chip, const Figure *figure, bool given, const char *place) {
    const Setting *key = chip_key(figure->member);
    double value = setting_number(key, chip), estimated = rounded(key, estimate(chip, figure));
    const char *other = stated_source(chip, figure);
    REQUIRE(!other || !given || nearly_equal(value, estimated),
            "%s: %s is %g, but %s makes it %g; remove one of the two", place, strrchr(key->path, '.') + 1,
            value, other, estimated);
    if (other)
        return false;
    if (!given)
        return figure->traits & PIMSIM_NN && !chip->by_components;
    return !find_in_list(chip->estimated_keys, figure->member) || !nearly_equal(value, estimated);
}

void figures_calibrate(Arena *arena, Chip *chip, const bool *given, const char *place) {
    for (int number = 0; number < figure_count; number++) {
        const Figure *figure = &figures[number];
        const Setting *key = chip_key(figure->member);
        const char *scaled = find_in_list(chip->scaled_keys, figure->member);
        double value = setting_number(key, chip);
        if (scaled && *scaled == '=' && rounded(key, strtod(scaled + 1, NULL)) == value)
            value = strtod(scaled + 1, NULL);
        bool stated = is_stated(chip, figure, given[key - chip_settings.keys], place);
        chip->calibrations[number] = (Calibration){
            .stated = stated, .scaled = scaled, .value = value, .law = figure_law(chip, figure->member)};
        store(chip, number, stated ? value : estimate(chip, figure));
    }
    finish(arena, chip, place);
}

// An assigned figure replaces the other ways of saying the same.
void figure_assigned(Chip *chip, size_t member) {
    int number = figure_number(member);
    if (number == NO_FIGURE)
        return;
    chip->calibrations[number].assigned = true;
    for (int later = number + 1; later < figure_count; later++)
        if (figures[later].source == member) {
            chip->calibrations[later] = (Calibration){0};
            member = figures[later].member;
        }
    while (figures[number].source) {
        number = figure_number(figures[number].source);
        chip->calibrations[number] = (Calibration){0};
    }
}

// The chip's figures at its present design, as if --set had assigned none of them.
static Chip moved(const Chip *chip) {
    Chip copy = *chip;
    for (int number = 0; number < figure_count; number++) {
        const Figure *figure = &figures[number];
        Calibration *calibration = &copy.calibrations[number];
        if (figure->traits & CHOICE && !is_computed(calibration))
            continue;
        if (!calibration->stated) {
            store(&copy, number, estimate(&copy, figure));
        } else if (calibration->value > 0 && calibration->law > 0) {
            double factor = figure_law(&copy, figure->member) / calibration->law;
            factor = nearly_equal(factor, 1) ? 1 : factor;
            calibration->scaled |= factor != 1;
            store(&copy, number, calibration->value * factor);
        }
    }
    return copy;
}

void figures_follow(Arena *arena, Chip *chip, const char *place) {
    // A negative default of pimsim-nn's stands for no value, so a chip described by components estimates it.
    for (int number = 0; number < figure_count; number++)
        chip->calibrations[number].stated &= !chip->by_components || chip->calibrations[number].value >= 0;
    Chip unassigned = moved(chip);
    for (int number = 0; number < figure_count; number++) {
        const Figure *figure = &figures[number];
        Calibration *calibration = &chip->calibrations[number];
        if (is_computed(calibration)) {
            store(chip, number, estimate(chip, figure));
        } else if (!calibration->assigned && !(figure->traits & CHOICE) && calibration->value > 0) {
            *calibration = unassigned.calibrations[number];
            store(chip, number, calibration->unrounded);
        }
    }
    finish(arena, chip, place);
}
