/* CLOCK_MONOTONIC to within a microsecond, at a third of the price, for a thread that reads it very often. The kernel
 * is asked about every 25 µs, and the CPU's cycle counter carries the time on in between, but only while it keeps a
 * steady pace with the kernel. So a reading may be a little earlier than the one before. Safe in a signal handler. */
#ifndef PK_SAMPLER_CLOCK_H
#define PK_SAMPLER_CLOCK_H

#include "sampler/arch.h"

enum { PK_CLOCK_STRETCH_CYCLES = 1 << 16 };

/* Zeroed, it is ready. One thread uses it at a time. */
struct pk_quick_clock {
    uint64_t cycles, ns; /* when the kernel was last asked */
    uint64_t pace;       /* nanoseconds per cycle in the stretch before that, times 2^32 */
    bool steady;
};

uint64_t pk_quick_clock_ask_kernel(struct pk_quick_clock *clock, uint64_t cycles);

static inline uint64_t pk_quick_clock_ns(struct pk_quick_clock *clock) {
    uint64_t cycles = pk_arch_cycles(), passed = cycles - clock->cycles;
    if (passed < PK_CLOCK_STRETCH_CYCLES && clock->steady)
        return clock->ns + (passed * clock->pace >> 32);
    return pk_quick_clock_ask_kernel(clock, cycles);
}

#endif
