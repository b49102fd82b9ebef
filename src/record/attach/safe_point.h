/* Finds a thread that can be made to call into libc. It must hold none of the locks of libc, the loader or an
 * allocator, nor be halfway through a change that they guard. Its stack tells. */
#ifndef PK_RECORD_ATTACH_SAFE_POINT_H
#define PK_RECORD_ATTACH_SAFE_POINT_H

#include "record/bystanders.h"
#include "record/stacks.h"
#include "record/stop.h"

/* What is known of the code in a process. */
struct pk_host {
    pid_t pid;
    pid_t tid; /* of a thread through which its memory can be read */
    struct pk_binaries binaries;
    struct pk_process_stacks stacks;
    const struct pk_placed *libc, *sampler; /* NULL if it has none */
    struct pk_bystanders bystanders;
    bool has_preload, has_own_malloc, is_go;
    PK_VEC(const struct pk_placed *) delicate; /* the loader, allocators and our own libraries */
};

/* `host` must start zeroed but for its pid, and may be read again. Release it after a failure too. */
PK_MUST_USE bool pk_host_read(struct pk_host *host, struct pk_error *err);
void pk_host_fini(struct pk_host *host);

/* Tries each thread once, and leaves one stopped at a safe point. Returns its id, or 0. A thread is woken from its
 * sleep only from the round PK_ROUNDS_AWAKE on, and later still if that makes a timeout begin again. */
enum { PK_ROUNDS_AWAKE = 4 };
pid_t pk_safe_point_seek(struct pk_host *host, unsigned round, struct user_regs_struct *registers);

#endif
