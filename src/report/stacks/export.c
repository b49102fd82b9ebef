#include "report/stacks/export.h"

#include "report/time/window.h"

static const struct pk_note_kind left_out = {"export.left-out", PK_NOTE_CAUTION,
                                             .wording = "The filters do not apply to {}, which is left out."};

void pk_export_fini(struct pk_export *exported) {
    for (size_t i = 0; i < exported->measures.count; i++)
        pk_vec_free(&exported->measures.items[i].weights);
    pk_vec_free(&exported->measures);
    pk_tree_fini(&exported->stacks);
    pk_vec_free(&exported->rows);
    pk_notes_fini(&exported->notes);
    pk_strtab_fini(&exported->names);
    pk_vec_free(&exported->files);
    free(exported->nodes);
    pk_map_fini(&exported->row_ids);
}

size_t pk_export_path(const struct pk_export *exported, uint32_t node, uint32_t path[PK_MAX_DEPTH]) {
    size_t depth = 0;
    for (; node && depth < PK_MAX_DEPTH; node = exported->stacks.nodes.items[node].parent)
        path[depth++] = exported->stacks.nodes.items[node].key;
    return depth;
}

/* `keys` is by frame, with 0 for one that is left out. */
static bool map_stacks(struct pk_export *exported, const uint32_t *keys, struct pk_error *err) {
    const struct pk_tree *stacks = &exported->run->stacks;
    if (!pk_tree_init(&exported->stacks, err) || !pk_array_new(exported->nodes, pk_tree_size(stacks), err))
        return false;
    for (pk_stack_id stack = 1; stack < pk_tree_size(stacks); stack++) {
        struct pk_node node = stacks->nodes.items[stack];
        exported->nodes[stack] = exported->nodes[node.parent];
        if (keys[node.key] && !pk_tree_child(&exported->stacks, &exported->nodes[stack], keys[node.key], err))
            return false;
    }
    return true;
}

/* Dividing the running sum instead of each weight keeps the total exact. */
static void take_means(const struct pk_selection *selection, struct pk_export_measure *measure) {
    pk_weight sum = 0;
    for (size_t i = 0; selection->divisor > 1 && i < measure->weights.count; i++) {
        pk_weight before = pk_selection_mean(selection, sum);
        sum += measure->weights.items[i];
        measure->weights.items[i] = pk_selection_mean(selection, sum) - before;
    }
}

/* `label_keys` is by set of labels; NULL keeps the sets. */
static bool add_measure(struct pk_export *exported, const struct pk_selection *selection, const uint32_t *label_keys,
                        struct pk_error *err) {
    struct pk_export_measure added = {selection->measure, selection->unit,           selection->accuracy,
                                      selection->total,   .noise = selection->noise, .divisor = selection->divisor};
    if (!pk_vec_push(&exported->measures, added, err))
        return false;
    struct pk_export_measure *measure = &exported->measures.items[exported->measures.count - 1];
    for (size_t i = 0; i < selection->items.count; i++) {
        const struct pk_item *item = &selection->items.items[i];
        struct pk_export_row row = {exported->nodes[item->sample.stack],
                                    label_keys ? label_keys[item->sample.labels] : item->sample.labels};
        uint64_t key = pk_pair(row.labels, row.node);
        uint32_t id = pk_map_get(&exported->row_ids, key);
        if (!id && (!pk_vec_push(&exported->rows, row, err) ||
                    !pk_map_set(&exported->row_ids, key, id = (uint32_t)exported->rows.count, err)))
            return false;
        if (!pk_vec_extend(&measure->weights, id, err))
            return false;
        measure->weights.items[id - 1] += item->weight;
    }
    take_means(selection, measure);
    return true;
}

/* The chosen measure's notes come first. A note that only another has says which. */
static bool add_notes(struct pk_export *exported, const struct pk_selection *selection, bool is_chosen,
                      struct pk_error *err) {
    for (size_t i = 0; i < pk_notes_count(&selection->notes); i++) {
        const char *text = pk_notes_get(&selection->notes, i);
        if (!pk_strtab_find(&exported->notes.texts, pk_text_of(text)) &&
            !pk_notes_copy(&exported->notes, &selection->notes, i, is_chosen ? NULL : selection->measure, err))
            return false;
    }
    return true;
}

static bool map_visible_frames(struct pk_export *exported, const bool *hidden, struct pk_error *err) {
    uint32_t *keys;
    if (!pk_array_new(keys, exported->run->frames.count, err))
        return false;
    for (uint32_t frame = 1; frame < exported->run->frames.count; frame++)
        keys[frame] = hidden[frame] ? 0 : frame;
    bool ok = map_stacks(exported, keys, err);
    free(keys);
    return ok;
}

/* A time that suits the chosen measure may not suit another, as --at does not suit `cpu`. */
static bool add_other_measure(struct pk_export *exported, struct pk_run *run, struct pk_query query, const char *name,
                              struct pk_error *err) {
    struct pk_selection selection = {0};
    query.by = name;
    bool ok = pk_select(run, &query, &selection, err)
                  ? add_measure(exported, &selection, NULL, err) && add_notes(exported, &selection, false, err)
                  : err->code == PK_E_USAGE &&
                        pk_notes_put(&exported->notes, &left_out, PK_NOTE_VALUES(PK_STRING(name)), err);
    pk_selection_fini(&selection);
    return ok;
}

/* Readers divide by the duration to get rates, so it covers only what the window leaves of each profile. */
static bool measure_duration(struct pk_export *exported, const struct pk_query *query, struct pk_error *err) {
    const struct pk_run *run = exported->run;
    struct pk_window window = {0};
    if (pk_query_has_time(query) && !pk_window_parse(run, query, &window, err))
        return false;
    bool is_cut = window.axis.unit && !window.axis.is_series && strcmp(window.axis.unit, PK_UNIT_NS) == 0;
    exported->from_ns = is_cut ? window.from : 0;
    pk_weight sum = 0;
    for (size_t i = 0; i < run->profiles.count; i++) {
        int64_t end = run->profiles.items[i].duration_ns;
        end = is_cut && window.to < end ? window.to : end;
        sum += end > exported->from_ns ? pk_weight_of(end - exported->from_ns) : 0;
    }
    if (run->kind != PK_RUN_PARTS && run->profiles.count)
        sum /= run->profiles.count;
    exported->duration_ns = pk_weight_round(sum);
    return true;
}

bool pk_export_whole(struct pk_run *run, const struct pk_query *query, struct pk_export *out, struct pk_error *err) {
    if (pk_query_group(run, query))
        return pk_fail(err, PK_E_USAGE, "this format keeps every frame, so it takes no group");
    /* Wrappers are hidden for some measures only, and here all share their stacks. */
    struct pk_query whole = *query;
    whole.keep_wrappers |= !whole.hide_wrappers;
    struct pk_selection chosen = {0};
    out->run = run;
    out->chosen = SIZE_MAX;
    bool ok = pk_select(run, &whole, &chosen, err) && add_notes(out, &chosen, true, err) &&
              map_visible_frames(out, chosen.hidden, err) && measure_duration(out, query, err);
    for (size_t i = 0; ok && i < run->measures.count; i++) {
        const char *name = pk_run_text(run, run->measures.items[i].name);
        if (strcmp(name, chosen.measure) == 0) {
            out->chosen = out->measures.count;
            ok = add_measure(out, &chosen, NULL, err);
        } else {
            ok = add_other_measure(out, run, whole, name, err);
        }
    }
    if (ok && out->chosen == SIZE_MAX) {
        out->chosen = out->measures.count;
        ok = add_measure(out, &chosen, NULL, err);
    }
    for (size_t i = 0; ok && i < out->measures.count; i++)
        ok = pk_vec_extend(&out->measures.items[i].weights, out->rows.count, err);
    pk_selection_fini(&chosen);
    return ok;
}

static bool note_files(struct pk_export *exported, const struct pk_grouping *grouping, struct pk_error *err) {
    if (!pk_vec_extend(&exported->files, pk_strtab_size(&exported->names), err))
        return false;
    for (size_t i = 1; grouping->by_frame <= PK_BY_FILE && i < exported->run->frames.count; i++)
        if (!exported->files.items[grouping->frame_keys[i]])
            exported->files.items[grouping->frame_keys[i]] = exported->run->frames.items[i].file;
    return true;
}

struct weighed_row {
    struct pk_export_row row;
    pk_weight weight;
};

static int compare_rows(const void *left, const void *right) {
    const struct pk_export_row *a = left, *b = right;
    return PK_ORDER(pk_pair(a->labels, a->node), pk_pair(b->labels, b->node));
}

static bool finish_named_rows(struct pk_export *exported, uint32_t no_frames, struct pk_error *err) {
    struct pk_export_measure *measure = &exported->measures.items[0];
    PK_VEC(struct weighed_row) sorted = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < exported->rows.count; i++) {
        struct weighed_row item = {exported->rows.items[i], measure->weights.items[i]};
        if (item.weight < 0)
            ok = pk_fail(err, PK_E_USAGE, "some stacks have negative %s, which only --format=pprof can hold",
                         measure->name);
        else if (item.weight)
            ok = (item.row.node || pk_tree_child(&exported->stacks, &item.row.node, no_frames, err)) &&
                 pk_vec_push(&sorted, item, err);
    }
    pk_vec_sort(&sorted, compare_rows);
    exported->rows.count = measure->weights.count = sorted.count;
    for (size_t i = 0; i < sorted.count; i++) {
        exported->rows.items[i] = sorted.items[i].row;
        measure->weights.items[i] = sorted.items[i].weight;
    }
    pk_vec_free(&sorted);
    return ok;
}

bool pk_export_named(struct pk_run *run, const struct pk_query *query, struct pk_export *out, struct pk_error *err) {
    struct pk_selection selection = {0};
    struct pk_grouping grouping = {0};
    uint32_t *no_labels = NULL;
    out->run = run;
    bool ok = pk_select(run, query, &selection, err) && add_notes(out, &selection, true, err) &&
              pk_grouping_init(&grouping, run, selection.group, selection.hidden, NULL, &out->names, err) &&
              pk_array_new(no_labels, run->label_sets.count, err) && map_stacks(out, grouping.frame_keys, err) &&
              add_measure(out, &selection, grouping.by_label ? grouping.label_keys : no_labels, err) &&
              note_files(out, &grouping, err) && finish_named_rows(out, grouping.no_frames, err);
    free(no_labels);
    pk_grouping_fini(&grouping);
    pk_selection_fini(&selection);
    return ok;
}
