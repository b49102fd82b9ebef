/* The functions of one binary that share a name, each with the source file that it is at home in. What is known
 * depends on the binary alone, never on the addresses asked for, so two runs name a function alike.
 * A zeroed table is empty. */
#ifndef PK_SYMBOL_NAMESAKES_H
#define PK_SYMBOL_NAMESAKES_H

#include "base/containers/strtab.h"
#include "symbol/elf/symtab.h"

struct pk_namesake {
    const char *home; /* NULL while only the address is known; "" if it has none */
    uint64_t address;
    uint32_t next; /* of the same name: 1 + an index of `items`, or 0 */
};

struct pk_namesakes {
    struct pk_strtab names;
    PK_VEC(uint32_t) firsts; /* by name; like `next` */
    PK_VEC(struct pk_namesake) items;
};

/* `home` must outlive the table. */
PK_MUST_USE bool pk_namesakes_add(struct pk_namesakes *table, const char *name, const char *home, struct pk_error *err);
/* Adds the addresses of the symbols whose name a local symbol of another object file has too. */
PK_MUST_USE bool pk_namesakes_add_symbols(struct pk_namesakes *table, const struct pk_symtab *symtab,
                                          struct pk_error *err);
void pk_namesakes_fini(struct pk_namesakes *table);

/* Like `next`, for the first with this name. */
uint32_t pk_namesakes_first(const struct pk_namesakes *table, const char *name);
/* The shortest end of the path `home` that tells it from those of the list, or NULL if the list has no other. */
const char *pk_namesakes_label(const struct pk_namesakes *table, uint32_t first, const char *home);

#endif
