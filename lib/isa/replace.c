// Puts a finished draft in the place of an artifact directory.
//
// The two are exchanged in one step if the old one holds only artifacts and can be moved. Otherwise, as for a
// mount point or a directory with files of the user's, the directory stays and its artifacts are replaced one
// by one. It has no config.json meanwhile, so a mixture is never read as a program.
#include "base/files.h"
#include "base/scratch.h"
#include "isa/forms.h"
#include "tensor/bytes.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

// Marks a directory whose artifacts are being replaced, so that the next run may finish with it.
#define UNFINISHED ".pimutils-unfinished"

static const char *join(Arena *arena, const char *directory, const char *name) {
    return arena_printf(arena, "%s/%s", directory, name);
}

// Adds the names in DIRECTORY/PREFIX, with the names in a real weights/ in place of that folder.
static void list_entries(Arena *arena, const char *directory, const char *prefix, Strings *names) {
    DIR *listing = opendir(join(arena, directory, prefix));
    if (!listing)
        die_errno("%s", directory);
    for (const struct dirent *entry; (entry = readdir(listing));) {
        const char *name = arena_printf(arena, "%s%s", prefix, entry->d_name);
        struct stat status;
        if (!strcmp(name, "weights") && !lstat(join(arena, directory, name), &status) &&
            S_ISDIR(status.st_mode))
            list_entries(arena, directory, "weights/", names);
        else if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
            PUSH(arena, *names, name);
    }
    closedir(listing);
}

// A '#' in a pattern stands for a number.
static bool is_artifact(const char *name) {
    static const char *const patterns[] = {
        UNFINISHED,   "config.json", "chip.json",   "network.json",
        "memory.bin", "core_#.pim",  "core_#.json", "weights/crossbar_#.bin"};
    for (int i = 0; i < LENGTH(patterns); i++) {
        size_t head = strcspn(patterns[i], "#");
        if (strncmp(name, patterns[i], head) != 0)
            continue;
        size_t digits = strspn(name + head, "0123456789");
        if (patterns[i][head] ? digits && !strcmp(name + head + digits, patterns[i] + head + 1) : !name[head])
            return true;
    }
    return false;
}

static bool holds_program(Arena *arena, const char *directory) {
    const char *key = "\"array_group_map\"";
    if (!access(join(arena, directory, UNFINISHED), F_OK))
        return true;
    if (access(join(arena, directory, "config.json"), R_OK))
        return false;
    Bytes config = bytes_load(arena, path_inside(arena, directory, "config.json"), SIZE_MAX);
    bool found = config.size && memmem(config.at, config.size, key, strlen(key));
    bytes_release(&config);
    return found;
}

typedef struct {
    const char *path; // absolute and without links, if it exists
    bool exists, has_other_files;
    Strings artifacts;
} Destination;

// Dies unless the directory's artifacts may be replaced.
static Destination examine(Arena *arena, const char *directory) {
    char real[PATH_MAX], here[PATH_MAX];
    REQUIRE(*directory, "the name of the output directory is empty");
    if (!realpath(directory, real)) {
        size_t length = strlen(directory);
        while (length > 1 && directory[length - 1] == '/')
            length--;
        return (Destination){.path = arena_copy(arena, directory, length)};
    }
    REQUIRE(!getcwd(here, sizeof here) || strcmp(here, real) != 0 || is_mount_point(real),
            "%s is the current directory; a program needs a directory of its own", directory);
    Destination target = {.path = arena_printf(arena, "%s", real), .exists = true};
    Strings names = {0};
    list_entries(arena, directory, "", &names);
    EACH (name, names) {
        if (is_artifact(*name))
            PUSH(arena, target.artifacts, *name);
        else
            target.has_other_files = true;
    }
    REQUIRE(!target.artifacts.count || holds_program(arena, directory),
            "%s is not a program's directory, so its %s is not ours to replace", directory,
            ITEM(target.artifacts, 0));
    if (access(real, W_OK))
        die_errno("%s", directory);
    return target;
}

// A draft inside the target changes the target's time even if it fails, which would mislead make. So the
// draft goes there only if it cannot be made beside the target, or must inherit the target's access control
// list.
const char *replacement_begin(Arena *arena, const char *directory) {
    Destination target = examine(arena, directory);
    const char *parent = parent_of(arena, target.path);
    make_parents(arena, target.path);
    bool inside = target.exists && (is_mount_point(target.path) || access(parent, W_OK) ||
                                    getxattr(target.path, "system.posix_acl_default", NULL, 0) > 0);
    const char *draft = scratch_path(arena, inside ? target.path : parent);
    make_folder(draft);
    if (target.exists)
        copy_access(target.path, draft); // so that new files get the group of a set-group-ID directory
    return draft;
}

static bool exchange(const char *draft, const Destination *target) {
    return !target->has_other_files && listxattr(target->path, NULL, 0) <= 0 &&
           copy_access(target->path, draft) &&
           !renameat2(AT_FDCWD, draft, AT_FDCWD, target->path, RENAME_EXCHANGE);
}

static void remove_artifact(Arena *arena, const char *directory, const char *name) {
    const char *path = join(arena, directory, name);
    if (unlink(path) && errno != ENOENT)
        die_errno("%s", path);
}

static void move_artifact(Arena *arena, const char *draft, const char *directory, const char *name) {
    const char *path = join(arena, directory, name);
    if (rename(join(arena, draft, name), path))
        die_errno("%s", path);
}

// Makes the mark and locks it, so that two runs do not mix their files. A run that ends removes the mark, and
// one that was waiting for it must then make it again.
static int mark_unfinished(Arena *arena, const char *directory) {
    for (struct stat status;;) {
        int mark = open(join(arena, directory, UNFINISHED), O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0666);
        if (mark < 0)
            die_errno("%s", directory);
        if (flock(mark, LOCK_EX) || fstat(mark, &status) || status.st_nlink)
            return mark;
        close(mark);
    }
}

static void replace_one_by_one(Arena *arena, const char *draft, const char *directory) {
    int mark = mark_unfinished(arena, directory);
    sigset_t all, before; // a request to stop can wait for the end
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);

    Strings old = examine(arena, directory).artifacts, new = {0};
    list_entries(arena, draft, "", &new);
    remove_artifact(arena, directory, "config.json");
    EACH (name, old)
        if (strcmp(*name, UNFINISHED) != 0)
            remove_artifact(arena, directory, *name);
    if (is_folder(join(arena, draft, "weights")))
        make_parents(arena, join(arena, directory, "weights/"));
    else
        rmdir(join(arena, directory, "weights"));
    EACH (name, new)
        if (strcmp(*name, "config.json") != 0)
            move_artifact(arena, draft, directory, *name);
    move_artifact(arena, draft, directory, "config.json");
    remove_artifact(arena, directory, UNFINISHED);

    pthread_sigmask(SIG_SETMASK, &before, NULL);
    close(mark);
}

void replacement_commit(Arena *arena, const char *draft, const char *directory) {
    Destination target = examine(arena, directory);
    if (!target.exists && rename(draft, target.path))
        die_errno("%s", directory);
    if (target.exists && !exchange(draft, &target))
        replace_one_by_one(arena, draft, directory);
}
