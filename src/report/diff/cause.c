#include "report/diff/cause.h"

#include "report/diff/moves.h"

struct search {
    struct pk_diff *diff;
    const struct pk_calltree *calltree;
    const uint32_t *key_rows;
    pk_weight sign, whole; /* the direction and the size of the change to be explained */
};

static pk_weight gain_of(const struct search *s, const struct pk_diff_row *row) {
    return s->sign * pk_diff_delta(row->cum);
}

/* If the total did not change for certain, the largest change in the user's code is the one to explain. */
static void choose_change(struct search *s) {
    const struct pk_diff *diff = s->diff;
    pk_weight change = pk_verdict_is_change(diff->verdict) ? diff->delta : 0;
    for (size_t id = 1; (!pk_verdict_is_change(diff->verdict) || !diff->delta) && id < diff->rows.count; id++) {
        const struct pk_diff_row *row = &diff->rows.items[id];
        pk_weight delta = pk_diff_delta(row->cum), lead = pk_weight_abs(delta) - pk_weight_abs(change);
        if (row->is_own && pk_verdict_is_change(row->cum_verdict) && (lead > 0 || (!lead && delta > 0)))
            change = delta;
    }
    change = change ? change : diff->delta;
    s->sign = change > 0 ? 1 : -1;
    s->whole = pk_weight_abs(change);
}

static bool is_suspect(const struct search *s, const struct pk_diff_row *row) {
    return row->is_own &&
           (s->diff->pair->model.unknown ? s->whole && !row->cum_moved
                                         : row->cum_verdict == (s->sign > 0 ? PK_REGRESSED : PK_IMPROVED));
}

static bool is_narrower(const struct pk_diff_row *a, const struct pk_diff_row *b) {
    pk_weight excess =
        pk_weight_abs(a->cum[0]) + pk_weight_abs(a->cum[1]) - pk_weight_abs(b->cum[0]) - pk_weight_abs(b->cum[1]);
    return excess ? excess < 0 : a->depth > b->depth;
}

static uint32_t row_of(const struct search *s, uint32_t node) {
    return s->key_rows[s->calltree->tree.nodes.items[node].key];
}

/* Sets `parts`, by row, to the change in the stacks whose last frame of the user's own is that row's. */
static bool share_out(const struct search *s, pk_weight *parts, struct pk_error *err) {
    const struct pk_calltree *calltree = s->calltree;
    uint32_t *last_own; /* by node: a row */
    if (!pk_array_new(last_own, pk_tree_size(&calltree->tree), err))
        return false;
    for (uint32_t node = 1; node < pk_tree_size(&calltree->tree); node++) {
        uint32_t above = last_own[calltree->tree.nodes.items[node].parent];
        last_own[node] = s->diff->rows.items[row_of(s, node)].is_own ? row_of(s, node) : above;
        if (last_own[node] != above) {
            pk_weight gain =
                s->sign * (calltree->sides[PK_SIDE_NEW].cum[node] - calltree->sides[PK_SIDE_BASE].cum[node]);
            parts[last_own[node]] += gain;
            parts[above] -= gain;
        }
    }
    free(last_own);
    return true;
}

/* The last of the user's frames on most of the change, or else the narrowest function that has most of it. */
static bool choose_row(const struct search *s, uint32_t *chosen, struct pk_error *err) {
    const struct pk_diff_row *rows = s->diff->rows.items;
    pk_weight whole = s->whole, *parts = NULL; /* a function's change may be offset elsewhere, and exceed the total's */
    bool any = false;
    for (size_t id = 1; id < s->diff->rows.count; id++) {
        any |= is_suspect(s, &rows[id]);
        if (is_suspect(s, &rows[id]) && gain_of(s, &rows[id]) > whole)
            whole = gain_of(s, &rows[id]);
    }
    bool ok = !any || (pk_array_new(parts, s->diff->rows.count, err) && share_out(s, parts, err));
    uint32_t last = 0, narrowest = 0;
    for (uint32_t id = 1; ok && any && id < s->diff->rows.count; id++) {
        if (!is_suspect(s, &rows[id]) || gain_of(s, &rows[id]) <= whole / 2)
            continue;
        last = parts[id] > (last ? parts[last] : whole / 2) ? id : last;
        narrowest = !narrowest || is_narrower(&rows[id], &rows[narrowest]) ? id : narrowest;
    }
    /* A caller is no cause if the change lies in one callee of the user's that is too noisy to be flagged, nor if it
     * holds most of the run, as main does, and so has most of any change. */
    pk_weight total = s->diff->pair->sides[PK_SIDE_BASE].total;
    for (uint32_t id = 1; narrowest && id < s->diff->rows.count; id++)
        narrowest = parts[id] > whole / 2 ? 0 : narrowest;
    if (pk_weight_percent(rows[narrowest].cum[PK_SIDE_BASE], total) > 75)
        narrowest = 0;
    *chosen = last ? last : narrowest;
    free(parts);
    return ok;
}

static pk_weight part_of_change(const struct search *s, uint32_t node) {
    const struct pk_calltree_side *sides = s->calltree->sides;
    pk_weight part = s->sign * (sides[PK_SIDE_NEW].cum[node] - sides[PK_SIDE_BASE].cum[node]);
    if (!row_of(s, node) || !pk_node_is_one_sided(s->calltree, node))
        return part;
    /* A path can be new because a caller was inlined or renamed. Only what its function gained in all counts. */
    const struct pk_diff_row *row = &s->diff->rows.items[row_of(s, node)];
    pk_weight gained = gain_of(s, row) - s->sign * row->moved;
    return gained < part ? gained : part;
}

/* The call of the row's function that has most of its change, or the root if none has. */
static uint32_t find_call(const struct search *s, uint32_t row) {
    uint32_t best = 0;
    pk_weight most = gain_of(s, &s->diff->rows.items[row]) / 2;
    for (uint32_t node = 1; row && node < pk_tree_size(&s->calltree->tree); node++) {
        if (row_of(s, node) == row && part_of_change(s, node) > most) {
            best = node;
            most = part_of_change(s, node);
        }
    }
    return best;
}

/* Moves `*node` down for as long as one callee has most of the change. */
static bool descend(const struct search *s, uint32_t *node, struct pk_error *err) {
    const struct pk_tree *tree = &s->calltree->tree;
    pk_weight whole = *node ? part_of_change(s, *node) : s->whole;
    uint32_t *best; /* by node: its child with the largest part */
    if (!pk_array_new(best, pk_tree_size(tree), err))
        return false;
    for (uint32_t child = *node + 1; whole && child < pk_tree_size(tree); child++) {
        uint32_t *rival = &best[tree->nodes.items[child].parent];
        pk_weight part = part_of_change(s, child);
        if (part > whole / 2 && (!*rival || part > part_of_change(s, *rival)))
            *rival = child;
    }
    for (pk_weight part; best[*node] && (part = part_of_change(s, best[*node])) > whole / 2; *node = best[*node])
        whole = part > whole ? part : whole;
    free(best);
    return true;
}

static bool write_path(const struct search *s, uint32_t leaf, uint32_t cause, struct pk_error *err) {
    struct pk_diff *diff = s->diff;
    const struct pk_node *nodes = s->calltree->tree.nodes.items;
    size_t below_cause = SIZE_MAX;
    for (uint32_t node = leaf, id; node; node = nodes[node].parent) {
        if (nodes[node].key == nodes[nodes[node].parent].key) /* recursion is one step */
            continue;
        if (cause && row_of(s, node) == cause && below_cause == SIZE_MAX)
            below_cause = diff->path.count;
        if (!pk_strtab_intern(&diff->names, pk_text_of(pk_calltree_name(s->calltree, node)), &id, err) ||
            !pk_vec_push(&diff->path, pk_strtab_get(&diff->names, id), err))
            return false;
    }
    for (size_t i = 0, count = diff->path.count; i < count / 2; i++) {
        const char *name = diff->path.items[i];
        diff->path.items[i] = diff->path.items[count - 1 - i];
        diff->path.items[count - 1 - i] = name;
    }
    diff->cause_step = below_cause == SIZE_MAX ? 0 : diff->path.count - below_cause;
    diff->path_delta = leaf ? s->sign * part_of_change(s, leaf) : 0;
    diff->path_base = leaf ? s->calltree->sides[PK_SIDE_BASE].cum[leaf] : 0;
    return true;
}

bool pk_diff_find_cause(struct pk_diff *diff, const struct pk_calltree *calltree, const uint32_t *key_rows,
                        struct pk_error *err) {
    struct search s = {.diff = diff, .calltree = calltree, .key_rows = key_rows};
    choose_change(&s);
    uint32_t cause;
    if (!choose_row(&s, &cause, err))
        return false;
    uint32_t node = find_call(&s, cause);
    if (cause)
        diff->cause = diff->rows.items[cause];
    return descend(&s, &node, err) && write_path(&s, node, cause, err);
}
