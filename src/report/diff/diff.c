#include "report/diff/diff.h"

#include "report/diff/moves.h"
#include "report/diff/noise.h"
#include "report/diff/verdict.h"
#include "report/query/rollup.h"

#include <math.h>

static const struct pk_note_kind same_recording = {
    "diff.same", PK_NOTE_SERIOUS, .wording = "Both sides are the same recording, which says nothing of other runs."};

/* Adds one side to the rows, which are by id in `diff->names`, and sets `*item_rows` to each item's row. */
static bool add_side(struct pk_diff *diff, int side, uint32_t **item_rows, struct pk_error *err) {
    const struct pk_selection *selection = &diff->pair->sides[side];
    struct pk_rollup rollup = {0};
    uint32_t *ids = NULL;
    bool ok = pk_rollup_build(selection, pk_diff_rename, &rollup, err) && pk_array_new(ids, rollup.rows.count, err);
    /* The first side's names are taken over, since whole stacks as names can fill hundreds of megabytes. */
    bool is_first = pk_strtab_size(&diff->names) == 1;
    if (is_first) {
        diff->names = rollup.names;
        rollup.names = (struct pk_strtab){0};
    }
    for (uint32_t i = 0; ok && i < rollup.rows.count; i++) {
        const struct pk_row *found = &rollup.rows.items[i];
        if (!found->used)
            continue;
        ids[i] = i;
        ok = (is_first || pk_strtab_intern(&diff->names, pk_text_of(found->name), &ids[i], err)) &&
             pk_vec_extend(&diff->rows, (size_t)ids[i] + 1, err);
        if (ok) {
            struct pk_diff_row *row = &diff->rows.items[ids[i]];
            row->name = pk_strtab_get(&diff->names, ids[i]);
            row->self[side] = found->self;
            row->cum[side] = found->cum;
        }
    }
    for (size_t i = 0; ok && i < selection->items.count; i++)
        rollup.item_rows[i] = ids[rollup.item_rows[i]];
    *item_rows = rollup.item_rows;
    rollup.item_rows = NULL;
    pk_rollup_fini(&rollup);
    free(ids);
    return ok;
}

/* Scaling and averaging leave differences in the last decimals. */
static bool same_weight(const pk_weight sides[2], bool scaled) {
    pk_weight rounding = PK_WEIGHT_ONE / 1000000 + (scaled ? pk_weight_abs(sides[0]) >> 46 : 0);
    return pk_weight_abs(pk_diff_delta(sides)) < rounding;
}

static void set_statuses(struct pk_diff *diff) {
    const struct pk_diff_pair *pair = diff->pair;
    bool scaled = pair->scale[0] != 1 || pair->scale[1] != 1;
    pk_weight totals[2] = {pair->sides[0].total, pair->sides[1].total};
    diff->equal = same_weight(totals, scaled);
    diff->delta = diff->equal ? 0 : pk_diff_delta(totals);
    for (size_t id = 0; id < diff->rows.count; id++) {
        struct pk_diff_row *row = &diff->rows.items[id];
        if (same_weight(row->self, scaled))
            row->self[PK_SIDE_NEW] = row->self[PK_SIDE_BASE];
        if (same_weight(row->cum, scaled))
            row->cum[PK_SIDE_NEW] = row->cum[PK_SIDE_BASE];
        if (!pk_diff_delta(row->self) && !pk_diff_delta(row->cum))
            continue;
        diff->equal = false;
        row->status = !row->self[PK_SIDE_BASE] && !row->cum[PK_SIDE_BASE] ? PK_ROW_NEW
                      : !row->self[PK_SIDE_NEW] && !row->cum[PK_SIDE_NEW] ? PK_ROW_GONE
                                                                          : PK_ROW_CHANGED;
    }
}

/* The node's part of the change, counted in the direction of the total. `key_rows` gives each key's row, or 0. */
static pk_weight part_of_change(const struct pk_diff *diff, const struct pk_calltree *calltree,
                                const uint32_t *key_rows, uint32_t node) {
    pk_weight sign = diff->delta > 0 ? 1 : -1;
    pk_weight part = sign * (calltree->sides[PK_SIDE_NEW].cum[node] - calltree->sides[PK_SIDE_BASE].cum[node]);
    uint32_t id = key_rows[calltree->tree.nodes.items[node].key];
    if (!id || !pk_node_is_one_sided(calltree, node))
        return part;
    /* A path can be new because a caller was inlined or renamed. Only what its function gained in all counts. */
    pk_weight gained = sign * (pk_diff_delta(diff->rows.items[id].cum) - diff->rows.items[id].moved);
    return gained < part ? gained : part;
}

/* Walks down from the root for as long as one callee has most of the change. */
static bool find_path(struct pk_diff *diff, const struct pk_calltree *calltree, const uint32_t *key_rows,
                      struct pk_error *err) {
    pk_weight whole = pk_weight_abs(diff->delta);
    uint32_t *best; /* by node: its child with the largest part */
    if (!pk_array_new(best, pk_tree_size(&calltree->tree), err))
        return false;
    for (uint32_t node = 1; whole && node < pk_tree_size(&calltree->tree); node++) {
        uint32_t *rival = &best[calltree->tree.nodes.items[node].parent];
        pk_weight part = part_of_change(diff, calltree, key_rows, node);
        if (part > whole / 2 && (!*rival || part > part_of_change(diff, calltree, key_rows, *rival)))
            *rival = node;
    }
    bool ok = true;
    for (uint32_t node = best[0], id; ok && node; node = best[node]) {
        pk_weight part = part_of_change(diff, calltree, key_rows, node);
        if (part <= whole / 2)
            break;
        whole = part > whole ? part : whole; /* a caller's change may be offset elsewhere, and exceed the total's */
        diff->path_delta = diff->delta > 0 ? part : -part;
        diff->path_base = calltree->sides[PK_SIDE_BASE].cum[node];
        const struct pk_node *nodes = calltree->tree.nodes.items;
        if (nodes[node].key != nodes[nodes[node].parent].key) /* recursion is one step */
            ok = pk_strtab_intern(&diff->names, pk_text_of(pk_calltree_name(calltree, node)), &id, err) &&
                 pk_vec_push(&diff->path, pk_strtab_get(&diff->names, id), err);
    }
    free(best);
    return ok;
}

static uint32_t find_row(const struct pk_diff *diff, struct pk_text name) {
    uint32_t id = pk_strtab_find(&diff->names, name);
    return id < diff->rows.count && diff->rows.items[id].name ? id : 0;
}

/* What only the call tree shows: the weight that moved, and the path. */
static bool trace(struct pk_diff *diff, struct pk_error *err) {
    const struct pk_selection *sides = diff->pair->sides;
    struct pk_calltree calltree = {0};
    struct pk_moves moves = {0};
    uint32_t *key_rows = NULL;
    bool ok = pk_calltree_build(&sides[PK_SIDE_NEW], &sides[PK_SIDE_BASE], pk_diff_rename, &calltree, err) &&
              pk_moves_find(&calltree, &moves, err) && pk_array_new(key_rows, pk_strtab_size(&calltree.names), err);
    /* Under other groups, a row is not what a node of the same name stands for. */
    bool rows_are_frames = strcmp(sides[0].group, "function") == 0 || strcmp(sides[0].group, "line") == 0 ||
                           strcmp(sides[0].group, "file") == 0 || strcmp(sides[0].group, "module") == 0;
    uint32_t keys = ok && rows_are_frames ? pk_strtab_size(&calltree.names) : 0;
    for (uint32_t key = 1; key < keys; key++)
        key_rows[key] = find_row(diff, pk_strtab_text(&calltree.names, key));
    for (uint32_t key = 1; key < keys; key++) {
        if (key_rows[key] && fabs(moves.keys[key].moved) > 1e-6) {
            diff->rows.items[key_rows[key]].moved = pk_weight_of_real(moves.keys[key].moved);
            diff->rows.items[key_rows[key]].partner = key_rows[moves.keys[key].partner];
        }
    }
    ok = ok && find_path(diff, &calltree, key_rows, err);
    free(key_rows);
    pk_moves_fini(&moves);
    pk_calltree_fini(&calltree);
    return ok;
}

int pk_diff_row_order(const void *left, const void *right) {
    const struct pk_diff_row *a = left, *b = right;
    pk_weight size_a = pk_weight_abs(pk_diff_delta(a->self)), size_b = pk_weight_abs(pk_diff_delta(b->self));
    return size_a != size_b ? PK_ORDER(size_b, size_a) : strcmp(a->name, b->name);
}

static void sort_rows(struct pk_diff *diff) {
    size_t kept = 0;
    for (size_t id = 0; id < diff->rows.count; id++) {
        const struct pk_diff_row *row = &diff->rows.items[id];
        if (row->name && (row->self[0] || row->self[1] || row->cum[0] || row->cum[1]))
            diff->rows.items[kept++] = *row;
    }
    diff->rows.count = kept;
    pk_vec_sort(&diff->rows, pk_diff_row_order);
}

static bool add_notes(struct pk_diff *diff, struct pk_error *err) {
    const struct pk_diff_pair *pair = diff->pair;
    if (diff->equal && pair->same_recording && !pk_notes_put(&diff->notes, &same_recording, NULL, err))
        return false;
    for (size_t i = 0; i < pk_notes_count(&pair->notes); i++)
        if (!pk_notes_copy(&diff->notes, &pair->notes, i, NULL, err))
            return false;
    return true;
}

bool pk_diff_build(const struct pk_diff_pair *pair, struct pk_diff *out, struct pk_error *err) {
    *out = (struct pk_diff){.pair = pair};
    uint32_t *item_rows[2] = {NULL, NULL};
    struct pk_diff_tally *tallies = NULL;
    bool ok = pk_diff_read_limit(out, err) && pk_vec_extend(&out->rows, 1, err) &&
              add_side(out, PK_SIDE_BASE, &item_rows[PK_SIDE_BASE], err) &&
              add_side(out, PK_SIDE_NEW, &item_rows[PK_SIDE_NEW], err);
    if (ok)
        set_statuses(out);
    ok = ok && (out->equal || trace(out, err)) && pk_array_new(tallies, out->rows.count, err) &&
         pk_diff_tally_items(pair, item_rows, NULL, tallies, out->rows.count, err) &&
         pk_diff_judge(out, tallies, err) && add_notes(out, err);
    if (ok)
        sort_rows(out);
    free(tallies);
    free(item_rows[0]);
    free(item_rows[1]);
    return ok;
}

void pk_diff_fini(struct pk_diff *diff) {
    pk_vec_free(&diff->rows);
    pk_vec_free(&diff->path);
    pk_notes_fini(&diff->notes);
    pk_strtab_fini(&diff->names);
    *diff = (struct pk_diff){0};
}
