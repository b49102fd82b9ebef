#include "report/page/page.h"

#include "report/time/readings.h"
#include "report/time/series.h"
#include "report/time/timeline_build.h"

static const struct pk_note_kind few_slices = {
    "page.few-slices", PK_NOTE_HINT,
    .wording = "To keep this file small, time is cut into only {} slices. --from and --to give finer ones."};

/* An entry takes one to three bytes of the file. */
enum { MOST_SLICES = 250, FEWEST_SLICES = 10, MOST_ENTRIES = 1500000 };

static void choose_kind(const struct pk_page *page, struct pk_page_measure *measure) {
    const struct pk_measure_type *type = measure->selection.type;
    const char *source = type->derived_from ? type->derived_from : measure->selection.measure;
    uint32_t stored;
    if (!pk_page_measure(page, source) || !pk_run_find_measure(page->run, source, &stored) ||
        !pk_measure_has_time(page->run, stored) || (type->form == PK_FORM_FINAL && !type->derived_from))
        return;
    measure->source = source;
    bool is_of_dumps = pk_time_axis_of(page->run).is_series && !pk_series_is_cumulative(page->run, source);
    const enum pk_page_kind kinds[] = {[PK_FORM_FLOW] = is_of_dumps ? PK_PAGE_DUMP : PK_PAGE_FLOW,
                                       [PK_FORM_LEVEL] =
                                           type->moment == PK_MOMENT_HIGHEST ? PK_PAGE_PEAK : PK_PAGE_LEVEL,
                                       [PK_FORM_PEAK] = PK_PAGE_PEAK,
                                       [PK_FORM_GROWTH] = PK_PAGE_GROWTH,
                                       [PK_FORM_FINAL] = PK_PAGE_TIMELESS};
    measure->kind = kinds[type->form];
}

static bool has_slices(const struct pk_page_measure *measure) {
    return measure->source && !measure->selection.type->derived_from;
}

/* A level's slice starts with one snapshot and ends with the next. This hands on each snapshot as a series does a dump.
 */
struct snapshots {
    struct pk_slice_visitor visitor;
    size_t count;
};

static bool add_as_dump(void *context, size_t slice, enum pk_slice_part part, pk_stack_id stack, pk_labels_id labels,
                        pk_weight weight, struct pk_error *err) {
    const struct snapshots *s = context;
    bool ok = true;
    for (enum pk_slice_part each = PK_SLICE_SUM; ok && each <= PK_SLICE_RISE; each++) {
        if (part == PK_SLICE_RISE && !slice)
            ok = s->visitor.visit(s->visitor.context, 0, each, stack, labels, weight, err);
        /* The first slice's sum counts from nothing, and so includes its rise. */
        if (ok && slice + 1 < s->count && (part == PK_SLICE_SUM || !slice))
            ok = s->visitor.visit(s->visitor.context, slice + 1, each, stack, labels,
                                  part == PK_SLICE_SUM ? weight : -weight, err);
    }
    return ok;
}

static bool visit_slices(const struct pk_page *page, struct pk_run *run, const struct pk_query *query,
                         const char *measure, struct pk_slice_visitor visitor, struct pk_error *err) {
    struct snapshots snapshots = {visitor, page->edges.count - 1};
    if (page->has_snapshots)
        visitor = (struct pk_slice_visitor){add_as_dump, &snapshots};
    return pk_slices_visit(run, query, measure, &page->edges, visitor, err);
}

/* One try at slicing all the measures. */
struct slicer {
    size_t most;                     /* entries */
    struct pk_page_measure *measure; /* the one being sliced */
    size_t earlier;                  /* the entries of those before it */
    size_t entries, next_merge;      /* of all so far, some not yet merged; how many of them call for a merge */
    bool is_over;                    /* the try failed for having more than `most` */
};

/* Merging on the way keeps memory in step with the entries that are left, however many events went into them. */
static bool merge(struct slicer *s, struct pk_error *err) {
    pk_page_entries *sums = &s->measure->parts[PK_PAGE_SUMS], *rises = &s->measure->parts[PK_PAGE_RISES];
    if (!pk_page_merge(sums, err) || !pk_page_merge(rises, err))
        return false;
    s->entries = s->earlier + sums->count + rises->count;
    s->next_merge = (s->entries > MOST_ENTRIES ? s->entries : MOST_ENTRIES) / 4 * 5;
    s->is_over = s->entries > s->most;
    return !s->is_over;
}

static bool add_entry(void *context, size_t slice, enum pk_slice_part part, pk_stack_id stack, pk_labels_id labels,
                      pk_weight weight, struct pk_error *err) {
    struct slicer *s = context;
    pk_page_entries *entries = &s->measure->parts[part == PK_SLICE_SUM ? PK_PAGE_SUMS : PK_PAGE_RISES];
    return pk_vec_push(entries, ((struct pk_page_entry){weight, (uint32_t)slice, stack, labels}), err) &&
           (++s->entries < s->next_merge || merge(s, err));
}

/* Stops as soon as there are more than `most` entries, and leaves the measures without any. */
static bool slice_measures(struct pk_page *page, struct pk_run *run, const struct pk_query *query, size_t most,
                           bool *fits, struct pk_error *err) {
    struct slicer s = {.most = most, .next_merge = MOST_ENTRIES / 4 * 5};
    bool ok = true;
    for (size_t i = 0; ok && i < page->measures.count; i++) {
        s.measure = &page->measures.items[i];
        s.earlier = s.entries;
        if (has_slices(s.measure))
            ok = visit_slices(page, run, query, s.measure->source, (struct pk_slice_visitor){add_entry, &s}, err) &&
                 merge(&s, err);
    }
    for (size_t i = 0; s.is_over && i < page->measures.count; i++) {
        pk_vec_free(&page->measures.items[i].parts[PK_PAGE_SUMS]);
        pk_vec_free(&page->measures.items[i].parts[PK_PAGE_RISES]);
    }
    *fits = !s.is_over;
    return ok || s.is_over;
}

/* `context` has two sums for each slice. */
static bool add_to_total(void *context, size_t slice, enum pk_slice_part part, pk_stack_id stack, pk_labels_id labels,
                         pk_weight weight, struct pk_error *err) {
    (void)stack, (void)labels, (void)err;
    pk_weight(*totals)[2] = context;
    totals[slice][part] += weight;
    return true;
}

static bool find_heights(const struct pk_page *page, struct pk_run *run, struct pk_page_measure *measure,
                         struct pk_error *err) {
    const struct pk_measure_type *type = measure->selection.type;
    if (!has_slices(measure) || type->form != PK_FORM_LEVEL || type->counts_blocks)
        return true;
    size_t slices = page->edges.count - 1;
    pk_weight(*totals)[2] = NULL, before = 0;
    bool ok = pk_array_new(totals, slices, err) && pk_array_new(measure->heights, slices, err) &&
              visit_slices(page, run, &(struct pk_query){0}, measure->source,
                           (struct pk_slice_visitor){add_to_total, totals}, err);
    for (size_t i = 0; ok && i < slices; i++) {
        measure->heights[i] = before + totals[i][PK_SLICE_RISE];
        before += totals[i][PK_SLICE_SUM];
    }
    free(totals);
    return ok;
}

/* A window without any snapshot is cut evenly instead. */
static bool slice_snapshots(struct pk_page *page, struct pk_run *run, const struct pk_query *query,
                            struct pk_error *err) {
    struct pk_timeline timeline;
    struct pk_query window = {.from = query->from, .to = query->to};
    bool fits,
        ok = page->has_snapshots = pk_timeline_build(run, &window, (struct pk_timeline_options){0}, &timeline, err);
    for (size_t i = 0; ok && i < timeline.points.count; i++)
        ok = pk_vec_push(&page->edges, timeline.points.items[i].start, err);
    ok = ok && pk_vec_push(&page->edges, timeline.end, err);
    page->time_unit = timeline.time_unit;
    pk_timeline_fini(&timeline);
    return page->has_snapshots ? ok && slice_measures(page, run, query, SIZE_MAX, &fits, err) : err->code == PK_E_USAGE;
}

static bool slice_evenly(struct pk_page *page, struct pk_run *run, const struct pk_query *query, struct pk_error *err) {
    struct pk_time_axis axis = pk_time_axis_of(run);
    size_t finest = MOST_SLICES;
    /* Slices that are narrower than a coarse clock's steps would be empty and overfull by turns. */
    if (axis.resolution && axis.end / axis.resolution < MOST_SLICES)
        finest = axis.end / axis.resolution > FEWEST_SLICES ? (size_t)(axis.end / axis.resolution) : FEWEST_SLICES;
    for (size_t most = finest;; most /= 3) {
        bool fits, is_last_try = most <= FEWEST_SLICES || axis.is_series;
        if (!pk_slices_edges(run, query, most, &page->edges, &page->time_unit, err) ||
            !slice_measures(page, run, query, is_last_try ? SIZE_MAX : MOST_ENTRIES, &fits, err))
            return false;
        if (fits)
            return most == finest ||
                   pk_notes_put(&page->notes, &few_slices, PK_NOTE_VALUES(PK_INT(page->edges.count - 1)), err);
    }
}

bool pk_page_slice(struct pk_page *page, struct pk_run *run, const struct pk_query *query, struct pk_error *err) {
    if (!pk_time_axis_of(run).unit || query->at)
        return true;
    for (size_t i = 0; i < page->measures.count; i++)
        choose_kind(page, &page->measures.items[i]);
    struct pk_clock clock;
    bool has_snapshots = run->profiles.count == 1 && pk_clock_read(run, 0, &clock) && clock.has_snapshots;
    bool ok = (!has_snapshots || slice_snapshots(page, run, query, err)) &&
              (page->has_snapshots || slice_evenly(page, run, query, err));
    for (size_t i = 0; ok && i < page->measures.count; i++)
        ok = find_heights(page, run, &page->measures.items[i], err);
    page->readings.selection.run = run;
    return ok && pk_readings_collect(&page->readings, &page->edges, err);
}
