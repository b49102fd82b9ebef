/* What the sampler, `record` and the importer agree on about memory. docs/pkp-memory.md specifies the records. */
#ifndef PK_SAMPLER_MEMORY_FORMAT_H
#define PK_SAMPLER_MEMORY_FORMAT_H

#include <stdint.h>

/* The sampler maps its own memory here, which tells it from the program's. This lies above executables and the
 * sanitizers' heaps, and below where the kernel begins to place mappings. */
#define PKP_OWN_START UINT64_C(0x6a0000000000)
#define PKP_OWN_BYTES (UINT64_C(1) << 40)

enum { PKP_WORD_PAGES = 64 }; /* a PAGES record has a mask for each run of these */

enum pkp_map_flags { PKP_MAP_BY_ALLOCATOR = 1 };
enum pkp_look_flags { PKP_LOOK_MISSED = 1, PKP_LOOK_COPIES = 2 };
enum pkp_lost_flags { PKP_LOST_WARY = 1 };

enum pkp_area_kind {
    PKP_AREA_ANONYMOUS,
    PKP_AREA_HEAP,
    PKP_AREA_STACK,
    PKP_AREA_STATIC,
    PKP_AREA_FILE,
    PKP_AREA_SHARED,
    PKP_AREA_KINDS
};

/* The rest is in no file. It is what a process that exits under --leaks lets `record` read of it. */

/* A slot of the table of blocks is a key above 14 bits of size and two flags. A longer size goes on in slots whose keys
 * are the addresses that follow, which lie inside the block and so are no other's. */
enum {
    PKP_SLOT_KEY_SHIFT = 16,
    PKP_SLOT_SIZE_BITS = 14,
    PKP_SLOT_SIZE_MASK = (1 << PKP_SLOT_SIZE_BITS) - 1,
    PKP_SLOT_GOES_ON = 1 << 14,
    PKP_SLOT_IS_SEQUEL = 1 << 15,
    PKP_SLOT_TABLES = 63,
};

struct pkp_array {
    uint64_t address, count;
};

enum pkp_mapper { PKP_UNMAPPED, PKP_MAPPED_BY_PROGRAM, PKP_MAPPED_BY_ALLOCATOR };

struct pkp_map_event {
    uint64_t start, end, mapper;
};

struct pkp_leak_request {
    struct pkp_array tables[PKP_SLOT_TABLES]; /* of slots */
    struct pkp_array map_events;              /* oldest first */
    uint64_t tid, thread_pointer;             /* of the thread that exits */
    uint64_t stack_pointer, registers[12];    /* and of its frame that called `exit` */
    uint64_t has_every_block;
};

#endif
