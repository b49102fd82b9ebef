#include "support/check.h"

#include "report/diff/pair.h"

static void assert_renamed(const char *name, const char *expected) {
    struct pk_out out = {0};
    pk_diff_rename(PK_BY_FUNCTION, name, &out);
    assert_string_equal(pk_out_text(&out).at, expected);
    pk_out_fini(&out);
}

static void what_differs_between_builds_is_removed(void **state) {
    (void)state;
    static const char *const names[][2] = {
        {"parse.constprop.0", "parse"},
        {"parse.isra.0", "parse"},
        {"parse.cold", "parse"},
        {"parse.part.0.constprop.12.cold", "parse"},
        {"parse.lto_priv.0", "parse"},
        {"parse.llvm.1234567890123456789", "parse"},
        {"parse.__uniq.3141592653589793", "parse"},
        {"ns::parse(char const*) [clone .isra.0] [clone .cold]", "ns::parse(char const*)"},
        {"app::parse::h0123456789abcdef", "app::parse"},
        {"app::parse::h0123456789abcdef.llvm.42", "app::parse"},
        {"<alloc[a3f1c07e5b2d4968]::Vec as core[f1c07e5b2d4968a]::Drop>::drop", "<alloc::Vec as core::Drop>::drop"},
        {"Main$$Lambda/0x00007f2c1c000a00.run", "Main$$Lambda.run"},
        {"<built-in method __new__ of type object at 0x7f2c1c000a00>", "<built-in method __new__ of type object>"},
        {"parse+0x1f", "parse"},
        {"libz.so.1+0x4c20", "libz.so.1"},
        {"0x7f12ab340000", "[unknown]"},
        {"parse (inlined)", "parse"},
        {"parse_[i]", "parse"},
        {"parse (tally.py:12)", "parse (tally.py)"},
        {"_find (<frozen importlib._bootstrap>:1176)", "_find (<frozen importlib._bootstrap>)"},
        {"(anonymous) orchard.js:12:5", "(anonymous) orchard.js"},
    };
    for (size_t i = 0; i < PK_COUNT(names); i++)
        assert_renamed(names[i][0], names[i][1]);
}

static void other_names_stay_whole(void **state) {
    (void)state;
    static const char *const names[] = {
        "",         ")",           ".cold",   "+0x1",        "main.func1",  "main.init.0", "example.com/cache.cold",
        "worker:1", "app::handle", "a::hash", "kworker/0:1", "f(int [16])", "operator[]",  "std::get[abi:cxx11]::x",
        "step 2",
    };
    for (size_t i = 0; i < PK_COUNT(names); i++)
        assert_renamed(names[i], names[i]);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(what_differs_between_builds_is_removed),
        cmocka_unit_test(other_names_stay_whole),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
