#include "db/head.h"

static bool column_string(struct pk_run *run, sqlite3_stmt *row, int column, pk_string_id *id, struct pk_error *err) {
    struct pk_text text;
    return pk_sql_bytes(row, column, &text, err) && pk_run_string(run, text, id, err);
}

static bool column_choice(sqlite3_stmt *row, int column, const char *const names[3], unsigned *choice,
                          struct pk_error *err) {
    struct pk_text text;
    if (!pk_sql_bytes(row, column, &text, err))
        return false;
    for (*choice = 0; *choice < 3 && !pk_text_is(text, names[*choice]);)
        ++*choice;
    return pk_expect(*choice < 3, "properties", err);
}

static bool read_run(void *context, sqlite3_stmt *row, struct pk_error *err) {
    struct pk_run *run = context;
    unsigned kind;
    if (!column_choice(row, 1, pk_run_kind_names, &kind, err))
        return false;
    run->kind = kind;
    return column_string(run, row, 0, &run->name, err) && column_string(run, row, 2, &run->default_measure, err);
}

static bool read_profile(void *context, sqlite3_stmt *row, struct pk_error *err) {
    struct pk_run *run = context;
    struct pk_profile profile = {.measures = (uint64_t)sqlite3_column_int64(row, 2),
                                 .start_ns = sqlite3_column_int64(row, 4),
                                 .duration_ns = sqlite3_column_int64(row, 5)};
    unsigned ending;
    if (!column_choice(row, 6, pk_ending_names, &ending, err) ||
        !pk_expect(profile.start_ns >= 0 && profile.duration_ns >= 0, "times", err))
        return false;
    profile.ending = ending;
    return column_string(run, row, 0, &profile.source, err) && column_string(run, row, 1, &profile.format, err) &&
           column_string(run, row, 3, &profile.command, err) && pk_vec_push(&run->profiles, profile, err);
}

static bool read_measure(void *context, sqlite3_stmt *row, struct pk_error *err) {
    struct pk_run *run = context;
    struct pk_measure measure = {.unread = true};
    unsigned accuracy;
    if (!column_choice(row, 3, pk_accuracy_names, &accuracy, err) ||
        !pk_expect(pk_sql_u32(row, 0) == run->measures.count && run->measures.count < PK_MAX_MEASURES, "measures", err))
        return false;
    measure.accuracy = accuracy;
    pk_origin_of(run)->totals[run->measures.count] = sqlite3_column_double(row, 4);
    measure.sums_to_zero = sqlite3_column_double(row, 4) == 0;
    pk_origin_of(run)->has_totals = sqlite3_column_type(row, 5) != SQLITE_NULL;
    return column_string(run, row, 1, &measure.name, err) && column_string(run, row, 2, &measure.unit, err) &&
           pk_vec_push(&run->measures, measure, err);
}

static bool read_note(void *context, sqlite3_stmt *row, struct pk_error *err) {
    struct pk_run *run = context;
    struct pk_note note = {.profile = pk_sql_u32(row, 0), .severity = pk_sql_u32(row, 5)};
    return pk_expect(note.severity <= PK_NOTE_SERIOUS, "notes", err) &&
           column_string(run, row, 1, &note.concerns, err) && column_string(run, row, 2, &note.text, err) &&
           column_string(run, row, 3, &note.kind, err) && column_string(run, row, 4, &note.values, err) &&
           pk_vec_push(&run->notes, note, err);
}

static bool read_property(void *context, sqlite3_stmt *row, struct pk_error *err) {
    struct pk_run *run = context;
    struct pk_property property = {.profile = pk_sql_u32(row, 0), .value = sqlite3_column_int64(row, 2)};
    return column_string(run, row, 1, &property.key, err) && pk_vec_push(&run->properties, property, err);
}

static bool read_chunk_row(void *context, sqlite3_stmt *row, struct pk_error *err) {
    struct pk_run *run = context;
    struct pk_chunk chunk = {.stored = true,
                             .location = (uint64_t)sqlite3_column_int64(row, 0),
                             .profile = pk_sql_u32(row, 1),
                             .kind = pk_sql_u32(row, 2),
                             .start_ns = sqlite3_column_int64(row, 3),
                             .end_ns = sqlite3_column_int64(row, 4),
                             .bytes = (uint64_t)sqlite3_column_int64(row, 5)};
    return pk_expect(chunk.bytes <= PK_MAX_SLURP_BYTES, "events", err) && pk_vec_push(&run->chunks, chunk, err);
}

static bool read_tag(void *context, sqlite3_stmt *row, struct pk_error *err) {
    struct pk_run *run = context;
    struct pk_tag tag;
    return column_string(run, row, 0, &tag.key, err) && column_string(run, row, 1, &tag.value, err) &&
           pk_vec_push(&run->tags, tag, err);
}

static bool read_table(struct pk_run *run, const char *sql, pk_row_fn *read, struct pk_error *err) {
    return pk_sql_each(pk_origin_of(run)->store, sql, PK_VALUES(PK_INT(pk_origin_of(run)->id)), read, run, err);
}

bool pk_head_read(struct pk_run *run, struct pk_error *err) {
    return read_table(run, "SELECT name, kind, default_measure FROM pk_runs WHERE id = ?", read_run, err) &&
           read_table(run,
                      "SELECT source, format, measures, command, start_ns, duration_ns, ending FROM pk_profiles"
                      " WHERE run = ? ORDER BY id",
                      read_profile, err) &&
           read_table(run, "SELECT id, name, unit, accuracy, total, divisor FROM pk_measures WHERE run = ? ORDER BY id",
                      read_measure, err) &&
           read_table(run, "SELECT profile, key, value FROM pk_properties WHERE run = ? ORDER BY id", read_property,
                      err) &&
           (pk_expect(run->name && run->profiles.count && run->measures.count, "profiles and measures", err) ||
            pk_wrap(err, "%s", pk_origin_of(run)->store->path));
}

bool pk_head_read_attachments(struct pk_run *run, struct pk_error *err) {
    return read_table(run,
                      "SELECT profile, concerns, coalesce(wording, text), kind, arguments, severity FROM pk_notes"
                      " WHERE run = ? ORDER BY id",
                      read_note, err) &&
           read_table(run, "SELECT key, value FROM pk_tags WHERE run = ? ORDER BY key", read_tag, err) &&
           read_table(run, "SELECT id, profile, kind, start_ns, end_ns, size FROM pk_chunks WHERE run = ? ORDER BY id",
                      read_chunk_row, err);
}
