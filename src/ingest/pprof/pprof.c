/* pprof's profile.proto: its sample types as measures, and its samples with their labels. */
#include "ingest/pprof/stacks.h"

#include <math.h>
#include <stdio.h>

enum { NO_COLUMN = PK_MAX_MEASURES + 1, SAMPLES_AHEAD = 16 };

static const struct pk_note_kind comment_note = {"pprof.comment", PK_NOTE_CAUTION, .wording = "The file says: {}"};

/* One sample type. Its values are already scaled up; the period only tells how many observations they stand for. */
struct column {
    const char *name, *unit; /* as the run has them */
    int64_t factor;
    uint32_t measure;
    enum { UNKNOWN, EXACT, TICKS, BLOCKS } kind;
    size_t counts, sizes; /* the columns with the number of ticks or objects, and with those objects' bytes */
};

struct loader {
    struct pk_run *run;
    struct pk_pprof file;
    struct column columns[PK_MAX_MEASURES + 1];
    size_t column_count;
    size_t source_of_samples; /* the column that an added last one, "samples", copies */
};

/* To pprof, "kb" is 1024 bytes, in either case. */
static void convert_unit(struct pk_text spelled, const char **unit, int64_t *factor) {
    if (!pk_unit_convert(spelled, unit, factor) || strcmp(*unit, PK_UNIT_BYTES) != 0)
        return;
    int64_t binary = 1;
    for (; *factor % 1000 == 0; *factor /= 1000)
        binary *= 1024;
    *factor *= binary;
}

static size_t find_column(const struct loader *loader, const char *name) {
    for (size_t i = 0; i < loader->column_count; i++)
        if (strcmp(loader->columns[i].name, name) == 0)
            return i;
    return NO_COLUMN;
}

static bool add_column(struct loader *loader, struct pk_pprof_type type, struct pk_error *err) {
    pk_string_id type_id, unit_id;
    if (!pk_pprof_string(&loader->file, type.type, loader->run, &type_id, err) ||
        !pk_pprof_string(&loader->file, type.unit, loader->run, &unit_id, err))
        return false;
    const char *spelled = unit_id ? pk_run_text(loader->run, unit_id) : PK_UNIT_COUNT;
    struct column column = {.name = pk_measure_own_name(type_id ? pk_run_text(loader->run, type_id) : "samples"),
                            .unit = spelled,
                            .factor = 1};
    convert_unit(pk_text_of(spelled), &column.unit, &column.factor);
    /* pprof gives these two names to a heap profile that lacks the totals ever allocated. */
    if (strcmp(column.name, "objects") == 0 || strcmp(column.name, "space") == 0)
        column.name = column.name[0] == 'o' ? "live-objects" : "live";
    const char *own_unit = pk_measure_unit(column.name), *stem = column.name;
    for (unsigned n = 1;
         (own_unit && strcmp(own_unit, column.unit) != 0) || find_column(loader, column.name) != NO_COLUMN; n++) {
        char name[256];
        snprintf(name, sizeof name, n == 1 ? "%.100s_%.100s" : "%.100s_%.100s_%u", stem, spelled, n);
        if (!pk_run_string(loader->run, pk_text_of(name), &type_id, err))
            return false;
        column.name = pk_run_text(loader->run, type_id);
        own_unit = NULL;
    }
    loader->columns[loader->column_count++] = column;
    return true;
}

static void classify_pair(struct loader *loader, const char *counts_name, const char *sizes_name) {
    size_t counts = find_column(loader, counts_name), sizes = find_column(loader, sizes_name);
    if (counts == NO_COLUMN || sizes == NO_COLUMN || !loader->file.period)
        return;
    for (size_t i = 0; i < 2; i++) {
        struct column *column = &loader->columns[i ? counts : sizes];
        column->kind = loader->file.period == 1 ? EXACT : BLOCKS;
        column->counts = counts;
        column->sizes = sizes;
    }
}

static bool classify_columns(struct loader *loader, struct pk_error *err) {
    struct pk_text spelled;
    if (!pk_pprof_text(&loader->file, loader->file.period_type.unit, &spelled, err))
        return false;
    const char *period_unit = "";
    int64_t factor = 1;
    pk_unit_convert(spelled, &period_unit, &factor);
    if (strcmp(period_unit, PK_UNIT_BYTES) == 0) {
        classify_pair(loader, "allocs", "bytes");
        classify_pair(loader, "live-objects", "live");
    }
    size_t samples = find_column(loader, "samples");
    bool has_time = find_column(loader, "cpu") != NO_COLUMN || find_column(loader, "wall") != NO_COLUMN;
    bool is_timed = strcmp(period_unit, PK_UNIT_NS) == 0 && loader->file.period;
    for (size_t i = 0; i < loader->column_count; i++) {
        struct column *column = &loader->columns[i];
        bool is_time = strcmp(column->name, "cpu") == 0 || strcmp(column->name, "wall") == 0;
        if (samples != NO_COLUMN && (is_time || (i == samples && (has_time || is_timed)))) {
            column->kind = TICKS;
            column->counts = samples;
        }
        if (strcmp(column->name, "goroutine") == 0 || strcmp(column->name, "threadcreate") == 0)
            column->kind = EXACT;
    }
    return true;
}

/* In a block, mutex or goroutine profile, the sample type that counts also goes by "samples". */
static void add_samples_column(struct loader *loader) {
    for (size_t i = 0; i < loader->column_count && find_column(loader, "samples") == NO_COLUMN; i++) {
        if (strcmp(loader->columns[i].unit, PK_UNIT_COUNT) == 0 && !pk_measure_unit(loader->columns[i].name)) {
            loader->source_of_samples = i;
            loader->columns[loader->column_count] = loader->columns[i];
            loader->columns[loader->column_count++].name = "samples";
        }
    }
}

/* profile.proto makes the last sample type the default. One of ours that says more than a count goes first. */
static bool choose_default(struct loader *loader, struct pk_error *err) {
    const char *name;
    for (size_t i = 0; (name = pk_preferred_measure(i)); i++)
        if (!pk_measure_type(name)->counts_samples && find_column(loader, name) != NO_COLUMN)
            return true;
    const struct column *last = &loader->columns[loader->file.types.count - 1];
    return loader->run->default_measure || loader->file.types.count == 1 ||
           pk_run_string(loader->run, pk_text_of(last->name), &loader->run->default_measure, err);
}

static bool add_comments(struct loader *loader, struct pk_error *err) {
    struct pk_text text;
    for (size_t i = 0; i < loader->file.comments.count; i++)
        if (!pk_pprof_text(&loader->file, loader->file.comments.items[i], &text, err) ||
            (text.length && *text.at != '#' && /* which pprof hides too */
             !pk_run_add_note(loader->run, &comment_note, PK_NOTE_VALUES(PK_TEXT(text)), err)))
            return false;
    return true;
}

static bool declare_measures(struct loader *loader, struct pk_error *err) {
    const struct pk_pprof *file = &loader->file;
    if (!file->types.count || !file->strings.texts.count)
        return pk_fail(err, PK_E_FORMAT, "it has no %s, so it is truncated or damaged",
                       file->types.count ? "strings" : "sample types");
    if (file->strings.texts.items[0].length)
        return pk_fail(err, PK_E_FORMAT, "its first string is not the empty one");
    if (file->samples.count && file->value_count != file->types.count)
        return pk_fail(err, PK_E_FORMAT, "its samples have %zu values for %zu sample types", file->value_count,
                       file->types.count);
    struct pk_text declared, type;
    if (!pk_pprof_text(file, file->default_type, &declared, err))
        return false;
    for (size_t i = 0; i < file->types.count; i++) {
        if (!add_column(loader, file->types.items[i], err) ||
            !pk_pprof_text(file, file->types.items[i].type, &type, err))
            return false;
        if (declared.length && pk_text_same(type, declared) && !loader->run->default_measure &&
            !pk_run_string(loader->run, pk_text_of(loader->columns[i].name), &loader->run->default_measure, err))
            return false;
    }
    if (!classify_columns(loader, err) || !choose_default(loader, err) || !add_comments(loader, err))
        return false;
    add_samples_column(loader);
    for (struct column *column = loader->columns; column < loader->columns + loader->column_count; column++) {
        enum pk_accuracy accuracy = column->kind == UNKNOWN ? PK_UNKNOWN
                                    : column->kind == EXACT ? PK_EXACT
                                                            : PK_SAMPLED;
        if (!pk_run_measure(loader->run, column->name, column->unit, accuracy, &column->measure, err))
            return false;
    }
    return true;
}

static bool read_label(struct loader *loader, struct pk_pprof_label raw, struct pk_label *label, struct pk_error *err) {
    struct pk_run *run = loader->run;
    *label = (struct pk_label){.is_number = !raw.text, .number = raw.text ? 0 : (int64_t)raw.number};
    if (!pk_pprof_string(&loader->file, raw.key, run, &label->key, err) ||
        !pk_pprof_string(&loader->file, raw.text, run, &label->text, err) ||
        !pk_pprof_string(&loader->file, raw.text ? 0 : raw.unit, run, &label->unit, err))
        return false;
    const char *key = pk_run_text(run, label->key), *unit = pk_run_text(run, label->unit);
    if (label->is_number && !*unit &&
        (strcmp(key, "bytes") == 0 || strcmp(key, "request") == 0 || strcmp(key, "alignment") == 0))
        unit = PK_UNIT_BYTES;
    int64_t factor = 1, scaled;
    convert_unit(pk_text_of(unit), &unit, &factor);
    if (__builtin_mul_overflow(label->number, factor, &scaled))
        return true;
    label->number = scaled;
    return pk_run_string(run, pk_text_of(unit), &label->unit, err);
}

static bool read_label_set(struct loader *loader, struct pk_text bytes, pk_labels_id *id, struct pk_error *err) {
    struct pk_label labels[PK_MAX_LABELS];
    size_t count = 0;
    for (struct pk_pprof_label raw; bytes.length; bytes = pk_text_after(bytes, sizeof raw)) {
        memcpy(&raw, bytes.at, sizeof raw);
        if ((raw.text || raw.number || raw.unit) && !read_label(loader, raw, &labels[count++], err))
            return false;
    }
    return pk_run_labels(loader->run, labels, count, id, err);
}

static struct pk_noise noise_of(const struct loader *loader, const struct column *column, const int64_t *values,
                                pk_weight weight) {
    if (!weight || (column->kind != TICKS && column->kind != BLOCKS))
        return PK_NO_NOISE;
    double count = fabs((double)values[column->counts]), probability = 0;
    count = count < 1 ? 1 : count > 0x1p60 ? 0x1p60 : count;
    if (column->kind == BLOCKS) {
        probability = pk_sampling_probability(fabs((double)values[column->sizes]) / count, (double)loader->file.period);
        count = fmax(1, round(count * probability));
    }
    return pk_noise_of_blocks((uint64_t)count, probability, weight);
}

static bool add_sample(struct loader *loader, pk_stack_id stack, pk_labels_id labels, const int64_t *values,
                       struct pk_error *err) {
    uint32_t sample;
    if (!pk_run_sample(loader->run, stack, labels, &sample, err))
        return false;
    for (size_t i = 0; i < loader->column_count; i++) {
        const struct column *column = &loader->columns[i];
        int64_t value;
        bool overflows = __builtin_mul_overflow(values[i < loader->file.value_count ? i : loader->source_of_samples],
                                                column->factor, &value);
        pk_weight weight = overflows ? PK_WEIGHT_MAX + 1 : pk_weight_of(value);
        if (!pk_run_add(loader->run, sample, column->measure, weight, noise_of(loader, column, values, weight), err))
            return false;
    }
    return true;
}

static bool add_samples(struct loader *loader, const pk_stack_id *stacks, struct pk_error *err) {
    const struct pk_pprof *file = &loader->file;
    pk_labels_id *labels;
    bool ok = pk_array_new(labels, pk_strtab_size(&file->label_sets), err);
    ok = ok && (loader->run->samples.count || pk_run_expect_samples(loader->run, file->samples.count, err));
    for (uint32_t id = 1; ok && id < pk_strtab_size(&file->label_sets); id++)
        ok = read_label_set(loader, pk_strtab_text(&file->label_sets, id), &labels[id], err);
    for (size_t i = 0; ok && i < file->samples.count; i++) {
        struct pk_pprof_sample sample = file->samples.items[i];
        if (i + SAMPLES_AHEAD < file->samples.count)
            __builtin_prefetch(
                &file->values.items[file->samples.items[i + SAMPLES_AHEAD].position * file->value_count]);
        ok = add_sample(loader, stacks[sample.node], labels[sample.labels],
                        &file->values.items[sample.position * file->value_count], err) ||
             pk_wrap(err, "sample %u", sample.position + 1);
    }
    free(labels);
    return ok;
}

static bool load(const struct pk_import *import, struct pk_error *err) {
    struct loader loader = {.run = import->run};
    struct pk_pprof *file = &loader.file;
    struct pk_profile *profile = pk_run_profile(import->run);
    pk_stack_id *stacks = NULL;
    bool ok = pk_pprof_read(import->input, file, err) && declare_measures(&loader, err) &&
              pk_array_new(stacks, file->stacks.nodes.count, err) && pk_pprof_stacks(import, file, stacks, err) &&
              add_samples(&loader, stacks, err) &&
              (!file->mappings.count ||
               pk_pprof_string(file, file->mappings.items[0].file, import->run, &profile->command, err));
    profile->start_ns = file->time_ns <= INT64_MAX ? (int64_t)file->time_ns : 0;
    profile->duration_ns = file->duration_ns <= INT64_MAX ? (int64_t)file->duration_ns : 0;
    free(stacks);
    pk_pprof_fini(file);
    return ok;
}

const struct pk_importer pk_importer_pprof = {.name = "pprof",
                                              .description = "pprof's protobuf, from Go and many others",
                                              .extensions = "pb pprof",
                                              .sniff = pk_pprof_sniff,
                                              .is_guess = true,
                                              .load = load};
