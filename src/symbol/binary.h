/* A binary with its symbols and debug information, which are read when the first address is looked up. */
#ifndef PK_SYMBOL_BINARY_H
#define PK_SYMBOL_BINARY_H

#include "symbol/elf/file.h"

struct pk_binary;

/* One frame of an address. The texts live as long as the binary. */
struct pk_place {
    const char *function; /* NULL if it has no name */
    const char *file;     /* "" if unknown */
    uint32_t line;
};

typedef PK_VEC(struct pk_place) pk_places;

/* Takes `elf`, also on failure. */
PK_MUST_USE bool pk_binary_new(struct pk_elf *elf, struct pk_binary **out, struct pk_error *err);
void pk_binary_free(struct pk_binary *binary);

const struct pk_elf *pk_binary_elf(const struct pk_binary *binary);
/* Takes `debug`, a separate debug file of the same build, unless it has one already. */
void pk_binary_offer_debug_file(struct pk_binary *binary, struct pk_elf *debug);

/* Replaces `places` with the frames at a link-time address, innermost first. There is at least one. */
PK_MUST_USE bool pk_binary_lookup(struct pk_binary *binary, const pk_string_list *debug_dirs, uint64_t address,
                                  pk_places *places, struct pk_error *err);

/* What the lookups so far have shown. */
bool pk_binary_is_stripped(const struct pk_binary *binary);
bool pk_binary_is_damaged(const struct pk_binary *binary);

#endif
