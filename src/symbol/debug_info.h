/* libdwarf over one ELF file, with the differences between its 20210528 and its later API hidden. It gets the
 * sections from us, so both read zstd, and neither decompresses what no address needs.
 * Damage makes a call give nothing and sets `damaged`. Release each entry with pk_die_free. */
#ifndef PK_SYMBOL_DEBUG_INFO_H
#define PK_SYMBOL_DEBUG_INFO_H

#include "symbol/section.h"

#include <dwarf.h>
#include <libdwarf.h>

enum pk_debug_section {
    PK_DEBUG_NONE, /* libdwarf expects an empty first section, and loads it for any that is absent */
    PK_DEBUG_INFO,
    PK_DEBUG_ABBREV,
    PK_DEBUG_STR,
    PK_DEBUG_STR_OFFSETS,
    PK_DEBUG_LINE_STR,
    PK_DEBUG_ADDR,
    PK_DEBUG_RANGES,
    PK_DEBUG_RNGLISTS,
    PK_DEBUG_LINE,
    PK_DEBUG_ARANGES,
    PK_DEBUG_SECTIONS,
};

#ifdef DW_LIBDWARF_VERSION_MAJOR
typedef Dwarf_Obj_Access_Interface_a pk_dwarf_access;
#else
typedef Dwarf_Obj_Access_Interface pk_dwarf_access;
#endif

/* It must not move once it is set up. */
struct pk_debug_info {
    const struct pk_elf *elf;
    struct pk_section sections[PK_DEBUG_SECTIONS];
    struct pk_debug_info *supplement; /* the file that dwz moved shared entries to, or NULL; set directly */
    PK_VEC(uint64_t) unit_ends;       /* of the units found so far */
    pk_dwarf_access access;
    Dwarf_Debug handle; /* NULL if there is no debug information */
    Dwarf_Error error;
    bool damaged;
};

/* An entry. `handle` is NULL for none, which every call accepts. */
struct pk_die {
    struct pk_debug_info *info;
    Dwarf_Die handle;
};

/* `out` must start zeroed. On failure too, release it. */
PK_MUST_USE bool pk_debug_info_init(struct pk_debug_info *out, const struct pk_elf *elf, struct pk_error *err);
void pk_debug_info_fini(struct pk_debug_info *info);

/* The number of the unit that holds an offset, from 0, or the count of units if none does. */
PK_MUST_USE bool pk_debug_info_unit_at(struct pk_debug_info *info, uint64_t offset, size_t *unit, struct pk_error *err);
/* The root entry of a unit that has been found. */
struct pk_die pk_debug_info_root(struct pk_debug_info *info, size_t unit);
/* The entry at an offset in a unit that has been found. */
struct pk_die pk_debug_info_die(struct pk_debug_info *info, uint64_t offset);

void pk_die_free(struct pk_die die);
struct pk_die pk_die_child(struct pk_die die);
/* Releases `die`, and gives the sibling after it. */
struct pk_die pk_die_next(struct pk_die die);
unsigned pk_die_tag(struct pk_die die);
uint64_t pk_die_offset(struct pk_die die);

bool pk_die_has(struct pk_die die, Dwarf_Half attribute);
/* NULL if absent. It lives as long as the file. */
const char *pk_die_string(struct pk_die die, Dwarf_Half attribute);
/* A constant or an offset; 0 if absent. */
uint64_t pk_die_number(struct pk_die die, Dwarf_Half attribute);
/* The entry that an attribute refers to, which may lie in another unit or in the supplement. */
PK_MUST_USE bool pk_die_follow(struct pk_die die, Dwarf_Half attribute, struct pk_die *target, struct pk_error *err);
/* Adds the addresses that an entry covers. `base` is its unit's, from pk_die_low_pc. */
PK_MUST_USE bool pk_die_add_ranges(struct pk_die die, uint64_t base, pk_ranges *ranges, uint32_t value,
                                   struct pk_error *err);
/* 0 if absent. */
uint64_t pk_die_low_pc(struct pk_die die);

#endif
