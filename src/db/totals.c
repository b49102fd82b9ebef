#include "db/totals.h"

#include <math.h>

struct reader {
    struct pk_total *totals;
    size_t count;
    pk_weight magnitude;
};

static bool column_decimal(sqlite3_stmt *row, int column, pk_weight *weight, struct pk_error *err) {
    struct pk_text text;
    return pk_sql_bytes(row, column, &text, err) &&
           pk_expect(pk_weight_take(&text, weight) && !text.length, "totals", err);
}

static bool read_total(void *context, sqlite3_stmt *row, struct pk_error *err) {
    struct reader *reader = context;
    struct pk_total total = {.noise = {(uint64_t)sqlite3_column_int64(row, 3), sqlite3_column_double(row, 4)}};
    if (!column_decimal(row, 1, &total.weight, err) || !column_decimal(row, 2, &total.magnitude, err))
        return false;
    reader->magnitude += total.magnitude;
    if (!pk_expect(pk_sql_u32(row, 0) < reader->count && pk_weight_abs(total.weight) <= total.magnitude &&
                       reader->magnitude <= PK_WEIGHT_MAX && isfinite(total.noise.variance) &&
                       total.noise.variance >= 0,
                   "totals", err))
        return false;
    reader->totals[pk_sql_u32(row, 0)] = total;
    return true;
}

bool pk_totals_read(struct pk_store *store, int64_t run, uint32_t measure, size_t profiles, struct pk_total **out,
                    struct pk_error *err) {
    return pk_array_new(*out, profiles, err) &&
           pk_sql_each(store,
                       "SELECT profile, weight, magnitude, observations, variance FROM pk_totals"
                       " WHERE run = ? AND measure = ?",
                       PK_VALUES(PK_INT(run), PK_INT(measure)), read_total,
                       &(struct reader){.totals = *out, .count = profiles}, err);
}
