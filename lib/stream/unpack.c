// msgpack_unpack allocates for a declared count before it has seen the items, so five bytes can ask for 96
// GB. msgpack-c also offers its parser as a template over callbacks. The callbacks here refuse a count that
// the bytes cannot hold, and write each object straight to its place, which is also twice as fast.
#include "stream/unpack.h"

#include <msgpack/unpack_define.h>

// The items of a container lie side by side in the pool, and a map's keys and values alternate.
typedef struct {
    msgpack_object *pool, *next; // the latter is where the next object goes
    size_t used, capacity;
} PoolCursor;

static_assert(sizeof(msgpack_object_kv) == 2 * sizeof(msgpack_object),
              "a map is stored as an array of pairs");

enum { POOL_IS_FULL = -100, KEY_IS_CONTAINER = -101 };

static inline int store(PoolCursor *cursor, msgpack_object **place, msgpack_object_type type,
                        msgpack_object_union via) {
    *place = cursor->next++;
    (*place)->type = type;
    (*place)->via = via;
    return 0;
}

static inline int store_integer(PoolCursor *cursor, int64_t value, msgpack_object **place) {
    return store(cursor, place, value < 0 ? MSGPACK_OBJECT_NEGATIVE_INTEGER : MSGPACK_OBJECT_POSITIVE_INTEGER,
                 (msgpack_object_union){.i64 = value});
}

static inline int open_container(PoolCursor *cursor, msgpack_object **place, msgpack_object_type type,
                                 unsigned count) {
    msgpack_object *items = cursor->pool + cursor->used;
    cursor->used += (size_t)count * (type == MSGPACK_OBJECT_MAP ? 2 : 1);
    if (cursor->used > cursor->capacity)
        return POOL_IS_FULL;
    store(cursor, place, type,
          type == MSGPACK_OBJECT_MAP ? (msgpack_object_union){.map = {count, (msgpack_object_kv *)items}}
                                     : (msgpack_object_union){.array = {count, items}});
    cursor->next = count ? items : cursor->next;
    return 0;
}

// An item that was a container has left the cursor among its own items.
static inline int end_item(PoolCursor *cursor, msgpack_object *item) {
    cursor->next = item + 1;
    return 0;
}

// The template calls each by a name that is pasted together, so they are macros.
#define VIA(...) ((msgpack_object_union){__VA_ARGS__})
#define on_root(cursor) ((cursor)->pool)
#define on_nil(cursor, place) store(cursor, place, MSGPACK_OBJECT_NIL, VIA(.u64 = 0))
#define on_true(cursor, place) store(cursor, place, MSGPACK_OBJECT_BOOLEAN, VIA(.boolean = true))
#define on_false(cursor, place) store(cursor, place, MSGPACK_OBJECT_BOOLEAN, VIA(.boolean = false))
#define on_uint8 store_integer
#define on_uint16 store_integer
#define on_uint32 store_integer
#define on_uint64(cursor, value, place) \
    store(cursor, place, MSGPACK_OBJECT_POSITIVE_INTEGER, VIA(.u64 = (value)))
#define on_int8 store_integer
#define on_int16 store_integer
#define on_int32 store_integer
#define on_int64 store_integer
#define on_float(cursor, value, place) store(cursor, place, MSGPACK_OBJECT_FLOAT32, VIA(.f64 = (value)))
#define on_double(cursor, value, place) store(cursor, place, MSGPACK_OBJECT_FLOAT64, VIA(.f64 = (value)))
#define on_str(cursor, base, text, size, place) \
    store(cursor, place, MSGPACK_OBJECT_STR, VIA(.str = {size, text}))
#define on_bin(cursor, base, data, size, place) \
    store(cursor, place, MSGPACK_OBJECT_BIN, VIA(.bin = {size, data}))
#define on_ext(cursor, base, data, size, place) store(cursor, place, MSGPACK_OBJECT_EXT, VIA(.u64 = 0))
#define on_array(cursor, count, place) open_container(cursor, place, MSGPACK_OBJECT_ARRAY, count)
#define on_map(cursor, count, place) open_container(cursor, place, MSGPACK_OBJECT_MAP, count)
#define on_array_item(cursor, array, item) end_item(cursor, item)
#define on_map_item(cursor, map, key, value) \
    ((value) == (key) + 1 && is_scalar(key) ? end_item(cursor, value) : KEY_IS_CONTAINER)

static inline bool is_scalar(const msgpack_object *object) {
    return object->type != MSGPACK_OBJECT_ARRAY && object->type != MSGPACK_OBJECT_MAP;
}

typedef msgpack_object *ObjectPlace;
#define msgpack_unpack_struct(name) struct parser##name
#define msgpack_unpack_func(type, name) static inline type parser##name
#define msgpack_unpack_callback(name) on##name
#define msgpack_unpack_object ObjectPlace
#define msgpack_unpack_user PoolCursor
#include <msgpack/unpack_template.h>

Unpacked unpack_object(Arena *arena, ObjectPool *pool, const char *bytes, size_t size) {
    // No callback comes between a key and its value, so after a key that is a container, one value for each
    // level of nesting may be stored beyond the last item before that is noticed.
    enum { SLACK = MSGPACK_EMBED_STACK_SIZE + 1, FIRST_CAPACITY = 1024 };
    for (size_t wanted = FIRST_CAPACITY;;) {
        RESERVE(arena, *pool, wanted + SLACK);
        struct parser_context parser;
        parser.user = (PoolCursor){pool->at, pool->at, 1, (size_t)pool->capacity - SLACK};
        parser_init(&parser);
        size_t parsed = 0;
        int result = parser_execute(&parser, bytes, size, &parsed);
        if (result > 0)
            return (Unpacked){UNPACK_DONE, parsed};
        if (result == 0) {
            bool lacks_body = parser.cs == MSGPACK_ACS_BIN_VALUE && parser.top == 1 &&
                              parser.stack[0].count == 1 && parser.stack[0].ct == MSGPACK_CT_MAP_VALUE;
            return (Unpacked){lacks_body ? UNPACK_NEEDS_BODY : UNPACK_NEEDS_BYTES,
                              parser.cs == MSGPACK_CS_HEADER ? size + 1 : parsed + parser.trail};
        }
        if (result != POOL_IS_FULL)
            return (Unpacked){UNPACK_MALFORMED, 0};
        wanted = parser.user.used;
        if (wanted > size) // each object takes a byte or more
            return (Unpacked){UNPACK_NEEDS_BYTES, wanted};
    }
}
