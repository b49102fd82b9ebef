/* Amounts and names, as people read and write them. */
#include "base/limits.h"
#include "base/utf8.h"
#include "model/units.h"
#include "render/draw/label.h"
#include "render/shorten.h"
#include "support/check.h"

static void amounts_have_three_digits_and_a_unit(void **state) {
    (void)state;
    static const struct {
        double amount;
        const char *unit, *text;
    } cases[] = {
        {0, "ns", "0"},
        {999, "ns", "999 ns"},
        {1330000000, "ns", "1.33 s"},
        {999999, "ns", "1.00 ms"},
        {7.2e12, "ns", "7,200 s"},
        {1023, "bytes", "1,023 B"},
        {4365320, "bytes", "4.16 MiB"},
        {-2048, "bytes", "-2.00 KiB"},
        {15006, "count", "15,006"},
        {12.4, "count", "12.4"},
        {0.0035, "count", "0.0035"},
    };
    for (size_t i = 0; i < PK_COUNT(cases); i++)
        assert_string_equal(pk_format_amount(pk_weight_of_real(cases[i].amount), cases[i].unit).text, cases[i].text);
}

static void amounts_are_read_with_their_units(void **state) {
    (void)state;
    static const struct {
        const char *text, *unit;
        int64_t amount; /* -1 if it is refused */
    } cases[] = {
        {"20MB", "bytes", 20000000},
        {"1.5 KiB", "bytes", 1536},
        {"2m", "bytes", 2097152},
        {"2m", "ns", 120000000000},
        {"50ms", "ns", 50000000},
        {"0", "ns", 0},
        {"5", "ns", -1},
        {"5s", "bytes", -1},
        {"-1", "bytes", -1},
        {"1e30s", "ns", -1},
        {"", "count", -1},
    };
    for (size_t i = 0; i < PK_COUNT(cases); i++) {
        struct pk_error err;
        pk_weight amount;
        assert_int_equal(pk_parse_amount(cases[i].text, cases[i].unit, &amount, &err) ? pk_weight_round(amount) : -1,
                         cases[i].amount);
    }
}

static void integers_are_written_as_printf_writes_them(void **state) {
    (void)state;
    struct pk_out out = {0}, expected = {0};
    for (uint64_t seed = 1, i = 0; i < 50000; i++) {
        uint64_t value = i < 20000 ? i * 10001 : test_random(&seed) >> i % 64;
        pk_out_uint(&out, value);
        pk_out_printf(&expected, "%llu", (unsigned long long)value);
    }
    assert_true(pk_text_same(pk_out_text(&out), pk_out_text(&expected)));
    pk_out_fini(&out);
    pk_out_fini(&expected);
}

static void text_is_found_where_memmem_finds_it(void **state) {
    (void)state;
    for (uint64_t seed = 1, i = 0; i < 20000; i++) {
        char text[300], needle[8] = "";
        size_t length = test_below(&seed, i % 8 ? 12 : sizeof text);
        for (size_t j = 0; j < sizeof text; j++)
            text[j] = "ab"[test_below(&seed, 3)];
        for (size_t j = 1 + test_below(&seed, 5); j--;)
            needle[j] = "ab"[test_below(&seed, 2)];
        assert_ptr_equal(pk_text_find((struct pk_text){text, length}, needle),
                         memmem(text, length, needle, strlen(needle)));
    }
}

static void weights_read_back_as_they_were_written(void **state) {
    (void)state;
    struct pk_out out = {0};
    for (uint64_t seed = 1, i = 0; i < 20000; i++) {
        pk_weight weight = (pk_weight)(int64_t)test_random(&seed) * (1 + test_below(&seed, 999999999)) >>
                           test_below(&seed, 90),
                  read;
        pk_out_clear(&out);
        pk_weight_write(&out, weight);
        struct pk_text text = pk_out_text(&out);
        if (!pk_weight_take(&text, &read) || text.length || read != weight)
            fail_msg("%s", pk_out_text(&out).at);
    }
    pk_out_fini(&out);
}

static void names_lose_their_least_telling_parts_first(void **state) {
    (void)state;
    static const struct {
        const char *name;
        size_t columns;
        const char *text;
    } cases[] = {
        {"example.com/shop/internal/cart.(*Basket).Add", 30, "cart.(*Basket).Add"},
        {"core::ptr::drop_in_place::h0123456789abcdef", 30, "core::ptr::drop_in_place"},
        {"<alloc::vec::Vec<T, alloc::alloc::Global> as Drop>::drop", 40, "<alloc::vec::Vec<…> as Drop>::drop"},
        {"Grid<Cell<int, long>, Pool<Row>>::operator<<(Stream&)", 40, "Grid<Cell<…>, Pool<…>>::operator<<(…)"},
        {"(anonymous namespace)::Loom::operator()(int, double)", 44, "(anonymous namespace)::Loom::operator()(…)"},
        {"engine::storage::btree::Cursor::advance", 20, "…Cursor::advance"},
        {"a_function_with_a_very_long_plain_name", 16, "a_fun…plain_name"},
    };
    struct pk_out scratch = {0};
    for (size_t i = 0; i < PK_COUNT(cases); i++)
        assert_string_equal(pk_shorten(&scratch, cases[i].name, cases[i].columns), cases[i].text);
    pk_out_fini(&scratch);
}

static void any_name_can_be_made_to_fit(void **state) {
    (void)state;
    static const char *const pieces[] = {"<",  ">", "(",        ")", "[", "]",  "::",   "/",
                                         "->", " ", "operator", "a", "é", "漢", "\x1b", ";"};
    struct pk_out name = {0}, scratch = {0};
    for (uint64_t seed = 1, i = 0; i < 20000; i++) {
        pk_out_clear(&name);
        for (uint32_t n = test_below(&seed, 30); n > 0; n--)
            pk_out_string(&name, pieces[test_below(&seed, PK_COUNT(pieces))]);
        size_t columns = test_below(&seed, 30);
        if (pk_utf8_width(pk_text_of(pk_shorten(&scratch, pk_out_text(&name).at, columns))) > columns)
            fail_msg("%s in %zu", pk_out_text(&name).at, columns);
    }
    pk_out_fini(&name);
    pk_out_fini(&scratch);
}

/* Work that is quadratic in their length would take hours. */
static void the_longest_names_are_fitted(void **state) {
    (void)state;
    static const char *const pieces[] = {"<", "a::", "a.", "(", "a/"};
    struct pk_out name = {0}, scratch = {0};
    for (size_t i = 0; i < PK_COUNT(pieces); i++) {
        for (pk_out_clear(&name); name.bytes.count < PK_MAX_NAME_BYTES;)
            pk_out_string(&name, pieces[i]);
        assert_in_range(pk_utf8_width(pk_text_of(pk_shorten(&scratch, pk_out_text(&name).at, 40))), 1, 40);
        assert_in_range(pk_utf8_width(pk_text_of(pk_label_function(&scratch, pk_out_text(&name).at, 40))), 1, 40);
    }
    pk_out_fini(&name);
    pk_out_fini(&scratch);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(amounts_have_three_digits_and_a_unit),
        cmocka_unit_test(amounts_are_read_with_their_units),
        cmocka_unit_test(text_is_found_where_memmem_finds_it),
        cmocka_unit_test(weights_read_back_as_they_were_written),
        cmocka_unit_test(names_lose_their_least_telling_parts_first),
        cmocka_unit_test(integers_are_written_as_printf_writes_them),
        cmocka_unit_test(any_name_can_be_made_to_fit),
        cmocka_unit_test(the_longest_names_are_fitted),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
