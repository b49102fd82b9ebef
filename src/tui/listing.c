#include "tui/listing.h"

#include "report/diff/views.h"
#include "report/stacks/top.h"

#include <stdio.h>

/* Whole stacks can be too many to spell out. A filter reaches the others. */
enum { MOST_ROWS = 100000, MOST_STACKS = 1000, SOURCE_CONTEXT = 10, AMOUNT_COLUMNS = 10, SHARE_COLUMNS = 7 };

static bool add(struct pk_tui_list *listing, struct pk_listed line, struct pk_error *err) {
    return pk_vec_push(&listing->lines, line, err);
}

/* Adds a line whose name would not outlive its report. */
static bool add_copy(struct pk_tui_list *listing, struct pk_listed line, struct pk_error *err) {
    line.name = pk_arena_copy(&listing->texts, line.name, strlen(line.name));
    return line.name ? add(listing, line, err) : pk_fail_memory(err);
}

static bool add_heading(struct pk_tui_list *listing, const char *text, struct pk_error *err) {
    return text ? add(listing, (struct pk_listed){.text = text, .look = PK_LOOK_HEADING}, err) : pk_fail_memory(err);
}

static int by_change_in_cum(const void *left, const void *right) {
    const struct pk_listed *a = left, *b = right;
    int order = PK_ORDER(pk_weight_abs(b->cum - b->base_cum), pk_weight_abs(a->cum - a->base_cum));
    return order ? order : strcmp(a->name, b->name);
}

static bool list_changes(struct pk_tui_list *listing, const struct pk_diff *diff, bool by_cum, struct pk_error *err) {
    listing->has_base = true;
    for (const struct pk_diff_row *row = diff->rows.items; row < diff->rows.items + diff->rows.count; row++) {
        enum pk_verdict verdict = by_cum || !pk_verdict_is_change(row->verdict) ? row->cum_verdict : row->verdict;
        struct pk_listed line = {.name = row->name,
                                 .self = row->self[PK_SIDE_NEW],
                                 .cum = row->cum[PK_SIDE_NEW],
                                 .base_self = row->self[PK_SIDE_BASE],
                                 .base_cum = row->cum[PK_SIDE_BASE],
                                 .has_self = true,
                                 .has_cum = true,
                                 .mark = pk_verdict_is_change(verdict) ? '!' : ' '};
        if (pk_verdict_is_change(verdict))
            line.look = verdict == PK_REGRESSED ? PK_LOOK_GREW : PK_LOOK_SHRANK;
        if (!add(listing, line, err))
            return false;
    }
    if (by_cum)
        pk_vec_sort(&listing->lines, by_change_in_cum);
    return true;
}

bool pk_list_table(struct pk_tui_list *listing, const struct pk_answers *answers, bool by_cum, struct pk_error *err) {
    const struct pk_selection *selection = pk_answers_selection(answers);
    if (!(listing->heading = pk_arena_printf(&listing->texts, "%s, by %s%s", selection->group, by_cum ? "cum" : "self",
                                             answers->has_base ? " (! is beyond the noise)" : "")))
        return pk_fail_memory(err);
    if (answers->has_base)
        return list_changes(listing, &answers->diff, by_cum, err);
    struct pk_top top = {0};
    struct pk_top_options options = {pk_group_has(selection->group, "stack") ? MOST_STACKS : MOST_ROWS, by_cum, false};
    bool ok = pk_top_build(selection, options, &top, err);
    for (const struct pk_row *row = top.rows.items; ok && row < top.rows.items + top.shown; row++)
        ok = add_copy(
            listing,
            (struct pk_listed){row->name, .self = row->self, .cum = row->cum, .has_self = true, .has_cum = true}, err);
    if (ok && top.shown < top.rows.count)
        ok = add_heading(listing, pk_arena_printf(&listing->texts, "and %zu more", top.rows.count - top.shown), err);
    pk_top_fini(&top);
    return ok;
}

static struct pk_listed line_of_node(struct pk_tui_tree *tree, uint32_t node, uint32_t depth, bool inverted) {
    const struct pk_calltree *calltree = &tree->calltree;
    struct pk_tui_children children = pk_tui_tree_children(tree, node);
    pk_weight self[2] = {0}, cum[2] = {0};
    for (size_t side = 0; side < calltree->side_count; side++) {
        self[side] = cum[side] = calltree->sides[side].cum[node];
        for (size_t i = 0; i < children.count; i++)
            self[side] -= calltree->sides[side].cum[children.nodes[i]];
    }
    return (struct pk_listed){.name = pk_calltree_name(calltree, node),
                              .self = self[PK_SIDE_NEW],
                              .cum = cum[PK_SIDE_NEW],
                              .base_self = self[PK_SIDE_BASE],
                              .base_cum = cum[PK_SIDE_BASE],
                              .has_self = !inverted,
                              .has_cum = true,
                              .mark = (char)(!children.count           ? ' '
                                             : tree->states[node].open ? '-'
                                                                       : '+'),
                              .depth = depth,
                              .node = node};
}

bool pk_list_tree(struct pk_tui_list *listing, struct pk_tui_tree *tree, bool inverted, struct pk_error *err) {
    listing->heading = inverted ? "where it is spent, and the callers" : "calls, from the root";
    listing->has_base = tree->calltree.side_count > 1;
    PK_VEC(struct pk_tui_children) path = {0};
    bool ok = pk_vec_push(&path, pk_tui_tree_children(tree, 0), err);
    while (ok && path.count) {
        struct pk_tui_children *rest = &path.items[path.count - 1];
        if (!rest->count) {
            path.count--;
            continue;
        }
        uint32_t node = *rest->nodes++;
        rest->count--;
        ok = add(listing, line_of_node(tree, node, (uint32_t)path.count - 1, inverted), err) &&
             (!tree->states[node].open || pk_vec_push(&path, pk_tui_tree_children(tree, node), err));
    }
    pk_vec_free(&path);
    return ok;
}

static struct pk_listed with_base(const struct pk_tui_list *listing, struct pk_listed line,
                                  struct pk_base_figures base) {
    line.base_self = base.self;
    line.base_cum = base.cum;
    if (listing->has_base)
        line.mark = base.change ? '!' : ' ';
    if (base.change)
        line.look = base.change == PK_NODE_GREW ? PK_LOOK_GREW : PK_LOOK_SHRANK;
    return line;
}

static bool add_neighbours(struct pk_tui_list *listing, const char *heading, const struct pk_neighbours *neighbours,
                           struct pk_error *err) {
    bool ok = !neighbours->shown || add_heading(listing, heading, err);
    for (const struct pk_neighbour *row = neighbours->rows.items;
         ok && row < neighbours->rows.items + neighbours->shown; row++)
        ok = add_copy(listing,
                      with_base(listing, (struct pk_listed){row->name, .cum = row->weight, .has_cum = true, .depth = 1},
                                row->base),
                      err);
    return ok;
}

bool pk_list_callers(struct pk_tui_list *listing, const struct pk_answers *answers, const char *function,
                     struct pk_error *err) {
    listing->heading = "callers and callees";
    struct pk_callers callers = {0};
    listing->has_base = answers->has_base;
    bool ok = (answers->has_base
                   ? pk_diff_callers(&answers->pair, function, 0, &callers, err)
                   : pk_callers_build(pk_one_side(pk_answers_selection(answers)), function, 0, &callers, err)) &&
              add_neighbours(listing, "Called by", &callers.callers, err);
    listing->start = listing->lines.count;
    struct pk_listed line = {callers.name,     .self = callers.self, .cum = callers.cum,
                             .has_self = true, .has_cum = true,      .look = PK_LOOK_HEADING};
    ok = ok && add_copy(listing, with_base(listing, line, callers.base), err) &&
         add_neighbours(listing, "Calls", &callers.callees, err);
    pk_callers_fini(&callers);
    return ok;
}

static bool add_source_line(struct pk_tui_list *listing, const struct pk_annotated_line *from, struct pk_error *err) {
    struct pk_out text = {0};
    pk_out_printf(&text, from->line ? "%5u  " : "%.0u(no line)", from->line);
    for (const char *at = from->source; at && *at; at++)
        pk_out_repeat(&text, (char)(*at == '\t' ? ' ' : *at), *at == '\t' ? 8 : 1);
    struct pk_listed line = {.text = pk_arena_printf(&listing->texts, "%s", pk_out_text(&text).at),
                             .self = from->self,
                             .cum = from->cum,
                             .has_self = from->weighed,
                             .has_cum = from->weighed,
                             .look = from->weighed ? PK_LOOK_PLAIN : PK_LOOK_FAINT};
    bool ok = pk_out_flush(&text, err) &&
              (line.text ? add(listing, with_base(listing, line, from->base), err) : pk_fail_memory(err));
    pk_out_fini(&text);
    return ok;
}

bool pk_list_source(struct pk_tui_list *listing, struct pk_answers *answers, const char *function,
                    const pk_string_list *folders, struct pk_error *err) {
    struct pk_annotation annotation = {0};
    listing->is_wide = true;
    listing->has_base = answers->has_base;
    bool ok =
        (answers->has_base
             ? pk_answers_match_lines(answers, err) && pk_diff_annotation(&answers->pair, function, &annotation, err)
             : pk_annotation_build(pk_one_side(pk_answers_selection(answers)), function, &annotation, err)) &&
        pk_annotation_add_source(&annotation, folders, SOURCE_CONTEXT, &listing->notes, err) &&
        ((listing->heading = pk_arena_printf(&listing->texts, "%s", annotation.function)) || pk_fail_memory(err));
    const struct pk_annotated_line *lines = annotation.lines.items;
    pk_weight most = 0;
    for (size_t i = 0; ok && i < annotation.lines.count; i++) {
        if (!i || strcmp(lines[i].file, lines[i - 1].file) != 0)
            ok = add_heading(listing,
                             pk_arena_printf(&listing->texts, "%s", *lines[i].file ? lines[i].file : "(no file)"), err);
        else if (lines[i].line > lines[i - 1].line + 1)
            ok = add(listing, (struct pk_listed){.text = "  ...", .look = PK_LOOK_FAINT}, err);
        if (pk_weight_abs(lines[i].cum - lines[i].base.cum) > most) {
            most = pk_weight_abs(lines[i].cum - lines[i].base.cum);
            listing->start = listing->lines.count;
        }
        ok = ok && add_source_line(listing, &lines[i], err);
    }
    pk_annotation_fini(&annotation);
    return ok;
}

void pk_tui_list_fini(struct pk_tui_list *listing) {
    pk_vec_free(&listing->lines);
    pk_arena_fini(&listing->texts);
    pk_notes_fini(&listing->notes);
    *listing = (struct pk_tui_list){0};
}

/* Counts keep every digit, so they can need more. */
static int amount_columns(const struct pk_selection *selection) {
    int needed = (int)strlen(pk_format_change(selection->total, selection->unit).text) + 1;
    return needed > AMOUNT_COLUMNS ? needed : AMOUNT_COLUMNS;
}

static int beside_columns(const struct pk_tui_list *listing, const struct pk_selection *selection) {
    return listing->has_base ? amount_columns(selection) : listing->is_wide ? 0 : SHARE_COLUMNS;
}

/* A weight, and its share or, with a base, its change. Returns the next column. */
static int draw_weight(const struct pk_tui_list *listing, const struct pk_selection *selection, int row, int column,
                       enum pk_look look, const pk_weight *weight, pk_weight base) {
    struct pk_amount amount = {""}, beside = {""};
    if (weight)
        amount = pk_format_amount(*weight, selection->unit);
    if (weight && listing->has_base)
        beside = pk_format_change(*weight - base, selection->unit);
    else if (weight && selection->total)
        snprintf(beside.text, sizeof beside.text, "%.1f%%", pk_weight_percent(*weight, pk_selection_whole(selection)));
    column = pk_screen_put_right(row, column, amount_columns(selection), look, amount.text);
    return pk_screen_put_right(row, column, beside_columns(listing, selection), look, beside.text);
}

void pk_tui_list_draw(const struct pk_tui_list *listing, const struct pk_selection *selection, struct pk_scroll *scroll,
                      struct pk_area area) {
    static const char *const names[2][4] = {{"self", "self%", "cum", "cum%"}, {"self", "change", "cum", "change"}};
    int start = 0;
    for (size_t i = 0; i < 4; i++)
        start = pk_screen_put_right(area.top - 1, start,
                                    i % 2 ? beside_columns(listing, selection) : amount_columns(selection),
                                    PK_LOOK_FAINT, names[listing->has_base][i]);
    int room = pk_screen_columns() - start - 2;
    pk_screen_put_name(area.top - 1, start + 2, room, PK_LOOK_FAINT, listing->heading);
    pk_scroll_settle(scroll, listing->lines.count, area);
    /* A deep tree slides to the left, so that the cursor's name keeps two thirds of the room. */
    int slide = listing->lines.count ? (int)listing->lines.items[scroll->cursor].depth - room / 3 : 0;
    for (size_t i = scroll->first; i < listing->lines.count && (int)(i - scroll->first) < area.height; i++) {
        const struct pk_listed *line = &listing->lines.items[i];
        enum pk_look look = i == scroll->cursor ? PK_LOOK_CURSOR : line->look;
        int row = area.top + (int)(i - scroll->first), indent = (int)line->depth - (slide > 0 ? slide : 0);
        pk_screen_put(row, 0, pk_screen_columns(), look, "");
        int column =
            draw_weight(listing, selection, row, 0, look, line->has_self ? &line->self : NULL, line->base_self);
        draw_weight(listing, selection, row, column, look, line->has_cum ? &line->cum : NULL, line->base_cum);
        pk_screen_put(row, start, 2, look, indent < 0 ? " <" : "");
        column = start + 2 + (indent < 0 ? 0 : indent > room * 2 / 3 ? room * 2 / 3 : indent);
        if (line->mark) {
            pk_screen_put(row, column, 2, look, (char[]){line->mark, 0});
            column += 2;
        }
        (line->text ? pk_screen_put : pk_screen_put_name)(row, column, pk_screen_columns() - column, look,
                                                          line->text ? line->text : line->name);
    }
}
