// A table of texts and numbers, and the formats that it prints in.
#pragma once

#include "base/arena.h"

#include <math.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

// A plain text, or else a number. NAN prints as "-".
typedef struct {
    const char *text;
    double number;
    int decimals;
} Cell;

#define TEXT(plain) ((Cell){.text = (plain), .number = NAN})
#define WHOLE(value) ((Cell){.number = (double)(value)})
#define REAL(value, places) ((Cell){.number = (value), .decimals = (places)})

Cell cell_from_text(const char *plain); // with the number that it spells, or NAN
bool cell_is_word(const Cell *cell);    // neither a number, nor empty or "-"

// Models and layers may have names that spell a number.
bool column_holds_names(const char *column);

typedef struct {
    Arena *arena;
    Strings columns;
    ARRAY(Cell) cells; // row by row
} Sheet;

Sheet sheet_new(Arena *arena, const char *columns); // names, a space apart
void sheet_add(Sheet *sheet, const Cell *cells, int count);
#define ROW(sheet, ...) \
    sheet_add(sheet, (const Cell[]){__VA_ARGS__}, sizeof((const Cell[]){__VA_ARGS__}) / sizeof(Cell))

// Tab-separated values under a line of names. Cells that spell a number have both a text and that number.
Sheet sheet_read(Arena *arena, FILE *in, const char *name);

static inline int sheet_rows(const Sheet *sheet) {
    return sheet->cells.count / sheet->columns.count;
}

static inline const Cell *sheet_row(const Sheet *sheet, int row) {
    return sheet->cells.at + (size_t)row * sheet->columns.count;
}

int sheet_find(const Sheet *sheet, const char *column);   // -1 if there is none
int sheet_column(const Sheet *sheet, const char *column); // dies with the names that there are

void sheet_sort(Sheet *sheet, const char *column); // texts ascend, numbers descend, and ties keep their order
void sheet_keep(Sheet *sheet, int rows);
void sheet_select(Sheet *sheet, const char *columns); // names, a comma apart
void sheet_round(Sheet *sheet, int digits);           // fractions, to so many significant digits

typedef enum { FORMAT_TEXT, FORMAT_TSV, FORMAT_CSV, FORMAT_MARKDOWN, FORMAT_LATEX } SheetFormat;
extern const char *const sheet_format_names[]; // ends with NULL

void sheet_print(const Sheet *sheet, SheetFormat format, FILE *out);
void sheet_print_heading(const char *heading, SheetFormat format, FILE *out); // between two tables
