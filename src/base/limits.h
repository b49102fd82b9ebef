/* What profkit refuses. docs/limits.md lists the same figures. */
#ifndef PK_BASE_LIMITS_H
#define PK_BASE_LIMITS_H

#include <stddef.h>
#include <stdint.h>

#define PK_MAX_DEPTH 200000                    /* frames in one stack */
#define PK_MAX_NAME_BYTES ((size_t)1 << 20)    /* one name, path or label */
#define PK_MAX_TEXT_BYTES ((size_t)256 << 20)  /* all the distinct names of a run */
#define PK_MAX_RECORD_BYTES ((size_t)64 << 20) /* one line or one binary record */
#define PK_MAX_SLURP_BYTES ((size_t)512 << 20) /* a file that has to be held in memory */
#define PK_MAX_NODES ((uint32_t)32 << 20)      /* stack nodes in a run */
#define PK_MAX_FRAMES ((uint32_t)4 << 20)      /* distinct frames in a run */
#define PK_MAX_SAMPLES ((uint32_t)16 << 20)    /* distinct pairs of stack and labels in a run */
#define PK_MAX_LABELS 256                      /* labels on one sample */
#define PK_MAX_MEASURES 63                     /* measures in a run */
#define PK_MAX_LAYERS 3                        /* compressed streams inside each other */
#define PK_FREE_EXPANSION ((uint64_t)1 << 30)  /* decompressed bytes that are always allowed */
#define PK_MAX_EXPANSION 250                   /* decompressed bytes per byte of the file, beyond those */

#endif
