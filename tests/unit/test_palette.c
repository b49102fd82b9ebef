#include "render/draw/palette.h"
#include "support/check.h"

#include <math.h>

static void code_is_judged_by_its_place_and_its_name(void **state) {
    (void)state;
    static const struct {
        const char *function, *file, *module;
        enum pk_origin origin;
    } cases[] = {
        {"shop::parse(std::string const&)", "/src/shop.cpp", "/src/shop", PK_ORIGIN_PROGRAM},
        {"std::vector<int> shop::load<int>(int)", "", "", PK_ORIGIN_PROGRAM},
        {"void std::sort<shop::Order*>(shop::Order*)", "", "", PK_ORIGIN_LIBRARY},
        {"push_back", "/usr/include/c++/12/bits/stl_vector.h", "/src/shop", PK_ORIGIN_LIBRARY},
        {"deflate", "", "/usr/lib/x86_64-linux-gnu/libz.so.1", PK_ORIGIN_LIBRARY},
        {"plug", "", "/src/build/libplug.so", PK_ORIGIN_PROGRAM},
        {"malloc", "", "/usr/lib/x86_64-linux-gnu/libc.so.6", PK_ORIGIN_RUNTIME},
        {"libc.so.6+0x2724a", "", "", PK_ORIGIN_RUNTIME},
        {"<ledger::Entry as core::clone::Clone>::clone", "", "", PK_ORIGIN_PROGRAM},
        {"<alloc::vec::Vec<T> as core::ops::Drop>::drop", "", "", PK_ORIGIN_LIBRARY},
        {"main.run.func1", "/src/main.go", "", PK_ORIGIN_PROGRAM},
        {"network.Dial", "/src/network/dial.go", "", PK_ORIGIN_PROGRAM},
        {"net/http.(*conn).serve", "/usr/lib/go/src/net/http/server.go", "", PK_ORIGIN_LIBRARY},
        {"runtime.mallocgc", "/usr/lib/go/src/runtime/malloc.go", "", PK_ORIGIN_RUNTIME},
        {"aeshashbody", "/usr/lib/go/src/runtime/asm_amd64.s", "", PK_ORIGIN_RUNTIME},
        {"cmpbody", "internal/bytealg/compare_amd64.s", "", PK_ORIGIN_RUNTIME},
        {"p256MulInternal", "/usr/lib/go/src/crypto/internal/nistec/p256_asm_amd64.s", "", PK_ORIGIN_LIBRARY},
        {"shop/runtime.Sum", "/src/shop/runtime/sum_amd64.s", "", PK_ORIGIN_PROGRAM},
        {"<built-in method builtins.isinstance>", "", "", PK_ORIGIN_RUNTIME},
        {"<method 'findall' of 're.Pattern' objects>", "", "", PK_ORIGIN_RUNTIME},
        {"push_back", "stl_vector.h", "", PK_ORIGIN_LIBRARY},
        {"pair<int, int>", "tuple", "", PK_ORIGIN_LIBRARY},
        {"pack", "tuple.cpp", "", PK_ORIGIN_PROGRAM},
        {"search", "/src/shop/regex.h", "", PK_ORIGIN_PROGRAM},
        {"clone", "clone.S", "", PK_ORIGIN_RUNTIME},
        {"clone", "shape.cpp", "", PK_ORIGIN_PROGRAM},
        {"Digest.pack", "/src/digest.py", "", PK_ORIGIN_PROGRAM},
        {"dumps", "/usr/lib/python3.11/json/__init__.py", "", PK_ORIGIN_LIBRARY},
        {"list_sort", "", "/usr/bin/python3.11", PK_ORIGIN_RUNTIME},
        {"java.util.HashMap.put", "", "", PK_ORIGIN_LIBRARY},
        {"do_syscall_64", "", "[kernel.kallsyms]", PK_ORIGIN_KERNEL},
        {"vfs_read_[k]", "", "", PK_ORIGIN_KERNEL},
        {"App$$Lambda.run", "", "", PK_ORIGIN_RUNTIME},
        {"0x1FFF0007C2", "", "", PK_ORIGIN_NONE},
        {"[unknown]", "", "", PK_ORIGIN_NONE},
    };
    for (size_t i = 0; i < PK_COUNT(cases); i++)
        if (pk_origin_judge(cases[i].function, cases[i].file, cases[i].module) != cases[i].origin)
            fail_msg("%s", cases[i].function);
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
    for (enum pk_origin origin = 0; origin < PK_ORIGINS; origin++)
        for (char name[2] = "A"; name[0] <= 'z'; name[0]++)
            assert_true(carries_text(pk_palette_frame(name, origin)));
    assert_true(carries_text(PK_COLOUR_GROWTH) && carries_text(PK_COLOUR_SHRINKAGE) && carries_text(PK_COLOUR_MATCH));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(code_is_judged_by_its_place_and_its_name),
        cmocka_unit_test(fills_differ_and_carry_text),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
