#include "cli/runs.h"
#include "db/listing.h"
#include "render/json.h"
#include "render/text/table.h"

static void write_json(struct pk_out *out, const struct pk_listing *listing) {
    struct pk_json json = {.out = out};
    pk_json_open(&json, NULL, '{');
    pk_json_open(&json, "runs", '[');
    for (size_t i = 0; i < listing->runs.count; i++) {
        const struct pk_listed_run *run = &listing->runs.items[i];
        pk_json_open(&json, NULL, '{');
        pk_json_string(&json, "name", run->name);
        pk_json_string(&json, "kind", run->kind);
        pk_json_int(&json, "profiles", run->profiles);
        pk_json_string(&json, "format", run->format);
        pk_json_string(&json, "imported", run->imported);
        pk_json_open(&json, "measures", '[');
        for (size_t m = run->first_measure; m < run->first_measure + run->measure_count; m++) {
            pk_json_open(&json, NULL, '{');
            pk_json_string(&json, "name", listing->measures.items[m].name);
            pk_json_string(&json, "unit", listing->measures.items[m].unit);
            pk_json_weight(&json, "total", listing->measures.items[m].total);
            pk_json_close(&json, '}');
        }
        pk_json_close(&json, ']');
        pk_json_close(&json, '}');
    }
    pk_json_close(&json, ']');
    pk_json_close(&json, '}');
}

/* The measure that reports on the run use by default. */
static const struct pk_listed_measure *main_measure(const struct pk_listing *listing, const struct pk_listed_run *run) {
    const struct pk_listed_measure *measures = &listing->measures.items[run->first_measure];
    for (size_t i = 0; !i || pk_preferred_measure(i - 1); i++)
        for (size_t m = 0; m < run->measure_count; m++)
            if (strcmp(measures[m].name, i ? pk_preferred_measure(i - 1) : run->default_measure) == 0)
                return &measures[m];
    return &measures[run->measure_count - 1];
}

static void write_table(struct pk_out *out, const struct pk_style *style, const struct pk_listing *listing) {
    static const struct pk_column columns[] = {
        {.title = "name", .kind = PK_COLUMN_TEXT},
        {.title = "kind", .kind = PK_COLUMN_TEXT},
        {.title = "profiles"},
        {.title = "format", .kind = PK_COLUMN_TEXT},
        {.title = "measure", .kind = PK_COLUMN_TEXT},
        {.title = "total"},
        {.title = "imported", .kind = PK_COLUMN_TEXT},
    };
    struct pk_table table = {.style = style, .columns = columns, .column_count = PK_COUNT(columns)};
    for (size_t i = 0; i < listing->runs.count; i++) {
        const struct pk_listed_run *run = &listing->runs.items[i];
        const struct pk_listed_measure *measure = main_measure(listing, run);
        pk_table_cell(&table, run->name);
        pk_table_cell(&table, run->kind);
        pk_table_amount(&table, pk_weight_of(run->profiles), PK_UNIT_COUNT);
        pk_table_cell(&table, run->format);
        pk_table_cell(&table, measure->name);
        pk_table_amount(&table, measure->total, measure->unit);
        pk_table_cell(&table, run->imported);
    }
    pk_table_finish(&table, out);
}

static bool run_runs(struct pk_cli *cli, void *args, struct pk_error *err) {
    (void)args;
    struct pk_listing listing = {0};
    bool ok = pk_cli_open_store(cli, err) ? pk_store_list(cli->store, &listing, err) : err->code == PK_E_NOT_FOUND;
    if (ok && !cli->store)
        pk_cli_say("profkit: %s", err->text);
    if (ok && cli->style.format == PK_FORMAT_JSON)
        write_json(cli->out, &listing);
    else if (ok && (cli->store || cli->style.format != PK_FORMAT_TEXT))
        write_table(cli->out, &cli->style, &listing);
    pk_listing_fini(&listing);
    return ok;
}

const struct pk_command pk_command_runs = {
    .name = "runs",
    .summary = "list the runs in the store, oldest first",
    .examples = "profkit runs\nprofkit runs --db=old.db --json",
    .formats = PK_TABLE_FORMATS,
    .run = run_runs,
};
