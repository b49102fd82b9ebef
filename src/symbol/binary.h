/* A binary with its symbols and debug information, which are read when the first address is looked up. */
#ifndef PK_SYMBOL_BINARY_H
#define PK_SYMBOL_BINARY_H

#include "base/io/out.h"
#include "symbol/elf/file.h"
#include "symbol/place.h"

struct pk_binary;
typedef PK_VEC(struct pk_binary *) pk_binaries;

/* Takes `elf`, also on failure. */
PK_MUST_USE bool pk_binary_new(struct pk_elf *elf, struct pk_binary **out, struct pk_error *err);
void pk_binary_free(struct pk_binary *binary);

const struct pk_elf *pk_binary_elf(const struct pk_binary *binary);
/* Takes `debug`, a separate debug file of the same build, unless it has one already. */
void pk_binary_offer_debug_file(struct pk_binary *binary, struct pk_elf *debug);

/* Replaces `places` with the frames at a link-time address, innermost first. There is at least one. */
PK_MUST_USE bool pk_binary_lookup(struct pk_binary *binary, const pk_string_list *debug_dirs, uint64_t address,
                                  pk_places *places, struct pk_error *err);

/* Appends the name of the variable at a link-time address, as "table+0x28" inside it, or nothing. */
PK_MUST_USE bool pk_binary_name_variable(struct pk_binary *binary, const pk_string_list *debug_dirs, uint64_t address,
                                         struct pk_out *name, struct pk_error *err);

/* What the lookups so far have shown. */
bool pk_binary_is_stripped(const struct pk_binary *binary);
bool pk_binary_is_damaged(const struct pk_binary *binary);
/* Its file or debug file, if that was truncated while it was open. */
const struct pk_elf *pk_binary_shrunken_file(const struct pk_binary *binary);

#endif
