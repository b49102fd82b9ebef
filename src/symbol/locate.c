#include "symbol/locate.h"

#include "symbol/elf/debug_file.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

struct pk_symbol_cache {
    struct pk_strtab paths;
    PK_VEC(struct pk_binary *) binaries; /* by path, with links resolved; NULL where there is none */
};

void pk_symbol_cache_free(struct pk_symbol_cache *cache) {
    if (!cache)
        return;
    for (size_t i = 0; i < cache->binaries.count; i++)
        pk_binary_free(cache->binaries.items[i]);
    pk_vec_free(&cache->binaries);
    pk_strtab_fini(&cache->paths);
    free(cache);
}

static bool open_cached(const struct pk_symbol_search *search, const char *path, struct pk_binary **out,
                        struct pk_error *err) {
    char real[PATH_MAX];
    *out = NULL;
    if (!realpath(path, real))
        return errno != ENOMEM || pk_fail_memory(err);
    if (!*search->cache && !pk_array_new(*search->cache, 1, err))
        return false;
    struct pk_symbol_cache *cache = *search->cache;
    uint32_t id;
    if (!pk_strtab_intern(&cache->paths, pk_text_of(real), &id, err))
        return false;
    if (id >= cache->binaries.count) {
        struct pk_elf *elf;
        if (!pk_vec_extend(&cache->binaries, (size_t)id + 1, err) || !pk_elf_open(real, &elf, err) ||
            (elf && !pk_binary_new(elf, &cache->binaries.items[id], err)))
            return false;
    }
    *out = cache->binaries.items[id];
    return true;
}

bool pk_search_check(const struct pk_symbol_search *search, struct pk_error *err) {
    for (size_t i = 0; i < search->binaries->count; i++)
        if (access(search->binaries->items[i], R_OK) != 0)
            return pk_fail_errno(err, "--binary=%s", search->binaries->items[i]);
    for (size_t i = 0; i < search->debug_dirs->count; i++)
        if (access(search->debug_dirs->items[i], X_OK) != 0)
            return pk_fail_errno(err, "--debug-dir=%s", search->debug_dirs->items[i]);
    return true;
}

struct pk_text pk_module_name(const char *path) {
    static const char mark[] = " (deleted)";
    struct pk_text name = pk_text_of(pk_base_name(path));
    if (pk_text_ends(name, mark))
        name.length -= strlen(mark);
    return name;
}

/* Once it has found a binary with code, or failed, further tries do nothing. */
struct attempt {
    const struct pk_symbol_search *search;
    const struct pk_wanted_binary *wanted;
    struct pk_located_binary *result;
    struct pk_binary *debug_only; /* the first match that is a separate debug file */
    struct pk_error *err;
    bool failed;
};

static void consider(struct attempt *attempt, struct pk_binary *binary) {
    const struct pk_elf *elf = pk_binary_elf(binary);
    if (*attempt->wanted->build_id && strcmp(attempt->wanted->build_id, elf->build_id) != 0) {
        if (!attempt->result->rejected)
            attempt->result->rejected = elf;
    } else if (elf->has_code) {
        attempt->result->binary = binary;
    } else if (!attempt->debug_only) {
        attempt->debug_only = binary;
    }
}

static struct pk_binary *candidate_at(struct attempt *attempt, const char *path) {
    struct pk_binary *binary = NULL;
    if (!attempt->result->binary && !attempt->failed)
        attempt->failed = !open_cached(attempt->search, path, &binary, attempt->err);
    return binary;
}

static void try_path(struct attempt *attempt, const char *path) {
    struct pk_binary *binary = candidate_at(attempt, path);
    if (binary)
        consider(attempt, binary);
}

static void try_in_folder(struct attempt *attempt, int folder_length, const char *folder, struct pk_text name) {
    char path[PATH_MAX];
    const char *slash = folder_length && folder[folder_length - 1] != '/' ? "/" : "";
    if (name.length < sizeof path && (size_t)snprintf(path, sizeof path, "%.*s%s%.*s", folder_length, folder, slash,
                                                      (int)name.length, name.at) < sizeof path)
        try_path(attempt, path);
}

/* A --binary stands for the module with its build id or its name. One that is a program, and has the name of no
 * module, stands for the profiled program. A folder is searched by name, and as the root of the recorded path. */
static void try_given_binaries(struct attempt *attempt, struct pk_text name) {
    const struct pk_wanted_binary *wanted = attempt->wanted;
    const pk_string_list *paths = attempt->search->binaries;
    for (size_t i = 0; i < paths->count; i++) {
        const char *path = paths->items[i];
        struct pk_binary *binary = candidate_at(attempt, path);
        if (!binary) {
            try_in_folder(attempt, (int)strlen(path), path, pk_text_of(wanted->path));
            try_in_folder(attempt, (int)strlen(path), path, name);
        } else if ((*wanted->build_id && strcmp(wanted->build_id, pk_binary_elf(binary)->build_id) == 0) ||
                   pk_text_is(name, pk_base_name(path)) ||
                   pk_text_is(name, pk_base_name(pk_binary_elf(binary)->path))) {
            consider(attempt, binary);
        }
    }
    for (size_t i = 0; wanted->is_program && i < paths->count; i++) {
        struct pk_binary *binary = candidate_at(attempt, paths->items[i]);
        if (binary && pk_binary_elf(binary)->is_program &&
            !pk_strtab_find(wanted->module_names, pk_module_name(paths->items[i])))
            consider(attempt, binary);
    }
}

/* Without its binary, a debug file still names every address. */
static bool try_debug_folders(struct attempt *attempt) {
    struct pk_elf *debug;
    const struct pk_wanted_binary *wanted = attempt->wanted;
    if (!pk_debug_file_by_id(attempt->search->debug_dirs, wanted->build_id, pk_base_name(wanted->path), &debug,
                             attempt->err))
        return false;
    if (debug)
        try_path(attempt, debug->path);
    pk_elf_close(debug);
    return !attempt->failed;
}

bool pk_locate_binary(const struct pk_symbol_search *search, const struct pk_wanted_binary *wanted,
                      struct pk_located_binary *out, struct pk_error *err) {
    struct attempt attempt = {.search = search, .wanted = wanted, .result = out, .err = err};
    struct pk_text name = pk_module_name(wanted->path);
    *out = (struct pk_located_binary){0};
    try_given_binaries(&attempt, name);
    if (!out->binary) {
        try_path(&attempt, wanted->path);
        out->at_recorded_path = out->binary != NULL;
    }
    if (search->profile_path)
        try_in_folder(&attempt, pk_search_folder_length(search), search->profile_path, name);
    if (attempt.failed || (!out->binary && !try_debug_folders(&attempt)))
        return false;
    if (!out->binary || !attempt.debug_only) {
        out->binary = out->binary ? out->binary : attempt.debug_only;
        return true;
    }
    struct pk_elf *debug;
    const struct pk_elf *offered = pk_binary_elf(attempt.debug_only);
    if (strcmp(offered->build_id, pk_binary_elf(out->binary)->build_id) != 0)
        return true;
    if (!pk_elf_open(offered->path, &debug, err))
        return false;
    pk_binary_offer_debug_file(out->binary, debug);
    return true;
}
