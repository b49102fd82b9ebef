/* The table of functions, lines and inlined calls that Go's runtime keeps for its own tracebacks, and that stripping
 * therefore leaves. Go 1.18 and later. A zeroed table is empty. A damaged part reads as absent. */
#ifndef PK_SYMBOL_ELF_GO_TABLE_H
#define PK_SYMBOL_ELF_GO_TABLE_H

#include "symbol/elf/file.h"
#include "symbol/place.h"

struct pk_go_table {
    const struct pk_elf *elf;
    bool has_start_lines; /* Go 1.20 and later */
    uint8_t instruction_bytes;
    uint64_t function_count;
    /* Link-time addresses. */
    uint64_t names, units, files, steps, functions, text, function_data;
};

void pk_go_table_find(struct pk_go_table *table, const struct pk_elf *elf);

/* Appends the frames at a link-time address, innermost first, if it is Go code. */
PK_MUST_USE bool pk_go_table_lookup(const struct pk_go_table *table, uint64_t address, pk_places *places,
                                    struct pk_error *err);

/* How far the return address lies above the stack pointer at a link-time address, or one of these. */
enum { PK_GO_UNKNOWN_FRAME = -1, PK_GO_OUTERMOST_FRAME = -2 };
int32_t pk_go_table_frame_bytes(const struct pk_go_table *table, uint64_t address);

#endif
