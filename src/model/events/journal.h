/* The events that need no replay: ticks, and readings (counters and marks). Each kind has chunks of its own, so a query
 * of one never reads the others, nor the heap's. */
#ifndef PK_MODEL_EVENTS_JOURNAL_H
#define PK_MODEL_EVENTS_JOURNAL_H

#include "model/events/chunks.h"

struct pk_record {
    int64_t time;
    /* PK_CHUNK_TICKS and PK_CHUNK_LEVELS */
    pk_stack_id stack;
    pk_labels_id labels;
    uint32_t measure;
    pk_weight weight;
    struct pk_noise noise;
    /* PK_CHUNK_READINGS. A mark has no unit and no value. */
    pk_string_id name, unit;
    int64_t value;
};

/* How a tick ends. Most ticks of a measure end alike. */
struct pk_written_amount {
    pk_weight weight;
    struct pk_noise noise;
    uint32_t measure;
    size_t length;
    char bytes[48]; /* four numbers and a double at their longest */
};

/* Set `kind` and zero the rest. */
struct pk_journal_writer {
    enum pk_chunk_kind kind;
    struct pk_out plain;
    struct pk_codec codec;
    int64_t earliest, latest, previous; /* times in the chunk being filled */
    struct pk_written_amount amounts[4];
};

PK_MUST_USE bool pk_journal_add(struct pk_journal_writer *writer, struct pk_run *run, const struct pk_record *record,
                                struct pk_error *err);
PK_MUST_USE bool pk_journal_flush(struct pk_journal_writer *writer, struct pk_run *run, struct pk_error *err);
void pk_journal_writer_fini(struct pk_journal_writer *writer);

/* Set the fields up to `to` and zero the rest. Records come in the order in which they were added. */
struct pk_journal_reader {
    const struct pk_run *run;
    uint32_t profile;
    enum pk_chunk_kind kind;
    int64_t from, to; /* includes `from` and not `to` */
    struct pk_record record;
    bool at_end;
    size_t next_chunk;
    struct pk_cursor cur;
    struct pk_codec codec;
};

/* Sets `record` to the next in the window, or else `at_end`. */
PK_MUST_USE bool pk_journal_next(struct pk_journal_reader *reader, struct pk_error *err);
void pk_journal_reader_fini(struct pk_journal_reader *reader);

/* The first profile with records of this kind. False if there is none. */
bool pk_journal_first_profile(const struct pk_run *run, enum pk_chunk_kind kind, uint32_t *profile);

#endif
