/* Collects a timeline's weights by point and by member of its group, and picks the members that get a band. */
#ifndef PK_REPORT_TIME_BANDS_H
#define PK_REPORT_TIME_BANDS_H

#include "report/query/group.h"
#include "report/time/timeline.h"

struct pk_member {
    uint32_t place, label; /* keys: the first of a frame, or for --group=stack a node of `paths` */
    uint32_t newest;       /* one more than the index of its newest entry */
};

struct pk_band_entry {
    pk_weight weight;
    uint32_t point, member;
};

struct pk_banding {
    struct pk_timeline *timeline;
    struct pk_grouping grouping;
    struct pk_tree paths;
    uint32_t *places; /* by stack */
    PK_VEC(struct pk_member) members;
    struct pk_map member_ids; /* one more than the index */
    PK_VEC(struct pk_band_entry) entries;
};

/* The timeline's selection must be made. On failure too, release `out` with pk_banding_fini. */
PK_MUST_USE bool pk_banding_init(struct pk_banding *out, struct pk_timeline *timeline, struct pk_error *err);
void pk_banding_fini(struct pk_banding *banding);

PK_MUST_USE bool pk_banding_member(struct pk_banding *banding, pk_stack_id stack, pk_labels_id labels, uint32_t *member,
                                   struct pk_error *err);

PK_MUST_USE static inline bool pk_banding_add(struct pk_banding *banding, size_t point, uint32_t member,
                                              pk_weight weight, struct pk_error *err) {
    uint32_t *newest = &banding->members.items[member].newest;
    if (*newest && banding->entries.items[*newest - 1].point == point) {
        banding->entries.items[*newest - 1].weight += weight;
        return true;
    }
    struct pk_band_entry entry = {weight, (uint32_t)point, member};
    *newest = (uint32_t)banding->entries.count + 1;
    return pk_vec_push(&banding->entries, entry, err);
}

/* Fills the timeline's bands and its points' totals. If `are_changes`, each weight also counts in all later points. */
PK_MUST_USE bool pk_banding_finish(struct pk_banding *banding, size_t top, bool are_changes, struct pk_error *err);

#endif
