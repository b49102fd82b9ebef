#include "report/summary.h"

#include "model/events/events.h"
#include "model/events/journal.h"
#include "report/query/group.h"
#include "report/query/items.h"
#include "report/query/rollup.h"
#include "report/time/heap_query.h"
#include "report/time/rising.h"
#include "report/time/series.h"
#include "report/time/timeline_build.h"

#include <stdio.h>

static const struct pk_note_kind one_profile = {"counters.one-profile", PK_NOTE_HINT,
                                                .wording = "Counters and marks are those of profile {} alone."};

/* Rows for all the sections together, and the most for one. */
enum { SCREEN_ROWS = 16, MOST_FITTED_ROWS = 10, FEWEST_FITTED_ROWS = 3 };
enum { MOST_RISING_CANDIDATES = 10000 };

struct builder {
    struct pk_run *run;
    struct pk_query query;
    struct pk_summary *summary;
    const char *main_measure;
    size_t most_rows; /* in a section */
    pk_weight peak;
};

static void describe_profiles(const struct pk_run *run, struct pk_summary *summary) {
    const struct pk_profile *profiles = run->profiles.items;
    summary->format = pk_run_text(run, profiles[0].format);
    summary->command = pk_run_text(run, profiles[0].command);
    summary->ending = profiles[0].ending;
    struct pk_time_axis axis = pk_time_axis_of(run);
    summary->time_unit = axis.unit;
    pk_weight sum = 0;
    for (size_t i = 0; i < run->profiles.count; i++) {
        sum += profiles[i].duration_ns;
        if (profiles[i].duration_ns > summary->duration_ns)
            summary->duration_ns = profiles[i].duration_ns;
        if (summary->ending != PK_ENDING_UNCLEAN && profiles[i].ending != PK_ENDING_CLEAN)
            summary->ending = profiles[i].ending;
    }
    if (run->kind == PK_RUN_REPEATS && sum)
        summary->duration_ns = (int64_t)(sum / (pk_weight)run->profiles.count);
    if (axis.is_series && strcmp(axis.unit, PK_UNIT_NS) == 0 && axis.end - 1 > summary->duration_ns)
        summary->duration_ns = axis.end - 1;
}

static bool select_by(const struct builder *b, const char *measure, struct pk_selection *out, struct pk_error *err) {
    struct pk_query query = b->query;
    query.by = measure;
    /* What is live is so whenever it was allocated, and the peak is that of the time up to --at. */
    if (pk_measure_type(measure)->form == PK_FORM_LEVEL && !(query.at && strcmp(query.at, "peak") == 0))
        query.from = NULL;
    query.peak_takes_at = true;
    /* A group that divides up one kind of measure leaves the others by function. */
    const struct pk_group *group = pk_group_of_measure(query.group);
    if (group && strcmp(measure, b->main_measure) != 0 && strcmp(measure, group->measure) != 0 &&
        !(pk_measure_type(group->measure)->blocks &&
          (pk_measure_type(measure)->blocks || pk_measure_type(measure)->derived_from)))
        query.group = NULL;
    return pk_select(b->run, &query, out, err);
}

static int compare_rows(const void *a, const void *b) {
    const struct pk_summary_row *x = a, *y = b;
    return x->weight != y->weight ? PK_ORDER(y->weight, x->weight) : strcmp(x->name, y->name);
}

/* The section is valid until the next is added. */
static bool add_section(struct builder *b, struct pk_summary_section section, const struct pk_selection *selection,
                        struct pk_summary_section **out, struct pk_error *err) {
    section.measure = section.measure ? section.measure : selection->measure;
    section.share_of = section.share_of ? section.share_of : "total";
    section.unit = selection->unit;
    section.group = selection->group;
    if (!pk_vec_push(&b->summary->sections, section, err))
        return false;
    *out = &b->summary->sections.items[b->summary->sections.count - 1];
    return true;
}

static bool add_row(struct builder *b, struct pk_summary_section *section, struct pk_summary_row row,
                    struct pk_error *err) {
    uint32_t id;
    if (!row.weight)
        return true;
    if (!pk_strtab_intern(&b->summary->names, pk_text_of(row.name), &id, err))
        return false;
    row.name = pk_strtab_get(&b->summary->names, id);
    return pk_vec_push(&section->rows, row, err);
}

/* Each row is a share of the row of the same name in `wholes`, or if that is NULL of the total. */
static bool add_rows(struct builder *b, struct pk_summary_section heading, const struct pk_selection *selection,
                     const struct pk_rollup *wholes, struct pk_error *err) {
    struct pk_summary_section *section;
    struct pk_rollup rollup;
    bool ok = pk_rollup_weigh(selection, &rollup, err) && add_section(b, heading, selection, &section, err);
    if (ok)
        pk_vec_sort(&rollup.rows, pk_row_order_by_self);
    for (size_t i = 0; ok && i < rollup.rows.count && section->rows.count < b->most_rows; i++) {
        struct pk_row *row = &rollup.rows.items[i];
        if (!row->self || !(ok = pk_rollup_name(&rollup, row, err)))
            continue;
        pk_weight whole =
            wholes ? wholes->rows.items[pk_strtab_find(&wholes->names, pk_text_of(row->name))].self : selection->total;
        ok = add_row(b, section, (struct pk_summary_row){row->name, row->self, row->self_noise, whole}, err);
    }
    pk_rollup_fini(&rollup);
    return ok;
}

static bool add_survival(struct builder *b, const struct pk_selection *promoted, struct pk_error *err) {
    struct pk_summary_section heading = {
        .id = "survival", .title = "Survived into the old generation", .share_of = "allocated"};
    struct pk_selection allocated;
    struct pk_rollup wholes = {0};
    bool ok = select_by(b, "bytes", &allocated, err) && pk_rollup_build(&allocated, NULL, &wholes, err) &&
              add_rows(b, heading, promoted, &wholes, err);
    pk_rollup_fini(&wholes);
    pk_selection_fini(&allocated);
    return ok;
}

/* The rows of another query than the one that was given. */
static bool add_rows_by(struct builder *b, struct pk_query query, const char *measure,
                        struct pk_summary_section heading, struct pk_error *err) {
    struct builder other = *b;
    struct pk_selection selection;
    other.query = query;
    other.most_rows = heading.is_whole ? SIZE_MAX : b->most_rows;
    bool ok = select_by(&other, measure, &selection, err);
    selection.total = query.labels.count > b->query.labels.count ? selection.unfiltered_total : selection.total;
    ok = ok && add_rows(&other, heading, &selection, NULL, err);
    pk_selection_fini(&selection);
    return ok;
}

static bool add_resident(struct builder *b, const struct pk_selection *selection, struct pk_error *err) {
    struct pk_summary_section split = {.id = "memory", .title = "Resident, by kind", .is_whole = true};
    struct pk_query by_kind = b->query;
    by_kind.group = PK_LABEL_MEMORY;
    return add_rows_by(b, by_kind, selection->measure, split, err) &&
           add_rows(b, (struct pk_summary_section){.id = "resident", .title = "Resident, by holder"}, selection, NULL,
                    err);
}

static bool add_lost(struct builder *b, const char *measure, struct pk_error *err) {
    static const struct {
        const char *label, *id, *title;
    } parts[] = {{PK_LABEL_LEAK "=" PK_LEAK_DIRECT, "lost", "Lost"},
                 {PK_LABEL_LEAK "=" PK_LEAK_INDIRECT, "lost-indirect", "Lost, and held only by lost blocks"}};
    bool ok = true, has_lost_blocks = pk_label_key(b->run, pk_text_of(PK_LABEL_LEAK));
    for (size_t i = 0; ok && has_lost_blocks && i < PK_COUNT(parts); i++) {
        struct pk_query query = b->query;
        query.labels = (pk_string_list){0};
        for (size_t j = 0; ok && j < b->query.labels.count; j++)
            ok = pk_vec_push(&query.labels, b->query.labels.items[j], err);
        ok = ok && pk_vec_push(&query.labels, parts[i].label, err) &&
             add_rows_by(b, query, measure, (struct pk_summary_section){.id = parts[i].id, .title = parts[i].title},
                         err);
        pk_vec_free(&query.labels);
    }
    return ok;
}

static const char *live_title(const struct builder *b) {
    if (b->query.at || b->query.to)
        return "Live at that time";
    if (b->run->kind == PK_RUN_SERIES || !b->summary->time_unit)
        return "Live";
    return b->summary->ending == PK_ENDING_CLEAN ? "Never freed" : "Live at the end";
}

/* Adds the moment that the measure is of, if the run has a property for that. */
static bool date_title(struct builder *b, const char *measure, const char **title, struct pk_error *err) {
    char text[128];
    int64_t time;
    uint32_t id;
    snprintf(text, sizeof text, "%s.time", measure);
    if (b->run->profiles.count > 1 || !pk_run_property(b->run, 0, text, &time))
        return true;
    snprintf(text, sizeof text, "%s, at %s", *title, pk_format_time(time, PK_UNIT_NS).text);
    if (!pk_strtab_intern(&b->summary->names, pk_text_of(text), &id, err))
        return false;
    *title = pk_strtab_get(&b->summary->names, id);
    return true;
}

/* Adds the section that a measure has, if any. */
static bool add_rows_of(struct builder *b, const struct pk_selection *selection, struct pk_error *err) {
    struct pk_summary_section heading = {.id = "top", .title = "Costliest"};
    const char *measure = selection->measure;
    const struct pk_measure_type *type = selection->type;
    if (type->blocks == PK_BLOCKS_PROMOTED && pk_run_offers(b->run, "bytes"))
        return add_survival(b, selection, err);
    if (type->moment == PK_MOMENT_HIGHEST)
        return add_resident(b, selection, err);
    if (type->form == PK_FORM_FINAL && !type->derived_from)
        return add_lost(b, measure, err);
    if (type->form == PK_FORM_PEAK)
        heading = (struct pk_summary_section){.id = "peak", .title = "Held at the peak"};
    else if (type->form == PK_FORM_LEVEL && type->blocks && !type->counts_blocks)
        heading = (struct pk_summary_section){.id = "live", .title = live_title(b)};
    else if (type->section_title)
        heading = (struct pk_summary_section){.id = type->name, .title = type->section_title};
    else if (strcmp(measure, b->main_measure) != 0)
        return true;
    return date_title(b, measure, &heading.title, err) && add_rows(b, heading, selection, NULL, err);
}

static pk_weight idle_weight(const struct pk_summary_section *section) {
    for (size_t i = 0; i < section->rows.count; i++)
        if (strcmp(section->rows.items[i].name, "yes") == 0)
            return section->rows.items[i].weight;
    return 0;
}

/* Splits a measure by a label, if the run has it. */
static bool add_split(const struct builder *b, struct pk_summary_section heading, const char *group, const char *key,
                      struct pk_error *err) {
    struct builder split = *b;
    struct pk_selection selection = {0};
    split.query.group = group;
    split.most_rows = MOST_FITTED_ROWS;
    bool ok = !pk_label_key(b->run, pk_text_of(key)) || !pk_run_offers(b->run, heading.measure) ||
              (select_by(&split, heading.measure, &selection, err) && add_rows(&split, heading, &selection, NULL, err));
    pk_selection_fini(&selection);
    return ok;
}

static bool add_waiting(struct builder *b, struct pk_error *err) {
    static const struct pk_note_kind mostly_idle = {
        "wall.idle", PK_NOTE_HINT,
        .wording = "{}% of the elapsed time is of threads that wait for something to do. To leave it out: "
                   "profkit top --by=wall --label=" PK_LABEL_IDLE "=no"};
    static const struct pk_summary_section waits = {
        .id = "wait", .is_whole = true, .title = "Running and waiting", .measure = "wall"};
    static const struct pk_summary_section locks = {.id = "lock", .title = "Contended locks", .measure = "lock-wait"};
    static const struct pk_summary_section holders = {.id = "holder", .title = "Held by", .measure = "lock-blame"};
    size_t count = b->summary->sections.count;
    if (!add_split(b, waits, "label:" PK_LABEL_IDLE, PK_LABEL_IDLE, err))
        return false;
    if (b->summary->sections.count > count) {
        struct pk_summary_section *section = &b->summary->sections.items[--b->summary->sections.count];
        pk_weight idle = idle_weight(section), percent = idle ? 100 * idle / section->rows.items[0].whole : 0;
        pk_vec_free(&section->rows);
        if (percent >= 10 &&
            !pk_notes_put(&b->summary->notes, &mostly_idle, PK_NOTE_VALUES(PK_INT((int64_t)percent)), err))
            return false;
    }
    return add_split(b, waits, "wait", PK_LABEL_WAIT, err) && add_split(b, locks, "lock", PK_LABEL_LOCK, err) &&
           add_split(b, holders, b->query.group, PK_LABEL_LOCK, err);
}

static bool add_measure(struct builder *b, const char *measure, struct pk_error *err) {
    struct pk_selection selection;
    bool ok = select_by(b, measure, &selection, err);
    struct pk_summary_total total = {selection.measure, selection.unit, selection.accuracy, selection.total,
                                     selection.noise};
    ok = ok && pk_vec_push(&b->summary->totals, total, err) && add_rows_of(b, &selection, err);
    bool is_peak = pk_measure_type(measure)->form == PK_FORM_PEAK;
    if (is_peak)
        b->peak = selection.total;
    /* Each total has its margin beside it, and the peak its dump, which says what these notes would. */
    for (size_t i = 0; ok && i < pk_notes_count(&selection.notes); i++) {
        if (!pk_notes_is(&selection.notes, i, &pk_note_few_samples) && !(b->run->kind == PK_RUN_SERIES && is_peak))
            ok = pk_notes_copy(&b->summary->notes, &selection.notes, i, NULL, err);
    }
    pk_selection_fini(&selection);
    return ok;
}

static bool add_measures(struct builder *b, struct pk_error *err) {
    const struct pk_run *run = b->run;
    if (!add_measure(b, b->main_measure, err))
        return false;
    const char *name;
    for (uint32_t i = 0; (name = pk_run_offered_measure(run, i)); i++) {
        bool is_stored = i < run->measures.count;
        enum pk_measure_form form = pk_measure_type(name)->form;
        bool is_wanted = is_stored
                             ? !pk_query_has_time(&b->query) || (pk_measure_has_time(run, i) && form != PK_FORM_FINAL)
                             : form == PK_FORM_PEAK;
        if (is_wanted && strcmp(name, b->main_measure) != 0 && !add_measure(b, name, err))
            return false;
    }
    return true;
}

static bool add_rising(struct builder *b, struct pk_error *err) {
    struct pk_summary_section *section,
        heading = {.id = "rising", .title = "Rising steadily", .measure = "growth", .share_of = "peak"};
    struct pk_query query = b->query;
    query.by = "live";
    struct pk_timeline timeline;
    struct pk_timeline_options options = {.top = MOST_RISING_CANDIDATES, .points = PK_RISING_POINTS};
    bool ok = pk_timeline_build(b->run, &query, options, &timeline, err) &&
              add_section(b, heading, &timeline.selection, &section, err);
    size_t count = timeline.points.count;
    /* The last snapshot may lack stacks, or come after the program has cleaned up. */
    if (ok && timeline.kind == PK_TIMELINE_DUMPS && b->run->kind != PK_RUN_SERIES)
        count--;
    for (size_t i = 0; ok && i < timeline.bands.count; i++) {
        const struct pk_band *band = &timeline.bands.items[i];
        struct pk_summary_row row = {
            .name = band->name, .weight = pk_steady_rise(band->values, count), .whole = b->peak};
        ok = band->is_other || add_row(b, section, row, err);
    }
    pk_timeline_fini(&timeline);
    /* A window without a dump in it has nothing that rises. */
    return ok || err->code == PK_E_USAGE;
}

static bool find_peak_time(struct builder *b, const struct pk_window *window, struct pk_error *err) {
    struct pk_summary *summary = b->summary;
    uint32_t dump = 0;
    summary->has_peak_time = window->axis.is_series || b->run->profiles.count == 1;
    if (!window->axis.is_series)
        return !summary->has_peak_time || pk_heap_peak_time(b->run, 0, window, &summary->peak_time, err);
    bool ok = pk_series_peak(b->run, window, &dump, err);
    summary->peak_time = pk_dump_time(&window->axis, b->run, dump);
    return ok;
}

static bool add_reading(struct pk_summary *summary, struct pk_map *ids, const struct pk_record *record,
                        struct pk_error *err) {
    uint64_t key = pk_pair(record->name, record->unit != 0);
    uint32_t id = pk_map_get(ids, key);
    if (!id) {
        const char *name = pk_run_text(summary->run, record->name);
        struct pk_summary_counter counter = {name, pk_run_text(summary->run, record->unit), INT64_MAX, INT64_MIN, 0};
        struct pk_summary_mark mark = {.name = name, .first = record->time};
        id = 1 + (uint32_t)(record->unit ? summary->counters.count : summary->marks.count);
        if (!(record->unit ? pk_vec_push(&summary->counters, counter, err) : pk_vec_push(&summary->marks, mark, err)) ||
            !pk_map_set(ids, key, id, err))
            return false;
    }
    if (!record->unit) {
        summary->marks.items[id - 1].count++;
        summary->marks.items[id - 1].last = record->time;
        return true;
    }
    struct pk_summary_counter *counter = &summary->counters.items[id - 1];
    counter->lowest = record->value < counter->lowest ? record->value : counter->lowest;
    counter->highest = record->value > counter->highest ? record->value : counter->highest;
    counter->last = record->value;
    return true;
}

static bool add_readings(struct builder *b, const struct pk_window *window, struct pk_error *err) {
    struct pk_journal_reader reader = {
        .run = b->run, .kind = PK_CHUNK_READINGS, .from = window->from, .to = window->to};
    if (!pk_journal_first_profile(b->run, PK_CHUNK_READINGS, &reader.profile))
        return true;
    struct pk_map ids = {0};
    bool ok = b->run->profiles.count == 1 ||
              pk_notes_put(&b->summary->notes, &one_profile, PK_NOTE_VALUES(PK_INT(reader.profile + 1)), err);
    while (ok && (ok = pk_journal_next(&reader, err)) && !reader.at_end)
        ok = add_reading(b->summary, &ids, &reader.record, err);
    pk_map_fini(&ids);
    pk_journal_reader_fini(&reader);
    return ok;
}

static bool add_time(struct builder *b, struct pk_error *err) {
    struct pk_window window;
    if (!pk_window_parse(b->run, &b->query, &window, err))
        return false;
    if (pk_timeline_exists(b->run, "live") &&
        (!find_peak_time(b, &window, err) || (!b->query.at && !add_rising(b, err))))
        return false;
    return window.axis.is_series || add_readings(b, &window, err);
}

static size_t section_rank(const struct pk_summary_section *section) {
    static const char *const order[] = {"wait",   "lock", "holder", "lost", "lost-indirect", "memory",   "resident",
                                        "pinned", "top",  "peak",   "live", "rising",        "temporary"};
    size_t rank = 0;
    while (rank < PK_COUNT(order) && strcmp(order[rank], section->id) != 0)
        rank++;
    /* Time comes before the part on memory. */
    return strcmp(section->id, "top") == 0 && !pk_measure_type(section->measure)->is_heap ? 0 : 1 + rank;
}

static int compare_sections(const void *a, const void *b) {
    return PK_ORDER(section_rank(a), section_rank(b));
}

static void trim_sections(struct pk_summary *summary, size_t limit) {
    size_t kept = 0;
    for (size_t i = 0; i < summary->sections.count; i++)
        if (summary->sections.items[i].rows.count)
            summary->sections.items[kept++] = summary->sections.items[i];
    summary->sections.count = kept;
    pk_vec_sort(&summary->sections, compare_sections);
    bool fits = limit == PK_SUMMARY_FIT;
    if (fits && kept) {
        limit = SCREEN_ROWS / kept;
        limit = limit > MOST_FITTED_ROWS ? MOST_FITTED_ROWS : limit < FEWEST_FITTED_ROWS ? FEWEST_FITTED_ROWS : limit;
    }
    for (size_t i = 0; i < kept; i++) {
        struct pk_summary_section *section = &summary->sections.items[i];
        pk_vec_sort(&section->rows, compare_rows);
        if (limit && !(fits && section->is_whole) && section->rows.count > limit)
            section->rows.count = limit;
    }
}

static const struct pk_summary_section *find_section(const struct pk_summary *summary, const char *id) {
    for (size_t i = 0; i < summary->sections.count; i++)
        if (strcmp(summary->sections.items[i].id, id) == 0)
            return &summary->sections.items[i];
    return NULL;
}

/* Whether a section has that row, with about the same weight. */
static bool has_like(const struct pk_summary_section *section, const struct pk_summary_row *row) {
    for (size_t i = 0; section && i < section->rows.count; i++)
        if (strcmp(section->rows.items[i].name, row->name) == 0)
            return pk_weight_abs(section->rows.items[i].weight - row->weight) <= row->weight / 10;
    return false;
}

static bool says_little(const struct pk_summary *summary, const struct pk_summary_section *section) {
    const struct pk_summary_row *first = section->rows.items;
    const struct pk_summary_section *live = find_section(summary, "live");
    if (strcmp(section->id, "top") == 0 || !pk_measure_type(section->measure)->is_heap)
        return false;
    if (strcmp(section->id, "rising") == 0) /* what was freed in the end is no leak */
        return !live || live->rows.items[0].whole < first->weight / 2;
    if ((section == live || strcmp(section->id, "peak") == 0) && has_like(find_section(summary, "resident"), first))
        return true;
    return pk_noise_margin(first->noise) > pk_weight_real(first->weight);
}

/* The sections on resident memory take the room of those that repeat them or are mere noise. */
static void make_room_for_resident(struct pk_summary *summary) {
    if (!find_section(summary, "resident"))
        return;
    for (size_t i = 0; i < summary->sections.count; i++) {
        struct pk_summary_section *section = &summary->sections.items[i];
        for (size_t j = 1; strcmp(section->id, "memory") == 0 && j < section->rows.count; j++)
            section->minor_rows += section->rows.items[j].weight < section->rows.items[j].whole / 100;
        if (says_little(summary, section))
            section->minor_rows = section->rows.count;
    }
    summary->repeats_rss = summary->counters.count == 1 && strcmp(summary->counters.items[0].name, PK_COUNTER_RSS) == 0;
}

bool pk_summary_build(struct pk_run *run, const struct pk_query *query, size_t limit, struct pk_summary *out,
                      struct pk_error *err) {
    *out = (struct pk_summary){.run = run};
    struct builder b = {.run = run, .query = *query, .summary = out, .main_measure = pk_query_measure(run, query)};
    b.most_rows = limit == PK_SUMMARY_FIT ? MOST_FITTED_ROWS : limit ? limit : SIZE_MAX;
    b.query.group = pk_query_group(run, query);
    describe_profiles(run, out);
    if (!pk_label_list_build(run, &out->labels, err) || !add_measures(&b, err) || !add_waiting(&b, err) ||
        (out->time_unit && !add_time(&b, err)))
        return false;
    trim_sections(out, limit);
    if (limit == PK_SUMMARY_FIT)
        make_room_for_resident(out);
    return true;
}

void pk_summary_fini(struct pk_summary *summary) {
    for (size_t i = 0; i < summary->sections.count; i++)
        pk_vec_free(&summary->sections.items[i].rows);
    pk_vec_free(&summary->totals);
    pk_vec_free(&summary->sections);
    pk_vec_free(&summary->counters);
    pk_vec_free(&summary->marks);
    pk_label_list_fini(&summary->labels);
    pk_notes_fini(&summary->notes);
    pk_strtab_fini(&summary->names);
}
