#include "record/attach/attach.h"

#include "record/proc.h"
#include "record/refusal.h"

#include <poll.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

static const int endings[] = {SIGINT, SIGTERM, SIGHUP};
static struct sigaction usual_actions[PK_COUNT(endings)];
static volatile sig_atomic_t is_interrupted;
static int exit_fd = -1;

static void interrupt(int signo) {
    (void)signo;
    is_interrupted = true;
}

/* A shell starts background jobs with SIGINT ignored, and scripts still end them with it. `nohup` is respected. */
static void catch_endings(void) {
    for (size_t i = 0; i < PK_COUNT(endings); i++)
        if (sigaction(endings[i], NULL, &usual_actions[i]) == 0 &&
            (endings[i] != SIGHUP || usual_actions[i].sa_handler != SIG_IGN))
            sigaction(endings[i], &(struct sigaction){.sa_handler = interrupt, .sa_flags = SA_RESTART}, NULL);
}

static void release(void) {
    for (size_t i = 0; i < PK_COUNT(endings); i++)
        sigaction(endings[i], &usual_actions[i], NULL);
    pk_os_close(exit_fd);
}

static void read_name(struct pk_attachment *attachment, pid_t pid) {
    struct pk_proc_stat stat = {.name = "process"};
    int folder_fd = pk_proc_open(pid);
    pk_proc_stat(folder_fd, &stat);
    pk_os_close(folder_fd);
    memcpy(attachment->name, stat.name, sizeof attachment->name);
}

bool pk_attachment_start(struct pk_attachment *attachment, pid_t pid, const char *path,
                         const struct pkp_header *settings, const char *library, struct pk_error *err) {
    struct pk_recording *recording = &attachment->recording;
    *attachment = (struct pk_attachment){.recording = {.path = path, .program = attachment->name, .pid = pid}};
    if (!pk_refusal_check_process(pid, err) || (settings->heap_interval && !pk_guard_check(pid, err)))
        return false;
    read_name(attachment, pid);
    struct rlimit files; /* there are events for each thread on each CPU */
    getrlimit(RLIMIT_NOFILE, &files);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
    catch_endings();
    exit_fd = (int)syscall(SYS_pidfd_open, pid, 0);
    bool ok = (exit_fd >= 0 || pk_fail_errno(err, "cannot watch process %d", pid)) &&
              pk_recording_create(recording, settings, err);
    if (ok && pk_monitor_start(&recording->monitor, &recording->file, pid, false, err) &&
        (!settings->heap_interval || pk_guard_start(&attachment->guard, pid, &recording->file, library, err)))
        return true;
    if (ok)
        pk_recording_abandon(recording);
    release();
    return false;
}

static bool is_over(void *context) {
    struct pk_attachment *attachment = context;
    attachment->has_ended = poll(&(struct pollfd){.fd = exit_fd, .events = POLLIN}, 1, 0) > 0;
    return is_interrupted || attachment->has_ended || !pk_monitor_is_running(&attachment->recording.monitor);
}

bool pk_attachment_wait(struct pk_attachment *attachment, struct pk_error *err) {
    struct pk_recording *recording = &attachment->recording;
    struct pkp_header *header = recording->file.header;
    pk_monitors_run(is_over, attachment);
    pk_monitor_stop(&recording->monitor);
    uint64_t finish_ns = pk_monitor_now_ns(&recording->monitor);
    bool ok = pk_guard_end(&attachment->guard, err);
    header->finish_ns = finish_ns;
    pk_recording_close(recording);
    release();
    return ok;
}
