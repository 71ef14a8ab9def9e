// Output is written as a draft in a scratch folder, and then renamed.
#include "base/files.h"

#include "base/scratch.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static void note_input(const struct stat *status);

// Whether the part of `path` from `name` on has no link and no "..". It then stays in its folder, and the
// whole path need not be resolved, which takes a system call for each part of it.
static bool leads_down(char *path, char *name, struct stat *status) {
    if (*name == '/' || strstr(name, ".."))
        return false;
    for (char *slash = strchr(name, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        bool is_plain = !lstat(path, status) && S_ISDIR(status->st_mode);
        *slash = '/';
        if (!is_plain)
            return false;
    }
    return !lstat(path, status) && S_ISREG(status->st_mode);
}

const char *path_inside(Arena *arena, const char *folder, const char *name) {
    char *path = arena_printf(arena, "%s/%s", folder, name);
    struct stat status;
    if (!*folder || !leads_down(path, path + strlen(folder) + 1, &status)) {
        char root[PATH_MAX], real[PATH_MAX];
        if (!realpath(folder, root) || !realpath(path, real) || stat(real, &status))
            die_errno("%s", path);
        size_t length = strcmp(root, "/") ? strlen(root) : 0;
        REQUIRE(*name != '/' && !strncmp(real, root, length) && real[length] == '/', "%s leads outside %s",
                name, folder);
        REQUIRE(S_ISREG(status.st_mode), "%s is not a regular file", path);
    }
    note_input(&status);
    return path;
}

const char *parent_of(Arena *arena, const char *path) {
    int length = (int)(basename(path) - path);
    return length ? arena_copy(arena, path, length > 1 ? length - 1 : 1) : ".";
}

bool is_folder(const char *path) {
    struct stat status;
    return !stat(path, &status) && S_ISDIR(status.st_mode);
}

bool is_mount_point(const char *path) {
    struct statx status;
    return !statx(AT_FDCWD, path, 0, 0, &status) && status.stx_attributes & STATX_ATTR_MOUNT_ROOT;
}

void make_parents(Arena *arena, const char *path) {
    char *prefix = arena_printf(arena, "%s", path);
    for (char *slash = prefix; *slash && (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        if (mkdir(prefix, 0777) && errno != EEXIST)
            die_errno("%s", prefix);
    }
}

void make_folder(const char *path) {
    if (mkdir(path, 0777))
        die_errno("%s", path);
}

static FILE *open_file(const char *path, const char *mode) {
    FILE *file = fopen(path, mode);
    if (!file)
        die_errno("%s", path);
    return file;
}

FILE *create_file(const char *path) {
    return open_file(path, "wbxe");
}

void close_written(FILE *file, const char *name) {
    bool failed = ferror(file);
    if (fclose(file) || failed)
        die_errno("%s", name);
}

bool copy_stream(FILE *from, FILE *to) {
    char block[1 << 16];
    while (!feof(from) && !ferror(from) && !ferror(to))
        fwrite(block, 1, fread(block, 1, sizeof block, from), to);
    return !ferror(from) && !ferror(to);
}

void copy_file(const char *from, const char *to) {
    FILE *source = open_file(from, "rb"), *target = open_file(to, "wb");
    if (!copy_stream(source, target))
        die_errno("%s", ferror(source) ? from : to);
    fclose(source);
    close_written(target, to);
}

bool copy_access(const char *from, const char *to) {
    struct stat status;
    return !stat(from, &status) && !chown(to, status.st_uid, status.st_gid) &&
           !chmod(to, status.st_mode & ALLPERMS);
}

// ---- Inputs

typedef struct {
    dev_t device;
    ino_t inode;
} FileId;
static ARRAY(FileId) inputs;

static void note_input(const struct stat *status) {
    static Arena *arena;
    if (!arena)
        arena = arena_new(NULL);
    PUSH(arena, inputs, (FileId){status->st_dev, status->st_ino});
}

void protect_input(const char *path) {
    struct stat status;
    if (!(strcmp(path, "-") ? stat(path, &status) : fstat(STDIN_FILENO, &status)) && S_ISREG(status.st_mode))
        note_input(&status);
}

void require_not_input(const char *path) {
    struct stat status;
    if (stat(path, &status))
        return;
    EACH (input, inputs)
        if (input->device == status.st_dev && input->inode == status.st_ino)
            die_usage("%s is an input, so it cannot also be an output", path);
}

// ---- Outputs

OutputFile output_open(Arena *arena, const char *path) {
    OutputFile output = {.file = stdout, .path = path};
    if (!strcmp(path, "-"))
        return output;
    require_not_input(path);
    struct stat name, target;
    if (!stat(path, &target) && !S_ISREG(target.st_mode)) {
        output.file = open_file(path, "wbe");
        return output;
    }
    const char *parent = parent_of(arena, path);
    bool exists = !lstat(path, &name);
    output.copies = exists && (S_ISLNK(name.st_mode) || is_mount_point(path) || access(parent, W_OK));
    output.draft = scratch_path(arena, output.copies ? NULL : parent);
    output.file = create_file(output.draft);
    if (exists && !output.copies)
        output.copies = !copy_access(path, output.draft);
    return output;
}

void output_close(OutputFile *output) {
    if (output->file && output->file != stdout)
        close_written(output->file, output->path);
    output->file = NULL;
}

void output_commit(OutputFile *output) {
    output_close(output);
    if (output->draft)
        require_not_input(output->path); // again, for inputs that were found since output_open
    if (output->copies)
        copy_file(output->draft, output->path);
    else if (output->draft && rename(output->draft, output->path))
        die_errno("%s", output->path);
}
