/* The functions in the symbol tables of a binary. A zeroed table is empty. Names belong to the ELF files. */
#ifndef PK_SYMBOL_ELF_SYMTAB_H
#define PK_SYMBOL_ELF_SYMTAB_H

#include "symbol/elf/file.h"

struct pk_symbol {
    const char *name;
    const char *source; /* of a local one's object file, or "" */
    uint32_t object;    /* the number of that file, or 0 */
    bool local;
    bool unsized;
};

struct pk_symtab {
    PK_VEC(struct pk_symbol) symbols;
    pk_ranges ranges; /* their values index `symbols` */
    struct pk_elf *debugdata;
    bool complete; /* whether it has more than the exported functions */
};

/* Reads the best table of the two files. `debug` may be NULL. */
PK_MUST_USE bool pk_symtab_read(struct pk_symtab *out, const struct pk_elf *elf, const struct pk_elf *debug,
                                struct pk_error *err);
void pk_symtab_fini(struct pk_symtab *table);

/* The function that holds a link-time address, or NULL. Of its aliases, the one that a programmer would call. */
const struct pk_symbol *pk_symtab_find(const struct pk_symtab *table, uint64_t address);

/* The symbol of the variable that holds a link-time address, or NULL, and how far into it that is. It reads the file's
 * whole table, which suits a few addresses. `elf` may be NULL. */
const char *pk_symtab_find_variable(const struct pk_elf *elf, uint64_t address, uint64_t *offset);

#endif
