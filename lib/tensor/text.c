// Reads a table of numbers line by line.
#include "tensor/text.h"

#include "base/json.h"
#include "base/number.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

// Quotes and brackets count too, so that quoted fields and a printed list are read.
#define SEPARATORS " \t,;\"[]"

typedef ARRAY(float) TextNumbers;

bool is_plain_text(const Bytes *bytes) {
    for (size_t i = 0; i < bytes->size; i++)
        if (iscntrl(bytes->at[i]) && !isspace(bytes->at[i]))
            return false;
    return true;
}

// Appends the line's numbers, and returns its first field that is no number, or NULL.
static const char *parse_line(Arena *arena, char *line, TextNumbers *numbers) {
    const char *word = NULL;
    for (char *field; (field = strsep(&line, SEPARATORS));) {
        char *end;
        float number = strtof(field, &end);
        if (*end)
            word = word ? word : field;
        else if (*field)
            PUSH(arena, *numbers, number);
    }
    return word;
}

// Cuts off the next line, which may end in LF, CR LF or CR, and drops its comment.
static char *take_line(char **text) {
    char *line = *text, *end = line + strcspn(line, "\r\n");
    *text = end + (end[0] == '\r' && end[1] == '\n' ? 2 : *end != '\0');
    *end = '\0';
    *strchrnul(line, '#') = '\0';
    return line;
}

Dense text_parse(Arena *arena, const Bytes *bytes) {
    char *copy = arena_copy(arena, bytes->at, bytes->size);
    char *text = copy + byte_order_mark_size(copy, bytes->size);
    TextNumbers numbers = {0};
    int columns = 0;
    for (long line = 1; *text; line++) {
        int before = numbers.count;
        const char *word = parse_line(arena, take_line(&text), &numbers);
        if (!numbers.count) // a title or a heading
            continue;
        REQUIRE(!word, "%s: line %ld: '%.40s' is not a number", bytes->name, line, word);
        int count = numbers.count - before;
        REQUIRE(!count || !columns || count == columns,
                "%s: line %ld has %d numbers, but the lines before it have %d", bytes->name, line, count,
                columns);
        columns = MAX(columns, count);
    }
    arena_release(copy);
    REQUIRE(columns, "%s: has no line of numbers", bytes->name);
    return (Dense){2, {numbers.count / columns, columns}, .at = numbers.at};
}
