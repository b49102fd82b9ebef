#include "record/attach/guard.h"

#include "record/attach/borrow.h"
#include "record/attach/exports.h"
#include "record/attach/safe_point.h"
#include "record/refusal.h"
#include "sampler/attach/attach.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum { PATIENCE_S = 3, ROUND_PAUSE_US = 500 };

#define INSTEAD "Without --heap, `touched` shows what brings memory into RAM"

static const char *find_obstacle(const struct pk_host *host) {
    pid_t pid = host->pid;
    if (host->is_go)
        return "it is a Go program, which does not allocate with malloc";
    if (!host->libc)
        return "it is statically linked, or has another C library than 64-bit glibc";
    if (!pk_export_find(pid, host->libc, "epoll_pwait2"))
        return "its glibc is older than 2.35";
    if (host->has_preload)
        return "it was started with the sampler, by `profkit record`";
    if (host->has_own_malloc)
        return "its executable has its own malloc, whose calls cannot be seen";
    if (pk_status_has(pid, "State", "stop"))
        return "it is stopped; SIGCONT lets it go on";
    if (pk_status_has(pid, "x86_Thread_features", "shstk"))
        return "it has a shadow stack, which forbids a call from outside";
    if (pk_status_number(pid, "Seccomp") == 1 ||
        pk_status_number(pid, "Seccomp_filters") > pk_status_number(getpid(), "Seccomp_filters"))
        return "it has a seccomp filter that profkit has not, which may kill it for the sampler's system calls";
    return NULL;
}

bool pk_guard_check(pid_t pid, struct pk_error *err) {
    struct pk_host host = {.pid = pid};
    bool ok = pk_refusal_check_tracing(pid, 0, err) && pk_host_read(&host, err);
    const char *obstacle = ok ? find_obstacle(&host) : NULL;
    pk_host_fini(&host);
    return ok && (!obstacle ||
                  pk_fail(err, PK_E_USAGE, "cannot load the sampler into process %d: %s. " INSTEAD, pid, obstacle));
}

struct errand {
    struct pk_host host;
    struct pk_borrowed thread;
    struct pk_pkp_file *file;
    const char *library;
};

enum outcome { DONE, FAILED, AGAIN };

static bool call(struct errand *errand, const struct pk_placed *module, const char *name, uint64_t first,
                 uint64_t second, uint64_t *result) {
    uint64_t function = module ? pk_export_find(errand->host.pid, module, name) : 0;
    return function && pk_borrowed_call(&errand->thread, function, (const uint64_t[4]){first, second}, result);
}

static uint64_t put_text(struct errand *errand, const char *text) {
    return pk_borrowed_put(&errand->thread, text, strlen(text) + 1);
}

static bool load(struct errand *errand, struct pk_error *err) {
    struct pk_host *host = &errand->host;
    uint64_t path = put_text(errand, errand->library), handle = 0, message = 0;
    char text[512] = "it has ended";
    if (path && call(errand, host->libc, "dlopen", path, RTLD_NOW, &handle) && handle)
        return pk_host_read(host, err);
    if (call(errand, host->libc, "dlerror", 0, 0, &message))
        text[pk_process_read(host->pid, message, text, sizeof text - 1)] = '\0';
    return pk_fail(err, PK_E_USAGE, "process %d cannot load the sampler: %s. " INSTEAD, host->pid, text);
}

static enum outcome turn_on(struct errand *errand, struct pk_error *err) {
    struct pk_host *host = &errand->host;
    if (!host->sampler && !load(errand, err))
        return FAILED;
    uint64_t path = put_text(errand, errand->file->path), result = ESRCH;
    int error = path && call(errand, host->sampler, PK_ATTACH_BEGIN, path, 0, &result) ? (int)result : ESRCH;
    if (error == EBUSY)
        pk_error_set(err, PK_E_USAGE, "another `profkit record` is recording the heap of process %d", host->pid);
    else if (error == EINVAL)
        pk_error_set(err, PK_E_USAGE, "process %d holds the sampler of another version of profkit", host->pid);
    else if (error)
        pk_error_set(err, PK_E_USAGE, "process %d cannot write to %.600s: %s. Give -o a place where it can", host->pid,
                     errand->file->path, strerror(error));
    return !error ? DONE : error == EAGAIN ? AGAIN : FAILED;
}

static enum outcome turn_off(struct errand *errand, struct pk_error *err) {
    uint64_t result;
    (void)err;
    return call(errand, errand->host.sampler, PK_ATTACH_END, 0, 0, &result) && (int)result == EAGAIN ? AGAIN : DONE;
}

/* AGAIN if no safe point came in time. A process that has ended or called `exec` has no sampler. */
static enum outcome at_safe_point(struct errand *errand, enum outcome (*act)(struct errand *, struct pk_error *),
                                  struct pk_error *err) {
    struct pk_host *host = &errand->host;
    uint64_t began_ns = pk_os_clock_ns(CLOCK_MONOTONIC);
    enum outcome outcome = AGAIN;
    for (unsigned round = 0; outcome == AGAIN && pk_os_clock_ns(CLOCK_MONOTONIC) - began_ns < PATIENCE_S * PK_NS_PER_S;
         round++) {
        struct user_regs_struct registers;
        if (round)
            usleep(ROUND_PAUSE_US);
        if (!pk_refusal_check_process(host->pid, err) || (round % 64 == 0 && !pk_host_read(host, err)))
            return act == turn_off ? DONE : FAILED;
        if (act == turn_off && !host->sampler)
            return DONE;
        uint64_t errno_function = host->libc ? pk_export_find(host->pid, host->libc, "__errno_location") : 0;
        pid_t tid = errno_function ? pk_safe_point_seek(host, round, &registers) : 0;
        if (tid && pk_borrow(&errand->thread, tid, &registers, errno_function))
            outcome = act(errand, err);
        if (tid)
            pk_borrowed_return(&errand->thread);
    }
    return outcome;
}

static void report(int link_fd, bool ok, struct pk_error *err) {
    if (ok)
        err->code = PK_OK;
    send(link_fd, err, sizeof *err, MSG_NOSIGNAL);
}

/* Keeps the link, and the recording, whose lock tells the sampler that its recording is still wanted. */
static void withdraw_from_record(int *link_fd, int file_fd) {
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    setsid();
    prctl(PR_SET_NAME, "sampler-guard");
    *link_fd = dup2(*link_fd, STDOUT_FILENO);
    flock(dup2(file_fd, STDIN_FILENO), LOCK_SH);
    close_range(STDERR_FILENO, ~0U, 0);
}

static _Noreturn void keep_watch(struct errand *errand, int link_fd) {
    struct pk_error err = {0};
    pid_t pid = errand->host.pid;
    withdraw_from_record(&link_fd, pk_os_kept_fd(&errand->file->kept));
    enum outcome outcome = at_safe_point(errand, turn_on, &err);
    if (outcome == AGAIN)
        pk_error_set(
            &err, PK_E_USAGE,
            "no thread of process %d came to a safe point for loading the sampler in %d s: each was inside "
            "libc, the loader, an allocator or a signal handler, or short of stack. Nothing was changed. " INSTEAD,
            pid, PATIENCE_S);
    report(link_fd, outcome == DONE, &err);
    if (outcome != DONE)
        _exit(0);
    for (char byte; read(link_fd, &byte, 1) > 0;)
        continue;
    errand->file->header->control |= PKP_PAUSED;
    outcome = at_safe_point(errand, turn_off, &err);
    pk_error_set(
        &err, PK_E_USAGE,
        "no thread of process %d came to a safe point in %d s. Its sampler records no more, and is taken off as "
        "soon as one does",
        pid, PATIENCE_S);
    report(link_fd, outcome == DONE, &err);
    while (outcome != DONE && sleep(10 * PATIENCE_S) == 0)
        outcome = at_safe_point(errand, turn_off, &err);
    _exit(0);
}

static bool hear(const struct pk_guard *guard, struct pk_error *err) {
    if (recv(guard->link_fd, err, sizeof *err, MSG_WAITALL) != sizeof *err)
        return pk_fail(err, PK_E_IO, "the process that guards the sampler has been killed");
    return err->code == PK_OK;
}

static void dismiss(struct pk_guard *guard, bool waits) {
    close(guard->link_fd);
    if (waits)
        waitpid(guard->pid, NULL, 0);
    guard->pid = 0;
}

bool pk_guard_start(struct pk_guard *guard, pid_t pid, struct pk_pkp_file *file, const char *library,
                    struct pk_error *err) {
    static struct errand errand;
    int link[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, link) != 0)
        return pk_fail_errno(err, "cannot load the sampler");
    *guard = (struct pk_guard){fork(), link[0]};
    if (guard->pid == 0) {
        errand = (struct errand){.host.pid = pid, .file = file, .library = library};
        keep_watch(&errand, link[1]);
    }
    bool ok = guard->pid > 0 || pk_fail_errno(err, "cannot load the sampler");
    close(link[1]);
    if (ok && hear(guard, err))
        return true;
    dismiss(guard, ok);
    return false;
}

bool pk_guard_end(struct pk_guard *guard, struct pk_error *err) {
    if (!guard->pid)
        return true;
    shutdown(guard->link_fd, SHUT_WR);
    bool ok = hear(guard, err);
    dismiss(guard, ok);
    return ok;
}
