// A group is programmed a few whole crossbars at a time, because wires and drift compensation tie together
// the cells of one crossbar.
#include "sim/analog/cells.h"

#include "base/parallel.h"
#include "sim/analog/wires.h"
#include "sim/values/pages.h"

#include <math.h>
#include <string.h>

// A conductance this many deviations above zero is taken never to reach it.
enum { OUT_OF_REACH = 5 };

static Polyline polyline_of(const CellFigure *figure) {
    Polyline line = {.segments = MAX(figure->points - 1, 0),
                     .first = (float)(figure->points ? figure->values[0] : figure->constant)};
    for (int i = 0; i < line.segments; i++) {
        double length = figure->conductances[i + 1] - figure->conductances[i];
        line.at[i].start = (float)figure->conductances[i];
        line.at[i].length = (float)length;
        line.at[i].slope = (float)((figure->values[i + 1] - figure->values[i]) / length);
    }
    return line;
}

// A read cannot give a negative conductance, so its noise is a normal number cut off at a floor. These are
// the mean and the variance of such a number, against the distance of the floor in deviations.
static void tabulate_floor(CellModel *model) {
    CellFigure mean = {.points = 16}, variance = mean;
    for (int i = 0; i < mean.points; i++) {
        double z = OUT_OF_REACH * pow(i / (mean.points - 1.0), 1.5);
        double below = erfc(z / M_SQRT2) / 2, density = exp(-z * z / 2) / sqrt(2 * M_PI);
        mean.conductances[i] = variance.conductances[i] = z;
        mean.values[i] = density - z * below;
        variance.values[i] = 1 - below - z * density + z * z * below - pow(mean.values[i], 2);
    }
    model->floor_mean = polyline_of(&mean);
    model->floor_variance = polyline_of(&variance);
}

// Whether every cell's read has the same variance, so that none need be stored.
static bool reads_alike(const Device *device, const CellModel *model) {
    double curve = 0;
    for (int i = 0; i < CURVE_TERMS; i++)
        curve += fabs(device->curve[i]);
    double lowest = model->least - figure_peak(&device->programming_error) -
                    OUT_OF_REACH * figure_peak(&device->programming_noise) * curve;
    return !device->read_noise.points && !device->read_noise_proportional && !device->wire_resistance &&
           !model->doublings && !model->flicker_gain && lowest > OUT_OF_REACH * device->read_noise.constant;
}

static CellModel cell_model(const WeightCoding *coding) {
    const Device *device = coding->device;
    double least = device->on_off_ratio ? 1 / device->on_off_ratio : 0,
           time = device->drift_start + device->age;
    CellModel model = {.cells_per_level = device->offset_cells ? 1 : 2,
                       .least = (float)least,
                       .per_level = (float)((1 - least) / top_level(coding, 0)),
                       .has_programming_error =
                           figure_peak(&device->programming_error) || figure_peak(&device->programming_noise),
                       .programming_error = polyline_of(&device->programming_error),
                       .programming_noise = polyline_of(&device->programming_noise),
                       .drift_exponent = polyline_of(&device->drift_exponent),
                       .drift_spread = polyline_of(&device->drift_spread),
                       .flicker_noise = polyline_of(&device->flicker_noise),
                       .stuck_on = (float)device->stuck_on,
                       .stuck = (float)(device->stuck_on + device->stuck_off),
                       .read_noise = polyline_of(&device->read_noise),
                       .read_noise_proportional = (float)device->read_noise_proportional};
    for (int i = 0; i < CURVE_TERMS; i++)
        model.programming_curve[i] = (float)device->curve[i];
    if (figure_peak(&device->drift_exponent) || figure_peak(&device->drift_spread))
        model.doublings = (float)log2(time / device->drift_start);
    if (figure_peak(&device->flicker_noise))
        model.flicker_gain = (float)sqrt(MAX(log((time + device->read_time) / (2 * device->read_time)), 0));
    model.has_read_variances =
        (figure_peak(&device->read_noise) || device->read_noise_proportional) && !reads_alike(device, &model);
    tabulate_floor(&model);
    return model;
}

typedef struct {
    const WholeMatrix *matrix;
    GroupCells cells;
    uint64_t key, defect_key; // the second chooses the stuck cells
} GroupToProgram;

typedef struct ChipProgrammer {
    const WeightCoding *coding;
    CellModel model;
    ARRAY(GroupToProgram) groups;
} ChipProgrammer;

// Some whole crossbars of a group, which are also whole panels.
typedef struct {
    const ChipProgrammer *chip;
    const AnalogKernels *kernels;
    const GroupToProgram *group;
    int first, columns;
    CellPanel *panels; // by panel and slice
    float *gains;      // by column
    float *scratch;
} GroupSection;

static CellPanel *panel_holding(const GroupSection *section, int column, int slice) {
    return &section->panels[column / PANEL * section->chip->coding->slices + slice];
}

static void program_cells(const GroupSection *section) {
    const WeightCoding *coding = section->chip->coding;
    const WholeMatrix *matrix = section->group->matrix;
    for (int column = 0; column < section->columns; column += PANEL) {
        size_t number = (section->first + column) / PANEL;
        for (int slice = 0; slice < coding->slices; slice++) {
            CellPanel *panel = panel_holding(section, column, slice);
            panel->words = matrix->words + number * matrix->panel_words;
            panel->coding = slice_coding(coding, slice);
            for (int i = 0; i < STREAM_COUNT; i++)
                panel->keys[i] = subkey(i < STREAM_STUCK ? section->group->key : section->group->defect_key,
                                        (number * MAX_CODE_BITS + slice) * STREAM_COUNT + i);
            section->kernels->program(panel, matrix->rows, &section->chip->model);
        }
    }
}

// The chip reads out all of a crossbar's weights when they are fresh and again later, and scales by the
// ratio.
static float drift_gain(const GroupSection *section, int first, int end) {
    double fresh = 0, aged = 0;
    for (int slice = 0; slice < section->chip->coding->slices; slice++) {
        for (int column = first; column < end; column++) {
            const CellPanel *panel = panel_holding(section, column, slice);
            fresh += ldexp(panel->fresh_sums[column % PANEL], panel->coding.shift);
            aged += ldexp(panel->aged_sums[column % PANEL], panel->coding.shift);
        }
    }
    return aged > 0 ? (float)(fresh / aged) : 1;
}

// A weight's slices are neighbours along a row. Positive and negative cells are in arrays of their own.
static void apply_wires(const GroupSection *section, int first, int end, int sign) {
    const Device *device = section->chip->coding->device;
    const float ratio = (float)(device->wire_resistance / device->on_resistance);
    size_t rows = section->group->matrix->rows, slices = section->chip->coding->slices,
           width = (end - first) * slices;
    float *cells = section->scratch, *shares = cells + rows * width;
    for (size_t x = 0; x < width; x++) {
        int column = first + (int)(x / slices);
        const float *conductances = panel_holding(section, column, (int)(x % slices))->conductances[sign];
        for (size_t row = 0; row < rows; row++)
            cells[row * width + x] = conductances[row * PANEL + column % PANEL] * ratio;
    }
    wire_shares(shares, cells, (int)rows, (int)width, shares + rows * width);
    for (size_t x = 0; x < width; x++) {
        int column = first + (int)(x / slices);
        const CellPanel *panel = panel_holding(section, column, (int)(x % slices));
        for (size_t row = 0; row < rows; row++) {
            float share = shares[row * width + x];
            panel->conductances[sign][row * PANEL + column % PANEL] *= share;
            if (section->chip->model.has_read_variances)
                panel->variances[sign][row * PANEL + column % PANEL] *= share * share;
        }
    }
}

// A lumped ADC sees the slices added at their places, so their errors are added here, once.
static void store_errors(const GroupSection *section) {
    const WeightCoding *coding = section->chip->coding;
    const GroupCells *cells = &section->group->cells;
    int rows = section->group->matrix->rows, parts = converted_slices(coding),
        together = coding->slices / parts;
    float *errors = section->scratch, *variances = errors + (size_t)rows * PANEL;
    for (int column = 0; column < section->columns; column += PANEL) {
        for (int part = 0; part < parts; part++) {
            memset(errors, 0, sizeof(float) * rows * PANEL * (cells->variances ? 2 : 1));
            for (int i = 0; i < together; i++)
                section->kernels->add_errors(errors, variances, panel_holding(section, column, part + i),
                                             rows, section->gains + column, ldexpf(1, i * coding->cell_bits),
                                             &section->chip->model);
            size_t index = (size_t)(section->first + column) / PANEL * parts + part;
            section->kernels->compress(byte_panel_at(cells->errors, rows, index), errors, rows);
            if (cells->variances)
                section->kernels->compress(byte_panel_at(cells->variances, rows, index), variances, rows);
        }
    }
}

// A section is one panel. If wires or drift compensation tie a crossbar's cells together, it grows until it
// also ends where a crossbar does.
static GroupSection section_new(Arena *arena, const ChipProgrammer *chip, const GroupToProgram *group) {
    const Device *device = chip->coding->device;
    int columns = PANEL;
    while ((device->wire_resistance || device->drift_compensation) &&
           columns % chip->coding->crossbar_columns && columns < group->matrix->columns)
        columns += PANEL;
    size_t panels = (size_t)columns / PANEL * chip->coding->slices,
           size = (size_t)group->matrix->rows * PANEL;
    GroupSection section = {chip,
                            analog_kernels(),
                            group,
                            0,
                            columns,
                            NEW(arena, CellPanel, panels),
                            NEW(arena, float, columns),
                            floats_aligned(arena, size * (device->wire_resistance ? 3 * panels : 2))};
    for (CellPanel *panel = section.panels; panel < section.panels + panels; panel++) {
        for (int sign = 0; sign < 2; sign++) {
            panel->conductances[sign] = floats_aligned(arena, size);
            panel->variances[sign] = chip->model.has_read_variances ? floats_aligned(arena, size) : NULL;
        }
    }
    return section;
}

static void program_group(const ChipProgrammer *chip, const GroupToProgram *group) {
    const Device *device = chip->coding->device;
    Arena *arena = arena_new(NULL);
    GroupSection section = section_new(arena, chip, group);
    for (; section.first < section.group->matrix->columns; section.first += section.columns) {
        section.columns = MIN(section.columns, section.group->matrix->columns - section.first);
        program_cells(&section);
        for (int first = 0; first < section.columns; first += chip->coding->crossbar_columns) {
            int end = MIN(first + chip->coding->crossbar_columns, section.columns);
            float gain = device->drift_compensation ? drift_gain(&section, first, end) : 1;
            for (int column = first; column < end; column++)
                section.gains[column] = gain;
            for (int sign = 0; device->wire_resistance && sign < chip->model.cells_per_level; sign++)
                apply_wires(&section, first, end, sign);
        }
        store_errors(&section);
    }
    arena_free(arena);
}

static void program_resident(void *context, int index, int thread) {
    (void)thread;
    const ChipProgrammer *chip = context;
    program_group(chip, &chip->groups.at[index]);
}

static GroupCells group_cells_new(Arena *arena, const ChipProgrammer *chip, const WholeMatrix *matrix) {
    size_t bytes = byte_panel_size(matrix->rows) * panels_of(matrix) * converted_slices(chip->coding);
    return (GroupCells){NEW(arena, char, bytes),
                        chip->model.has_read_variances ? NEW(arena, char, bytes) : NULL};
}

GroupCells cells_write(Arena *arena, const ChipCells *chip, const WholeMatrix *matrix, uint64_t key,
                       uint64_t defect_key) {
    if (!chip->programmer)
        return (GroupCells){0};
    GroupToProgram group = {matrix, group_cells_new(arena, chip->programmer, matrix), key, defect_key};
    program_group(chip->programmer, &group);
    return group.cells;
}

static float uniform_variance(const WeightCoding *coding, const CellModel *model) {
    double variance = 0, deviation = coding->device->read_noise.constant / model->per_level;
    for (int i = 0; i < coding->slices / converted_slices(coding); i++)
        variance += model->cells_per_level * pow(ldexp(deviation, i * coding->cell_bits), 2);
    return (float)variance;
}

ChipCells cells_manufacture(Arena *arena, const WeightCoding *coding, uint64_t seed, int threads) {
    const Program *program = coding->program;
    ChipProgrammer chip = {coding, cell_model(coding), {0}};
    const CellModel *model = &chip.model;
    bool has_errors = model->has_programming_error || model->doublings || model->flicker_gain ||
                      model->stuck || model->has_read_variances || coding->device->wire_resistance;
    ChipCells cells = {.groups = NEW(arena, GroupCells *, program->cores.count),
                       .variance = model->has_read_variances ? 0 : uniform_variance(coding, model)};
    cells.is_perfect = !has_errors && !cells.variance && !base_level(coding, 0);
    for (int core = 0; core < program->cores.count; core++) {
        int count = program->cores.at[core].groups.count;
        cells.groups[core] = NEW(arena, GroupCells, count);
        for (int number = 0; has_errors && number < count; number++) {
            const ArrayGroup *group = &program->cores.at[core].groups.at[number];
            const WholeMatrix *matrix = &coding->matrices[group->matrix];
            if (!matrix->columns || group->ring.size)
                continue;
            cells.groups[core][number] = group_cells_new(arena, &chip, matrix);
            uint64_t key = subkey(subkey(seed, core), number);
            PUSH(arena, chip.groups, (GroupToProgram){matrix, cells.groups[core][number], key, key});
        }
    }
    parallel_for(chip.groups.count, threads, program_resident, &chip);
    cells.programmer = has_errors ? arena_copy(arena, &chip, sizeof chip) : NULL;
    return cells;
}
