#include "support/exercise.h"

#include "base/file.h"
#include "db/store.h"
#include "ingest/import.h"
#include "report/rollup.h"

#include <stdio.h>
#include <unistd.h>

enum { MOST_MEASURES = 8 };

static void insist(bool kept, const char *promise) {
    if (kept)
        return;
    fprintf(stderr, "broken promise: %s\n", promise);
    abort();
}

static bool check_outcome(bool ok, const struct pk_error *err) {
    insist(ok || (err->code != PK_OK && err->text[0]), "an error has a code and a message");
    return ok;
}

static void roll_up(struct pk_run *run, const struct pk_query *query) {
    struct pk_error err = {0};
    struct pk_selection selection = {0};
    struct pk_rollup rollup = {0};
    if (check_outcome(pk_select(run, query, &selection, &err) && pk_rollup_build(&selection, NULL, &rollup, &err),
                      &err)) {
        pk_weight sum = 0;
        for (size_t i = 0; i < rollup.rows.count; i++)
            sum += rollup.rows.items[i].used ? rollup.rows.items[i].self : 0;
        insist(selection.divisor > 1 || sum == selection.total, "self weights add up to the total");
    }
    pk_rollup_fini(&rollup);
    pk_selection_fini(&selection);
}

static void report(struct pk_run *run) {
    static const struct pk_query queries[] = {
        {.group = "line"},
        {.group = "module"},
        {.group = "thread"},
        {.group = "size"},
        {.from = "1ms", .to = "50ms"},
        {.by = "live", .at = "2ms"},
        {.by = "peak", .to = "5ms"},
        {.by = "growth", .from = "1ms"},
    };
    for (size_t i = 0; i < run->measures.count && i < MOST_MEASURES; i++)
        roll_up(run, &(struct pk_query){.by = pk_run_text(run, run->measures.items[i].name)});
    for (size_t i = 0; i < PK_COUNT(queries); i++)
        roll_up(run, &queries[i]);
}

void exercise_prepare(void) {
    insist(setenv("PATH", "/dev/null", 1) == 0, "PATH can be set");
}

bool exercise_import(struct pk_text bytes, const char *type) {
    struct pk_error err = {0};
    struct pk_import_options options = {.type = type};
    struct pk_run *run = NULL;
    bool ok = check_outcome(pk_run_new(PK_RUN_PARTS, &run, &err) && pk_import_memory(run, bytes, &options, &err), &err);
    if (ok)
        report(run);
    pk_run_free(run);
    pk_import_options_fini(&options);
    return ok;
}

bool exercise_store(struct pk_text bytes) {
    const char *folder = getenv("TMPDIR");
    char path[4096];
    snprintf(path, sizeof path, "%s/profkit-exercise-XXXXXX", folder ? folder : "/tmp");
    struct pk_error err = {0};
    int fd = mkstemp(path);
    insist(fd >= 0 && pk_file_write_at(fd, bytes.at, bytes.length, 0, &err), "a temporary file can be written");
    close(fd);

    struct pk_store *store = NULL;
    struct pk_run *run = NULL;
    int64_t id = 0;
    bool ok = check_outcome(pk_store_open(path, PK_STORE_READ, &store, &err) && pk_store_find(store, NULL, &id, &err) &&
                                (!id || pk_store_load(store, id, &run, &err)),
                            &err);
    if (ok && id)
        report(run);
    pk_run_free(run);
    pk_store_close(store);

    size_t length = strlen(path);
    static const char *const suffixes[] = {"", "-wal", "-shm"};
    for (size_t i = 0; i < PK_COUNT(suffixes); i++) {
        snprintf(path + length, sizeof path - length, "%s", suffixes[i]);
        unlink(path);
    }
    return ok && id;
}
