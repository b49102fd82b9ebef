/* Measures that are known as an amount for each stack from moment to moment, and not from the heap's events: those
 * whose row has a `moment`. A record sets the amount of one cell, and those of one time make one moment. */
#ifndef PK_MODEL_EVENTS_LEVELS_H
#define PK_MODEL_EVENTS_LEVELS_H

#include "base/containers/map.h"
#include "model/events/journal.h"

struct pk_level_cell {
    pk_weight weight;
    struct pk_noise noise;
    pk_stack_id stack;
    pk_labels_id labels;
};

/* A zeroed one is empty. */
struct pk_level_cells {
    PK_VEC(struct pk_level_cell) list;
    struct pk_map ids;
};

/* The index of a cell, which is added if it is new. */
PK_MUST_USE bool pk_level_cells_find(struct pk_level_cells *cells, pk_stack_id stack, pk_labels_id labels,
                                     uint32_t *index, struct pk_error *err);
void pk_level_cells_fini(struct pk_level_cells *cells);

/* Goes through the moments of one measure of one profile. */
struct pk_level_walk {
    struct pk_level_cells cells; /* after the moment that was taken last */
    pk_weight total;
    int64_t next_time; /* of the next moment; INT64_MAX at the end */
    PK_VEC(struct pk_level_change {
        pk_weight weight;
        uint32_t cell;
    })
    changes; /* which that moment made */
    uint32_t measure;
    struct pk_journal_reader reader;
};

/* On failure too, release `out` with pk_level_walk_close. */
PK_MUST_USE bool pk_level_walk_open(const struct pk_run *run, uint32_t profile, uint32_t measure,
                                    struct pk_level_walk *out, struct pk_error *err);
void pk_level_walk_close(struct pk_level_walk *walk);
/* Takes the next moment, of which there must be one. */
PK_MUST_USE bool pk_level_walk_step(struct pk_level_walk *walk, struct pk_error *err);
/* Takes every moment before `time`. */
PK_MUST_USE bool pk_level_walk_to(struct pk_level_walk *walk, int64_t time, struct pk_error *err);

/* The moment from `from` up to `to` with the highest total, and of several such the one that lasted longest. The state
 * then is that before `*time` + 1. */
PK_MUST_USE bool pk_level_peak_time(const struct pk_run *run, uint32_t profile, uint32_t measure, int64_t from,
                                    int64_t to, int64_t *time, struct pk_error *err);

#endif
