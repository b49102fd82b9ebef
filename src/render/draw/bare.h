/* A function's name without its return type, parameters, template arguments and place: "vector::push_back". */
#ifndef PK_RENDER_DRAW_BARE_H
#define PK_RENDER_DRAW_BARE_H

#include "base/io/out.h"

enum { PK_BARE_STARTS = 3 };

struct pk_bare_name {
    const char *text;
    /* Where it could begin if its outer scopes were left out, the innermost last; 0 for none. A closure or an operator
     * says little without its scope, so no start is at one. */
    size_t starts[PK_BARE_STARTS];
};

/* `name` has no folders. Replaces the content of the memory output `scratch`, in which the result lies. */
struct pk_bare_name pk_bare_name_of(struct pk_out *scratch, const char *name);

#endif
