/* The part of the .pkp importer that knows where memory lies. */
#ifndef PK_INGEST_PKP_MEMORY_H
#define PK_INGEST_PKP_MEMORY_H

#include "ingest/pkp/pkp.h"

enum { PKP_ADDRESS_BITS = 48 };
#define PKP_ADDRESS_MASK ((UINT64_C(1) << PKP_ADDRESS_BITS) - 1)

/* blocks.c */
pkp_handler pkp_survey_block_kept, pkp_replay_block, pkp_replay_block_free;
/* False if the block with this id has no address. */
bool pkp_block_address(uint64_t id, uint64_t *address);

#endif
