#include "support/check.h"
#include "symbol/allocator.h"
#include "symbol/jit/name.h"
#include "symbol/resolver.h"

#include <link.h>
#include <stdio.h>
#include <unistd.h>

struct fixture {
    struct pk_run *run;
    struct pk_symbol_cache *cache;
    struct pk_resolver *resolver;
    pk_string_list none;
    char folder[32], profile[64];
};

static int set_up(void **state) {
    static struct fixture f;
    struct pk_error err;
    f = (struct fixture){.folder = "/tmp/profkit-resolver-XXXXXX"};
    require(mkdtemp(f.folder));
    snprintf(f.profile, sizeof f.profile, "%s/a.pkp", f.folder);
    assert_ok(pk_run_new(PK_RUN_PARTS, &f.run, &err) && pk_run_begin_profile(f.run, "test", "test", &err));
    assert_ok(
        pk_resolver_open(f.run, (struct pk_symbol_search){&f.cache, &f.none, &f.none, f.profile}, &f.resolver, &err));
    *state = &f;
    return 0;
}

static int tear_down(void **state) {
    struct fixture *f = *state;
    pk_resolver_close(f->resolver);
    pk_symbol_cache_free(f->cache);
    pk_run_free(f->run);
    return rmdir(f->folder);
}

static const char *name_at(struct fixture *f, pk_module_id module, uint64_t address) {
    struct pk_error err;
    struct pk_frames frames;
    assert_ok(pk_resolver_frames(f->resolver, module, address, &frames, &err));
    return pk_run_text(f->run, f->run->frames.items[frames.items[0]].function);
}

static int take_bias(struct dl_phdr_info *info, size_t size, void *bias) {
    (void)size;
    *(uint64_t *)bias = info->dlpi_addr;
    return 1;
}

static void processes_share_the_frames_of_one_binary(void **state) {
    struct fixture *f = *state;
    struct pk_error err;
    struct pk_module module = {.path = pk_text_of("/proc/self/exe"), .has_bias = true};
    pk_module_id here, elsewhere;
    dl_iterate_phdr(take_bias, &module.bias);
    assert_ok(pk_resolver_add_module(f->resolver, &module, &here, &err));
    module.bias += 0x100000;
    assert_ok(pk_resolver_add_module(f->resolver, &module, &elsewhere, &err));

    assert_string_equal(name_at(f, here, (uintptr_t)take_bias), "take_bias");
    size_t frames = f->run->frames.count;
    assert_string_equal(name_at(f, elsewhere, (uintptr_t)take_bias + 0x100000), "take_bias");
    assert_int_equal(f->run->frames.count, frames);
}

static void write_jit_map(const struct fixture *f, char path[96], const char *content) {
    snprintf(path, 96, "%s/perf-4000000001.map", f->folder);
    FILE *file = fopen(path, "w");
    require(file);
    fputs(content, file);
    fclose(file);
}

static void the_newest_line_of_a_jit_map_names_an_address(void **state) {
    struct fixture *f = *state;
    struct pk_error err;
    char path[96];
    write_jit_map(f, path, "1000 100 JS:~old app.js:1\nnonsense\n0x1080 0x10 JS:*new app.js:9\r\n");

    pk_module_id mapped, unmapped;
    assert_ok(pk_resolver_add_jit(f->resolver, 4000000001, &mapped, &err));
    assert_ok(pk_resolver_add_jit(f->resolver, 4000000002, &unmapped, &err));
    assert_string_equal(name_at(f, mapped, 0x1085), "new");
    unlink(path);
    assert_string_equal(name_at(f, mapped, 0x1090), "old");
    assert_string_equal(name_at(f, mapped, 0x1100), "0x1100");
    assert_string_equal(name_at(f, unmapped, 0x1085), "0x1085");
    assert_int_equal(pk_resolver_find(f->resolver, 0x1085), 0);
    assert_ok(pk_resolver_finish(f->resolver, &err));
    assert_int_equal(f->run->notes.count, 1);
    assert_non_null(strstr(pk_run_text(f->run, f->run->notes.items[0].text), "perf-PID.map"));
}

static void a_damaged_jit_map_is_no_error(void **state) {
    struct fixture *f = *state;
    struct pk_error err;
    char path[96];
    pk_module_id module;
    write_jit_map(f, path, "\x1f\x8b\x08 starts like gzip\n");
    assert_ok(pk_resolver_add_jit(f->resolver, 4000000001, &module, &err));
    assert_string_equal(name_at(f, module, 0x1085), "0x1085");
    unlink(path);
}

static void jit_names_lose_their_tiers_and_signatures(void **state) {
    static const char *const cases[][2] = {
        {"JS:*hot /app/a.js:12:7", "hot|/app/a.js|12|javascript"},
        {"JS:+'hot /app/a.js:12:7", "hot|/app/a.js|12|javascript"},
        {"LazyCompile:~get size /my app/a.js:3", "get size|/my app/a.js|3|javascript"},
        {"JS:^ file:///app/b.mjs:5:1", "(anonymous b.mjs:5)|/app/b.mjs|5|javascript"},
        {"JS:~Module._load node:internal/loader:9:2", "Module._load|node:internal/loader|9|javascript"},
        {"Eval:~ :1:1", "(anonymous)||1|javascript"},
        {"JS:", "(anonymous)||0|javascript"},
        {"RegExp:a b.c(d)", "RegExp:a b.c(d)||0|javascript"},
        {"long shop.Cart.total(int, java.lang.String)", "shop.Cart.total||0|java"},
        {"void a.B$$Lambda$1/0x0000000800c01000.run()", "a.B$$Lambda$1.run||0|java"},
        {"Lshop/Cart;::total", "shop.Cart.total||0|java"},
        {"py::Cache.load:/app/c.py", "Cache.load|/app/c.py|0|python"},
        {"StubRoutines (1)", "StubRoutines (1)||0|native"},
    };
    struct pk_run *run = ((struct fixture *)*state)->run;
    for (size_t i = 0; i < PK_COUNT(cases); i++) {
        struct pk_error err;
        struct pk_frame frame = {0};
        char found[128];
        assert_ok(pk_jit_name_read(run, pk_text_of(cases[i][0]), &frame, &err));
        snprintf(found, sizeof found, "%s|%s|%u|%s", pk_run_text(run, frame.function), pk_run_text(run, frame.file),
                 frame.line, pk_language_names[frame.language]);
        assert_string_equal(found, cases[i][1]);
    }
}

/* `path` is root first, and a frame is NAME or MODULE!NAME. */
static const char *leaf_after_trimming(struct pk_run *run, const char *path) {
    struct pk_error err;
    struct pk_allocator_frames known = {0};
    struct pk_text rest = pk_text_of(path), name, module;
    pk_stack_id stack = 0;
    while (pk_text_split(&rest, ';', &name)) {
        struct pk_frame frame = {0};
        pk_frame_id id;
        if (pk_text_find(name, "!") && pk_text_split(&name, '!', &module))
            assert_ok(pk_run_string(run, module, &frame.module, &err));
        assert_ok(pk_run_string(run, name, &frame.function, &err) && pk_run_frame(run, frame, &id, &err) &&
                  pk_run_push(run, &stack, id, &err));
    }
    assert_ok(pk_allocator_trim(&known, run, &stack, &err));
    pk_allocator_frames_fini(&known);
    return stack ? pk_run_text(run, pk_run_leaf(run, stack)->function) : "";
}

static void allocators_are_cut_from_the_leaf_end(void **state) {
    static const char *const cases[][2] = {
        {"main;work;operator new(unsigned long);malloc", "work"},
        {"main;work;je_calloc;imalloc;prof_backtrace", "work"},
        {"main;work;/lib/libjemalloc.so.2!0x10;/lib/libjemalloc.so.2!0x20", "work"},
        {"libprofkit-preload.so!start_thread;work", "work"},
        {"main;xmalloc;malloc_trim", "malloc_trim"},
        {"main;operator new(unsigned long, void*);make", "make"},
        {"malloc", ""},
    };
    for (size_t i = 0; i < PK_COUNT(cases); i++)
        assert_string_equal(leaf_after_trimming(((struct fixture *)*state)->run, cases[i][0]), cases[i][1]);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(processes_share_the_frames_of_one_binary, set_up, tear_down),
        cmocka_unit_test_setup_teardown(the_newest_line_of_a_jit_map_names_an_address, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_damaged_jit_map_is_no_error, set_up, tear_down),
        cmocka_unit_test_setup_teardown(jit_names_lose_their_tiers_and_signatures, set_up, tear_down),
        cmocka_unit_test_setup_teardown(allocators_are_cut_from_the_leaf_end, set_up, tear_down),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
