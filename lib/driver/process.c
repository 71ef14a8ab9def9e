// Starts each tool with posix_spawn, and keeps its messages in memory until all have ended.
#include "driver/process.h"

#include "base/files.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <math.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

typedef struct {
    pid_t id; // 0 once it has ended
    int status;
    int messages, lifeline; // file descriptors
    bool timed_out;
} Child;

void command_add(Arena *arena, Command *command, const char *const *words) {
    for (; *words; words++)
        PUSH(arena, *command, *words);
}

const char *program_folder(Arena *arena) {
    char path[PATH_MAX];
    if (!realpath("/proc/self/exe", path))
        die_errno("/proc/self/exe");
    return parent_of(arena, path);
}

static const char *locate(Arena *arena, const char *tool) {
    const char *beside = arena_printf(arena, "%s/%s", program_folder(arena), tool);
    return access(beside, X_OK) ? tool : beside;
}

static char *const *argv_of(Arena *arena, Command command) {
    const char **argv = NEW(arena, const char *, command.count + 1);
    for (int i = 0; i < command.count; i++)
        argv[i] = command.at[i];
    return (char *const *)argv;
}

void become_command(Arena *arena, Command command) {
    execvp(locate(arena, ITEM(command, 0)), argv_of(arena, command));
    die_errno("%s", command.at[0]);
}

static int memory_file(void) {
    int file = memfd_create("pimutils", MFD_CLOEXEC);
    if (file < 0)
        die_errno("a file in memory");
    return file;
}

// Closes the file.
static const char *take_text(Arena *arena, int file) {
    off_t size = lseek(file, 0, SEEK_END);
    char *text = NEW(arena, char, size + 1);
    if (pread(file, text, size, 0) < 0)
        die_errno("a file in memory");
    close(file);
    return text;
}

static void make_pipe(int ends[2]) {
    if (pipe2(ends, O_CLOEXEC))
        die_errno("a pipe");
}

// The child holds the reading end of a pipe, its lifeline, and only we hold the writing end. When that end
// closes, as it does however we end, the kernel sends the child SIGTERM. PR_SET_PDEATHSIG would do the same,
// but posix_spawn cannot set it.
static Child spawn(Arena *arena, Command command, int input, int output, const char *folder) {
    int lifeline[2];
    make_pipe(lifeline);
    Child child = {.messages = memory_file(), .lifeline = lifeline[1]};

    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, child.messages, STDERR_FILENO);
    posix_spawn_file_actions_adddup2(&actions, lifeline[0], lifeline[0]); // keeps it open
    if (folder)
        posix_spawn_file_actions_addchdir_np(&actions, folder);

    posix_spawnattr_t attributes;
    sigset_t defaults;
    sigemptyset(&defaults);
    sigaddset(&defaults, SIGTERM);
    sigaddset(&defaults, SIGPIPE);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigdefault(&attributes, &defaults);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGDEF);

    const char *tool = ITEM(command, 0);
    if ((errno = posix_spawnp(&child.id, locate(arena, tool), &actions, &attributes, argv_of(arena, command),
                              environ)))
        die_errno("%s", tool);
    fcntl(lifeline[0], F_SETOWN, child.id);
    fcntl(lifeline[0], F_SETSIG, SIGTERM);
    fcntl(lifeline[0], F_SETFL, O_ASYNC);
    close(lifeline[0]);
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    return child;
}

static double seconds_now(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static void reap(Child *child, int options) {
    int status;
    if (!child->id || waitpid(child->id, &status, options) != child->id)
        return;
    child->id = 0;
    child->status = child->timed_out      ? STATUS_TIMEOUT
                    : WIFSIGNALED(status) ? STATUS_SIGNAL + WTERMSIG(status)
                                          : WEXITSTATUS(status);
    close(child->lifeline);
}

// Stops the children that still run at the deadline.
static void wait_until(Child *children, int count, double deadline) {
    sigset_t ended, before;
    sigemptyset(&ended);
    sigaddset(&ended, SIGCHLD);
    sigprocmask(SIG_BLOCK, &ended, &before);
    for (Child *child = children; child < children + count; child++) {
        reap(child, WNOHANG);
        for (double left; child->id && (left = fmin(deadline - seconds_now(), INT_MAX)) > 0;
             reap(child, WNOHANG))
            sigtimedwait(&ended, NULL, &(struct timespec){(time_t)left, (long)(fmod(left, 1) * 1e9)});
        child->timed_out = child->id && !kill(child->id, SIGTERM);
    }
    sigprocmask(SIG_SETMASK, &before, NULL);
}

static const char *failure_reason(Arena *arena, const char *tool, int status, const char *messages) {
    if (status == STATUS_TIMEOUT)
        return arena_printf(arena, "%s ran out of time", tool);
    if (status == STATUS_SIGNAL + SIGPIPE)
        return NULL;
    if (status > STATUS_SIGNAL)
        return arena_printf(arena, "%s was killed by signal %d (%s)", tool, status - STATUS_SIGNAL,
                            strsignal(status - STATUS_SIGNAL));
    return *messages ? arena_copy(arena, messages, strcspn(messages, "\n")) : NULL;
}

static Outcome outcome_of(Arena *arena, const Pipeline *pipeline, const Child *children) {
    Outcome outcome = {.messages = ""};
    for (int i = 0; i < pipeline->commands.count; i++) {
        const char *messages = take_text(arena, children[i].messages);
        if (outcome.reason)
            continue;
        outcome.messages = arena_printf(arena, "%s%s", outcome.messages, messages);
        if (!children[i].status)
            continue;
        outcome.status = children[i].status;
        outcome.tool = ITEM(pipeline->commands.at[i], 0);
        outcome.reason = failure_reason(arena, outcome.tool, outcome.status, messages);
    }
    return outcome;
}

static void print_quoted(const char *word) {
    static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=.,:/@%";
    const char *quote = *word && !word[strspn(word, plain)] ? "" : "'";
    fprintf(stderr, " %s", quote);
    for (; *word; word++)
        *word == '\'' ? fputs("'\\''", stderr) : fputc(*word, stderr);
    fputs(quote, stderr);
}

static void print_pipeline(const Pipeline *pipeline, double seconds) {
    fprintf(stderr, "%s: %.0f ms:", tool_name, seconds * 1e3);
    EACH (command, pipeline->commands) {
        fputs(command > pipeline->commands.at ? " |" : "", stderr);
        EACH (word, *command)
            print_quoted(*word);
    }
    fputc('\n', stderr);
}

Outcome run_pipeline(Arena *arena, Pipeline pipeline) {
    double started = seconds_now();
    int count = pipeline.commands.count;
    int input = pipeline.input ? fileno(pipeline.input) : STDIN_FILENO;
    int output = pipeline.captures ? memory_file()
                 : pipeline.output ? fileno(pipeline.output)
                                   : STDOUT_FILENO;
    if (pipeline.input)
        lseek(input, 0, SEEK_SET);
    signal(SIGCHLD, SIG_DFL); // if it were ignored, the children's statuses would be lost

    Child *children = NEW(arena, Child, count);
    for (int i = 0; i < count; i++) {
        int next[2] = {-1, output};
        if (i < count - 1)
            make_pipe(next);
        children[i] = spawn(arena, pipeline.commands.at[i], input, next[1], pipeline.folder);
        if (i > 0)
            close(input);
        if (i < count - 1)
            close(next[1]);
        input = next[0];
    }
    if (pipeline.timeout > 0)
        wait_until(children, count, started + pipeline.timeout);
    for (int i = 0; i < count; i++)
        reap(&children[i], 0);

    if (pipeline.verbose)
        print_pipeline(&pipeline, seconds_now() - started);
    Outcome outcome = outcome_of(arena, &pipeline, children);
    if (pipeline.captures)
        outcome.printed = take_text(arena, output);
    return outcome;
}

Outcome run_command(Arena *arena, Pipeline pipeline, Command command) {
    pipeline.commands = (__typeof__(pipeline.commands)){&command, 1, 1};
    return run_pipeline(arena, pipeline);
}
