/* Reading /proc. A process can end at any moment, so failure is ordinary and carries no message. */
#ifndef PK_RECORD_PROC_H
#define PK_RECORD_PROC_H

#include "base/text.h"

#include <sys/types.h>

/* /proc/PID, or -1. */
int pk_proc_open(pid_t pid);

/* The start of a file in that folder, followed by a NUL. Empty on failure, with `errno` set. */
struct pk_text pk_proc_read(int folder_fd, const char *name, char *buffer, size_t capacity);

/* Reads through `*kept`, and leaves the file open there unless descriptors are short. It starts as -1.
 * With NULL for `kept` this is pk_proc_read. */
struct pk_text pk_proc_read_often(int folder_fd, const char *name, int *kept, char *buffer, size_t capacity);

struct pk_proc_stat {
    char name[16];
    char state;
    bool has_memory; /* which a process that is ending has given up */
    bool is_32_bit;
    pid_t parent;
    uint64_t threads;
    uint64_t started;         /* in clock ticks since boot */
    uint64_t children_cpu_ns; /* of those that it has waited for, to a clock tick */
    uint64_t user_ns, kernel_ns, children_kernel_ns;
    uint64_t faults, children_faults, resident_pages;
    uint64_t layout; /* changes with `exec`; 0 while that is under way, or if it is closed to us */
};

/* Of a process's folder, or a thread's. */
bool pk_proc_stat(int folder_fd, struct pk_proc_stat *stat);
/* The same from the file `name`, as by pk_proc_read_often. */
bool pk_proc_stat_often(int folder_fd, const char *name, int *kept, struct pk_proc_stat *stat);

/* The figure after `key` in a text like `status`, which gives kB, or 0. */
uint64_t pk_proc_bytes(struct pk_text status, const char *key);

#endif
