#include "report/page/build.h"

#include "report/query/items.h"
#include "report/query/transform.h"
#include "report/time/timeline_build.h"

enum { SUMMARY_ROWS = 5, MOST_LABEL_KEYS = 50 };

static const struct pk_note_kind many_keys = {
    "page.many-keys", PK_NOTE_HINT,
    .wording = "Only the first {} of {} label keys are offered as groups. --group=label:KEY adds another."};

static void measure_fini(struct pk_page_measure *measure) {
    pk_selection_fini(&measure->selection);
    free(measure->heights);
    pk_vec_free(&measure->calls);
    for (size_t part = 0; part < PK_PAGE_PARTS; part++)
        pk_vec_free(&measure->parts[part]);
}

static bool add_measure(struct pk_page *page, struct pk_run *run, struct pk_query query, const char *name,
                        struct pk_error *err) {
    struct pk_page_measure measure = {0};
    pk_page_entries *whole = &measure.parts[PK_PAGE_WHOLE];
    query.by = name;
    query.group = NULL;
    bool ok = pk_select(run, &query, &measure.selection, err);
    for (size_t i = 0; ok && i < measure.selection.items.count; i++) {
        const struct pk_item *item = &measure.selection.items.items[i];
        ok =
            pk_vec_push(whole, ((struct pk_page_entry){item->weight, 0, item->sample.stack, item->sample.labels}), err);
    }
    pk_vec_free(&measure.selection.items);
    /* After an unclean exit, `leaked` answers as `live`. */
    bool is_known = ok && pk_page_measure(page, measure.selection.measure);
    if (ok && !is_known && pk_vec_push(&page->measures, measure, err))
        return true;
    measure_fini(&measure);
    return is_known;
}

/* A measure that the query makes no sense for, such as `leaked` in a window, is left out unless it was asked for. */
static bool add_measures(struct pk_page *page, struct pk_run *run, const struct pk_query *query, struct pk_error *err) {
    const char *wanted = pk_query_measure(run, query), *name;
    if (!add_measure(page, run, *query, wanted, err))
        return false;
    page->measure = page->measures.items[0].selection.measure;
    for (size_t i = 0; (name = pk_run_offered_measure(run, i)); i++)
        if (strcmp(name, page->measure) != 0 && !add_measure(page, run, *query, name, err) && err->code != PK_E_USAGE)
            return false;
    return true;
}

static bool add_group(struct pk_page *page, const char *name, struct pk_error *err) {
    struct pk_strtab all = {0};
    struct pk_grouping grouping;
    bool ok = pk_grouping_init(&grouping, page->run, name, NULL, NULL, &all, err);
    struct pk_page_group group = {.name = name, .by_label = grouping.by_label};
    size_t count = group.by_label ? page->label_sets.count : page->frames.count;
    ok = ok && pk_array_new(group.keys, count, err);
    for (size_t i = 0; ok && i < count; i++) {
        struct pk_text text = pk_strtab_text(&all, group.by_label ? grouping.label_keys[page->label_sets.items[i]]
                                                                  : grouping.frame_keys[page->frames.items[i]]);
        if (!group.by_label && i < PK_PAGE_FIRST_FRAME)
            text = pk_text_of(i == PK_PAGE_NO_FRAME ? PK_NO_FRAMES_NAME : PK_PAGE_DROPPED_NAME);
        ok = pk_strtab_intern(&page->names, text, &group.keys[i], err);
    }
    ok = ok && pk_vec_push(&page->groups, group, err);
    if (!ok)
        free(group.keys);
    pk_grouping_fini(&grouping);
    pk_strtab_fini(&all);
    return ok;
}

/* The flame graph is the page's view of whole stacks, and a comma in a label's key would read as a list of groups. */
static bool is_offered(const char *group) {
    return strcmp(group, "stack") != 0 && strcmp(group, "profile") != 0 && !strchr(group, ',');
}

static bool add_groups(struct pk_page *page, struct pk_error *err) {
    bool ok = true;
    size_t keys = 0;
    for (uint32_t id = 1; ok && id < pk_strtab_size(&page->group_names); id++) {
        const char *name = pk_strtab_get(&page->group_names, id);
        bool is_too_many = pk_text_starts(pk_text_of(name), "label:") && ++keys > MOST_LABEL_KEYS;
        if (is_offered(name) && (!is_too_many || strcmp(name, page->group) == 0))
            ok = add_group(page, name, err);
    }
    return ok && (keys <= MOST_LABEL_KEYS ||
                  pk_notes_put(&page->notes, &many_keys, PK_NOTE_VALUES(PK_INT(MOST_LABEL_KEYS), PK_INT(keys)), err));
}

/* A function may have calls and yet be on none of the page's stacks, so this can add names. */
static bool add_calls(struct pk_page *page, struct pk_error *err) {
    struct pk_strtab all = {0};
    struct pk_grouping grouping = {0};
    uint32_t *keys = NULL; /* by key of `all` */
    bool ok = true;
    for (size_t m = 0; ok && m < page->measures.count; m++) {
        struct pk_page_measure *measure = &page->measures.items[m];
        const struct pk_call_figures *calls = &measure->selection.calls;
        if (calls->is_whole && !keys)
            ok = pk_grouping_init(&grouping, page->run, "function", NULL, NULL, &all, err) &&
                 pk_array_new(keys, pk_strtab_size(&all), err);
        for (size_t i = 0; ok && calls->is_whole && i < calls->list.count; i++) {
            struct pk_call_figure figure = calls->list.items[i];
            uint32_t ends[2] = {figure.caller ? grouping.frame_keys[figure.caller] : 0,
                                grouping.frame_keys[figure.callee]};
            for (size_t end = 0; ok && end < 2; end++)
                if (ends[end] && !keys[ends[end]])
                    ok = pk_strtab_intern(&page->names, pk_strtab_text(&all, ends[end]), &keys[ends[end]], err);
            ok = ok && pk_vec_push(&measure->calls,
                                   ((struct pk_page_call){keys[ends[0]], keys[ends[1]], figure.weight}), err);
        }
        pk_vec_free(&measure->selection.calls.list);
    }
    free(keys);
    pk_grouping_fini(&grouping);
    pk_strtab_fini(&all);
    return ok;
}

static bool choose_group(struct pk_page *page, const struct pk_query *query, struct pk_error *err) {
    const char *group = pk_query_group(page->run, query);
    page->group = group && *group ? group : "function";
    if (!pk_group_list(page->run, &page->group_names, err))
        return false;
    if (is_offered(page->group) && pk_strtab_find(&page->group_names, pk_text_of(page->group)))
        return true;
    pk_error_set(err, PK_E_USAGE,
                 "--group=%s: the report takes a single group of the run, other than stack and profile", page->group);
    pk_group_append_list(page->run, err);
    return false;
}

static void take_scaled(struct pk_page *page, struct pk_page_options *options) {
    for (size_t i = 0; i < options->scaled.count; i++) {
        struct pk_page_scaled *scaled = &options->scaled.items[i];
        struct pk_page_measure *measure = pk_page_measure(page, scaled->measure);
        if (measure && !measure->parts[PK_PAGE_SCALED].count) {
            measure->parts[PK_PAGE_SCALED] = scaled->entries;
            scaled->entries = (pk_page_entries){0};
        }
    }
}

bool pk_page_build(struct pk_run *run, const struct pk_query *query, struct pk_page_options *options,
                   struct pk_page *out, struct pk_error *err) {
    *out = (struct pk_page){.run = run};
    /* The page groups for itself, so its stacks must suit every group. */
    struct pk_query ungrouped = *query;
    ungrouped.by = ungrouped.group = NULL;
    pk_run_seal(run);
    if (!pk_run_named_frame(run, pk_text_of(PK_OUTSIDE_ROOT_NAME), &out->outside, err) ||
        !choose_group(out, query, err) || !pk_summary_build(run, query, SUMMARY_ROWS, &out->summary, err) ||
        !add_measures(out, run, query, err))
        return false;
    take_scaled(out, options);
    return pk_page_slice(out, run, &ungrouped, err) && pk_page_renumber(out, options->most_nodes, err) &&
           add_groups(out, err) && add_calls(out, err) &&
           (!options->has_source || pk_page_read_source(out, &options->source_dirs, err));
}

void pk_page_fini(struct pk_page *page) {
    for (size_t i = 0; i < page->measures.count; i++)
        measure_fini(&page->measures.items[i]);
    for (size_t i = 0; i < page->groups.count; i++)
        free(page->groups.items[i].keys);
    pk_summary_fini(&page->summary);
    pk_notes_fini(&page->notes);
    pk_vec_free(&page->measures);
    pk_vec_free(&page->nodes);
    pk_vec_free(&page->frames);
    pk_vec_free(&page->label_sets);
    pk_vec_free(&page->groups);
    pk_strtab_fini(&page->group_names);
    pk_strtab_fini(&page->names);
    pk_vec_free(&page->edges);
    pk_annotation_fini(&page->source);
    pk_timeline_fini(&page->readings);
    *page = (struct pk_page){0};
}
