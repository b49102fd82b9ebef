#include "sampler/attach/attach.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sys/file.h>

#include "sampler/attach/hooks.h"
#include "sampler/attach/interpreters.h"
#include "sampler/heap/addresses.h"
#include "sampler/heap/live.h"
#include "sampler/session.h"

/* Changing the hooks takes the loader's lock, which a child that was forked meanwhile would never get. */
static pk_lock changing;

static void before_fork(void) {
    pk_lock_acquire(&changing);
}

static void after_fork(void) {
    pk_lock_release(&changing);
}

__attribute__((constructor)) static void on_load(void) {
    pthread_atfork(before_fork, after_fork, after_fork);
}

/* A forked child has the hooks and no session. */
static void end(void) {
    pk_interpreters_clear();
    pk_hooks_clear();
    if (pk_session.on)
        pk_session_close();
    pk_addresses_clear();
    pk_live_suspect_all(false);
}

static int begin(const char *path, int fd) {
    if (pk_session.on && flock(pk_os_kept_fd(&pk_session.file.kept), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
        return EBUSY;
    end();
    int error = pk_session_init();
    if (error)
        return error;
    int own_fd = fcntl(fd, F_DUPFD_CLOEXEC, 0);
    error = own_fd < 0 ? errno : pk_pkp_file_adopt(&pk_session.file, path, own_fd);
    if (error)
        return error;
    pk_session.joined_image = 1;
    pk_session_open(0);
    pk_interpreters_set();
    pk_hooks_set();
    return 0;
}

/* These two do not wait for a fork, whose other handlers may be waiting for a lock that this thread holds. */
PK_EXPORT int profkit_attach_begin(const char *path, int fd) {
    if (atomic_exchange(&changing, true))
        return EAGAIN;
    int error = begin(path, fd);
    pk_lock_release(&changing);
    return error;
}

PK_EXPORT int profkit_attach_end(void) {
    if (atomic_exchange(&changing, true))
        return EAGAIN;
    end();
    pk_lock_release(&changing);
    return 0;
}
