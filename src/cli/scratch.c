#include "cli/scratch.h"

#include "base/containers/arena.h"

#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const int fatal_signals[] = {SIGINT, SIGQUIT, SIGTERM, SIGHUP, SIGPIPE, SIGUSR1, SIGUSR2, SIGXCPU};

struct file {
    const struct file *earlier;
    const char *path;
};

static struct pk_arena arena;
static char folder[PATH_MAX];
static size_t file_count;
/* What the handler reads. Each is set after what it vouches for. */
static const struct file *_Atomic latest;
static _Atomic pid_t owner; /* 0 without a folder. A forked child has the handler too, until its exec. */
static _Atomic bool is_kept;

static void remove_folder(void) {
    if (owner != getpid() || is_kept)
        return;
    for (const struct file *file = latest; file; file = file->earlier)
        unlink(file->path);
    rmdir(folder);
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
    struct file *file = pk_arena_alloc(&arena, sizeof *file);
    *path = pk_arena_printf(&arena, "%s/%zu-%s", folder, ++file_count, name);
    if (!file || !*path)
        return pk_fail_memory(err);
    *file = (struct file){latest, *path};
    latest = file;
    return true;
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
    latest = NULL;
    pk_arena_fini(&arena);
}
