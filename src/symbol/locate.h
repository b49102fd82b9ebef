/* Finds the binary that a profile names, and keeps what it has opened in the search's cache. */
#ifndef PK_SYMBOL_LOCATE_H
#define PK_SYMBOL_LOCATE_H

#include "base/containers/strtab.h"
#include "symbol/binary.h"
#include "symbol/jit/map.h"
#include "symbol/search.h"

struct pk_wanted_binary {
    const char *path;     /* as recorded */
    const char *build_id; /* in lower case, or "" */
    bool is_program;
    const struct pk_strtab *module_names; /* the base names of all the profile's modules */
    const pk_binaries *offered;           /* the copies that the profile has brought along */
};

struct pk_located_binary {
    struct pk_binary *binary;      /* the cache's or an offered one, or NULL */
    const struct pk_elf *rejected; /* the first candidate of another build, or NULL */
    bool at_recorded_path;
};

PK_MUST_USE bool pk_locate_binary(const struct pk_symbol_search *search, const struct pk_wanted_binary *wanted,
                                  struct pk_located_binary *out, struct pk_error *err);

/* Fills an empty map from the files of that process in the first place that has any. */
PK_MUST_USE bool pk_locate_jit_map(const struct pk_symbol_search *search, uint32_t pid, struct pk_jit_map *map,
                                   struct pk_error *err);

/* A module's base name, without the mark that the kernel gives a file that was deleted or replaced. */
struct pk_text pk_module_name(const char *path);

#endif
