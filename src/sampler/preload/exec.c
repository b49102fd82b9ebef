/* The ways to start a program. libc's own call each other directly, so each needs its wrapper. */
#include <fcntl.h>
#include <limits.h>
#include <paths.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/single_threaded.h>
#include <unistd.h>

#include "sampler/preload/heirs.h"
#include "sampler/preload/preload.h"

struct call {
    const char *file;
    char *const *argv;
    int fd, flags;
    pid_t *pid;
    const posix_spawn_file_actions_t *actions;
    const posix_spawnattr_t *attributes;
    const char *mode;
    FILE **stream;
};

/* For `file` as execvp would find it. */
static int start_in_path(pk_starter *start, const struct call *call, char *const *environment) {
    if (strchr(call->file, '/'))
        return pk_heirs_start(call->file, environment, start, call);
    const char *folders = pk_variable_in(environ, "PATH");
    folders = folders ? folders : "/bin:/usr/bin";
    int saved_errno = errno;
    char *path = __builtin_alloca(strnlen(folders, PATH_MAX) + strnlen(call->file, NAME_MAX) + 2);
    *path = '\0';
    for (bool more = strlen(call->file) <= NAME_MAX; more;) {
        size_t length = strcspn(folders, ":");
        if (length < PATH_MAX)
            stpcpy(stpcpy(mempcpy(path, folders, length), length ? "/" : ""), call->file);
        more = folders[length] && access(path, X_OK) != 0;
        folders += length + 1;
    }
    errno = saved_errno;
    return pk_heirs_start(path, environment, start, call);
}

static int call_execve(char *const *environment, const void *context) {
    const struct call *call = context;
    return PK_NEXT(execve)(call->file, call->argv, environment);
}

static int call_execvpe(char *const *environment, const void *context) {
    const struct call *call = context;
    return PK_NEXT(execvpe)(call->file, call->argv, environment);
}

PK_EXPORT int execve(const char *path, char *const argv[], char *const envp[]) {
    return pk_heirs_start(path, envp, call_execve, &(struct call){.file = path, .argv = argv});
}

PK_EXPORT int execvpe(const char *file, char *const argv[], char *const envp[]) {
    return start_in_path(call_execvpe, &(struct call){.file = file, .argv = argv}, envp);
}

PK_EXPORT int execv(const char *path, char *const argv[]) {
    return execve(path, argv, environ);
}

PK_EXPORT int execvp(const char *file, char *const argv[]) {
    return execvpe(file, argv, environ);
}

// NOLINTBEGIN(clang-analyzer-valist.Uninitialized): the callers have started the list
static int exec_list(__typeof__(&execve) exec, const char *file, const char *first, va_list rest,
                     bool has_environment) {
    size_t count = 1;
    va_list counted;
    va_copy(counted, rest);
    for (const char *argument = first; argument; argument = va_arg(counted, const char *))
        count++;
    va_end(counted);
    char **argv = __builtin_alloca(count * sizeof *argv);
    argv[0] = (char *)first;
    for (size_t i = 1; i < count; i++)
        argv[i] = va_arg(rest, char *);
    return exec(file, argv, has_environment ? va_arg(rest, char **) : environ);
}
// NOLINTEND(clang-analyzer-valist.Uninitialized)

#define DEFINE_EXEC_LIST(name, path, exec, has_environment)                                                            \
    PK_EXPORT int name(const char *path, const char *arg, ...) { /* NOLINT(bugprone-macro-parentheses) */              \
        va_list rest;                                                                                                  \
        va_start(rest, arg);                                                                                           \
        int result = exec_list(exec, path, arg, rest, has_environment);                                                \
        va_end(rest);                                                                                                  \
        return result;                                                                                                 \
    }
DEFINE_EXEC_LIST(execl, path, execve, false)
DEFINE_EXEC_LIST(execle, path, execve, true)
DEFINE_EXEC_LIST(execlp, file, execvpe, false)

static int call_execveat(char *const *environment, const void *context) {
    const struct call *call = context;
    return call->file ? PK_NEXT(execveat)(call->fd, call->file, call->argv, environment, call->flags)
                      : PK_NEXT(fexecve)(call->fd, call->argv, environment);
}

static int start_at(const struct call *call, char *const *environment) {
    const char *file = call->file ? call->file : "";
    if (*file == '/' || call->fd == AT_FDCWD)
        return pk_heirs_start(file, environment, call_execveat, call);
    char path[PATH_MAX];
    snprintf(path, sizeof path, "/proc/self/fd/%d%s%s", call->fd, *file ? "/" : "", file);
    return pk_heirs_start(path, environment, call_execveat, call);
}

PK_EXPORT int execveat(int fd, const char *path, char *const argv[], char *const envp[], int flags) {
    return start_at(&(struct call){.file = path, .argv = argv, .fd = fd, .flags = flags}, envp);
}

PK_EXPORT int fexecve(int fd, char *const argv[], char *const envp[]) {
    return start_at(&(struct call){.argv = argv, .fd = fd}, envp);
}

#ifdef __x86_64__
#define SPAWN_VERSION "GLIBC_2.15"
#else
#define SPAWN_VERSION NULL
#endif

static int call_spawn(char *const *environment, const void *context) {
    const struct call *call = context;
    return (call->flags ? PK_NEXT_AT(posix_spawnp, SPAWN_VERSION) : PK_NEXT_AT(posix_spawn, SPAWN_VERSION))(
        call->pid, call->file, call->actions, call->attributes, call->argv, environment);
}

// NOLINTBEGIN(readability-non-const-parameter): libc writes through `pid`
PK_EXPORT int posix_spawn(pid_t *pid, const char *path, const posix_spawn_file_actions_t *file_actions,
                          const posix_spawnattr_t *attrp, char *const argv[], char *const envp[]) {
    struct call call = {path, argv, .pid = pid, .actions = file_actions, .attributes = attrp};
    return pk_heirs_start(path, envp, call_spawn, &call);
}

PK_EXPORT int posix_spawnp(pid_t *pid, const char *file, const posix_spawn_file_actions_t *file_actions,
                           const posix_spawnattr_t *attrp, char *const argv[], char *const envp[]) {
    struct call call = {file, argv, .flags = 1, .pid = pid, .actions = file_actions, .attributes = attrp};
    return start_in_path(call_spawn, &call, envp);
}
// NOLINTEND(readability-non-const-parameter)

static int call_shell(char *const *environment, const void *context) {
    const struct call *call = context;
    char **usual = environ;
    int status = 0;
    if (environment != usual)
        environ = (char **)environment;
    if (call->stream)
        *call->stream = PK_NEXT(popen)(call->file, call->mode);
    else
        status = PK_NEXT(system)(call->file);
    if (environment != usual)
        environ = usual;
    return status;
}

/* These two take no environment but `environ`, which cannot be changed under the eyes of other threads. */
static int start_shell(const struct call *call) {
    if (__libc_single_threaded)
        return pk_heirs_start(_PATH_BSHELL, environ, call_shell, call);
    pk_heirs_check(_PATH_BSHELL, environ);
    return call->stream ? (*call->stream = PK_NEXT(popen)(call->file, call->mode), 0) : PK_NEXT(system)(call->file);
}

PK_EXPORT int system(const char *command) {
    return start_shell(&(struct call){.file = command});
}

PK_EXPORT FILE *popen(const char *command, const char *modes) {
    FILE *stream = NULL;
    start_shell(&(struct call){.file = command, .mode = modes, .stream = &stream});
    return stream;
}
