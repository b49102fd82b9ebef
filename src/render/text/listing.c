#include "render/text/listing.h"

#include "render/text/table.h"

void pk_json_listed_tags(struct pk_json *json, const struct pk_listing *listing, const struct pk_listed_run *run) {
    pk_json_open(json, "tags", '{');
    for (size_t i = run->first_tag; i < run->first_tag + run->tag_count; i++)
        pk_json_string(json, listing->tags.items[i].key, listing->tags.items[i].value);
    pk_json_close(json, '}');
}

/* The run's point, or NULL. Runs are asked for in their order, and `*next` starts at 0. */
static const struct pk_point *take_point(const struct pk_points *points, const struct pk_listed_run *run,
                                         size_t *next) {
    return *next < points->items.count && points->items.items[*next].run == run ? &points->items.items[(*next)++]
                                                                                : NULL;
}

static void write_json(struct pk_out *out, const struct pk_listing *listing, const struct pk_points *points) {
    struct pk_json json = {.out = out};
    pk_json_open(&json, NULL, '{');
    if (points) {
        pk_json_string(&json, "measure", points->measure);
        pk_json_string(&json, "unit", points->unit);
    }
    pk_json_open(&json, "runs", '[');
    for (size_t i = 0, next = 0; i < listing->runs.count; i++) {
        const struct pk_listed_run *run = &listing->runs.items[i];
        pk_json_open(&json, NULL, '{');
        pk_json_string(&json, "name", run->name);
        pk_json_string(&json, "kind", run->kind);
        pk_json_int(&json, "profiles", run->profiles);
        pk_json_string(&json, "format", run->format);
        pk_json_string(&json, "imported", run->imported);
        pk_json_listed_tags(&json, listing, run);
        const struct pk_point *point = points ? take_point(points, run, &next) : NULL;
        if (point)
            pk_json_weight(&json, "total", point->total);
        else if (points)
            pk_json_null(&json, "total");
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

static void write_table(struct pk_out *out, const struct pk_style *style, const struct pk_listing *listing,
                        const struct pk_points *points) {
    const struct pk_column columns[] = {
        {.title = "name", .kind = PK_COLUMN_TEXT},
        {.title = "kind", .kind = PK_COLUMN_TEXT},
        {.title = "profiles"},
        {.title = "format", .kind = PK_COLUMN_TEXT},
        {.title = "measure", .kind = PK_COLUMN_TEXT},
        {.title = "total"},
        {.title = "imported", .kind = PK_COLUMN_TEXT},
        {.title = "tags", .kind = PK_COLUMN_TEXT, .omitted = !listing->tags.count},
    };
    struct pk_table table = {.style = style, .columns = columns, .column_count = PK_COUNT(columns)};
    for (size_t i = 0, next = 0; i < listing->runs.count; i++) {
        const struct pk_listed_run *run = &listing->runs.items[i];
        const struct pk_listed_measure *measure = main_measure(listing, run);
        const struct pk_point *point = points ? take_point(points, run, &next) : NULL;
        pk_table_cell(&table, run->name);
        pk_table_cell(&table, run->kind);
        pk_table_amount(&table, pk_weight_of(run->profiles), PK_UNIT_COUNT);
        pk_table_cell(&table, run->format);
        pk_table_cell(&table, points ? points->measure : measure->name);
        if (points && !point)
            pk_table_cell(&table, "");
        else
            pk_table_amount(&table, point ? point->total : measure->total, point ? points->unit : measure->unit);
        pk_table_cell(&table, run->imported);
        struct pk_out *cell = pk_table_new_cell(&table);
        for (size_t t = run->first_tag; t < run->first_tag + run->tag_count; t++)
            pk_out_printf(cell, "%s%s=%s", t > run->first_tag ? " " : "", listing->tags.items[t].key,
                          listing->tags.items[t].value);
    }
    pk_table_finish(&table, out);
}

void pk_render_listing(struct pk_out *out, const struct pk_style *style, const struct pk_listing *listing,
                       const struct pk_points *points) {
    if (style->format == PK_FORMAT_JSON)
        write_json(out, listing, points);
    else
        write_table(out, style, listing, points);
}
