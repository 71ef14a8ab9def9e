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

Sheet sheet_read(Arena *arena, FILE *in, const char *name) {
    enum { MAX_LINE_BYTES = 1 << 16 };
    char *line = NEW(arena, char, MAX_LINE_BYTES);
    Sheet sheet = {.arena = arena};
    for (int number = 1; fgets(line, MAX_LINE_BYTES, in); number++) {
        REQUIRE(strchr(line, '\n') || feof(in), "%s: line %d is not text, or is over the limit of %d bytes",
                name, number, MAX_LINE_BYTES);
        line[strcspn(line, "\r\n")] = '\0';
        int fields = 0;
        for (char *rest = *line ? line : NULL; rest; fields++) {
            Cell cell = cell_from_text(plain_text(arena, strsep(&rest, "\t")));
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
    int order = left->text && right->text
                    ? strverscmp(left->text, right->text)
                    : COMPARE(fmax(right->number, -INFINITY), fmax(left->number, -INFINITY)); // NAN goes last
    return order ? order : COMPARE(left, right);
}

void sheet_sort(Sheet *sheet, const char *column) {
    int key = sheet_column(sheet, column), rows = sheet_rows(sheet);
    const Cell **keys = NEW(sheet->arena, const Cell *, rows);
    for (int row = 0; row < rows; row++)
        keys[row] = sheet_row(sheet, row) + key;
    qsort(keys, rows, sizeof(const Cell *), by_cell);
    Sheet sorted = {.arena = sheet->arena, .columns = sheet->columns};
    for (int row = 0; row < rows; row++)
        sheet_add(&sorted, keys[row] - key, sheet->columns.count);
    *sheet = sorted;
}

void sheet_keep(Sheet *sheet, int rows) {
    sheet->cells.count = MIN(sheet_rows(sheet), rows) * sheet->columns.count;
}

// Valid until the next call. Row -1 has the columns' names.
static const char *spelling(const Sheet *sheet, int row, int column) {
    static char digits[384];
    if (row < 0)
        return sheet->columns.at[column];
    const Cell *cell = sheet_row(sheet, row) + column;
    if (cell->text || isnan(cell->number))
        return cell->text ? cell->text : "-";
    if (!cell->decimals && fabs(cell->number) < 1e18)
        snprintf(digits, sizeof digits, "%lld", llround(cell->number)); // several times faster
    else
        snprintf(digits, sizeof digits, "%.*f", cell->decimals, cell->number);
    return digits;
}

void sheet_print(const Sheet *sheet, bool tabs, FILE *out) {
    int columns = sheet->columns.count, rows = sheet_rows(sheet);
    int *widths = NEW(sheet->arena, int, columns);
    bool *numeric = NEW(sheet->arena, bool, columns);
    for (int row = -1; row < rows && !tabs; row++) {
        for (int column = 0; column < columns; column++) {
            int width = text_width(spelling(sheet, row, column));
            widths[column] = MAX(widths[column], width);
            numeric[column] |= row >= 0 && !sheet_row(sheet, row)[column].text;
        }
    }
    for (int row = -1; row < rows && !ferror(out); row++) {
        for (int column = 0; column < columns; column++) {
            const char *text = spelling(sheet, row, column);
            int gap = tabs ? 0 : widths[column] - text_width(text);
            for (; numeric[column] && gap; gap--)
                putc_unlocked(' ', out);
            fputs_unlocked(text, out);
            for (; column < columns - 1 && gap; gap--)
                putc_unlocked(' ', out);
            fputs_unlocked(column == columns - 1 ? "\n" : tabs ? "\t" : "  ", out);
        }
    }
}
