/* jemalloc's heap_v2 dumps. Each "@ ADDRESSES" is followed by a row "t*: N: B [N: B]" for all threads and a row "t7:"
 * for each. The rows before the first stack sum up the process and name its threads. */
#include "base/containers/map.h"
#include "ingest/kit/heap_text.h"
#include "ingest/kit/lines.h"
#include "ingest/kit/mapped_stacks.h"
#include "ingest/kit/names.h"

struct thread_row {
    pk_labels_id labels;
    struct pk_dump_counts counts;
};

struct record {
    struct pk_dump_counts counts, thread_sum;
    size_t first_row, row_count;
    bool has_counts;
};

struct reader {
    const struct pk_import *import;
    struct pk_dump_measures measures;
    struct pk_mapped_stacks stacks;
    PK_VEC(struct record) records; /* by stack */
    PK_VEC(struct thread_row) rows;
    struct pk_map thread_labels;
};

static bool sniff(struct pk_text head) {
    struct pk_text line = pk_lines_take(&head);
    uint64_t interval;
    return pk_text_take(&line, "heap_v2/") && pk_text_take_decimal(&line, &interval) && !line.length;
}

static bool label_thread(struct reader *reader, uint64_t thread, struct pk_text name, pk_labels_id *labels,
                         struct pk_error *err) {
    return (*labels = pk_map_get(&reader->thread_labels, thread)) ||
           (pk_name_numbered_owner(reader->import->run, labels, PK_LABEL_THREAD, name, "t", thread, err) &&
            pk_map_set(&reader->thread_labels, thread, *labels, err));
}

static bool read_row(struct reader *reader, struct pk_text line, struct pk_error *err) {
    struct pk_text rest = line;
    struct thread_row row;
    uint64_t thread = 0;
    bool is_sum = pk_text_take(&rest, "t*:");
    if (!is_sum && !(pk_text_take(&rest, "t") && pk_text_take_decimal(&rest, &thread) && pk_text_take(&rest, ":")))
        return pk_fail(err, PK_E_FORMAT, "expected a stack or a thread's figures, found '%.*s'", PK_QUOTE(line));
    if (!pk_dump_take_counts(&rest, &row.counts, err) ||
        (!is_sum && !label_thread(reader, thread, pk_text_trim(rest), &row.labels, err)))
        return false;
    /* The brackets hold zeros unless prof_accum is on. */
    reader->measures.has[PK_DUMP_ALLOCATED] |= row.counts.columns[PK_DUMP_ALLOCATED].objects > 0;
    if (!reader->records.count)
        return true;
    struct record *record = &reader->records.items[reader->records.count - 1];
    if (is_sum) {
        record->has_counts = true;
        pk_dump_counts_add(&record->counts, &row.counts);
        return true;
    }
    if (reader->rows.count >= PK_MAX_SAMPLES)
        return pk_fail(err, PK_E_LIMIT, "there are more than %u rows", PK_MAX_SAMPLES);
    record->row_count++;
    pk_dump_counts_add(&record->thread_sum, &row.counts);
    return pk_vec_push(&reader->rows, row, err);
}

static bool read_records(struct reader *reader, struct pk_error *err) {
    struct pk_text line;
    if (!pk_lines_next(reader->import->input, &line, err))
        return false;
    if (!line.at || !pk_text_take(&line, "heap_v2/") || !pk_text_take_decimal(&line, &reader->measures.interval))
        return pk_fail(err, PK_E_FORMAT, "expected 'heap_v2/INTERVAL'");
    for (;;) {
        if (!pk_lines_next(reader->import->input, &line, err))
            return false;
        bool is_end = !line.at || pk_mapped_is_heading(line);
        if (!is_end && !pk_text_take(&line, "@")) {
            if (!read_row(reader, line, err))
                return false;
            continue;
        }
        if (reader->records.count && !reader->records.items[reader->records.count - 1].has_counts)
            return pk_fail(err, PK_E_FORMAT, "the last stack has no 't*:' row, so the file may be truncated");
        if (is_end)
            return true;
        if (!pk_mapped_parse_stack(&reader->stacks, line, err) ||
            !pk_vec_push(&reader->records, ((struct record){.first_row = reader->rows.count}), err))
            return false;
    }
}

static bool threads_cover(const struct record *record) {
    for (int i = 0; i < PK_DUMP_COLUMNS; i++) {
        struct pk_dump_pair all = record->counts.columns[i], threads = record->thread_sum.columns[i];
        if ((all.objects && !threads.objects) || (all.bytes && !threads.bytes))
            return false;
    }
    return true;
}

/* Scaling is not linear, so the stack's own row is scaled, as jeprof does, and then divided among its threads. */
static bool add_record(struct reader *reader, const struct record *record, pk_stack_id stack, struct pk_error *err) {
    struct pk_run *run = reader->import->run;
    uint32_t sample;
    if (!threads_cover(record))
        return pk_run_sample(run, stack, 0, &sample, err) &&
               pk_dump_add(run, &reader->measures, sample, &record->counts, err);
    for (size_t i = 0; i < record->row_count; i++) {
        const struct thread_row *row = &reader->rows.items[record->first_row + i];
        if (!pk_run_sample(run, stack, row->labels, &sample, err) ||
            !pk_dump_add_share(run, &reader->measures, sample, &record->counts, &row->counts, &record->thread_sum, err))
            return false;
    }
    return true;
}

static bool add_samples(struct reader *reader, struct pk_error *err) {
    struct pk_run *run = reader->import->run;
    if (!pk_dump_declare(run, &reader->measures, err))
        return false;
    for (size_t i = 0; i < reader->records.count; i++) {
        pk_stack_id stack;
        if (!pk_mapped_resolve_allocation(&reader->stacks, run, i, &stack, err) ||
            !add_record(reader, &reader->records.items[i], stack, err))
            return false;
    }
    return pk_resolver_finish(reader->stacks.resolver, err);
}

static bool load(const struct pk_import *import, struct pk_error *err) {
    struct reader reader = {.import = import, .measures.has[PK_DUMP_LIVE] = true};
    bool ok = (read_records(&reader, err) || pk_wrap_line(import->input, err)) &&
              pk_mapped_read_maps(&reader.stacks, import, err) && add_samples(&reader, err);
    pk_mapped_stacks_fini(&reader.stacks);
    pk_vec_free(&reader.records);
    pk_vec_free(&reader.rows);
    pk_map_fini(&reader.thread_labels);
    return ok;
}

const struct pk_importer pk_importer_jemalloc = {
    .name = "jemalloc", .description = "jemalloc's heap_v2 dumps", .extensions = "heap", .sniff = sniff, .load = load};
