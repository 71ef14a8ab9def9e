// NumPy's .npy format: a magic string, a version, a Python dictionary as text, and the elements.
#include "tensor/dense.h"

#include "base/number.h"
#include "tensor/element.h"

#include <stdlib.h>
#include <string.h>

enum { VERSION_AT = 6, LENGTH_AT = 8, ALIGNMENT = 64 };

// What follows "'key':" in the header.
static const char *entry(const char *header, const char *key, const char *name) {
    const char *at = strstr(header, key);
    REQUIRE(at && (at = strchr(at, ':')), "%s: the .npy header has no '%s'", name, key);
    return at + 1 + strspn(at + 1, " ");
}

static const ElementType *parse_type(const char *text, bool *big_endian, const char *name) {
    if (strspn(text, "'\"") == 1 && strspn(text + 1, "<>|=") == 1 && text[2]) {
        *big_endian = text[1] == '>';
        long width = strtol(text + 3, NULL, 10);
        for (const ElementType *type = element_types; type <= &element_types[TYPE_UINT64]; type++)
            if (type->kind == text[2] && type->bits / 8 == width)
                return type;
    }
    die("%s: has elements of type %.*s, which are not booleans, integers or floats of up to 64 bits", name,
        (int)strcspn(text, ",}\n"), text);
}

static void parse_shape(Arena *arena, const char *text, Dense *dense, const char *name) {
    ARRAY(int64_t) sizes = {0};
    REQUIRE(*text++ == '(', "%s: the .npy header has a damaged shape", name);
    for (char *end; *(text += strspn(text, " ,L")) != ')'; text = end) {
        PUSH(arena, sizes, strtoll(text, &end, 10));
        REQUIRE(end > text, "%s: the .npy header has a damaged shape", name);
    }
    dense->rank = sizes.count;
    dense_sizes(sizes.count, sizes.at, dense->size, arena_printf(arena, "%s: the tensor", name));
}

static const uint8_t *byte_swapped(Arena *arena, const uint8_t *elements, size_t bytes, size_t width) {
    uint8_t *swapped = NEW(arena, uint8_t, bytes);
    for (size_t i = 0; i < bytes; i++)
        swapped[i] = elements[i ^ (width - 1)];
    return swapped;
}

static const uint8_t *from_column_major(Arena *arena, const Dense *dense, const uint8_t *columns,
                                        size_t width) {
    int index[MAX_DENSE_RANK] = {0};
    uint8_t *rows = arena_alloc(arena, VOLUME(*dense), width), *to = rows;
    do {
        int offset = 0;
        for (int axis = dense->rank - 1; axis >= 0; axis--)
            offset = offset * dense->size[axis] + index[axis];
        to = mempcpy(to, columns + offset * width, width);
    } while (next_index(dense->rank, dense->size, index));
    return rows;
}

Dense npy_parse(Arena *arena, const Bytes *bytes) {
    const char *name = bytes->name;
    REQUIRE(bytes->size >= LENGTH_AT + 4, "%s: the .npy header is cut short", name);
    int version = bytes->at[VERSION_AT];
    REQUIRE(version >= 1 && version <= 3, "%s: has the unknown .npy version %d", name, version);
    const ElementType *length_type = &element_types[version == 1 ? TYPE_UINT16 : TYPE_UINT32];
    size_t start = LENGTH_AT + length_type->bits / 8;
    size_t length = (size_t)element_at(length_type, bytes->at + LENGTH_AT, 0);
    REQUIRE(length <= bytes->size - start, "%s: the .npy header is cut short", name);

    Arena *scratch = arena_new(arena);
    const char *header = arena_copy(scratch, bytes->at + start, length);
    bool big_endian;
    const ElementType *type = parse_type(entry(header, "descr", name), &big_endian, name);
    bool column_major = *entry(header, "fortran_order", name) == 'T';
    Dense dense = {0};
    parse_shape(scratch, entry(header, "shape", name), &dense, name);
    size_t count = VOLUME(dense), needed = element_bytes(type, count), found = bytes->size - start - length;
    REQUIRE(found == needed, "%s: has %zu bytes of data, but %s %s needs %zu", name, found,
            sizes_text(scratch, dense.rank, dense.size), type->name, needed);

    const uint8_t *elements = bytes->at + start + length;
    if (big_endian)
        elements = byte_swapped(scratch, elements, needed, type->bits / 8);
    if (column_major && count)
        elements = from_column_major(scratch, &dense, elements, type->bits / 8);
    dense_fill(arena, &dense, type, elements);
    arena_free(scratch);
    return dense;
}

void npy_write(FILE *file, const Dense *dense) {
    char header[4 * ALIGNMENT];
    int length = snprintf(header, sizeof header, "{'descr': '<f4', 'fortran_order': False, 'shape': (");
    for (int i = 0; i < dense->rank; i++)
        length += snprintf(header + length, sizeof header - length, "%s%d", i ? ", " : "", dense->size[i]);
    length += snprintf(header + length, sizeof header - length, "%s), }", dense->rank == 1 ? "," : "");
    int start = LENGTH_AT + 2, padded = (int)round_up(start + length + 1, ALIGNMENT) - start;
    fprintf(file, "\x93NUMPY\1%c%c%c%-*s\n", 0, padded, 0, padded - 1, header);
    fwrite(dense->at, sizeof *dense->at, VOLUME(*dense), file);
}
