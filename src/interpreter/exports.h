/* The symbols that a loaded module exports, which stripping leaves. This needs no help from the loader, and
 * is safe in a signal handler. */
#ifndef PK_INTERPRETER_EXPORTS_H
#define PK_INTERPRETER_EXPORTS_H

#include "interpreter/memory.h"

struct pk_exports {
    struct pk_host_memory *memory;
    uint64_t bias, hashes, symbols, names;
    /* Or NULL. A program that is not position-independent takes over the variables that it uses of a library. */
    const struct pk_exports *program;
};

struct pk_export {
    uint64_t address, size; /* 0 if there is no such symbol */
};

/* `dynamic` is the run-time address of the module's dynamic section. What cannot be read exports nothing. */
struct pk_exports pk_exports_of(struct pk_host_memory *memory, uint64_t bias, uint64_t dynamic);

/* The module's own definition: of a function, or of a variable for its first value. */
struct pk_export pk_exported(const struct pk_exports *exports, const char *name);
/* Where the variable is that the process uses. */
uint64_t pk_exported_variable(const struct pk_exports *exports, const char *name);

#endif
