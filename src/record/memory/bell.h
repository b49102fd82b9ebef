/* Hears the samplers that ask for a look. They ring a futex in the file's header, which a thread here turns into a
 * descriptor that can be polled. The thread also keeps the header saying that somebody listens. */
#ifndef PK_RECORD_MEMORY_BELL_H
#define PK_RECORD_MEMORY_BELL_H

#include "base/error.h"
#include "sampler/format.h"

#include <pthread.h>

struct pk_bell {
    struct pkp_header *header;
    int fd;
    pthread_t thread;
    _Atomic bool is_closing;
};

/* `bell` must not move until it is closed. Failure leaves nothing to close. */
PK_MUST_USE bool pk_bell_open(struct pk_bell *bell, struct pkp_header *header, struct pk_error *err);
void pk_bell_close(struct pk_bell *bell);

/* Whether anybody waits. After the look, answer them with the ticket. */
bool pk_bell_has_rung(struct pk_bell *bell, uint32_t *ticket);
void pk_bell_answer(struct pk_bell *bell, uint32_t ticket);

#endif
