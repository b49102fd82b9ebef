#include "record/attach/guard.h"

#include "record/attach/borrow.h"
#include "record/attach/exports.h"
#include "record/attach/handover.h"
#include "record/attach/safe_point.h"
#include "record/refusal.h"
#include "sampler/attach/attach.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { PATIENCE_S = 3, ROUND_PAUSE_US = 500 };

#define INSTEAD "Without --heap, `touched` shows what brings memory into RAM"

static const char *find_obstacle(const struct pk_host *host) {
    pid_t pid = host->tid;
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
    uint64_t function = module ? pk_export_find(errand->host.tid, module, name) : 0;
    return function &&
           pk_borrowed_call(&errand->thread, function, (const uint64_t[PK_BORROWED_ARGUMENTS]){first, second}, result);
}

static uint64_t put_text(struct errand *errand, const char *text) {
    return pk_borrowed_put(&errand->thread, text, strlen(text) + 1);
}

static bool load_by_path(struct errand *errand, const char *library, struct pk_error *err) {
    struct pk_host *host = &errand->host;
    uint64_t path = put_text(errand, library), handle = 0, message = 0;
    char text[512] = "it has ended";
    if (path && call(errand, host->libc, "dlopen", path, RTLD_NOW, &handle) && handle)
        return pk_host_read(host, err);
    if (call(errand, host->libc, "dlerror", 0, 0, &message))
        text[pk_process_read(host->tid, message, text, sizeof text - 1)] = '\0';
    return pk_fail(err, PK_E_USAGE, "process %d cannot load the sampler: %s. " INSTEAD, host->pid, text);
}

static bool refuse_file(const struct pk_handover *to, const char *path, int error, struct pk_error *err) {
    return pk_fail(err, PK_E_USAGE, "process %d can neither open %.600s nor be handed it: %s. " INSTEAD, to->pid, path,
                   strerror(error));
}

/* The loader keeps the name for good. With the thread in it, it never means another file to the program or a debugger.
 */
static bool load(struct errand *errand, const struct pk_handover *to, struct pk_error *err) {
    char handed[64];
    int fd = pk_handover_open(to, errand->library, O_RDONLY);
    bool is_handed = fd < 0;
    if (is_handed && (fd = pk_handover_send(to, errand->library, O_RDONLY)) < 0)
        return refuse_file(to, errand->library, -fd, err);
    snprintf(handed, sizeof handed, "/proc/self/task/%d/./fd/%d", pk_handover_call(to, SYS_gettid, 0, 0, 0), fd);
    bool ok = load_by_path(errand, is_handed ? handed : errand->library, err);
    pk_handover_call(to, SYS_close, (uint64_t)fd, 0, 0);
    return ok;
}

static enum outcome begin(struct errand *errand, int fd, struct pk_error *err) {
    struct pk_host *host = &errand->host;
    uint64_t path = put_text(errand, errand->file->path), result = ESRCH;
    int error = path && call(errand, host->sampler, PK_ATTACH_BEGIN, path, (uint64_t)fd, &result) ? (int)result : ESRCH;
    if (error == EBUSY)
        pk_error_set(err, PK_E_USAGE, "another `profkit record` is recording the heap of process %d", host->pid);
    else if (error == EINVAL)
        pk_error_set(err, PK_E_USAGE, "process %d holds the sampler of another version of profkit", host->pid);
    else if (error)
        pk_error_set(err, PK_E_USAGE, "the sampler cannot start in process %d: %s", host->pid, strerror(error));
    return !error ? DONE : error == EAGAIN ? AGAIN : FAILED;
}

static enum outcome turn_on(struct errand *errand, struct pk_error *err) {
    struct pk_host *host = &errand->host;
    const char *path = errand->file->path;
    struct pk_handover to = {&errand->thread, host->pid, pk_export_find(host->tid, host->libc, "syscall")};
    if (!to.syscall_function)
        return AGAIN;
    int fd = pk_handover_open(&to, path, O_RDWR);
    if (fd < 0 && (fd = pk_handover_send(&to, path, O_RDWR)) < 0)
        return refuse_file(&to, path, -fd, err), FAILED;
    enum outcome outcome = host->sampler || load(errand, &to, err) ? begin(errand, fd, err) : FAILED;
    pk_handover_call(&to, SYS_close, (uint64_t)fd, 0, 0);
    return outcome;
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
        uint64_t errno_function = host->libc ? pk_export_find(host->tid, host->libc, "__errno_location") : 0;
        pid_t tid = errno_function ? pk_safe_point_seek(host, round, &registers) : 0;
        if (tid && pk_borrow(&errand->thread, tid, &registers, errno_function))
            outcome = act(errand, err);
        if (tid)
            pk_borrowed_return(&errand->thread);
    }
    return outcome;
}

static void keep_watch(void *context) {
    struct errand *errand = context;
    struct pk_error err = {0};
    pid_t pid = errand->host.pid;
    /* The lock tells the sampler that its recording is still wanted. */
    flock(pk_os_kept_fd(&errand->file->kept), LOCK_SH);
    enum outcome outcome = at_safe_point(errand, turn_on, &err);
    if (outcome == AGAIN)
        pk_error_set(
            &err, PK_E_USAGE,
            "no thread of process %d came to a safe point for loading the sampler in %d s: each was inside "
            "libc, the loader, an allocator or a signal handler, or short of stack. Nothing was changed. " INSTEAD,
            pid, PATIENCE_S);
    pk_deputy_report(outcome == DONE, &err);
    if (outcome != DONE)
        return;
    pk_deputy_await_dismissal();
    errand->file->header->control |= PKP_PAUSED;
    outcome = at_safe_point(errand, turn_off, &err);
    pk_error_set(&err, PK_E_USAGE,
                 "no thread of process %d came to a safe point in %d s. Its sampler records no more, and is taken off "
                 "as soon as one does",
                 pid, PATIENCE_S);
    pk_deputy_report(outcome == DONE, &err);
    while (outcome != DONE && sleep(10 * PATIENCE_S) == 0)
        outcome = at_safe_point(errand, turn_off, &err);
}

bool pk_guard_appoint(struct pk_deputy *guard, pid_t pid, struct pk_pkp_file *file, const char *library,
                      struct pk_error *err) {
    static struct errand errand;
    errand = (struct errand){.host.pid = pid, .file = file, .library = library};
    return pk_deputy_appoint(guard, "pk-guard", keep_watch, &errand, err);
}
