#include "ingest/kit/heap_text.h"

static const struct pk_note_kind stacks_missing = {
    "file.stacks-missing", PK_NOTE_SERIOUS,
    .wording = "The stacks hold {} of the {} bytes that the file's first line counts: the file is truncated, or its "
               "writer left stacks out."};

static bool take_pair(struct pk_text *rest, struct pk_dump_pair *pair) {
    return pk_text_take_decimal(rest, &pair->objects) && pk_text_take(rest, ":") &&
           pk_text_take_decimal(rest, &pair->bytes);
}

bool pk_dump_take_counts(struct pk_text *rest, struct pk_dump_counts *counts, struct pk_error *err) {
    struct pk_text whole = *rest;
    return (take_pair(rest, &counts->columns[PK_DUMP_LIVE]) && pk_text_take(rest, "[") &&
            take_pair(rest, &counts->columns[PK_DUMP_ALLOCATED]) && pk_text_take(rest, "]")) ||
           pk_fail(err, PK_E_FORMAT, "expected 'OBJECTS: BYTES [OBJECTS: BYTES]', found '%.*s'", PK_QUOTE(whole));
}

bool pk_dump_parse_heading(struct pk_text line, struct pk_dump_counts *totals, struct pk_text *kind, uint64_t *period,
                           struct pk_error *err) {
    struct pk_text word;
    *period = 0;
    if (!line.at || !pk_text_take(&line, "heap profile:"))
        return pk_fail(err, PK_E_FORMAT, "expected 'heap profile:'");
    if (!pk_dump_take_counts(&line, totals, err))
        return false;
    if (!pk_text_take(&line, "@") || !pk_text_take_word(&line, &word) || !pk_text_split(&word, '/', kind) ||
        (word.length && (!pk_text_take_decimal(&word, period) || word.length)))
        return pk_fail(err, PK_E_FORMAT, "expected '@ KIND' or '@ KIND/PERIOD' after the totals");
    return true;
}

static uint64_t capped_sum(uint64_t a, uint64_t b) {
    return a + b < a ? UINT64_MAX : a + b;
}

void pk_dump_counts_add(struct pk_dump_counts *sum, const struct pk_dump_counts *counts) {
    for (int i = 0; i < PK_DUMP_COLUMNS; i++) {
        sum->columns[i].objects = capped_sum(sum->columns[i].objects, counts->columns[i].objects);
        sum->columns[i].bytes = capped_sum(sum->columns[i].bytes, counts->columns[i].bytes);
    }
}

bool pk_dump_counts_empty(const struct pk_dump_counts *counts) {
    static const struct pk_dump_counts empty;
    return memcmp(counts, &empty, sizeof empty) == 0;
}

bool pk_dump_declare(struct pk_run *run, struct pk_dump_measures *measures, struct pk_error *err) {
    static const char *const bytes[] = {"live", "bytes"}, *const objects[] = {"live-objects", "allocs"};
    enum pk_accuracy accuracy = measures->interval > 1 ? PK_SAMPLED : PK_EXACT;
    for (int i = PK_DUMP_COLUMNS; i--;)
        if (measures->has[i] && (!pk_run_measure(run, bytes[i], PK_UNIT_BYTES, accuracy, &measures->bytes[i], err) ||
                                 !pk_run_measure(run, objects[i], PK_UNIT_COUNT, accuracy, &measures->objects[i], err)))
            return false;
    return true;
}

/* A share of one figure of a stack. */
struct share {
    uint64_t figure, part, all_parts;
};

static bool add_figure(struct pk_run *run, uint32_t sample, uint32_t measure, struct share share, double probability,
                       uint64_t observations, struct pk_error *err) {
    if (!share.part)
        return true;
    pk_weight weight = pk_weight_of_unsigned(share.figure == share.all_parts ? share.part : 0);
    if (probability < 1 || share.figure != share.all_parts)
        weight = pk_weight_of_real((double)share.figure / (double)share.all_parts * (double)share.part / probability);
    return pk_run_add(run, sample, measure, weight,
                      observations ? pk_noise_of_blocks(observations, probability, weight) : PK_NO_NOISE, err);
}

bool pk_dump_add_share(struct pk_run *run, const struct pk_dump_measures *measures, uint32_t sample,
                       const struct pk_dump_counts *counts, const struct pk_dump_counts *part,
                       const struct pk_dump_counts *all_parts, struct pk_error *err) {
    for (int i = 0; i < PK_DUMP_COLUMNS; i++) {
        struct pk_dump_pair whole = counts->columns[i], own = part->columns[i], all = all_parts->columns[i];
        double size = whole.objects ? (double)whole.bytes / (double)whole.objects : 0;
        double probability = pk_sampling_probability(size, (double)measures->interval);
        uint64_t observations = measures->interval > 1 ? own.objects : 0;
        struct share objects = {whole.objects, own.objects, all.objects}, bytes = {whole.bytes, own.bytes, all.bytes};
        if (measures->has[i] &&
            (!add_figure(run, sample, measures->objects[i], objects, probability, observations, err) ||
             !add_figure(run, sample, measures->bytes[i], bytes, probability, observations, err)))
            return false;
    }
    return true;
}

bool pk_dump_add(struct pk_run *run, const struct pk_dump_measures *measures, uint32_t sample,
                 const struct pk_dump_counts *counts, struct pk_error *err) {
    return pk_dump_add_share(run, measures, sample, counts, counts, counts, err);
}

bool pk_dump_check_totals(struct pk_run *run, const struct pk_dump_counts *totals, const struct pk_dump_counts *sum,
                          struct pk_error *err) {
    for (int i = 0; i < PK_DUMP_COLUMNS; i++)
        if (sum->columns[i].bytes < totals->columns[i].bytes)
            return pk_run_add_note(run, &stacks_missing,
                                   PK_NOTE_VALUES(PK_INT(sum->columns[i].bytes), PK_INT(totals->columns[i].bytes)),
                                   err);
    return true;
}
