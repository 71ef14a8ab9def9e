// Reads .npz archives with libzip, which checks each array's CRC.
#include "tensor/npz.h"

#include "base/number.h"

#include <string.h>
#include <zip.h>

#define SUFFIX ".npy"

// Deflate cannot compress more than this, so a greater declared size is false.
enum { MAX_EXPANSION = 1032 };

bool is_zip(const Bytes *bytes) {
    return bytes_start_with(bytes, "PK\3\4") || bytes_start_with(bytes, "PK\5\6");
}

static zip_t *open_archive(Arena *arena, const Bytes *bytes) {
    zip_error_t error;
    zip_error_init(&error);
    zip_source_t *source = zip_source_buffer_create(bytes->at, bytes->size, false, &error);
    zip_t *zip = source ? zip_open_from_source(source, ZIP_RDONLY, &error) : NULL;
    const char *problem = arena_printf(arena, "%s", zip_error_strerror(&error));
    zip_error_fini(&error);
    if (!zip) {
        zip_source_free(source);
        die("%s: the zip archive is damaged or cut short: %s", bytes->name, problem);
    }
    return zip;
}

Strings npz_names(Arena *arena, const Bytes *archive) {
    zip_t *zip = open_archive(arena, archive);
    Strings names = {0};
    for (int64_t i = 0, count = zip_get_num_entries(zip, 0); i < count; i++) {
        const char *name = zip_get_name(zip, i, 0), *suffix = name ? strrchr(name, '.') : NULL;
        if (suffix && !strcmp(suffix, SUFFIX))
            PUSH(arena, names, arena_copy(arena, name, suffix - name));
    }
    zip_discard(zip);
    REQUIRE(names.count,
            "%s: is a zip archive without NumPy arrays, as a file of torch.save is; use numpy.save or "
            "numpy.savez",
            archive->name);
    return names;
}

bool npz_has(Strings names, const char *name) {
    EACH (other, names)
        if (!strcmp(*other, name))
            return true;
    return false;
}

static const char *names_text(Arena *arena, Strings names) {
    enum { SHOWN = 12 };
    const char *text = "";
    for (int i = 0; i < MIN(names.count, SHOWN); i++)
        text = arena_printf(arena, "%s%s'%s'", text, i ? ", " : "", names.at[i]);
    return names.count > SHOWN ? arena_printf(arena, "%s and %d more", text, names.count - SHOWN) : text;
}

// Fills in the bytes, and returns NULL or else what went wrong.
static const char *read_member(Arena *arena, zip_t *zip, const char *member, size_t archive_size,
                               Bytes *bytes) {
    zip_stat_t status;
    if (zip_stat(zip, member, 0, &status))
        return arena_printf(arena, "%s", zip_strerror(zip));
    if (status.size > MAX_TENSOR_BYTES)
        return arena_printf(arena, "it is over the limit of %zu bytes", MAX_TENSOR_BYTES);
    if (status.size / MAX_EXPANSION > archive_size)
        return "it claims to be larger than the archive can hold";
    zip_file_t *file = zip_fopen(zip, member, 0);
    if (!file)
        return arena_printf(arena, "%s", zip_strerror(zip));
    // Asking for one byte more reaches the end of the member, where libzip checks the CRC.
    uint8_t *contents = NEW(arena, uint8_t, status.size + 1);
    int64_t got = 1;
    for (; got > 0 && bytes->size <= status.size; bytes->size += MAX(got, 0))
        got = zip_fread(file, contents + bytes->size, status.size + 1 - bytes->size);
    bytes->at = contents;
    const char *problem = got < 0                      ? arena_printf(arena, "%s", zip_file_strerror(file))
                          : bytes->size != status.size ? "its size is not the one that the archive states"
                                                       : NULL;
    zip_fclose(file);
    return problem;
}

Bytes npz_extract(Arena *arena, const Bytes *archive, const char *name) {
    Strings names = npz_names(arena, archive);
    REQUIRE(name || names.count == 1, "%s: has the arrays %s; name one, as in %s:%s", archive->name,
            names_text(arena, names), archive->name, ITEM(names, 0));
    name = name ? name : ITEM(names, 0);
    REQUIRE(npz_has(names, name), "%s: has no array '%s', only %s", archive->name, name,
            names_text(arena, names));
    Bytes bytes = {.name = arena_printf(arena, "%s:%s", archive->name, name)};
    zip_t *zip = open_archive(arena, archive);
    const char *problem =
        read_member(arena, zip, arena_printf(arena, "%s" SUFFIX, name), archive->size, &bytes);
    zip_discard(zip);
    REQUIRE(!problem, "%s: cannot be unpacked: %s", bytes.name, problem);
    return bytes;
}
