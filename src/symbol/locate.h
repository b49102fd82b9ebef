/* Finds the binary that a profile names, and keeps what it has opened in the search's cache. */
#ifndef PK_SYMBOL_LOCATE_H
#define PK_SYMBOL_LOCATE_H

#include "symbol/binary.h"
#include "symbol/resolver.h"

struct pk_wanted_binary {
    const char *path;     /* as recorded */
    const char *build_id; /* in lower case, or "" */
    bool is_program;
    const struct pk_strtab *module_names; /* the base names of all the profile's modules */
};

struct pk_located_binary {
    struct pk_binary *binary;      /* the cache's, or NULL */
    const struct pk_elf *rejected; /* the first candidate of another build, or NULL */
    bool at_recorded_path;
};

/* Fails if a --binary or a --debug-dir does not exist. */
PK_MUST_USE bool pk_search_check(const struct pk_symbol_search *search, struct pk_error *err);
PK_MUST_USE bool pk_locate_binary(const struct pk_symbol_search *search, const struct pk_wanted_binary *wanted,
                                  struct pk_located_binary *out, struct pk_error *err);

/* The length of the folder that a profile lies in, with its slash. */
static inline int pk_search_folder_length(const struct pk_symbol_search *search) {
    return (int)(pk_base_name(search->profile_path) - search->profile_path);
}

/* A module's base name, without the mark that the kernel gives a file that was deleted or replaced. */
struct pk_text pk_module_name(const char *path);

#endif
