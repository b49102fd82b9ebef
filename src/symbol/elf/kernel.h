/* The running kernel, as far as it shows itself to this user. */
#ifndef PK_SYMBOL_ELF_KERNEL_H
#define PK_SYMBOL_ELF_KERNEL_H

#include "symbol/elf/file.h"

struct pk_kernel_identity {
    uint64_t text_start;                          /* the address of `_text`, which each boot draws anew; 0 if hidden */
    char build_id[2 * PK_MAX_BUILD_ID_BYTES + 1]; /* empty if unknown */
};

struct pk_kernel_identity pk_kernel_running(void);

struct pk_kernel_symbol {
    uint64_t address;
    uint32_t name, module; /* offsets in `names`; the second is 0 for the kernel itself */
};

/* A zeroed table is empty. */
struct pk_kernel_symbols {
    PK_VEC(struct pk_kernel_symbol) all;
    PK_VEC(char) names;
};

/* Reads the functions in a file of the form of /proc/kallsyms, which takes the kernel some 70 ms to write. The table
 * stays empty if the file is closed to us. */
PK_MUST_USE bool pk_kernel_symbols_read(struct pk_kernel_symbols *symbols, const char *path, struct pk_error *err);
/* NULL if no function is near. */
const struct pk_kernel_symbol *pk_kernel_symbols_find(const struct pk_kernel_symbols *symbols, uint64_t address);
void pk_kernel_symbols_fini(struct pk_kernel_symbols *symbols);

#endif
