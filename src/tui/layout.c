#include "tui/layout.h"

#include "base/utf8.h"
#include "render/format.h"

enum { TAB_COLUMNS = 12, FOOT_ROWS = 2 };

static const struct {
    const char *tab, *hint;
} panes[PK_PANES] = {
    [PK_PANE_TABLE] = {" 1 Table", "Enter open  s sort"},      [PK_PANE_TREE] = {" 2 Tree", "Enter open, close"},
    [PK_PANE_INVERTED] = {" 3 Inverted", "Enter open, close"}, [PK_PANE_ICICLE] = {" 4 Icicle", "Enter zoom"},
    [PK_PANE_CALLERS] = {" 5 Callers", "Enter go there"},      [PK_PANE_SOURCE] = {" 6 Source", "j k scroll"},
};

enum pk_pane pk_layout_tab_at(int column) {
    return column / TAB_COLUMNS < PK_PANES ? (enum pk_pane)(column / TAB_COLUMNS) : PK_PANES;
}

struct pk_area pk_layout_pane_area(const struct pk_browser *browser) {
    int top = PK_STRIP_ROW + (browser->strip.present ? PK_STRIP_ROWS : 0) + (browser->view.pane != PK_PANE_ICICLE);
    return (struct pk_area){top, pk_screen_rows() - top - FOOT_ROWS};
}

static void spell_filters(struct pk_out *line, const struct pk_query *query) {
    const struct {
        const char *option;
        const pk_string_list *values;
    } lists[] = {{"focus", &query->focus},    {"ignore", &query->ignore},     {"hide", &query->hide},
                 {"thread", &query->threads}, {"process", &query->processes}, {"label", &query->labels},
                 {"root", &query->root},      {"prune", &query->prune},       {"show", &query->show}};
    const char *const times[][2] = {{"from", query->from}, {"to", query->to}, {"at", query->at}};
    for (size_t i = 0; i < PK_COUNT(times); i++)
        if (times[i][1])
            pk_out_printf(line, "--%s=%s ", times[i][0], times[i][1]);
    for (size_t i = 0; i < PK_COUNT(lists); i++)
        for (size_t k = 0; k < lists[i].values->count; k++)
            pk_out_printf(line, "--%s=%s ", lists[i].option, lists[i].values->items[k]);
}

/* The filters, or else the most serious note. What is about the pane itself comes first. */
static void draw_remarks(const struct pk_browser *browser, struct pk_out *line) {
    const struct pk_notes *own = &browser->listing.notes, *notes = pk_answers_notes(browser->answers);
    size_t count = pk_notes_count(own) + pk_notes_count(notes), worst = 0;
    int room = pk_screen_columns();
    if (count) {
        pk_out_printf(line, " ! %zu note%s", count, count == 1 ? "" : "s");
        room -= (int)line->bytes.count;
        pk_screen_put(2, room, (int)line->bytes.count, PK_LOOK_WARNING, pk_out_text(line).at);
        pk_out_clear(line);
    }
    notes = pk_notes_count(own) ? own : notes;
    if (notes != own)
        spell_filters(line, browser->view.query);
    if (line->bytes.count)
        pk_screen_put(2, 0, room, PK_LOOK_PLAIN, pk_out_text(line).at);
    else if (pk_notes_choose(notes, 1, &worst))
        pk_screen_put(2, 0, room, PK_LOOK_FAINT, pk_notes_get(notes, worst));
}

static void draw_chosen(const struct pk_browser *browser, struct pk_out *line) {
    const char *name = pk_browser_chosen(browser);
    int row = pk_screen_rows() - FOOT_ROWS;
    if (browser->view.pane == PK_PANE_ICICLE) {
        const struct pk_calltree *calltree = &browser->tree->calltree;
        const struct pk_selection *selection = pk_answers_selection(browser->answers);
        pk_weight cum = calltree->sides[PK_SIDE_NEW].cum[browser->view.node];
        pk_out_printf(line, "%s ", pk_format_amount(cum, selection->unit).text);
        if (calltree->side_count > 1)
            pk_out_printf(
                line, "(%s) ",
                pk_format_change(cum - calltree->sides[PK_SIDE_BASE].cum[browser->view.node], selection->unit).text);
        else if (selection->total)
            pk_out_printf(line, "(%.1f%%) ", pk_weight_percent(cum, pk_selection_whole(selection)));
    }
    int used = (int)pk_utf8_width(pk_out_text(line));
    pk_screen_put(row, 0, used, PK_LOOK_BAR, pk_out_text(line).at);
    pk_screen_put_name(row, used, pk_screen_columns() - used, PK_LOOK_BAR, name ? name : "");
}

bool pk_layout_draw(struct pk_browser *browser, struct pk_error *err) {
    struct pk_tui_view *view = &browser->view;
    struct pk_area area = pk_layout_pane_area(browser);
    int columns = pk_screen_columns();
    if (view->pane == PK_PANE_ICICLE &&
        !pk_icicle_lay_out(&browser->icicle, browser->tree, &view->root, view->node, err))
        return false;
    pk_screen_clear();
    pk_screen_put_right(PK_TAB_ROW, 0, columns, PK_LOOK_BAR, browser->is_live ? "live " : "");
    for (int pane = 0; pane < PK_PANES; pane++)
        pk_screen_put(PK_TAB_ROW, pane * TAB_COLUMNS, TAB_COLUMNS,
                      pane == (int)view->pane ? PK_LOOK_CURSOR : PK_LOOK_BAR, panes[pane].tab);
    pk_screen_put(1, 0, columns, PK_LOOK_HEADING, pk_out_text(&browser->answers->headline).at);
    struct pk_out line = {0};
    draw_remarks(browser, &line);
    if (browser->strip.present)
        pk_strip_draw(&browser->strip, PK_STRIP_ROW);
    if (view->pane == PK_PANE_ICICLE)
        pk_icicle_draw(&browser->icicle, browser->tree, view->node, area);
    else
        pk_tui_list_draw(&browser->listing, pk_answers_selection(browser->answers), &view->scroll, area);
    if (view->pane != PK_PANE_ICICLE && browser->tree && browser->listing.lines.count)
        view->node = browser->listing.lines.items[view->scroll.cursor].node;
    pk_out_clear(&line);
    draw_chosen(browser, &line);
    pk_out_clear(&line);
    pk_out_printf(&line, "? help  q quit  u back  / search  m measure  f focus  %s", panes[view->pane].hint);
    bool has_message = browser->message.bytes.count;
    pk_screen_put(pk_screen_rows() - 1, 0, columns, has_message ? PK_LOOK_WARNING : PK_LOOK_FAINT,
                  pk_out_text(has_message ? &browser->message : &line).at);
    pk_out_fini(&line);
    return true;
}
