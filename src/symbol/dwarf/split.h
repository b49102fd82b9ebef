/* Split DWARF (-gsplit-dwarf): a binary holds only a skeleton of each unit, whose entries are in a .dwo file. */
#ifndef PK_SYMBOL_DWARF_SPLIT_H
#define PK_SYMBOL_DWARF_SPLIT_H

#include "symbol/dwarf/debug_info.h"

bool pk_is_skeleton(struct pk_die root);

/* Opens the .dwo file of a skeleton into `out`, which must start zeroed, and gives the number of its unit there. If
 * there is none of this build, `*file` is NULL. On failure too, release `out` and then `*file`. */
PK_MUST_USE bool pk_split_open(struct pk_die skeleton, const pk_string_list *folders, struct pk_elf **file,
                               struct pk_debug_info *out, size_t *unit, struct pk_error *err);

#endif
