/* What the sampler keeps for each thread. A record is made on first use, also in a signal handler, and passes to a
 * later thread when its own ends, stream and all, so short threads cost no new memory or disk. */
#ifndef PK_SAMPLER_THREAD_H
#define PK_SAMPLER_THREAD_H

#include "sampler/clock.h"
#include "sampler/session.h"
#include "sampler/ticks/signal_stack.h"
#include "sampler/workspace.h"

enum { PK_NAME_BYTES = 16, PK_MAX_LABELS = 16, PK_ENTRY_DEPTH = 4 };
enum pk_holder { PK_HELD_BY_NONE, PK_HELD_BY_OWNER, PK_HELD_BY_STOPPER };

/* What the runtime has said about a thread. */
struct pk_runtime {
    _Atomic bool known;
    _Atomic int state;
    _Atomic size_t depth; /* may pass `capacity` if memory ran out */
    size_t capacity;
    struct profkit_frame *shadow;
    profkit_stack_callback *callback;
    void *callback_context;
    bool context_changed; /* the members below, since they were last written */
    uint64_t green_id;
    char green_name[64];
    size_t label_count;
};

/* How the lookout saw a thread last. Only the lookout uses it. */
struct pk_sighting {
    pid_t tid;
    uint32_t stack, still_looks, flags;
    enum pkp_wait kind;
    uint64_t time_ns, cpu_ns;
};

struct pk_thread {
    struct pk_thread *next;
    _Atomic pid_t tid;  /* 0 while the record is spare */
    _Atomic int holder; /* enum pk_holder. Guards the stream and whatever a signal handler must not see half done */

    struct pk_stream stream;
    struct pk_quick_clock clock; /* for exact mode */
    bool introduced;             /* the stream has a THREAD record for this thread */
    char name[PK_NAME_BYTES];
    uint64_t name_due_ns, name_period_ns;

    /* The last sampled block, and the countdown just after it, to recognise temporaries. */
    uint64_t last_block, last_bytes_left;
    struct pk_known_origin {
        const void *pool;
        uint32_t source, id;
    } last_origins[2]; /* an interpreter's pool has the second, since it takes turns with `malloc` */

    _Atomic bool has_pending;
    _Atomic uint64_t pending[PKP_TIMERS][PKP_STATES]; /* ticks not yet written; see ticks.c */
    _Atomic uint64_t own_pending;                     /* and those that fell in the sampler */
    int timer;                                        /* 1 + the kernel's id, or 0 */
    _Atomic uint64_t cpu_due_ns;                      /* on the thread's clock */
    _Atomic uint64_t waited_ns[PKP_WAITS];            /* seen by the lookout, and waiting for a safepoint */
    _Atomic int waited_state;
    struct profkit_fast_ *fast; /* its profkit_thread_ */
    struct pk_sighting sighting;
    uint32_t last_cpu_stack;
    uint32_t entry_depth;
    uint64_t entry_frames[PK_ENTRY_DEPTH]; /* the stack on which the thread began */

    struct pk_runtime runtime;
    struct {
        char key[64], value[192];
    } labels[PK_MAX_LABELS];

    struct pk_workspace *workspace; /* the last one that it had */
    struct pk_stack_space *space;   /* in that, while it has it: at least from pk_thread_enter to pk_thread_leave */
    struct pk_signal_stack signal_stack;
};

struct pk_thread_locals {
    struct pk_thread *record;
    uint64_t random;
    uint32_t nested;    /* allocations are not counted while this is above 0 */
    uint32_t callbacks; /* consumers that this thread is inside */
    bool attaching;
    bool has_large_stack; /* larger than one that could be lent to it */
    /* It is ending the process while other threads run. It leaves its CPU clocks to `record`, since to read one is to
     * offer the core to another thread. */
    bool must_hurry;
    bool ended; /* its destructor has run, so it borrows a record for each event */
};

extern PK_THREAD_LOCAL struct pk_thread_locals pk_self;

int pk_threads_init(void);
void pk_threads_reset(void); /* in a forked child */
void pk_threads_each(void (*visit)(struct pk_thread *thread, void *context), void *context);

struct pk_thread *pk_thread_attach(void);

/* The calling thread's record. NULL if it has ended or memory has run out. pk_session_init must have succeeded. */
static inline struct pk_thread *pk_thread_get(void) {
    return PK_LIKELY(pk_self.record) ? pk_self.record : pk_self.ended ? NULL : pk_thread_attach();
}

/* Holds the calling thread's record and keeps the session open until pk_thread_leave, which accepts NULL. Returns
 * NULL if the session is off or the thread is inside the sampler already. */
struct pk_thread *pk_thread_enter(void);
void pk_thread_leave(struct pk_thread *thread);

/* Sets the time of the records that follow. False once the recording has ended, by its duration or a failure. */
bool pk_thread_set_time(struct pk_thread *thread);

/* The same, and says whose they are. */
bool pk_thread_stamp(struct pk_thread *thread);

/* Stamps, and writes whatever the next sample needs about its thread. False also while the recording is paused. */
bool pk_thread_begin_sample(struct pk_thread *thread);

/* Says in `stream` that the next records are about another thread, which should be blocked. */
void pk_thread_speak_for(struct pk_stream *stream, const struct pk_thread *thread, pid_t tid);

/* Holds the calling thread's record whether or not the session is on. False if it holds it already. */
bool pk_thread_hold(struct pk_thread *thread);
void pk_thread_unhold(struct pk_thread *thread);

/* Waits for another thread to leave, and keeps it out until pk_thread_unhold. */
void pk_thread_seize(struct pk_thread *thread);

void pk_thread_close_stream(struct pk_thread *thread);

enum profkit_state pk_thread_state(struct pk_thread *thread);

/* The runtime's stack, less `skip` frames, if it has one, else the native stack from `site`. The runtime's callback
 * is not asked from a signal handler. */
struct pk_stack pk_thread_stack(struct pk_thread *thread, const struct pk_site *site, size_t skip);

/* That stack's id in the thread's stream, for a site that was not interrupted. */
uint32_t pk_thread_stack_id(struct pk_thread *thread, const struct pk_site *site);

uint64_t pk_thread_random(void);

#endif
