/* A stack that is recognised by its trail must be the one that libgcc unwinds. */
#include "sampler/os.h"
#include "sampler/stacks/trails.h"
#include "support/check.h"

#include <stdlib.h>

enum { CAPACITY = 128, MOST_IDS = 40000 };

static struct pk_trails *trails;
static uint64_t seed, digests[MOST_IDS];
static uint32_t ids, recalled, wrong;
static volatile size_t returns;

static __attribute__((noinline)) void look_up(void) {
    static struct pk_trail trail;
    static uint64_t frames[CAPACITY];
    struct pk_site site = PK_CALL_SITE();
    uint64_t digest = pk_hash(frames, pk_unwind_with_libgcc(&site, frames, CAPACITY) * sizeof *frames);
    uint32_t id = pk_trails_recall(trails, &site);
    if (id) {
        recalled++;
        wrong += digests[id] != digest;
        return;
    }
    require(++ids < MOST_IDS);
    digests[ids] = digest;
    pk_trails_remember(trails, &site, &trail, frames, pk_unwind_leaving_trail(&site, frames, CAPACITY, &trail), ids);
}

/* Each takes the next step that `path` names in its two lowest bits, until only its highest bit is left. */
static void (*const volatile steps[4])(uint64_t path);

#define STEP(name, mark, prologue)                                                                                     \
    static __attribute__((noinline)) void name(uint64_t path) {                                                        \
        prologue;                                                                                                      \
        if (path > 3)                                                                                                  \
            steps[path % 4](path / 4);                                                                                 \
        else                                                                                                           \
            look_up();                                                                                                 \
        returns += (mark);                                                                                             \
    }

/* Frames of one size make different stacks at one site. A padded one is found by its frame pointer, and can end where
 * a longer chain of calls does. */
STEP(left, 1, (void)0)
STEP(right, 2, (void)0)
STEP(padded, 3, __asm__ volatile("" : : "r"(__builtin_alloca(16 + 16 * (size_t)test_below(&seed, 3)))))
STEP(middle, 4, (void)0)

static void (*const volatile steps[4])(uint64_t path) = {left, right, padded, middle};

static void walk_at_random(uint32_t walks, uint32_t fewest_steps, uint32_t most_steps) {
    trails = pk_trails_new(1);
    require(trails);
    ids = recalled = wrong = 0;
    for (seed = 1; ids + recalled < walks;) {
        uint64_t end = UINT64_C(1) << 2 * (fewest_steps + test_below(&seed, most_steps - fewest_steps + 1));
        left(end | test_random(&seed) % end);
    }
    pk_trails_free(trails);
}

static void stacks_that_come_again_are_recognised(void **state) {
    (void)state;
    walk_at_random(30000, 1, 5);
    assert_int_equal(wrong, 0);
    assert_true(!PK_ARCH_HAS_RULES || recalled > 25000);
}

static void more_stacks_than_fit_are_never_confused(void **state) {
    (void)state;
    walk_at_random(30000, 4, 12);
    assert_int_equal(wrong, 0);
    assert_true(ids > 15000);
    assert_true(!PK_ARCH_HAS_RULES || recalled > 1000);
}

int main(void) {
    pk_unwind_init();
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(stacks_that_come_again_are_recognised),
        cmocka_unit_test(more_stacks_than_fit_are_never_confused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
