#include "render/text/reports.h"
#include "render/text/versus.h"

static void write_json_neighbours(struct pk_json *json, const char *key, const struct pk_neighbours *neighbours,
                                  const struct pk_diff *diff) {
    pk_json_open(json, key, '[');
    for (size_t i = 0; i < neighbours->shown; i++) {
        const struct pk_neighbour *row = &neighbours->rows.items[i];
        pk_json_open(json, NULL, '{');
        pk_json_string(json, "name", row->name);
        pk_json_weight(json, "weight", row->weight);
        pk_json_versus(json, diff, "weight", row->weight, row->base.cum);
        pk_json_change(json, diff, "change", row->base.change);
        pk_json_close(json, '}');
    }
    pk_json_close(json, ']');
}

static void write_json(struct pk_out *out, const struct pk_callers *callers, const struct pk_diff *diff) {
    struct pk_json json = {.out = out};
    pk_json_open(&json, NULL, '{');
    pk_json_heading_versus(&json, callers->selection, diff);
    pk_json_string(&json, "name", callers->name);
    pk_json_weight(&json, "self", callers->self);
    pk_json_weight(&json, "cum", callers->cum);
    pk_json_versus(&json, diff, "self", callers->self, callers->base.self);
    pk_json_versus(&json, diff, "cum", callers->cum, callers->base.cum);
    pk_json_change(&json, diff, "change", callers->base.change);
    pk_json_change(&json, diff, "self_change", callers->self_change);
    write_json_neighbours(&json, "callers", &callers->callers, diff);
    write_json_neighbours(&json, "callees", &callers->callees, diff);
    pk_json_close(&json, '}');
}

static void add_row(struct pk_table *table, const struct pk_callers *callers, const char *role,
                    struct pk_neighbour row) {
    const char *unit = callers->selection->unit;
    table->tint = row.base.change             ? pk_change_tint(row.base.change)
                  : row.id <= PK_CALLERS_SELF ? PK_TINT_BOLD
                                              : PK_TINT_NONE;
    pk_table_cell(table, role);
    pk_table_amount(table, row.base.cum, unit);
    pk_table_amount(table, row.weight, unit);
    pk_table_change(table, row.weight, row.base.cum, unit);
    pk_table_cell(table, pk_change_word(row.base.change));
    pk_table_percent(table, row.weight, callers->cum);
    pk_table_percent(table, row.weight, pk_selection_whole(callers->selection));
    pk_table_cell(table, row.name);
}

void pk_render_callers(struct pk_out *out, const struct pk_style *style, const struct pk_callers *callers,
                       const struct pk_diff *diff) {
    if (style->format == PK_FORMAT_JSON) {
        write_json(out, callers, diff);
        return;
    }
    bool is_csv = style->format == PK_FORMAT_CSV;
    const struct pk_column columns[] = {
        {.title = "role", .kind = PK_COLUMN_TEXT},
        {.title = is_csv ? "base_weight" : "base", .omitted = !diff},
        {.title = diff && !is_csv ? "new" : "weight"},
        {.title = is_csv ? "weight_delta" : "change", .omitted = !diff},
        {is_csv ? "change" : "status", PK_COLUMN_TEXT, !diff},
        {.title = is_csv ? "cum_percent" : "of cum", .omitted = diff != NULL},
        {.title = is_csv ? "total_percent" : "of total", .omitted = diff != NULL},
        {.title = "name", .kind = PK_COLUMN_NAME},
    };
    pk_render_heading_versus(out, style, callers->selection, diff);
    struct pk_table table = {.style = style, .columns = columns, .column_count = PK_COUNT(columns)};
    for (size_t i = 0; i < callers->callers.shown; i++)
        add_row(&table, callers, "caller", callers->callers.rows.items[i]);
    add_row(&table, callers, "cum", (struct pk_neighbour){callers->name, PK_CALLERS_CUM, callers->cum, callers->base});
    add_row(&table, callers, "self",
            (struct pk_neighbour){callers->name,
                                  PK_CALLERS_SELF,
                                  callers->self,
                                  {.cum = callers->base.self, .change = callers->self_change}});
    for (size_t i = 0; i < callers->callees.shown; i++)
        add_row(&table, callers, "callee", callers->callees.rows.items[i]);
    pk_table_finish(&table, out);
    size_t left_out =
        callers->callers.rows.count - callers->callers.shown + callers->callees.rows.count - callers->callees.shown;
    if (left_out)
        pk_render_line(out, style, "%zu more callers and callees. --limit=0 shows all.", left_out);
    pk_render_notes_versus(out, style, callers->selection, diff);
}
