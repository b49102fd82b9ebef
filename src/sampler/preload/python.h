/* CPython's small objects, which it cuts from arenas of its own where the wrappers of `malloc` cannot see them. */
#ifndef PK_SAMPLER_PRELOAD_PYTHON_H
#define PK_SAMPLER_PRELOAD_PYTHON_H

#include <link.h>
#include <stdbool.h>

/* False if the environment sends them all to `malloc`. */
bool pk_python_has_own_heap(void);

/* These count them from now on, or return false. The module is a CPython of a known version that is never unloaded. For
 * the first it has not been initialized, and for the second it is running. */
bool pk_python_count_objects(const struct link_map *module);
bool pk_python_attach(const struct link_map *module);

/* Takes the wrappers out. If the program has put its own over them, they stay and pass calls on.
 * False if the program had dropped the wrappers, as it does by stopping a `tracemalloc` that was there before them. */
bool pk_python_detach(void);

#endif
