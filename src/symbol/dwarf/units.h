/* The compilation units of a file, each read when an address or a name first needs it. */
#ifndef PK_SYMBOL_DWARF_UNITS_H
#define PK_SYMBOL_DWARF_UNITS_H

#include "symbol/dwarf/debug_info.h"
#include "symbol/dwarf/lines.h"

/* A function with code, or a call that was inlined. */
struct pk_dwarf_scope {
    uint64_t die;
    uint64_t entry;  /* the start of its first range */
    uint32_t caller; /* the scope that it was inlined into, or 0 */
    uint32_t call_file, call_line;
    const char *name;  /* NULL until it is looked up */
    const char *label; /* likewise: the name, with its file if it has namesakes */
};

/* A namespace, type or function of C++: what names are qualified with. */
struct pk_container {
    uint64_t die;
    uint32_t parent; /* 0 for the unit */
};

/* In both lists item 0 is unused, and the order is that of the entries, so what is nested comes later. */
struct pk_unit {
    struct pk_debug_info *info;
    struct pk_unit *full; /* itself, or a skeleton's unit in a .dwo file; NULL until an address needs it */
    bool is_cxx;
    PK_VEC(struct pk_dwarf_scope) scopes;
    PK_VEC(struct pk_container) containers;
    pk_ranges ranges; /* their values index `scopes` */
    struct pk_lines lines;
};

/* It must not move once it is set up. */
struct pk_units {
    struct pk_debug_info info;
    PK_VEC(struct pk_unit *) units; /* by number; NULL until read */
    PK_VEC(uint64_t) listed_offsets;
    pk_ranges listed;  /* from .debug_aranges; their values index `listed_offsets` */
    pk_ranges scanned; /* from the roots of the other units; their values are unit numbers */
    bool has_scanned;
    PK_VEC(struct pk_split *) splits;
};

/* `out` must start zeroed. On failure too, release it. */
PK_MUST_USE bool pk_units_init(struct pk_units *out, const struct pk_elf *elf, struct pk_error *err);
void pk_units_fini(struct pk_units *units);
bool pk_units_are_damaged(const struct pk_units *units);

/* The unit with the code at a link-time address, or NULL. It has its `lines`, and lives as long as `units`. */
PK_MUST_USE bool pk_units_find(struct pk_units *units, const pk_string_list *debug_dirs, uint64_t address,
                               struct pk_unit **unit, struct pk_error *err);
/* The same by its number, from 0. NULL after the last. */
PK_MUST_USE bool pk_units_get(struct pk_units *units, const pk_string_list *debug_dirs, size_t number,
                              struct pk_unit **unit, struct pk_error *err);
/* The file in which an entry is declared, kept in `arena`, or "". */
PK_MUST_USE bool pk_unit_declaring_file(struct pk_die die, struct pk_arena *arena, const char **path,
                                        struct pk_error *err);
/* The unit that holds an entry, or NULL. */
PK_MUST_USE bool pk_unit_of(struct pk_die die, struct pk_unit **unit, struct pk_error *err);
/* The container whose entry is at `die`, or 0. */
uint32_t pk_unit_container(const struct pk_unit *unit, uint64_t die);

#endif
