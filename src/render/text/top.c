#include "render/json.h"
#include "render/text/reports.h"
#include "render/text/table.h"

static void write_json(struct pk_out *out, const struct pk_top *top) {
    struct pk_json json = {.out = out};
    pk_json_open(&json, NULL, '{');
    pk_json_selection(&json, top->selection);
    pk_json_int(&json, "row_count", (int64_t)top->rows.count);
    pk_json_open(&json, "rows", '[');
    for (size_t i = 0; i < top->shown; i++) {
        const struct pk_row *row = &top->rows.items[i];
        pk_json_open(&json, NULL, '{');
        pk_json_string(&json, "name", row->name);
        pk_json_weight(&json, "self", row->self);
        pk_json_weight(&json, "cum", row->cum);
        if (top->selection->accuracy == PK_SAMPLED) {
            pk_json_margin(&json, "self_margin", PK_SAMPLED, row->self_noise);
            pk_json_margin(&json, "cum_margin", PK_SAMPLED, row->cum_noise);
        }
        pk_json_close(&json, '}');
    }
    pk_json_close(&json, ']');
    pk_json_close(&json, '}');
}

static void add_margin(struct pk_table *table, const struct pk_selection *selection, struct pk_noise noise) {
    if (selection->accuracy == PK_UNKNOWN)
        pk_table_cell(table, "");
    else
        pk_table_amount(table, pk_weight_of_real(pk_noise_margin(noise)), selection->unit);
}

static void write_csv(struct pk_out *out, const struct pk_style *style, const struct pk_top *top) {
    static const struct pk_column columns[] = {
        {.title = "name", .kind = PK_COLUMN_NAME},
        {.title = "self"},
        {.title = "cum"},
        {.title = "self_percent"},
        {.title = "cum_percent"},
        {.title = "self_margin"},
        {.title = "cum_margin"},
    };
    const struct pk_selection *selection = top->selection;
    struct pk_table table = {.style = style, .columns = columns, .column_count = PK_COUNT(columns)};
    for (size_t i = 0; i < top->shown; i++) {
        const struct pk_row *row = &top->rows.items[i];
        pk_table_cell(&table, row->name);
        pk_table_amount(&table, row->self, selection->unit);
        pk_table_amount(&table, row->cum, selection->unit);
        pk_table_percent(&table, row->self, pk_selection_whole(selection));
        pk_table_percent(&table, row->cum, pk_selection_whole(selection));
        add_margin(&table, selection, row->self_noise);
        add_margin(&table, selection, row->cum_noise);
    }
    pk_table_finish(&table, out);
}

static void add_weight(struct pk_table *table, const struct pk_selection *selection, pk_weight weight,
                       struct pk_noise noise) {
    table->tint = weight ? PK_TINT_NONE : PK_TINT_DIM;
    pk_table_amount(table, weight, selection->unit);
    table->tint = PK_TINT_DIM;
    pk_table_cell(table, pk_format_margin(noise, weight).text);
    table->tint = weight ? PK_TINT_NONE : PK_TINT_DIM;
    pk_table_percent(table, weight, pk_selection_whole(selection));
    table->tint = PK_TINT_NONE;
}

static void write_table(struct pk_out *out, const struct pk_style *style, const struct pk_top *top) {
    const struct pk_selection *selection = top->selection;
    bool has_margins = false, no_cum = !top->rollup.has_frames;
    for (size_t i = 0; selection->accuracy == PK_SAMPLED && i < top->rows.count; i++)
        has_margins |= top->rows.items[i].self_noise.variance > 0 || selection->noise.variance > 0;
    /* The margin is shown for the column that the rows are sorted by. */
    const struct pk_column columns[] = {
        {.title = "self"},
        {.title = "error", .omitted = !has_margins || (top->by_cum && !no_cum)},
        {.title = "self%"},
        {.title = "cum", .omitted = no_cum},
        {.title = "error", .omitted = !has_margins || !top->by_cum || no_cum},
        {.title = "cum%", .omitted = no_cum},
        {.title = selection->group, .kind = PK_COLUMN_NAME},
    };
    pk_render_heading(out, style, selection);
    struct pk_table table = {.style = style, .columns = columns, .column_count = PK_COUNT(columns)};
    pk_weight rest = 0;
    for (size_t i = 0; i < top->rows.count; i++) {
        const struct pk_row *row = &top->rows.items[i];
        if (i >= top->shown) {
            rest += row->self;
            continue;
        }
        add_weight(&table, selection, row->self, row->self_noise);
        add_weight(&table, selection, row->cum, row->cum_noise);
        pk_table_cell(&table, row->name);
    }
    pk_table_finish(&table, out);
    if (top->shown < top->rows.count)
        pk_render_line(out, style, "%zu more row%s, with %.2f%% of the total as self. --limit=0 shows all.",
                       top->rows.count - top->shown, top->rows.count - top->shown == 1 ? "" : "s",
                       pk_weight_percent(rest, pk_weight_abs(pk_selection_whole(selection))));
    pk_render_notes(out, style, &selection->notes);
}

void pk_render_top(struct pk_out *out, const struct pk_style *style, const struct pk_top *top) {
    if (style->format == PK_FORMAT_JSON)
        write_json(out, top);
    else if (style->format == PK_FORMAT_CSV)
        write_csv(out, style, top);
    else
        write_table(out, style, top);
}
