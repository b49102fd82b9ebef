/* What gperftools and jemalloc write: stacks of addresses, leaf first, and after them a copy of /proc/self/maps.
 * Collect the stacks, read the maps, then resolve each stack. Zero the struct to begin. */
#ifndef PK_INGEST_KIT_MAPPED_STACKS_H
#define PK_INGEST_KIT_MAPPED_STACKS_H

#include "ingest/kit/importer.h"
#include "symbol/allocator.h"
#include "symbol/resolver.h"

struct pk_mapped_stacks {
    PK_VEC(uint64_t) addresses;
    PK_VEC(size_t) ends; /* of each stack, in `addresses` */
    struct pk_resolver *resolver;
    pk_module_id fallback; /* for an address in no mapping */
    struct pk_allocator_frames allocator_frames;
};

void pk_mapped_stacks_fini(struct pk_mapped_stacks *stacks);

/* Adds to the stack being collected. */
PK_MUST_USE bool pk_mapped_add_address(struct pk_mapped_stacks *stacks, uint64_t address, struct pk_error *err);
/* Stacks are numbered from 0, in the order in which they end. */
PK_MUST_USE bool pk_mapped_end_stack(struct pk_mapped_stacks *stacks, struct pk_error *err);
/* Adds a whole stack of return addresses in hexadecimal. */
PK_MUST_USE bool pk_mapped_parse_stack(struct pk_mapped_stacks *stacks, struct pk_text text, struct pk_error *err);

/* Whether a line of a text profile is the heading of its maps. */
bool pk_mapped_is_heading(struct pk_text line);
/* Reads the rest of the input as maps. Call pk_resolver_finish on `resolver` after the last stack. */
PK_MUST_USE bool pk_mapped_read_maps(struct pk_mapped_stacks *stacks, const struct pk_import *import,
                                     struct pk_error *err);

PK_MUST_USE bool pk_mapped_resolve(struct pk_mapped_stacks *stacks, size_t index, pk_stack_id *stack,
                                   struct pk_error *err);
/* The same, without the allocator's frames. */
PK_MUST_USE bool pk_mapped_resolve_allocation(struct pk_mapped_stacks *stacks, const struct pk_run *run, size_t index,
                                              pk_stack_id *stack, struct pk_error *err);

#endif
