#include "recorded.h"

#include <errno.h>
#include <math.h>
#include <pthread.h>
#include <signal.h>
#include <sys/wait.h>
#include <time.h>

static void start(const struct profkit_options options) {
    assert_int_equal(profkit_start(&options), 0);
}

static void push(const char *function) {
    profkit_push(&(struct profkit_frame){.function = function, .file = "test.lang", .line = 1});
}

static void spin_ms(long milliseconds) {
    struct timespec begin, now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &begin);
    do
        clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    while ((now.tv_sec - begin.tv_sec) * 1000 + (now.tv_nsec - begin.tv_nsec) / 1000000 < milliseconds);
}

static void misuse_is_an_error_and_harms_nothing(void **state) {
    (void)state;
    struct profkit_options options = exact_options();
    assert_int_equal(profkit_stop(), EINVAL);
    assert_int_equal(profkit_flush(), EINVAL);
    assert_int_equal(profkit_discard(), EINVAL);
    options.path = "no/such/folder.pkp";
    errno = EDOM;
    assert_int_equal(profkit_start(&options), ENOENT);
    assert_int_equal(errno, EDOM);
    options.word_rate = 2;
    assert_int_equal(profkit_start(&options), EINVAL);
    profkit_alloc(NULL, AT(64), 1000, 0);
    profkit_pop();

    for (size_t round = 1; round <= 3; round++) {
        start(exact_options());
        profkit_alloc(NULL, AT(64), round, 0);
        assert_int_equal(profkit_start(NULL), EALREADY);
        assert_int_equal(profkit_flush(), 0);
        profkit_alloc(NULL, AT(128), 10, 0);
        struct pk_run *run = finish_recording();
        assert_int_equal(total(run, "live", NULL), 10 + round);
        assert_false(has_note(run, "allocated again"));
        pk_run_free(run);
    }
}

static void discard_deletes_the_file_and_the_samples(void **state) {
    (void)state;
    start(exact_options());
    assert_null(profkit_samples_open());
    assert_int_equal(profkit_discard(), 0);
    assert_int_equal(access(recording_path(), F_OK), -1);
    assert_null(profkit_samples_open());
    assert_int_equal(profkit_stop(), EINVAL);
}

static void options_of_older_and_newer_headers_are_read(void **state) {
    (void)state;
    struct {
        struct profkit_options known;
        uint64_t later;
    } newer = {exact_options(), 1};
    newer.known.size = sizeof newer;
    assert_int_equal(profkit_start(&newer.known), EINVAL);
    newer.later = 0;
    assert_int_equal(profkit_start(&newer.known), 0);
    assert_int_equal(profkit_discard(), 0);
    newer.known.size = offsetof(struct profkit_options, word_rate);
    newer.known.word_rate = -1;
    assert_int_equal(profkit_start(&newer.known), 0);
    assert_int_equal(profkit_discard(), 0);
}

static void pools_are_apart_and_bad_frees_are_counted(void **state) {
    (void)state;
    struct profkit_pool *a = profkit_pool_get("a"), *b = profkit_pool_get("b");
    assert_ptr_equal(a, profkit_pool_get("a"));
    start(exact_options());
    profkit_alloc(a, AT(64), 100, 0);
    profkit_alloc(b, AT(64), 20, profkit_source_get("mine"));
    profkit_alloc(NULL, AT(64), 3, PROFKIT_SOURCE_MARSHAL);
    profkit_free(a, AT(64));
    profkit_free(a, AT(64));
    profkit_free(b, AT(4096));
    profkit_alloc(a, AT(128), 4000, 0);
    profkit_pool_discard(a);
    struct pk_run *run = finish_recording();
    assert_int_equal(total(run, "bytes", "a"), 4100);
    assert_int_equal(total(run, "live", NULL), 23);
    assert_int_equal(total(run, "live", "mine"), 20);
    assert_int_equal(total(run, "live", "marshal"), 3);
    assert_true(has_note(run, "unknown blocks, which were ignored: 2."));
    pk_run_free(run);
}

static void growth_counts_added_bytes_without_bias(void **state) {
    (void)state;
    enum { BLOCKS = 100000 };
    const double rates[] = {1, 1.0 / 128};
    for (size_t r = 0; r < PK_COUNT(rates); r++) {
        struct profkit_options options = exact_options();
        options.word_rate = rates[r];
        start(options);
        for (uintptr_t i = 1; i <= BLOCKS; i++) {
            profkit_alloc(NULL, AT(i << 10), 100, 0);
            profkit_grow(NULL, AT(i << 10), AT(i << 10 | 512), 100, 400);
            if (i % 2)
                profkit_free(NULL, AT(i << 10 | 512));
        }
        struct pk_run *run = finish_recording();
        double tolerance = r ? 0.02 : 0; /* five standard deviations */
        assert_true(fabs((double)total(run, "allocs", NULL) / BLOCKS - 1) <= tolerance * 2.5);
        assert_true(fabs((double)total(run, "bytes", NULL) / (BLOCKS * 400) - 1) <= tolerance * 1.25);
        assert_true(fabs((double)total(run, "live", NULL) / (BLOCKS * 200) - 1) <= tolerance * 1.75);
        pk_run_free(run);
    }
}

static const void *promote_only_512(void *visits, const void *block, uint32_t *flags) {
    ++*(int *)visits;
    *flags &= ~PROFKIT_YOUNG;
    return block == AT(512) ? AT(8192) : NULL;
}

static void a_young_block_survives_one_sweep_for_each_move(void **state) {
    (void)state;
    start(exact_options());
    profkit_alloc(NULL, AT(64), 1, PROFKIT_YOUNG);
    profkit_alloc(NULL, AT(128), 10, PROFKIT_YOUNG);
    profkit_alloc(NULL, AT(192), 100, PROFKIT_YOUNG);
    profkit_alloc(NULL, AT(4096), 1000, 0);
    profkit_move(NULL, AT(128), AT(256));
    profkit_move(NULL, AT(192), AT(320));
    profkit_sweep_young(NULL);
    profkit_move(NULL, AT(320), AT(512));
    profkit_sweep_young(NULL);
    int visits = 0;
    profkit_visit(NULL, PROFKIT_YOUNG, promote_only_512, &visits);
    profkit_sweep_young(NULL);
    struct pk_run *run = finish_recording();
    assert_int_equal(visits, 1);
    assert_int_equal(total(run, "live", NULL), 1100);
    assert_int_equal(total(run, "promoted", NULL), 100);
    pk_run_free(run);
}

struct heard {
    uint64_t samples, freed_bytes;
    int stop_result;
    char function[32];
};

static void *track_large(void *context, const struct profkit_block *block) {
    struct heard *heard = context;
    heard->samples += block->samples;
    heard->stop_result = profkit_stop();
    profkit_alloc(NULL, AT(1 << 30), 1 << 20, 0);
    return block->size > 10 ? &heard->freed_bytes : NULL;
}

static void hear_free(void *context, const struct profkit_block *block, void *value) {
    struct heard *heard = context;
    *(uint64_t *)value += block->size;
    snprintf(heard->function, sizeof heard->function, "%s/%u", block->frames[0].function, block->source);
}

static void start_tracking(struct heard *heard, uint64_t interval) {
    struct profkit_tracker tracker = PROFKIT_TRACKER_INIT;
    tracker.context = heard;
    tracker.alloc_old = track_large;
    tracker.dealloc_old = hear_free;
    struct profkit_options options = exact_options();
    options.heap_interval = interval;
    options.tracker = &tracker;
    start(options);
}

static void a_tracker_may_decline_and_is_not_sampled_itself(void **state) {
    (void)state;
    struct heard heard = {0};
    start_tracking(&heard, 1);
    char name[] = "maker";
    push(name);
    profkit_alloc(NULL, AT(64), 5, 0);
    profkit_alloc(NULL, AT(128), 50, PROFKIT_SOURCE_CUSTOM);
    profkit_pop();
    name[0] = 'X';
    profkit_free(NULL, AT(64));
    profkit_free(NULL, AT(128));
    struct pk_run *run = finish_recording();
    assert_int_equal(heard.freed_bytes, 50);
    assert_string_equal(heard.function, "maker/2");
    assert_int_equal(heard.stop_result, EDEADLK);
    assert_int_equal(total(run, "bytes", NULL), 55);
    pk_run_free(run);
}

static void samples_follow_the_rate_whatever_the_size(void **state) {
    (void)state;
    for (size_t size = 10; size <= 1000000; size *= 100) {
        struct heard heard = {0};
        start_tracking(&heard, 1000);
        for (uintptr_t i = 1; i <= 20000000 / size; i++)
            profkit_alloc(NULL, AT(i * 16), size, 0);
        assert_int_equal(profkit_discard(), 0);
        assert_in_range(heard.samples, 20000 - 710, 20000 + 710); /* five standard deviations */
    }
}

static size_t two_frames(void *context, struct profkit_frame *frames, size_t capacity) {
    (void)context, (void)capacity;
    frames[0] = (struct profkit_frame){.function = "callee"};
    frames[1] = (struct profkit_frame){.function = "caller"};
    return 2;
}

static void *unknown_thread(void *unused) {
    spin_ms(300);
    return unused;
}

static void ticks_wait_for_a_safepoint_and_keep_their_states(void **state) {
    (void)state;
    struct profkit_options options = exact_options();
    options.cpu_hz = 1000;
    profkit_set_stack_callback(two_frames, NULL);
    start(options);
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, unknown_thread, NULL), 0);
    assert_int_equal(profkit_set_state(PROFKIT_STATE_GC), PROFKIT_STATE_NORMAL);
    spin_ms(200);
    assert_int_equal(profkit_set_state(PROFKIT_STATE_JIT), PROFKIT_STATE_GC);
    spin_ms(200);
    profkit_safepoint(PROFKIT_SKIP_FRAME);
    profkit_set_state(PROFKIT_STATE_NORMAL);
    spin_ms(200);
    profkit_safepoint(0);
    pthread_join(thread, NULL);
    profkit_set_stack_callback(NULL, NULL);
    struct pk_run *run = finish_recording();
    /* On a busy machine, the kernel can be many ticks late. */
    assert_in_range(total(run, "cpu", "caller"), 250000000, 410000000);
    assert_in_range(total(run, "cpu", "callee"), 50000000, 350000000);
    assert_in_range(total(run, "cpu", "gc"), 50000000, 210000000);
    assert_in_range(total(run, "cpu", "foreign-thread"), 100000000, 330000000);

    uint64_t jit_ns = 0;
    struct profkit_samples *samples = profkit_samples_open();
    for (const struct profkit_sample *sample; (sample = profkit_samples_next(samples));) {
        jit_ns += sample->counts[PROFKIT_STATE_JIT] * sample->period;
        if (sample->counts[PROFKIT_STATE_GC]) {
            assert_string_equal(sample->frames[0].function, "caller");
            assert_int_equal(sample->thread, gettid());
        }
    }
    profkit_samples_close(samples);
    assert_int_equal(jit_ns, total(run, "cpu", "jit"));
    pk_run_free(run);
}

static void every_nth_tick_is_sampled_with_its_thread_and_labels(void **state) {
    (void)state;
    struct profkit_options options = exact_options();
    options.tick_interval = 10;
    options.max_depth = 100;
    start(options);
    size_t depth = profkit_depth();
    for (int i = 0; i < 1000; i++)
        push(i == 999 ? "innermost" : "outer");
    profkit_set_thread(7, "green");
    assert_int_equal(profkit_set_label("route", "/a"), 0);
    for (int i = 0; i < 109; i++) {
        if (i == 30)
            assert_int_equal(profkit_set_label("route", NULL), 0);
        if (i == 70)
            profkit_set_thread(0, NULL);
        profkit_tick();
    }
    profkit_pop_to(depth);
    struct pk_run *run = finish_recording();
    assert_int_equal(total(run, "ticks", "innermost"), 100);
    assert_int_equal(total(run, "ticks", "/a"), 30);
    assert_int_equal(total(run, "ticks", "green (7)"), 70);
    assert_true(has_note(run, "deeper than 100"));
    pk_run_free(run);
}

static void labels_have_limits(void **state) {
    (void)state;
    char key[65] = {0};
    assert_int_equal(profkit_set_label(key, "v"), EINVAL);
    assert_int_equal(profkit_set_label(memset(key, 'k', 64), "v"), E2BIG);
    for (int i = 0; i <= 16; i++)
        assert_int_equal(profkit_set_label(key + 1 + i, "v"), i < 16 ? 0 : ENOSPC);
    for (int i = 0; i <= 16; i++)
        assert_int_equal(profkit_set_label(key + 1 + i, NULL), 0);
}

static void no_tick_comes_after_stop(void **state) {
    (void)state;
    struct profkit_options options = exact_options();
    options.cpu_hz = 10000;
    start(options);
    spin_ms(20);
    assert_int_equal(profkit_discard(), 0);
    sigset_t all, mask, pending;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &mask);
    spin_ms(50);
    sigemptyset(&pending);
    sigpending(&pending);
    pthread_sigmask(SIG_SETMASK, &mask, NULL);
    for (int signo = 1; signo <= SIGRTMAX; signo++)
        assert_int_equal(sigismember(&pending, signo), 0);
}

static void a_forked_child_is_off_and_leaves_the_file_alone(void **state) {
    (void)state;
    start(exact_options());
    profkit_alloc(NULL, AT(64), 10, 0);
    if (fork() == 0) {
        profkit_free(NULL, AT(64));
        profkit_alloc(NULL, AT(128), 500, 0);
        struct profkit_options own = exact_options();
        _exit(profkit_discard() != EINVAL || profkit_start(&own) != 0 || profkit_discard() != 0);
    }
    int status = -1;
    wait(&status);
    assert_int_equal(status, 0);
    struct pk_run *run = finish_recording();
    assert_int_equal(total(run, "live", NULL), 10);
    pk_run_free(run);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(misuse_is_an_error_and_harms_nothing),
        cmocka_unit_test(discard_deletes_the_file_and_the_samples),
        cmocka_unit_test(options_of_older_and_newer_headers_are_read),
        cmocka_unit_test(pools_are_apart_and_bad_frees_are_counted),
        cmocka_unit_test(growth_counts_added_bytes_without_bias),
        cmocka_unit_test(a_young_block_survives_one_sweep_for_each_move),
        cmocka_unit_test(a_tracker_may_decline_and_is_not_sampled_itself),
        cmocka_unit_test(samples_follow_the_rate_whatever_the_size),
        cmocka_unit_test(ticks_wait_for_a_safepoint_and_keep_their_states),
        cmocka_unit_test(every_nth_tick_is_sampled_with_its_thread_and_labels),
        cmocka_unit_test(labels_have_limits),
        cmocka_unit_test(no_tick_comes_after_stop),
        cmocka_unit_test(a_forked_child_is_off_and_leaves_the_file_alone),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
