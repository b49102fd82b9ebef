/* The lengths and the index of the table are made right here, so that its instructions are reached.
 * The first byte is the length of the CIE's body, and the FDE's is what is left. */
#include "support/exercise.h"

#include "unwind/cfi.h"

enum { INDEX_BYTES = 20, ENTRY_HEAD_BYTES = 8, ADDRESSES = 8 };

static unsigned char *put(unsigned char *at, size_t number) {
    uint32_t word = (uint32_t)number;
    return (unsigned char *)memcpy(at, &word, sizeof word) + sizeof word;
}

static unsigned char *put_entry(unsigned char *at, size_t cie_distance, struct pk_text body) {
    at = put(put(at, sizeof(uint32_t) + body.length), cie_distance);
    return (unsigned char *)memcpy(at, body.at, body.length) + body.length;
}

bool exercise_unwind_table(struct pk_text bytes) {
    if (!bytes.length)
        return false;
    struct pk_text cie = {bytes.at + 1, (unsigned char)bytes.at[0] % bytes.length};
    struct pk_text fde = {cie.at + cie.length, bytes.length - 1 - cie.length};
    size_t cie_bytes = ENTRY_HEAD_BYTES + cie.length;
    unsigned char *table = malloc(INDEX_BYTES + cie_bytes + ENTRY_HEAD_BYTES + fde.length);
    exercise_insist(table, "there is memory");
    /* Version 1 with the usual encodings, and one entry that covers the table's own address. */
    unsigned char *at = put(put(put(put(put(table, 0x3b031b01), 0), 1), 0), INDEX_BYTES + cie_bytes);
    put_entry(put_entry(at, 0, cie), cie_bytes + sizeof(uint32_t), fde);

    bool ruled = false;
    for (size_t i = 0; i < ADDRESSES; i++) {
        struct pk_rule rule = pk_cfi_loaded_rule(table, (uintptr_t)table + (i << 2 * i));
        exercise_insist(rule.cfa_offset >= 0 && rule.fp_offset <= 0, "a caller's frame lies above its callee's");
        ruled |= rule.kind <= PK_RULE_FROM_FP;
    }
    free(table);
    return ruled;
}
