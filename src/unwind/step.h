/* From a frame to its caller's, by a rule and over any way to read memory. It is inline so that the sampler's reads are
 * plain loads. Safe in a signal handler if the reader is. */
#ifndef PK_UNWIND_STEP_H
#define PK_UNWIND_STEP_H

#include "unwind/cfi.h"

struct pk_step_frame {
    uintptr_t pc, sp, fp;
    uintptr_t fp_source; /* where `fp` was read, or 0 while it is the register's own value */
};

typedef bool pk_word_reader(void *memory, uintptr_t address, uintptr_t *word);

/* The rule of code that keeps a frame pointer, which is assumed of code without tables. */
#define PK_FRAME_POINTER_RULE ((struct pk_rule){.cfa_offset = 16, .fp_offset = -16, .kind = PK_RULE_FROM_FP})

/* Whether `fp` may be followed where nothing else vouches for it. */
static inline bool pk_step_trusts_fp(const struct pk_step_frame *frame) {
    enum { MAX_FRAME_BYTES = 1 << 20 };
    return frame->fp - frame->sp <= MAX_FRAME_BYTES && frame->fp % 8 == 0;
}

/* Takes a rule of the first two kinds. Afterwards `pc` is the return address. */
static inline __attribute__((always_inline)) bool pk_step(struct pk_step_frame *frame, struct pk_rule rule,
                                                          pk_word_reader *read, void *memory) {
    uintptr_t cfa = (rule.kind == PK_RULE_FROM_SP ? frame->sp : frame->fp) + (uintptr_t)rule.cfa_offset;
    if (rule.fp_offset)
        frame->fp_source = cfa + (uintptr_t)rule.fp_offset;
    frame->sp = cfa;
    return read(memory, cfa - 8, &frame->pc) && (!rule.fp_offset || read(memory, frame->fp_source, &frame->fp));
}

#endif
