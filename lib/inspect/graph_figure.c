// Layers get a row each, in the network's order, with their edges as arcs to the left and their loads as bars
// to the right. If they are too many, some head the rows, and any other is folded into the last row that
// feeds it, so edges still run downwards.
#include "inspect/graph_figure.h"

#include "base/intern.h"
#include "base/number.h"
#include "inspect/text.h"

#include <math.h>

enum {
    NO_ROW = -1,
    USUAL_ROWS = 32,
    LEAST_PITCH = SVG_LINE - 1,
    ARC_ROOM = 26,
    LEAST_BAR_ROOM = 78,
    GAP = 8
};

typedef struct {
    const Vertex *head;
    int folded;  // layers besides the head
    double load; // with theirs
} Row;

typedef struct {
    ARRAY(Row) rows;
    int *row_of; // by vertex
} Folding;

// Inputs and outputs have rows, unless they would crowd out the layers. The layers with a load are cut into
// equal runs, and the heaviest of each heads a row, so that every part of a deep network is shown alike.
static const bool *choose_heads(Arena *arena, const Outline *outline, const VertexNote *notes,
                                const bool *drawn, int rows) {
    Ints ports = {0}, loaded = {0}, layers = {0};
    for (int i = 0; i < outline->vertices.count; i++) {
        if (drawn[i] && outline->vertices.at[i].role != VERTEX_LAYER)
            PUSH(arena, ports, i);
        else if (drawn[i])
            PUSH(arena, layers, i);
        if (drawn[i] && notes[i].load > 0)
            PUSH(arena, loaded, i);
    }
    if (ports.count + layers.count <= rows)
        return drawn;
    bool *is_head = NEW(arena, bool, outline->vertices.count);
    layers = loaded.count ? loaded : layers.count ? layers : ports;
    ports.count = ports.count <= rows / 3 ? ports.count : 0;
    EACH (port, ports)
        is_head[*port] = true;
    for (int64_t runs = MIN(layers.count, rows - ports.count), run = 0; run < runs; run++) {
        int64_t first = run * layers.count / runs, end = (run + 1) * layers.count / runs;
        int heaviest = ITEM(layers, first);
        for (int64_t i = first; run > 0 && i < end; i++) // the first layer has no row to be folded into
            heaviest = notes[ITEM(layers, i)].load > notes[heaviest].load ? ITEM(layers, i) : heaviest;
        is_head[heaviest] = true;
    }
    return is_head;
}

static Folding fold(Arena *arena, const Outline *outline, const VertexNote *notes, const bool *drawn,
                    int rows) {
    int count = outline->vertices.count;
    const bool *is_head = choose_heads(arena, outline, notes, drawn, rows);
    Ints *sources = NEW(arena, Ints, count);
    EACH (edge, outline->edges)
        if (edge->from < edge->to)
            PUSH(arena, sources[edge->to], edge->from);
    Folding folding = {.row_of = NEW(arena, int, count)};
    for (int i = 0; i < count; i++) {
        int row = is_head[i] ? PUSH(arena, folding.rows, (Row){.head = &outline->vertices.at[i]}) : NO_ROW;
        EACH (source, sources[i])
            row = MAX(row, folding.row_of[*source]);
        folding.row_of[i] = drawn[i] ? row : NO_ROW;
        if (folding.row_of[i] == NO_ROW)
            continue;
        ITEM(folding.rows, row).folded += !is_head[i] && outline->vertices.at[i].role == VERTEX_LAYER;
        ITEM(folding.rows, row).load += notes[i].load;
    }
    return folding;
}

// `top` is the first row's dot. A longer arc bulges further, and one between neighbours is straight.
static void draw_edges(Arena *arena, const Outline *outline, const Folding *folding, double x, double top,
                       double pitch, FILE *out) {
    Interner seen = {.arena = arena};
    EACH (edge, outline->edges) {
        int ends[] = {folding->row_of[edge->from], folding->row_of[edge->to]}, known = seen.count;
        if (ends[0] == NO_ROW || ends[1] == NO_ROW || ends[0] == ends[1] ||
            intern(&seen, ends, sizeof ends) < known)
            continue;
        int skipped = abs(ends[1] - ends[0]) - 1;
        double bulge = ARC_ROOM * skipped / (skipped + 1.5), drop = (ends[1] - ends[0]) * pitch;
        fprintf(out,
                "<path class=\"edge\" d=\"M%.1f %.1fc%.1f 0 %.1f %.1f 0 %.1f\" fill=\"none\" stroke=\"#555\" "
                "stroke-width=\".7\"/>\n",
                x, top + ends[0] * pitch, -bulge, -bulge, drop, drop);
    }
}

static const char *row_label(Arena *arena, const Row *row, double pixels) {
    const char *more = row->folded ? arena_printf(arena, " +%d", row->folded) : "";
    return arena_printf(arena, "%s%s", text_fitted(arena, row->head->name, pixels - svg_text_width(more)),
                        more);
}

void draw_graph_figure(Arena *arena, const Outline *outline, const VertexNote *notes, const bool *drawn,
                       const char *load_label, const FigureOptions *figure, FILE *out) {
    double top = figure_top(arena, figure), taken = top + SVG_AXIS_HEIGHT;
    Folding folding = fold(arena, outline, notes, drawn,
                           (int)(figure_room(figure, taken, USUAL_ROWS * LEAST_PITCH) / LEAST_PITCH));
    double height = figure_room(figure, taken, folding.rows.count * LEAST_PITCH),
           pitch = height / MAX(folding.rows.count, 1);

    // The shapes get a column only if that cuts no name short.
    double dots = FIGURE_MARGIN + ARC_ROOM * 0.75, names = dots + GAP,
           right = figure_width(figure) - GAP - FIGURE_MARGIN;
    double name_room = 0, shape_room = 0, heaviest = 0, room = right - LEAST_BAR_ROOM - GAP - names;
    EACH (row, folding.rows) {
        name_room = fmax(name_room, svg_text_width(row_label(arena, row, room)) + 1);
        shape_room = fmax(shape_room, GAP + svg_text_width(row->head->shape));
        heaviest = fmax(heaviest, row->load);
    }
    shape_room = name_room + shape_room <= room ? shape_room : 0;
    Scale scale = {0, heaviest > 0 ? heaviest : 1, names + name_room + shape_room + GAP, .to = right};

    figure_begin(arena, figure, taken + height, out);
    svg_x_axis(out, (Frame){scale.from, top, right - scale.from, height}, &scale, "");
    svg_text(out, right + GAP, top + height + 2 * SVG_LINE + 1, "end", "%s",
             text_fitted(arena, figure->x_label ? figure->x_label : load_label, right));
    draw_edges(arena, outline, &folding, dots, top + pitch / 2, pitch, out);
    const char *colour = series_colour(arena, 0, 1);
    EACH (row, folding.rows) {
        double y = top + ((double)(row - folding.rows.at) + 0.5) * pitch;
        draw_mark((Mark){MARK_FILLED, 0, row->head->role == VERTEX_LAYER ? colour : "#fff"}, dots, y,
                  row->head->name, out);
        svg_text(out, names, y + 4, "", "%s", row_label(arena, row, room));
        if (shape_room > 0)
            svg_text(out, scale.from - GAP, y + 4, "end faint", "%s", row->head->shape);
        svg_rect(out, (Frame){scale.from, y - 4, scale_at(&scale, row->load) - scale.from, 8}, colour, NULL);
    }
    svg_end(out);
}
