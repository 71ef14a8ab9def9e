// One table serves reading and writing.
#include "search/stated.h"

#include <math.h>

typedef struct {
    const char *key;
    size_t member; // a double of TrialSettings
    double least, most;
} StatedSetting;

static const StatedSetting table[] = {
    {"cores", offsetof(TrialSettings, cores), 1, MAX_CORES},
    {"tasks_per_memory", offsetof(TrialSettings, tasks_per_memory), 1, 1e6},
    {"bands", offsetof(TrialSettings, bands), 1, INT_MAX},
    {"partner_wait", offsetof(TrialSettings, scheduling.partner_wait), 0, 1e6},
    {"earliest_start_weight", offsetof(TrialSettings, scheduling.earliest_start_weight), 0, 1},
    {"slack", offsetof(TrialSettings, scheduling.slack), 0, 1},
};

static double *member_of(TrialSettings *settings, const StatedSetting *setting) {
    return (double *)((char *)settings + setting->member);
}

const double *take_stated_settings(Arena *arena, json_t *plan, const char *path) {
    json_t *object = json_object_get(plan, "settings");
    if (!object)
        return NULL;
    REQUIRE(json_is_object(object), "%s: \"settings\" must be an object", path);
    double *stated = NEW(arena, double, LENGTH(table));
    for (int i = 0; i < LENGTH(table); i++) {
        const json_t *value = json_object_get(object, table[i].key);
        stated[i] = json_is_number(value) ? json_number_value(value) : NAN;
        REQUIRE(!value || (stated[i] >= table[i].least && stated[i] <= table[i].most),
                "%s: the setting \"%s\" must be a number from %.0f to %.0f", path, table[i].key,
                table[i].least, table[i].most);
        json_object_del(object, table[i].key);
    }
    REQUIRE(!json_object_size(object), "%s: there is no setting \"%s\"; --write-plan shows them", path,
            json_object_iter_key(json_object_iter(object)));
    json_object_del(plan, "settings");
    return stated;
}

TrialSettings with_stated_settings(TrialSettings settings, const double *stated) {
    for (int i = 0; i < LENGTH(table) && stated; i++) {
        if (isnan(stated[i]))
            continue;
        *member_of(&settings, &table[i]) = stated[i];
        if (table[i].member == offsetof(TrialSettings, bands))
            settings.task_limit = INFINITY; // which would change the bands
    }
    return settings;
}

static bool applies(const StatedSetting *setting, Goal goal) {
    return goal == GOAL_THROUGHPUT || setting->member != offsetof(TrialSettings, scheduling.slack);
}

bool plan_is_complete(const Problem *problem, const double *stated, Goal goal) {
    bool is_complete = problem->relays != OPTIONAL_UNSET && problem->posts != OPTIONAL_UNSET;
    for (int i = 0; i < LENGTH(table); i++)
        is_complete &= stated && (!isnan(stated[i]) || !applies(&table[i], goal));
    for (int node = 0; node < problem->mapping.graph.nodes.count; node++)
        is_complete &= problem->representatives[node] != node || problem->constraints[node].cores.count;
    return is_complete;
}

void print_stated_settings(FILE *file, const Trial *trial) {
    TrialSettings settings = trial->settings;
    settings.cores = trial->tiling->mapping.chip.cores;
    settings.bands = trial->plan.bands;
    for (int i = 0; i < LENGTH(table); i++) {
        if (!applies(&table[i], settings.scheduling.goal))
            continue;
        fprintf(file, "%s\"%s\": ", i ? ", " : "\"settings\": {", table[i].key);
        json_print_real(file, *member_of(&settings, &table[i]));
    }
    fputs("},\n ", file);
}
