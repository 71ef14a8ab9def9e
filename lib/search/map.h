// Maps a graph onto a chip: the whole of spatmerge but for its files.
#pragma once

#include "search/search.h"

// The best trial's `mapping` is complete, and lasts as long as its arena. Dies if the model does not
// fit the chip, saying what is short.
Search *map_graph(Arena *arena, const Graph *graph, const Chip *chip, Request request);

void print_report(FILE *file, const Search *search);
