#include "render/text/diff.h"

#include "render/text/table.h"

#include <math.h>

typedef PK_VEC(struct pk_diff_row) row_list;

/* Rounds both sides, so that a change in JSON or CSV is the difference of the two figures beside it. The interval
 * goes along with the change. */
static void round_change(pk_weight sides[2], struct pk_interval *interval) {
    double before = pk_weight_real(pk_diff_delta(sides));
    for (int side = 0; side < 2; side++)
        sides[side] = pk_weight_of(pk_weight_round(sides[side]));
    double after = pk_weight_real(pk_diff_delta(sides));
    *interval = (struct pk_interval){after + (interval->low - before), after + (interval->high - before)};
}

static bool is_by_cum(const struct pk_diff *diff) {
    return diff->pair->options.sort && strcmp(diff->pair->options.sort, "cum") == 0;
}

/* The first `limit` rows in whole units, in the order that they then have. Failure is that of the output. */
static row_list whole_rows(struct pk_out *out, const struct pk_diff *diff, size_t limit) {
    row_list rows = {0};
    struct pk_error err;
    if (!pk_vec_extend(&rows, diff->rows.count, &err))
        pk_out_fail_memory(out);
    for (size_t i = 0; i < rows.count; i++) {
        rows.items[i] = diff->rows.items[i];
        round_change(rows.items[i].self, &rows.items[i].interval);
        round_change(rows.items[i].cum, &rows.items[i].cum_interval);
    }
    pk_vec_sort(&rows, is_by_cum(diff) ? pk_diff_row_order_by_cum : pk_diff_row_order);
    rows.count = limit && limit < rows.count ? limit : rows.count;
    return rows;
}

/* Makes a failure to compose the sentences a failure of the output. */
static void describe(struct pk_out *out, const struct pk_diff *diff, size_t name_columns, struct pk_strtab *sentences) {
    struct pk_error err;
    if (!pk_describe_diff(diff, name_columns, sentences, &err))
        pk_out_fail_memory(out);
}

static void json_interval(struct pk_json *json, const char *low, const char *high, struct pk_interval interval,
                          pk_weight delta) {
    if (isnan(interval.low)) {
        pk_json_null(json, low);
        pk_json_null(json, high);
    } else {
        pk_json_weight(json, low, pk_interval_end(interval.low, delta));
        pk_json_weight(json, high, pk_interval_end(interval.high, delta));
    }
}

static void json_side(struct pk_json *json, const char *key, const struct pk_diff_pair *pair, int side) {
    const struct pk_selection *selection = &pair->sides[side];
    pk_json_open(json, key, '{');
    pk_json_string(json, "run", pk_diff_pair_name(pair, side));
    pk_json_int(json, "profiles", (int64_t)selection->run->profiles.count);
    pk_json_weight(json, "total", selection->total);
    pk_json_int(json, "repeats", selection->divisor);
    pk_json_string(json, "accuracy", pk_accuracy_names[selection->accuracy]);
    pk_json_real(json, "scale", pair->scale[side]);
    pk_json_close(json, '}');
}

static void json_row(struct pk_json *json, const struct pk_diff *diff, const struct pk_diff_row *row) {
    struct pk_out scratch = {0};
    pk_json_open(json, NULL, '{');
    pk_json_string(json, "name", pk_diff_row_name(diff, row, &scratch));
    pk_out_absorb(json->out, &scratch);
    pk_json_string(json, "status", pk_row_status_names[row->status]);
    pk_json_weight(json, "base_self", row->self[PK_SIDE_BASE]);
    pk_json_weight(json, "new_self", row->self[PK_SIDE_NEW]);
    pk_json_weight(json, "self_delta", pk_diff_delta(row->self));
    pk_json_weight(json, "base_cum", row->cum[PK_SIDE_BASE]);
    pk_json_weight(json, "new_cum", row->cum[PK_SIDE_NEW]);
    pk_json_weight(json, "cum_delta", pk_diff_delta(row->cum));
    json_interval(json, "low", "high", row->interval, pk_diff_delta(row->self));
    pk_json_string(json, "verdict", pk_verdict_names[row->verdict]);
    pk_json_string(json, "reason", pk_reason_names[row->reason]);
    json_interval(json, "cum_low", "cum_high", row->cum_interval, pk_diff_delta(row->cum));
    pk_json_string(json, "cum_verdict", pk_verdict_names[row->cum_verdict]);
    pk_json_string(json, "cum_reason", pk_reason_names[row->cum_reason]);
    pk_json_weight(json, "moved", row->moved);
    if (row->gate != PK_GATE_NONE)
        pk_json_string(json, "gate", pk_gate_names[row->gate]);
    pk_json_close(json, '}');
}

static void json_explanation(struct pk_json *json, const struct pk_diff *diff) {
    struct pk_strtab sentences = {0};
    describe(json->out, diff, 0, &sentences);
    pk_json_open(json, "summary", '[');
    for (size_t i = 0; i < sentences.texts.count; i++)
        pk_json_string(json, NULL, sentences.texts.items[i].at);
    pk_json_close(json, ']');
    pk_strtab_fini(&sentences);
    pk_json_open(json, "path", '[');
    for (size_t i = 0; i < diff->path.count; i++)
        pk_json_string(json, NULL, diff->path.items[i]);
    pk_json_close(json, ']');
    pk_json_weight(json, "path_delta", diff->path_delta);
    pk_json_string(json, "cause", diff->cause.name);
}

void pk_json_diff(struct pk_json *json, const struct pk_diff *diff, size_t limit) {
    const struct pk_selection *base = &diff->pair->sides[PK_SIDE_BASE];
    pk_json_string(json, "measure", base->measure);
    pk_json_string(json, "unit", base->unit);
    pk_json_string(json, "group", base->group);
    pk_json_string(json, "verdict", pk_verdict_names[diff->verdict]);
    pk_weight totals[2] = {[PK_SIDE_NEW] = base->total + diff->delta, [PK_SIDE_BASE] = base->total};
    struct pk_interval interval = diff->interval;
    round_change(totals, &interval);
    pk_json_weight(json, "delta", pk_diff_delta(totals));
    json_interval(json, "low", "high", interval, pk_diff_delta(totals));
    pk_json_real(json, "percent", base->total ? pk_weight_percent(diff->delta, pk_weight_abs(base->total)) : NAN);
    pk_json_weight(json, "limit", diff->limit);
    pk_json_string(json, "gate", diff->gate == PK_GATE_NONE ? NULL : pk_gate_names[diff->gate]);
    if (diff->repeats_needed)
        pk_json_int(json, "repeats_needed", diff->repeats_needed);
    else
        pk_json_null(json, "repeats_needed");
    pk_json_bool(json, "paired", diff->pair->model.paired);
    json_side(json, "base", diff->pair, PK_SIDE_BASE);
    json_side(json, "new", diff->pair, PK_SIDE_NEW);
    json_explanation(json, diff);
    pk_json_notes(json, &diff->notes);
    pk_json_open(json, "rows", '[');
    row_list rows = whole_rows(json->out, diff, limit);
    for (size_t i = 0; i < rows.count; i++)
        json_row(json, diff, &rows.items[i]);
    pk_vec_free(&rows);
    pk_json_close(json, ']');
}

static void add_name(struct pk_table *table, const struct pk_diff *diff, const struct pk_diff_row *row) {
    struct pk_out scratch = {0};
    pk_table_cell(table, pk_diff_row_name(diff, row, &scratch));
    pk_out_absorb(&table->cells, &scratch);
}

static void add_ends(struct pk_table *table, struct pk_interval interval, pk_weight delta, const char *unit) {
    double ends[] = {interval.low, interval.high};
    for (size_t end = 0; end < PK_COUNT(ends); end++) {
        if (isnan(ends[end]))
            pk_table_cell(table, "");
        else
            pk_table_amount(table, pk_interval_end(ends[end], delta), unit);
    }
}

static void write_csv(struct pk_out *out, const struct pk_style *style, const struct pk_diff *diff, size_t limit) {
    static const struct pk_column columns[] = {
        {.title = "name", .kind = PK_COLUMN_NAME},
        {.title = "status", .kind = PK_COLUMN_TEXT},
        {.title = "base_self"},
        {.title = "new_self"},
        {.title = "self_delta"},
        {.title = "base_cum"},
        {.title = "new_cum"},
        {.title = "cum_delta"},
        {.title = "low"},
        {.title = "high"},
        {.title = "verdict", .kind = PK_COLUMN_TEXT},
        {.title = "moved"},
        {.title = "reason", .kind = PK_COLUMN_TEXT},
        {.title = "cum_low"},
        {.title = "cum_high"},
        {.title = "cum_verdict", .kind = PK_COLUMN_TEXT},
    };
    struct pk_table table = {.style = style, .columns = columns, .column_count = PK_COUNT(columns)};
    const char *unit = diff->pair->sides[0].unit;
    row_list rows = whole_rows(out, diff, limit);
    for (size_t i = 0; i < rows.count; i++) {
        const struct pk_diff_row *row = &rows.items[i];
        add_name(&table, diff, row);
        pk_table_cell(&table, pk_row_status_names[row->status]);
        pk_weight amounts[] = {row->self[PK_SIDE_BASE], row->self[PK_SIDE_NEW], pk_diff_delta(row->self),
                               row->cum[PK_SIDE_BASE],  row->cum[PK_SIDE_NEW],  pk_diff_delta(row->cum)};
        for (size_t column = 0; column < PK_COUNT(amounts); column++)
            pk_table_amount(&table, amounts[column], unit);
        add_ends(&table, row->interval, pk_diff_delta(row->self), unit);
        pk_table_cell(&table, pk_verdict_names[row->verdict]);
        pk_table_amount(&table, row->moved, unit);
        pk_table_cell(&table, row->reason ? pk_reason_names[row->reason] : "");
        add_ends(&table, row->cum_interval, pk_diff_delta(row->cum), unit);
        pk_table_cell(&table, pk_verdict_names[row->cum_verdict]);
    }
    pk_vec_free(&rows);
    pk_table_finish(&table, out);
}

static enum pk_tint tint_of(enum pk_verdict verdict) {
    return verdict == PK_REGRESSED ? PK_TINT_WORSE : verdict == PK_IMPROVED ? PK_TINT_BETTER : PK_TINT_NONE;
}

/* Only what stands out is spelled out, so that the eye finds it. */
static void add_remarks(struct pk_table *table, const struct pk_diff_row *row, bool by_cum) {
    const char *status =
        row->status == PK_ROW_NEW || row->status == PK_ROW_GONE ? pk_row_status_names[row->status] : "";
    bool of_cum =
        by_cum || (!pk_verdict_is_change(row->verdict) && pk_verdict_is_change(row->cum_verdict) && !row->reason);
    enum pk_verdict verdict = of_cum ? row->cum_verdict : row->verdict;
    enum pk_row_reason reason = of_cum ? row->cum_reason : row->reason;
    const char *word = pk_verdict_is_change(verdict) ? pk_verdict_names[verdict]
                       : reason                      ? pk_reason_names[reason]
                                                     : "";
    pk_table_printf(table, "%s%s%s%s", status, *status && *word ? ", " : "", of_cum && !by_cum ? "cum " : "", word);
}

static void add_row(struct pk_table *table, const struct pk_diff *diff, const struct pk_diff_row *row) {
    bool by_cum = is_by_cum(diff);
    const char *unit = diff->pair->sides[0].unit;
    const pk_weight *sides = by_cum ? row->cum : row->self;
    struct pk_interval interval = by_cum ? row->cum_interval : row->interval;
    pk_weight delta = pk_diff_delta(sides);
    table->tint = tint_of(!by_cum && pk_verdict_is_change(row->verdict) ? row->verdict : row->cum_verdict);
    pk_table_amount(table, sides[PK_SIDE_BASE], unit);
    pk_table_amount(table, sides[PK_SIDE_NEW], unit);
    pk_table_cell(table, pk_format_change(delta, unit).text);
    if (interval.low < interval.high && (sides[0] || sides[1]))
        pk_table_printf(table, "%s to %s", pk_format_change(pk_interval_end(interval.low, delta), unit).text,
                        pk_format_change(pk_interval_end(interval.high, delta), unit).text);
    else
        pk_table_cell(table, "");
    pk_table_cell(table, pk_format_change(pk_diff_delta(by_cum ? row->self : row->cum), unit).text);
    add_remarks(table, row, by_cum);
    add_name(table, diff, row);
}

/* Such as _start: it has no weight of its own and lies on every stack, so its row only repeats the total. */
static bool is_root_row(const struct pk_diff *diff, const struct pk_diff_row *row) {
    const struct pk_selection *sides = diff->pair->sides;
    return !row->self[0] && !row->self[1] && row->cum[0] == sides[0].total && row->cum[1] == sides[1].total;
}

/* The rows that differ. */
static void write_table(struct pk_out *out, const struct pk_style *style, const struct pk_diff *diff, size_t limit) {
    size_t differing = 0;
    bool has_intervals = false, by_cum = is_by_cum(diff);
    for (size_t i = 0; i < diff->rows.count; i++) {
        differing += diff->rows.items[i].status != PK_ROW_SAME;
        has_intervals |= diff->rows.items[i].interval.low < diff->rows.items[i].interval.high;
    }
    if (!differing)
        return;
    const struct pk_column columns[] = {
        {.title = by_cum ? "base cum" : "base self"},
        {.title = by_cum ? "new cum" : "new self"},
        {.title = "change"},
        {.title = "95% interval", .omitted = !has_intervals},
        {.title = by_cum ? "self change" : "cum change"},
        {.title = "status", .kind = PK_COLUMN_TEXT},
        {.title = diff->pair->sides[0].group, .kind = PK_COLUMN_NAME},
    };
    struct pk_table table = {.style = style, .columns = columns, .column_count = PK_COUNT(columns)};
    row_list sorted = {0};
    struct pk_error err;
    if (by_cum && !pk_vec_extend(&sorted, diff->rows.count, &err))
        pk_out_fail_memory(out);
    for (size_t i = 0; i < sorted.count; i++)
        sorted.items[i] = diff->rows.items[i];
    pk_vec_sort(&sorted, pk_diff_row_order_by_cum);
    /* By self weight, a cause whose change lies in its callees would be far down the table. */
    const char *first = !by_cum && pk_diff_is_spread(diff) ? diff->cause.name : NULL;
    size_t shown = first != NULL;
    if (first)
        add_row(&table, diff, &diff->cause);
    for (size_t i = 0; i < diff->rows.count && (!limit || shown < limit); i++) {
        const struct pk_diff_row *row = sorted.count ? &sorted.items[i] : &diff->rows.items[i];
        if (row->status != PK_ROW_SAME && row->name != first && !(limit && is_root_row(diff, row))) {
            add_row(&table, diff, row);
            shown++;
        }
    }
    pk_vec_free(&sorted);
    pk_out_string(out, style->format == PK_FORMAT_TEXT ? "\n" : "");
    pk_table_finish(&table, out);
    if (shown < differing)
        pk_render_line(out, style, "Showing %zu of the %zu rows that differ; --limit=0 shows all.", shown, differing);
}

static void write_headline(struct pk_out *out, const struct pk_style *style, const struct pk_diff *diff,
                           const char *sentence) {
    static const char *const colours[] = {"\033[1;33m", "\033[1m", "\033[1;31m", "\033[1;32m"};
    bool markdown = style->format == PK_FORMAT_MARKDOWN;
    pk_out_string(out, markdown ? "**" : style->colour ? colours[diff->verdict] : "");
    pk_render_prose(out, style, sentence);
    pk_out_string(out, markdown ? "**\n\n" : style->colour ? "\033[0m\n" : "\n");
}

void pk_render_diff(struct pk_out *out, const struct pk_style *style, const struct pk_diff *diff, size_t limit) {
    if (style->format == PK_FORMAT_JSON) {
        struct pk_json json = {.out = out};
        pk_json_open(&json, NULL, '{');
        pk_json_diff(&json, diff, limit);
        pk_json_close(&json, '}');
    } else if (style->format == PK_FORMAT_CSV) {
        write_csv(out, style, diff, limit);
    } else {
        struct pk_strtab sentences = {0};
        describe(out, diff, style->width / 2, &sentences);
        for (size_t i = 0; i < sentences.texts.count; i++) {
            if (i == 0)
                write_headline(out, style, diff, sentences.texts.items[i].at);
            else
                pk_render_line(out, style, "%s", sentences.texts.items[i].at);
        }
        pk_strtab_fini(&sentences);
        write_table(out, style, diff, limit);
        pk_render_notes(out, style, &diff->notes);
    }
}
