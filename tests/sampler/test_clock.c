/* The quick clock against the kernel's. */
#include "sampler/clock.h"
#include "sampler/os.h"
#include "support/check.h"

enum { TOLERANCE_NS = 1000 };

static void check_reading(struct pk_quick_clock *clock) {
    uint64_t before = pk_os_clock_ns(CLOCK_MONOTONIC), reading = pk_quick_clock_ns(clock);
    assert_in_range(reading, before - TOLERANCE_NS, pk_os_clock_ns(CLOCK_MONOTONIC) + TOLERANCE_NS);
}

static void readings_stay_within_a_microsecond(void **state) {
    (void)state;
    struct pk_quick_clock clock = {0};
    for (int i = 0; i < 300000; i++) {
        check_reading(&clock);
        if (i % 10000 == 0)
            nanosleep(&(struct timespec){.tv_nsec = 1000}, NULL);
    }
}

/* As when a thread moves to a CPU whose counter is ahead or behind. */
static void a_counter_that_jumps_is_not_followed(void **state) {
    (void)state;
    struct pk_quick_clock clock = {0};
    for (uint64_t seed = 1, jumps = 0; jumps < 100; jumps++) {
        uint64_t jump = 2 * PK_CLOCK_STRETCH_CYCLES + test_below(&seed, 1 << 20);
        clock.cycles += jumps % 2 ? jump : -jump;
        for (int i = 0; i < 2000; i++)
            check_reading(&clock);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(readings_stay_within_a_microsecond),
        cmocka_unit_test(a_counter_that_jumps_is_not_followed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
