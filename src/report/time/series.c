#include "report/time/series.h"

uint32_t pk_series_dump_at(const struct pk_run *run, const struct pk_time_axis *axis, uint32_t measure, int64_t time) {
    uint32_t found = 0;
    bool any = false;
    for (uint32_t i = 0; i < run->profiles.count; i++) {
        if (pk_profile_has(run, i, measure) && (!any || pk_dump_time(axis, run, i) <= time)) {
            found = i;
            any = true;
        }
    }
    return found;
}

bool pk_series_peak(struct pk_run *run, const struct pk_window *window, uint32_t *dump, struct pk_error *err) {
    uint32_t index;
    pk_weight *totals;
    if (!pk_run_find_measure(run, "peak", &index) && !pk_run_find_measure(run, "live", &index))
        return pk_fail(err, PK_E_USAGE, "'%s' has no live bytes, so it has no peak", pk_run_text(run, run->name));
    if (!pk_run_read_measure(run, index, err) || !pk_array_new(totals, run->profiles.count, err))
        return false;
    const struct pk_measure *measure = &run->measures.items[index];
    for (size_t i = 0; i < measure->weights.count; i++)
        totals[run->samples.items[i].profile] += measure->weights.items[i];
    bool any = false;
    for (uint32_t i = 0; i < run->profiles.count; i++) {
        int64_t time = pk_dump_time(&window->axis, run, i);
        if (pk_profile_has(run, i, index) && time >= window->from && time <= window->to &&
            (!any || totals[i] > totals[*dump])) {
            *dump = i;
            any = true;
        }
    }
    free(totals);
    return any || pk_fail(err, PK_E_USAGE, "no dump lies in the window");
}

bool pk_series_items(const struct pk_run *run, uint32_t measure, uint32_t dump, int sign, struct pk_selection *out,
                     struct pk_error *err) {
    const struct pk_measure *column = &run->measures.items[measure];
    for (size_t i = 0; i < column->weights.count; i++) {
        struct pk_item item = {sign * column->weights.items[i], pk_measure_noise(column, i), run->samples.items[i]};
        if (item.sample.profile == dump && item.weight && !pk_vec_push(&out->items, item, err))
            return false;
    }
    return true;
}

bool pk_series_is_cumulative(const struct pk_run *run, const char *measure) {
    uint32_t live;
    return pk_measure_type(measure)->blocks == PK_BLOCKS_ALLOCATED && pk_run_find_measure(run, "live", &live);
}
