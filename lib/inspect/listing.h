// A readable listing of any stage, one item a line. pimdis(1) explains the notation.
#pragma once

#include "inspect/inspected.h"

void list_inspected(Arena *arena, const Inspected *inspected, FILE *out);

// For the files that list one stage each.
void list_sizes(FILE *out, int count, const int *values, char separator);
void list_view(FILE *out, const View *view);
void list_operand(FILE *out, const Operand *operand);
void list_graph(Arena *arena, const Graph *graph, FILE *out);
void list_mapping(Arena *arena, const Mapping *mapping, FILE *out);
