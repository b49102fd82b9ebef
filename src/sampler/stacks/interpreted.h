/* The stacks of a process that has an interpreter: native frames, with the interpreted calls between them. Safe in a
 * signal handler. */
#ifndef PK_SAMPLER_STACKS_INTERPRETED_H
#define PK_SAMPLER_STACKS_INTERPRETED_H

#include <link.h>

#include "interpreter/interpreter.h"
#include "sampler/stacks/stack.h"

/* NULL until pk_interpreted_adopt has found one. A process has one at most. */
extern const struct pk_interpreter *_Atomic pk_process_interpreter;

/* Takes the module as the process's interpreter, if it is one and there is none. True if it did, and can read it. One
 * that `came_late` may be unloaded again. */
bool pk_interpreted_adopt(const struct link_map *module, bool came_late);

/* Has the recording say that this is missing, once for each image. 0 is nothing. */
void pk_interpreted_lack(enum pkp_unread unread);

/* Whether there is an interpreter that has begun to shut down. */
bool pk_interpreted_is_ending(void);

/* The exports of a module of this process. */
struct pk_exports pk_own_exports(const struct link_map *module);

/* As pk_stack_of_site, but the result holds only for `stream`, whose time must have been set. */
struct pk_stack pk_interpreted_stack(struct pk_stack_space *space, struct pk_stream *stream, const struct pk_site *site,
                                     size_t max_depth);

/* The same for another thread, which is blocked at `site`. The process need not have an interpreter. */
struct pk_stack pk_interpreted_stack_of(struct pk_stack_space *space, struct pk_stream *stream, pid_t tid,
                                        const struct pk_site *site, size_t max_depth);

/* As pk_stack_id_of_site. */
uint32_t pk_interpreted_stack_id(struct pk_stack_space *space, struct pk_stream *stream, const struct pk_site *site,
                                 size_t max_depth);

/* Promises a call of pk_interpreted_forget for every code that the interpreter frees. Until then a code's address says
 * nothing, and its names are read for each stack. */
void pk_interpreted_remember_codes(bool promised);
void pk_interpreted_forget(const void *code);

#endif
