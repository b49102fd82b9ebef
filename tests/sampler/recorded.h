/* Records to a scratch file, and reads the result with the real importer. */
#ifndef PK_TESTS_RECORDED_H
#define PK_TESTS_RECORDED_H

#include "ingest/import.h"
#include "support/check.h"

#include <profkit/profkit.h>

#include <stdio.h>
#include <unistd.h>

static inline const char *recording_path(void) {
    static char path[64];
    snprintf(path, sizeof path, "recording-%d.pkp", getpid());
    return path;
}

/* Exact, and without timers. */
static inline struct profkit_options exact_options(void) {
    struct profkit_options options = PROFKIT_OPTIONS_INIT;
    options.path = recording_path();
    options.cpu_hz = 0;
    options.heap_interval = 1;
    return options;
}

/* Stops, imports and deletes the file. */
static inline struct pk_run *finish_recording(void) {
    struct pk_error err;
    struct pk_run *run;
    struct pk_import_options options = {0};
    assert_int_equal(profkit_stop(), 0);
    assert_ok(pk_run_new(PK_RUN_PARTS, &run, &err));
    assert_ok(pk_import_file(run, recording_path(), &options, &err));
    pk_import_options_fini(&options);
    unlink(recording_path());
    return run;
}

static inline bool sample_is(const struct pk_run *run, const struct pk_sample *sample, const char *wanted) {
    struct pk_labels labels = run->label_sets.items[sample->labels];
    for (size_t i = 0; i < labels.count; i++)
        if (strcmp(pk_run_text(run, labels.items[i].text), wanted) == 0)
            return true;
    return sample->stack && strcmp(pk_run_text(run, pk_run_leaf(run, sample->stack)->function), wanted) == 0;
}

/* The sum of a measure, over the samples whose innermost function or one of whose labels is `wanted`, or over all. */
static inline int64_t total(const struct pk_run *run, const char *measure, const char *wanted) {
    uint32_t index;
    pk_weight sum = 0;
    require(pk_run_find_measure(run, measure, &index));
    for (size_t i = 0; i < run->samples.count; i++)
        if (!wanted || sample_is(run, &run->samples.items[i], wanted))
            sum += pk_measure_weight(&run->measures.items[index], i);
    return pk_weight_round(sum);
}

static inline bool has_note(const struct pk_run *run, const char *part) {
    struct pk_out sentences = {0};
    for (size_t i = 0; i < run->notes.count; i++)
        pk_run_word_note(run, &run->notes.items[i], &sentences);
    bool found = sentences.bytes.count && pk_text_find(pk_out_text(&sentences), part);
    pk_out_fini(&sentences);
    return found;
}

/* The hooks never read a block, so any number will do for one. */
#define AT(address) ((const void *)(uintptr_t)(address))

#endif
