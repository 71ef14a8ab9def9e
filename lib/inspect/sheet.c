// Tables are kept whole, since a column's width and order depend on every row.
#include "inspect/sheet.h"

#include "base/number.h"
#include "inspect/text.h"

#include <assert.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

Sheet sheet_new(Arena *arena, const char *columns) {
    Sheet sheet = {.arena = arena};
    for (char *rest = arena_printf(arena, "%s", columns); rest;)
        PUSH(arena, sheet.columns, strsep(&rest, " "));
    return sheet;
}

void sheet_add(Sheet *sheet, const Cell *cells, int count) {
    assert(count == sheet->columns.count);
    for (int i = 0; i < count; i++)
        PUSH(sheet->arena, sheet->cells, cells[i]);
}

Cell cell_from_text(const char *plain) {
    char *end;
    double number = strtod(plain, &end);
    return (Cell){plain, end > plain && !*end && isfinite(number) ? number : NAN, 0};
}

bool cell_is_word(const Cell *cell) {
    return cell->text && isnan(cell->number) && *cell->text && strcmp(cell->text, "-") != 0;
}

bool column_holds_names(const char *column) {
    return !strcmp(column, "model") || !strcmp(column, "layer");
}

// Our own tables are plain already, so their backslashes must not be doubled again.
static const char *plain_field(Arena *arena, char *field) {
    char *plain = NEW(arena, char, 4 * strlen(field) + 1), *end = plain;
    while (field) {
        end = stpcpy(end, plain_text(arena, strsep(&field, "\\")));
        end = stpcpy(end, field ? "\\" : "");
    }
    return plain;
}

Sheet sheet_read(Arena *arena, FILE *in, const char *name) {
    enum { MAX_LINE_BYTES = 1 << 16 };
    char *line = NEW(arena, char, MAX_LINE_BYTES);
    Sheet sheet = {.arena = arena};
    for (int number = 1; fgets(line, MAX_LINE_BYTES, in); number++) {
        REQUIRE(strchr(line, '\n') || feof(in), "%s: line %d is not text, or is over the limit of %d bytes",
                name, number, MAX_LINE_BYTES);
        char *end = line + strcspn(line, "\r\n");
        REQUIRE(!end[strspn(end, "\r\n")], "%s: line %d ends in a carriage return without a newline", name,
                number);
        *end = '\0';
        REQUIRE(number > 1 || (*line != '"' && (strchr(line, '\t') || !strpbrk(line, ",;"))),
                "%s: line 1 has quotes, commas or semicolons; save the table with tabs, and no quotes", name);
        int fields = 0;
        for (char *rest = line[strspn(line, " \t")] ? line : NULL; rest; fields++) {
            Cell cell = cell_from_text(plain_field(arena, strsep(&rest, "\t")));
            if (number == 1)
                PUSH(arena, sheet.columns, cell.text);
            else
                PUSH(arena, sheet.cells, cell);
        }
        REQUIRE(!fields || fields == sheet.columns.count, "%s: line %d has %d fields, and the first has %d",
                name, number, fields, sheet.columns.count);
    }
    if (ferror(in))
        die_errno("%s", name);
    REQUIRE(sheet.columns.count, "%s is empty; did an earlier stage fail?", name);
    return sheet;
}

int sheet_find(const Sheet *sheet, const char *column) {
    EACH (name, sheet->columns)
        if (!strcmp(*name, column))
            return (int)(name - sheet->columns.at);
    return -1;
}

int sheet_column(const Sheet *sheet, const char *column) {
    enum { MOST_NAMED = 40 };
    int found = sheet_find(sheet, column);
    if (found >= 0)
        return found;
    const char *all = "";
    for (int i = 0; i < MIN(sheet->columns.count, MOST_NAMED); i++)
        all = arena_printf(sheet->arena, "%s%s%s", all, i ? ", " : "", sheet->columns.at[i]);
    die_usage("there is no column '%s', only %s", column, all);
}

static int by_cell(const void *a, const void *b) {
    const Cell *left = *(const Cell *const *)a, *right = *(const Cell *const *)b;
    int order = left->text && right->text && isnan(left->number) && isnan(right->number)
                    ? strverscmp(left->text, right->text)
                    : COMPARE(fmax(right->number, -INFINITY), fmax(left->number, -INFINITY)); // NAN goes last
    return order ? order : COMPARE(left, right);
}

void sheet_sort(Sheet *sheet, const char *column) {
    int key = sheet_column(sheet, column), rows = sheet_rows(sheet);
    const Cell **keys = NEW(sheet->arena, const Cell *, rows);
    for (int row = 0; row < rows; row++) {
        Cell *cell = &ITEM(sheet->cells, row * sheet->columns.count + key);
        *cell = cell->text && column_holds_names(column) ? TEXT(cell->text) : *cell;
        keys[row] = cell;
    }
    qsort(keys, rows, sizeof(const Cell *), by_cell);
    Sheet sorted = {.arena = sheet->arena, .columns = sheet->columns};
    for (int row = 0; row < rows; row++)
        sheet_add(&sorted, keys[row] - key, sheet->columns.count);
    *sheet = sorted;
}

void sheet_keep(Sheet *sheet, int rows) {
    sheet->cells.count = MIN(sheet_rows(sheet), rows) * sheet->columns.count;
}

void sheet_select(Sheet *sheet, const char *columns) {
    Sheet selected = {.arena = sheet->arena};
    Ints sources = {0};
    for (char *rest = arena_printf(sheet->arena, "%s", columns), *name; (name = strsep(&rest, ","));) {
        PUSH(sheet->arena, sources, sheet_column(sheet, name));
        PUSH(sheet->arena, selected.columns, name);
    }
    for (int row = 0; row < sheet_rows(sheet); row++)
        EACH (source, sources)
            PUSH(sheet->arena, selected.cells, sheet_row(sheet, row)[*source]);
    *sheet = selected;
}

// A column of whole numbers is left alone, and no number loses a digit before its point.
void sheet_round(Sheet *sheet, int digits) {
    enum { MOST_DECIMALS = 30 };
    for (int column = 0; column < sheet->columns.count; column++) {
        bool has_fraction = false;
        for (int i = column; i < sheet->cells.count; i += sheet->columns.count)
            has_fraction |= fabs(fmod(sheet->cells.at[i].number, 1)) > 0;
        if (!has_fraction || column_holds_names(sheet->columns.at[column]))
            continue;
        for (int i = column; i < sheet->cells.count; i += sheet->columns.count) {
            double number = sheet->cells.at[i].number;
            double decimals = number != 0 ? digits - 1 - floor(log10(fabs(number))) : 0;
            if (!isnan(number))
                sheet->cells.at[i] = REAL(number, (int)fmin(fmax(decimals, 0), MOST_DECIMALS));
        }
    }
}
