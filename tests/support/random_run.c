#include "support/random_run.h"

#include "support/check.h"

#include <stdio.h>

static pk_string_id numbered(struct pk_run *run, const char *stem, uint32_t number) {
    char text[32];
    snprintf(text, sizeof text, "%s%u", stem, number);
    struct pk_error err;
    pk_string_id id;
    assert_ok(pk_run_string(run, pk_text_of(text), &id, &err));
    return id;
}

static pk_stack_id random_stack(struct pk_run *run, uint64_t *state, uint32_t depth) {
    struct pk_error err;
    pk_stack_id stack = 0;
    for (uint32_t level = 0; level < depth; level++) {
        uint32_t function = test_below(state, 2 + level < 8 ? 2 + level : 8);
        struct pk_frame frame = {.function = numbered(run, "f", function), .line = 1 + test_below(state, 2)};
        frame.file = numbered(run, "file", function / 2);
        frame.module = numbered(run, "/lib/module", function / 4);
        frame.inlined = level && !test_below(state, 8);
        pk_frame_id id;
        assert_ok(pk_run_frame(run, frame, &id, &err) && pk_run_push(run, &stack, id, &err));
    }
    return stack;
}

static pk_labels_id random_labels(struct pk_run *run, uint64_t *state, bool all) {
    struct pk_error err;
    pk_labels_id id = 0;
    if (all || test_below(state, 4))
        assert_ok(
            pk_run_set_label(run, &id, PK_LABEL_THREAD, pk_text_of(test_below(state, 2) ? "io (1)" : "ui (2)"), &err));
    if (all || test_below(state, 4))
        assert_ok(pk_run_set_number_label(run, &id, PK_LABEL_SIZE, 8 << test_below(state, 3), PK_UNIT_BYTES, &err));
    if (all || test_below(state, 2))
        assert_ok(pk_run_set_label(run, &id, "zone", pk_text_of(test_below(state, 2) ? "eu" : "us"), &err));
    return id;
}

struct pk_run *test_random_run(uint64_t seed) {
    struct pk_error err;
    struct pk_run *run;
    assert_ok(pk_run_new(test_below(&seed, 3), &run, &err) &&
              pk_run_string(run, pk_text_of("random"), &run->name, &err));
    for (uint32_t profiles = 1 + test_below(&seed, 3); profiles > 0; profiles--) {
        uint32_t bytes, cpu, sample;
        assert_ok(pk_run_begin_profile(run, "source", "random", &err) &&
                  pk_run_measure(run, "bytes", PK_UNIT_BYTES, PK_EXACT, &bytes, &err) &&
                  pk_run_measure(run, "cpu", PK_UNIT_NS, PK_SAMPLED, &cpu, &err));
        for (uint32_t i = 0, count = 1 + test_below(&seed, 150); i < count; i++) {
            pk_stack_id stack = random_stack(run, &seed, i ? test_below(&seed, 9) : 3);
            pk_weight size = pk_weight_of(test_below(&seed, 1000)) << test_below(&seed, 40);
            pk_weight time = test_below(&seed, 3) ? 1 + test_random(&seed) % 5000000000 : 0;
            assert_ok(pk_run_sample(run, stack, random_labels(run, &seed, !i), &sample, &err) &&
                      pk_run_add(run, sample, bytes, size, PK_NO_NOISE, &err) &&
                      pk_run_add(run, sample, cpu, time, pk_noise_of_ticks(time > 0, time), &err));
        }
    }
    assert_ok(pk_run_validate(run, &err));
    return run;
}
