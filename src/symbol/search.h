/* Where to look for binaries and their debug files. */
#ifndef PK_SYMBOL_SEARCH_H
#define PK_SYMBOL_SEARCH_H

#include "base/containers/vec.h"
#include "base/text.h"

/* The binaries that have been read, kept from one profile for the next. They belong to no run. */
struct pk_symbol_cache;
void pk_symbol_cache_free(struct pk_symbol_cache *cache);

/* All that it points to must outlive its users. */
struct pk_symbol_search {
    struct pk_symbol_cache **cache; /* `*cache` is made on first use; its owner frees it */
    const pk_string_list *binaries, *debug_dirs;
    const char *profile_path; /* binaries are also looked for beside it; may be NULL */
};

/* The search of a `const struct pk_import *`. */
#define PK_SYMBOL_SEARCH(import)                                                                                       \
    ((struct pk_symbol_search){.cache = &(import)->options->symbols,                                                   \
                               .binaries = &(import)->options->binaries,                                               \
                               .debug_dirs = &(import)->options->debug_dirs,                                           \
                               .profile_path = (import)->path})

/* Fails if a --binary or a --debug-dir does not exist, or if a --binary is truncated or of no use. */
PK_MUST_USE bool pk_search_check(const struct pk_symbol_search *search, struct pk_error *err);

/* The cache's binary at `path`, or NULL. */
struct pk_binary;
PK_MUST_USE bool pk_search_open(const struct pk_symbol_search *search, const char *path, struct pk_binary **out,
                                struct pk_error *err);
/* For a path that gave none: "truncated" or "not an ELF file", or NULL if there is no such file. */
const char *pk_why_no_binary(const char *path);

/* Whether the path is that of a perf map or a jitdump, by its name. */
bool pk_names_jit_code(const char *path);

/* The length of the folder that a profile lies in, with its slash. */
static inline int pk_search_folder_length(const struct pk_symbol_search *search) {
    return (int)(pk_base_name(search->profile_path) - search->profile_path);
}

#endif
