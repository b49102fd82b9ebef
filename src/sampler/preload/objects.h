/* Wrappers that count the objects of Python's own allocator. They stand where `tracemalloc` puts its own, and pass
 * every call on. Blocks that the allocator hands over to `malloc` are left to be counted there. */
#ifndef PK_SAMPLER_PRELOAD_OBJECTS_H
#define PK_SAMPLER_PRELOAD_OBJECTS_H

#include "interpreter/exports.h"

#define PK_FIND_FUNCTION(pointer, exports, name) ((pointer) = (__typeof__(pointer))pk_exported(exports, name).address)

/* Comes first. False if the interpreter lacks the functions. */
bool pk_objects_prepare(const struct pk_exports *exports);

bool pk_objects_are_wrapped(void);
void pk_objects_wrap(bool is_mimalloc);

/* Changes to quicker wrappers, if the process has one thread and the heap is sampled. Those cannot be taken out. */
void pk_objects_favour_sole_thread(void);

/* Leaves the wrappers that lie under another's. False if the program has dropped them. */
bool pk_objects_unwrap(void);

#endif
