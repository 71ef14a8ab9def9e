// The designs that a sweep may try. A point takes one level of each axis. Points are numbered from 0, with
// the last axis changing fastest, and any point can be made from its number without listing the others.
#pragma once

#include "command/pimsweep.h"
#include "driver/forward.h"

enum { MODEL_AXIS = 0, MAX_POINTS = 10000000 };

typedef struct {
    const char *label; // in the table; "yes" or "no" if the option is a flag
    const char *value; // of the option, or the model's path
} Level;

// An option that does not vary is an axis of one level, with an empty name and no column in the table.
typedef struct {
    const char *name;
    const Option *option; // NULL for the models
    ARRAY(Level) levels;
} Axis;

typedef struct {
    ARRAY(Axis) axes;
    int rounds;
    double timeout;
} Grid;

// Refuses axes that are malformed or that clash. `options` is the table that the line was parsed with.
Grid grid_from_command_line(Arena *arena, const Option *options, const PimsweepOptions *own,
                            CommandLine line);

int grid_models(const Grid *grid);
int grid_designs(const Grid *grid); // the points of one model
int grid_points(const Grid *grid);
int grid_stride(const Grid *grid, const Axis *axis); // between points that differ by one level of the axis
const Level *point_level(const Grid *grid, int point, const Axis *axis);
Arguments point_arguments(Arena *arena, const Grid *grid, int point);

// Numbers the distinct results of a stage from 0. Points with the same number can share that result, because
// they differ only in the options of later tools.
int point_variant(const Grid *grid, int point, Stage stage);

bool measures_accuracy(const Grid *grid);

// The file also holds this version's number and `fingerprint`, so equal files mean equal results. It leaves
// out the models' paths.
void grid_write(const Grid *grid, const char *fingerprint, FILE *file);
Grid grid_read(Arena *arena, const char *path);
