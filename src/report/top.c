#include "report/top.h"

static int compare_by_self(const void *left, const void *right) {
    const struct pk_row *a = left, *b = right;
    int order = PK_ORDER(b->self, a->self);
    return order ? order : strcmp(a->name, b->name);
}

static int compare_by_cum(const void *left, const void *right) {
    const struct pk_row *a = left, *b = right;
    int order = PK_ORDER(b->cum, a->cum);
    return order ? order : strcmp(a->name, b->name);
}

bool pk_top_build(const struct pk_selection *selection, bool by_cum, uint64_t limit, struct pk_top *out,
                  struct pk_error *err) {
    *out = (struct pk_top){.selection = selection, .by_cum = by_cum};
    if (!pk_rollup_build(selection, NULL, &out->rollup, err))
        return false;
    for (size_t i = 0; i < out->rollup.rows.count; i++) {
        const struct pk_row *row = &out->rollup.rows.items[i];
        if ((row->self || row->cum) && !pk_vec_push(&out->rows, *row, err))
            return false;
    }
    pk_vec_sort(&out->rows, by_cum ? compare_by_cum : compare_by_self);
    out->shown = limit && limit < out->rows.count ? limit : out->rows.count;
    return true;
}

static int compare_by_self_size(const void *left, const void *right) {
    int order = PK_ORDER(pk_weight_abs(((const struct pk_row *)right)->self),
                         pk_weight_abs(((const struct pk_row *)left)->self));
    return order ? order : compare_by_self(left, right);
}

static int compare_by_cum_size(const void *left, const void *right) {
    int order =
        PK_ORDER(pk_weight_abs(((const struct pk_row *)right)->cum), pk_weight_abs(((const struct pk_row *)left)->cum));
    return order ? order : compare_by_cum(left, right);
}

void pk_top_order_by_size(struct pk_top *top) {
    const struct pk_row *last = top->rows.count ? &top->rows.items[top->rows.count - 1] : NULL;
    if (last && (top->by_cum ? last->cum : last->self) < 0)
        pk_vec_sort(&top->rows, top->by_cum ? compare_by_cum_size : compare_by_self_size);
}

static pk_weight fraction(pk_weight weight) {
    return (weight % PK_WEIGHT_ONE + PK_WEIGHT_ONE) % PK_WEIGHT_ONE;
}

static int compare_by_fraction(const void *left, const void *right) {
    int order = PK_ORDER(fraction(((const struct pk_row *)right)->self), fraction(((const struct pk_row *)left)->self));
    return order ? order : compare_by_self(left, right);
}

void pk_top_round(struct pk_top *top) {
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
    pk_vec_sort(&top->rows, top->by_cum ? compare_by_cum : compare_by_self);
}

void pk_top_fini(struct pk_top *top) {
    pk_rollup_fini(&top->rollup);
    pk_vec_free(&top->rows);
}
