#include "db/migrate.h"

#include <stdio.h>

extern const char pk_asset_001_runs_sql[], pk_asset_002_tags_sql[], pk_asset_lens_001_sql[];

/* Row N makes version N + 1. A new row also changes the lens of every earlier one. */
static const struct {
    const char *migration, *lens;
} versions[] = {
    {pk_asset_001_runs_sql, pk_asset_lens_001_sql},
    {pk_asset_002_tags_sql, ""},
};

enum { NEWEST = PK_COUNT(versions) };

bool pk_schema_check(const char *path, int64_t version, struct pk_error *err) {
    if (version < 0)
        return pk_fail(err, PK_E_STORE, "%s: the store is damaged: its header makes no sense", path);
    return version <= NEWEST ||
           pk_fail(err, PK_E_STORE, "%s: the store has format %lld, from a newer profkit; this one reads up to %d",
                   path, (long long)version, NEWEST);
}

bool pk_schema_version(struct pk_store *store, int64_t *version, struct pk_error *err) {
    return pk_sql_int(store, "PRAGMA user_version", PK_NO_VALUES, version, err) &&
           pk_schema_check(store->path, *version, err);
}

bool pk_schema_migrate(struct pk_store *store, int64_t version, struct pk_error *err) {
    for (; version < NEWEST; version++) {
        char mark[96];
        snprintf(mark, sizeof mark, "PRAGMA application_id = %d; PRAGMA user_version = %d", PK_APPLICATION_ID,
                 (int)version + 1);
        if (!pk_sql_script(store, versions[version].migration, err) || !pk_sql_script(store, mark, err))
            return false;
    }
    return true;
}

bool pk_schema_put_on_lens(struct pk_store *store, int64_t version, struct pk_error *err) {
    return pk_sql_script(store, versions[version - 1].lens, err);
}
