/* The room that taking a sample needs. It is a third of a megabyte of address space, so only the first threads keep
 * one, and the others borrow it for each sample. Lock-free and safe in a signal handler. */
#ifndef PK_SAMPLER_WORKSPACE_H
#define PK_SAMPLER_WORKSPACE_H

#include "sampler/stacks/stack.h"

struct pk_workspace {
    struct pk_workspace *next;
    const void *_Atomic user; /* NULL while it is free */
    const void *last_user;
    bool kept; /* its user never gives it back */
    struct profkit_frame asked_frames[PKP_MAX_DEPTH + 2];
    struct pk_stack_space space;
};

/* `last` is the one that `user` had before, or NULL. If it is not that one, untouched since, it has no previous stack.
 * NULL if memory ran out. */
struct pk_workspace *pk_workspace_borrow(const void *user, struct pk_workspace *last);

static inline void pk_workspace_give_back(struct pk_workspace *workspace) {
    atomic_store_explicit(&workspace->user, NULL, memory_order_release);
}

/* In a forked child, frees those of all other users. */
void pk_workspaces_reset(const void *user);

#endif
