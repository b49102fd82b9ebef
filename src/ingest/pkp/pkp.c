/* profkit's own recordings. */
#include "ingest/pkp/pkp.h"

#include <inttypes.h>

enum { RECORDS_PER_PROGRESS = 1 << 18 };

static bool sniff(struct pk_text head) {
    return pk_text_starts(head, PKP_MAGIC);
}

static bool declare_measures(struct pkp_import *pkp, struct pk_error *err) {
    static const char *const names[PKP_CLOCKS] = {"cpu", "wall", "ticks"};
    pkp->counted_clock = PKP_CLOCKS;
    for (enum pkp_clock clock = 0; clock < PKP_CLOCKS; clock++) {
        if (!pkp->has_clock[clock])
            continue;
        const char *unit = clock == PKP_CLOCK_TICKS ? PK_UNIT_COUNT : PK_UNIT_NS;
        if (!pk_run_measure(pkp->run, names[clock], unit, PK_SAMPLED, &pkp->clock_measures[clock], err))
            return false;
        if (pkp->counted_clock == PKP_CLOCKS)
            pkp->counted_clock = clock;
    }
    return pkp->counted_clock == PKP_CLOCKS ||
           pk_run_measure(pkp->run, "samples", PK_UNIT_COUNT, PK_SAMPLED, &pkp->samples_measure, err);
}

/* A binary heap of the streams that have records left, by the time of their next. */
struct turn {
    int64_t time_ns;
    struct pkp_stream *stream;
};

static inline void sift_down(struct turn *turns, size_t count, size_t at) {
    struct turn moving = turns[at];
    for (size_t child; (child = 2 * at + 1) < count; at = child) {
        child += child + 1 < count && turns[child + 1].time_ns < turns[child].time_ns;
        if (moving.time_ns <= turns[child].time_ns)
            break;
        turns[at] = turns[child];
    }
    turns[at] = moving;
}

static void stream_fini(struct pkp_stream *stream) {
    pkp_position_fini(&stream->position);
    pk_vec_free(&stream->definitions);
    pk_vec_free(&stream->levels);
}

static bool finish_stream(struct pkp_import *pkp, struct pkp_stream *stream, struct pk_error *err) {
    stream_fini(stream);
    if (stream->image == PKP_NO_IMAGE)
        return true;
    struct pkp_image *image = &pkp->images.items[stream->image];
    if (--image->open_streams || !pkp_image_has_ended(pkp, image))
        return true;
    for (const struct pkp_part *const *part = pkp_parts; *part; part++)
        if ((*part)->end_image && !(*part)->end_image(pkp, stream->image, stream->position.time_ns, err))
            return false;
    return pk_events_end_process(pkp->events, stream->position.time_ns, stream->image,
                                 image->replaced ? PK_END_EXEC : PK_END_EXIT, err);
}

/* Replays the stream's present record, if it has begun, and moves on. A stream takes memory only from then on. */
static bool take_turn(struct pkp_import *pkp, struct pkp_stream *stream, struct pk_error *err) {
    struct pkp_position *position = &stream->position;
    pkp_handler *handler = pkp_kinds[position->kind].replay;
    if (handler && !(handler(pkp, stream, err) && pkp_position_check(position, err)))
        return pk_wrap(err, "byte %" PRIu64, position->offset);
    return pkp_position_next(&pkp->reader, position, err) && (position->kind || finish_stream(pkp, stream, err));
}

static bool replay(struct pkp_import *pkp, const struct pk_progress *progress, struct pk_error *err) {
    size_t count = pkp->streams.count;
    struct turn *turns;
    if (!pk_array_new(turns, count, err))
        return false;
    for (size_t i = count; i-- > 0;) {
        turns[i] = (struct turn){pkp->streams.items[i].first_ns, &pkp->streams.items[i]};
        sift_down(turns, count, i);
    }
    bool ok = true;
    for (uint64_t records = 1; ok && count; records++) {
        const struct pkp_position *position = &turns[0].stream->position;
        ok = take_turn(pkp, turns[0].stream, err);
        if (records % RECORDS_PER_PROGRESS == 0 && progress->update)
            progress->update(progress->context, position->offset, pkp->reader.header.end);
        turns[0].time_ns = position->time_ns;
        if (!position->kind)
            turns[0] = turns[--count];
        sift_down(turns, count, 0);
    }
    free(turns);
    return ok;
}

static bool run_parts(struct pkp_import *pkp, bool finishing, struct pk_error *err) {
    for (const struct pkp_part *const *part = pkp_parts; *part; part++) {
        bool (*step)(struct pkp_import *, struct pk_error *) = finishing ? (*part)->finish : (*part)->begin;
        if (step && !step(pkp, err))
            return false;
    }
    return true;
}

static bool read_events(struct pkp_import *pkp, const struct pk_import *import, struct pk_error *err) {
    uint64_t interval = pkp->reader.header.heap_interval;
    struct pk_events_options options = {
        .heap = interval != 0, .accuracy = interval > 1 ? PK_SAMPLED : PK_EXACT, .temporaries = true};
    return declare_measures(pkp, err) &&
           (interval <= 1 || pk_run_set_property(pkp->run, "heap.interval", (int64_t)interval, err)) &&
           pk_events_open(pkp->run, options, &pkp->events, err) &&
           pk_resolver_open(pkp->run, PK_SYMBOL_SEARCH(import), &pkp->resolver, err) && run_parts(pkp, false, err) &&
           replay(pkp, &import->options->progress, err) && run_parts(pkp, true, err) && pkp_describe(pkp, err) &&
           pk_events_finish(pkp->events, err) && pk_resolver_finish(pkp->resolver, err);
}

static bool load(const struct pk_import *import, struct pk_error *err) {
    struct pkp_import pkp = {.run = import->run};
    bool ok = pkp_reader_open(&pkp.reader, import->input, err) && pkp_survey(&pkp, err);
    if (ok && !pkp.images.count && pkp.reader.cut)
        ok = pk_fail(err, PK_E_FORMAT, "the file is truncated before its first event");
    else if (ok && !pkp.images.count)
        ok = pk_fail(err, PK_E_FORMAT, "no process has recorded anything in this file");
    ok = ok && read_events(&pkp, import, err);

    for (const struct pkp_part *const *part = pkp_parts; *part; part++)
        if ((*part)->fini)
            (*part)->fini(&pkp);
    pk_resolver_close(pkp.resolver);
    pk_events_close(pkp.events);
    pk_allocator_frames_fini(&pkp.allocator);
    pk_map_fini(&pkp.label_sets);
    pk_map_fini(&pkp.modules);
    pk_map_fini(&pkp.thread_names);
    pk_map_fini(&pkp.thread_name_times);
    pk_map_fini(&pkp.failed_frees);
    for (size_t i = 0; i < pkp.streams.count; i++)
        stream_fini(&pkp.streams.items[i]);
    pk_vec_free(&pkp.streams);
    pk_vec_free(&pkp.images);
    pkp_reader_close(&pkp.reader);
    return ok;
}

const struct pk_importer pk_importer_pkp = {
    .name = "pkp", .description = "profkit's own recordings", .extensions = "pkp", .sniff = sniff, .load = load};
