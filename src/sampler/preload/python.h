/* CPython's small objects, which it cuts from arenas of its own where the wrappers of `malloc` cannot see them. */
#ifndef PK_SAMPLER_PRELOAD_PYTHON_H
#define PK_SAMPLER_PRELOAD_PYTHON_H

#include <link.h>

/* Counts them from now on, given a module that is a CPython of a known version and has not been initialized. */
void pk_python_count_objects(const struct link_map *module);

#endif
