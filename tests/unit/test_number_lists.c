/* Lists of numbers are read and written many at a time, which must equal doing so one by one. */
#include "base/io/cursor.h"
#include "base/io/out.h"
#include "support/check.h"

enum { SEEDS = 2000, LONGEST = 100 };

static void short_varints_stop_at_the_end_or_at_a_long_or_cut_one(void **state) {
    (void)state;
    struct pk_error err;
    for (uint64_t seed = 1; seed <= SEEDS; seed++) {
        uint64_t chance = seed, written[LONGEST];
        size_t count = test_below(&chance, LONGEST), ends[LONGEST];
        struct pk_out out = {0};
        for (size_t i = 0; i < count; i++) {
            written[i] = test_random(&chance) >> (test_below(&chance, 100) ? 36 + test_below(&chance, 28) : 30);
            pk_out_varint(&out, written[i]);
            ends[i] = out.bytes.count;
        }
        /* Both arrays have their exact size, so that ASan sees a step past either. */
        size_t length = out.bytes.count - (count && seed % 2), expected = 0;
        char *bytes;
        uint32_t *values;
        assert_ok(pk_array_new(bytes, length, &err) && pk_array_new(values, length, &err));
        memcpy(bytes, pk_out_text(&out).at, length);
        while (expected < count && written[expected] < 1 << 28 && ends[expected] <= length)
            expected++;
        struct pk_cursor cur = pk_cursor_over((struct pk_text){bytes, length}, 0);
        assert_int_equal(pk_cursor_short_varints(&cur, values), expected);
        assert_int_equal(pk_cursor_used(&cur), expected ? ends[expected - 1] : 0);
        for (size_t i = 0; i < expected; i++)
            assert_int_equal(values[i], written[i]);
        free(bytes);
        free(values);
        pk_out_fini(&out);
    }
}

static void a_list_is_written_as_printf_would(void **state) {
    (void)state;
    for (uint64_t seed = 1; seed <= SEEDS; seed++) {
        uint64_t chance = seed;
        uint32_t values[LONGEST];
        size_t count = test_below(&chance, LONGEST);
        struct pk_out quick = {0}, plain = {0};
        for (size_t i = 0; i < count; i++) {
            values[i] = seed % 50 ? (uint32_t)test_random(&chance) >> test_below(&chance, 32) : UINT32_MAX;
            pk_out_printf(&plain, "%s%u", i ? "," : "", values[i]);
        }
        pk_out_list(&quick, values, count);
        assert_string_equal(pk_out_text(&quick).at, pk_out_text(&plain).at);
        pk_out_fini(&quick);
        pk_out_fini(&plain);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(short_varints_stop_at_the_end_or_at_a_long_or_cut_one),
        cmocka_unit_test(a_list_is_written_as_printf_would),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
