#include "record/memory/bell.h"

#include "sampler/os.h"

#include <errno.h>
#include <limits.h>
#include <linux/futex.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { PROMISE_S = 2, RENEWAL_NS = 500 * 1000 * 1000, STACK_BYTES = 256 * 1024 };

static void promise(struct pk_bell *bell) {
    bell->header->watched_until_ns = pk_os_clock_ns(CLOCK_MONOTONIC) + PROMISE_S * PK_NS_PER_S;
}

static void wake_all(_Atomic uint32_t *futex) {
    syscall(SYS_futex, futex, FUTEX_WAKE, INT_MAX, NULL, NULL, 0);
}

static void *listen_for_rings(void *context) {
    struct pk_bell *bell = context;
    _Atomic uint32_t *asked = &bell->header->looks_asked;
    for (uint32_t heard = 0; !bell->is_closing; promise(bell)) {
        syscall(SYS_futex, asked, FUTEX_WAIT, heard, &(struct timespec){.tv_nsec = RENEWAL_NS}, NULL, 0);
        uint32_t ticket = *asked;
        if (ticket != heard)
            eventfd_write(bell->fd, 1);
        heard = ticket;
    }
    return NULL;
}

bool pk_bell_open(struct pk_bell *bell, struct pkp_header *header, struct pk_error *err) {
    *bell = (struct pk_bell){.header = header, .fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)};
    pthread_attr_t attributes;
    sigset_t all;
    sigfillset(&all);
    if (bell->fd >= 0 && !(errno = pthread_attr_init(&attributes))) {
        pthread_attr_setsigmask_np(&attributes, &all);
        pthread_attr_setstacksize(&attributes, STACK_BYTES);
        int error = pthread_create(&bell->thread, &attributes, listen_for_rings, bell);
        pthread_attr_destroy(&attributes);
        errno = error;
    }
    if (bell->fd >= 0 && !errno) {
        promise(bell);
        return true;
    }
    int error = errno;
    pk_os_close(bell->fd);
    errno = error;
    return pk_fail_errno(err, "cannot watch the program's memory");
}

void pk_bell_close(struct pk_bell *bell) {
    bell->is_closing = true;
    bell->header->looks_asked++;
    wake_all(&bell->header->looks_asked);
    pthread_join(bell->thread, NULL);
    bell->header->watched_until_ns = 0;
    wake_all(&bell->header->looks_done);
    pk_os_close(bell->fd);
}

bool pk_bell_has_rung(struct pk_bell *bell, uint32_t *ticket) {
    eventfd_read(bell->fd, &(eventfd_t){0});
    *ticket = bell->header->looks_asked;
    return *ticket != bell->header->looks_done;
}

void pk_bell_answer(struct pk_bell *bell, uint32_t ticket) {
    bell->header->looks_done = ticket;
    wake_all(&bell->header->looks_done);
}
