/* One function, what calls it and what it calls. A stack counts once in each. */
#ifndef PK_REPORT_STACKS_CALLERS_H
#define PK_REPORT_STACKS_CALLERS_H

#include "report/stacks/versus.h"

/* The rows of row_items. A neighbour's is its `id`. */
enum { PK_CALLERS_CUM, PK_CALLERS_SELF };

struct pk_neighbour {
    const char *name;
    uint32_t id;
    pk_weight weight;
    struct pk_base_figures base; /* its weight there is `cum` */
};

struct pk_neighbours {
    PK_VEC(struct pk_neighbour) rows; /* heaviest first; with a base, by the size of the change */
    size_t shown;
};

struct pk_callers {
    const struct pk_selection *selection;
    struct pk_strtab names;
    const char *name;
    pk_weight self, cum;
    struct pk_base_figures base;
    enum pk_node_change self_change;
    struct pk_neighbours callers, callees;
};

/* `function` is as for pk_find_name, among the names of the selection's group of frames. A group of labels splits the
 * neighbours. `limit` 0 shows all. On failure too, release `out` with pk_callers_fini. */
PK_MUST_USE bool pk_callers_build(struct pk_sides sides, const char *function, uint64_t limit, struct pk_callers *out,
                                  struct pk_error *err);
void pk_callers_fini(struct pk_callers *callers);

#endif
