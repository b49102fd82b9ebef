/* A process of our own for work that must not be left half done, such as holding a thread of another process. It is in
 * a session of its own and blocks all signals, so whatever kills or suspends `record` passes it by. */
#ifndef PK_RECORD_ATTACH_DEPUTY_H
#define PK_RECORD_ATTACH_DEPUTY_H

#include "base/error.h"

#include <sys/types.h>

/* A zeroed one has not been appointed. */
struct pk_deputy {
    pid_t pid;
    int link_fd;
};

/* Forks, so call it while there is one thread. `work` has none of our descriptors. A deputy that is never started ends
 * with us. */
PK_MUST_USE bool pk_deputy_appoint(struct pk_deputy *deputy, const char *name, void (*work)(void *context),
                                   void *context, struct pk_error *err);
/* Lets `work` begin, and waits for its first report. After a failure it is gone. */
PK_MUST_USE bool pk_deputy_start(struct pk_deputy *deputy, struct pk_error *err);
/* Ends its pk_deputy_await_dismissal, and waits for its second report. One that reports a failure may work on. */
PK_MUST_USE bool pk_deputy_dismiss(struct pk_deputy *deputy, struct pk_error *err);

/* For the deputy. `err` is ignored if `ok`. False if nobody is left to hear it. */
bool pk_deputy_report(bool ok, const struct pk_error *err);
/* Returns also when the process that started it has died. */
void pk_deputy_await_dismissal(void);

#endif
