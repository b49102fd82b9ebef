#include "tui/browser.h"

#define SWAP(a, b)                                                                                                     \
    do {                                                                                                               \
        __typeof__(a) former = (a);                                                                                    \
        (a) = (b);                                                                                                     \
        (b) = former;                                                                                                  \
    } while (0)

static bool has_tree(enum pk_pane pane) {
    return pane == PK_PANE_TREE || pane == PK_PANE_INVERTED || pane == PK_PANE_ICICLE;
}

const char *pk_browser_chosen(const struct pk_browser *browser) {
    const struct pk_tui_view *view = &browser->view;
    if (view->pane == PK_PANE_ICICLE)
        return view->node ? pk_calltree_name(&browser->tree->calltree, view->node) : NULL;
    if (view->pane == PK_PANE_SOURCE)
        return view->function;
    return view->scroll.cursor < browser->listing.lines.count ? browser->listing.lines.items[view->scroll.cursor].name
                                                              : NULL;
}

static bool list_tree(struct pk_tui_list *listing, struct pk_tui_tree *tree, struct pk_tui_view *view,
                      struct pk_error *err) {
    for (uint32_t node = view->node; node; node = pk_tui_tree_parent(tree, node))
        tree->states[pk_tui_tree_parent(tree, node)].open = true;
    if (view->pane == PK_PANE_ICICLE)
        return true;
    if (!pk_list_tree(listing, tree, view->pane == PK_PANE_INVERTED, err))
        return false;
    view->scroll.cursor = 0;
    for (size_t i = 0; i < listing->lines.count; i++)
        view->scroll.cursor = listing->lines.items[i].node == view->node ? i : view->scroll.cursor;
    return true;
}

static bool list_rows(const struct pk_browser *browser, struct pk_answers *answers, struct pk_tui_list *listing,
                      struct pk_tui_view *view, struct pk_error *err) {
    if (view->pane != PK_PANE_TABLE && !view->function)
        return pk_fail(err, PK_E_USAGE, "put the cursor on a function first");
    if (view->pane == PK_PANE_TABLE     ? !pk_list_table(listing, answers, view->by_cum, err)
        : view->pane == PK_PANE_CALLERS ? !pk_list_callers(listing, answers, view->function, err)
                                        : !pk_list_source(listing, answers, view->function, browser->folders, err))
        return false;
    if (view->is_placed)
        return true;
    view->scroll = (struct pk_scroll){.cursor = listing->start, .centres = true};
    for (size_t i = 0; view->pane == PK_PANE_TABLE && view->function && i < listing->lines.count; i++)
        if (listing->lines.items[i].name && strcmp(listing->lines.items[i].name, view->function) == 0)
            view->scroll.cursor = i;
    return true;
}

/* A tree opens on the path that was chosen in the one before, if that ran the same way, or else on the function. */
static void place_in_tree(const struct pk_browser *browser, struct pk_tui_tree *tree, struct pk_tui_view *view) {
    const struct pk_tui_view *former = &browser->view;
    view->scroll = (struct pk_scroll){.centres = true};
    view->root = 0;
    if (browser->tree && (former->pane == PK_PANE_INVERTED) == (view->pane == PK_PANE_INVERTED)) {
        view->node = pk_tui_tree_same(tree, browser->tree, former->node);
        view->root = pk_tui_tree_same(tree, browser->tree, former->root);
    } else {
        view->node = view->function ? pk_tui_tree_heaviest(tree, view->function) : 0;
    }
}

static bool show(struct pk_browser *browser, const struct pk_tui_runs *runs, struct pk_tui_view view,
                 struct pk_error *err) {
    bool is_new = view.query != browser->view.query || runs->run != browser->runs.run, ok = false;
    struct pk_answers *answers = is_new ? NULL : browser->answers;
    struct pk_tui_tree *tree = NULL;
    struct pk_tui_list listing = {0};
    struct pk_strip strip = {0};
    if (is_new && (!pk_answers_new(runs, view.query, &answers, err) ||
                   !pk_strip_build(&strip, runs->run, view.query, pk_answers_selection(answers)->measure, err)))
        goto done;
    if (has_tree(view.pane) && !pk_answers_tree(answers, view.pane == PK_PANE_INVERTED, &tree, err))
        goto done;
    if (tree && !view.is_placed)
        place_in_tree(browser, tree, &view);
    if (tree ? !list_tree(&listing, tree, &view, err) : !list_rows(browser, answers, &listing, &view, err))
        goto done;
    view.is_placed = ok = true;
    browser->view = view;
    browser->runs = *runs;
    browser->tree = tree;
    SWAP(browser->listing, listing);
    if (is_new) {
        SWAP(browser->answers, answers);
        SWAP(browser->strip, strip);
    }
done:
    pk_tui_list_fini(&listing);
    pk_strip_fini(&strip);
    if (is_new)
        pk_answers_free(answers);
    return ok;
}

/* The name under the cursor belongs to answers that may not outlive the next view. */
static bool keep_function(struct pk_browser *browser, struct pk_tui_view *view, struct pk_error *err) {
    return !view->function || view->function == browser->view.function ||
           (view->function = pk_arena_copy(&browser->arena, view->function, strlen(view->function))) ||
           pk_fail_memory(err);
}

bool pk_browser_visit(struct pk_browser *browser, struct pk_tui_view view, struct pk_error *err) {
    size_t steps = browser->history.count;
    if (keep_function(browser, &view, err) &&
        (!browser->answers || pk_vec_push(&browser->history, browser->view, err)) &&
        show(browser, &browser->runs, view, err))
        return true;
    browser->history.count = steps;
    return false;
}

bool pk_browser_ask(struct pk_browser *browser, const struct pk_query *query, struct pk_error *err) {
    struct pk_query *copy = pk_arena_alloc(&browser->arena, sizeof *copy);
    if (!copy)
        return pk_fail_memory(err);
    *copy = *query;
    struct pk_tui_view view = {.pane = browser->view.pane, .query = copy, .by_cum = browser->view.by_cum};
    bool is_about_one = view.pane == PK_PANE_CALLERS || view.pane == PK_PANE_SOURCE;
    view.function = is_about_one ? browser->view.function : NULL;
    if (pk_browser_visit(browser, view, err))
        return true;
    /* The function may be gone. */
    view.pane = PK_PANE_TABLE;
    return is_about_one && pk_browser_visit(browser, view, err);
}

bool pk_browser_go_back(struct pk_browser *browser, struct pk_error *err) {
    if (!browser->history.count)
        return pk_fail(err, PK_E_USAGE, "this is where you began. q quits");
    return show(browser, &browser->runs, browser->history.items[--browser->history.count], err);
}

bool pk_browser_renew(struct pk_browser *browser, struct pk_run *run, struct pk_error *err) {
    struct pk_tui_runs runs = browser->runs;
    struct pk_tui_view view = browser->view;
    runs.run = run;
    view.is_placed = !browser->tree;
    if (!show(browser, &runs, view, err))
        return false;
    for (size_t i = 0; i < browser->history.count; i++)
        browser->history.items[i].is_placed = false;
    return true;
}

bool pk_browser_go_to_node(struct pk_browser *browser, uint32_t node, struct pk_error *err) {
    struct pk_tui_view view = browser->view;
    view.node = node;
    return show(browser, &browser->runs, view, err);
}

void pk_browser_fini(struct pk_browser *browser) {
    pk_tui_list_fini(&browser->listing);
    pk_strip_fini(&browser->strip);
    pk_vec_free(&browser->icicle.boxes);
    pk_answers_free(browser->answers);
    pk_vec_free(&browser->history);
    pk_arena_fini(&browser->arena);
    pk_out_fini(&browser->message);
    pk_out_fini(&browser->search);
}
