// The layers of a graph: all of them for Graphviz, or as many as fit a figure.
#include "base/intern.h"
#include "base/number.h"
#include "inspect/graph_figure.h"
#include "inspect/plot.h"
#include "inspect/text.h"

#include <math.h>

// Within a label, a backslash starts an escape and an ampersand an entity.
static void print_escaped(FILE *out, const char *text) {
    for (; *text; text++) {
        if (*text == '"' || *text == '\\')
            fputc('\\', out);
        fputc(*text, out);
        if (*text == '&')
            fputs("amp;", out);
    }
}

static VertexNote *notes_of(Arena *arena, const Inspected *inspected, const Outline *outline) {
    VertexNote *notes = NEW(arena, VertexNote, outline->vertices.count);
    Census census = inspected->chip ? census_take(arena, inspected) : (Census){0};
    Interner layers = {.arena = arena};
    for (int layer = 0; census.names && layer < inspected->layers.count; layer++)
        intern(&layers, census.names[layer], strlen(census.names[layer]));
    double products = 0;
    EACH (vertex, outline->vertices)
        products += vertex->products;
    for (int i = 0; i < outline->vertices.count; i++) {
        const Vertex *vertex = &outline->vertices.at[i];
        int layer =
            vertex->role == VERTEX_LAYER ? intern_find(&layers, vertex->name, strlen(vertex->name)) : -1;
        if (census.timing && layer >= 0) {
            double work = percent((double)usage_working(&census.timing->layers[layer]),
                                  (double)usage_working(&census.timing->total));
            notes[i] = (VertexNote){work, arena_printf(arena, "%d cores, %lld crossbars, %.1f%% of work",
                                                       census.layers[layer].partners,
                                                       (long long)census.layers[layer].crossbars, work)};
        } else if (!census.timing && vertex->products > 0) {
            notes[i] = (VertexNote){percent(vertex->products, products),
                                    arena_printf(arena, "%lld weights, %.3g M multiply-adds",
                                                 (long long)vertex->weights, vertex->products / 1e6)};
        }
    }
    return notes;
}

static void print_vertex(Arena *arena, const Vertex *vertex, const VertexNote *note, const char *colour,
                         FILE *out) {
    enum { NAME_WIDTH = 60 };
    fputs(" [label=\"", out);
    print_escaped(out, text_shortened(arena, vertex->name, NAME_WIDTH));
    fputs("\\n", out);
    print_escaped(out, text_shortened(arena, vertex->operation, NAME_WIDTH));
    fprintf(out, " %s%s%s\", fillcolor=\"%s\"%s]\n", vertex->shape, note->text ? "\\n" : "",
            note->text ? note->text : "", colour, vertex->role == VERTEX_LAYER ? "" : ", shape=ellipse");
}

void plot_graph(Arena *arena, const Inspected *inspected, const PlotOptions *options, FILE *out) {
    Outline outline = outline_graph(arena, inspected->graph);
    int count = outline.vertices.count;
    const VertexNote *notes = notes_of(arena, inspected, &outline);
    const char **names = NEW(arena, const char *, count);
    double heaviest = 0;
    for (int i = 0; i < count; i++) {
        names[i] = outline.vertices.at[i].name;
        heaviest = fmax(heaviest, notes[i].load);
    }
    // With --layer, only the picked layers and their neighbours are drawn.
    const bool *picked = pick_layers(arena, names, count, options);
    bool *drawn = arena_copy(arena, picked, count);
    EACH (edge, outline.edges)
        if (picked[edge->from] || picked[edge->to])
            drawn[edge->from] = drawn[edge->to] = true;
    if (options->is_compact) {
        draw_graph_figure(arena, &outline, notes, drawn, inspected->chip ? "Work (%)" : "Multiply-adds (%)",
                          &options->figure, out);
        return;
    }

    fputs("digraph network {\n"
          "  graph [ranksep=0.25, nodesep=0.2]\n"
          "  node [shape=box, style=\"rounded,filled\", fontname=\"sans-serif\", fontsize=10, height=0.3, "
          "color=\"#666666\"]\n"
          "  edge [color=\"#666666\", arrowsize=0.6]\n",
          out);
    for (int i = 0; i < count; i++) {
        if (!drawn[i])
            continue;
        fprintf(out, "  v%d", i);
        print_vertex(arena, &outline.vertices.at[i], &notes[i],
                     picked[i] ? svg_colour(arena, 25, 0.95, 1 - 0.004 * percent(notes[i].load, heaviest))
                               : "#e8e8e8",
                     out);
    }
    EACH (edge, outline.edges)
        if (picked[edge->from] || picked[edge->to])
            fprintf(out, "  v%d -> v%d\n", edge->from, edge->to);
    fputs("}\n", out);
}
