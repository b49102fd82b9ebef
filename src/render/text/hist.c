#include "render/text/hist.h"

#include "render/json.h"
#include "render/text/table.h"

#include <inttypes.h>
#include <math.h>

pk_weight pk_hist_value(const struct pk_hist_column *column, const struct pk_bucket *bucket) {
    if (column->selected)
        return bucket->weight;
    return strcmp(column->unit, PK_UNIT_BYTES) == 0 ? bucket->bytes : bucket->objects;
}

size_t pk_hist_columns(const struct pk_hist *hist, struct pk_hist_column columns[2]) {
    const struct pk_selection *selection = &hist->selection;
    columns[0] = (struct pk_hist_column){selection->measure, selection->unit, true, selection->total};
    if (!hist->has_both)
        return 1;
    columns[1] =
        (struct pk_hist_column){.measure = selection->type->partner, .unit = pk_measure_unit(selection->type->partner)};
    for (size_t i = 0; i < hist->buckets.count; i++)
        columns[1].total += pk_hist_value(&columns[1], &hist->buckets.items[i]);
    return 2;
}

static void write_json(struct pk_json *json, const struct pk_hist *hist) {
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

static void write_table(struct pk_out *out, const struct pk_style *style, const struct pk_hist *hist) {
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
        write_json(&json, hist);
        pk_json_close(&json, '}');
    } else {
        pk_render_heading(out, style, &hist->selection);
        write_table(out, style, hist);
        pk_render_notes(out, style, &hist->selection.notes);
    }
}
