#include "render/json.h"
#include "render/text/reports.h"
#include "render/text/table.h"

static void write_json_neighbours(struct pk_json *json, const char *key, const struct pk_neighbours *neighbours) {
    pk_json_open(json, key, '[');
    for (size_t i = 0; i < neighbours->shown; i++) {
        pk_json_open(json, NULL, '{');
        pk_json_string(json, "name", neighbours->rows.items[i].name);
        pk_json_weight(json, "weight", neighbours->rows.items[i].weight);
        pk_json_close(json, '}');
    }
    pk_json_close(json, ']');
}

static void write_json(struct pk_out *out, const struct pk_callers *callers) {
    struct pk_json json = {.out = out};
    pk_json_open(&json, NULL, '{');
    pk_json_selection(&json, callers->selection);
    pk_json_string(&json, "name", callers->name);
    pk_json_weight(&json, "self", callers->self);
    pk_json_weight(&json, "cum", callers->cum);
    write_json_neighbours(&json, "callers", &callers->callers);
    write_json_neighbours(&json, "callees", &callers->callees);
    pk_json_close(&json, '}');
}

static void add_row(struct pk_table *table, const struct pk_callers *callers, const char *role, const char *name,
                    pk_weight weight) {
    pk_table_cell(table, role);
    pk_table_amount(table, weight, callers->selection->unit);
    pk_table_percent(table, weight, callers->cum);
    pk_table_percent(table, weight, pk_selection_whole(callers->selection));
    pk_table_cell(table, name);
}

static void add_neighbours(struct pk_table *table, const struct pk_callers *callers, const char *role,
                           const struct pk_neighbours *neighbours) {
    for (size_t i = 0; i < neighbours->shown; i++)
        add_row(table, callers, role, neighbours->rows.items[i].name, neighbours->rows.items[i].weight);
}

void pk_render_callers(struct pk_out *out, const struct pk_style *style, const struct pk_callers *callers) {
    if (style->format == PK_FORMAT_JSON) {
        write_json(out, callers);
        return;
    }
    bool is_csv = style->format == PK_FORMAT_CSV;
    const struct pk_column columns[] = {
        {.title = "role", .kind = PK_COLUMN_TEXT},    {.title = "weight"},
        {.title = is_csv ? "cum_percent" : "of cum"}, {.title = is_csv ? "total_percent" : "of total"},
        {.title = "name", .kind = PK_COLUMN_NAME},
    };
    pk_render_heading(out, style, callers->selection);
    struct pk_table table = {.style = style, .columns = columns, .column_count = PK_COUNT(columns)};
    add_neighbours(&table, callers, "caller", &callers->callers);
    table.tint = PK_TINT_BOLD;
    add_row(&table, callers, "cum", callers->name, callers->cum);
    add_row(&table, callers, "self", callers->name, callers->self);
    table.tint = PK_TINT_NONE;
    add_neighbours(&table, callers, "callee", &callers->callees);
    pk_table_finish(&table, out);
    size_t left_out =
        callers->callers.rows.count - callers->callers.shown + callers->callees.rows.count - callers->callees.shown;
    if (left_out)
        pk_render_line(out, style, "%zu more callers and callees. --limit=0 shows all.", left_out);
    pk_render_notes(out, style, &callers->selection->notes);
}
