#include "render/text/summary.h"

#include "render/text/labels.h"
#include "render/text/table.h"
#include "render/text/tags.h"
#include "report/time/window.h"

#include <stdio.h>

static bool is_peak(const struct pk_summary_total *total) {
    return pk_measure_type(total->measure)->form == PK_FORM_PEAK;
}

static void write_json_totals(struct pk_json *json, const struct pk_summary *summary) {
    pk_json_open(json, "measures", '[');
    for (size_t i = 0; i < summary->totals.count; i++) {
        const struct pk_summary_total *total = &summary->totals.items[i];
        pk_json_open(json, NULL, '{');
        pk_json_string(json, "measure", total->measure);
        pk_json_string(json, "unit", total->unit);
        pk_json_weight(json, "total", total->total);
        pk_json_string(json, "accuracy", pk_accuracy_names[total->accuracy]);
        pk_json_margin(json, "margin", total->accuracy, total->noise);
        pk_json_close(json, '}');
    }
    pk_json_close(json, ']');
}

static void write_json_section(struct pk_json *json, const struct pk_summary_section *section) {
    pk_json_open(json, NULL, '{');
    pk_json_string(json, "id", section->id);
    pk_json_string(json, "title", section->title);
    pk_json_string(json, "measure", section->measure);
    pk_json_string(json, "unit", section->unit);
    pk_json_string(json, "group", section->group);
    pk_json_string(json, "share_of", section->share_of);
    pk_json_open(json, "rows", '[');
    for (const struct pk_summary_row *row = section->rows.items; row < section->rows.items + section->rows.count;
         row++) {
        pk_json_open(json, NULL, '{');
        pk_json_string(json, "name", row->name);
        pk_json_weight(json, "self", row->weight);
        pk_json_weight(json, "whole", row->whole);
        pk_json_close(json, '}');
    }
    pk_json_close(json, ']');
    pk_json_close(json, '}');
}

static void write_json_readings(struct pk_json *json, const struct pk_summary *summary) {
    pk_json_open(json, "counters", '[');
    for (size_t i = 0; i < summary->counters.count; i++) {
        const struct pk_summary_counter *counter = &summary->counters.items[i];
        pk_json_open(json, NULL, '{');
        pk_json_string(json, "name", counter->name);
        pk_json_string(json, "unit", counter->unit);
        pk_json_int(json, "lowest", counter->lowest);
        pk_json_int(json, "highest", counter->highest);
        pk_json_int(json, "last", counter->last);
        pk_json_close(json, '}');
    }
    pk_json_close(json, ']');
    pk_json_open(json, "marks", '[');
    for (size_t i = 0; i < summary->marks.count; i++) {
        const struct pk_summary_mark *mark = &summary->marks.items[i];
        pk_json_open(json, NULL, '{');
        pk_json_string(json, "name", mark->name);
        pk_json_int(json, "count", (int64_t)mark->count);
        pk_json_int(json, "first", mark->first);
        pk_json_int(json, "last", mark->last);
        pk_json_close(json, '}');
    }
    pk_json_close(json, ']');
}

static void write_json_if(struct pk_json *json, const char *key, bool is_known, int64_t value) {
    if (is_known)
        pk_json_int(json, key, value);
    else
        pk_json_null(json, key);
}

void pk_json_summary(struct pk_json *json, const char *key, const struct pk_summary *summary) {
    const struct pk_run *run = summary->run;
    pk_json_open(json, key, '{');
    pk_json_string(json, "run", pk_run_text(run, run->name));
    pk_json_string(json, "kind", pk_run_kind_names[run->kind]);
    pk_json_int(json, "profiles", (int64_t)run->profiles.count);
    pk_json_string(json, "format", summary->format);
    pk_json_string(json, "command", *summary->command ? summary->command : NULL);
    pk_json_tags(json, run);
    write_json_if(json, "duration_ns", summary->duration_ns != 0, summary->duration_ns);
    pk_json_string(json, "ending", pk_ending_names[summary->ending]);
    pk_json_string(json, "time_unit", summary->time_unit);
    write_json_if(json, "peak_time", summary->has_peak_time, summary->peak_time);
    write_json_totals(json, summary);
    pk_json_open(json, "sections", '[');
    for (size_t i = 0; i < summary->sections.count; i++)
        write_json_section(json, &summary->sections.items[i]);
    pk_json_close(json, ']');
    write_json_readings(json, summary);
    pk_json_labels(json, &summary->labels);
    pk_json_notes(json, &summary->notes);
    pk_json_close(json, '}');
}

static void add_csv_row(struct pk_table *table, const char *section, const char *name, const char *measure,
                        const char *unit, pk_weight value) {
    pk_table_cell(table, section);
    pk_table_cell(table, name);
    pk_table_cell(table, measure);
    pk_table_cell(table, unit);
    pk_table_amount(table, value, unit);
}

static void write_csv(struct pk_out *out, const struct pk_style *style, const struct pk_summary *summary) {
    static const struct pk_column columns[] = {
        {.title = "section", .kind = PK_COLUMN_TEXT},
        {.title = "name", .kind = PK_COLUMN_TEXT},
        {.title = "measure", .kind = PK_COLUMN_TEXT},
        {.title = "unit", .kind = PK_COLUMN_TEXT},
        {.title = "value"},
    };
    struct pk_table table = {.style = style, .columns = columns, .column_count = PK_COUNT(columns)};
    for (size_t i = 0; i < summary->totals.count; i++) {
        const struct pk_summary_total *total = &summary->totals.items[i];
        add_csv_row(&table, "total", "", total->measure, total->unit, total->total);
    }
    if (summary->duration_ns)
        add_csv_row(&table, "time", "duration", "", PK_UNIT_NS, pk_weight_of(summary->duration_ns));
    if (summary->has_peak_time)
        add_csv_row(&table, "time", "peak", "", summary->time_unit, pk_weight_of(summary->peak_time));
    for (size_t i = 0; i < summary->sections.count; i++) {
        const struct pk_summary_section *section = &summary->sections.items[i];
        for (size_t j = 0; j < section->rows.count; j++)
            add_csv_row(&table, section->id, section->rows.items[j].name, section->measure, section->unit,
                        section->rows.items[j].weight);
    }
    for (size_t i = 0; i < summary->counters.count; i++) {
        const struct pk_summary_counter *counter = &summary->counters.items[i];
        add_csv_row(&table, "counter", counter->name, "highest", counter->unit, pk_weight_of(counter->highest));
        add_csv_row(&table, "counter", counter->name, "last", counter->unit, pk_weight_of(counter->last));
    }
    for (size_t i = 0; i < summary->marks.count; i++)
        add_csv_row(&table, "mark", summary->marks.items[i].name, "", PK_UNIT_COUNT,
                    pk_weight_of_unsigned(summary->marks.items[i].count));
    pk_table_finish(&table, out);
}

static void write_heading(struct pk_out *out, const struct pk_style *style, const struct pk_summary *summary) {
    static const char *const kinds[] = {"the sum of", "the mean of", "a series of"};
    const struct pk_run *run = summary->run;
    struct pk_out line = {0};
    pk_out_printf(&line, "%s: %s", pk_run_text(run, run->name), summary->format);
    if (run->profiles.count > 1)
        pk_out_printf(&line, ", %s %zu %s", kinds[run->kind], run->profiles.count,
                      run->kind == PK_RUN_SERIES ? "dumps" : pk_run_kind_names[run->kind]);
    if (summary->duration_ns)
        pk_out_printf(&line, ", %s", pk_format_time(summary->duration_ns, PK_UNIT_NS).text);
    if (summary->ending != PK_ENDING_UNKNOWN)
        pk_out_string(&line, summary->ending == PK_ENDING_CLEAN ? ", exited cleanly" : ", did not exit cleanly");
    pk_render_line(out, style, "%s", pk_out_text(&line).at);
    pk_out_absorb(out, &line);
    if (*summary->command)
        pk_render_line(out, style, "Command: %s", summary->command);
    pk_render_tags(out, style, summary->run);
    pk_render_labels(out, style, &summary->labels);
}

/* Markdown's paragraphs and tables bring their own blank lines. */
static void write_gap(struct pk_out *out, const struct pk_style *style) {
    if (style->format == PK_FORMAT_TEXT)
        pk_out_char(out, '\n');
}

static void write_totals(struct pk_out *out, const struct pk_style *style, const struct pk_summary *summary) {
    static const struct pk_column columns[] = {
        {.title = "total"}, {.title = "error"}, {.title = "measure", .kind = PK_COLUMN_TEXT}};
    struct pk_table table = {.style = style, .columns = columns, .column_count = PK_COUNT(columns)};
    for (size_t i = 0; i < summary->totals.count; i++) {
        const struct pk_summary_total *total = &summary->totals.items[i];
        pk_table_amount(&table, total->total, total->unit);
        table.tint = PK_TINT_DIM;
        pk_table_cell(&table,
                      total->accuracy == PK_EXACT ? "exact" : pk_format_margin(total->noise, total->total).text);
        table.tint = PK_TINT_NONE;
        if (is_peak(total) && summary->has_peak_time)
            pk_table_printf(&table, "peak, at %s", pk_format_time(summary->peak_time, summary->time_unit).text);
        else if (!pk_unit_is_scaled(total->unit))
            pk_table_printf(&table, "%s (%s)", total->measure, total->unit);
        else
            pk_table_cell(&table, total->measure);
    }
    write_gap(out, style);
    pk_table_finish(&table, out);
}

static void write_section(struct pk_out *out, const struct pk_style *style, const struct pk_summary_section *section) {
    bool has_margins = false;
    size_t count = section->rows.count - section->minor_rows;
    if (!count)
        return;
    for (size_t i = 0; i < count; i++)
        has_margins |= *pk_format_margin(section->rows.items[i].noise, section->rows.items[i].weight).text != '\0';
    char share[32];
    snprintf(share, sizeof share, "of %s", section->share_of);
    const struct pk_column columns[] = {{.title = section->measure},
                                        {.title = "error", .omitted = !has_margins},
                                        {.title = share},
                                        {.title = section->title, .kind = PK_COLUMN_NAME}};
    struct pk_table table = {.style = style, .columns = columns, .column_count = PK_COUNT(columns)};
    for (size_t i = 0; i < count; i++) {
        const struct pk_summary_row *row = &section->rows.items[i];
        pk_table_amount(&table, row->weight, section->unit);
        table.tint = PK_TINT_DIM;
        pk_table_cell(&table, pk_format_margin(row->noise, row->weight).text);
        table.tint = PK_TINT_NONE;
        pk_table_percent(&table, row->weight, row->whole);
        pk_table_cell(&table, row->name);
    }
    write_gap(out, style);
    pk_table_finish(&table, out);
}

static void write_counters(struct pk_out *out, const struct pk_style *style, const struct pk_summary *summary) {
    static const struct pk_column columns[] = {
        {.title = "highest"}, {.title = "last"}, {.title = "Counters", .kind = PK_COLUMN_NAME}};
    struct pk_table table = {.style = style, .columns = columns, .column_count = PK_COUNT(columns)};
    for (size_t i = 0; i < summary->counters.count; i++) {
        const struct pk_summary_counter *counter = &summary->counters.items[i];
        pk_table_amount(&table, pk_weight_of(counter->highest), counter->unit);
        pk_table_amount(&table, pk_weight_of(counter->last), counter->unit);
        pk_table_cell(&table, counter->name);
    }
    write_gap(out, style);
    pk_table_finish(&table, out);
}

static void write_marks(struct pk_out *out, const struct pk_style *style, const struct pk_summary *summary) {
    static const struct pk_column columns[] = {
        {.title = "times"}, {.title = "first"}, {.title = "last"}, {.title = "Marks", .kind = PK_COLUMN_NAME}};
    struct pk_table table = {.style = style, .columns = columns, .column_count = PK_COUNT(columns)};
    for (size_t i = 0; i < summary->marks.count; i++) {
        const struct pk_summary_mark *mark = &summary->marks.items[i];
        pk_table_amount(&table, pk_weight_of_unsigned(mark->count), PK_UNIT_COUNT);
        pk_table_cell(&table, pk_format_time(mark->first, summary->time_unit).text);
        pk_table_cell(&table, pk_format_time(mark->last, summary->time_unit).text);
        pk_table_cell(&table, mark->name);
    }
    write_gap(out, style);
    pk_table_finish(&table, out);
}

void pk_render_summary(struct pk_out *out, const struct pk_style *style, const struct pk_summary *summary) {
    if (style->format == PK_FORMAT_JSON) {
        pk_json_summary(&(struct pk_json){.out = out}, NULL, summary);
        return;
    }
    if (style->format == PK_FORMAT_CSV) {
        write_csv(out, style, summary);
        return;
    }
    write_heading(out, style, summary);
    write_totals(out, style, summary);
    for (size_t i = 0; i < summary->sections.count; i++)
        write_section(out, style, &summary->sections.items[i]);
    if (summary->counters.count && !summary->repeats_rss)
        write_counters(out, style, summary);
    if (summary->marks.count)
        write_marks(out, style, summary);
    if (pk_notes_count(&summary->notes))
        write_gap(out, style);
    pk_render_notes(out, style, &summary->notes);
}
