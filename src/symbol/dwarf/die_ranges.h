/* The addresses that a debug entry covers. Range lists are decoded here, because libdwarf reads the header of every
 * list in the file each time that it is opened. */
#ifndef PK_SYMBOL_DWARF_DIE_RANGES_H
#define PK_SYMBOL_DWARF_DIE_RANGES_H

#include "symbol/dwarf/debug_info.h"

/* What the lists of one unit count from. */
struct pk_range_bases {
    uint64_t address;   /* the unit's low pc */
    uint64_t addresses; /* its part of .debug_addr */
    uint64_t lists;     /* its table of offsets in .debug_rnglists */
    Dwarf_Half version, offset_bytes;
};

struct pk_range_bases pk_range_bases_of(struct pk_die root);
PK_MUST_USE bool pk_die_add_ranges(struct pk_die die, const struct pk_range_bases *bases, pk_ranges *ranges,
                                   uint32_t value, struct pk_error *err);

#endif
