/* Copying runs from one store to another. A run keeps its identity in every copy, under any name. */
#ifndef PK_DB_COPY_H
#define PK_DB_COPY_H

#include "db/store.h"

struct pk_copy {
    struct pk_store *from, *to;
    int64_t source;
    int64_t target; /* the copy that `to` has, or 0 */
    bool is_behind; /* the source has been appended to since that was made */
};

/* Sets `target` and `is_behind`. Two copies that were each appended to are different runs. */
PK_MUST_USE bool pk_copy_find(struct pk_copy *copy, struct pk_error *err);
/* Copies the run whole, and sets `target`. A copy that is behind keeps its place, its name and its own tags. Otherwise
 * the run gets `name`, and takes the place of `target` if that is set. */
PK_MUST_USE bool pk_copy_make(struct pk_copy *copy, const char *name, struct pk_error *err);

#endif
