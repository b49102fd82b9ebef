/* tcmalloc's text heap profiles: a heading, a line "N: B [N: B] @ ADDRESSES" for each stack, then the maps. */
#include "ingest/kit/heap_text.h"
#include "ingest/kit/lines.h"
#include "ingest/kit/mapped_stacks.h"

static const struct pk_note_kind only_growth = {
    "gperftools.only-growth", PK_NOTE_HINT,
    .wording = "These are the calls that made the heap grow, not all allocations."};

struct reader {
    const struct pk_import *import;
    struct pk_dump_measures measures;
    bool is_growth;
    struct pk_dump_counts totals, sum;
    struct pk_mapped_stacks stacks;
    PK_VEC(struct pk_dump_counts) counts; /* by stack */
};

static bool sniff(struct pk_text head) {
    struct pk_text rest = head;
    return pk_text_starts(pk_lines_take(&rest), "heap profile:") ||
           /* GetHeapSample puts a warning first when sampling is off. */
           (pk_text_starts(head, "%warn") && pk_text_find(head, "\nheap profile:"));
}

static bool read_heading(struct reader *reader, struct pk_error *err) {
    struct pk_text line, kind;
    uint64_t period;
    do {
        if (!pk_lines_next(reader->import->input, &line, err))
            return false;
    } while (line.at && pk_text_starts(line, "%warn"));
    if (!pk_dump_parse_heading(line, &reader->totals, &kind, &period, err))
        return false;

    /* Except in a dump of the heap profiler, the brackets only repeat the live figures. */
    struct pk_dump_pair live = reader->totals.columns[PK_DUMP_LIVE], all = reader->totals.columns[PK_DUMP_ALLOCATED];
    bool differs = all.bytes && (all.bytes != live.bytes || all.objects != live.objects);
    reader->is_growth = pk_text_starts(kind, "growth");
    reader->measures.has[PK_DUMP_LIVE] = !reader->is_growth;
    reader->measures.has[PK_DUMP_ALLOCATED] = reader->is_growth || differs || pk_text_is(kind, "heapprofile");
    if (pk_text_is(kind, "heap_v2") || pk_text_is(kind, "heapz_v2"))
        reader->measures.interval = period;
    else if (pk_text_is(kind, "heap"))
        reader->measures.interval = period / 2;
    else if (!reader->is_growth && !pk_text_is(kind, "heapprofile") && !pk_text_starts(kind, "fragmentation"))
        return pk_fail(err, PK_E_FORMAT, "'%.*s' is no known kind of heap profile", PK_QUOTE(kind));
    return true;
}

static bool read_records(struct reader *reader, struct pk_error *err) {
    for (struct pk_text line;;) {
        struct pk_dump_counts counts;
        if (!pk_lines_next(reader->import->input, &line, err))
            return false;
        if (!line.at || pk_mapped_is_heading(line))
            return true;
        if (*line.at == '#')
            continue;
        if (!pk_dump_take_counts(&line, &counts, err))
            return false;
        if (!pk_text_take(&line, "@"))
            return pk_fail(err, PK_E_FORMAT, "expected '@' and the addresses after the figures");
        pk_dump_counts_add(&reader->sum, &counts);
        if (reader->is_growth)
            counts.columns[PK_DUMP_ALLOCATED] = counts.columns[PK_DUMP_LIVE];
        if (!pk_mapped_parse_stack(&reader->stacks, line, err) || !pk_vec_push(&reader->counts, counts, err))
            return false;
    }
}

static bool add_samples(struct reader *reader, struct pk_error *err) {
    struct pk_run *run = reader->import->run;
    if (!pk_dump_declare(run, &reader->measures, err) || !pk_dump_check_totals(run, &reader->totals, &reader->sum, err))
        return false;
    if (reader->is_growth && !pk_run_add_note(run, &only_growth, NULL, err))
        return false;
    for (size_t i = 0; i < reader->counts.count; i++) {
        pk_stack_id stack;
        uint32_t sample;
        if (!pk_mapped_resolve_allocation(&reader->stacks, run, i, &stack, err) ||
            !pk_run_sample(run, stack, 0, &sample, err) ||
            !pk_dump_add(run, &reader->measures, sample, &reader->counts.items[i], err))
            return false;
    }
    return pk_resolver_finish(reader->stacks.resolver, err);
}

static bool load(const struct pk_import *import, struct pk_error *err) {
    struct reader reader = {.import = import};
    bool ok = ((read_heading(&reader, err) && read_records(&reader, err)) || pk_wrap_line(import->input, err)) &&
              pk_mapped_read_maps(&reader.stacks, import, err) && add_samples(&reader, err);
    pk_mapped_stacks_fini(&reader.stacks);
    pk_vec_free(&reader.counts);
    return ok;
}

const struct pk_importer pk_importer_gperftools_heap = {.name = "gperftools-heap",
                                                        .description = "tcmalloc's heap dumps and samples",
                                                        .extensions = "heap",
                                                        .sniff = sniff,
                                                        .load = load};
