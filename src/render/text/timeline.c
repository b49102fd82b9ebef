#include "render/text/timeline.h"

#include "base/escape.h"
#include "render/json.h"

#include <inttypes.h>

static void write_points(struct pk_json *json, const struct pk_timeline *timeline) {
    pk_json_open(json, "points", '[');
    for (size_t i = 0; i < timeline->points.count; i++) {
        const struct pk_timeline_point *point = &timeline->points.items[i];
        pk_json_open(json, NULL, '{');
        pk_json_int(json, "start", point->start);
        pk_json_int(json, "end", point->end);
        pk_json_weight(json, "total", point->total);
        pk_json_weight(json, "lowest", point->lowest);
        pk_json_close(json, '}');
    }
    pk_json_close(json, ']');
}

static void write_bands(struct pk_json *json, const struct pk_timeline *timeline) {
    pk_json_open(json, "bands", '[');
    for (size_t i = 0; i < timeline->bands.count; i++) {
        const struct pk_band *band = &timeline->bands.items[i];
        pk_json_open(json, NULL, '{');
        pk_json_string(json, "name", band->name);
        pk_json_bool(json, "other", band->is_other);
        pk_json_open(json, "values", '[');
        for (size_t point = 0; point < timeline->points.count; point++)
            pk_json_weight(json, NULL, band->values[point]);
        pk_json_close(json, ']');
        pk_json_close(json, '}');
    }
    pk_json_close(json, ']');
}

static void write_counters(struct pk_json *json, const struct pk_timeline *timeline) {
    pk_json_open(json, "counters", '[');
    for (size_t i = 0; i < timeline->counters.count; i++) {
        const struct pk_counter *counter = &timeline->counters.items[i];
        pk_json_open(json, NULL, '{');
        pk_json_string(json, "name", counter->name);
        pk_json_string(json, "unit", counter->unit);
        pk_json_open(json, "readings", '[');
        for (size_t j = 0; j < counter->readings.count; j++) {
            pk_json_open(json, NULL, '{');
            pk_json_int(json, "time", counter->readings.items[j].time);
            pk_json_int(json, "value", counter->readings.items[j].value);
            pk_json_close(json, '}');
        }
        pk_json_close(json, ']');
        pk_json_close(json, '}');
    }
    pk_json_close(json, ']');
}

static void write_marks(struct pk_json *json, const struct pk_timeline *timeline) {
    pk_json_open(json, "marks", '[');
    for (size_t i = 0; i < timeline->marks.count; i++) {
        const struct pk_mark *mark = &timeline->marks.items[i];
        pk_json_open(json, NULL, '{');
        pk_json_string(json, "name", mark->name);
        pk_json_int(json, "time", mark->time);
        pk_json_weight(json, "count", pk_weight_of_unsigned(mark->count));
        pk_json_close(json, '}');
    }
    pk_json_close(json, ']');
}

static void write_members(struct pk_json *json, const struct pk_timeline *timeline) {
    static const char *const kinds[] = {
        [PK_TIMELINE_LEVEL] = "level", [PK_TIMELINE_RATE] = "sum", [PK_TIMELINE_DUMPS] = "dumps"};
    pk_json_selection(json, &timeline->selection);
    pk_json_string(json, "kind", kinds[timeline->kind]);
    pk_json_string(json, "time_unit", timeline->time_unit);
    pk_json_int(json, "start", timeline->start);
    pk_json_int(json, "end", timeline->end);
    pk_json_open(json, "peak", '{');
    pk_json_int(json, "point", (int64_t)timeline->peak.point);
    pk_json_int(json, "time", timeline->peak.time);
    pk_json_weight(json, "total", timeline->peak.total);
    pk_json_close(json, '}');
    write_points(json, timeline);
    write_bands(json, timeline);
    write_counters(json, timeline);
    write_marks(json, timeline);
}

/* The base has its own slices, so it gets its own rows. They hold only a total. */
static void write_csv_rows(struct pk_out *out, const struct pk_timeline *timeline, size_t band_count, bool is_base) {
    const struct pk_run *run = timeline->selection.run;
    for (size_t i = 0; i < timeline->points.count; i++) {
        const struct pk_timeline_point *point = &timeline->points.items[i];
        pk_escape_csv(out, pk_run_text(run, run->name));
        pk_out_printf(out, ",%" PRId64 ",%" PRId64 ",%" PRId64, point->start, point->end,
                      pk_weight_round(point->total));
        for (size_t band = 0; band < band_count; band++) {
            pk_out_char(out, ',');
            if (!is_base)
                pk_out_int(out, pk_weight_round(timeline->bands.items[band].values[i]));
        }
        pk_out_char(out, '\n');
    }
}

void pk_render_timeline(struct pk_out *out, enum pk_format format, const struct pk_timeline *timeline,
                        const struct pk_timeline *base) {
    if (format == PK_FORMAT_JSON) {
        struct pk_json json = {.out = out};
        pk_json_open(&json, NULL, '{');
        write_members(&json, timeline);
        if (base) {
            pk_json_open(&json, "base", '{');
            write_members(&json, base);
            pk_json_close(&json, '}');
        }
        pk_json_close(&json, '}');
        return;
    }
    pk_out_string(out, "run,start,end,total");
    for (size_t band = 0; band < timeline->bands.count; band++) {
        pk_out_char(out, ',');
        pk_escape_csv(out, timeline->bands.items[band].name);
    }
    pk_out_char(out, '\n');
    write_csv_rows(out, timeline, timeline->bands.count, false);
    if (base)
        write_csv_rows(out, base, timeline->bands.count, true);
}
