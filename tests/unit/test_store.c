#include "db/store.h"
#include "support/check.h"
#include "support/random_run.h"

#include <inttypes.h>
#include <unistd.h>

#define SAME_ITEMS(a, b)                                                                                               \
    ((a).count == (b).count && (!(a).count || memcmp((a).items, (b).items, (a).count * sizeof *(a).items) == 0))

static bool same_dictionaries(const struct pk_run *a, const struct pk_run *b) {
    bool same = a->strings.texts.count == b->strings.texts.count && a->label_sets.count == b->label_sets.count &&
                SAME_ITEMS(a->frames, b->frames) && SAME_ITEMS(a->stacks.nodes, b->stacks.nodes);
    for (uint32_t id = 0; same && id < pk_strtab_size(&a->strings); id++)
        same = strcmp(pk_run_text(a, id), pk_run_text(b, id)) == 0;
    for (size_t id = 0; same && id < a->label_sets.count; id++)
        same = SAME_ITEMS(a->label_sets.items[id], b->label_sets.items[id]);
    return same;
}

static bool same_weights(const struct pk_run *a, struct pk_run *b) {
    struct pk_error err;
    bool same = a->measures.count == b->measures.count && SAME_ITEMS(a->samples, b->samples);
    for (uint32_t m = 0; same && m < a->measures.count; m++) {
        assert_ok(pk_run_read_measure(b, m, &err));
        const struct pk_measure *x = &a->measures.items[m], *y = &b->measures.items[m];
        same = x->name == y->name && x->unit == y->unit && x->accuracy == y->accuracy;
        for (size_t i = 0; same && i < a->samples.count; i++)
            same = pk_measure_weight(x, i) == pk_measure_weight(y, i) &&
                   pk_measure_noise(x, i).observations == pk_measure_noise(y, i).observations &&
                   pk_measure_noise(x, i).variance == pk_measure_noise(y, i).variance;
    }
    return same;
}

static void attach(struct pk_run *run, int64_t number) {
    struct pk_error err;
    pk_run_profile(run)->duration_ns = number;
    pk_run_profile(run)->ending = PK_ENDING_UNCLEAN;
    assert_ok(pk_run_add_note(run, &(struct pk_note_kind){"test.note", PK_NOTE_HINT, "A note.", "cpu"}, NULL, &err) &&
              pk_run_set_property(run, "number", -number, &err) &&
              pk_run_add_chunk(run, 7, 1, number, (struct pk_text){"a\0b", 3}, &err));
}

static void check_attachments(const struct pk_run *run, int64_t number) {
    struct pk_error err;
    struct pk_out bytes = {0};
    int64_t value = 0;
    assert_true(pk_run_profile(run)->duration_ns == number && pk_run_profile(run)->ending == PK_ENDING_UNCLEAN);
    assert_true(pk_run_property(run, pk_run_profile_index(run), "number", &value) && value == -number);
    require(run->notes.count == 1 && run->chunks.count == 1);
    assert_string_equal(pk_run_text(run, run->notes.items[0].text), "A note.");
    assert_true(run->chunks.items[0].kind == 7 && run->chunks.items[0].end_ns == number);
    assert_ok(pk_run_read_chunk(run, &run->chunks.items[0], &bytes, &err));
    assert_true(pk_text_same(pk_out_text(&bytes), (struct pk_text){"a\0b", 3}));
    pk_out_fini(&bytes);
}

static void storing_then_loading_changes_nothing(void **state) {
    (void)state;
    struct pk_error err;
    char path[] = "/tmp/profkit-test-XXXXXX";
    require(close(mkstemp(path)) == 0);
    struct pk_store *store;
    assert_ok(pk_store_open(path, PK_STORE_CREATE, &store, &err));
    for (int64_t seed = 1; seed <= 200; seed++) {
        struct pk_run *saved = test_random_run((uint64_t)seed), *loaded;
        attach(saved, seed);
        int64_t id = 0;
        assert_ok(pk_store_begin(store, &err) && pk_store_save(store, saved, &id, &err) &&
                  pk_store_commit(store, &err) && pk_store_find(store, "random", &id, &err) &&
                  pk_store_load(store, id, &loaded, &err));
        if (saved->kind != loaded->kind || !same_dictionaries(saved, loaded) || !same_weights(saved, loaded))
            fail_msg("seed %" PRId64, seed);
        check_attachments(loaded, seed);
        pk_run_free(saved);
        pk_run_free(loaded);
        assert_ok(pk_store_begin(store, &err) && pk_store_remove(store, id, &err) && pk_store_commit(store, &err));
    }
    pk_store_close(store);
    unlink(path);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(storing_then_loading_changes_nothing)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
