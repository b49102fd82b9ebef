/* Lifetimes, and the margins of sampled figures, on heaps whose truth is known. */
#include "support/check.h"

#include "model/events/events.h"
#include "report/time/hist.h"
#include "report/time/rising.h"
#include "report/time/timeline_build.h"

#include <math.h>

static struct pk_error err;

static struct pk_events *begin(struct pk_run **run) {
    struct pk_events *events = NULL;
    assert_ok(pk_run_new(PK_RUN_PARTS, run, &err) && pk_run_begin_profile(*run, "", "test", &err) &&
              pk_events_open(*run, (struct pk_events_options){.heap = true}, &events, &err));
    return events;
}

static void finish(struct pk_events *events) {
    assert_ok(pk_events_finish(events, &err));
    pk_events_close(events);
}

static bool covers(struct pk_run *run, struct pk_query query, double truth, double *margins) {
    struct pk_selection selection;
    assert_ok(pk_select(run, &query, &selection, &err));
    double margin = pk_noise_margin(selection.noise), error = fabs(pk_weight_real(selection.total) - truth);
    *margins += margin;
    pk_selection_fini(&selection);
    return error <= margin;
}

/* 2,000 blocks of 1,000 bytes are replaced 100 times over, one each nanosecond; about 100 are sampled at a time. The
 * highest estimate is then some three standard deviations above the truth, so a plain margin would nearly always miss.
 */
static void margins_cover_a_heap_that_churns_at_a_constant_size(void **state) {
    (void)state;
    enum { TRIALS = 100, BLOCKS = 2000, SIZE = 1000, TURNS = 100 };
    struct pk_block block = {.size = SIZE, .estimate = pk_estimate_of(SIZE, 20000)};
    int peaks = 0, growths = 0, lives = 0;
    double peak_margins = 0, other_margins = 0;
    for (uint64_t seed = 1; seed <= TRIALS; seed++) {
        uint64_t random = seed;
        struct pk_run *run = NULL;
        struct pk_events *events = begin(&run);
        for (int64_t time = 0; time < BLOCKS * TURNS; time++) {
            uint64_t id = time < BLOCKS ? (uint64_t)time : test_below(&random, BLOCKS);
            assert_ok(pk_events_free(events, time, id, false, &err));
            if (test_below(&random, 1000000) < block.estimate.probability * 1e6)
                assert_ok(pk_events_alloc(events, time, id, &block, &err));
        }
        finish(events);
        peaks += covers(run, (struct pk_query){.by = "peak"}, BLOCKS * SIZE, &peak_margins);
        lives += covers(run, (struct pk_query){.by = "live", .at = "50us"}, BLOCKS * SIZE, &other_margins);
        growths += covers(run, (struct pk_query){.by = "growth", .from = "50us", .to = "150us"}, 0, &other_margins);
        pk_run_free(run);
    }
    /* 88 is more than three standard deviations below 95 in 100. */
    assert_in_range(peaks, 88, TRIALS);
    assert_in_range(lives, 88, TRIALS);
    assert_in_range(growths, 88, TRIALS);
    /* Nor are they so wide that they say nothing: one standard deviation is a tenth of the heap. */
    assert_true(peak_margins / TRIALS < 0.55 * BLOCKS * SIZE);
    assert_true(other_margins / (2 * TRIALS) < 0.3 * BLOCKS * SIZE);
}

/* So many events lie between these allocations and their frees that the first have left memory. */
static void blocks_know_their_lifetime_from_their_allocation_on(void **state) {
    (void)state;
    enum { OLD = 10, BRIEF = 600000 };
    struct pk_run *run = NULL;
    struct pk_events *events = begin(&run);
    struct pk_block block = {.size = 8};
    for (uint64_t id = 0; id <= OLD; id++)
        assert_ok(pk_events_alloc(events, 0, id, &block, &err));
    for (int64_t time = 1; time <= BRIEF; time++)
        assert_ok(pk_events_alloc(events, time, OLD + 1, &block, &err) &&
                  pk_events_free(events, time, OLD + 1, true, &err));
    for (uint64_t id = 0; id < OLD; id++)
        assert_ok(pk_events_free(events, 1000000, id, false, &err));
    finish(events);
    struct pk_hist hist;
    assert_ok(pk_hist_build(run, &(struct pk_query){.group = "lifetime", .to = "101ns"}, &hist, &err));
    static const int64_t counts[] = {100, 0, 0, 0, OLD, 1};
    require(hist.buckets.count == PK_COUNT(counts));
    for (size_t i = 0; i < PK_COUNT(counts); i++) {
        assert_int_equal(pk_weight_round(hist.buckets.items[i].weight), counts[i]);
        assert_int_equal(pk_weight_round(hist.buckets.items[i].bytes), 8 * counts[i]);
    }
    assert_string_equal(hist.buckets.items[4].name, "1 ms to 10 ms");
    assert_string_equal(hist.buckets.items[5].name, PK_NEVER_FREED);
    pk_hist_fini(&hist);
    pk_run_free(run);
}

/* 100 µs is the grid of 25 ms, and has enough events for a checkpoint only in the longer heap. */
static void only_a_long_heap_keeps_a_timeline_to_its_checkpoints(void **state) {
    (void)state;
    static const struct {
        int64_t step_ns;
        size_t points;
    } heaps[] = {{20, PK_GRID_SLICES}, {2000, 900}};
    for (size_t i = 0; i < PK_COUNT(heaps); i++) {
        struct pk_run *run = NULL;
        struct pk_events *events = begin(&run);
        for (int64_t time = 0; time <= 25000000; time += heaps[i].step_ns)
            assert_ok(pk_events_alloc(events, time, 1, &(struct pk_block){.size = 8}, &err));
        finish(events);
        assert_int_equal(pk_timeline_quick_points(run, 900), heaps[i].points);
        assert_int_equal(pk_timeline_quick_points(run, 40), 40);
        pk_run_free(run);
    }
}

static void lifetimes_change_bucket_at_each_power_of_ten(void **state) {
    (void)state;
    enum { DECADES = 12 };
    struct pk_run *run = NULL;
    struct pk_events *events = begin(&run);
    for (uint64_t id = 0; id < 2 * DECADES; id++)
        assert_ok(pk_events_alloc(events, 0, id, &(struct pk_block){.size = 1}, &err));
    for (int64_t id = 0, power = 1000; id < 2 * DECADES; id += 2, power *= 10)
        assert_ok(pk_events_free(events, power - 1, (uint64_t)id, false, &err) &&
                  pk_events_free(events, power, (uint64_t)id + 1, false, &err));
    finish(events);
    struct pk_hist hist;
    assert_ok(pk_hist_build(run, &(struct pk_query){.group = "lifetime"}, &hist, &err));
    require(hist.buckets.count == DECADES + 1);
    for (size_t i = 0; i <= DECADES; i++)
        assert_int_equal(pk_weight_round(hist.buckets.items[i].weight), i % DECADES ? 2 : 1);
    pk_hist_fini(&hist);
    pk_run_free(run);
}

static void only_a_leak_rises_steadily(void **state) {
    (void)state;
    static const struct {
        pk_weight values[12], gain;
    } shapes[] = {
        {{1, 2, 3, 4, 4, 4, 4, 4, 4, 5, 6, 7}, 6},       /* a leak, with an idle stretch */
        {{1, 2, 3, 4, 5, 6, 7, 7, 7, 7, 7, 7}, 0},       /* a cache that has filled */
        {{1, 2, 3, 4, 5, 6, 90, 91, 92, 93, 94, 95}, 0}, /* a step */
        {{1, 5, 2, 6, 3, 7, 2, 8, 3, 6, 4, 9}, 0},       /* noise */
    };
    for (size_t i = 0; i < PK_COUNT(shapes); i++)
        assert_int_equal((int64_t)pk_steady_rise(shapes[i].values, 12), (int64_t)shapes[i].gain);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(margins_cover_a_heap_that_churns_at_a_constant_size),
        cmocka_unit_test(lifetimes_change_bucket_at_each_power_of_ten),
        cmocka_unit_test(only_a_leak_rises_steadily),
        cmocka_unit_test(only_a_long_heap_keeps_a_timeline_to_its_checkpoints),
        cmocka_unit_test(blocks_know_their_lifetime_from_their_allocation_on),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
