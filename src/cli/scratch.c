#include "cli/scratch.h"

#include "base/containers/arena.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { DEEPEST = 16 };

static const int fatal_signals[] = {SIGINT, SIGQUIT, SIGTERM, SIGHUP, SIGPIPE, SIGUSR1, SIGUSR2, SIGXCPU};

static struct pk_arena arena;
static char folder[PATH_MAX];
static size_t file_count;
/* What the handler reads. `owner` is set after `folder`. */
static _Atomic pid_t owner; /* 0 without a folder. A forked child has the handler too, until its exec. */
static _Atomic bool is_kept;

/* Other programs write here too, so the names are read. nftw and readdir allocate, which a handler must not. */
/* NOLINTNEXTLINE(misc-no-recursion): DEEPEST bounds it. */
static void remove_tree(int parent_fd, const char *name, int depth) {
    if (unlinkat(parent_fd, name, 0) == 0 || depth > DEEPEST)
        return;
    int fd = openat(parent_fd, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (fd < 0)
        return;
    struct dirent64 entries[4];
    for (ssize_t size; (size = getdents64(fd, entries, sizeof entries)) > 0;) {
        for (ssize_t at = 0; at < size;) {
            const struct dirent64 *entry = (const void *)((const char *)entries + at);
            if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
                remove_tree(fd, entry->d_name, depth + 1);
            at += entry->d_reclen;
        }
    }
    close(fd);
    unlinkat(parent_fd, name, AT_REMOVEDIR);
}

static void remove_folder(void) {
    if (owner == getpid() && !is_kept)
        remove_tree(AT_FDCWD, folder, 0);
}

static bool say(const char *text) {
    return write(STDERR_FILENO, text, strlen(text)) > 0;
}

static void remove_and_end(int signo) {
    if (is_kept && say("profkit: interrupted. What was recorded is kept in ") && say(folder))
        say(", for `profkit import`\n");
    remove_folder();
    signal(signo, SIG_DFL);
    raise(signo);
}

static bool make_folder(struct pk_error *err) {
    /* The path must hold wherever a recorded program goes. */
    const char *parent = getenv("TMPDIR");
    parent = parent && parent[0] == '/' ? parent : "/tmp";
    snprintf(folder, sizeof folder, "%s/profkit-XXXXXX", parent);
    struct sigaction action = {.sa_handler = remove_and_end}, usual;
    sigset_t mask;
    sigfillset(&action.sa_mask);
    sigprocmask(SIG_SETMASK, &action.sa_mask, &mask);
    bool ok = mkdtemp(folder) || pk_fail_errno(err, "cannot make a folder in %s", parent);
    owner = ok ? getpid() : 0;
    for (size_t i = 0; i < PK_COUNT(fatal_signals); i++)
        if (sigaction(fatal_signals[i], NULL, &usual) == 0 && usual.sa_handler == SIG_DFL)
            sigaction(fatal_signals[i], &action, NULL);
    sigprocmask(SIG_SETMASK, &mask, NULL);
    return ok;
}

bool pk_scratch_path(const char *name, const char **path, struct pk_error *err) {
    if (!owner && !make_folder(err))
        return false;
    *path = pk_arena_printf(&arena, "%s/%zu-%s", folder, ++file_count, name);
    return *path || pk_fail_memory(err);
}

const char *pk_scratch_keep(void) {
    is_kept = owner != 0;
    return is_kept ? folder : NULL;
}

void pk_scratch_let_go(void) {
    is_kept = false;
}

void pk_scratch_remove(void) {
    remove_folder();
    owner = 0;
    pk_arena_fini(&arena);
}
