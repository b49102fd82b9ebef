#include "symbol/locate.h"

#include "symbol/elf/debug_file.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>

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
        attempt->failed = !pk_search_open(attempt->search, path, &binary, attempt->err);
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

/* Without a build id, a copy is better evidence than what has since come to lie at its path. */
static void try_offered(struct attempt *attempt, bool by_build_id) {
    const struct pk_wanted_binary *wanted = attempt->wanted;
    struct pk_text path = pk_text_between(wanted->path, pk_base_name(wanted->path));
    path.length += pk_module_name(wanted->path).length;
    for (size_t i = 0; !attempt->result->binary && i < wanted->offered->count; i++) {
        const struct pk_elf *elf = pk_binary_elf(wanted->offered->items[i]);
        if (strcmp(elf->build_id, wanted->build_id) == 0 &&
            (*wanted->build_id ? by_build_id : pk_text_is(path, elf->path)))
            attempt->result->binary = wanted->offered->items[i];
    }
}

/* `perf record` keeps a copy of each binary that it has met. */
static void try_perf_cache(struct attempt *attempt, const char *kind) {
    const char *home = getenv("HOME"), *id = attempt->wanted->build_id;
    char path[PATH_MAX];
    if (home && strlen(id) > 2 && !strchr(id, '/') &&
        (size_t)snprintf(path, sizeof path, "%s/.debug/.build-id/%.2s/%s/%s", home, id, id + 2, kind) < sizeof path)
        try_path(attempt, path);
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
    if (*wanted->path == '[') {
        if (*wanted->build_id)
            try_offered(&attempt, true);
        try_perf_cache(&attempt, "vdso");
        return !attempt.failed;
    }
    try_given_binaries(&attempt, name);
    try_offered(&attempt, false);
    if (!out->binary) {
        try_path(&attempt, wanted->path);
        out->at_recorded_path = out->binary != NULL;
    }
    if (search->profile_path)
        try_in_folder(&attempt, pk_search_folder_length(search), search->profile_path, name);
    try_offered(&attempt, true);
    try_perf_cache(&attempt, "elf");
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

static bool try_jit_folder(struct pk_jit_map *map, uint32_t pid, int folder_length, const char *folder,
                           struct pk_error *err) {
    char lines[PATH_MAX + 32], dump[PATH_MAX + 32];
    snprintf(lines, sizeof lines, "%.*s/perf-%" PRIu32 ".map", folder_length, folder, pid);
    snprintf(dump, sizeof dump, "%.*s/jit-%" PRIu32 ".dump", folder_length, folder, pid);
    return map->codes.count || (pk_jit_map_read(map, lines, err) && pk_jit_map_read(map, dump, err));
}

static bool try_jit_folder_of(struct pk_jit_map *map, uint32_t pid, const char *path, struct pk_error *err) {
    int length = (int)(pk_base_name(path) - path);
    return try_jit_folder(map, pid, length ? length : 1, length ? path : ".", err);
}

bool pk_locate_jit_map(const struct pk_symbol_search *search, uint32_t pid, struct pk_jit_map *map,
                       struct pk_error *err) {
    for (size_t i = 0; i < search->binaries->count; i++) {
        const char *path = search->binaries->items[i];
        if (pk_names_jit_code(path) ? !try_jit_folder_of(map, pid, path, err)
                                    : !try_jit_folder(map, pid, PATH_MAX, path, err))
            return false;
    }
    return (!search->profile_path || try_jit_folder_of(map, pid, search->profile_path, err)) &&
           try_jit_folder(map, pid, PATH_MAX, "/tmp", err);
}
