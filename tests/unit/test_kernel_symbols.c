/* The kernel's list of symbols, which tests can read for real only as root. */
#include "support/check.h"
#include "symbol/elf/kernel.h"

#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

static const char listing[] = "0000000000000000 A fixed_percpu_data\n"
                              "ffffffff81000000 T _text\n"
                              "ffffffff81000ff0 t __pfx_read_page\n"
                              "ffffffff81001000 t read_page\n"
                              "ffffffff81002000 D a_variable\n"
                              "ffffffffc0002000 t mount_disk\t[ext4]\n"
                              "ffffffffc0001000 W unsorted\t[xfs]";

static void expect(const struct pk_kernel_symbols *symbols, uint64_t address, const char *name, const char *module) {
    const struct pk_kernel_symbol *symbol = pk_kernel_symbols_find(symbols, address);
    require(symbol);
    assert_string_equal(symbols->names.items + symbol->name, name);
    assert_string_equal(symbol->module ? symbols->names.items + symbol->module : "", module);
}

static void an_address_gets_the_function_before_it(void **state) {
    (void)state;
    struct pk_error err;
    struct pk_kernel_symbols symbols = {0};
    char path[32];
    int fd = memfd_create("kallsyms", 0);
    require(write(fd, listing, sizeof listing - 1) == sizeof listing - 1);
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    assert_ok(pk_kernel_symbols_read(&symbols, path, &err));
    close(fd);
    expect(&symbols, 0xffffffff81000ff8, "_text", "");
    expect(&symbols, 0xffffffff81002008, "read_page", "");
    expect(&symbols, 0xffffffffc0001fff, "unsorted", "[xfs]");
    expect(&symbols, 0xffffffffc0002000, "mount_disk", "[ext4]");
    assert_null(pk_kernel_symbols_find(&symbols, 0xffffffff80ffffff));
    assert_null(pk_kernel_symbols_find(&symbols, 0xffffffff90000000));
    pk_kernel_symbols_fini(&symbols);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(an_address_gets_the_function_before_it)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
