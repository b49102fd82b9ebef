#include "report/time/window.h"

#include "model/events/heap.h"

#include <inttypes.h>
#include <stdio.h>

static struct pk_time_axis axis_of_series(const struct pk_run *run) {
    const struct pk_profile *profiles = run->profiles.items;
    bool is_dated = profiles[0].start_ns > 0;
    for (size_t i = 1; is_dated && i < run->profiles.count; i++)
        is_dated = profiles[i].start_ns > profiles[i - 1].start_ns &&
                   profiles[i].start_ns - profiles[0].start_ns <= PK_LATEST_TIME;
    struct pk_time_axis axis = {.unit = is_dated ? PK_UNIT_NS : PK_TIME_DUMPS, .is_series = true};
    axis.end = pk_dump_time(&axis, run, pk_run_profile_index(run)) + 1;
    return axis;
}

struct pk_time_axis pk_time_axis_of(const struct pk_run *run) {
    struct pk_clock clock;
    if (run->kind == PK_RUN_SERIES && (run->profiles.count > 1 || !pk_clock_read(run, 0, &clock)))
        return axis_of_series(run);
    struct pk_time_axis axis = {0};
    for (uint32_t i = 0; i < run->profiles.count; i++) {
        if (!pk_clock_read(run, i, &clock))
            continue;
        if (axis.unit && strcmp(axis.unit, clock.unit) != 0)
            return (struct pk_time_axis){0};
        axis.unit = clock.unit;
        axis.end = clock.end > axis.end ? clock.end : axis.end;
        axis.has_heap |= clock.has_heap;
        axis.tick_measures |= clock.tick_measures;
        axis.resolution = clock.resolution > axis.resolution ? clock.resolution : axis.resolution;
    }
    return axis;
}

int64_t pk_dump_time(const struct pk_time_axis *axis, const struct pk_run *run, uint32_t profile) {
    if (strcmp(axis->unit, PK_TIME_DUMPS) == 0)
        return (int64_t)profile + 1;
    return run->profiles.items[profile].start_ns - run->profiles.items[0].start_ns;
}

struct pk_amount pk_format_time(int64_t time, const char *unit) {
    struct pk_amount amount = pk_format_amount(pk_weight_of(time), unit), worded;
    if (strcmp(unit, PK_UNIT_NS) == 0)
        return amount;
    if (strcmp(unit, PK_TIME_DUMPS) == 0)
        snprintf(worded.text, sizeof worded.text, "dump %" PRId64, time);
    else
        snprintf(worded.text, sizeof worded.text, "%.30s %.16s", amount.text,
                 strcmp(unit, PK_UNIT_BYTES) == 0 ? "of heap traffic" : unit);
    return worded;
}

bool pk_measure_has_time(const struct pk_run *run, uint32_t measure) {
    struct pk_time_axis axis = pk_time_axis_of(run);
    const struct pk_measure *column = &run->measures.items[measure];
    bool is_heap = pk_heap_measure_named(pk_run_text(run, column->name));
    const struct pk_measure_type *type = pk_measure_type(pk_run_text(run, column->name));
    if (type->form == PK_FORM_FINAL)
        return false;
    /* A recording that is too short for any tick of a measure still has time. */
    bool is_of_ticks = axis.tick_measures >> measure & 1 || type->moment || pk_measure_is_empty(column);
    for (uint32_t i = 0; !axis.is_series && i < run->profiles.count; i++) {
        struct pk_clock clock;
        if (pk_profile_has(run, i, measure) &&
            !(pk_clock_read(run, i, &clock) && (is_of_ticks || (is_heap && clock.has_heap))))
            return false;
    }
    return axis.unit != NULL;
}

void pk_blame_timeless(const struct pk_run *run, const char *measure, struct pk_error *err) {
    if (measure && pk_measure_type(measure)->form == PK_FORM_FINAL && !pk_measure_type(measure)->derived_from) {
        pk_error_set(err, PK_E_USAGE, "'%s' is found at the exit. For another time, use --by=live", measure);
        return;
    }
    pk_error_set(err, PK_E_USAGE, "'%s' has no time information", pk_run_text(run, run->name));
    if (measure && pk_time_axis_of(run).unit)
        pk_error_append(err, " for all of '%s'", measure);
    pk_error_append(err,
                    ". Record a run that has with `profkit record -- COMMAND`, or import heap dumps of one process "
                    "with `profkit import --name=RUN --as=series FILE...`");
}

/* In a series, a plain number is that of a dump. */
static bool parse_time(const struct pk_run *run, const struct pk_time_axis *axis, const char *option, const char *text,
                       int64_t *time, struct pk_error *err) {
    struct pk_text digits = pk_text_of(text);
    uint64_t number;
    bool is_numbered = strcmp(axis->unit, PK_TIME_DUMPS) == 0;
    if (axis->is_series && pk_text_take_decimal(&digits, &number) && !digits.length && (number || is_numbered)) {
        if (number < 1 || number > run->profiles.count)
            return pk_fail(err, PK_E_USAGE, "--%s=%s: the dumps are numbered from 1 to %zu", option, text,
                           run->profiles.count);
        *time = pk_dump_time(axis, run, (uint32_t)number - 1);
        return true;
    }
    if (is_numbered)
        return pk_fail(err, PK_E_USAGE, "--%s=%s: these dumps carry no times, so give a number from 1 to %zu", option,
                       text, run->profiles.count);
    pk_weight amount;
    if (!pk_parse_amount(text, axis->unit, &amount, err)) {
        if (strcmp(axis->unit, PK_UNIT_NS) != 0)
            pk_error_append(err, " (this run's clock counts %s)", axis->unit);
        return pk_wrap(err, "--%s", option);
    }
    *time = pk_weight_round(amount) < PK_END_OF_TIME ? pk_weight_round(amount) : PK_END_OF_TIME;
    return true;
}

bool pk_window_parse(const struct pk_run *run, const struct pk_query *query, struct pk_window *out,
                     struct pk_error *err) {
    *out = (struct pk_window){.axis = pk_time_axis_of(run), .to = PK_END_OF_TIME};
    if (!out->axis.unit)
        return pk_fail_timeless(run, NULL, err);
    out->at_peak = query->at && strcmp(query->at, "peak") == 0;
    out->has_at = query->at && !out->at_peak;
    out->has_from = query->from != NULL;
    out->has_to = query->to || out->has_at;
    if (out->has_at && query->to)
        return pk_fail(err, PK_E_USAGE, "--at=TIME and --to both say where to stop: give one of them");
    if ((query->from && !parse_time(run, &out->axis, "from", query->from, &out->from, err)) ||
        (query->to && !parse_time(run, &out->axis, "to", query->to, &out->to, err)) ||
        (out->has_at && strcmp(query->at, "end") != 0 && !parse_time(run, &out->axis, "at", query->at, &out->to, err)))
        return false;
    if ((query->from || query->to) && out->from >= out->to)
        return pk_fail(err, PK_E_USAGE, "the window is empty: --from must be before --%s", out->has_at ? "at" : "to");
    return true;
}
