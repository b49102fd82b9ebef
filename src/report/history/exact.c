#include "report/history/exact.h"

/* So many steps in a row, in one direction and of like sizes, are a drift. */
enum { DRIFT_STEPS = 6, DRIFT_STEP_RATIO = 4, LEAST_TO_WAVER = 8 };

static pk_weight step_to(const struct pk_point *points, size_t index) {
    return points[index].total - points[index - 1].total;
}

bool pk_exact_wavers(const struct pk_points *points) {
    size_t turns = 0, count = points->items.count;
    for (size_t i = 2; i < count; i++) {
        pk_weight earlier = step_to(points->items.items, i - 1), later = step_to(points->items.items, i);
        turns += earlier && later && (earlier < 0) != (later < 0);
    }
    return count >= LEAST_TO_WAVER && 3 * turns > count;
}

/* The last point of the like steps that start with the one to `first`. */
static size_t end_of_like_steps(const struct pk_point *points, size_t first, size_t count) {
    pk_weight least = pk_weight_abs(step_to(points, first)), most = least;
    size_t last = first;
    for (; last + 1 < count && (step_to(points, last + 1) < 0) == (step_to(points, first) < 0); last++) {
        pk_weight size = pk_weight_abs(step_to(points, last + 1));
        least = size < least ? size : least;
        most = size > most ? size : most;
        if (most > least * DRIFT_STEP_RATIO)
            break;
    }
    return last;
}

static struct pk_change change_between(const struct pk_point *points, size_t from, size_t to) {
    double delta = pk_weight_real(points[to].total - points[from].total);
    return (struct pk_change){.at = to,
                              .earliest = to,
                              .latest = to,
                              .before = points[from].total,
                              .after = points[to].total,
                              .interval = {delta, delta}};
}

bool pk_exact_find_changes(struct pk_pool *pool, struct pk_error *err) {
    struct pk_trend *trend = pool->trend;
    struct pk_point *points = trend->points.items.items;
    size_t count = trend->points.items.count;
    for (size_t i = 0; i < count; i++) {
        points[i].is_outlier = i && i + 1 < count && !points[i - 1].is_outlier && step_to(points, i) &&
                               points[i + 1].total == points[i - 1].total;
        points[i].level = pk_weight_real(points[i - points[i].is_outlier].total);
    }
    for (size_t i = 1; i < count; i++) {
        if (!step_to(points, i) || points[i].is_outlier || points[i - 1].is_outlier)
            continue;
        size_t from = i - 1, last = end_of_like_steps(points, i, count);
        last -= points[last].is_outlier;
        bool is_drift = last - from >= DRIFT_STEPS;
        i = is_drift ? last : i;
        struct pk_change change = change_between(points, from, i);
        change.is_drift = is_drift;
        change.earliest = is_drift ? from : i;
        pk_pool_forget(pool, from);
        if (!pk_pool_explain(pool, (struct pk_span[]){{from, from + 1}, {i, i + 1}}, 1, &change, err) ||
            !pk_vec_push(&trend->changes, change, err))
            return false;
    }
    return true;
}

void pk_exact_judge_last(struct pk_trend *trend, struct pk_span *stretch) {
    const struct pk_point *points = trend->points.items.items;
    size_t last = trend->points.items.count - 1, from = last - 1 - points[last - 1].is_outlier, first = from;
    while (first && (points[first - 1].is_outlier || points[first - 1].total == points[from].total))
        first--;
    trend->last = change_between(points, from, last);
    trend->last.earliest = first;
    trend->last.latest = from;
    *stretch = (struct pk_span){from, from + 1};
}
