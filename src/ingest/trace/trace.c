#include "ingest/trace/trace.h"

#include "ingest/kit/names.h"
#include "ingest/kit/spans.h"
#include "ingest/v8/ticks.h"

static const struct pk_note_kind unclosed_note = {
    "trace.unclosed", PK_NOTE_CAUTION, "{count} event{s} did not end, and are counted to the end of the trace.",
    "wall"};
static const struct pk_note_kind unopened_note = {"trace.unopened", PK_NOTE_CAUTION,
                                                  "Left out: {count} end{s} of events that had not begun.", "wall"};
static const struct pk_note_kind clipped_note = {
    "trace.clipped", PK_NOTE_CAUTION, "{count} event{s} outlasted the enclosing event, and are cut at its end.",
    "wall"};
static const struct pk_note_kind async_note = {
    "trace.async", PK_NOTE_HINT, "Left out: {count} asynchronous event{s}, which form no stacks.", "wall"};
static const struct pk_note_kind both_note = {
    "trace.both", PK_NOTE_HINT,
    "These are the trace's duration events. Its JavaScript samples are in --by=cpu and --by=samples.", "wall"};
static const struct pk_note_kind twice_note = {
    "trace.twice", PK_NOTE_CAUTION, "Left out: {count} CPU profile{s} of a thread and a time that another one covers.",
    NULL};

static const struct pk_note_kind lost_note = {
    "trace.lost-chunks", PK_NOTE_SERIOUS,
    "The trace lacks chunks of a CPU profile, so samples are missing, and some stacks start at [lost frames].", NULL};

static bool label_tracks(struct pk_trace *trace, struct pk_error *err) {
    struct pk_run *run = trace->run;
    bool ok = true;
    for (size_t i = 0; ok && i < trace->tracks.count; i++) {
        struct pk_trace_track *track = &trace->tracks.items[i];
        struct pk_text process = pk_strtab_text(&run->strings, pk_map_get(&trace->process_names, track->pid));
        /* Chrome names some processes by their whole command line. */
        const char *options = pk_text_find(process, " --");
        ok = pk_name_owner(run, &track->thread.labels, PK_LABEL_THREAD, pk_strtab_text(&run->strings, track->name),
                           pk_strtab_text(&run->strings, track->tid), err) &&
             pk_name_owner(run, &track->thread.labels, PK_LABEL_PROCESS,
                           options ? pk_text_between(process.at, options) : process,
                           pk_strtab_text(&run->strings, track->pid), err);
    }
    return ok;
}

static int compare_profiles(const void *left, const void *right) {
    const struct pk_trace_profile *a = left, *b = right;
    return a->track != b->track ? PK_ORDER(a->track, b->track) : PK_ORDER(a->v8.start_us, b->v8.start_us);
}

/* Two profilers may sample one thread at once. The one with more samples stays, and the other is emptied. */
static int64_t drop_repeats(struct pk_trace *trace) {
    struct pk_trace_profile *kept = NULL;
    int64_t dropped = 0;
    pk_vec_sort(&trace->profiles, compare_profiles);
    for (size_t i = 0; i < trace->profiles.count; i++) {
        struct pk_trace_profile *profile = &trace->profiles.items[i];
        if (!profile->v8.samples.count || !profile->has_head)
            continue;
        profile->until_us = profile->v8.start_us;
        for (size_t k = 0; k < profile->v8.deltas_ns.count; k++)
            profile->until_us += profile->v8.deltas_ns.items[k] * (PK_WEIGHT_ONE / 1000);
        if (kept && kept->track == profile->track && profile->v8.start_us < kept->until_us) {
            bool is_better = profile->v8.samples.count > kept->v8.samples.count;
            pk_v8_profile_clear(is_better ? &kept->v8 : &profile->v8);
            profile = is_better ? profile : kept;
            dropped++;
        }
        kept = profile;
    }
    return dropped;
}

static bool note_count(struct pk_run *run, const struct pk_note_kind *kind, int64_t count, struct pk_error *err) {
    return !count || pk_run_add_note(run, kind, PK_NOTE_VALUES(PK_INT(count)), err);
}

static bool add_profiles(struct pk_trace *trace, struct pk_v8_ticks *ticks, struct pk_error *err) {
    bool ok =
        note_count(trace->run, &twice_note, drop_repeats(trace), err) && pk_v8_functions_finish(&trace->functions, err);
    bool has_origin = trace->durations;
    for (size_t i = 0; i < trace->profiles.count; i++) {
        const struct pk_v8_profile *profile = &trace->profiles.items[i].v8;
        if (profile->samples.count && (!has_origin || profile->start_us < ticks->origin_us))
            ticks->origin_us = profile->start_us;
        has_origin |= profile->samples.count > 0;
    }
    for (size_t i = 0; ok && i < trace->profiles.count; i++) {
        struct pk_trace_profile *profile = &trace->profiles.items[i];
        profile->v8.labels = trace->tracks.items[profile->track].thread.labels;
        ok = !profile->v8.samples.count || pk_v8_ticks_add(ticks, &profile->v8, err);
    }
    return ok && (!ticks->lacks_nodes || pk_run_add_note(trace->run, &lost_note, NULL, err));
}

static bool add_durations(struct pk_trace *trace, struct pk_v8_ticks *ticks, struct pk_error *err) {
    struct pk_run *run = trace->run;
    struct pk_trace_nest nest = {run, .last_ns = trace->last_ns};
    bool ok = (!ticks->events || pk_run_add_note(run, &both_note, NULL, err)) &&
              (ticks->events || pk_events_open(run, (struct pk_events_options){0}, &ticks->events, err)) &&
              pk_time_to_ns(ticks->origin_us, 1000, &nest.origin_ns, err) &&
              pk_run_measure(run, "wall", PK_UNIT_NS, PK_UNKNOWN, &nest.measure, err);
    for (size_t i = 0; ok && i < trace->tracks.count; i++) {
        struct pk_trace_thread *thread = &trace->tracks.items[i].thread;
        for (size_t k = 0; trace->is_inside_out && k < thread->spans.count; k++)
            thread->spans.items[k].order = ~thread->spans.items[k].order;
        ok = pk_trace_pair(&nest, thread, err);
    }
    nest.events = ticks->events;
    nest.slice_ns = pk_span_slice_ns(nest.covered);
    for (size_t i = 0; ok && i < trace->tracks.count; i++)
        ok = pk_trace_weigh(&nest, &trace->tracks.items[i].thread, err);
    if (ok && nest.last_ns - nest.origin_ns > pk_run_profile(run)->duration_ns)
        pk_run_profile(run)->duration_ns = nest.last_ns - nest.origin_ns;
    return ok && note_count(run, &unclosed_note, nest.unclosed, err) &&
           note_count(run, &unopened_note, nest.unopened, err) && note_count(run, &clipped_note, nest.clipped, err) &&
           note_count(run, &async_note, trace->async_events, err);
}

bool pk_trace_finish(struct pk_trace *trace, struct pk_error *err) {
    struct pk_v8_ticks ticks = {&trace->functions, trace->first_ns * (PK_WEIGHT_ONE / 1000),
                                .without_wall = trace->durations, .may_lack_nodes = true};
    bool ok = label_tracks(trace, err) && add_profiles(trace, &ticks, err) &&
              (!trace->durations || add_durations(trace, &ticks, err)) &&
              (ticks.events || pk_fail(err, PK_E_FORMAT, "the trace has no duration events and no CPU profile")) &&
              pk_events_finish(ticks.events, err);
    pk_events_close(ticks.events);
    return ok;
}

void pk_trace_fini(struct pk_trace *trace) {
    for (size_t i = 0; i < trace->tracks.count; i++) {
        pk_vec_free(&trace->tracks.items[i].thread.spans);
        pk_vec_free(&trace->tracks.items[i].thread.edges);
    }
    for (size_t i = 0; i < trace->profiles.count; i++)
        pk_v8_profile_fini(&trace->profiles.items[i].v8);
    pk_vec_free(&trace->tracks);
    pk_vec_free(&trace->profiles);
    pk_map_fini(&trace->process_names);
    pk_v8_functions_fini(&trace->functions);
}
