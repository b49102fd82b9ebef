#include "record/bystanders.h"

#include "record/proc.h"
#include "record/refusal.h"
#include "sampler/os.h"

#include <dirent.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>

enum {
    FIRST_SURVEYS = 12,
    FIRST_PAUSE_NS = 2 * 1000 * 1000,
    PAUSE_PER_COST = 500,
    PARENTHOOD_NS = 2000 * 1000 * 1000, /* for this long after it has had a child, a thread may be making the next */
    CHILD_BIT = 1 << (SIGCHLD - 1),
};

static struct pk_text read_thread_file(pid_t pid, pid_t tid, const char *name, char *buffer, size_t capacity) {
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/task/%d/%s", pid, tid, name);
    return pk_proc_read(AT_FDCWD, path, buffer, capacity);
}

static bool has_children(pid_t pid, pid_t tid) {
    char first[4];
    return read_thread_file(pid, tid, "children", first, sizeof first).length;
}

/* signal(7) lists the calls that fail although no handler runs. Those on a socket do if it has a timeout. */
static bool sleeps_lightly(pid_t pid, pid_t tid) {
    static const long calls[] = {SYS_epoll_wait, SYS_epoll_pwait,  SYS_epoll_pwait2,   SYS_rt_sigtimedwait, SYS_semop,
                                 SYS_semtimedop, SYS_io_getevents, SYS_io_uring_enter, SYS_accept,          SYS_accept4,
                                 SYS_recvfrom,   SYS_recvmsg,      SYS_recvmmsg,       SYS_connect};
    char line[16];
    struct pk_text rest = read_thread_file(pid, tid, "syscall", line, sizeof line);
    uint64_t call;
    if (!pk_text_take_decimal(&rest, &call))
        return false;
    for (size_t i = 0; i < PK_COUNT(calls); i++)
        if (call == (uint64_t)calls[i])
            return !(pk_status_mask(tid, "SigBlk") & CHILD_BIT);
    return false;
}

static void remember(struct pk_sighting *sightings, size_t count, pid_t tid, uint64_t now_ns) {
    struct pk_sighting *place = sightings;
    for (size_t i = 0; i < count && place->tid != tid; i++)
        if (sightings[i].tid == tid || sightings[i].seen_ns < place->seen_ns)
            place = &sightings[i];
    *place = (struct pk_sighting){tid, now_ns};
}

static bool is_exposed(const struct pk_bystanders *known, pid_t pid) {
    struct pk_proc_stat stat;
    int folder_fd = pk_proc_open(pid);
    bool has_both =
        pk_proc_stat(folder_fd, &stat) && stat.threads > 1 && (stat.children_faults || known->parents[0].tid);
    pk_os_close(folder_fd);
    return has_both && !((pk_status_mask(pid, "SigCgt") | pk_status_mask(pid, "SigIgn")) & CHILD_BIT);
}

static void survey(struct pk_bystanders *known, pid_t pid, uint64_t now_ns) {
    char path[32];
    uint64_t before_ns = pk_os_clock_ns(CLOCK_THREAD_CPUTIME_ID);
    snprintf(path, sizeof path, "/proc/%d/task", pid);
    known->is_exposed = is_exposed(known, pid);
    known->surveys += known->is_exposed;
    DIR *folder = known->is_exposed ? opendir(path) : NULL;
    for (const struct dirent *entry; folder && (entry = readdir(folder));) {
        pid_t tid = (pid_t)strtol(entry->d_name, NULL, 10);
        if (tid && has_children(pid, tid))
            remember(known->parents, PK_COUNT(known->parents), tid, now_ns);
        if (tid && sleeps_lightly(pid, tid))
            remember(known->sleepers, PK_COUNT(known->sleepers), tid, now_ns);
    }
    if (folder)
        closedir(folder);
    uint64_t cost_ns = pk_os_clock_ns(CLOCK_THREAD_CPUTIME_ID) - before_ns;
    bool is_early = known->is_exposed && known->surveys < FIRST_SURVEYS;
    known->next_survey_ns = now_ns + (is_early ? FIRST_PAUSE_NS : cost_ns * PAUSE_PER_COST);
}

enum pk_leave pk_bystanders_ask(struct pk_bystanders *known, pid_t pid, pid_t tid) {
    uint64_t now_ns = pk_os_clock_ns(CLOCK_MONOTONIC);
    if (has_children(pid, tid)) {
        known->next_survey_ns = known->parents[0].tid ? known->next_survey_ns : 0;
        remember(known->parents, PK_COUNT(known->parents), tid, now_ns);
    }
    if (now_ns >= known->next_survey_ns)
        survey(known, pid, now_ns);
    if (!known->is_exposed)
        return PK_LEAVE_GIVEN;
    bool is_parent = false, has_bystander = false;
    for (size_t i = 0; i < PK_COUNT(known->parents); i++)
        is_parent |= known->parents[i].tid == tid && now_ns - known->parents[i].seen_ns < PARENTHOOD_NS;
    for (size_t i = 0; i < PK_COUNT(known->sleepers); i++)
        has_bystander |= known->sleepers[i].tid && known->sleepers[i].tid != tid;
    if (is_parent && has_bystander)
        return PK_LEAVE_DENIED;
    return known->surveys >= FIRST_SURVEYS || (known->parents[0].tid && has_bystander) ? PK_LEAVE_GIVEN
                                                                                       : PK_LEAVE_NOT_YET;
}
