/* Has a stopped thread of another process call functions, and then puts it back exactly as it was. The caller must not
 * die in between: the thread would. */
#ifndef PK_RECORD_ATTACH_BORROW_H
#define PK_RECORD_ATTACH_BORROW_H

#include "record/stop.h"

#include <stddef.h>

enum { PK_BORROWED_ARGUMENTS = 5 };

struct pk_borrowed {
    pid_t tid;
    struct user_regs_struct registers;
    uint64_t signal_mask;
    uint64_t sp; /* below what has been put on its stack */
    uint64_t errno_address;
    int saved_errno;
    size_t vector_bytes;
    char vectors[32768];
};

/* `errno_function` is the address of `__errno_location`. The thread is to be returned after a failure too. */
bool pk_borrow(struct pk_borrowed *thread, pid_t tid, const struct user_regs_struct *registers,
               uint64_t errno_function);
/* Copies bytes onto the thread's stack. Returns their address there, or 0. */
uint64_t pk_borrowed_put(struct pk_borrowed *thread, const void *bytes, size_t length);
/* False if the thread has ended. */
bool pk_borrowed_call(struct pk_borrowed *thread, uint64_t function, const uint64_t arguments[PK_BORROWED_ARGUMENTS],
                      uint64_t *result);
/* Ends the tracing too. */
void pk_borrowed_return(struct pk_borrowed *thread);

#endif
