#include "sampler/clock.h"

#include "sampler/os.h"

enum {
    MAX_ASKING_CYCLES = 512, /* any longer, and the thread was held up at an unknown point */
    STEADY_SHIFT = 7,        /* two paces agree if they are within 1/128 */
};

PK_OUT_OF_LINE uint64_t pk_quick_clock_ask_kernel(struct pk_quick_clock *clock, uint64_t cycles) {
    uint64_t ns = pk_os_clock_ns(CLOCK_MONOTONIC);
    if (cycles - clock->cycles < PK_CLOCK_STRETCH_CYCLES)
        return ns;
    uint64_t asking = pk_arch_cycles() - cycles;
    if (asking > MAX_ASKING_CYCLES)
        return ns;
    cycles += asking / 2;
    uint64_t passed_ns = ns - clock->ns, passed = cycles - clock->cycles;
    uint64_t pace = passed && passed_ns <= UINT32_MAX ? (passed_ns << 32) / passed : 0;
    uint64_t change = pace > clock->pace ? pace - clock->pace : clock->pace - pace;
    *clock = (struct pk_quick_clock){cycles, ns, pace, change < pace >> STEADY_SHIFT};
    return ns;
}
