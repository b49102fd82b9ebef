/* What the terminal browser shows, and the way back. */
#ifndef PK_TUI_BROWSER_H
#define PK_TUI_BROWSER_H

#include "tui/icicle.h"
#include "tui/listing.h"
#include "tui/strip.h"

/* In the order of their keys. */
enum pk_pane {
    PK_PANE_TABLE,
    PK_PANE_TREE,
    PK_PANE_INVERTED,
    PK_PANE_ICICLE,
    PK_PANE_CALLERS,
    PK_PANE_SOURCE,
    PK_PANES
};

/* One step of the history. What it points to is in the browser's arena, or outlives the browser. */
struct pk_tui_view {
    enum pk_pane pane;
    const struct pk_query *query;
    const char *function; /* what callers and source are about, and what other panes open on; or NULL */
    bool by_cum;
    bool is_placed; /* whether the rest is set */
    struct pk_scroll scroll;
    uint32_t node, root; /* of the pane's tree: under the cursor, and what the icicle has at full width */
};

/* Zero it, set `runs` and `folders`, and visit a view. */
struct pk_browser {
    struct pk_tui_runs runs;
    const pk_string_list *folders; /* of source files */
    struct pk_arena arena;
    PK_VEC(struct pk_tui_view) history;
    struct pk_tui_view view;
    struct pk_answers *answers;
    struct pk_tui_tree *tree; /* of `answers`, if the pane has one */
    struct pk_tui_list listing;
    struct pk_icicle icicle;
    struct pk_strip strip;
    struct pk_out message, search;
    bool is_live;
};

/* On failure these leave the view as it was. */
PK_MUST_USE bool pk_browser_visit(struct pk_browser *browser, struct pk_tui_view view, struct pk_error *err);
/* Visits the same pane with a copy of `query`. */
PK_MUST_USE bool pk_browser_ask(struct pk_browser *browser, const struct pk_query *query, struct pk_error *err);
PK_MUST_USE bool pk_browser_go_back(struct pk_browser *browser, struct pk_error *err);
/* Shows the same view of a newer reading of the run. On success the former one is no longer used. */
PK_MUST_USE bool pk_browser_renew(struct pk_browser *browser, struct pk_run *run, struct pk_error *err);
/* Lists the tree again, after nodes were opened or closed, with the cursor on `node`. */
PK_MUST_USE bool pk_browser_go_to_node(struct pk_browser *browser, uint32_t node, struct pk_error *err);
void pk_browser_fini(struct pk_browser *browser);

/* The name under the cursor, or NULL. */
const char *pk_browser_chosen(const struct pk_browser *browser);

#endif
