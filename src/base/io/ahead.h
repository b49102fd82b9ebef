/* Produces a stream on a second thread, a few blocks ahead of its one reader. */
#ifndef PK_BASE_IO_AHEAD_H
#define PK_BASE_IO_AHEAD_H

#include "base/error.h"

#include <stddef.h>

/* Small enough that a block is still in the cache when it is parsed. */
enum { PK_BLOCK_BYTES = 128 * 1024 };

/* Writes up to PK_BLOCK_BYTES, and none only at the end. It must not block for long. */
typedef bool pk_produce_fn(void *context, char *block, size_t *length, struct pk_error *err);

struct pk_ahead;

/* NULL if there is no memory or no thread for it: call `produce` directly then. */
struct pk_ahead *pk_ahead_start(pk_produce_fn *produce, void *context);
/* What the next call of `produce` gave. The end and a failure repeat. */
PK_MUST_USE bool pk_ahead_next(struct pk_ahead *ahead, char *block, size_t *length, struct pk_error *err);
void pk_ahead_stop(struct pk_ahead *ahead);

#endif
