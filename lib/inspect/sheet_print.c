// Prints a table in each format. CSV keeps a spreadsheet from reading a name as anything but text, and
// Markdown and LaTeX escape its markup. Text and TSV are for programs, and print it as it is.
#include "inspect/sheet.h"

#include "base/number.h"
#include "inspect/label.h"
#include "inspect/text.h"

#include <ctype.h>
#include <string.h>

const char *const sheet_format_names[] = {"text", "tsv", "csv", "markdown", "latex", NULL};

// Valid until the next call.
static const char *spelling(const Cell *cell) {
    static char digits[384];
    if (cell->text || isnan(cell->number))
        return cell->text ? cell->text : "-";
    if (!cell->decimals && fabs(cell->number) < 1e18)
        snprintf(digits, sizeof digits, "%lld", llround(cell->number)); // several times faster
    else
        snprintf(digits, sizeof digits, "%.*f", cell->decimals, cell->number);
    return digits;
}

// ---- Cells

static void print_plain(const Cell *cell, FILE *out) {
    fputs_unlocked(spelling(cell), out);
}

// The length of the month's name, whole or cut to three letters or more, with which the text starts, or 0.
static size_t month_length(const char *text) {
    static const char *const months[] = {"january",   "february", "march",    "april",
                                         "may",       "june",     "july",     "august",
                                         "september", "october",  "november", "december"};
    size_t letters = 0;
    while (isalpha((unsigned char)text[letters]))
        letters++;
    for (int i = 0; letters >= 3 && i < LENGTH(months); i++)
        if (!strncasecmp(text, months[i], letters))
            return letters;
    return 0;
}

// Digits and their punctuation, around at most one month.
static bool is_number_or_date(const char *text) {
    const char *rest = text + strspn(text, "0123456789 .,/-");
    rest += month_length(rest);
    return strpbrk(text, "0123456789") && !rest[strspn(rest, "0123456789 .,/:%$()+-eE")];
}

// A spreadsheet would run it, or turn it into a number, a date or a truth value.
static bool needs_apostrophe(const char *text) {
    text += strspn(text, " ");
    return (*text && strchr("=+-@'", *text)) || is_number_or_date(text) || !strcasecmp(text, "true") ||
           !strcasecmp(text, "false");
}

static void print_csv(const Cell *cell, FILE *out) {
    if (!cell_is_word(cell)) {
        fputs(isnan(cell->number) ? "" : spelling(cell), out);
        return;
    }
    fputs(needs_apostrophe(cell->text) ? "\"'" : "\"", out);
    for (const char *at = cell->text; *at; at++)
        fprintf(out, *at == '"' ? "\"%c" : "%c", *at);
    putc('"', out);
}

static void print_markdown(const Cell *cell, FILE *out) {
    for (const char *at = spelling(cell); *at; at++)
        fprintf(out, strchr("\\`*_[]<>|&~$@:", *at) ? "\\%c" : "%c", *at);
}

// At the start of a row, [ and * would be read as part of the \\ before them.
static void print_latex(const Cell *cell, FILE *out) {
    static const struct {
        const char *text, *latex;
    } escapes[] = {{"\\", "\\textbackslash{}"},
                   {"~", "\\textasciitilde{}"},
                   {"^", "\\textasciicircum{}"},
                   {"<", "\\textless{}"},
                   {">", "\\textgreater{}"},
                   {"|", "\\textbar{}"},
                   {"`", "\\textasciigrave{}"},
                   {"[", "{[}"},
                   {"*", "{*}"},
                   {"µ", "\\textmu{}"},
                   {"²", "\\textsuperscript{2}"}};
    for (const char *at = spelling(cell); *at;) {
        int i = 0;
        while (i < LENGTH(escapes) && strncmp(at, escapes[i].text, strlen(escapes[i].text)) != 0)
            i++;
        if (i < LENGTH(escapes)) {
            fputs(escapes[i].latex, out);
            at += strlen(escapes[i].text);
            continue;
        }
        bool would_join = strchr("-',", *at) && at[1] == *at; // into a dash or a quotation mark
        fprintf(out, strchr("{}$&#_%", *at) ? "\\%c" : would_join ? "%c{}" : "%c", *at);
        at++;
    }
}

// ---- Rows

static const struct Syntax {
    const char *start, *between, *end;
    void (*print)(const Cell *cell, FILE *out);
    bool has_labels; // for readers, in place of the columns' names
} syntaxes[] = {
    [FORMAT_TEXT] = {"", "  ", "\n", print_plain, false},
    [FORMAT_TSV] = {"", "\t", "\n", print_plain, false},
    [FORMAT_CSV] = {"", ",", "\n", print_csv, false},
    [FORMAT_MARKDOWN] = {"| ", " | ", " |\n", print_markdown, true},
    [FORMAT_LATEX] = {"", " & ", " \\\\\n", print_latex, true},
};

typedef struct {
    int width; // 0 unless the format aligns
    bool is_numeric, holds_names;
} ColumnLayout;

static ColumnLayout *layout_of(const Sheet *sheet, SheetFormat format) {
    ColumnLayout *layout = NEW(sheet->arena, ColumnLayout, sheet->columns.count);
    for (int column = 0; column < sheet->columns.count && format != FORMAT_TSV; column++) {
        ColumnLayout *own = &layout[column];
        own->holds_names = column_holds_names(sheet->columns.at[column]);
        own->width = format == FORMAT_TEXT ? text_width(sheet->columns.at[column]) : 0;
        for (int row = 0; row < sheet_rows(sheet); row++) {
            const Cell *cell = sheet_row(sheet, row) + column;
            int width = format == FORMAT_TEXT ? text_width(spelling(cell)) : 0;
            own->width = MAX(own->width, width);
            own->is_numeric |= !own->holds_names && (!cell->text || !isnan(cell->number));
        }
    }
    return layout;
}

static void print_spaces(int count, FILE *out) {
    for (; count > 0; count--)
        putc_unlocked(' ', out);
}

static void print_row(const struct Syntax *syntax, const ColumnLayout *layout, const Cell *cells, int count,
                      FILE *out) {
    fputs_unlocked(syntax->start, out);
    for (int i = 0; i < count; i++) {
        Cell cell = layout[i].holds_names && cells[i].text ? TEXT(cells[i].text) : cells[i];
        int gap = layout[i].width ? layout[i].width - text_width(spelling(&cell)) : 0;
        print_spaces(layout[i].is_numeric ? gap : 0, out);
        syntax->print(&cell, out);
        print_spaces(layout[i].is_numeric || i == count - 1 ? 0 : gap, out);
        fputs_unlocked(i == count - 1 ? syntax->end : syntax->between, out);
    }
}

void sheet_print(const Sheet *sheet, SheetFormat format, FILE *out) {
    const struct Syntax *syntax = &syntaxes[format];
    const ColumnLayout *layout = layout_of(sheet, format);
    int columns = sheet->columns.count;
    Cell *head = NEW(sheet->arena, Cell, columns);
    for (int i = 0; i < columns; i++)
        head[i] = TEXT(syntax->has_labels ? column_label(sheet->arena, sheet->columns.at[i])
                                          : sheet->columns.at[i]);
    if (format == FORMAT_LATEX) {
        fputs("\\begin{tabular}{", out);
        for (int i = 0; i < columns; i++)
            putc(layout[i].is_numeric ? 'r' : 'l', out);
        fputs("}\n\\hline\n", out);
    }
    print_row(syntax, layout, head, columns, out);
    for (int i = 0; format == FORMAT_MARKDOWN && i < columns; i++)
        fprintf(out, "|%s%s", layout[i].is_numeric ? "--:" : ":--", i == columns - 1 ? "|\n" : "");
    if (format == FORMAT_LATEX)
        fputs("\\hline\n", out);
    for (int row = 0; row < sheet_rows(sheet) && !ferror(out); row++)
        print_row(syntax, layout, sheet_row(sheet, row), columns, out);
    if (format == FORMAT_LATEX)
        fputs("\\hline\n\\end{tabular}\n", out);
}

void sheet_print_heading(const char *heading, SheetFormat format, FILE *out) {
    fprintf(out, "\n%c %s\n", format == FORMAT_LATEX ? '%' : '#', heading);
}
