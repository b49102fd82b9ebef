/* The recording that this process takes part in. There is one at a time. */
#ifndef PK_SAMPLER_SESSION_H
#define PK_SAMPLER_SESSION_H

#include "profkit/profkit.h"
#include "sampler/file/file.h"

struct pk_session {
    _Atomic bool on;
    _Atomic bool safepoints;
    _Atomic bool has_runtime;       /* some thread is a runtime's, which makes the others foreign */
    _Atomic uint64_t heap_interval; /* this and the next are 0 while the session is off */
    _Atomic uint64_t tick_interval;

    /* The rest changes only while the session is off, and is read between pk_thread_enter and pk_thread_leave. */
    bool preloaded; /* the session never closes, and it follows `fork` */
    bool forked;
    uint64_t earlier_cpu_ns; /* what the process had used before the recording began */
    uint32_t serial;         /* tells one session from the next */
    uint32_t image;
    uint32_t joined_image; /* one that `record` has begun, to be used in place of a new one; or 0 */
    pid_t pid;
    bool *unforked; /* on a page that the kernel wipes in a child, even one that ran no fork handlers */
    struct pk_pkp_file file;
};

extern struct pk_session pk_session;

/* As profkit_thread_, for an interpreter's allocator while the process has one thread: it is quicker to reach. */
extern struct profkit_fast_ pk_sole_thread;

/* Prepares the process, once. Returns 0 or an errno value. */
int pk_session_init(void);

/* Turns the session on, given that its `file` is open. `image_flags` are enum pkp_image_flags. */
void pk_session_open(uint32_t image_flags);
/* Comes first in each stream. The opening thread's gets the IMAGE record, even if a tick is what opens it. */
struct pk_thread;
void pk_session_begin_stream(struct pk_thread *thread);

/* Turns it off, waits for the threads that are inside it, and closes the file. Returns the header's `failure`. */
int pk_session_close(void);

/* Makes each thread draw its countdowns again, after an interval has changed. */
void pk_session_new_epoch(void);

/* As the kernel counts it, or 0. */
uint64_t pk_session_resident_bytes(void);

/* Records the resident size if that is due, and `record` does not. */
struct pk_thread;
void pk_session_sample_rss(struct pk_thread *thread);

#endif
