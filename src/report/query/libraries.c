#include "report/query/libraries.h"

#include "report/query/group.h"

enum { MOST_LIBRARIES = 64 };

static const char *group_of(const char *value) {
    struct pk_text text = pk_text_of(value);
    return pk_text_starts(text, "module:") ? "module" : pk_text_starts(text, "package:") ? "package" : NULL;
}

bool pk_library_is_named(const char *value) {
    return group_of(value) != NULL;
}

static bool mark(const struct pk_run *run, const char *value, uint64_t bit, bool must_exist, uint64_t *frames,
                 struct pk_error *err) {
    struct pk_strtab names = {0};
    struct pk_grouping grouping;
    bool ok = pk_grouping_init(&grouping, run, group_of(value), NULL, NULL, &names, err);
    uint32_t key = pk_strtab_find(&names, pk_text_of(strchr(value, ':') + 1));
    for (size_t id = 1; ok && key && id < run->frames.count; id++)
        frames[id] |= grouping.frame_keys[id] == key ? bit : 0;
    pk_grouping_fini(&grouping);
    pk_strtab_fini(&names);
    if (ok && !key && must_exist)
        return pk_fail(err, PK_E_USAGE, "--collapse=%s: '%s' has no such %s. `profkit top --group=%s` lists them",
                       value, pk_run_text(run, run->name), group_of(value), group_of(value));
    return ok;
}

bool pk_libraries_mark(const struct pk_run *run, const struct pk_query *query, uint64_t **out, struct pk_error *err) {
    for (size_t i = 0, count = 0; i < query->collapse.count; i++) {
        const char *value = query->collapse.items[i];
        if (!pk_library_is_named(value))
            continue;
        if (count == MOST_LIBRARIES)
            return pk_fail(err, PK_E_LIMIT, "--collapse takes at most %d modules and packages", MOST_LIBRARIES);
        /* In a comparison, it may be in the other run alone. */
        if ((!*out && !pk_array_new(*out, run->frames.count, err)) ||
            !mark(run, value, (uint64_t)1 << count++, !query->peer, *out, err))
            return false;
    }
    return true;
}
