/* Names the kernel's addresses in one profile. That takes the kernel that was recorded to be running still, though it
 * may have been booted again. Addresses that cannot be named become one frame, "[kernel]". */
#ifndef PK_SYMBOL_KERNEL_FRAMES_H
#define PK_SYMBOL_KERNEL_FRAMES_H

#include "base/containers/map.h"
#include "base/task.h"
#include "model/run.h"
#include "symbol/elf/kernel.h"

/* Set `recorded` and zero the rest. */
struct pk_kernel_frames {
    struct pk_kernel_identity recorded;
    bool has_looked, is_same_boot;
    const struct pk_note_kind *shortfall;
    uint64_t shift;
    struct pk_task reading; /* of `symbols` */
    struct pk_kernel_symbols symbols;
    struct pk_map frames;
};

static inline bool pk_is_kernel_address(uint64_t address) {
    return address >> 56 == 0xff && address >> 24 != 0xffffffffff; /* the last are the program's [vsyscall] */
}

/* The frame "[kernel]". */
PK_MUST_USE bool pk_kernel_frame(struct pk_run *run, pk_frame_id *frame, struct pk_error *err);

/* Begins to read the names, beside the caller, who should put off the first push. */
void pk_kernel_frames_expect(struct pk_kernel_frames *kernel);
PK_MUST_USE bool pk_kernel_frames_push(struct pk_kernel_frames *kernel, struct pk_run *run, uint64_t address,
                                       pk_stack_id *stack, struct pk_error *err);
/* Says in a note why there are no names, if so. */
PK_MUST_USE bool pk_kernel_frames_finish(const struct pk_kernel_frames *kernel, struct pk_run *run,
                                         struct pk_error *err);
void pk_kernel_frames_fini(struct pk_kernel_frames *kernel);

#endif
