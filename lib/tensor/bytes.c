// Maps a regular file, and reads anything else to its end.
#include "tensor/bytes.h"

#include "base/number.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

static void read_to_end(Arena *arena, int file, Bytes *bytes, size_t limit) {
    enum { BLOCK = 1 << 16 };
    int blocks = 0;
    uint8_t *buffer = NULL;
    for (ssize_t got = 1; got > 0 && bytes->size <= limit; bytes->size += got) {
        if (bytes->size == (size_t)blocks * BLOCK)
            buffer = array_grow(arena, buffer, &blocks, blocks + 1, BLOCK);
        got = read(file, buffer + bytes->size, (size_t)blocks * BLOCK - bytes->size);
        if (got < 0)
            die_errno("%s", bytes->name);
    }
    bytes->at = buffer;
}

Bytes bytes_load(Arena *arena, const char *path, size_t limit) {
    bool named = path && strcmp(path, "-") != 0;
    Bytes bytes = {.name = named ? path : "standard input"};
    int file = named ? open(path, O_RDONLY) : STDIN_FILENO;
    struct stat status;
    if (file < 0 || fstat(file, &status))
        die_errno("%s", bytes.name);
    if (!named && isatty(file))
        die_usage("name a file, or pipe one in");
    bytes.mapped = S_ISREG(status.st_mode) && status.st_size > 0;
    if (bytes.mapped)
        bytes.size = status.st_size;
    else
        read_to_end(arena, file, &bytes, limit);
    REQUIRE(bytes.size <= limit, "%s: is over the limit of %zu bytes", bytes.name, limit);
    if (bytes.mapped && (bytes.at = mmap(NULL, bytes.size, PROT_READ, MAP_PRIVATE, file, 0)) == MAP_FAILED)
        die_errno("%s", bytes.name);
    if (named)
        close(file);
    return bytes;
}

void bytes_release(Bytes *bytes) {
    if (bytes->mapped)
        munmap((void *)bytes->at, bytes->size);
    else
        arena_release((void *)bytes->at);
    *bytes = (Bytes){.name = bytes->name};
}

static bool holds_at(const Bytes *bytes, size_t offset, const char *text) {
    return bytes->size >= offset + strlen(text) && !memcmp(bytes->at + offset, text, strlen(text));
}

bool bytes_start_with(const Bytes *bytes, const char *prefix) {
    return holds_at(bytes, 0, prefix);
}

void bytes_refuse_foreign(const Bytes *bytes, const char *wanted) {
    static const struct {
        size_t offset;
        const char *mark, *kind;
    } kinds[] = {
        {0, "version https://git-lfs", "a Git LFS pointer (git lfs pull fetches the file)"},
        {0, "PK\3\4", "a zip archive, such as a PyTorch checkpoint or a .npz file"},
        {0, "\x80\x02", "a Python pickle, such as a PyTorch checkpoint"},
        {0, "\x80\x03", "a Python pickle, such as a PyTorch checkpoint"},
        {0, "\x80\x04", "a Python pickle, such as a PyTorch checkpoint"},
        {0, "\x80\x05", "a Python pickle, such as a PyTorch checkpoint"},
        {0, "\x89HDF", "an HDF5 file, such as a Keras model"},
        {4, "TFL3", "a TensorFlow Lite model"},
        {4, "ORTM", "a model in onnxruntime's own format"},
        {0, "\x1f\x8b", "compressed with gzip"},
        {0, "\x93NUMPY", "a .npy tensor"},
        {0, "\xff\xfe", "text in UTF-16 (save it as UTF-8)"},
        {0, "\xfe\xff", "text in UTF-16 (save it as UTF-8)"},
        {0, "\x89PNG", "a PNG image"},
        {0, "\xff\xd8\xff", "a JPEG image"},
        {0, "<!DOCTYPE", "a web page"},
        {1, "\xa2is\xa8pimutils", "a pimutils stream"},
    };
    REQUIRE(bytes->size, "%s: is empty, not %s", bytes->name, wanted);
    for (int i = 0; i < LENGTH(kinds); i++)
        REQUIRE(!holds_at(bytes, kinds[i].offset, kinds[i].mark), "%s: is %s, not %s", bytes->name,
                kinds[i].kind, wanted);
}
