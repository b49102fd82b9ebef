#include "record/attach/attach.h"

#include "record/attach/guard.h"
#include "record/proc.h"
#include "record/refusal.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

static const int endings[] = {SIGINT, SIGTERM, SIGHUP};
static struct sigaction usual_actions[PK_COUNT(endings)];
static volatile sig_atomic_t is_interrupted, deputy_pid;

static void interrupt(int signo) {
    int saved_errno = errno;
    (void)signo;
    is_interrupted = true;
    if (deputy_pid)
        kill(deputy_pid, SIGTERM);
    errno = saved_errno;
}

/* A shell starts background jobs with SIGINT ignored, and scripts still end them with it. `nohup` is respected. */
static void catch_endings(void) {
    for (size_t i = 0; i < PK_COUNT(endings); i++)
        if (sigaction(endings[i], NULL, &usual_actions[i]) == 0 &&
            (endings[i] != SIGHUP || usual_actions[i].sa_handler != SIG_IGN))
            sigaction(endings[i], &(struct sigaction){.sa_handler = interrupt, .sa_flags = SA_RESTART}, NULL);
}

static void release_endings(void) {
    deputy_pid = 0;
    for (size_t i = 0; i < PK_COUNT(endings); i++)
        sigaction(endings[i], &usual_actions[i], NULL);
}

static void read_name(struct pk_attachment *attachment, pid_t pid) {
    struct pk_proc_stat stat = {.name = "process"};
    int folder_fd = pk_proc_open(pid);
    pk_proc_stat(folder_fd, &stat);
    pk_os_close(folder_fd);
    memcpy(attachment->name, stat.name, sizeof attachment->name);
}

static bool watch_exit(struct pk_attachment *attachment, struct pk_error *err) {
    pid_t pid = attachment->recording.pid;
    attachment->exit_fd = (int)syscall(SYS_pidfd_open, pid, 0);
    return attachment->exit_fd >= 0 || pk_fail_errno(err, "cannot watch process %d", pid);
}

static bool has_ended(const struct pk_attachment *attachment) {
    return poll(&(struct pollfd){.fd = attachment->exit_fd, .events = POLLIN}, 1, 0) > 0;
}

static bool is_over(void *context) {
    struct pk_attachment *attachment = context;
    return is_interrupted || has_ended(attachment) || !pk_monitor_is_running(&attachment->recording.monitor);
}

static void prepare_deputy(void) {
    struct rlimit files; /* there are events for each thread on each CPU */
    getrlimit(RLIMIT_NOFILE, &files);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
    sigset_t ending;
    sigemptyset(&ending);
    sigaddset(&ending, SIGTERM);
    sigprocmask(SIG_UNBLOCK, &ending, NULL);
    prctl(PR_SET_PDEATHSIG, SIGTERM);
}

static void record_as_deputy(void *context) {
    struct pk_attachment *attachment = context;
    struct pk_recording *recording = &attachment->recording;
    struct pkp_header *header = recording->file.header;
    struct pk_deputy guard = {0};
    struct pk_error err = {0};
    prepare_deputy();
    bool ok = watch_exit(attachment, &err) &&
              (!header->heap_interval ||
               pk_guard_appoint(&guard, recording->pid, &recording->file, attachment->library, &err)) &&
              pk_monitor_start(&recording->monitor, &recording->file, recording->pid, false, &err) &&
              (!guard.pid || pk_deputy_start(&guard, &err));
    if (pk_deputy_report(ok, &err) && ok)
        pk_monitors_run(is_over, attachment);
    pk_monitor_stop(&recording->monitor);
    if (!ok)
        return;
    uint64_t finish_ns = pk_monitor_now_ns(&recording->monitor);
    ok = pk_deputy_dismiss(&guard, &err);
    header->finish_ns = finish_ns;
    pk_deputy_report(ok, &err);
}

bool pk_attachment_start(struct pk_attachment *attachment, pid_t pid, const char *path,
                         const struct pkp_header *settings, const char *library, struct pk_error *err) {
    struct pk_recording *recording = &attachment->recording;
    *attachment = (struct pk_attachment){.recording = {.path = path, .program = attachment->name, .pid = pid},
                                         .library = library};
    if (!pk_refusal_check_process(pid, err) || (settings->heap_interval && !pk_guard_check(pid, err)) ||
        !watch_exit(attachment, err))
        return false;
    read_name(attachment, pid);
    catch_endings();
    bool is_created = pk_recording_create(recording, settings, err);
    if (is_created && pk_deputy_appoint(&attachment->deputy, "pk-recorder", record_as_deputy, attachment, err) &&
        pk_deputy_start(&attachment->deputy, err)) {
        deputy_pid = attachment->deputy.pid;
        if (is_interrupted)
            interrupt(SIGTERM);
        return true;
    }
    if (is_created)
        pk_recording_abandon(recording);
    release_endings();
    close(attachment->exit_fd);
    return false;
}

bool pk_attachment_wait(struct pk_attachment *attachment, struct pk_error *err) {
    bool ok = pk_deputy_dismiss(&attachment->deputy, err);
    release_endings();
    attachment->has_ended = has_ended(attachment);
    close(attachment->exit_fd);
    pk_recording_close(&attachment->recording);
    return ok;
}
