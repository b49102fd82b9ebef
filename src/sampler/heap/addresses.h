/* The recorded blocks that are known by their address alone, as those of `malloc` are. A block takes a slot of eight
 * bytes, or more if it is large, in a table that is at least 3/8 full. Thread-safe, but not for signal handlers. */
#ifndef PK_SAMPLER_HEAP_ADDRESSES_H
#define PK_SAMPLER_HEAP_ADDRESSES_H

#include "sampler/memory_format.h"
#include "sampler/os.h"

bool pk_addresses_has(uintptr_t address);
/* Gives a block that is there this size, unless it is larger. False if it was dropped for lack of memory. */
bool pk_addresses_widen(uintptr_t address, size_t size);

/* Readers merge streams by time, so the events of one address must be in order whichever threads had them. These calls
 * raise `*now_ns` until it is later than any that they gave for that address before. */

enum pk_placing { PK_PLACED, PK_REPLACED, PK_NOT_PLACED };
enum pk_placing pk_addresses_put(uintptr_t address, size_t size, uint64_t *now_ns);
/* False if it is not there, unless the caller knows that it `is_live`: then only `*size` is left alone. */
bool pk_addresses_take(uintptr_t address, bool is_live, size_t *size, uint64_t *now_ns);
void pk_addresses_order(uintptr_t address, uint64_t *now_ns);

/* Forgets every block, between two recordings. */
void pk_addresses_clear(void);
/* Says where the tables are, and keeps every thread out of them until they are thawed. */
void pk_addresses_freeze(struct pkp_array tables[PKP_SLOT_TABLES]);
void pk_addresses_thaw(void);

/* In a forked child, without reading the table. */
void pk_addresses_reset(void);

#endif
