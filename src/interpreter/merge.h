/* Makes one stack of an interpreter's calls and the native frames, and defines the former in a stream. Safe in a signal
 * handler. */
#ifndef PK_INTERPRETER_MERGE_H
#define PK_INTERPRETER_MERGE_H

#include "interpreter/interpreter.h"
#include "sampler/file/stream.h"

/* A word with these bits set has the id of a FRAME record below them. No module has so high a number. */
#define PK_DEFINED_FRAME (UINT64_C(0xffff) << PK_ADDRESS_BITS)

static inline uint32_t pk_defined_frame_id(uint64_t word) {
    return word >= PK_DEFINED_FRAME ? (uint32_t)word : 0;
}

struct pk_merge {
    const struct pk_interpreter *interpreter;
    struct pk_host_memory *memory;
    struct pk_stream *stream;
    bool has_eras; /* so a call need only be described once */

    size_t call_count;
    struct pk_call calls[PKP_MAX_DEPTH + 1]; /* one more, to tell that it is cut */
    uint64_t words[PKP_MAX_DEPTH];           /* the result, innermost first */
    struct pk_source_place place;
};

/* Returns the number of words: those of `native`, and defined frames between them. `max_depth` holds for each sort by
 * itself, since an interpreter may need several native frames for a call. Sets `*cut` if any are left out. */
size_t pk_merge_stacks(struct pk_merge *merge, const struct pk_native_stack *native, size_t max_depth, bool *cut);

/* Records what is not read of the interpreter, or why nothing is. */
void pk_write_unread(struct pk_stream *stream, const struct pk_interpreter *interpreter, enum pkp_unread unread);

#endif
