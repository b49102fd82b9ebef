/* Sends the calls of one library's function to a wrapper, without exporting its name. An export would take calls that
 * were meant for another definition, and would tell a program that probes for jemalloc that it has it.
 * Not thread-safe. */
#ifndef PK_SAMPLER_PRELOAD_REBIND_H
#define PK_SAMPLER_PRELOAD_REBIND_H

#include <link.h>
#include <stdbool.h>

/* The module that holds `address`, or NULL. Thread-safe. */
const struct link_map *pk_rebind_module(const void *address);

/* The module's own definition of a function, or NULL. Thread-safe. */
const ElfW(Sym) * pk_rebind_find(const struct link_map *module, const char *name);

static inline void *pk_rebind_address(const struct link_map *module, const ElfW(Sym) * symbol) {
    return (void *)(module->l_addr + symbol->st_value);
}

/* From now on, whoever looks the symbol up gets `wrapper`: the loader, for any module and scope, and `dlsym`. */
void pk_rebind_symbol(const struct link_map *module, const ElfW(Sym) * symbol, void *wrapper);

/* The address of the version of a function that new programs get, or NULL; and the above for each version there. */
void *pk_rebind_newest(const struct link_map *module, const char *name);
void pk_rebind_versions(const struct link_map *module, const char *name, void *original, void *wrapper);

/* What a module's reference to `name`, which holds `bound`, is to hold instead; NULL leaves it alone. */
typedef void *pk_rebind_choice(const char *name, void *bound, bool is_providers);

/* Puts that question for each reference that the loader has bound to `provider`, and for all of the provider's own. */
void pk_rebind_references(const struct link_map *provider, pk_rebind_choice *choose);

#endif
