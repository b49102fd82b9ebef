#include "db/listing.h"

#include "db/sql.h"

static bool copy_column(struct pk_listing *listing, sqlite3_stmt *row, int column, const char **copy,
                        struct pk_error *err) {
    struct pk_text text;
    return pk_sql_bytes(row, column, &text, err) &&
           ((*copy = pk_arena_copy(&listing->arena, text.at, text.length)) || pk_fail_memory(err));
}

static bool list_measure(void *context, sqlite3_stmt *row, struct pk_error *err) {
    struct pk_listing *listing = context;
    int64_t id = sqlite3_column_int64(row, 0);
    if (!listing->runs.count || listing->runs.items[listing->runs.count - 1].id != id) {
        struct pk_listed_run run = {
            .id = id, .profiles = sqlite3_column_int64(row, 6), .first_measure = listing->measures.count};
        if (!copy_column(listing, row, 1, &run.name, err) || !copy_column(listing, row, 2, &run.kind, err) ||
            !copy_column(listing, row, 3, &run.imported, err) ||
            !copy_column(listing, row, 4, &run.default_measure, err) ||
            !copy_column(listing, row, 5, &run.format, err) || !pk_vec_push(&listing->runs, run, err))
            return false;
    }
    struct pk_listed_measure measure = {.total = pk_sql_weight(row, 9)};
    listing->runs.items[listing->runs.count - 1].measure_count++;
    return copy_column(listing, row, 7, &measure.name, err) && copy_column(listing, row, 8, &measure.unit, err) &&
           pk_vec_push(&listing->measures, measure, err);
}

struct tag_reader {
    struct pk_listing *listing;
    size_t run;
};

static bool list_tag(void *context, sqlite3_stmt *row, struct pk_error *err) {
    struct tag_reader *reader = context;
    struct pk_listing *listing = reader->listing;
    while (reader->run < listing->runs.count && listing->runs.items[reader->run].id != sqlite3_column_int64(row, 0))
        reader->run++;
    if (!pk_expect(reader->run < listing->runs.count, "tags", err))
        return false;
    struct pk_listed_run *run = &listing->runs.items[reader->run];
    if (!run->tag_count++)
        run->first_tag = listing->tags.count;
    struct pk_listed_tag tag;
    return copy_column(listing, row, 1, &tag.key, err) && copy_column(listing, row, 2, &tag.value, err) &&
           pk_vec_push(&listing->tags, tag, err);
}

#define RUNS_AND_MEASURES                                                                                              \
    "SELECT r.id, r.name, r.kind, r.imported, r.default_measure,"                                                      \
    " iif(m.id, NULL, (SELECT group_concat(DISTINCT format) FROM pk_profiles WHERE run = r.id)),"                      \
    " iif(m.id, NULL, (SELECT count(*) FROM pk_profiles WHERE run = r.id)), m.name, m.unit, m.total"                   \
    " FROM pk_runs r JOIN pk_measures m ON m.run = r.id"

bool pk_store_list(struct pk_store *store, struct pk_listing *out, struct pk_error *err) {
    return pk_sql_each(store, RUNS_AND_MEASURES " ORDER BY r.sequence, m.id", PK_NO_VALUES, list_measure, out, err) &&
           pk_sql_each(store,
                       "SELECT r.id, key, value FROM pk_runs r JOIN pk_tags ON run = r.id ORDER BY sequence, key",
                       PK_NO_VALUES, list_tag, &(struct tag_reader){.listing = out}, err);
}

bool pk_store_list_one(struct pk_store *store, int64_t id, struct pk_listing *out, struct pk_error *err) {
    return pk_sql_each(store, RUNS_AND_MEASURES " WHERE r.id = ? ORDER BY m.id", PK_VALUES(PK_INT(id)), list_measure,
                       out, err);
}

void pk_listing_fini(struct pk_listing *listing) {
    pk_vec_free(&listing->runs);
    pk_vec_free(&listing->measures);
    pk_vec_free(&listing->tags);
    pk_arena_fini(&listing->arena);
}

const char *pk_listed_tag_value(const struct pk_listing *listing, const struct pk_listed_run *run, struct pk_text key) {
    for (size_t i = run->first_tag; i < run->first_tag + run->tag_count; i++)
        if (pk_text_is(key, listing->tags.items[i].key))
            return listing->tags.items[i].value;
    return NULL;
}
