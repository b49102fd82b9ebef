/* A small batch job for the trials of `profkit compare`: `ledger cpu` or `ledger heap`.
 *
 * Built with -DSLOWER, one function adds 20% to the CPU time. Built with -DGREEDIER, one call site adds 5% to the
 * allocated bytes. Both hold by construction: all the stages are made of the same unit of work. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifdef SLOWER
#define AUDIT_UNITS 7
#else
#define AUDIT_UNITS 3
#endif
#ifdef GREEDIER
#define RECEIPT_UNITS 3
#else
#define RECEIPT_UNITS 2
#endif

enum { ENTRIES = 256, TABLE = 1 << 15, CPU_ROUNDS = 300, HEAP_ROUNDS = 20000 };

static uint64_t state = 1;
static uint32_t table[TABLE];
static void *volatile kept;

static inline __attribute__((always_inline)) uint32_t next_number(void) {
    state = state * 6364136223846793005U + 1442695040888963407U;
    return (uint32_t)(state >> 33);
}

/* Sorts fresh numbers and counts them in a table: branches and memory, which a busy machine slows down. This is a
 * macro so that profiles charge the stage that uses it. */
#define COMPUTE(units)                                                                                                 \
    for (int unit = 0; unit < (units); unit++) {                                                                       \
        uint32_t sorted[ENTRIES];                                                                                      \
        for (int count = 0; count < ENTRIES; count++) {                                                                \
            uint32_t number = next_number();                                                                           \
            int at = count;                                                                                            \
            for (; at > 0 && sorted[at - 1] > number; at--)                                                            \
                sorted[at] = sorted[at - 1];                                                                           \
            sorted[at] = number;                                                                                       \
        }                                                                                                              \
        for (int i = 0; i < ENTRIES; i++)                                                                              \
            table[sorted[i] % TABLE] += (uint32_t)i;                                                                   \
    }

/* Blocks of 1 byte to 8 KiB. */
#define ALLOCATE(units)                                                                                                \
    for (int unit = 0; unit < (units); unit++) {                                                                       \
        kept = malloc(1 + next_number() % 8192);                                                                       \
        free(kept);                                                                                                    \
    }

#define STAGE(name, work)                                                                                              \
    static __attribute__((noinline)) void name(void) {                                                                 \
        table[__LINE__]++; /* keeps the compiler from merging equal stages */                                          \
        work                                                                                                           \
    }

/* Twenty units each. */
STAGE(parse_entries, COMPUTE(7))
STAGE(match_accounts, COMPUTE(5))
STAGE(audit_totals, COMPUTE(AUDIT_UNITS))
STAGE(convert_currency, COMPUTE(2))
STAGE(round_cents, COMPUTE(2))
STAGE(sign_batch, COMPUTE(1))

STAGE(read_records, ALLOCATE(7))
STAGE(copy_names, ALLOCATE(5))
STAGE(index_dates, ALLOCATE(3))
STAGE(print_receipts, ALLOCATE(RECEIPT_UNITS))
STAGE(queue_mail, ALLOCATE(2))
STAGE(write_log, ALLOCATE(1))

int main(int argc, char **argv) {
    if (argc != 2 || (strcmp(argv[1], "cpu") != 0 && strcmp(argv[1], "heap") != 0)) {
        fputs("usage: ledger cpu|heap\n", stderr);
        return 2;
    }
    for (int round = 0; argv[1][0] == 'c' && round < CPU_ROUNDS; round++) {
        parse_entries();
        match_accounts();
        audit_totals();
        convert_currency();
        round_cents();
        sign_batch();
    }
    for (int round = 0; argv[1][0] == 'h' && round < HEAP_ROUNDS; round++) {
        read_records();
        copy_names();
        index_dates();
        print_receipts();
        queue_mail();
        write_log();
    }
    printf("%u\n", table[next_number() % TABLE]);
    return 0;
}
