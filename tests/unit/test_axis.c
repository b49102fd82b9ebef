#include "render/draw/axis.h"
#include "support/check.h"

static void assert_labels(struct pk_axis axis, const char *per, const char *expected) {
    struct pk_out labels = {0};
    for (unsigned i = 0; i < axis.tick_count; i++)
        pk_out_printf(&labels, "%s%s", i ? "|" : "", pk_axis_label(&axis, i, per).text);
    assert_string_equal(pk_out_text(&labels).at, expected);
    pk_out_fini(&labels);
}

static void ticks_are_round_in_human_units(void **state) {
    (void)state;
    assert_labels(pk_axis_make(0, 7.3 * 0x1p20, PK_UNIT_BYTES, 5, 1, true), "", "0|2 MiB|4 MiB|6 MiB|8 MiB");
    assert_labels(pk_axis_make(0, 1.3e9, PK_UNIT_NS, 4, 1, false), "", "0|0.5 s|1.0 s");
    assert_labels(pk_axis_make(10e9, 10.03e9, PK_UNIT_NS, 3, 1, false), "", "10.00 s|10.01 s|10.02 s|10.03 s");
    assert_labels(pk_axis_make(0, 1800e9, PK_UNIT_NS, 3, 1, false), "", "0|10 min|20 min|30 min");
    assert_labels(pk_axis_make(0, 25000, PK_UNIT_COUNT, 3, 0, true), "/s", "0|10k/s|20k/s|30k/s");
    assert_labels(pk_axis_make(0, 1.9, PK_UNIT_SHARE, 4, 0, true), "", "0|50%|100%|150%|200%");
    assert_labels(pk_axis_make(1, 3, "dump", 10, 1, false), "", "1|2|3");
    assert_labels(pk_axis_make(-15, 8, "words", 3, 1, true), "", "-20|-10|0|10");
    assert_labels(pk_axis_make(0, 0, PK_UNIT_BYTES, 8, 1, true), "", "0|1 B");
}

static void any_range_is_covered_by_distinct_labels(void **state) {
    (void)state;
    static const char *const units[] = {PK_UNIT_NS, PK_UNIT_BYTES, PK_UNIT_COUNT};
    for (uint64_t seed = 1; seed <= 5000; seed++) {
        uint64_t random = seed;
        unsigned low_shift = 2 + test_below(&random, 62), span_shift = 2 + test_below(&random, 62);
        double low = seed % 2 ? 0 : (double)(test_random(&random) >> low_shift);
        double high = low + (double)(test_random(&random) >> span_shift);
        unsigned ticks = 2 + test_below(&random, 12);
        struct pk_axis axis = pk_axis_make(low, high, units[seed % 3], ticks, 1, true);
        double slack = axis.step / 100;
        bool right = axis.low <= low + slack && axis.high >= high - slack && axis.high > axis.low &&
                     axis.tick_count >= 2 && axis.tick_count <= ticks + 2;
        for (unsigned i = 1; right && i < axis.tick_count; i++)
            right = strcmp(pk_axis_label(&axis, i - 1, "").text, pk_axis_label(&axis, i, "").text) != 0;
        if (!right)
            fail_msg("seed %d", (int)seed);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(ticks_are_round_in_human_units),
        cmocka_unit_test(any_range_is_covered_by_distinct_labels),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
