/* Reduces the .eh_frame program of one address to a rule for finding its caller, on x86-64. Needs nothing but the
 * tables' bytes, and is safe in a signal handler. */
#ifndef PK_UNWIND_CFI_H
#define PK_UNWIND_CFI_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum pk_rule_kind {
    PK_RULE_FROM_SP,   /* the caller's stack pointer (CFA) is sp + cfa_offset, with the return address just below */
    PK_RULE_FROM_FP,   /* or fp + cfa_offset */
    PK_RULE_OUTERMOST, /* there is no caller */
    PK_RULE_MISSING,   /* no table covers the address */
    PK_RULE_COMPLEX,   /* no rule can say it. The sampler leaves this kind and those below to libgcc. */
    PK_RULE_SIGNAL,    /* sp points at the context that a signal interrupted */
    PK_RULE_REALIGNED, /* the CFA is stored at fp - cfa_offset, and the caller's frame pointer at fp */
    PK_RULE_SAVED_SP,  /* the address of the return address is stored at sp + cfa_offset, as in OpenSSL */
};

struct pk_rule {
    int32_t cfa_offset;
    int16_t fp_offset; /* from the CFA to the caller's frame pointer, or 0 if that is still in its register */
    uint16_t kind;
};

/* A row of .eh_frame_hdr. Both are relative to the tables' `base`. */
struct pk_cfi_row {
    int32_t function, entry;
};

/* The tables of one module, somewhere in our own memory. Zeroed, they cover nothing. */
struct pk_cfi {
    uintptr_t low, high; /* nothing outside is read */
    uintptr_t shift;     /* the address that the tables take a byte of theirs to have, minus its address here */
    const unsigned char *base;
    const void *rows; /* sorted by function, and perhaps not aligned */
    size_t row_count;
};

/* Fills in `base` and the rows from an .eh_frame_hdr, which may be NULL. */
bool pk_cfi_use_header(struct pk_cfi *cfi, const unsigned char *header);

/* For tables without a header: gives the row of the first function at or after `*entry`, and moves that on. */
bool pk_cfi_next_row(const struct pk_cfi *cfi, const unsigned char **entry, struct pk_cfi_row *row);

/* What else the tables say of the function around an address. */
struct pk_cfi_function {
    uintptr_t start;
    uint64_t saved_bytes; /* from the CFA down to the lowest saved register */
};

/* `function` may be NULL. */
struct pk_rule pk_cfi_rule(const struct pk_cfi *cfi, uintptr_t address, struct pk_cfi_function *function);

/* For tables that the loader mapped into this process. C++ exceptions rely on them, so their lengths are trusted. */
static inline struct pk_rule pk_cfi_loaded_rule(const unsigned char *header, uintptr_t address) {
    struct pk_cfi cfi = {.high = UINTPTR_MAX};
    pk_cfi_use_header(&cfi, header);
    return pk_cfi_rule(&cfi, address, NULL);
}

#endif
