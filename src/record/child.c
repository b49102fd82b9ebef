#include "record/child.h"

#include "base/text.h"
#include "record/program.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <sys/xattr.h>
#include <unistd.h>

enum { MAX_CHILDREN = 8 };

static const int relayed[] = {SIGINT, SIGQUIT, SIGTERM, SIGHUP, SIGUSR1, SIGUSR2};

static struct sigaction usual_actions[PK_COUNT(relayed)], usual_child_action;
static struct rlimit usual_file_limit;
static volatile pid_t children[MAX_CHILDREN];
static size_t child_count;
static volatile sig_atomic_t interruption;

static void relay(int signo, siginfo_t *info, void *context) {
    (void)context;
    int saved_errno = errno;
    if (signo == SIGINT || signo == SIGQUIT || signo == SIGTERM)
        interruption = signo;
    /* What a terminal sends has reached the whole process group already. */
    for (size_t i = 0; i < MAX_CHILDREN && info->si_code != SI_KERNEL; i++)
        if (children[i] && children[i] != info->si_pid)
            kill(children[i], signo);
    errno = saved_errno;
}

static void begin_relaying(void) {
    const struct sigaction action = {.sa_sigaction = relay, .sa_flags = SA_SIGINFO | SA_RESTART};
    for (size_t i = 0; i < PK_COUNT(relayed); i++)
        if (sigaction(relayed[i], NULL, &usual_actions[i]) == 0 && usual_actions[i].sa_handler != SIG_IGN)
            sigaction(relayed[i], &action, NULL);
    /* If it is ignored, children leave no status. */
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &usual_child_action);
    /* Watching takes some descriptors for each process and thread. */
    getrlimit(RLIMIT_NOFILE, &usual_file_limit);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){usual_file_limit.rlim_max, usual_file_limit.rlim_max});
}

static void end_relaying(void) {
    for (size_t i = 0; i < PK_COUNT(relayed); i++)
        sigaction(relayed[i], &usual_actions[i], NULL);
    sigaction(SIGCHLD, &usual_child_action, NULL);
    setrlimit(RLIMIT_NOFILE, &usual_file_limit);
}

static void replace_child(pid_t old, pid_t new) {
    for (size_t i = 0; i < MAX_CHILDREN; i++) {
        if (children[i] == old) {
            children[i] = new;
            return;
        }
    }
}

/* As execvp would find it. */
static bool find_program(const char *program, char path[PATH_MAX]) {
    const char *search = getenv("PATH");
    struct pk_text rest = pk_text_of(search ? search : "/bin:/usr/bin"), folder;
    struct stat status;
    snprintf(path, PATH_MAX, "%s", program);
    if (strchr(program, '/'))
        return access(path, X_OK) == 0;
    if (pk_text_ends(rest, ":") && access(path, X_OK) == 0)
        return true;
    while (pk_text_split(&rest, ':', &folder)) {
        snprintf(path, PATH_MAX, "%.*s%s%s", (int)folder.length, folder.at, folder.length ? "/" : "", program);
        if (access(path, X_OK) == 0 && stat(path, &status) == 0 && S_ISREG(status.st_mode))
            return true;
    }
    errno = ENOENT;
    return false;
}

bool pk_child_check(const char *program, struct pk_error *err) {
    char path[PATH_MAX];
    return find_program(program, path) || pk_fail_errno(err, "cannot run %s", program);
}

uint64_t pk_child_obstacle(const char *program) {
    char path[PATH_MAX];
    return find_program(program, path) ? pk_program_obstacle(path) : 0;
}

/* Waits for a byte on `link_fd`, and reports a failure through it. A successful exec closes it. */
static _Noreturn void become(const struct pk_child *child, const sigset_t *mask, int link_fd) {
    char go;
    if (read(link_fd, &go, 1) != 1)
        _exit(126);
    end_relaying();
    sigprocmask(SIG_SETMASK, mask, NULL);
    bool ready = (!child->stdin_fd || dup2(child->stdin_fd, STDIN_FILENO) >= 0) &&
                 (!child->stdout_fd || dup2(child->stdout_fd, STDOUT_FILENO) >= 0);
    for (const char *const *variable = child->variables; ready && *variable; variable++)
        ready = putenv((char *)*variable) == 0;
    if (ready)
        execvp(child->argv[0], (char *const *)child->argv);
    int error = errno;
    _exit(write(link_fd, &error, sizeof error) == sizeof error ? 127 : 126);
}

static bool let_go(const struct pk_child *child, pid_t pid, int link_fd, struct pk_error *err) {
    int error = 0;
    if (!(!child->prepare || child->prepare(pid, child->context, err)))
        return false;
    if (send(link_fd, "", 1, MSG_NOSIGNAL) != 1 || read(link_fd, &error, sizeof error) <= 0)
        return true; /* if it was killed, its status will say so */
    errno = error;
    return pk_fail_errno(err, "cannot run %s", child->argv[0]);
}

bool pk_child_start(const struct pk_child *child, pid_t *pid, struct pk_error *err) {
    int link[2], status;
    if (child_count == MAX_CHILDREN)
        return pk_fail(err, PK_E_LIMIT, "cannot run more than %d commands at once", MAX_CHILDREN);
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, link) != 0)
        return pk_fail_errno(err, "cannot run %s", child->argv[0]);
    sigset_t all, mask;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, &mask);
    if (child_count++ == 0)
        begin_relaying();
    *pid = fork();
    if (*pid == 0) {
        close(link[0]);
        become(child, &mask, link[1]);
    }
    bool ok = *pid > 0 || pk_fail_errno(err, "cannot run %s", child->argv[0]);
    if (ok)
        replace_child(0, *pid);
    else if (--child_count == 0)
        end_relaying();
    sigprocmask(SIG_SETMASK, &mask, NULL);
    close(link[1]);
    ok = ok && let_go(child, *pid, link[0], err);
    close(link[0]);
    struct pk_error later;
    if (!ok && *pid > 0 && (kill(*pid, SIGKILL) != 0 || !pk_child_wait(*pid, &status, &later)))
        return false;
    return ok;
}

bool pk_child_is_running(pid_t pid) {
    siginfo_t info = {0};
    /* A tracer is told of stops as well. */
    return waitid(P_PID, (id_t)pid, &info, WEXITED | WNOHANG | WNOWAIT) == 0 &&
           (info.si_pid == 0 || info.si_code == CLD_TRAPPED);
}

bool pk_child_wait(pid_t pid, int *wait_status, struct pk_error *err) {
    /* It stays a zombie until no signal can be relayed to it, so its pid cannot be another's by then. */
    siginfo_t info;
    while (waitid(P_PID, (id_t)pid, &info, WEXITED | WNOWAIT) != 0 && errno == EINTR)
        continue;
    replace_child(pid, 0);
    bool ok = waitpid(pid, wait_status, 0) == pid || pk_fail_errno(err, "cannot wait for the command");
    if (--child_count == 0)
        end_relaying();
    return ok;
}

int pk_child_interruption(void) {
    return interruption;
}

const char *pk_child_why_no_preload(const char *program) {
    char path[PATH_MAX];
    struct stat status = {0};
    if (find_program(program, path) && stat(path, &status) == 0 &&
        (status.st_mode & (S_ISUID | S_ISGID) || getxattr(path, "security.capability", NULL, 0) > 0))
        return "it is setuid or setgid, or has capabilities, so the loader refuses to preload the sampler";
    return "the sampler never started in it; it may have died first, or its interpreter may be setuid";
}
