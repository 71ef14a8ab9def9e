// A network's graph at the size of a column, however many layers it has.
#pragma once

#include "inspect/figure.h"
#include "inspect/outline.h"

// What a vertex costs: its share of the work once there is a schedule, and of the multiply-adds before.
typedef struct {
    double load;
    const char *text;
} VertexNote;

// `notes` and `drawn` are by vertex.
void draw_graph_figure(Arena *arena, const Outline *outline, const VertexNote *notes, const bool *drawn,
                       const char *load_label, const FigureOptions *figure, FILE *out);
