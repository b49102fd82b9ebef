#include "report/history/pool.h"

#include "report/diff/names.h"
#include "report/query/rollup.h"

#include <math.h>

/* Fewer runs may look steady by luck. */
enum { RUNS_TO_PLACE = 8 };

static bool read_run(struct pk_pool *pool, size_t index, struct pk_error *err) {
    struct pk_trend *trend = pool->trend;
    struct pk_pool_run *pooled = &pool->runs.items[index];
    if (pooled->is_read)
        return true;
    struct pk_run *run = NULL;
    struct pk_selection selection = {0};
    struct pk_rollup rollup = {0};
    bool ok = pk_store_load(trend->points.store, trend->points.items.items[index].run->id, &run, err) &&
              pk_select(run, &trend->points.query, &selection, err) &&
              pk_rollup_build(&selection, pk_diff_rename, &rollup, err);
    for (size_t i = 0; ok && i < rollup.rows.count; i++) {
        const struct pk_row *row = &rollup.rows.items[i];
        struct pk_pool_row kept = {.self = pk_weight_real(row->self), .cum = pk_weight_real(row->cum)};
        ok = !row->used || (pk_strtab_intern(&trend->names, pk_text_of(row->name), &kept.name, err) &&
                            pk_vec_push(&pooled->rows, kept, err));
    }
    pk_rollup_fini(&rollup);
    pk_selection_fini(&selection);
    pk_run_free(run);
    pooled->is_read = ok;
    return ok;
}

/* Before and after. */
struct means {
    double self[2], cum[2];
};

/* `means` is by name. That of id 0, which no row has, gets the totals. */
static void add_side(const struct pk_pool *pool, struct pk_span span, int side, struct means *means) {
    const struct pk_point *points = pool->trend->points.items.items;
    size_t usual = 0;
    for (size_t i = span.first; i < span.end; i++)
        usual += !points[i].is_outlier;
    double count = (double)(usual ? usual : span.end - span.first);
    for (size_t i = span.first; i < span.end; i++) {
        if (usual && points[i].is_outlier)
            continue;
        const struct pk_pool_run *run = &pool->runs.items[i];
        for (size_t r = 0; r < run->rows.count; r++) {
            means[run->rows.items[r].name].self[side] += run->rows.items[r].self / count;
            means[run->rows.items[r].name].cum[side] += run->rows.items[r].cum / count;
        }
        means[0].self[side] += pk_weight_real(points[i].total) / count;
    }
}

static bool comes_before(const struct pk_change_row *a, const struct pk_change_row *b) {
    return fabs(a->delta) != fabs(b->delta) ? fabs(a->delta) > fabs(b->delta) : strcmp(a->name, b->name) < 0;
}

static void offer_row(struct pk_change *change, struct pk_change_row row) {
    size_t at = change->row_count;
    change->row_count += at < PK_CHANGE_ROWS;
    for (; at > 0 && comes_before(&row, &change->rows[at - 1]); at--)
        if (at < PK_CHANGE_ROWS)
            change->rows[at] = change->rows[at - 1];
    if (at < PK_CHANGE_ROWS)
        change->rows[at] = row;
}

/* The means of a drift's first and last runs lie inside its ends. A weight that was never negative stays so. */
static struct pk_change_row stretch_row(const char *name, const double self[2], double scale) {
    double beyond = (self[1] - self[0]) * (scale - 1) / 2, least = fmin(self[0], self[1]) < 0 ? -INFINITY : 0;
    double before = fmax(self[0] - beyond, least), after = fmax(self[1] + beyond, least);
    return (struct pk_change_row){name, before, after, after - before};
}

/* Whether a weight is nearer to having had all of the change than just its share of it. */
static bool stands_out(const double weight[2], const double total[2]) {
    double share = weight[0] / total[0], part = (weight[1] - weight[0]) / (total[1] - total[0]);
    return share < 0.9 && part - share > 0.3 * (1 - share);
}

static void find_causes(const struct pk_strtab *names, const struct means *means, double scale,
                        struct pk_change *change) {
    const double *total = means[0].self;
    double delta = total[1] - total[0], largest_part = 0, least_cum = INFINITY;
    change->row_count = 0;
    change->under = NULL;
    change->is_uniform = total[0] > 0 && delta != 0;
    for (uint32_t id = 1; id < pk_strtab_size(names); id++) {
        const double *self = means[id].self, *cum = means[id].cum;
        if (fabs(self[1] - self[0]) > 1e-12 * fabs(self[0]))
            offer_row(change, stretch_row(pk_strtab_get(names, id), self, scale));
        if (total[0] <= 0 || delta == 0)
            continue;
        change->is_uniform &= self[0] < 0.9 * total[0] && !stands_out(self, total) && !stands_out(cum, total);
        largest_part = fmax(largest_part, (self[1] - self[0]) / delta);
        if ((cum[1] - cum[0]) / delta >= 0.7 && stands_out(cum, total) && cum[0] + cum[1] < least_cum) {
            least_cum = cum[0] + cum[1];
            change->under = pk_strtab_get(names, id);
        }
    }
    if (largest_part >= 0.5)
        change->under = NULL;
}

bool pk_pool_explain(struct pk_pool *pool, const struct pk_span sides[2], double scale, struct pk_change *change,
                     struct pk_error *err) {
    struct means *means = NULL;
    bool ok = pk_vec_extend(&pool->runs, pool->trend->points.items.count, err);
    for (int side = 0; side < 2; side++)
        for (size_t i = sides[side].first; ok && i < sides[side].end; i++)
            ok = read_run(pool, i, err);
    if (!ok || !pk_array_new(means, pk_strtab_size(&pool->trend->names), err))
        return false;
    add_side(pool, sides[0], 0, means);
    add_side(pool, sides[1], 1, means);
    find_causes(&pool->trend->names, means, scale, change);
    free(means);
    return true;
}

static double weight_of(const struct pk_pool_run *run, uint32_t name, bool is_cum) {
    for (size_t i = 0; i < run->rows.count; i++)
        if (run->rows.items[i].name == name)
            return is_cum ? run->rows.items[i].cum : run->rows.items[i].self;
    return 0;
}

bool pk_pool_place(struct pk_pool *pool, const struct pk_span sides[2], const struct pk_change *change,
                   struct pk_place *place, struct pk_error *err) {
    size_t first = sides[0].first, count = sides[1].end - first;
    if (!change->row_count || change->is_uniform || count < RUNS_TO_PLACE)
        return true;
    uint32_t name =
        pk_strtab_find(&pool->trend->names, pk_text_of(change->under ? change->under : change->rows[0].name));
    double *values;
    if (!pk_array_new(values, 2 * count, err))
        return false;
    /* A share is free of the noise that a busy machine adds to all functions alike. */
    for (int as_share = 0; as_share < 2; as_share++) {
        for (size_t i = 0; i < count; i++) {
            double total = pk_weight_real(pool->trend->points.items.items[first + i].total);
            values[i] =
                weight_of(&pool->runs.items[first + i], name, change->under) / (as_share && total != 0 ? total : 1);
        }
        struct pk_place found = pk_place_near(values, count, sides[1].first - first, values + count);
        if (found.clarity > place->clarity && found.earliest > 1 && found.latest + 1 < count)
            *place =
                (struct pk_place){first + found.likeliest, first + found.earliest, first + found.latest, found.clarity};
    }
    free(values);
    return true;
}

void pk_pool_forget(struct pk_pool *pool, size_t end) {
    for (size_t i = 0; i < end && i < pool->runs.count; i++) {
        pk_vec_free(&pool->runs.items[i].rows);
        pool->runs.items[i].is_read = false;
    }
}

void pk_pool_fini(struct pk_pool *pool) {
    pk_pool_forget(pool, pool->runs.count);
    pk_vec_free(&pool->runs);
}
