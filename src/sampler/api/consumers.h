/* Those in the process who hear of samples between profkit_start and profkit_stop: the tracker, the mark callback and
 * the tally. They have a switch of their own, since under `profkit record` the session outlasts them. */
#ifndef PK_SAMPLER_API_CONSUMERS_H
#define PK_SAMPLER_API_CONSUMERS_H

#include "sampler/thread.h"
#include "sampler/ticks/tally.h"

struct pk_consumers {
    struct profkit_tracker tracker;
    void (*on_mark)(void *context, const char *name);
    void *mark_context;
    struct pk_tally *tally;
    int (*filter)(void *context); /* runs in the signal handler; 0 drops the tick */
    void *filter_context;
};

void pk_consumers_open(const struct pk_consumers *wanted);

/* Returns once no callback is running. */
void pk_consumers_close(void);

/* In a forked child. */
void pk_consumers_reset(bool stay_open);

/* These two are safe in a signal handler. The second needs `thread` held. */
bool pk_consumers_want_tick(void);
void pk_consumers_count(struct pk_thread *thread, const struct pk_stack *stack, enum pkp_clock clock, uint64_t period,
                        enum profkit_state state, uint64_t periods);

void pk_consumers_mark(const char *name);

/* The tracker's view of one block. Counted references: a callback may free the block that it is told about. */
struct pk_tracked;

enum pk_block_event { PK_BLOCK_BORN, PK_BLOCK_PROMOTED, PK_BLOCK_FREED };

/* NULL if no tracker wants the block. */
struct pk_tracked *pk_tracked_new(const struct pk_stack *stack, size_t size, uint64_t samples, uint32_t flags);

/* These accept NULL. */
struct pk_tracked *pk_tracked_ref(struct pk_tracked *tracked);
void pk_tracked_unref(struct pk_tracked *tracked);

/* Runs the callback and drops a reference. The thread must have left the sampler. */
void pk_tracked_tell(struct pk_tracked *tracked, enum pk_block_event event);

#endif
