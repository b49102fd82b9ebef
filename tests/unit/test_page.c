/* The slices of the HTML report, where there are more ticks than it keeps entries. */
#include "support/check.h"

#include "model/events/events.h"
#include "report/page/build.h"

enum { TICKS = 2000000, FINEST = 200 /* slices of 10 µs */ };

static struct pk_error err;

/* A tick each nanosecond, of the stacks in turn. */
static struct pk_run *run_of_ticks(uint32_t stacks) {
    struct pk_run *run = NULL;
    struct pk_events *events = NULL;
    struct pk_tick tick = {.weight = PK_WEIGHT_ONE};
    assert_ok(pk_run_new(PK_RUN_PARTS, &run, &err) && pk_run_begin_profile(run, "", "test", &err) &&
              pk_run_measure(run, "cpu", PK_UNIT_NS, PK_EXACT, &tick.measure, &err) &&
              pk_events_open(run, (struct pk_events_options){0}, &events, &err));
    for (uint32_t line = 1; line <= stacks; line++) {
        pk_frame_id frame = 0;
        pk_stack_id stack = 0;
        assert_ok(pk_run_frame(run, (struct pk_frame){.line = line}, &frame, &err) &&
                  pk_run_push(run, &stack, frame, &err));
    }
    for (uint32_t time = 0; time < TICKS; time++)
        assert_ok(pk_events_tick(events, time, 1 + time % stacks, 0, &tick, 1, &err));
    assert_ok(pk_events_finish(events, &err));
    pk_events_close(events);
    return run;
}

static void assert_slices(uint32_t stacks, size_t slices) {
    struct pk_run *run = run_of_ticks(stacks);
    struct pk_page page;
    assert_ok(
        pk_page_build(run, &(struct pk_query){0}, &(struct pk_page_options){.most_nodes = SIZE_MAX}, &page, &err));
    const pk_page_entries *sums = &page.measures.items[0].parts[PK_PAGE_SUMS];
    assert_int_equal(page.edges.count, slices + 1);
    assert_int_equal(pk_notes_count(&page.notes), slices < FINEST);
    assert_int_equal(sums->count, slices * stacks);
    for (size_t i = 0; i < sums->count; i++)
        require(sums->items[i].slice == i / stacks && sums->items[i].stack == 1 + i % stacks &&
                sums->items[i].weight == pk_weight_of_unsigned(TICKS / sums->count));
    pk_page_fini(&page);
    pk_run_free(run);
}

static void ticks_of_few_stacks_keep_the_finest_slices(void **state) {
    (void)state;
    assert_slices(10, FINEST);
}

static void ticks_of_many_stacks_get_fewer_slices(void **state) {
    (void)state;
    assert_slices(10000, 40);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(ticks_of_few_stacks_keep_the_finest_slices),
        cmocka_unit_test(ticks_of_many_stacks_get_fewer_slices),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
