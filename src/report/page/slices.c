#include "report/page/page.h"

#include "report/time/readings.h"
#include "report/time/series.h"

static const struct pk_note_kind few_slices = {
    "page.few-slices", PK_NOTE_HINT,
    .wording = "To keep this file small, time is cut into only {} slices. --from and --to give finer ones."};

/* An entry takes one to three bytes of the file. */
enum { MOST_SLICES = 250, FEWEST_SLICES = 10, MOST_ENTRIES = 1500000 };

static bool is_named(const struct pk_page_measure *measure, const char *name) {
    return strcmp(measure->selection.measure, name) == 0;
}

static enum pk_page_kind kind_of(const struct pk_run *run, const struct pk_page_measure *measure) {
    const char *name = measure->selection.measure;
    bool is_peak = is_named(measure, "peak"), is_growth = is_named(measure, "growth");
    uint32_t stored;
    if (!pk_run_find_measure(run, is_peak || is_growth ? "live" : name, &stored) || !pk_measure_has_time(run, stored))
        return PK_PAGE_TIMELESS;
    if (is_peak || is_growth)
        return is_peak ? PK_PAGE_PEAK : PK_PAGE_GROWTH;
    if (is_named(measure, "live") || is_named(measure, "live-objects"))
        return PK_PAGE_LEVEL;
    if (is_named(measure, "leaked"))
        return PK_PAGE_TIMELESS;
    return pk_time_axis_of(run).is_series && !pk_series_is_cumulative(run, name) ? PK_PAGE_DUMP : PK_PAGE_FLOW;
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
        enum pk_page_kind kind = s.measure->kind = kind_of(run, s.measure);
        if (kind != PK_PAGE_TIMELESS && kind != PK_PAGE_PEAK && kind != PK_PAGE_GROWTH)
            ok = pk_slices_visit(run, query, s.measure->selection.measure, &page->edges,
                                 (struct pk_slice_visitor){add_entry, &s}, err) &&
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

static bool find_heights(struct pk_page *page, struct pk_run *run, struct pk_error *err) {
    uint32_t live;
    if (!pk_run_find_measure(run, "live", &live) || !pk_measure_has_time(run, live))
        return true;
    size_t slices = page->edges.count - 1;
    pk_weight(*totals)[2] = NULL, before = 0;
    bool ok = pk_array_new(totals, slices, err) && pk_array_new(page->heights, slices, err) &&
              pk_slices_visit(run, &(struct pk_query){0}, "live", &page->edges,
                              (struct pk_slice_visitor){add_to_total, totals}, err);
    for (size_t i = 0; ok && i < slices; i++) {
        page->heights[i] = before + totals[i][PK_SLICE_RISE];
        before += totals[i][PK_SLICE_SUM];
    }
    free(totals);
    return ok;
}

bool pk_page_slice(struct pk_page *page, struct pk_run *run, const struct pk_query *query, struct pk_error *err) {
    struct pk_time_axis axis = pk_time_axis_of(run);
    if (!axis.unit || query->at)
        return true;
    size_t finest = MOST_SLICES;
    /* Slices that are narrower than a coarse clock's steps would be empty and overfull by turns. */
    if (axis.resolution && axis.end / axis.resolution < MOST_SLICES)
        finest = axis.end / axis.resolution > FEWEST_SLICES ? (size_t)(axis.end / axis.resolution) : FEWEST_SLICES;
    size_t most = finest;
    for (;; most /= 3) {
        bool fits, is_last_try = most <= FEWEST_SLICES || axis.is_series;
        if (!pk_slices_edges(run, query, most, &page->edges, &page->time_unit, err) ||
            !slice_measures(page, run, query, is_last_try ? SIZE_MAX : MOST_ENTRIES, &fits, err))
            return false;
        if (fits)
            break;
    }
    page->readings.selection.run = run;
    return find_heights(page, run, err) && pk_readings_collect(&page->readings, &page->edges, err) &&
           (most == finest ||
            pk_notes_put(&page->notes, &few_slices, PK_NOTE_VALUES(PK_INT(page->edges.count - 1)), err));
}
