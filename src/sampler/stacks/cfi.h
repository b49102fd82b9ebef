/* Reduces the .eh_frame program of one address to a rule for finding its caller. Safe in a signal handler. */
#ifndef PK_SAMPLER_STACKS_CFI_H
#define PK_SAMPLER_STACKS_CFI_H

#include <stdint.h>

#include "sampler/stacks/modules.h"

enum pk_rule_kind {
    PK_RULE_FROM_SP,   /* the caller's stack pointer (CFA) is sp + cfa_offset, with the return address just below */
    PK_RULE_FROM_FP,   /* or fp + cfa_offset */
    PK_RULE_OUTERMOST, /* there is no caller */
    PK_RULE_MISSING,   /* no table covers the address */
    PK_RULE_COMPLEX,   /* signal frames, realigned stacks and other expressions, which are left to libgcc */
};

struct pk_rule {
    int32_t cfa_offset;
    int16_t fp_offset; /* from the CFA to the caller's frame pointer, or 0 if that is still in its register */
    uint16_t kind;
};

struct pk_rule pk_cfi_rule(const struct pk_module *module, uintptr_t address);

#endif
