#include "ingest/jfr/weights.h"

#include "model/events/chunks.h"

/* In the order in which they are chosen as the default. */
enum measure { CPU, WALL, SAMPLES, BYTES, LOCK_WAIT, LIVE, NATIVE_BYTES, NATIVE_SAMPLES, PARKED };

static const struct {
    const char *name, *unit;
    enum pk_accuracy accuracy;
} measures[PK_JFR_MEASURES] = {
    [CPU] = {"cpu", PK_UNIT_NS, PK_SAMPLED},
    [WALL] = {"wall", PK_UNIT_NS, PK_SAMPLED},
    [SAMPLES] = {"samples", PK_UNIT_COUNT, PK_SAMPLED},
    [BYTES] = {"bytes", PK_UNIT_BYTES, PK_SAMPLED},
    [LOCK_WAIT] = {"lock-wait", PK_UNIT_NS, PK_UNKNOWN},
    [LIVE] = {"live", PK_UNIT_BYTES, PK_UNKNOWN},
    [NATIVE_BYTES] = {"native-bytes", PK_UNIT_BYTES, PK_UNKNOWN},
    [NATIVE_SAMPLES] = {"native-samples", PK_UNIT_COUNT, PK_SAMPLED},
    [PARKED] = {"parked", PK_UNIT_NS, PK_UNKNOWN},
};

/* What async-profiler takes an interval of 0 for. */
enum { DEFAULT_CPU_NS = 10000000, DEFAULT_WALL_NS = 50000000 };

static const struct pk_note_kind threshold_note = {
    "jfr.threshold", PK_NOTE_CAUTION,
    "Waits shorter than {} were not recorded. The setting locking-threshold lowers that.", "lock-wait"};
static const struct pk_note_kind truncated_note = {
    "jfr.stack-depth", PK_NOTE_CAUTION,
    "{count} of the {count} stacks lack their outer frames. -XX:FlightRecorderOptions:stackdepth=2048 keeps more.",
    NULL};
static const struct pk_note_kind loss_note = {"jfr.data-loss", PK_NOTE_SERIOUS,
                                              "The recorder lost {bytes} of events, which are missing here.", NULL};
static const struct pk_note_kind samples_lost_note = {"jfr.samples-lost", PK_NOTE_SERIOUS,
                                                      "The recorder lost {count} sample{s} of CPU time.", "cpu"};
static const struct pk_note_kind families_note = {
    "jfr.allocations", PK_NOTE_HINT,
    "The file records allocations twice. These are its ObjectAllocationSample events, without the TLAB events.",
    "bytes"};
static const struct pk_note_kind live_note = {
    "jfr.live", PK_NOTE_CAUTION, "These are the sizes of the sampled objects that survived. They are not scaled up.",
    "live"};
static const struct pk_note_kind native_note = {
    "jfr.native", PK_NOTE_HINT,
    "The JDK counts here only threads that run Java code. --by=native-samples has those in native methods, running or "
    "blocked.",
    "samples"};

static bool learn_setting(struct pk_jfr_scale *scale, const struct pk_jfr_record *event, struct pk_error *err) {
    const struct pk_jfr_types *types = scale->pools->types;
    enum pk_jfr_kind about = types->types.items[pk_map_get(&types->by_id, event->values[PK_JFR_ID])].kind;
    struct pk_text name = pk_jfr_text(scale->pools, event->values[PK_JFR_NAME]);
    bool is_threshold = about == PK_JFR_MONITOR && pk_text_is(name, "threshold"), is_event = pk_text_is(name, "event");
    uint64_t *interval = pk_text_is(name, "interval") ? &scale->interval_ns
                         : pk_text_is(name, "wall")   ? &scale->wall_ns
                                                      : NULL;
    struct pk_text value = pk_jfr_text(scale->pools, event->values[PK_JFR_TEXT]);
    if (is_threshold && !pk_text_starts(value, "0"))
        return pk_run_string(scale->run, value, &scale->threshold, err);
    if (is_event)
        scale->engine = pk_text_is(value, "wall") ? PK_JFR_ON_WALL
                        : pk_text_is(value, "cpu") || pk_text_is(value, "cpu-clock") || pk_text_ends(value, "timer")
                            ? PK_JFR_ON_CPU
                            : PK_JFR_ON_OTHER;
    if (interval && pk_text_take_decimal(&value, interval))
        scale->has_wall |= interval == &scale->wall_ns;
    return true;
}

bool pk_jfr_learn(struct pk_jfr_scale *scale, enum pk_jfr_kind kind, const struct pk_jfr_record *event,
                  struct pk_error *err) {
    if (kind == PK_JFR_SETTING)
        return learn_setting(scale, event, err);
    if (kind == PK_JFR_COMMAND)
        return pk_run_string(scale->run, pk_jfr_text(scale->pools, event->values[PK_JFR_TEXT]),
                             &pk_run_profile(scale->run)->command, err);
    *(kind == PK_JFR_DATA_LOSS ? &scale->lost_bytes : &scale->lost_samples) += (uint32_t)event->values[PK_JFR_AMOUNT];
    return true;
}

struct weights {
    enum measure measures[2];
    struct pk_tick ticks[2];
    size_t count;
};

static void put(struct weights *weights, enum measure measure, pk_weight weight, uint64_t observations) {
    weights->measures[weights->count] = measure;
    weights->ticks[weights->count++] = (struct pk_tick){
        .weight = weight,
        .noise = measures[measure].accuracy == PK_SAMPLED ? pk_noise_of_ticks(observations, weight) : PK_NO_NOISE};
}

static pk_weight time_of(const struct pk_jfr_scale *scale, uint64_t amount, uint32_t unit_ns) {
    return pk_weight_of_real((int64_t)amount > 0 ? (double)amount * (unit_ns ? unit_ns : scale->tick_ns) : 0);
}

static void put_wall(const struct pk_jfr_scale *scale, struct weights *weights, uint32_t samples) {
    uint64_t interval = scale->engine == PK_JFR_ON_WALL && !scale->wall_ns ? scale->interval_ns : scale->wall_ns;
    put(weights, WALL, time_of(scale, interval ? interval : DEFAULT_WALL_NS, 1) * samples, samples);
    if (scale->engine == PK_JFR_ON_WALL || !scale->has[PK_JFR_EXECUTION])
        put(weights, SAMPLES, pk_weight_of(samples), samples);
}

static void put_execution(const struct pk_jfr_scale *scale, struct weights *weights, const char *state) {
    bool is_async = scale->pools->types->is_async_profiler;
    if (is_async && (scale->engine == PK_JFR_ON_WALL || (scale->has_wall && strcmp(state, "STATE_DEFAULT") != 0))) {
        put_wall(scale, weights, 1);
        return;
    }
    if (is_async && scale->engine == PK_JFR_ON_CPU)
        put(weights, CPU, time_of(scale, scale->interval_ns ? scale->interval_ns : DEFAULT_CPU_NS, 1), 1);
    put(weights, SAMPLES, PK_WEIGHT_ONE, 1);
}

/* A thread also parks to sleep, and when its pool has no work. */
static bool is_lock(const char *class) {
    static const char *const locks[] = {"locks.ReentrantLock", "locks.ReentrantReadWriteLock", "locks.StampedLock",
                                        "Semaphore"};
    struct pk_text name = pk_text_of(class);
    for (size_t i = 0; i < PK_COUNT(locks); i++)
        if (pk_text_starts(name, "java.util.concurrent.") && pk_text_find(name, locks[i]))
            return true;
    return false;
}

/* `what` is the event's class, or its thread's state. */
static void find_weights(struct pk_jfr_scale *scale, const struct pk_jfr_type *type, const uint64_t *values,
                         const char *what, struct weights *weights) {
    switch (type->kind) {
    case PK_JFR_EXECUTION:
        put_execution(scale, weights, what);
        break;
    case PK_JFR_NATIVE_METHOD:
        put(weights, NATIVE_SAMPLES, PK_WEIGHT_ONE, 1);
        break;
    case PK_JFR_CPU_TIME:
        put(weights, CPU, time_of(scale, values[PK_JFR_PERIOD], type->period_ns), 1);
        if (!scale->has[PK_JFR_EXECUTION])
            put(weights, SAMPLES, PK_WEIGHT_ONE, 1);
        break;
    case PK_JFR_WALL_CLOCK:
        put_wall(scale, weights, (uint32_t)values[PK_JFR_AMOUNT]);
        break;
    case PK_JFR_ALLOCATION:
    case PK_JFR_NEW_TLAB:
    case PK_JFR_OUTSIDE_TLAB:
        if (type->kind != PK_JFR_ALLOCATION && scale->has[PK_JFR_ALLOCATION])
            scale->has_both_families = true;
        else
            put(weights, BYTES,
                pk_weight_of_unsigned(values[type->kind == PK_JFR_OUTSIDE_TLAB ? PK_JFR_SIZE : PK_JFR_AMOUNT]), 1);
        break;
    case PK_JFR_LIVE_OBJECT:
    case PK_JFR_MALLOC:
        put(weights, type->kind == PK_JFR_MALLOC ? NATIVE_BYTES : LIVE, pk_weight_of_unsigned(values[PK_JFR_SIZE]), 1);
        break;
    default:
        put(weights, type->kind == PK_JFR_MONITOR || is_lock(what) ? LOCK_WAIT : PARKED,
            time_of(scale, values[PK_JFR_SPAN], type->span_ns), 1);
    }
}

static bool find_labels(struct pk_jfr_scale *scale, pk_string_id thread, pk_string_id class, pk_labels_id *labels,
                        struct pk_error *err) {
    struct pk_run *run = scale->run;
    if ((*labels = pk_map_get(&scale->labels, pk_pair(thread, class))) || (!thread && !class))
        return true;
    return (!thread || pk_run_set_label(run, labels, PK_LABEL_THREAD, pk_strtab_text(&run->strings, thread), err)) &&
           (!class || pk_run_set_label(run, labels, "class", pk_strtab_text(&run->strings, class), err)) &&
           pk_map_set(&scale->labels, pk_pair(thread, class), *labels, err);
}

static bool declare(struct pk_jfr_scale *scale, struct weights *weights, struct pk_error *err) {
    for (size_t i = 0; i < weights->count; i++) {
        enum measure measure = weights->measures[i];
        uint32_t index = scale->measures[measure] - 1;
        if (!scale->measures[measure] && !pk_run_measure(scale->run, measures[measure].name, measures[measure].unit,
                                                         measures[measure].accuracy, &index, err))
            return false;
        scale->measures[measure] = (weights->ticks[i].measure = index) + 1;
    }
    return true;
}

bool pk_jfr_weigh(struct pk_jfr_scale *scale, const struct pk_jfr_type *type, const struct pk_jfr_record *event,
                  struct pk_error *err) {
    const uint64_t *values = event->values;
    bool has_state = type->kind == PK_JFR_EXECUTION;
    struct weights weights = {.count = 0};
    const struct pk_jfr_entry *stack;
    pk_string_id what = 0, thread;
    pk_labels_id labels;
    if ((has_state || values[PK_JFR_WHAT]) && !pk_jfr_name(scale->pools, has_state ? PK_JFR_STATE : PK_JFR_CLASS,
                                                           values[has_state ? PK_JFR_TYPE : PK_JFR_WHAT], &what, err))
        return false;
    find_weights(scale, type, values, pk_run_text(scale->run, what), &weights);
    if (!weights.count)
        return true;
    if (!declare(scale, &weights, err) || !pk_jfr_stack(scale->pools, values[PK_JFR_STACK], &stack, err) ||
        !pk_jfr_name(scale->pools, PK_JFR_THREAD, values[PK_JFR_WHO], &thread, err) ||
        !find_labels(scale, thread, has_state ? 0 : what, &labels, err))
        return false;
    scale->stacks++;
    scale->truncated += stack->is_truncated;
    uint32_t sample;
    if (weights.measures[0] == LIVE) /* a level, at the end */
        return pk_run_sample(scale->run, stack->id, labels, &sample, err) &&
               pk_run_add(scale->run, sample, weights.ticks[0].measure, weights.ticks[0].weight, PK_NO_NOISE, err);
    double time = scale->start_ns + (double)(int64_t)(values[PK_JFR_START] - scale->start_ticks) * scale->tick_ns;
    return pk_events_tick(scale->events,
                          time <= 0                       ? 0
                          : time < (double)PK_LATEST_TIME ? (int64_t)time
                                                          : PK_LATEST_TIME,
                          stack->id, labels, weights.ticks, weights.count, err);
}

bool pk_jfr_finish(struct pk_jfr_scale *scale, struct pk_error *err) {
    struct pk_run *run = scale->run;
    for (size_t i = 0; !run->default_measure && i < PK_JFR_MEASURES; i++)
        if (scale->measures[i])
            run->default_measure = run->measures.items[scale->measures[i] - 1].name;
    if (!pk_run_profile(run)->measures)
        return pk_fail(err, PK_E_FORMAT,
                       "it has no samples, allocations or waits. Record for longer, or with settings=profile");
    return (!scale->threshold || !scale->measures[LOCK_WAIT] ||
            pk_run_add_note(run, &threshold_note, PK_NOTE_VALUES(PK_STRING(pk_run_text(run, scale->threshold))),
                            err)) &&
           (!scale->truncated ||
            pk_run_add_note(run, &truncated_note, PK_NOTE_VALUES(PK_INT(scale->truncated), PK_INT(scale->stacks)),
                            err)) &&
           (!scale->lost_bytes || pk_run_add_note(run, &loss_note, PK_NOTE_VALUES(PK_INT(scale->lost_bytes)), err)) &&
           (!scale->lost_samples ||
            pk_run_add_note(run, &samples_lost_note, PK_NOTE_VALUES(PK_INT(scale->lost_samples)), err)) &&
           (!scale->has_both_families || pk_run_add_note(run, &families_note, NULL, err)) &&
           (!scale->measures[LIVE] || pk_run_add_note(run, &live_note, NULL, err)) &&
           (!scale->measures[NATIVE_SAMPLES] || !scale->measures[SAMPLES] ||
            pk_run_add_note(run, &native_note, NULL, err));
}
