#include "support/exercise.h"

#include "base/io/file.h"
#include "db/store.h"
#include "ingest/import.h"
#include "report/query/rollup.h"
#include "report/summary.h"
#include "report/time/hist.h"
#include "report/time/timeline_build.h"
#include "symbol/resolver.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

enum { MOST_MEASURES = 8 };

void exercise_insist(bool kept, const char *promise) {
    if (kept)
        return;
    fprintf(stderr, "broken promise: %s\n", promise);
    abort();
}

bool exercise_outcome(bool ok, const struct pk_error *err) {
    exercise_insist(ok || (err->code != PK_OK && err->text[0]), "an error has a code and a message");
    return ok;
}

/* These two return whether the run was found damaged. */
static bool roll_up(struct pk_run *run, const struct pk_query *query) {
    struct pk_error err = {0};
    struct pk_selection selection = {0};
    struct pk_rollup rollup = {0};
    if (exercise_outcome(pk_select(run, query, &selection, &err) && pk_rollup_build(&selection, NULL, &rollup, &err),
                         &err)) {
        pk_weight sum = 0;
        for (size_t i = 0; i < rollup.rows.count; i++)
            sum += rollup.rows.items[i].used ? rollup.rows.items[i].self : 0;
        exercise_insist(selection.divisor > 1 || sum == selection.total, "self weights add up to the total");
    }
    pk_rollup_fini(&rollup);
    pk_selection_fini(&selection);
    return err.code == PK_E_STORE;
}

static bool chart(struct pk_run *run, const struct pk_query *query) {
    struct pk_error err = {0};
    struct pk_timeline timeline = {0};
    exercise_outcome(pk_timeline_build(run, query, (struct pk_timeline_options){2, 20}, &timeline, &err), &err);
    pk_timeline_fini(&timeline);
    return err.code == PK_E_STORE;
}

static void summarize(struct pk_run *run) {
    struct pk_error err = {0};
    struct pk_hist hist = {0};
    struct pk_summary summary = {0};
    exercise_outcome(pk_hist_build(run, &(struct pk_query){0}, &hist, &err), &err);
    exercise_outcome(pk_summary_build(run, &(struct pk_query){0}, 2, &summary, &err), &err);
    pk_hist_fini(&hist);
    pk_summary_fini(&summary);
}

size_t exercise_reports(struct pk_run *run) {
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
    size_t damaged = 0;
    for (size_t i = 0; i < run->measures.count && i < MOST_MEASURES; i++)
        damaged += roll_up(run, &(struct pk_query){.by = pk_run_text(run, run->measures.items[i].name)});
    for (size_t i = 0; i < PK_COUNT(queries); i++)
        damaged += roll_up(run, &queries[i]);
    summarize(run);
    return damaged + chart(run, &(struct pk_query){0}) + chart(run, &(struct pk_query){.by = "bytes"}) +
           chart(run, &(struct pk_query){.min_size = "9"});
}

void exercise_prepare(void) {
    exercise_insist(setenv("PATH", "/dev/null", 1) == 0, "PATH can be set");
}

bool exercise_import(struct pk_text bytes, const char *type) {
    struct pk_error err = {0};
    struct pk_import_options options = {.type = type};
    struct pk_run *run = NULL;
    bool ok =
        exercise_outcome(pk_run_new(PK_RUN_PARTS, &run, &err) && pk_import_memory(run, bytes, &options, &err), &err);
    if (ok)
        exercise_reports(run);
    pk_run_free(run);
    pk_import_options_fini(&options);
    return ok;
}

/* A file in a folder of its own, which goes with whatever else was made in it. */
struct scratch {
    char folder[PATH_MAX / 2], path[PATH_MAX];
};

static void scratch_open(struct scratch *scratch, const char *name, struct pk_text bytes) {
    const char *parent = getenv("TMPDIR");
    snprintf(scratch->folder, sizeof scratch->folder, "%s/profkit-exercise-XXXXXX", parent ? parent : "/tmp");
    exercise_insist(mkdtemp(scratch->folder), "a temporary folder can be made");
    snprintf(scratch->path, sizeof scratch->path, "%s/%s", scratch->folder, name);
    struct pk_error err;
    int fd = creat(scratch->path, 0600);
    exercise_insist(fd >= 0 && pk_file_write_at(fd, bytes.at, bytes.length, 0, &err),
                    "a temporary file can be written");
    close(fd);
}

static void scratch_close(const struct scratch *scratch) {
    DIR *folder = opendir(scratch->folder);
    exercise_insist(folder, "a temporary folder can be listed");
    for (const struct dirent *entry; (entry = readdir(folder));)
        unlinkat(dirfd(folder), entry->d_name, 0);
    closedir(folder);
    rmdir(scratch->folder);
}

bool exercise_store(struct pk_text bytes) {
    struct scratch scratch;
    scratch_open(&scratch, "store.db", bytes);
    struct pk_error err = {0};
    struct pk_store *store = NULL;
    struct pk_run *run = NULL;
    int64_t id = 0;
    bool ok =
        exercise_outcome(pk_store_open(scratch.path, PK_STORE_READ, &store, &err) &&
                             pk_store_find(store, NULL, &id, &err) && (!id || pk_store_load(store, id, &run, &err)),
                         &err);
    if (ok && id)
        exercise_reports(run);
    pk_run_free(run);
    pk_store_close(store);
    scratch_close(&scratch);
    return ok && id;
}

/* The addresses are where a small binary has its code. */
static bool resolve_addresses(struct pk_resolver *resolver, pk_module_id module, struct pk_error *err) {
    for (uint64_t address = 0x200; address < 0x1000; address += 23) {
        struct pk_frames frames;
        if (!pk_resolver_frames(resolver, module, address, &frames, err))
            return false;
        exercise_insist(frames.count, "an address has a frame");
    }
    return pk_resolver_finish(resolver, err);
}

bool exercise_symbols(struct pk_text bytes) {
    struct scratch scratch;
    scratch_open(&scratch, "perf-1.map", bytes);
    struct pk_error err = {0};
    struct pk_symbol_cache *cache = NULL;
    const pk_string_list none = {0};
    const struct pk_symbol_search search = {&cache, &none, &none, scratch.path};
    const struct pk_module binary = {.path = pk_text_of(scratch.path), .end = UINT32_MAX, .has_bias = bytes.length % 2};
    struct pk_run *run = NULL;
    struct pk_resolver *resolver = NULL;
    pk_module_id module;
    bool ok = pk_run_new(PK_RUN_PARTS, &run, &err) && pk_run_begin_profile(run, "source", "symbols", &err) &&
              pk_resolver_open(run, search, &resolver, &err) &&
              (pk_text_starts(bytes, "\177ELF") ? pk_resolver_add_module(resolver, &binary, &module, &err)
                                                : pk_resolver_add_jit(resolver, 1, &module, &err)) &&
              resolve_addresses(resolver, module, &err);
    pk_resolver_close(resolver);
    pk_symbol_cache_free(cache);
    pk_run_free(run);
    scratch_close(&scratch);
    return exercise_outcome(ok, &err);
}

static bool exercise_any(struct pk_text bytes) {
    return exercise_import(bytes, NULL);
}

static const struct {
    const char *name;
    bool (*exercise)(struct pk_text bytes);
} other_targets[] = {
    {"any", exercise_any},
    {"store", exercise_store},
    {"events", exercise_events},
    {"symbols", exercise_symbols},
    {"unwind-table", exercise_unwind_table},
};

const char *exercise_target_at(size_t index) {
    if (index < PK_COUNT(other_targets))
        return other_targets[index].name;
    const struct pk_importer *importer = pk_importer_at(index - PK_COUNT(other_targets));
    return importer ? importer->name : NULL;
}

bool exercise(const char *target, struct pk_text bytes) {
    for (size_t i = 0; i < PK_COUNT(other_targets); i++)
        if (strcmp(target, other_targets[i].name) == 0)
            return other_targets[i].exercise(bytes);
    return exercise_import(bytes, target);
}
