/* The stack of a thread of another process, on x86-64. Wrong tables or memory cut a stack short, and do no harm. */
#ifndef PK_UNWIND_REMOTE_WALK_H
#define PK_UNWIND_REMOTE_WALK_H

#include "unwind/remote/memory.h"
#include "unwind/remote/space.h"

/* `pc` is the next instruction to run. /proc/PID/task/TID/syscall gives a blocked thread's, without `fp`. */
struct pk_registers {
    uint64_t pc, sp, fp;
    bool has_fp;
};

/* It has no padding, so stacks can be compared and hashed as bytes. */
struct pk_walked_frame {
    uint64_t address;               /* inside its instruction: return addresses have 1 taken off */
    const struct pk_placed *placed; /* NULL for code in no file */
};

enum pk_walk_end {
    PK_WALK_WHOLE,   /* the tables, or a frame pointer of 0, say that there is no caller */
    PK_WALK_CUT,     /* `capacity` was reached, or the end of the memory that can be read */
    PK_WALK_NO_CODE, /* an address that the space does not know: it may be out of date */
    PK_WALK_LOST,    /* no caller could be found */
};

/* Set the first two fields. */
struct pk_walk {
    struct pk_walked_frame *frames; /* innermost first */
    size_t capacity;
    uint64_t *cfas; /* optional: where each frame's part of the stack ends, or UINT64_MAX if that is unknown */
    size_t count;
    enum pk_walk_end end;
};

void pk_walk_stack(struct pk_walk *walk, const struct pk_space *space, struct pk_memory *memory,
                   struct pk_registers registers);

#endif
