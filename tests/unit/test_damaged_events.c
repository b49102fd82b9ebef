/* Chunks that pass their checksum, and hold figures that no import writes. */
#include "support/check.h"

#include "model/events/heap.h"
#include "model/events/journal.h"
#include "report/query/select.h"

#include <math.h>

static struct pk_error err;

static struct pk_run *begin(const char *measure, struct pk_clock clock) {
    struct pk_run *run = NULL;
    uint32_t index;
    clock.end = 10;
    clock.unit = PK_UNIT_NS;
    assert_ok(pk_run_new(PK_RUN_PARTS, &run, &err) && pk_run_begin_profile(run, "", "test", &err) &&
              pk_run_measure(run, measure, pk_measure_unit(measure), PK_SAMPLED, &index, &err) &&
              pk_clock_write(run, &clock, &err));
    return run;
}

/* The total of a window over the whole run, or -1 if its events are refused. Frees the run. */
static int64_t total_of(struct pk_run *run) {
    struct pk_selection selection;
    bool ok = pk_select(run, &(struct pk_query){.from = "0"}, &selection, &err);
    assert_true(ok || strstr(err.text, "damaged"));
    int64_t total = ok ? pk_weight_round(selection.total) : -1;
    pk_selection_fini(&selection);
    pk_run_free(run);
    return total;
}

static int64_t total_of_eight_ticks(pk_weight weight, double variance) {
    struct pk_run *run = begin("cpu", (struct pk_clock){.tick_measures = 1});
    struct pk_journal_writer writer = {.kind = PK_CHUNK_TICKS};
    for (int i = 0; i < 8; i++)
        assert_ok(pk_journal_add(&writer, run, &(struct pk_record){.weight = weight, .noise = {1, variance}}, &err));
    assert_ok(pk_journal_flush(&writer, run, &err));
    pk_journal_writer_fini(&writer);
    return total_of(run);
}

static void impossible_ticks_are_refused(void **state) {
    (void)state;
    assert_int_equal(total_of_eight_ticks(pk_weight_of(3), 1), 24);
    assert_int_equal(total_of_eight_ticks(PK_WEIGHT_MAX, 1), -1);
    assert_int_equal(total_of_eight_ticks((pk_weight)1 << 125, 1), -1);
    assert_int_equal(total_of_eight_ticks(PK_WEIGHT_ONE, NAN), -1);
    assert_int_equal(total_of_eight_ticks(PK_WEIGHT_ONE, INFINITY), -1);
    assert_int_equal(total_of_eight_ticks(PK_WEIGHT_ONE, -1), -1);
}

/* One segment of so many `events`, whose checkpoint counts `blocks` allocations of `size`. */
static int64_t total_of_checkpoint(uint64_t events, int64_t blocks, pk_weight size) {
    struct pk_run *run = begin("bytes", (struct pk_clock){.has_heap = true});
    struct pk_heap_index index = {0};
    struct pk_tally tally = {0};
    struct pk_codec codec = {0};
    struct pk_out plain = {0}, scratch = {0};
    assert_ok(
        pk_vec_push(&index.units, (struct pk_charge){.bytes = size}, &err) && pk_vec_extend(&index.cells, 2, &err) &&
        pk_vec_push(&index.segments, (struct pk_segment_entry){.count = events}, &err) &&
        pk_tally_reserve(&tally, 2, &err) && pk_codec_write(&codec, run, PK_CHUNK_HEAP_EVENTS, 1, 1, &plain, &err));
    pk_tally_count(&tally, 1, blocks);
    pk_tally_write(&tally, &scratch, &plain);
    assert_ok(pk_codec_write(&codec, run, PK_CHUNK_HEAP_FLOWS, 1, 1, &plain, &err));
    pk_heap_index_write(&index, &plain);
    assert_ok(pk_codec_write(&codec, run, PK_CHUNK_HEAP_INDEX, 0, 9, &plain, &err));
    pk_heap_index_fini(&index);
    pk_tally_fini(&tally);
    pk_codec_fini(&codec);
    pk_out_fini(&plain);
    pk_out_fini(&scratch);
    return total_of(run);
}

static void impossible_checkpoints_are_refused(void **state) {
    (void)state;
    assert_int_equal(total_of_checkpoint(100, 100, pk_weight_of(8)), 800);
    assert_int_equal(total_of_checkpoint(100, 101, pk_weight_of(8)), -1);
    assert_int_equal(total_of_checkpoint(100, 8, (pk_weight)1 << 125), -1);
    assert_int_equal(total_of_checkpoint(1u << 31, 1, PK_WEIGHT_MAX), -1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(impossible_ticks_are_refused),
        cmocka_unit_test(impossible_checkpoints_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
