#include "record/attach/deputy.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum { LINK_FD = STDIN_FILENO };

/* Whoever reads the output of `record` must not have to wait for a deputy too. */
static void withdraw(const char *name, int link_fd) {
    setsid();
    prctl(PR_SET_NAME, name);
    dup2(link_fd, LINK_FD);
    close_range(LINK_FD + 1, ~0U, 0);
    dup2(open("/dev/null", O_WRONLY | O_CLOEXEC), STDERR_FILENO);
}

static bool hear(const struct pk_deputy *deputy, struct pk_error *err) {
    if (recv(deputy->link_fd, err, sizeof *err, MSG_WAITALL) != sizeof *err)
        return pk_fail(err, PK_E_IO, "profkit's own process %d has been killed", deputy->pid);
    return err->code == PK_OK;
}

static void part(struct pk_deputy *deputy, bool waits) {
    close(deputy->link_fd);
    if (deputy->pid > 0)
        waitpid(deputy->pid, NULL, waits ? 0 : WNOHANG);
    deputy->pid = 0;
}

bool pk_deputy_appoint(struct pk_deputy *deputy, const char *name, void (*work)(void *context), void *context,
                       struct pk_error *err) {
    int link[2];
    sigset_t all, usual;
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, link) != 0)
        return pk_fail_errno(err, "cannot start a process");
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, &usual);
    *deputy = (struct pk_deputy){fork(), link[0]};
    if (deputy->pid == 0) {
        withdraw(name, link[1]);
        char go;
        if (read(LINK_FD, &go, 1) == 1)
            work(context);
        _exit(0);
    }
    bool ok = deputy->pid > 0 || pk_fail_errno(err, "cannot start a process");
    sigprocmask(SIG_SETMASK, &usual, NULL);
    close(link[1]);
    if (!ok)
        part(deputy, false);
    return ok;
}

bool pk_deputy_start(struct pk_deputy *deputy, struct pk_error *err) {
    send(deputy->link_fd, "", 1, MSG_NOSIGNAL);
    if (hear(deputy, err))
        return true;
    part(deputy, true);
    return false;
}

bool pk_deputy_dismiss(struct pk_deputy *deputy, struct pk_error *err) {
    if (!deputy->pid)
        return true;
    shutdown(deputy->link_fd, SHUT_WR);
    bool ok = hear(deputy, err);
    part(deputy, ok);
    return ok;
}

bool pk_deputy_report(bool ok, const struct pk_error *err) {
    static const struct pk_error none;
    return send(LINK_FD, ok ? &none : err, sizeof *err, MSG_NOSIGNAL) == sizeof *err;
}

void pk_deputy_await_dismissal(void) {
    for (char byte; read(LINK_FD, &byte, 1) > 0;)
        continue;
}
