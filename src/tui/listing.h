/* The views that are lists: the table, the trees, callers and callees, and source. Each report becomes the same lines.
 */
#ifndef PK_TUI_LISTING_H
#define PK_TUI_LISTING_H

#include "tui/answers.h"
#include "tui/dialog.h"

struct pk_listed {
    const char *name; /* of the row that keys act on, or NULL */
    const char *text; /* shown in place of the name, or NULL */
    pk_weight self, cum, base_self, base_cum;
    bool has_self, has_cum;
    enum pk_look look;
    char mark; /* in front of the name, or 0 */
    uint32_t depth, node;
};

/* A zeroed listing is empty. Its lines may point into the answers that they came from. */
struct pk_tui_list {
    PK_VEC(struct pk_listed) lines;
    const char *heading; /* over the names */
    bool has_base;
    bool is_wide; /* its texts need the room of the shares */
    size_t start; /* where the cursor belongs at first */
    struct pk_arena texts;
    struct pk_notes notes;
};

/* Each fills an empty listing. On failure too, release it. */
PK_MUST_USE bool pk_list_table(struct pk_tui_list *listing, const struct pk_answers *answers, bool by_cum,
                               struct pk_error *err);
PK_MUST_USE bool pk_list_tree(struct pk_tui_list *listing, struct pk_tui_tree *tree, bool inverted,
                              struct pk_error *err);
PK_MUST_USE bool pk_list_callers(struct pk_tui_list *listing, const struct pk_answers *answers, const char *function,
                                 struct pk_error *err);
PK_MUST_USE bool pk_list_source(struct pk_tui_list *listing, struct pk_answers *answers, const char *function,
                                const pk_string_list *folders, struct pk_error *err);
/* Leaves it empty. */
void pk_tui_list_fini(struct pk_tui_list *listing);

/* The row above `area` gets the columns' names. */
void pk_tui_list_draw(const struct pk_tui_list *listing, const struct pk_selection *selection, struct pk_scroll *scroll,
                      struct pk_area area);

#endif
