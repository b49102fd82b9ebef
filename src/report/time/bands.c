#include "report/time/bands.h"

#include "report/stacks/paths.h"

static bool find_places(struct pk_banding *banding, const struct pk_run *run, struct pk_error *err) {
    const struct pk_grouping *grouping = &banding->grouping;
    bool by_stack = grouping->by_frame == PK_BY_STACK;
    banding->places[0] = by_stack || !grouping->by_frame ? 0 : grouping->no_frames;
    for (uint32_t id = 1; grouping->by_frame && id < run->stacks.nodes.count; id++) {
        uint32_t key = grouping->frame_keys[run->stacks.nodes.items[id].key], *place = &banding->places[id];
        *place = key && !by_stack ? key : banding->places[pk_run_parent(run, id)];
        if (key && by_stack && !pk_tree_child(&banding->paths, place, key, err))
            return false;
    }
    return true;
}

bool pk_banding_init(struct pk_banding *out, struct pk_timeline *timeline, struct pk_error *err) {
    const struct pk_selection *selection = &timeline->selection;
    *out = (struct pk_banding){.timeline = timeline};
    return pk_grouping_init(&out->grouping, selection->run, selection->group, selection->hidden, NULL, &timeline->names,
                            err) &&
           pk_tree_init(&out->paths, err) && pk_array_new(out->places, selection->run->stacks.nodes.count, err) &&
           find_places(out, selection->run, err);
}

void pk_banding_fini(struct pk_banding *banding) {
    pk_grouping_fini(&banding->grouping);
    pk_tree_fini(&banding->paths);
    free(banding->places);
    pk_vec_free(&banding->members);
    pk_map_fini(&banding->member_ids);
    pk_vec_free(&banding->entries);
}

bool pk_banding_member(struct pk_banding *banding, pk_stack_id stack, pk_labels_id labels, uint32_t *member,
                       struct pk_error *err) {
    struct pk_member wanted = {.place = banding->places[stack],
                               .label = banding->grouping.by_label ? banding->grouping.label_keys[labels] : 0};
    uint64_t key = pk_pair(wanted.place, wanted.label);
    uint32_t id = pk_map_get(&banding->member_ids, key);
    *member = id ? id - 1 : (uint32_t)banding->members.count;
    return id ||
           (pk_vec_push(&banding->members, wanted, err) && pk_map_set(&banding->member_ids, key, *member + 1, err));
}

static bool name_member(const struct pk_banding *banding, struct pk_member member, const char **result,
                        struct pk_error *err) {
    const struct pk_grouping *grouping = &banding->grouping;
    struct pk_strtab *names = &banding->timeline->names;
    const char *label = pk_strtab_get(names, member.label), *joiner = grouping->by_frame && *label ? " | " : "";
    struct pk_out name = {0};
    if (grouping->labels_first)
        pk_out_printf(&name, "%s%s", label, joiner);
    if (grouping->by_frame != PK_BY_STACK)
        pk_out_string(&name, pk_strtab_get(names, member.place));
    else if (member.place)
        pk_path_write(&name, &banding->paths, names, member.place);
    else
        pk_out_string(&name, PK_NO_FRAMES_NAME);
    if (!grouping->labels_first)
        pk_out_printf(&name, "%s%s", joiner, label);
    struct pk_text text = pk_out_text(&name);
    uint32_t id = 0;
    bool ok = pk_out_flush(&name, err) && pk_strtab_intern(names, text, &id, err);
    *result = pk_strtab_get(names, id);
    pk_out_fini(&name);
    return ok;
}

struct rank {
    pk_weight weight, running;
    uint32_t member;
};

static int compare_entries(const void *a, const void *b) {
    const struct pk_band_entry *x = a, *y = b;
    return PK_ORDER(x->point, y->point);
}

static int compare_ranks(const void *a, const void *b) {
    const struct rank *x = a, *y = b;
    return x->weight != y->weight ? PK_ORDER(y->weight, x->weight) : PK_ORDER(x->member, y->member);
}

static void rank_members(struct pk_banding *banding, bool are_changes, struct rank *ranks) {
    pk_vec_sort(&banding->entries, compare_entries);
    const struct pk_band_entry *entries = banding->entries.items;
    for (size_t start = 0, end = 0; start < banding->entries.count; start = end) {
        for (; end < banding->entries.count && entries[end].point == entries[start].point; end++)
            ranks[entries[end].member].running += entries[end].weight;
        for (size_t i = start; i < end; i++) {
            struct rank *rank = &ranks[entries[i].member];
            if (!are_changes || rank->running > rank->weight)
                rank->weight = rank->running;
        }
    }
    for (uint32_t i = 0; i < banding->members.count; i++)
        ranks[i].member = i;
    qsort(ranks, banding->members.count, sizeof *ranks, compare_ranks);
}

static bool add_band(struct pk_timeline *timeline, const char *name, bool is_other, struct pk_error *err) {
    struct pk_band band = {.name = name, .is_other = is_other};
    return pk_vec_push(&timeline->bands, band, err) &&
           pk_array_new(timeline->bands.items[timeline->bands.count - 1].values, timeline->points.count, err);
}

/* Turns a band's sums into what is shown, and says whether any of that is not zero. */
static bool settle_band(struct pk_timeline *timeline, struct pk_band *band, bool are_changes) {
    pk_weight running = 0;
    bool any = false;
    for (size_t i = 0; i < timeline->points.count; i++) {
        running = band->values[i] + (are_changes ? running : 0);
        pk_weight value = band->values[i] = pk_selection_mean(&timeline->selection, running);
        timeline->points.items[i].total += value;
        band->weight = !are_changes ? band->weight + value : value > band->weight ? value : band->weight;
        any |= value != 0;
    }
    return any;
}

bool pk_banding_finish(struct pk_banding *banding, size_t top, bool are_changes, struct pk_error *err) {
    struct pk_timeline *timeline = banding->timeline;
    size_t count = banding->members.count;
    struct rank *ranks = NULL;
    uint32_t *bands = NULL; /* by member */
    bool ok = pk_array_new(ranks, count, err) && pk_array_new(bands, count, err);
    if (ok)
        rank_members(banding, are_changes, ranks);
    for (size_t i = 0; ok && i < count; i++) {
        const char *name;
        bands[ranks[i].member] = (uint32_t)timeline->bands.count;
        if (i < top && ranks[i].weight > 0)
            ok = name_member(banding, banding->members.items[ranks[i].member], &name, err) &&
                 add_band(timeline, name, false, err);
    }
    ok = ok && add_band(timeline, PK_OTHER_NAME, true, err);
    for (size_t i = 0; ok && i < banding->entries.count; i++) {
        const struct pk_band_entry *entry = &banding->entries.items[i];
        timeline->bands.items[bands[entry->member]].values[entry->point] += entry->weight;
    }
    for (size_t i = 0; ok && i < timeline->bands.count; i++) {
        struct pk_band *band = &timeline->bands.items[i];
        if (!settle_band(timeline, band, are_changes) && band->is_other && i > 0) {
            free(band->values);
            timeline->bands.count--;
        }
    }
    free(ranks);
    free(bands);
    return ok;
}
