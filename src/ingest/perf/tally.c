#include "ingest/perf/tally.h"

#include "ingest/kit/names.h"

static const struct pk_note_kind lost_records = {
    "perf.lost-records", PK_NOTE_SERIOUS,
    .wording = "perf lost {count} records. `perf record -m` sets a larger buffer."};
static const struct pk_note_kind many_events = {
    "perf.many-events", PK_NOTE_CAUTION,
    .wording = "These are the samples of {} events. --group=label:event tells them apart.", .concerns = "samples"};

bool pk_perf_tally_open(struct pk_perf_tally *tally, struct pk_run *run, struct pk_error *err) {
    *tally = (struct pk_perf_tally){.run = run};
    return pk_run_measure(run, "samples", PK_UNIT_COUNT, PK_SAMPLED, &tally->samples, err);
}

bool pk_perf_tally_keep_times(struct pk_perf_tally *tally, struct pk_error *err) {
    return pk_events_open(tally->run, (struct pk_events_options){0}, &tally->ticks, err);
}

static bool consists_of(struct pk_text text, const char *letters) {
    for (size_t i = 0; i < text.length; i++)
        if (!text.at[i] || !strchr(letters, text.at[i]))
            return false;
    return true;
}

/* Splits "cycles:ppu" or "cycles/period=9/u" into "cycles" and the modifiers. */
static struct pk_text split_event(struct pk_text event, struct pk_text *modifiers) {
    static const char *const terms[] = {"/period=", "/freq=", "/call-graph=", "/max-stack="};
    const char *end = event.at + event.length, *slash = memchr(event.at, '/', event.length);
    const char *cut = memrchr(event.at, slash ? '/' : ':', event.length);
    *modifiers = pk_text_between(end, end);
    if (!cut || cut == event.at || !consists_of(pk_text_between(cut + 1, end), "ukhIGHpPSDWeb"))
        return event;
    *modifiers = pk_text_between(cut + 1, end);
    for (size_t i = 0; slash && slash > event.at && i < PK_COUNT(terms); i++)
        if (pk_text_starts(pk_text_between(slash, end), terms[i]))
            return pk_text_between(event.at, slash);
    return pk_text_between(event.at, slash ? cut + 1 : cut);
}

/* A hybrid CPU has one event under the name of each kind of core: "cpu_atom/cycles/u", or "cpu_core/cycles:u/". */
static bool take_core_kind(struct pk_text *base, struct pk_text *modifiers) {
    if (!pk_text_ends(*base, "/") ||
        !(pk_text_take(base, "cpu_core/") || pk_text_take(base, "cpu_atom/") || pk_text_take(base, "cpu_lowpower/")) ||
        !base->length)
        return false;
    struct pk_text rest = {base->at, base->length - 1}, inner;
    const char *terms = pk_text_find(rest, ",period=") ? pk_text_find(rest, ",period=") : pk_text_find(rest, ",freq=");
    *base = split_event(terms ? pk_text_between(rest.at, terms) : rest, &inner);
    *modifiers = inner.length ? inner : *modifiers;
    return true;
}

static bool is_taken(const struct pk_perf_tally *tally, const char *name) {
    uint32_t measure;
    return pk_run_find_measure(tally->run, name, &measure) && pk_run_profile(tally->run)->measures >> measure & 1;
}

/* Of the modifiers, only those that say where it counts are kept: in user code, the kernel or the hypervisor. */
static bool name_event(struct pk_run *run, struct pk_text base, struct pk_text modifiers, pk_string_id *name,
                       struct pk_error *err) {
    struct pk_out text = {0};
    pk_out_bytes(&text, base.at, base.length);
    for (size_t i = 0; i < modifiers.length; i++)
        if (strchr("ukh", modifiers.at[i]))
            pk_out_printf(&text, "%s%c", text.bytes.count == base.length && !pk_text_ends(base, "/") ? ":" : "",
                          modifiers.at[i]);
    return pk_name_intern(run, &text, name, err);
}

/* A clock feeds `cpu`. Any other event's measure has its name, without the terms that only say how it was sampled. */
static bool define_event(struct pk_perf_tally *tally, struct pk_text spelled, bool has_period,
                         struct pk_perf_event *event, struct pk_error *err) {
    struct pk_run *run = tally->run;
    struct pk_text modifiers = {0};
    struct pk_text base = spelled.length ? split_event(spelled, &modifiers) : pk_text_of("period");
    bool is_hybrid = take_core_kind(&base, &modifiers);
    bool is_clock = pk_text_is(base, "cpu-clock") || pk_text_is(base, "task-clock");
    bool is_tracepoint = pk_text_find(base, ":");
    *event = (struct pk_perf_event){.seen = true, .weighed = has_period || is_tracepoint};
    tally->event_count++;
    if (!event->weighed)
        return true;
    pk_string_id name;
    if (!(is_clock ? pk_run_string(run, pk_text_of("cpu"), &name, err)
                   : name_event(run, base, modifiers, &name, err)) ||
        (!is_hybrid && is_taken(tally, pk_run_text(run, name)) && !pk_run_string(run, spelled, &name, err)))
        return false;
    const char *unit = is_clock ? PK_UNIT_NS : pk_measure_unit(pk_run_text(run, name));
    tally->event_count -= is_hybrid && is_taken(tally, pk_run_text(run, name));
    if (!name || (!is_hybrid && is_taken(tally, pk_run_text(run, name))))
        return pk_fail(err, PK_E_FORMAT, "the measure of the event '%.*s' has another's name", PK_QUOTE(base));
    return pk_run_measure(run, pk_run_text(run, name), unit ? unit : PK_UNIT_COUNT, PK_SAMPLED, &event->measure, err);
}

bool pk_perf_tally_event(struct pk_perf_tally *tally, struct pk_text name, bool has_period, struct pk_perf_event *event,
                         struct pk_error *err) {
    if (!define_event(tally, name, has_period, event, err))
        return false;
    if (!tally->first.seen)
        tally->first = *event;
    return true;
}

bool pk_perf_tally_labels(struct pk_perf_tally *tally, struct pk_text thread, struct pk_text pid, struct pk_text tid,
                          struct pk_text event, pk_labels_id *labels, struct pk_error *err) {
    *labels = 0;
    return pk_name_owner(tally->run, labels, PK_LABEL_THREAD, thread, tid, err) &&
           (!pid.length || pk_run_set_label(tally->run, labels, PK_LABEL_PROCESS, pid, err)) &&
           (!event.length || pk_run_set_label(tally->run, labels, "event", event, err));
}

bool pk_perf_tally_add(struct pk_perf_tally *tally, struct pk_perf_event event, int64_t time_ns, uint64_t period,
                       pk_stack_id stack, pk_labels_id labels, struct pk_error *err) {
    /* The noise is that of pk_noise_of_ticks, without its costly conversions. */
    const struct pk_tick ticks[] = {
        {tally->samples, PK_WEIGHT_ONE, {1, 1}},
        {event.measure, pk_weight_of_unsigned(period), {1, (double)period * (double)period}}};
    size_t count = event.weighed ? 2 : 1;
    if (tally->ticks)
        return pk_events_tick(tally->ticks, time_ns, stack, labels, ticks, count, err);
    uint32_t sample;
    bool ok = pk_run_sample(tally->run, stack, labels, &sample, err);
    for (size_t i = 0; ok && i < count; i++)
        ok = pk_run_add(tally->run, sample, ticks[i].measure, ticks[i].weight, ticks[i].noise, err);
    return ok;
}

bool pk_perf_tally_finish(struct pk_perf_tally *tally, pk_weight lost, struct pk_error *err) {
    struct pk_run *run = tally->run;
    if (tally->first.weighed && !run->default_measure && !is_taken(tally, "cpu"))
        run->default_measure = run->measures.items[tally->first.measure].name;
    return (!tally->ticks || pk_events_finish(tally->ticks, err)) &&
           (!lost || pk_run_add_note(run, &lost_records, PK_NOTE_VALUES(PK_INT(pk_weight_round(lost))), err)) &&
           (tally->event_count < 2 ||
            pk_run_add_note(run, &many_events, PK_NOTE_VALUES(PK_INT(tally->event_count)), err));
}

void pk_perf_tally_fini(struct pk_perf_tally *tally) {
    pk_events_close(tally->ticks);
}
