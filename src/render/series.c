#include "render/series.h"

#include "base/escape.h"
#include "render/table.h"

#include <inttypes.h>
#include <math.h>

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

void pk_json_timeline(struct pk_json *json, const struct pk_timeline *timeline) {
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
        pk_json_timeline(&json, timeline);
        if (base) {
            pk_json_open(&json, "base", '{');
            pk_json_timeline(&json, base);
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

pk_weight pk_hist_value(const struct pk_hist_column *column, const struct pk_bucket *bucket) {
    if (column->selected)
        return bucket->weight;
    return strcmp(column->unit, PK_UNIT_BYTES) == 0 ? bucket->bytes : bucket->objects;
}

size_t pk_hist_columns(const struct pk_hist *hist, struct pk_hist_column columns[2]) {
    static const char *const partners[][2] = {
        {"allocs", "bytes"}, {"bytes", "allocs"}, {"live-objects", "live"}, {"live", "live-objects"}};
    const struct pk_selection *selection = &hist->selection;
    columns[0] = (struct pk_hist_column){selection->measure, selection->unit, true, selection->total};
    for (size_t i = 0; hist->has_both && i < PK_COUNT(partners); i++) {
        if (strcmp(selection->measure, partners[i][0]) != 0)
            continue;
        columns[1] = (struct pk_hist_column){.measure = partners[i][1], .unit = pk_measure_unit(partners[i][1])};
        for (size_t j = 0; j < hist->buckets.count; j++)
            columns[1].total += pk_hist_value(&columns[1], &hist->buckets.items[j]);
        return 2;
    }
    return 1;
}

void pk_json_hist(struct pk_json *json, const struct pk_hist *hist) {
    pk_json_selection(json, &hist->selection);
    pk_json_string(json, "range_unit", hist->range_unit);
    pk_json_open(json, "buckets", '[');
    for (size_t i = 0; i < hist->buckets.count; i++) {
        const struct pk_bucket *bucket = &hist->buckets.items[i];
        pk_json_open(json, NULL, '{');
        pk_json_string(json, "name", bucket->name);
        if (bucket->has_range) {
            pk_json_int(json, "low", bucket->low);
            pk_json_int(json, "high", bucket->high);
        } else {
            pk_json_null(json, "low");
            pk_json_null(json, "high");
        }
        pk_json_weight(json, "weight", bucket->weight);
        if (hist->selection.accuracy == PK_SAMPLED)
            pk_json_weight(json, "margin", pk_weight_of_real(pk_noise_margin(bucket->noise)));
        else
            pk_json_null(json, "margin");
        if (hist->has_both) {
            pk_json_weight(json, "objects", bucket->objects);
            pk_json_weight(json, "bytes", bucket->bytes);
        }
        pk_json_close(json, '}');
    }
    pk_json_close(json, ']');
}

enum { MAX_BAR_COLUMNS = 40 };

/* Draws in eighths of a column. Whatever is not zero gets at least one. */
static void add_bar(struct pk_table *table, pk_weight weight, pk_weight largest, size_t columns) {
    static const char *const ends[] = {"", "▏", "▎", "▍", "▌", "▋", "▊", "▉"};
    static const char block[] = "█";
    char bar[MAX_BAR_COLUMNS * (sizeof block - 1)];
    size_t eighths =
        weight ? (size_t)fmax(1, round(pk_weight_percent(pk_weight_abs(weight), largest) * 0.08 * (double)columns)) : 0;
    for (size_t i = 0; i < sizeof bar; i++)
        bar[i] = block[i % (sizeof block - 1)];
    pk_table_printf(table, "%.*s%s", (int)(eighths / 8 * (sizeof block - 1)), bar, ends[eighths % 8]);
}

static void write_hist_table(struct pk_out *out, const struct pk_style *style, const struct pk_hist *hist) {
    enum { FIGURE_COLUMNS = 66, MIN_BAR_COLUMNS = 8 };
    struct pk_hist_column measures[2] = {{.measure = ""}, {.measure = ""}};
    bool both = pk_hist_columns(hist, measures) == 2, is_csv = style->format == PK_FORMAT_CSV;
    const struct pk_column columns[] = {
        {hist->selection.group, PK_COLUMN_TEXT, false},
        {"low", PK_COLUMN_NUMBER, !is_csv},
        {"high", PK_COLUMN_NUMBER, !is_csv},
        {measures[0].measure, PK_COLUMN_NUMBER, false},
        {"margin", PK_COLUMN_NUMBER, is_csv || hist->selection.accuracy != PK_SAMPLED},
        {"%", PK_COLUMN_NUMBER, is_csv},
        {measures[1].measure, PK_COLUMN_NUMBER, !both},
        {"%", PK_COLUMN_NUMBER, !both || is_csv},
        {both ? measures[0].measure : "", PK_COLUMN_TEXT, is_csv},
    };
    size_t bar_columns = MAX_BAR_COLUMNS;
    if (style->width && style->width < FIGURE_COLUMNS + MAX_BAR_COLUMNS)
        bar_columns = style->width > FIGURE_COLUMNS + MIN_BAR_COLUMNS ? style->width - FIGURE_COLUMNS : MIN_BAR_COLUMNS;
    pk_weight largest = 0;
    for (size_t i = 0; i < hist->buckets.count; i++)
        if (pk_weight_abs(hist->buckets.items[i].weight) > largest)
            largest = pk_weight_abs(hist->buckets.items[i].weight);

    struct pk_table table = {.style = style, .columns = columns, .column_count = PK_COUNT(columns)};
    for (size_t i = 0; i < hist->buckets.count; i++) {
        const struct pk_bucket *bucket = &hist->buckets.items[i];
        pk_table_cell(&table, bucket->name);
        for (size_t bound = 0; bound < 2; bound++) {
            if (bucket->has_range)
                pk_table_printf(&table, "%" PRId64, bound ? bucket->high : bucket->low);
            else
                pk_table_cell(&table, "");
        }
        for (size_t j = 0; j < 2; j++) {
            const struct pk_hist_column *measure = &measures[both ? j : 0];
            pk_table_amount(&table, pk_hist_value(measure, bucket), measure->unit);
            if (!j)
                pk_table_cell(&table, pk_format_margin(bucket->noise, bucket->weight).text);
            pk_table_percent(&table, pk_hist_value(measure, bucket), measure->total);
        }
        add_bar(&table, bucket->weight, largest, bar_columns);
    }
    pk_table_finish(&table, out);
}

void pk_render_hist(struct pk_out *out, const struct pk_style *style, const struct pk_hist *hist) {
    if (style->format == PK_FORMAT_JSON) {
        struct pk_json json = {.out = out};
        pk_json_open(&json, NULL, '{');
        pk_json_hist(&json, hist);
        pk_json_close(&json, '}');
    } else {
        pk_render_heading(out, style, &hist->selection);
        write_hist_table(out, style, hist);
    }
}
