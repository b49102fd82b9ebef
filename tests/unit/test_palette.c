#include "render/draw/palette.h"
#include "support/check.h"

#include <math.h>

static void packages_are_read_from_names(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"net/http.(*conn).serve", "net/http"},
        {"example.com/a/b.Map[go.shape.int].Get", "example.com/a/b"},
        {"main.run.func1", "main"},
        {"void std::sort<a::b>(c::d)", "std"},
        {"<alloc::vec::Vec<T> as core::ops::Drop>::drop", "alloc"},
        {"parse(std::string const&)", ""},
        {"inflate.constprop.0", ""},
        {"inflate.cold", ""},
        {"libc.so.6+0x2724a", ""},
        {"", ""},
    };
    for (size_t i = 0; i < PK_COUNT(cases); i++)
        if (!pk_text_is(pk_palette_package(cases[i][0]), cases[i][1]))
            fail_msg("%s", cases[i][0]);
}

/* Relative luminance and contrast, as WCAG 2 defines them. */
static double luminance(pk_colour colour) {
    static const double weights[] = {0.0722, 0.7152, 0.2126};
    double sum = 0;
    for (unsigned i = 0; i < 3; i++) {
        double channel = (colour >> 8 * i & 0xff) / 255.0;
        sum += weights[i] * (channel <= 0.04045 ? channel / 12.92 : pow((channel + 0.055) / 1.055, 2.4));
    }
    return sum;
}

static bool carries_text(pk_colour fill) {
    return (luminance(fill) + 0.05) / (luminance(PK_COLOUR_INK) + 0.05) >= 4.5;
}

static void fills_differ_and_carry_text(void **state) {
    (void)state;
    for (size_t i = 0; i < 24; i++) {
        assert_true(carries_text(pk_palette_series(i)));
        for (size_t j = 0; j < i; j++)
            assert_int_not_equal(pk_palette_series(i), pk_palette_series(j));
    }
    assert_true(carries_text(PK_COLOUR_GROWTH) && carries_text(PK_COLOUR_SHRINKAGE) && carries_text(PK_COLOUR_MATCH));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(packages_are_read_from_names),
        cmocka_unit_test(fills_differ_and_carry_text),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
