// Recursive descent. Each function returns the place after what it has read, or NULL to give up.
#include "inspect/plain_json.h"

enum { MOST_LEVELS = 8, MOST_KEYS = 64, MOST_DIGITS = 15 }; // a double holds any number of that many digits

static inline bool is_digit(char character) {
    return character >= '0' && character <= '9';
}

static const char *skip_digits(const char *at) {
    if (!is_digit(*at))
        return NULL;
    while (is_digit(*at))
        at++;
    return at;
}

static const char *parse_number(const char *start, msgpack_object *value) {
    bool is_negative = *start == '-';
    const char *digits = start + is_negative, *at = digits;
    int64_t whole = 0;
    for (; is_digit(*at) && at - digits < MOST_DIGITS; at++)
        whole = 10 * whole + (*at - '0');
    if (at == digits || is_digit(*at) || (*digits == '0' && at - digits > 1))
        return NULL;
    const char *end = *at == '.' ? skip_digits(at + 1) : at;
    if (end && (*end == 'e' || *end == 'E'))
        end = skip_digits(end + 1 + (end[1] == '+' || end[1] == '-'));
    if (end == at && (whole || !is_negative)) {
        *value = integer_object(is_negative ? -whole : whole);
        return end;
    }
    double real = end ? strtod(start, NULL) : NAN;
    *value = real_object(real);
    return isfinite(real) ? end : NULL;
}

static const char *parse_text(const char *start, msgpack_object *value) {
    const char *at = ++start;
    while (*at >= ' ' && *at <= '~' && *at != '"' && *at != '\\')
        at++;
    *value = (msgpack_object){MSGPACK_OBJECT_STR, .via.str = {at - start, start}};
    return *at == '"' ? at + 1 : NULL;
}

static const char *parse_value(PlainJsonParser *parser, const char *at, int level, msgpack_object *value);

// Adds a key to the map whose entries start at `first`.
static const char *parse_key(PlainJsonParser *parser, const char *at, int first) {
    msgpack_object key;
    if (*at != '"' || !(at = parse_text(at, &key)) || *at != ':' ||
        parser->open.count - first >= 2 * MOST_KEYS)
        return NULL;
    for (int i = first; i < parser->open.count; i += 2)
        if (object_is_text(&parser->open.at[i], key.via.str.ptr, key.via.str.size))
            return NULL;
    PUSH(parser->arena, parser->open, key);
    return at + 1;
}

static const char *parse_container(PlainJsonParser *parser, const char *at, int level,
                                   msgpack_object *value) {
    bool is_map = *at++ == '{';
    int first = parser->open.count;
    while (*at != (is_map ? '}' : ']')) {
        msgpack_object item;
        if ((parser->open.count > first && *at++ != ',') ||
            (is_map && !(at = parse_key(parser, at, first))) ||
            !(at = parse_value(parser, at, level + 1, &item)))
            return NULL;
        PUSH(parser->arena, parser->open, item);
    }
    uint32_t count = parser->open.count - first;
    void *items = msgpack_zone_malloc(parser->zone, count * sizeof(msgpack_object));
    if (count && items)
        memcpy(items, parser->open.at + first, count * sizeof(msgpack_object));
    parser->open.count = first;
    *value = is_map ? (msgpack_object){MSGPACK_OBJECT_MAP, .via.map = {count / 2, items}}
                    : (msgpack_object){MSGPACK_OBJECT_ARRAY, .via.array = {count, items}};
    return items ? at + 1 : NULL;
}

static const char *parse_value(PlainJsonParser *parser, const char *at, int level, msgpack_object *value) {
    if (*at == '"')
        return parse_text(at, value);
    if (*at == '{' || *at == '[')
        return level < MOST_LEVELS ? parse_container(parser, at, level, value) : NULL;
    if (*at != 't' && *at != 'f')
        return parse_number(at, value);
    *value = (msgpack_object){MSGPACK_OBJECT_BOOLEAN, .via.boolean = *at == 't'};
    const char *word = *at == 't' ? "true" : "false";
    return strncmp(at, word, strlen(word)) ? NULL : at + strlen(word);
}

size_t plain_json_parse(PlainJsonParser *parser, const char *text, msgpack_object *object) {
    parser->open.count = 0;
    const char *end = *text == '{' ? parse_container(parser, text, 0, object) : NULL;
    return end ? end - text : 0;
}
