#include "render/text/trend.h"

#include "render/text/listing.h"
#include "render/text/table.h"
#include "render/text/trend_words.h"

#include <math.h>

enum { MOST_ROWS_SHOWN = 5 };

static const char *group_of(const struct pk_trend *trend) {
    return trend->points.query.group ? trend->points.query.group : "function";
}

static const char *name_at(const struct pk_trend *trend, size_t index) {
    return trend->points.items.items[index].run->name;
}

static void json_amount(struct pk_json *json, const char *key, double amount) {
    if (isnan(amount))
        pk_json_null(json, key);
    else
        pk_json_weight(json, key, pk_weight_of_real(amount));
}

static void json_size_and_causes(struct pk_json *json, const struct pk_change *change) {
    pk_json_weight(json, "before", change->before);
    pk_json_weight(json, "after", change->after);
    pk_json_weight(json, "delta", pk_change_delta(change));
    json_amount(json, "low", change->interval.low);
    json_amount(json, "high", change->interval.high);
    pk_json_string(json, "under", change->under);
    pk_json_bool(json, "uniform", change->is_uniform);
    pk_json_open(json, "rows", '[');
    for (const struct pk_change_row *row = change->rows; row < change->rows + change->row_count; row++) {
        pk_json_open(json, NULL, '{');
        pk_json_string(json, "name", row->name);
        json_amount(json, "self_delta", row->delta);
        json_amount(json, "before", row->before);
        json_amount(json, "after", row->after);
        pk_json_close(json, '}');
    }
    pk_json_close(json, ']');
}

static void json_changes(struct pk_json *json, const struct pk_trend *trend, bool drifts) {
    pk_json_open(json, drifts ? "drifts" : "changes", '[');
    for (size_t i = 0; i < trend->changes.count; i++) {
        const struct pk_change *change = &trend->changes.items[i];
        if (change->is_drift != drifts)
            continue;
        pk_json_open(json, NULL, '{');
        if (!drifts)
            pk_json_string(json, "run", name_at(trend, change->at));
        pk_json_string(json, drifts ? "from" : "earliest", name_at(trend, change->earliest));
        pk_json_string(json, drifts ? "to" : "latest", name_at(trend, change->latest));
        pk_json_string(json, "verdict", pk_verdict_names[pk_change_verdict(change)]);
        json_size_and_causes(json, change);
        pk_json_close(json, '}');
    }
    pk_json_close(json, ']');
}

static void json_gate(struct pk_json *json, const struct pk_trend *trend) {
    pk_json_open(json, "gate", '{');
    pk_json_string(json, "result", pk_gate_names[trend->gate]);
    pk_json_string(json, "run", name_at(trend, trend->last.at));
    pk_json_weight(json, "limit", trend->limit);
    if (trend->last.at) {
        pk_json_string(json, "from", name_at(trend, trend->last.earliest));
        pk_json_string(json, "to", name_at(trend, trend->last.latest));
        json_size_and_causes(json, &trend->last);
    }
    pk_json_close(json, '}');
}

static void write_json(struct pk_out *out, const struct pk_trend *trend) {
    const struct pk_points *points = &trend->points;
    struct pk_json json = {.out = out};
    pk_json_open(&json, NULL, '{');
    pk_json_string(&json, "measure", points->measure);
    pk_json_string(&json, "unit", points->unit);
    pk_json_string(&json, "group", group_of(trend));
    pk_json_bool(&json, "exact", trend->is_exact);
    json_amount(&json, "spread", trend->spread);
    json_amount(&json, "detectable", trend->detectable);
    pk_json_int(&json, "pending", (int64_t)trend->pending);
    pk_json_notes(&json, &points->notes);
    pk_json_open(&json, "points", '[');
    for (size_t i = 0; i < points->items.count; i++) {
        const struct pk_point *point = &points->items.items[i];
        pk_json_open(&json, NULL, '{');
        pk_json_string(&json, "run", point->run->name);
        pk_json_listed_tags(&json, points->listing, point->run);
        pk_json_weight(&json, "total", point->total);
        json_amount(&json, "low", point->band.low);
        json_amount(&json, "high", point->band.high);
        json_amount(&json, "level", point->level);
        pk_json_bool(&json, "outlier", point->is_outlier);
        pk_json_close(&json, '}');
    }
    pk_json_close(&json, ']');
    json_changes(&json, trend, false);
    json_changes(&json, trend, true);
    if (trend->gate)
        json_gate(&json, trend);
    pk_json_close(&json, '}');
}

static void write_causes(struct pk_out *out, const struct pk_style *style, const struct pk_trend *trend,
                         const struct pk_change *change) {
    const struct pk_column columns[] = {{.title = "change"},
                                        {.title = "before"},
                                        {.title = "after"},
                                        {.title = group_of(trend), .kind = PK_COLUMN_NAME}};
    struct pk_table table = {.style = style, .columns = columns, .column_count = PK_COUNT(columns)};
    const char *unit = trend->points.unit;
    for (size_t i = 0; i < change->row_count && i < MOST_ROWS_SHOWN; i++) {
        const struct pk_change_row *row = &change->rows[i];
        if (fabs(row->delta) < fabs(change->rows[0].delta) / 10)
            break;
        table.tint = row->delta > 0 ? PK_TINT_WORSE : PK_TINT_BETTER;
        pk_table_cell(&table, pk_format_change(pk_weight_of_real(row->delta), unit).text);
        table.tint = PK_TINT_NONE;
        pk_table_amount(&table, pk_weight_of_real(row->before), unit);
        pk_table_amount(&table, pk_weight_of_real(row->after), unit);
        pk_table_cell(&table, row->name);
    }
    pk_table_finish(&table, out);
}

static const char *remark_on(const struct pk_trend *trend, size_t index) {
    const char *remark = "";
    for (size_t i = 0; i < trend->changes.count; i++) {
        const struct pk_change *change = &trend->changes.items[i];
        if (!change->is_drift && change->at == index)
            return pk_verdict_names[pk_change_verdict(change)];
        if (change->is_drift && index >= change->earliest && index <= change->latest)
            remark = "drift";
    }
    return index + trend->pending >= trend->points.items.count ? "pending"
           : trend->points.items.items[index].is_outlier       ? "outlier"
                                                               : remark;
}

static void write_points(struct pk_out *out, const struct pk_style *style, const struct pk_trend *trend, size_t first) {
    const struct pk_points *points = &trend->points;
    bool is_csv = style->format == PK_FORMAT_CSV;
    const struct pk_column columns[] = {
        {.title = "run", .kind = PK_COLUMN_TEXT},
        {.title = trend->label_key ? trend->label_key : "", .kind = PK_COLUMN_TEXT, .omitted = !trend->label_key},
        {.title = is_csv ? "total" : points->measure},
        {.title = "low", .omitted = trend->is_exact && !is_csv},
        {.title = "high", .omitted = trend->is_exact && !is_csv},
        {.title = "level", .omitted = trend->is_exact && !is_csv},
        {.title = "remark", .kind = PK_COLUMN_TEXT}};
    struct pk_table table = {.style = style, .columns = columns, .column_count = PK_COUNT(columns)};
    for (size_t i = first; i < points->items.count; i++) {
        const struct pk_point *point = &points->items.items[i];
        pk_table_cell(&table, point->run->name);
        pk_table_cell(&table, point->label);
        pk_table_amount(&table, point->total, points->unit);
        const double amounts[] = {point->band.low, point->band.high, point->level};
        for (size_t a = 0; a < PK_COUNT(amounts); a++) {
            if (isnan(amounts[a]))
                pk_table_cell(&table, "");
            else
                pk_table_amount(&table, pk_weight_of_real(amounts[a]), points->unit);
        }
        pk_table_cell(&table, remark_on(trend, i));
    }
    pk_table_finish(&table, out);
}

/* Writes and empties `line`, with the causes of `change` unless that is NULL, and then a blank line. */
static void write_paragraph(struct pk_out *out, const struct pk_style *style, struct pk_out *line, bool is_headline,
                            const struct pk_trend *trend, const struct pk_change *change) {
    bool is_markdown = style->format == PK_FORMAT_MARKDOWN;
    if (is_markdown && is_headline) {
        pk_out_string(out, "**");
        pk_render_prose(out, style, pk_out_text(line).at);
        pk_out_string(out, "**\n\n");
    } else {
        pk_render_line(out, style, "%s", pk_out_text(line).at);
    }
    pk_out_clear(line);
    if (change && change->row_count)
        write_causes(out, style, trend, change);
    pk_out_string(out, is_markdown ? "" : "\n");
}

static void write_findings(struct pk_out *out, const struct pk_style *style, const struct pk_trend *trend,
                           size_t limit) {
    struct pk_out line = {0};
    if (trend->gate) {
        pk_trend_word_gate(&line, trend);
        write_paragraph(out, style, &line, true, trend, &trend->last);
    }
    pk_trend_word_summary(&line, trend);
    if (limit && trend->changes.count > limit)
        pk_out_printf(&line, " These are the %zu largest.", limit);
    write_paragraph(out, style, &line, !trend->gate, trend, NULL);
    for (size_t i = 0; i < trend->changes.count; i++) {
        const struct pk_change *change = &trend->changes.items[i];
        bool is_the_gates =
            trend->last.row_count && trend->is_exact && !change->is_drift && change->at == trend->last.at;
        if (is_the_gates || (limit && !pk_change_is_among_largest(trend, change, limit)))
            continue;
        pk_trend_word_change(&line, trend, change);
        write_paragraph(out, style, &line, false, trend, change);
    }
    if (trend->pending) {
        pk_trend_word_pending(&line, trend);
        write_paragraph(out, style, &line, false, trend, NULL);
    }
    pk_out_absorb(out, &line);
}

void pk_render_trend(struct pk_out *out, const struct pk_style *style, const struct pk_trend *trend, size_t limit) {
    size_t count = trend->points.items.count, first = limit && count > limit ? count - limit : 0;
    if (style->format == PK_FORMAT_JSON) {
        write_json(out, trend);
    } else if (style->format == PK_FORMAT_CSV) {
        write_points(out, style, trend, 0);
    } else if (style->format == PK_FORMAT_MARKDOWN) {
        write_findings(out, style, trend, limit);
        pk_render_notes(out, style, &trend->points.notes);
        pk_out_printf(out, "<details><summary>The %sruns</summary>\n\n", first ? "latest " : "");
        write_points(out, style, trend, first);
        pk_out_string(out, "</details>\n");
    } else {
        write_findings(out, style, trend, limit);
        write_points(out, style, trend, first);
        if (first)
            pk_render_line(out, style, "(%zu earlier run%s: --limit=0)", first, first == 1 ? "" : "s");
        pk_render_notes(out, style, &trend->points.notes);
    }
}
