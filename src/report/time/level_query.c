#include "report/time/level_query.h"

#include "model/events/levels.h"

#include <math.h>

static const struct pk_note_kind growth = {"level.growth", PK_NOTE_SERIOUS,
                                           .wording = "This is the growth from {ns} to {ns}."};

/* Blocks that are there at both ends bring no noise. */
static struct pk_noise noise_between(struct pk_noise a, struct pk_noise b) {
    uint64_t observations =
        a.observations > b.observations ? a.observations - b.observations : b.observations - a.observations;
    return observations ? (struct pk_noise){observations, fabs(a.variance - b.variance)} : PK_NO_NOISE;
}

bool pk_level_items(const struct pk_run *run, uint32_t profile, uint32_t measure, const struct pk_window *window,
                    struct pk_selection *out, struct pk_error *err) {
    bool is_growth = window->has_from && !window->at_peak;
    bool is_peak = window->at_peak || (!is_growth && !window->has_at && out->type->moment == PK_MOMENT_HIGHEST);
    int64_t last = window->to ? window->to - 1 : 0;
    struct pk_level_walk before = {0}, after = {0};
    bool ok = (!is_peak || pk_level_peak_time(run, profile, measure, window->from, window->to, &last, err)) &&
              pk_level_walk_open(run, profile, measure, &after, err) && pk_level_walk_to(&after, last + 1, err) &&
              (!is_growth || (pk_level_walk_open(run, profile, measure, &before, err) &&
                              pk_level_walk_to(&before, window->from + 1, err)));
    for (size_t i = 0; ok && i < after.cells.list.count; i++) {
        struct pk_level_cell is = after.cells.list.items[i];
        struct pk_level_cell was = i < before.cells.list.count ? before.cells.list.items[i] : (struct pk_level_cell){0};
        struct pk_item item = {
            is.weight - was.weight, noise_between(is.noise, was.noise), {profile, is.stack, is.labels}};
        ok = !item.weight || pk_vec_push(&out->items, item, err);
    }
    pk_level_walk_close(&before);
    pk_level_walk_close(&after);
    int64_t end = window->to < window->axis.end ? window->to : window->axis.end;
    return ok && (!is_growth || window->from >= end ||
                  pk_notes_put(&out->notes, &growth, PK_NOTE_VALUES(PK_INT(window->from), PK_INT(end)), err));
}
