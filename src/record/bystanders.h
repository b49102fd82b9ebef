/* Tells whether stopping one thread could disturb another. The kernel discards a SIGCHLD that nothing handles, unless
 * the child's parent thread is traced. While that one is stopped, it wakes any other thread for the signal, and a call
 * such as `epoll_wait` then fails with EINTR. So a parent is spared if another thread is known to make such calls. */
#ifndef PK_RECORD_BYSTANDERS_H
#define PK_RECORD_BYSTANDERS_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct pk_sighting {
    pid_t tid;
    uint64_t seen_ns;
};

/* Of one process. A zeroed one knows nothing yet. */
struct pk_bystanders {
    struct pk_sighting parents[16], sleepers[2];
    bool is_exposed; /* it has threads and children, and no handler */
    unsigned surveys;
    uint64_t next_survey_ns;
};

enum pk_leave {
    PK_LEAVE_GIVEN,
    PK_LEAVE_NOT_YET, /* it takes some looks to find a parent that has no child right now */
    PK_LEAVE_DENIED,
};

enum pk_leave pk_bystanders_ask(struct pk_bystanders *known, pid_t pid, pid_t tid);

#endif
