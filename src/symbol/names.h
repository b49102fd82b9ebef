/* The name of the function that a debug entry describes. */
#ifndef PK_SYMBOL_NAMES_H
#define PK_SYMBOL_NAMES_H

#include "base/io/out.h"
#include "symbol/dwarf/units.h"

/* What an entry and those that it refers to say. */
struct pk_declaration {
    const char *name, *mangled; /* either may be NULL */
    bool external;
    struct pk_debug_info *info; /* with `die`, the last entry of the chain: the same for every copy of a function */
    uint64_t die;
};

PK_MUST_USE bool pk_declaration_read(struct pk_debug_info *info, uint64_t die, struct pk_declaration *out,
                                     struct pk_error *err);

/* gcc gives no mangled name to what is local to a unit: static functions, anonymous namespaces, lambdas. This appends
 * the name with its scopes and parameters, spelled as the demangler would wherever the entries allow. */
PK_MUST_USE bool pk_declaration_write_cxx(const struct pk_declaration *declaration, struct pk_out *out,
                                          struct pk_error *err);

#endif
