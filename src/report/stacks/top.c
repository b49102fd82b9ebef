#include "report/stacks/top.h"

static int compare_by_self_size(const void *left, const void *right) {
    int order = PK_ORDER(pk_weight_abs(((const struct pk_row *)right)->self),
                         pk_weight_abs(((const struct pk_row *)left)->self));
    return order ? order : pk_row_order_by_self(left, right);
}

static int compare_by_cum_size(const void *left, const void *right) {
    int order =
        PK_ORDER(pk_weight_abs(((const struct pk_row *)right)->cum), pk_weight_abs(((const struct pk_row *)left)->cum));
    return order ? order : pk_row_order_by_cum(left, right);
}

static pk_weight fraction(pk_weight weight) {
    return (weight % PK_WEIGHT_ONE + PK_WEIGHT_ONE) % PK_WEIGHT_ONE;
}

static int compare_by_fraction(const void *left, const void *right) {
    int order = PK_ORDER(fraction(((const struct pk_row *)right)->self), fraction(((const struct pk_row *)left)->self));
    return order ? order : pk_row_order_by_self(left, right);
}

static void round_rows(struct pk_top *top) {
    pk_weight spare = pk_weight_of(pk_weight_round(top->selection->total));
    bool any = false;
    for (size_t i = 0; i < top->rows.count; i++) {
        const struct pk_row *row = &top->rows.items[i];
        any |= fraction(row->self) || fraction(row->cum);
        spare -= row->self - fraction(row->self);
    }
    if (!any)
        return;
    pk_vec_sort(&top->rows, compare_by_fraction);
    for (size_t i = 0; i < top->rows.count; i++, spare -= PK_WEIGHT_ONE) {
        struct pk_row *row = &top->rows.items[i];
        pk_weight self = row->self - fraction(row->self) + (spare > 0 ? PK_WEIGHT_ONE : 0);
        pk_weight cum = pk_weight_of(pk_weight_round(row->cum));
        row->cum = row->cum == row->self || (row->cum > row->self && cum < self) ? self : cum;
        row->self = self;
    }
}

/* Puts the `shown` first rows in their places, and leaves the others in any order. Only a row that comes before the
 * last of the best so far is sorted at all. */
static void sort_shown(struct pk_top *top, int (*compare)(const void *, const void *)) {
    struct pk_row *rows = top->rows.items;
    size_t shown = top->shown, kept = shown;
    if (!shown)
        return;
    if (shown >= top->rows.count / 4) {
        pk_vec_sort(&top->rows, compare);
        return;
    }
    qsort(rows, kept, sizeof *rows, compare);
    for (size_t i = shown; i < top->rows.count; i++) {
        if (compare(&rows[i], &rows[shown - 1]) < 0) {
            struct pk_row better = rows[i];
            rows[i] = rows[kept];
            rows[kept++] = better;
        }
        if (kept == 2 * shown || i + 1 == top->rows.count) {
            qsort(rows, kept, sizeof *rows, compare);
            kept = shown;
        }
    }
}

bool pk_top_build(const struct pk_selection *selection, struct pk_top_options options, struct pk_top *out,
                  struct pk_error *err) {
    *out = (struct pk_top){.selection = selection, .by_cum = options.by_cum};
    if (!pk_rollup_weigh(selection, &out->rollup, err) || !pk_vec_reserve(&out->rows, out->rollup.rows.count, err))
        return false;
    for (size_t i = 0; i < out->rollup.rows.count; i++) {
        const struct pk_row *row = &out->rollup.rows.items[i];
        if ((row->self || row->cum) && !pk_vec_push(&out->rows, *row, err))
            return false;
    }
    out->shown = options.limit && options.limit < out->rows.count ? options.limit : out->rows.count;
    if (options.whole_numbers) {
        round_rows(out);
        sort_shown(out, options.by_cum ? pk_row_order_by_cum : pk_row_order_by_self);
    } else {
        sort_shown(out, options.by_cum ? compare_by_cum_size : compare_by_self_size);
    }
    for (size_t i = 0; i < out->shown; i++) {
        struct pk_row *row = &out->rows.items[i];
        row->self_noise = pk_selection_shown_noise(selection, row->self_noise);
        row->cum_noise = pk_selection_shown_noise(selection, row->cum_noise);
        if (!pk_rollup_name(&out->rollup, row, err))
            return false;
    }
    return true;
}

void pk_top_fini(struct pk_top *top) {
    pk_rollup_fini(&top->rollup);
    pk_vec_free(&top->rows);
}
