/* libdwarf, opened on the part of .debug_info from one unit on, with the differences between its 20210528 and its
 * later API hidden.
 *
 * It gets its sections from us, so both versions read zstd and neither decompresses what no address needs. It gets a
 * part because it sets up every unit before the one that it is asked for, and searches them as a list. */
#ifndef PK_SYMBOL_DWARF_READER_H
#define PK_SYMBOL_DWARF_READER_H

#include "symbol/elf/section.h"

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
    PK_DEBUG_LINE, /* libdwarf sees none from here on */
    PK_DEBUG_RANGES,
    PK_DEBUG_RNGLISTS,
    PK_DEBUG_ARANGES,
    PK_DEBUG_SECTIONS,
};

extern const char *const pk_debug_section_names[PK_DEBUG_SECTIONS];

struct pk_dwarf_reader {
    struct pk_section *sections;
    uint64_t start; /* libdwarf's offsets count from here */
#ifdef DW_LIBDWARF_VERSION_MAJOR
    Dwarf_Obj_Access_Interface_a access;
#else
    Dwarf_Obj_Access_Interface access;
#endif
    Dwarf_Debug handle; /* NULL if libdwarf refused the sections */
    Dwarf_Error error;
};

/* Decompress a unit before asking libdwarf for any of its entries. */
PK_MUST_USE bool pk_dwarf_reader_open(struct pk_section sections[PK_DEBUG_SECTIONS], uint64_t start,
                                      struct pk_dwarf_reader **out, struct pk_error *err);
void pk_dwarf_reader_close(struct pk_dwarf_reader *reader);
/* Releases the error that a call has left in `error`. */
void pk_dwarf_reader_clear_error(struct pk_dwarf_reader *reader);

#endif
