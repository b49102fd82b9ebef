/* libc starts the threads of SIGEV_THREAD by itself, with every signal blocked. Their functions are replaced by ones
 * that give the thread its timer first. The value stays the host's, so nothing has to be freed. */
#include <aio.h>
#include <mqueue.h>
#include <netdb.h>

#include "sampler/preload/preload.h"
#include "sampler/ticks/ticks.h"

typedef void callback(union sigval value);

#define EIGHT(X, n) X(n##0) X(n##1) X(n##2) X(n##3) X(n##4) X(n##5) X(n##6) X(n##7)
#define EACH_SLOT(X) EIGHT(X, 00) EIGHT(X, 01) EIGHT(X, 02) EIGHT(X, 03) /* in octal */

static callback *_Atomic functions[32];

#define DEFINE_STAND_IN(slot)                                                                                          \
    static void stand_in_##slot(union sigval value) {                                                                  \
        pk_preload_begin_thread((uintptr_t)pk_peek(&functions[slot]), PK_CALL_SITE());                                 \
        pk_peek (&functions[slot])(value);                                                                             \
    }
EACH_SLOT(DEFINE_STAND_IN)

#define NAME_STAND_IN(slot) stand_in_##slot,
static callback *const stand_ins[] = {EACH_SLOT(NAME_STAND_IN)};

/* `event`, or `copy` filled in its place. */
static struct sigevent *timed(const struct sigevent *event, struct sigevent *copy) {
    bool wanted = event && event->sigev_notify == SIGEV_THREAD && pk_preload_ready() && pk_ticks_installed();
    for (size_t slot = 0; wanted && slot < sizeof stand_ins / sizeof *stand_ins; slot++) {
        callback *held = NULL;
        if (event->sigev_notify_function == stand_ins[slot])
            break;
        if (atomic_compare_exchange_strong(&functions[slot], &held, event->sigev_notify_function) ||
            held == event->sigev_notify_function) {
            *copy = *event;
            copy->sigev_notify_function = stand_ins[slot];
            return copy;
        }
    }
    return (struct sigevent *)event;
}

PK_EXPORT int timer_create(clockid_t clock_id, struct sigevent *evp, timer_t *timerid) {
    struct sigevent copy;
    return PK_NEXT_AT(timer_create, "GLIBC_2.34")(clock_id, timed(evp, &copy), timerid);
}

PK_EXPORT int mq_notify(mqd_t mqdes, const struct sigevent *notification) {
    struct sigevent copy;
    return PK_NEXT(mq_notify)(mqdes, timed(notification, &copy));
}

/* libc reads a request's function only when it is done, and from the host's own structure. */
static struct aiocb *timed_request(struct aiocb *request) {
    struct sigevent copy;
    if (request && timed(&request->aio_sigevent, &copy) == &copy)
        request->aio_sigevent.sigev_notify_function = copy.sigev_notify_function;
    return request;
}

PK_EXPORT int aio_read(struct aiocb *aiocbp) {
    return PK_NEXT(aio_read)(timed_request(aiocbp));
}

PK_EXPORT int aio_write(struct aiocb *aiocbp) {
    return PK_NEXT(aio_write)(timed_request(aiocbp));
}

PK_EXPORT int aio_fsync(int operation, struct aiocb *aiocbp) {
    return PK_NEXT(aio_fsync)(operation, timed_request(aiocbp));
}

PK_EXPORT int lio_listio(int mode, struct aiocb *const list[], int nent, struct sigevent *sig) {
    struct sigevent copy;
    for (int i = 0; i < nent; i++)
        timed_request(list[i]);
    return PK_NEXT_AT(lio_listio, "GLIBC_2.34")(mode, list, nent, mode == LIO_NOWAIT ? timed(sig, &copy) : sig);
}

PK_EXPORT int getaddrinfo_a(int mode, struct gaicb *list[], int ent, struct sigevent *sig) {
    struct sigevent copy;
    return PK_NEXT(getaddrinfo_a)(mode, list, ent, mode == GAI_NOWAIT ? timed(sig, &copy) : sig);
}

/* What those are called with _FILE_OFFSET_BITS=64, which changes no structure on a 64-bit machine. */
#define ALIAS_64(name)                                                                                                 \
    PK_EXPORT __typeof__(name) pk_##name##64 __asm__(#name "64") __attribute__((alias(#name), nothrow, leaf))
ALIAS_64(aio_read);
ALIAS_64(aio_write);
ALIAS_64(aio_fsync);
ALIAS_64(lio_listio);
