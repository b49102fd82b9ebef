/* A short seeded pass of what scripts/fuzz does at length. It means most under the sanitizers. */
#include "support/check.h"
#include "support/exercise.h"

#include "db/store.h"
#include "ingest/import.h"

#include <glob.h>
#include <stdio.h>
#include <unistd.h>

enum { LONGEST_FIXTURE = 256 * 1024, ROUNDS = 24, STORE_ROUNDS = 200, EVENT_ROUNDS = 300 };

typedef PK_VEC(char) byte_list;

/* What is being tried, for whoever reads of a crash. */
static void announce(const char *path) {
    print_message("%s\n", path);
    fflush(stdout);
}

/* The content inside any compression, where a mutation reaches the parser. Empty if that is damaged. */
static byte_list read_content(const char *path) {
    struct pk_error err;
    struct pk_input *input = NULL;
    struct pk_text text;
    byte_list bytes = {0};
    if (pk_input_open(path, NULL, &input, &err) && pk_input_peek(input, SIZE_MAX, &text, &err) && text.length) {
        assert_ok(pk_vec_extend(&bytes, text.length, &err));
        require(bytes.items);
        memcpy(bytes.items, text.at, text.length);
    }
    pk_input_close(input);
    return bytes;
}

/* The copy has exactly its size, so that ASan sees a read past the end. */
static bool exercise_damaged(const char *target, byte_list whole, uint64_t seed, bool cut) {
    size_t length = cut ? 1 + test_below(&seed, (uint32_t)whole.count) : whole.count;
    char *copy = malloc(length);
    require(copy);
    memcpy(copy, whole.items, length);
    for (uint32_t edits = cut ? 0 : 1 + test_below(&seed, 4); edits; edits--) {
        static const char awkward[] = "\0\xff\x80\x7f\n\t -0199;:[{\"";
        size_t at = test_below(&seed, (uint32_t)length), from = test_below(&seed, (uint32_t)length);
        size_t room = length - (at > from ? at : from), span = 1 + test_below(&seed, room < 24 ? (uint32_t)room : 24);
        switch (test_below(&seed, 4)) {
        case 0:
            copy[at] = (char)(copy[at] ^ 1 << test_below(&seed, 8));
            break;
        case 1:
            copy[at] = awkward[test_below(&seed, sizeof awkward - 1)];
            break;
        case 2:
            memset(copy + at, awkward[test_below(&seed, sizeof awkward - 1)], span);
            break;
        default:
            memmove(copy + at, copy + from, span);
        }
    }
    bool accepted = exercise(target, (struct pk_text){copy, length});
    free(copy);
    return accepted;
}

static glob_t list_files(const char *pattern) {
    glob_t found;
    require(glob(pattern, GLOB_BRACE, NULL, &found) == 0);
    return found;
}

static void cut_and_mutated_fixtures_are_read_or_refused(void **state) {
    (void)state;
    glob_t found = list_files(PK_FIXTURES "/{*,*/*,*/*/*}");
    size_t tried = 0, accepted = 0;
    for (size_t i = 0; i < found.gl_pathc; i++) {
        byte_list bytes = read_content(found.gl_pathv[i]);
        if (bytes.count && bytes.count <= LONGEST_FIXTURE && !strstr(found.gl_pathv[i], "/fixtures/fuzz/")) {
            announce(found.gl_pathv[i]);
            const char *target = pk_text_starts((struct pk_text){bytes.items, bytes.count}, "SQLite") ? "store" : "any";
            for (uint64_t round = 1; round <= ROUNDS; round++, tried++)
                accepted += exercise_damaged(target, bytes, round * 1000003 + bytes.count, round % 3 == 0);
        }
        pk_vec_free(&bytes);
    }
    globfree(&found);
    /* Both outcomes are common, or the damage is not reaching the parsers. */
    assert_in_range(accepted, tried / 10, tried - tried / 10);
}

static void a_wrong_type_is_refused(void **state) {
    (void)state;
    glob_t found = list_files(PK_FIXTURES "/{corpus/{folded,massif,nim,perf-script,pprof,speedscope,v8},memtrace}/*");
    for (size_t i = 0; i < found.gl_pathc; i++) {
        byte_list bytes = read_content(found.gl_pathv[i]);
        announce(found.gl_pathv[i]);
        size_t readers = 0;
        for (size_t k = 0; pk_importer_at(k); k++)
            readers += exercise_import((struct pk_text){bytes.items, bytes.count}, pk_importer_at(k)->name);
        assert_int_equal(readers, 1);
        pk_vec_free(&bytes);
    }
    globfree(&found);
}

/* A file's name is its target, a dot, and what it once did. */
static void inputs_that_fuzzing_found_stay_harmless(void **state) {
    (void)state;
    glob_t found = {0};
    require(glob(PK_FIXTURES "/fuzz/*", 0, NULL, &found) == 0);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        const char *name = pk_base_name(found.gl_pathv[i]), *target;
        for (size_t k = 0; (target = exercise_target_at(k)); k++)
            if (pk_text_is((struct pk_text){name, strcspn(name, ".")}, target))
                break;
        require(target);
        byte_list bytes = read_content(found.gl_pathv[i]);
        announce(name);
        exercise(target, (struct pk_text){bytes.items, bytes.count});
        pk_vec_free(&bytes);
    }
    globfree(&found);
}

static byte_list make_store(const char *profile) {
    char path[] = "bad-input-XXXXXX";
    int fd = mkstemp(path);
    require(fd >= 0);
    close(fd);
    struct pk_error err;
    struct pk_import_options options = {0};
    struct pk_run *run = NULL;
    struct pk_store *store = NULL;
    assert_ok(pk_run_new(PK_RUN_PARTS, &run, &err) && pk_import_file(run, profile, &options, &err) &&
              pk_run_string(run, pk_text_of("run"), &run->name, &err));
    assert_ok(pk_store_open(path, PK_STORE_CREATE, &store, &err) && pk_store_begin(store, &err) &&
              pk_store_save(store, run, &(int64_t){0}, &err) && pk_store_commit(store, &err));
    pk_run_free(run);
    pk_store_close(store);
    pk_import_options_fini(&options);
    byte_list bytes = read_content(path);
    unlink(path);
    return bytes;
}

static void damaged_stores_are_read_or_refused(void **state) {
    (void)state;
    byte_list bytes = make_store(PK_FIXTURES "/memtrace/orders.ctf");
    require(bytes.count);
    assert_true(exercise_store((struct pk_text){bytes.items, bytes.count}));
    size_t accepted = 0;
    for (uint64_t seed = 1; seed <= STORE_ROUNDS; seed++)
        accepted += exercise_damaged("store", bytes, seed, seed % 8 == 0);
    assert_in_range(accepted, 1, STORE_ROUNDS - 1);
    pk_vec_free(&bytes);
}

static void edited_events_are_read_or_refused(void **state) {
    (void)state;
    size_t accepted = 0;
    for (uint64_t round = 0, seed = 1; round < EVENT_ROUNDS; round++) {
        uint64_t random = test_random(&seed);
        /* One byte takes another's place. */
        const char edit[] = {(char)round,          (char)random, (char)(random >> 8),
                             (char)(random >> 16), 0x11,         (char)(random >> 24)};
        assert_true(round >= 8 || exercise_events((struct pk_text){edit, 1}));
        accepted += exercise_events((struct pk_text){edit, sizeof edit});
    }
    assert_in_range(accepted, EVENT_ROUNDS / 10, EVENT_ROUNDS - EVENT_ROUNDS / 10);
}

static void damaged_symbols_and_unwind_tables_are_read_or_refused(void **state) {
    (void)state;
    byte_list map = read_content(PK_FIXTURES "/seeds/symbols.map"),
              table = read_content(PK_FIXTURES "/seeds/unwind-table.bin");
    require(map.count && table.count);
    assert_true(exercise_unwind_table((struct pk_text){table.items, table.count}));
    size_t accepted = 0;
    for (uint64_t seed = 1; seed <= STORE_ROUNDS; seed++) {
        exercise_damaged("symbols", map, seed, seed % 8 == 0);
        accepted += exercise_damaged("unwind-table", table, seed, seed % 8 == 0);
    }
    assert_in_range(accepted, 1, STORE_ROUNDS - 1);
    pk_vec_free(&map);
    pk_vec_free(&table);
}

int main(void) {
    exercise_prepare();
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(cut_and_mutated_fixtures_are_read_or_refused),
        cmocka_unit_test(a_wrong_type_is_refused),
        cmocka_unit_test(inputs_that_fuzzing_found_stay_harmless),
        cmocka_unit_test(damaged_stores_are_read_or_refused),
        cmocka_unit_test(edited_events_are_read_or_refused),
        cmocka_unit_test(damaged_symbols_and_unwind_tables_are_read_or_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
