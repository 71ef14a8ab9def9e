// A process holds a lock on a file in each of its scratch folders. The kernel drops the lock however the
// process ends, so a folder whose lock is free is abandoned. A process id would not tell that across
// containers or machines.
#include "base/scratch.h"

#include <dirent.h>
#include <fcntl.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#define PREFIX ".partial-pimutils-"

typedef struct Scratch {
    struct Scratch *older;
    const char *parent, *path;
    int lock, paths_given;
} Scratch;
static Scratch *_Atomic newest;

// A signal handler calls this, so it lists with getdents64: readdir allocates.
static void remove_at(int parent, const char *name) {
    if (!unlinkat(parent, name, 0))
        return;
    int folder = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (folder < 0)
        return;
    _Alignas(struct dirent64) char entries[4096];
    // NOLINTNEXTLINE(bugprone-signal-handler,cert-sig30-c): a bare system call
    for (ssize_t size; (size = getdents64(folder, entries, sizeof entries)) > 0;) {
        for (const char *at = entries; at < entries + size; at += ((const struct dirent64 *)at)->d_reclen) {
            const char *entry = at + offsetof(struct dirent64, d_name);
            if (strcmp(entry, ".") != 0 && strcmp(entry, "..") != 0)
                remove_at(folder, entry);
        }
    }
    close(folder);
    unlinkat(parent, name, AT_REMOVEDIR);
}

void remove_tree(const char *path) {
    remove_at(AT_FDCWD, path);
}

static void remove_own(void) {
    for (const Scratch *scratch = newest; scratch; scratch = scratch->older) {
        close(scratch->lock); // NFS cannot remove a folder that holds an open file
        remove_tree(scratch->path);
    }
}

static void on_signal(int number) {
    remove_own();
    signal(number, SIG_DFL);
    raise(number);
}

static void arrange_removal(void) {
    atexit(remove_own);
    const int signals[] = {SIGHUP, SIGINT, SIGPIPE, SIGTERM};
    for (int i = 0; i < LENGTH(signals); i++)
        if (signal(signals[i], on_signal) == SIG_IGN)
            signal(signals[i], SIG_IGN);
    signal(SIGXFSZ, SIG_IGN); // the write fails instead
}

static bool is_abandoned(Arena *arena, const char *path) {
    int lock = open(arena_printf(arena, "%s/lock", path), O_RDWR | O_NOFOLLOW | O_CLOEXEC);
    if (lock < 0)
        return false;
    bool is_free = !flock(lock, LOCK_EX | LOCK_NB);
    close(lock);
    return is_free;
}

static void remove_abandoned(Arena *arena, const char *parent) {
    DIR *listing = opendir(parent);
    if (!listing)
        return;
    for (const struct dirent *entry; (entry = readdir(listing));)
        if (!strncmp(entry->d_name, PREFIX, strlen(PREFIX)) &&
            is_abandoned(arena, arena_printf(arena, "%s/%s", parent, entry->d_name)))
            remove_at(dirfd(listing), entry->d_name);
    closedir(listing);
}

static Scratch *scratch_new(const char *parent) {
    if (!newest)
        arrange_removal();
    Arena *arena = arena_new(NULL);
    remove_abandoned(arena, parent);
    char *path = arena_printf(arena, "%s/" PREFIX "XXXXXX", parent);
    if (!mkdtemp(path))
        die_errno("%s", parent);
    Scratch *scratch = NEW(arena, Scratch, 1);
    *scratch = (Scratch){newest, arena_printf(arena, "%s", parent), path, -1, 0};
    newest = scratch;

    // The lock gets its name once it is held, so that no other process finds it free.
    const char *unnamed = arena_printf(arena, "%s/new", path);
    if ((scratch->lock = open(unnamed, O_RDWR | O_CREAT | O_CLOEXEC, 0600)) < 0)
        die_errno("%s", parent);
    if (!flock(scratch->lock, LOCK_EX))
        rename(unnamed, arena_printf(arena, "%s/lock", path));
    return scratch;
}

const char *scratch_path(Arena *arena, const char *parent) {
    if (!parent)
        parent = getenv("TMPDIR");
    if (!parent || !*parent)
        parent = P_tmpdir;
    Scratch *scratch = newest;
    while (scratch && strcmp(scratch->parent, parent) != 0)
        scratch = scratch->older;
    if (!scratch)
        scratch = scratch_new(parent);
    return arena_printf(arena, "%s/%d", scratch->path, scratch->paths_given++);
}
