#include "record/refusal.h"

#include "record/proc.h"
#include "sampler/os.h"
#include "unwind/remote/memory.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ptrace.h>
#include <unistd.h>

enum { STATUS_BYTES = 16384 };

static struct pk_text status_line(pid_t pid, const char *name, char buffer[STATUS_BYTES]) {
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/status", pid);
    struct pk_text rest = pk_proc_read(AT_FDCWD, path, buffer, STATUS_BYTES), line;
    while (pk_text_split(&rest, '\n', &line))
        if (pk_text_take(&line, name) && pk_text_take(&line, ":"))
            return line;
    return pk_text_of("");
}

int64_t pk_status_number(pid_t pid, const char *name) {
    char buffer[STATUS_BYTES];
    struct pk_text line = status_line(pid, name, buffer);
    uint64_t number;
    return pk_text_take_decimal(&line, &number) ? (int64_t)number : -1;
}

uint64_t pk_status_mask(pid_t pid, const char *name) {
    char buffer[STATUS_BYTES];
    struct pk_text line = status_line(pid, name, buffer);
    uint64_t mask;
    return pk_text_take_hex(&line, &mask) ? mask : 0;
}

bool pk_status_has(pid_t pid, const char *name, const char *word) {
    char buffer[STATUS_BYTES];
    return pk_text_find(status_line(pid, name, buffer), word);
}

pid_t pk_living_thread(pid_t pid) {
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/task", pid);
    DIR *folder = pk_status_has(pid, "State", "zombie") ? opendir(path) : NULL;
    pid_t found = pid;
    for (const struct dirent *entry; folder && found == pid && (entry = readdir(folder));)
        found = pk_is_digit(entry->d_name[0]) ? (pid_t)strtol(entry->d_name, NULL, 10) : pid;
    if (folder)
        closedir(folder);
    return found;
}

bool pk_refusal_check_process(pid_t pid, struct pk_error *err) {
    int64_t leader = pk_status_number(pid, "Tgid"), owner = pk_status_number(pid, "Uid");
    char path[32];
    if (leader < 0)
        return pk_fail(err, PK_E_NOT_FOUND, "no such process: %d. `pgrep -a NAME` finds a program's id", pid);
    if (leader != pid)
        return pk_fail(err, PK_E_USAGE, "%d is a thread. --pid=%" PRId64 " records its process", pid, leader);
    if (pid == getpid())
        return pk_fail(err, PK_E_USAGE, "process %d is this profkit itself", pid);
    if (pk_status_has(pid, "State", "zombie") && pk_status_number(pid, "Threads") <= 1)
        return pk_fail(err, PK_E_NOT_FOUND, "process %d has ended, and only waits for its parent to notice", pid);
    if (pk_status_number(pid, "Kthread") > 0)
        return pk_fail(err, PK_E_USAGE, "%d is a thread of the kernel, and not a program", pid);
    snprintf(path, sizeof path, "/proc/%d/maps", pk_living_thread(pid));
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd >= 0)
        return close(fd), true;
    if (owner != geteuid())
        return pk_fail(err, PK_E_USAGE,
                       "process %d belongs to another user (%" PRId64 "). Run profkit as that user, or with sudo", pid,
                       owner);
    return pk_fail(
        err, PK_E_USAGE,
        "process %d is closed to its own user, as after setuid or with more capabilities. Run profkit with sudo", pid);
}

static void explain_denied_ptrace(pid_t pid, struct pk_error *err) {
    char scope[8];
    pk_proc_read(AT_FDCWD, "/proc/sys/kernel/yama/ptrace_scope", scope, sizeof scope);
    if (scope[0] == '1' || scope[0] == '2')
        pk_error_set(
            err, PK_E_USAGE,
            "kernel.yama.ptrace_scope is %c, which forbids tracing process %d. Run profkit with sudo, or `sudo "
            "sysctl kernel.yama.ptrace_scope=0`",
            scope[0], pid);
    else if (scope[0] == '3')
        pk_error_set(err, PK_E_USAGE, "kernel.yama.ptrace_scope is 3, which forbids all tracing until the next boot");
    else
        pk_error_set(err, PK_E_USAGE,
                     "tracing process %d is forbidden by seccomp or a security module. Run profkit with sudo, or give "
                     "the container --cap-add=SYS_PTRACE",
                     pid);
}

bool pk_refusal_check_tracing(pid_t pid, int denial, struct pk_error *err) {
    int64_t tracer = pk_status_number(pid, "TracerPid");
    char byte;
    /* Reading memory takes the same rights as tracing. A filter of system calls may still tell the two apart. */
    bool may_read = pk_process_read(pk_living_thread(pid), 0, &byte, 1) || errno == EFAULT || errno == ESRCH;
    bool has_ptrace = ptrace(PTRACE_INTERRUPT, pid, 0L, 0L) == 0 || errno == ESRCH;
    if (tracer <= 0 && may_read && has_ptrace)
        return true;
    if (tracer > 0)
        pk_error_set(err, PK_E_USAGE,
                     "process %d is already traced, by process %" PRId64 ". End that debugger or tracer first", pid,
                     tracer);
    else
        explain_denied_ptrace(pid, err);
    if (denial)
        pk_error_append(err,
                        ". Perf events would need no tracing, but failed too (%s); `sudo sysctl "
                        "kernel.perf_event_paranoid=2` allows them outside containers",
                        strerror(denial));
    else
        pk_error_append(err, ". Only --heap needs tracing: without it, `touched` shows what brings memory into RAM");
    return false;
}
