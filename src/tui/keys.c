#include "tui/keys.h"

#include "base/escape.h"
#include "tui/filters.h"
#include "tui/layout.h"

static const char help[] = "j k ↓ ↑      move; Space b by pages, g G to the ends\n"
                           "Enter        open: callers, a branch (also → ←), or zoom in the icicle\n"
                           "u Backspace  go back\n"
                           "1 to 6, Tab  table, tree, inverted tree, icicle, callers, source (also a)\n"
                           "/ n N        search, next, previous; capitals heed case\n"
                           "m r t        choose the measure, the group, a thread\n"
                           "s            sort the table by self or by cum\n"
                           "f            focus: only the stacks with this function\n"
                           "i            ignore the stacks with this function\n"
                           "x            hide this function, so that its caller gets its weight\n"
                           "w p          choose a window of time, or the peak\n"
                           "c            clear those filters\n"
                           "!            read the headline, the whole name and the notes\n"
                           "q            quit\n"
                           "\n"
                           "Click a tab, a row or a box, and again to open it. Drag over the strip to choose a window.";

static bool switch_pane(struct pk_browser *browser, enum pk_pane pane, struct pk_error *err) {
    struct pk_tui_view view = {pane, browser->view.query, pk_browser_chosen(browser), .by_cum = browser->view.by_cum};
    view.function = view.function ? view.function : browser->view.function;
    return pane == browser->view.pane || pk_browser_visit(browser, view, err);
}

static bool next_pane(struct pk_browser *browser, struct pk_error *err) {
    return switch_pane(browser, (browser->view.pane + 1) % PK_PANES, err) || switch_pane(browser, PK_PANE_TABLE, err);
}

static bool show_source(struct pk_browser *browser, struct pk_error *err) {
    return switch_pane(browser, PK_PANE_SOURCE, err);
}

static bool sort_table(struct pk_browser *browser, struct pk_error *err) {
    struct pk_tui_view view = {PK_PANE_TABLE, browser->view.query, .by_cum = !browser->view.by_cum};
    return pk_browser_visit(browser, view, err);
}

static bool set_open(struct pk_browser *browser, bool open, struct pk_error *err) {
    browser->tree->states[browser->view.node].open = open;
    return pk_browser_go_to_node(browser, browser->view.node, err);
}

static bool close_or_go_up(struct pk_browser *browser, struct pk_error *err) {
    uint32_t node = browser->view.node;
    if (!browser->tree)
        return pk_browser_go_back(browser, err);
    if (browser->tree->states[node].open && pk_tui_tree_children(browser->tree, node).count)
        return set_open(browser, false, err);
    return !pk_tui_tree_parent(browser->tree, node) ||
           pk_browser_go_to_node(browser, pk_tui_tree_parent(browser->tree, node), err);
}

static bool open_chosen(struct pk_browser *browser, struct pk_error *err) {
    struct pk_tui_view view = browser->view;
    if (view.pane == PK_PANE_ICICLE) {
        view.root = view.node;
        return pk_browser_visit(browser, view, err);
    }
    if (browser->tree)
        return set_open(browser, !browser->tree->states[view.node].open, err);
    const char *name = pk_browser_chosen(browser);
    if (view.pane == PK_PANE_CALLERS && name && strcmp(name, view.function) == 0)
        return show_source(browser, err);
    return view.pane == PK_PANE_SOURCE || !name || pk_tui_open_row(browser, err);
}

static bool open_further(struct pk_browser *browser, struct pk_error *err) {
    return browser->tree ? set_open(browser, true, err) : open_chosen(browser, err);
}

static bool find(struct pk_browser *browser, bool backwards, bool from_here, struct pk_error *err) {
    const char *text = pk_out_text(&browser->search).at;
    uint32_t node = from_here ? 0 : browser->view.node;
    if (!*text)
        return true;
    if (browser->tree && !pk_tui_tree_find(browser->tree, text, backwards, &node, err))
        return false;
    if (node)
        return pk_browser_go_to_node(browser, node, err);
    size_t count = browser->tree ? 0 : browser->listing.lines.count;
    for (size_t step = !from_here; step < count + !from_here; step++) {
        size_t at = (browser->view.scroll.cursor + (backwards ? count - step : step)) % count;
        const struct pk_listed *line = &browser->listing.lines.items[at];
        if (pk_tui_matches(line->text ? line->text : line->name, text)) {
            browser->view.scroll.cursor = at;
            return true;
        }
    }
    return pk_fail(err, PK_E_NOT_FOUND, "nothing here has '%s'", text);
}

static bool search(struct pk_browser *browser, struct pk_error *err) {
    return !pk_dialog_ask("/", &browser->search) || find(browser, false, true, err);
}

static bool find_next(struct pk_browser *browser, struct pk_error *err) {
    return find(browser, false, false, err);
}

static bool find_previous(struct pk_browser *browser, struct pk_error *err) {
    return find(browser, true, false, err);
}

static bool choose_window(struct pk_browser *browser, struct pk_error *err) {
    return pk_tui_choose_window(browser, (struct pk_keystroke){.key = PK_KEY_NONE}, err);
}

static void add_paragraph(struct pk_out *text, const char *lead, const char *paragraph) {
    pk_out_string(text, lead);
    pk_escape_plain(text, paragraph);
    pk_out_string(text, "\n\n");
}

static bool show_notes(struct pk_browser *browser, struct pk_error *err) {
    const struct pk_notes *lists[] = {&browser->listing.notes, pk_answers_notes(browser->answers)};
    struct pk_out text = {0};
    add_paragraph(&text, "", pk_out_text(&browser->answers->headline).at);
    if (pk_browser_chosen(browser))
        add_paragraph(&text, "", pk_browser_chosen(browser));
    for (size_t i = 0; i < PK_COUNT(lists); i++)
        for (size_t k = 0; k < pk_notes_count(lists[i]); k++)
            add_paragraph(&text, "Note: ", pk_notes_get(lists[i], k));
    bool ok = pk_out_flush(&text, err) && pk_dialog_show("Notes", pk_out_text(&text).at, err);
    pk_out_fini(&text);
    return ok;
}

static bool show_help(struct pk_browser *browser, struct pk_error *err) {
    (void)browser;
    return pk_dialog_show("Keys", help, err);
}

static const struct {
    uint32_t keys[3];
    bool (*act)(struct pk_browser *browser, struct pk_error *err);
} bindings[] = {
    {{PK_KEY_ENTER}, open_chosen},
    {{PK_KEY_RIGHT}, open_further},
    {{PK_KEY_LEFT}, close_or_go_up},
    {{'u', PK_KEY_BACKSPACE, PK_KEY_ESCAPE}, pk_browser_go_back},
    {{PK_KEY_TAB}, next_pane},
    {{'a'}, show_source},
    {{'/'}, search},
    {{'n'}, find_next},
    {{'N'}, find_previous},
    {{'m'}, pk_tui_choose_measure},
    {{'r'}, pk_tui_choose_group},
    {{'t'}, pk_tui_choose_thread},
    {{'s'}, sort_table},
    {{'f'}, pk_tui_focus},
    {{'i'}, pk_tui_ignore},
    {{'x'}, pk_tui_hide},
    {{'w'}, choose_window},
    {{'p'}, pk_tui_take_peak},
    {{'c'}, pk_tui_clear_filters},
    {{'!'}, show_notes},
    {{'?', 'h'}, show_help},
};

bool pk_keys_handle(struct pk_browser *browser, struct pk_keystroke stroke, struct pk_error *err) {
    struct pk_tui_view *view = &browser->view, before = *view;
    struct pk_area area = pk_layout_pane_area(browser);
    bool is_click = stroke.key == PK_KEY_PRESS;
    if (view->pane == PK_PANE_ICICLE ? pk_icicle_move(&browser->icicle, &view->node, area, stroke)
                                     : pk_scroll_move(&view->scroll, browser->listing.lines.count, area, stroke))
        return !is_click || view->node != before.node || view->scroll.cursor != before.scroll.cursor ||
               open_chosen(browser, err);
    if (is_click && stroke.row == PK_TAB_ROW && pk_layout_tab_at(stroke.column) != PK_PANES)
        return switch_pane(browser, pk_layout_tab_at(stroke.column), err);
    if (is_click && browser->strip.present && stroke.row >= PK_STRIP_ROW && stroke.row < PK_STRIP_ROW + PK_STRIP_ROWS)
        return pk_tui_choose_window(browser, stroke, err);
    if (stroke.key >= '1' && stroke.key < '1' + PK_PANES)
        return switch_pane(browser, (enum pk_pane)(stroke.key - '1'), err);
    for (size_t i = 0; stroke.key && i < PK_COUNT(bindings); i++)
        for (size_t k = 0; k < PK_COUNT(bindings[i].keys); k++)
            if (bindings[i].keys[k] == stroke.key)
                return bindings[i].act(browser, err);
    return true;
}
