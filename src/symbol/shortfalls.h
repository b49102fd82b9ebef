/* Says which addresses got no names, or may have wrong ones, and how to supply what is missing. */
#ifndef PK_SYMBOL_SHORTFALLS_H
#define PK_SYMBOL_SHORTFALLS_H

#include "symbol/module_file.h"

/* Adds notes to the run's newest profile. The first file stands for the addresses that lie in no other. Fails if a
 * binary was truncated while it was read. */
PK_MUST_USE bool pk_shortfalls_note(struct pk_run *run, const struct pk_symbol_search *search,
                                    const struct pk_module_file *files, size_t count, struct pk_error *err);

#endif
