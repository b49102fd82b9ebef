#include "tui/strip.h"

#include "report/time/timeline_build.h"
#include "report/time/window.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

bool pk_strip_build(struct pk_strip *strip, struct pk_run *run, const struct pk_query *query, const char *measure,
                    struct pk_error *err) {
    if (!pk_timeline_exists(run, measure))
        return true;
    struct pk_query whole = *query;
    whole.by = measure;
    whole.from = whole.to = whole.at = whole.group = NULL;
    struct pk_timeline_options options = {.points = pk_timeline_quick_points(run, (size_t)pk_screen_columns())};
    struct pk_window window;
    if (!pk_window_parse(run, query, &window, err) || !pk_timeline_build(run, &whole, options, &strip->timeline, err))
        return false;
    strip->present = true;
    strip->from = window.at_peak && !window.has_from && !window.has_to ? strip->timeline.peak.time : window.from;
    strip->to = window.at_peak && !window.has_from && !window.has_to ? strip->from + 1 : window.to;
    if (window.has_at && !window.at_peak)
        strip->from = strip->to - (strip->timeline.kind == PK_TIMELINE_DUMPS ? 0 : 1);
    return true;
}

void pk_strip_fini(struct pk_strip *strip) {
    pk_timeline_fini(&strip->timeline);
    *strip = (struct pk_strip){0};
}

static size_t point_at(const struct pk_timeline *timeline, int column) {
    int last = pk_screen_columns() - 1;
    return (size_t)(column > last ? last : column < 0 ? 0 : column) * timeline->points.count / (size_t)(last + 1);
}

static double height_of(const struct pk_timeline *timeline, size_t index) {
    const struct pk_timeline_point *point = &timeline->points.items[index];
    double span = timeline->kind == PK_TIMELINE_RATE ? fmax((double)(point->end - point->start), 1) : 1;
    return fmax(pk_weight_real(point->total), 0) / span;
}

/* Marks the points from `first` to `last`, unless that is all of them. */
static void draw(const struct pk_timeline *timeline, int row, size_t first, size_t last, bool is_choosing) {
    static const char *const bars[] = {" ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    bool is_marked = is_choosing || first || last + 1 < timeline->points.count;
    double highest = 0;
    for (size_t i = 0; i < timeline->points.count; i++)
        highest = fmax(highest, height_of(timeline, i));
    int columns = pk_screen_columns();
    for (int column = 0; column < columns; column++) {
        size_t point = point_at(timeline, column);
        double height = height_of(timeline, point);
        for (size_t i = point; i < point_at(timeline, column + 1); i++)
            height = fmax(height, height_of(timeline, i));
        bool is_inside = point <= last && (point >= first || point_at(timeline, column + 1) > first);
        pk_screen_put(row, column, 1, is_marked && !is_inside ? PK_LOOK_FAINT : PK_LOOK_PLAIN,
                      bars[highest > 0 ? (int)ceil(8 * height / highest) : 0]);
        pk_screen_put(row + 1, column, 1, PK_LOOK_WARNING, is_marked && is_inside ? "▔" : " ");
    }
    if (!is_marked) {
        pk_screen_put(row + 1, 0, columns / 2, PK_LOOK_FAINT,
                      pk_format_time(timeline->start, timeline->time_unit).text);
        pk_screen_put_right(row + 1, columns / 2, columns - columns / 2, PK_LOOK_FAINT,
                            pk_format_time(timeline->end, timeline->time_unit).text);
    }
}

void pk_strip_draw(const struct pk_strip *strip, int row) {
    const struct pk_timeline_point *points = strip->timeline.points.items;
    size_t first = 0, last = strip->timeline.points.count - 1;
    while (first < last && points[first].end <= strip->from && points[first].start < strip->from)
        first++;
    while (last > first && points[last].start >= strip->to)
        last--;
    draw(&strip->timeline, row, first, last, false);
}

/* As it would be typed, and exact. */
static const char *spell(const struct pk_timeline *timeline, int64_t time, struct pk_arena *arena) {
    static const char *const units[] = {"ns", "us", "ms", "s"};
    if (strcmp(timeline->time_unit, PK_UNIT_NS) != 0)
        return pk_arena_printf(arena, "%" PRId64, time);
    size_t unit = 0;
    for (; unit + 1 < PK_COUNT(units) && time % 1000 == 0; unit++)
        time /= 1000;
    return pk_arena_printf(arena, "%" PRId64 "%s", time, units[unit]);
}

/* A level is taken at its highest in the window, which is what the strip shows. */
static bool take(const struct pk_timeline *timeline, size_t first, size_t last, struct pk_query *query,
                 struct pk_arena *arena, struct pk_error *err) {
    const struct pk_timeline_point *points = timeline->points.items;
    query->from = spell(timeline, points[first].start, arena);
    query->to = spell(timeline, points[last].end + (timeline->kind == PK_TIMELINE_DUMPS), arena);
    query->at = pk_measure_type(query->by)->form == PK_FORM_LEVEL ? "peak" : NULL;
    return (query->from && query->to) || pk_fail_memory(err);
}

bool pk_strip_take_peak(const struct pk_strip *strip, struct pk_query *query, struct pk_arena *arena,
                        struct pk_error *err) {
    const struct pk_timeline *timeline = &strip->timeline;
    if (pk_measure_type(query->by)->form == PK_FORM_FLOW)
        return take(timeline, timeline->peak.point, timeline->peak.point, query, arena, err);
    query->by = timeline->selection.measure;
    query->from = query->to = NULL;
    query->at = "peak";
    return true;
}

bool pk_strip_choose(const struct pk_strip *strip, int row, struct pk_keystroke first, struct pk_query *query,
                     struct pk_arena *arena, bool *chosen, struct pk_error *err) {
    const struct pk_timeline *timeline = &strip->timeline;
    size_t cursor = timeline->peak.point, anchor = cursor;
    bool is_anchored = false;
    for (struct pk_keystroke stroke = first;; stroke = pk_screen_wait(-1)) {
        uint32_t key = stroke.key;
        if (key == PK_KEY_PRESS || key == PK_KEY_RELEASE)
            cursor = point_at(timeline, stroke.column);
        else if (key == PK_KEY_LEFT || key == PK_KEY_HOME || key == 'g')
            cursor = key == PK_KEY_LEFT && cursor ? cursor - 1 : 0;
        else if (key == PK_KEY_RIGHT || key == PK_KEY_END || key == 'G')
            cursor =
                key == PK_KEY_RIGHT && cursor + 1 < timeline->points.count ? cursor + 1 : timeline->points.count - 1;
        if (!is_anchored || key == ' ')
            anchor = cursor;
        is_anchored |= key == ' ' || key == PK_KEY_PRESS;
        size_t low = cursor < anchor ? cursor : anchor, high = cursor < anchor ? anchor : cursor;
        *chosen = key == PK_KEY_ENTER || key == PK_KEY_RELEASE;
        if (*chosen)
            return take(timeline, low, high, query, arena, err);
        if (key == 'q' || key == PK_KEY_ESCAPE || key == PK_KEY_HANGUP)
            return true;
        char hint[200];
        snprintf(hint, sizeof hint, "%s to %s   ← → move  Space start here  Enter take  q back",
                 pk_format_time(timeline->points.items[low].start, timeline->time_unit).text,
                 pk_format_time(timeline->points.items[high].end, timeline->time_unit).text);
        draw(timeline, row, low, high, true);
        pk_screen_put(pk_screen_rows() - 1, 0, pk_screen_columns(), PK_LOOK_HEADING, hint);
    }
}
