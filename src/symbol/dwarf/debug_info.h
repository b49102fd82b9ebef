/* The debug entries of one ELF file, read by libdwarf. Damage makes a call give nothing and sets `damaged`.
 * Release each entry with pk_die_free. */
#ifndef PK_SYMBOL_DWARF_DEBUG_INFO_H
#define PK_SYMBOL_DWARF_DEBUG_INFO_H

#include "symbol/dwarf/reader.h"

/* It must not move once it is set up. */
struct pk_debug_info {
    const struct pk_elf *elf;
    struct pk_section sections[PK_DEBUG_SECTIONS];
    struct pk_debug_info *supplement;         /* the file that dwz moved shared entries to, or NULL; set directly */
    PK_VEC(uint64_t) unit_ends;               /* of the units found so far */
    PK_VEC(struct pk_dwarf_reader *) readers; /* each over a few units; NULL until needed */
    size_t items_left;                        /* see pk_debug_info_spend */
    bool damaged;
    bool is_split; /* a .dwo file, whose ranges count from `skeleton_low_pc` */
    uint64_t skeleton_low_pc;
};

/* An entry. `handle` is NULL for none, which every call accepts. */
struct pk_die {
    struct pk_debug_info *info;
    struct pk_dwarf_reader *reader;
    Dwarf_Die handle;
};

/* `suffix` follows the name of each section. `out` must start zeroed. On failure too, release it. */
PK_MUST_USE bool pk_debug_info_init(struct pk_debug_info *out, const struct pk_elf *elf, const char *suffix,
                                    struct pk_error *err);
void pk_debug_info_fini(struct pk_debug_info *info);

/* Counts ranges and line rows as decoded. False, and damage, once there are far more than the file has bytes: its
 * entries then name the same lists again and again, which would take time and memory without end. */
bool pk_debug_info_spend(struct pk_debug_info *info, size_t items);

/* The number of the unit that holds an offset, from 0, or the count of units if none does. */
PK_MUST_USE bool pk_debug_info_unit_at(struct pk_debug_info *info, uint64_t offset, size_t *unit, struct pk_error *err);
/* The root entry of a unit that has been found. */
PK_MUST_USE bool pk_debug_info_root(struct pk_debug_info *info, size_t unit, struct pk_die *root, struct pk_error *err);
/* What a skeleton unit of DWARF 5 and its unit in a .dwo file have in common; 0 for any other. */
uint64_t pk_debug_info_split_id(struct pk_debug_info *info, size_t unit);
/* An entry that has been seen before, by its offset. */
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
/* 0 if absent. */
Dwarf_Half pk_die_form(struct pk_die die, Dwarf_Half attribute);
uint64_t pk_die_low_pc(struct pk_die die);
/* The end of the range that starts at `low_pc`, or 0. */
uint64_t pk_die_high_pc(struct pk_die die, uint64_t low_pc);

#endif
