/* perf.data, as `perf record` writes it to a file or to a pipe. */
#include "ingest/kit/importer.h"
#include "ingest/perf/tally.h"
#include "ingest/perf_data/format.h"
#include "ingest/perf_data/order.h"
#include "ingest/perf_data/stacks.h"
#include "ingest/perf_data/through_perf.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

static const struct pk_note_kind cut_short = {
    "perf.cut-short", PK_NOTE_SERIOUS,
    .wording = "The file is truncated, or `perf record` did not finish it. These are its {count} sample{s} up to byte "
               "{}, and binaries may have been taken without a check of their build ids."};

enum { MAX_CONTEXTS = 1 << 20, MOST_WAITING = 1 << 15, MOST_WAITING_ADDRESSES = 1 << 19 };

/* A sample that has been read, and waits for the kernel's names. */
struct tick {
    struct pk_perf_draft stack;
    uint64_t offset, period;
    int64_t time_ns;
    uint32_t attr;
    pk_labels_id labels;
};

struct reader {
    struct pk_perf_data_header header;
    struct pk_perf_records records;
    struct pk_perf_order order;
    struct pk_perf_machine machine;
    struct pk_perf_stacks stacks;
    struct pk_perf_tally tally;
    PK_VEC(struct pk_perf_event) events; /* like the header's `attrs` */
    PK_VEC(struct tick) waiting;
    struct pk_map labels, counter_ids;
    PK_VEC(uint64_t) counters; /* the last value of each */
    uint64_t samples, origin_ns;
    /* Since Linux 6.0 a recording ends with the count of its lost samples, which the first has counted too. */
    pk_weight lost_records, lost_samples;
};

/* Samples. */

static bool find_labels(struct reader *reader, const struct pk_perf_sample *sample, uint32_t attr, pk_labels_id *labels,
                        struct pk_error *err) {
    const struct pk_perf_machine *machine = &reader->machine;
    const uint32_t name_id = pk_map_get(&machine->thread_names, sample->tid);
    const uint32_t identity[] = {sample->pid, sample->tid, name_id, attr};
    struct pk_digest key = pk_digest_bytes(identity, sizeof identity);
    if ((*labels = pk_map_get_digest(&reader->labels, key)))
        return true;
    if (reader->labels.count == MAX_CONTEXTS)
        return pk_fail(err, PK_E_LIMIT, "more than %d threads, by event, which is the limit", MAX_CONTEXTS);
    char pid[16] = "", tid[16] = "";
    struct pk_text name = pk_strtab_text(&machine->names, name_id);
    if (sample->has_task) {
        snprintf(pid, sizeof pid, "%" PRId32, (int32_t)sample->pid);
        snprintf(tid, sizeof tid, "%" PRId32, (int32_t)sample->tid);
        name = name.length || sample->tid ? name : pk_text_of("swapper");
    }
    return pk_perf_tally_labels(&reader->tally, name, pk_text_of(pid), pk_text_of(tid),
                                pk_strtab_text(&reader->header.texts, reader->header.attrs.items[attr].name), labels,
                                err) &&
           pk_map_set_digest(&reader->labels, key, *labels, err);
}

static bool count(struct reader *reader, const struct pk_perf_sample *sample, struct tick tick, struct pk_error *err) {
    const struct pk_perf_attr *described = &reader->header.attrs.items[tick.attr];
    if (!reader->samples++) {
        reader->origin_ns = sample->time;
        if (described->kernel.sample_type & PERF_SAMPLE_TIME && !pk_perf_tally_keep_times(&reader->tally, err))
            return false;
    }
    struct pk_perf_event *event = &reader->events.items[tick.attr];
    uint64_t time_ns = sample->time > reader->origin_ns ? sample->time - reader->origin_ns : 0;
    if (time_ns > INT64_MAX)
        return pk_fail(err, PK_E_FORMAT, "a sample's time is impossible");
    tick.time_ns = (int64_t)time_ns;
    return (event->seen || pk_perf_tally_event(&reader->tally, pk_strtab_text(&reader->header.texts, described->name),
                                               true, event, err)) &&
           find_labels(reader, sample, tick.attr, &tick.labels, err) && pk_vec_push(&reader->waiting, tick, err);
}

static bool add_waiting(struct reader *reader, struct pk_error *err) {
    for (size_t i = 0; i < reader->waiting.count; i++) {
        const struct tick *tick = &reader->waiting.items[i];
        pk_stack_id stack;
        if (!pk_perf_stack_of(&reader->stacks, tick->stack, &stack, err) ||
            !pk_perf_tally_add(&reader->tally, reader->events.items[tick->attr], tick->time_ns, tick->period, stack,
                               tick->labels, err))
            return pk_wrap(err, "byte %" PRIu64, tick->offset);
    }
    reader->waiting.count = reader->stacks.kernel_addresses.count = 0;
    return true;
}

/* After `perf record -e '{a,b}:S'`, a sample stands for what each counter has gained since the one before. */
static bool count_gains(struct reader *reader, const struct pk_perf_sample *sample, struct tick tick,
                        struct pk_error *err) {
    for (size_t at = 0; at < sample->counters.length; at += sample->counter_bytes) {
        uint64_t value = pk_perf_word(sample->counters, at), id = pk_perf_word(sample->counters, at + sample->id_at);
        uint32_t attr = pk_map_get(&reader->header.attr_ids, id);
        if (!attr--)
            return pk_fail(err, PK_E_FORMAT, "a counter belongs to none of the file's events");
        const uint64_t identity[] = {id, reader->header.attrs.items[attr].kernel.inherit ? sample->tid : 0};
        struct pk_digest key = pk_digest_bytes(identity, sizeof identity);
        uint32_t counter = pk_map_get_digest(&reader->counter_ids, key);
        if (!counter &&
            !(pk_vec_push(&reader->counters, 0, err) &&
              pk_map_set_digest(&reader->counter_ids, key, counter = (uint32_t)reader->counters.count, err)))
            return false;
        uint64_t *last = &reader->counters.items[counter - 1];
        tick.attr = attr;
        tick.period = value >= *last ? value - *last : value;
        *last = value;
        if (tick.period && !count(reader, sample, tick, err))
            return false;
    }
    return true;
}

static bool take_sample(struct reader *reader, const struct pk_perf_record *record, struct pk_error *err) {
    struct pk_perf_sample sample;
    if (!pk_perf_sample_read(&reader->header, record, &sample, err))
        return false;
    struct tick tick = {.offset = record->offset, .period = sample.period, .attr = sample.attr};
    return pk_perf_stack_draft(&reader->stacks, &sample, &tick.stack, err) &&
           (sample.counters.length ? count_gains(reader, &sample, tick, err) : count(reader, &sample, tick, err));
}

/* Records. */

static bool deliver(void *context, const struct pk_perf_record *record, struct pk_error *err) {
    struct reader *reader = context;
    if ((reader->waiting.count >= MOST_WAITING || reader->stacks.kernel_addresses.count >= MOST_WAITING_ADDRESSES) &&
        !add_waiting(reader, err))
        return false;
    return (record->type == PERF_RECORD_SAMPLE ? take_sample(reader, record, err)
                                               : pk_perf_machine_follow(&reader->machine, record, err)) ||
           pk_wrap(err, "byte %" PRIu64, record->offset);
}

static bool learn(struct reader *reader, const struct pk_perf_record *record, struct pk_error *err) {
    struct pk_cursor fields = pk_cursor_over(record->fields, 0);
    return (pk_perf_data_learn(&reader->header, record->type, record->flags, &fields, err) &&
            (pk_cursor_ok(&fields) || pk_fail(err, PK_E_FORMAT, "a record stops short of its fields"))) ||
           pk_wrap(err, "byte %" PRIu64, record->offset);
}

static bool take_record(struct reader *reader, const struct pk_perf_record *record, struct pk_error *err) {
    enum { DROPPED_BY_A_FILTER = 1 << 15 };
    struct pk_cursor fields = pk_cursor_over(record->fields, 0);
    switch (record->type) {
    case PERF_RECORD_SAMPLE:
    case PERF_RECORD_MMAP:
    case PERF_RECORD_MMAP2:
    case PERF_RECORD_COMM:
    case PERF_RECORD_FORK:
        return pk_perf_order_add(&reader->order, record, pk_perf_record_time(&reader->header, record), err);
    case PERF_OWN_FINISHED_ROUND:
        return pk_perf_order_end_round(&reader->order, err);
    case PERF_RECORD_LOST:
        pk_cursor_u64(&fields);
        reader->lost_records += pk_weight_of_unsigned((uint32_t)pk_cursor_u64(&fields));
        return true;
    case PERF_RECORD_LOST_SAMPLES:
        if (!(record->flags & DROPPED_BY_A_FILTER))
            reader->lost_samples += pk_weight_of_unsigned((uint32_t)pk_cursor_u64(&fields));
        return true;
    case PERF_OWN_BUILD_ID:
        return learn(reader, record, err);
    case PERF_OWN_ATTR:
        return pk_fail(err, PK_E_FORMAT, "byte %" PRIu64 ": a second recording begins", record->offset);
    default:
        return true;
    }
}

/* Leaves the first of the kernel's records in `record`. */
static bool read_start(struct reader *reader, int fd, struct pk_perf_record *record, struct pk_error *err) {
    if (!pk_perf_data_read_header(&reader->header, fd, err))
        return false;
    reader->records.fd = fd;
    reader->records.offset = reader->header.records_start;
    reader->records.end = reader->header.records_end;
    *record = (struct pk_perf_record){0};
    if (!reader->header.is_piped && !reader->header.attrs.count)
        return pk_perf_data_settle(&reader->header, err);
    do {
        if (!pk_perf_next_record(&reader->records, record, err) || !learn(reader, record, err))
            return false;
    } while (record->type >= PERF_OWN_RECORDS);
    return pk_perf_data_settle(&reader->header, err);
}

static bool finish(struct reader *reader, struct pk_error *err) {
    struct pk_run *run = reader->tally.run;
    struct pk_perf_data_header *header = &reader->header;
    bool is_cut = header->is_cut || reader->records.is_cut;
    if (!reader->samples)
        return is_cut ? pk_fail(err, PK_E_FORMAT,
                                "the file is truncated: it stops at byte %" PRIu64 ", before its first sample",
                                reader->records.end)
                      : pk_fail(err, PK_E_FORMAT, "it holds no samples");
    pk_weight lost = reader->lost_records > reader->lost_samples ? reader->lost_records : reader->lost_samples;
    return (!is_cut || pk_run_add_note(run, &cut_short,
                                       PK_NOTE_VALUES(PK_INT(reader->samples), PK_INT(reader->records.offset)), err)) &&
           pk_run_string(run, pk_out_text(&header->command), &pk_run_profile(run)->command, err) &&
           pk_perf_tally_finish(&reader->tally, lost, err) && pk_perf_stacks_finish(&reader->stacks, err);
}

static bool decode(struct reader *reader, const struct pk_import *import, struct pk_perf_record *record,
                   struct pk_error *err) {
    reader->order = (struct pk_perf_order){.deliver = deliver, .context = reader};
    reader->machine.header = &reader->header;
    reader->stacks.run = import->run;
    reader->stacks.machine = &reader->machine;
    for (size_t i = 0; i < reader->header.attrs.count; i++)
        reader->machine.unwinds |= reader->header.attrs.items[i].kernel.sample_type & PERF_SAMPLE_STACK_USER;
    bool ok = pk_resolver_open(import->run, PK_SYMBOL_SEARCH(import), &reader->machine.resolver, err) &&
              pk_perf_tally_open(&reader->tally, import->run, err) &&
              pk_vec_extend(&reader->events, reader->header.attrs.count, err);
    while (ok && record->type)
        ok = take_record(reader, record, err) && pk_perf_next_record(&reader->records, record, err);
    for (int round = 0; ok && round < 2; round++)
        ok = pk_perf_order_end_round(&reader->order, err);
    return ok && add_waiting(reader, err) && finish(reader, err);
}

/* perf prints what it can of a cut file, and succeeds. */
static bool check_whole(struct reader *reader, struct pk_perf_record *record, struct pk_error *err) {
    while (record->type)
        if (!pk_perf_next_record(&reader->records, record, err))
            return false;
    return !(reader->header.is_cut || reader->records.is_cut) ||
           pk_fail(err, PK_E_FORMAT, "the file is truncated: its records stop at byte %" PRIu64, reader->records.end);
}

static void close_reader(struct reader *reader) {
    pk_perf_tally_fini(&reader->tally);
    pk_perf_machine_fini(&reader->machine);
    pk_perf_order_fini(&reader->order);
    pk_perf_records_fini(&reader->records);
    pk_perf_data_header_fini(&reader->header);
    pk_vec_free(&reader->events);
    pk_vec_free(&reader->waiting);
    pk_vec_free(&reader->stacks.kernel_addresses);
    pk_map_fini(&reader->labels);
    pk_map_fini(&reader->counter_ids);
    pk_vec_free(&reader->counters);
    free(reader);
}

static bool load(const struct pk_import *import, struct pk_error *err) {
    struct reader *reader;
    if (!pk_array_new(reader, 1, err))
        return false;
    /* Part of the header comes last, so a file that cannot be sought in is copied first. */
    int fd = pk_input_plain_fd(import->input), copy = -1;
    bool ok = fd >= 0 || pk_input_copy(import->input, &copy, err);
    if (fd >= 0)
        reader->records.progress = import->options->progress;
    else
        fd = copy;
    struct pk_perf_record record;
    ok = ok && read_start(reader, fd, &record, err);
    if (ok && reader->header.undecodable)
        ok = check_whole(reader, &record, err) &&
             pk_perf_data_through_perf(import, fd, copy < 0 ? import->path : NULL, reader->header.undecodable, err);
    else if (ok)
        ok = decode(reader, import, &record, err);
    close_reader(reader);
    if (copy >= 0)
        close(copy);
    return ok;
}

const struct pk_importer pk_importer_perf_data = {.name = "perf-data",
                                                  .description = "perf.data, as `perf record` writes it",
                                                  .extensions = "perf data",
                                                  .sniff = pk_perf_data_sniff,
                                                  .load = load};
