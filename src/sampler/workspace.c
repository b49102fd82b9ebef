#include "sampler/workspace.h"

enum { MAX_KEPT = 16 };

static struct pk_workspace *_Atomic all; /* only ever grows */
static _Atomic unsigned count;

static bool try_take(struct pk_workspace *workspace, const void *user) {
    const void *nobody = NULL;
    return workspace && !pk_peek(&workspace->user) && atomic_compare_exchange_strong(&workspace->user, &nobody, user);
}

static struct pk_workspace *take_any(const void *user) {
    struct pk_workspace *workspace = all;
    while (workspace && !try_take(workspace, user))
        workspace = workspace->next;
    if (workspace || !(workspace = pk_os_map(sizeof *workspace)))
        return workspace;
    workspace->user = user;
    workspace->kept = count++ < MAX_KEPT;
    workspace->next = all;
    while (!atomic_compare_exchange_weak(&all, &workspace->next, workspace))
        continue;
    return workspace;
}

struct pk_workspace *pk_workspace_borrow(const void *user, struct pk_workspace *last) {
    struct pk_workspace *workspace = try_take(last, user) ? last : take_any(user);
    if (workspace && (workspace != last || workspace->last_user != user)) {
        workspace->last_user = user;
        workspace->space.previous_depth = 0;
    }
    return workspace;
}

void pk_workspaces_reset(const void *user) {
    struct pk_workspace *own = NULL;
    for (struct pk_workspace *workspace = all, *next; workspace; workspace = next) {
        next = workspace->next;
        if (user && workspace->user == user)
            own = workspace;
        else
            pk_os_unmap(workspace, sizeof *workspace);
    }
    if (own)
        own->next = NULL;
    all = own;
    count = own != NULL;
}
