/* Where the search for lost blocks begins: the registers, and all writable memory but the allocator's and the dead
 * parts of stacks. */
#ifndef PK_RECORD_MEMORY_ROOTS_H
#define PK_RECORD_MEMORY_ROOTS_H

#include "base/containers/extents.h"
#include "record/memory/areas.h"
#include "record/monitor.h"

struct pk_held_thread {
    pid_t tid;
    int signo; /* which it was about to take */
    uint64_t stack_pointer, thread_pointer;
};

/* A shared page keeps its content when the process no longer has it in RAM. */
enum pk_root_kind { PK_ROOT_PLAIN, PK_ROOT_OF_LIBC, PK_ROOT_SHARED };

struct pk_roots {
    pid_t pid;
    PK_VEC(struct pk_held_thread) threads; /* the first is the one that exits, and is not stopped */
    PK_VEC(uint64_t) registers;
    pk_extents ranges; /* whose values are enum pk_root_kind. Blocks may lie in them */
    bool is_wary;      /* not all was known, so more was taken for a root */
};

/* Stops the other threads until pk_roots_fini, which is due after a failure too. `roots` must start zeroed. */
bool pk_roots_find(struct pk_roots *roots, const struct pk_process *process, int task_fd, int memory_fd,
                   const struct pkp_leak_request *request, struct pk_map *module_bytes);
void pk_roots_fini(struct pk_roots *roots);

/* Reads from /proc/PID/mem. */
bool pk_mem_file_read(int memory_fd, uint64_t address, void *bytes, size_t length);

#endif
