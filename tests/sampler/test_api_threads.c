#include "recorded.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>

enum { THREADS = 4, SLOTS = 64, ROUNDS = 60000, BUSY = -1 };

/* A lock-free allocator of SLOTS addresses. A slot holds its block's size, 0 if it is free, or BUSY. */
static _Atomic int slots[SLOTS];
static _Atomic int64_t allocated_bytes, tracked_blocks;
static _Atomic bool finished;

static void flip_a_slot(uint64_t *random) {
    uintptr_t slot = test_below(random, SLOTS);
    int size = atomic_exchange(&slots[slot], BUSY);
    if (size == BUSY)
        return;
    if (size) {
        profkit_free(NULL, AT(64 + slot * 64));
        slots[slot] = 0;
    } else {
        size = 1 + (int)test_below(random, 64);
        profkit_alloc(NULL, AT(64 + slot * 64), (size_t)size, 0);
        allocated_bytes += size;
        slots[slot] = size;
    }
}

static void *flip_slots(void *seed) {
    uint64_t random = (uintptr_t)seed;
    for (int i = 0; i < ROUNDS; i++)
        flip_a_slot(&random);
    return NULL;
}

static void *on_alloc(void *context, const struct profkit_block *block) {
    (void)context, (void)block;
    tracked_blocks++;
    return &tracked_blocks;
}

static void on_free(void *context, const struct profkit_block *block, void *value) {
    (void)context, (void)block, (void)value;
    tracked_blocks--;
}

static const struct profkit_tracker tracker = {.size = sizeof tracker, .alloc_old = on_alloc, .dealloc_old = on_free};

static void run_threads(void *(*routine)(void *)) {
    pthread_t threads[THREADS];
    for (uintptr_t i = 0; i < THREADS; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, routine, (void *)i), 0);
    for (size_t i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
}

static void threads_that_reuse_each_others_addresses_end_exactly_right(void **state) {
    (void)state;
    struct profkit_options options = exact_options();
    options.cpu_hz = 1000;
    options.tracker = &tracker;
    assert_int_equal(profkit_start(&options), 0);
    run_threads(flip_slots);
    struct pk_run *run = finish_recording();
    int64_t live_bytes = 0, live_blocks = 0;
    for (size_t i = 0; i < SLOTS; i++) {
        live_bytes += slots[i];
        live_blocks += slots[i] > 0;
    }
    assert_int_equal(total(run, "bytes", NULL), allocated_bytes);
    assert_int_equal(total(run, "live", NULL), live_bytes);
    assert_int_equal(total(run, "live-objects", NULL), live_blocks);
    assert_int_equal(tracked_blocks, live_blocks);
    assert_false(has_note(run, "ignored") || has_note(run, "allocated again"));
    pk_run_free(run);
}

static void use_everything(uint64_t *random) {
    struct profkit_pool *pool = profkit_pool_get(test_below(random, 2) ? "a" : "b");
    const void *block = AT(16 + 16 * test_below(random, 1000));
    profkit_push(&(struct profkit_frame){.function = "worker"});
    profkit_set_label("key", "value");
    profkit_set_thread(1, "green");
    profkit_set_state(PROFKIT_STATE_GC);
    profkit_alloc(pool, block, 8, PROFKIT_YOUNG | profkit_source_get("source"));
    profkit_grow(pool, block, block, 8, 16);
    profkit_promote(pool, block, block);
    if (!test_below(random, 50))
        profkit_pool_discard(pool);
    flip_a_slot(random);
    profkit_tick();
    profkit_safepoint(0);
    profkit_counter("counter", 1);
    profkit_mark("mark");
    profkit_pop();
}

static _Atomic int starts, stops, surprises;

/* Two threads fight over the switch while the others work. */
static void *switch_or_work(void *number) {
    struct profkit_options options = PROFKIT_OPTIONS_INIT;
    options.path = "restarted.pkp";
    options.cpu_hz = 1000;
    options.tick_interval = 3;
    options.safepoints = 1;
    options.tracker = &tracker;
    for (uint64_t random = (uintptr_t)number; !finished;) {
        use_everything(&random);
        if ((uintptr_t)number > 1)
            continue;
        options.heap_interval = test_below(&random, 2) ? 1 : 64;
        int started = profkit_start(&options);
        usleep(500);
        int stopped = profkit_stop();
        starts += !started;
        stops += !stopped;
        surprises += (started && started != EALREADY) || (stopped && stopped != EINVAL);
        profkit_samples_close(profkit_samples_open());
        if (stops >= 30)
            finished = true;
    }
    return NULL;
}

static void starting_and_stopping_race_with_every_hook(void **state) {
    (void)state;
    run_threads(switch_or_work);
    assert_int_equal(surprises, 0);
    assert_int_equal(starts, stops);
    assert_int_equal(profkit_discard(), 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(threads_that_reuse_each_others_addresses_end_exactly_right),
        cmocka_unit_test(starting_and_stopping_race_with_every_hook),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
