// Scans the JSON of a program or of its network table, which can be hundreds of megabytes long. Jansson
// would build the whole tree, so this is the one place that uses yajl.
#include "base/json.h"

#include "base/number.h"

#include <string.h>
#include <yajl/yajl_parse.h>
#include <zlib.h>

enum {
    MAX_DEPTH = 16,
    TEXT_BYTES = 64,
    SCAN_BYTES = 1 << 17,
    MAX_SILENT_BYTES = 16 << 20,
    MAX_EXPANSION = 200
};

typedef struct {
    Arena *arena;
    const char *source;
    void (*visit)(void *context, const JsonEvent *event);
    void *context;
    JsonEvent event;
    size_t silent_bytes; // read since the last event
    char keys[MAX_DEPTH + 1][TEXT_BYTES];
} JsonScan;

static int report(JsonScan *scan, int type, double number) {
    scan->event.type = type;
    scan->event.number = number;
    scan->silent_bytes = 0;
    scan->visit(scan->context, &scan->event);
    return true;
}

static void copy_cut(char *to, const void *from, size_t length) {
    length = MIN(length, TEXT_BYTES - 1);
    memcpy(to, from, length);
    to[length] = '\0';
}

static int on_null(void *scan) {
    return report(scan, EVENT_OTHER, 0);
}

static int on_boolean(void *scan, int value) {
    return report(scan, EVENT_NUMBER, value);
}

static int on_integer(void *scan, long long value) {
    return report(scan, EVENT_NUMBER, (double)value);
}

static int on_real(void *scan, double value) {
    return report(scan, EVENT_NUMBER, value);
}

static int on_text(void *context, const unsigned char *text, size_t length) {
    JsonScan *scan = context;
    char copy[TEXT_BYTES];
    copy_cut(copy, text, length);
    scan->event.text = copy;
    report(scan, EVENT_TEXT, 0);
    scan->event.text = NULL;
    return true;
}

static int on_key(void *context, const unsigned char *text, size_t length) {
    JsonScan *scan = context;
    copy_cut(scan->keys[scan->event.depth], text, length);
    return true;
}

static int on_open(JsonScan *scan, int type) {
    report(scan, type, 0);
    REQUIRE(scan->event.depth < MAX_DEPTH, "%s is nested more than %d deep", scan->source, MAX_DEPTH);
    scan->keys[++scan->event.depth][0] = '\0';
    return true;
}

static int on_object(void *scan) {
    return on_open(scan, EVENT_OBJECT);
}

static int on_array(void *scan) {
    return on_open(scan, EVENT_ARRAY);
}

static int on_close(void *context) {
    JsonScan *scan = context;
    scan->event.depth--;
    return report(scan, EVENT_CLOSE, 0);
}

static void *scan_alloc(void *arena, size_t bytes) {
    return arena_alloc(arena, bytes, 1);
}

static void *scan_grow(void *arena, void *block, size_t bytes) {
    return array_grow(arena, block, &(int){0}, bytes, 1);
}

static void scan_release(void *arena, void *block) {
    (void)arena;
    arena_release(block);
}

void json_scan(Arena *arena, const char *source, int file,
               void (*visit)(void *context, const JsonEvent *event), void *context) {
    static const yajl_callbacks callbacks = {on_null,   on_boolean, on_integer, on_real,  NULL,    on_text,
                                             on_object, on_key,     on_close,   on_array, on_close};
    static gzFile input; // kept here, so that no error path has to close it
    gzclose(input);
    input = gzdopen(file, "rb");
    REQUIRE(input, "%s: cannot read it", source);

    JsonScan scan = {.arena = arena_new(arena), .source = source, .visit = visit, .context = context};
    const char *keys[MAX_DEPTH + 1];
    for (int depth = 0; depth <= MAX_DEPTH; depth++)
        keys[depth] = scan.keys[depth];
    scan.event.keys = keys;
    yajl_alloc_funcs memory = {scan_alloc, scan_grow, scan_release, scan.arena};
    yajl_handle parser = yajl_alloc(&callbacks, &memory, &scan);
    unsigned char *bytes = NEW(scan.arena, unsigned char, SCAN_BYTES);
    for (size_t offset = 0, size = 1; size; offset += size) {
        int got = gzread(input, bytes, SCAN_BYTES), error;
        const char *problem = gzerror(input, &error);
        REQUIRE(got >= 0 && !error, "%s%s", source, strchr(problem, ':') ? strchr(problem, ':') : "");
        size = got;
        REQUIRE(offset < MAX_SILENT_BYTES || gzdirect(input) || gzoffset(input) < 0 ||
                    offset / MAX_EXPANSION < (size_t)gzoffset(input),
                "%s expands more than %d times; if that is meant, decompress it first", source,
                MAX_EXPANSION);
        size_t mark = offset ? 0 : byte_order_mark_size(bytes, size);
        if (size ? yajl_parse(parser, bytes + mark, size - mark) : yajl_complete_parse(parser)) {
            problem = (const char *)yajl_get_error(parser, 0, NULL, 0);
            die("%s: byte %zu: not valid JSON: %.*s", source,
                offset + (size ? yajl_get_bytes_consumed(parser) : 0), (int)strcspn(problem, "\n"), problem);
        }
        scan.silent_bytes += size;
        REQUIRE(scan.silent_bytes <= MAX_SILENT_BYTES, "%s has a value or a gap over the limit of %d bytes",
                source, MAX_SILENT_BYTES);
    }
    gzclose(input);
    input = NULL;
    arena_free(scan.arena);
}
