/* The memory of another process: a copy of part of it, the living process, or both. Reading never stops or wakes it. */
#ifndef PK_UNWIND_REMOTE_MEMORY_H
#define PK_UNWIND_REMOTE_MEMORY_H

#include "base/text.h"

#include <sys/types.h>

enum { PK_MEMORY_BLOCK_BYTES = 16384 };

/* Set the first three fields and zero `held`. What was read is remembered, so make one for each look at a process. */
struct pk_memory {
    pid_t pid; /* any of its threads, or 0 if there is only the copy */
    uint64_t copy_start;
    struct pk_text copy;
    uint64_t block_start;
    size_t held;
    char block[PK_MEMORY_BLOCK_BYTES];
};

/* Returns how many bytes could be read. Fewer than asked for leave the cause in `errno`. */
size_t pk_process_read(pid_t pid, uint64_t address, void *to, size_t bytes);

/* Small reads near each other cost one system call. */
bool pk_memory_read(struct pk_memory *memory, uint64_t address, void *to, size_t bytes);

#endif
