/* The Firefox Profiler's processed format, which samply writes too, and Gecko's own. Native frames may be addresses
 * only. */
#include "ingest/firefox/gecko.h"
#include "ingest/kit/importer.h"
#include "ingest/kit/names.h"
#include "model/events/chunks.h"
#include "model/events/events.h"
#include "symbol/resolver.h"

#include <inttypes.h>

enum { SHARES_LIBRARIES = 41, NEWEST_VERSION = 70 };

static const struct pk_note_kind interval_note = {
    "firefox.interval", PK_NOTE_HINT,
    "Each sample counts as the interval, {ns}. There are none while the sampler fell behind, or, in a profile from "
    "perf, while a thread waits.",
    "wall"};

struct reader {
    struct pk_run *run;
    struct pk_firefox_file file;
    struct pk_resolver *resolver;
    struct pk_events *events;
    const struct pk_firefox_tables *tables; /* those that `stacks` was made from */
    PK_VEC(pk_stack_id) stacks;
    int64_t origin_ns, cpu_unit_ns;
    bool has_counts;
};

static int64_t cell(const struct reader *reader, enum pk_firefox_column column, int64_t row) {
    return pk_firefox_cell(reader->tables, column, row);
}

/* Empty for null. */
static struct pk_text string_at(const struct reader *reader, int64_t index) {
    bool has_own = reader->tables->columns[PK_FX_STRING].count > 0;
    int64_t id = pk_firefox_cell(has_own ? reader->tables : &reader->file.shared, PK_FX_STRING, index);
    return id > 0 ? pk_strtab_text(&reader->file.strings, (uint32_t)id) : pk_text_of("");
}

static struct pk_text text_of(const struct reader *reader, pk_string_id id) {
    return pk_strtab_text(&reader->run->strings, id);
}

/* A library's module has the id that is one more than its index. */
static bool add_modules(struct reader *reader, struct pk_error *err) {
    bool ok = true;
    for (size_t i = 0; ok && i < reader->file.libraries.count; i++) {
        struct pk_firefox_library library = reader->file.libraries.items[i];
        struct pk_module module = {text_of(reader, library.path), text_of(reader, library.build_id),
                                   .is_relative = true};
        pk_module_id id;
        ok = pk_resolver_add_module(reader->resolver, &module, &id, err);
    }
    return ok;
}

static bool push_frame(struct reader *reader, int64_t row, pk_stack_id *stack, struct pk_error *err) {
    int64_t function = cell(reader, PK_FX_FRAME_FUNCTION, row), address = cell(reader, PK_FX_FRAME_ADDRESS, row);
    int64_t library = cell(reader, PK_FX_FRAME_LIBRARY, row), line = cell(reader, PK_FX_FRAME_LINE, row);
    int64_t file = cell(reader, PK_FX_FUNCTION_FILE, function);
    if (cell(reader, PK_FX_FUNCTION_NAME, function) < 0)
        return pk_fail(err, PK_E_FORMAT, "a stack has a frame or a function that is not in its table");
    if (library == PK_FX_NULL && reader->file.version >= SHARES_LIBRARIES)
        library = cell(reader, PK_FX_RESOURCE_LIBRARY, cell(reader, PK_FX_FUNCTION_RESOURCE, function));
    if (file == PK_FX_NULL)
        file = pk_firefox_cell(&reader->file.shared, PK_FX_SOURCE_FILE, cell(reader, PK_FX_FUNCTION_SOURCE, function));
    line = line > 0 ? line : cell(reader, PK_FX_FUNCTION_LINE, function);
    struct pk_text name = string_at(reader, cell(reader, PK_FX_FUNCTION_NAME, function));
    bool has_library = (uint64_t)library < reader->file.libraries.count;
    bool is_js = cell(reader, PK_FX_FUNCTION_IS_JS, function) == 1;
    if (has_library && address >= 0 && pk_text_starts(name, "0x"))
        return pk_resolver_push(reader->resolver, (pk_module_id)library + 1, (uint64_t)address, stack, err);
    struct pk_frame frame = {.line = line > 0 && line <= UINT32_MAX ? (uint32_t)line : 0,
                             .inlined = cell(reader, PK_FX_FRAME_DEPTH, row) > 0,
                             .kind = is_js ? PK_FRAME_JIT : PK_FRAME_NATIVE,
                             .language = is_js ? PK_LANGUAGE_JAVASCRIPT : PK_LANGUAGE_NATIVE,
                             .module = has_library ? reader->file.libraries.items[library].path : 0};
    pk_frame_id id;
    return pk_run_string(reader->run, name, &frame.function, err) &&
           pk_run_string(reader->run, string_at(reader, file), &frame.file, err) &&
           pk_run_frame(reader->run, frame, &id, err) && pk_run_push(reader->run, stack, id, err);
}

static bool read_stacks(struct reader *reader, const struct pk_firefox_tables *tables, struct pk_error *err) {
    if (tables == reader->tables)
        return true;
    reader->tables = tables;
    reader->stacks.count = 0;
    size_t count = tables->columns[PK_FX_STACK_FRAME].count;
    bool has_offsets = tables->columns[PK_FX_STACK_OFFSET].count == count;
    if (!has_offsets && tables->columns[PK_FX_STACK_PREFIX].count != count)
        return pk_fail(err, PK_E_FORMAT, "the columns of \"stackTable\" differ in length");
    for (int64_t row = 0; row < (int64_t)count; row++) {
        int64_t link = cell(reader, has_offsets ? PK_FX_STACK_OFFSET : PK_FX_STACK_PREFIX, row);
        bool is_root = has_offsets ? !link : link < 0;
        uint64_t prefix = has_offsets ? (uint64_t)row - (uint64_t)link : (uint64_t)link;
        if (!is_root && prefix >= reader->stacks.count)
            return pk_fail(err, PK_E_FORMAT, "stack %" PRId64 " does not come after its prefix", row);
        pk_stack_id stack = is_root ? 0 : reader->stacks.items[prefix];
        if (!push_frame(reader, cell(reader, PK_FX_STACK_FRAME, row), &stack, err) ||
            !pk_vec_push(&reader->stacks, stack, err))
            return false;
    }
    return true;
}

/* What a thread's samples feed. A weight is in millionths of a sample, a byte or a millisecond. */
struct scale {
    struct pk_tick ticks[3];
    size_t count;
    bool is_counted, is_time, has_cpu;
};

static bool declare(struct pk_run *run, struct scale *scale, const char *name, enum pk_accuracy accuracy,
                    struct pk_error *err) {
    return pk_run_measure(run, name, pk_measure_unit(name), accuracy, &scale->ticks[scale->count++].measure, err);
}

static bool choose_scale(struct reader *reader, const struct pk_firefox_tables *thread, struct scale *scale,
                         struct pk_error *err) {
    struct pk_run *run = reader->run;
    struct pk_text type = text_of(reader, thread->weight_type);
    *scale = (struct scale){.is_counted = !type.length || pk_text_is(type, "samples"),
                            .is_time = pk_text_is(type, "tracing-ms")};
    for (size_t i = 0; reader->cpu_unit_ns && i < thread->columns[PK_FX_SAMPLE_CPU].count; i++)
        scale->has_cpu |= thread->columns[PK_FX_SAMPLE_CPU].items[i] > 0;
    if (!scale->is_counted && !scale->is_time && !pk_text_is(type, "bytes"))
        return pk_fail(err, PK_E_FORMAT, "there is no \"weightType\" '%.*s'", PK_QUOTE(type));
    reader->has_counts |= scale->is_counted;
    return (scale->is_counted
                ? declare(run, scale, "samples", PK_SAMPLED, err) && declare(run, scale, "wall", PK_SAMPLED, err)
                : declare(run, scale, scale->is_time ? "wall" : "bytes", PK_UNKNOWN, err)) &&
           (!scale->has_cpu || declare(run, scale, "cpu", PK_SAMPLED, err));
}

static void weigh(const struct reader *reader, const struct pk_firefox_tables *thread, int64_t row,
                  struct scale *scale) {
    int64_t millionths = pk_firefox_cell(thread, PK_FX_SAMPLE_WEIGHT, row),
            cpu = pk_firefox_cell(thread, PK_FX_SAMPLE_CPU, row);
    pk_weight weight =
        pk_weight_of(millionths == PK_FX_NULL ? PK_FX_ONE : millionths) / (scale->is_time ? 1 : PK_FX_ONE);
    pk_weight weights[3] = {weight, pk_weight_of_real(pk_weight_real(weight) * (double)reader->file.interval_ns)};
    if (scale->has_cpu)
        weights[scale->count - 1] = cpu > 0 ? pk_weight_of(cpu) / PK_FX_ONE * reader->cpu_unit_ns : 0;
    for (size_t i = 0; i < scale->count; i++) {
        scale->ticks[i].weight = weights[i];
        scale->ticks[i].noise = weights[i] && (i || scale->is_counted) ? pk_noise_of_ticks(1, weights[i]) : PK_NO_NOISE;
    }
}

static enum pk_firefox_column time_column(const struct pk_firefox_tables *thread) {
    return thread->columns[PK_FX_SAMPLE_TIME].count ? PK_FX_SAMPLE_TIME : PK_FX_SAMPLE_DELTA;
}

static bool add_thread(struct reader *reader, const struct pk_firefox_tables *thread, struct pk_error *err) {
    size_t count = thread->columns[PK_FX_SAMPLE_STACK].count;
    bool has_own = thread->columns[PK_FX_STACK_FRAME].count > 0;
    enum pk_firefox_column times = time_column(thread);
    struct scale scale;
    pk_labels_id labels = 0;
    if (thread->columns[times].count != count)
        return pk_fail(err, PK_E_FORMAT, "a thread has %zu samples but %zu times", count, thread->columns[times].count);
    bool ok = read_stacks(reader, has_own ? thread : &reader->file.shared, err) &&
              choose_scale(reader, thread, &scale, err) &&
              pk_name_owner(reader->run, &labels, PK_LABEL_THREAD, text_of(reader, thread->name),
                            text_of(reader, thread->tid), err) &&
              pk_name_owner(reader->run, &labels, PK_LABEL_PROCESS, text_of(reader, thread->process),
                            text_of(reader, thread->pid), err);
    __int128 time_ns = 0;
    for (size_t row = 0; ok && row < count; row++) {
        int64_t stack = thread->columns[PK_FX_SAMPLE_STACK].items[row], time = thread->columns[times].items[row];
        if (stack != PK_FX_NULL && (uint64_t)stack >= reader->stacks.count)
            return pk_fail(err, PK_E_FORMAT, "a sample has the stack %" PRId64 ", which is not in \"stackTable\"",
                           stack);
        time_ns = time == PK_FX_NULL ? time_ns : times == PK_FX_SAMPLE_TIME ? time : time_ns + time;
        __int128 since_ns = time_ns - reader->origin_ns;
        weigh(reader, thread, (int64_t)row, &scale);
        ok = pk_events_tick(reader->events,
                            since_ns < 0                ? 0
                            : since_ns < PK_LATEST_TIME ? (int64_t)since_ns
                                                        : PK_LATEST_TIME,
                            stack < 0 ? 0 : reader->stacks.items[stack], labels, scale.ticks, scale.count, err);
    }
    return ok;
}

static bool check_version(int64_t version, struct pk_error *err) {
    if (!version)
        return pk_fail(err, PK_E_FORMAT, "it has neither a \"preprocessedProfileVersion\" nor Gecko's tables");
    return version <= NEWEST_VERSION ||
           pk_fail(err, PK_E_FORMAT,
                   "it is in version %" PRId64 " of the Firefox Profiler's format. The newest known is %d", version,
                   NEWEST_VERSION);
}

static bool add_threads(struct reader *reader, struct pk_error *err) {
    const struct pk_firefox_file *file = &reader->file;
    struct pk_text unit = text_of(reader, file->cpu_unit);
    reader->cpu_unit_ns = pk_text_is(unit, "ns") ? 1 : pk_text_is(unit, "µs") ? 1000 : 0; /* else cycles, on Windows */
    reader->origin_ns = INT64_MAX;
    for (size_t i = 0; i < file->threads.count; i++) {
        int64_t first_ns = pk_firefox_cell(&file->threads.items[i], time_column(&file->threads.items[i]), 0);
        reader->origin_ns = first_ns != PK_FX_NULL && first_ns < reader->origin_ns ? first_ns : reader->origin_ns;
    }
    pk_weight start_ms = file->processes.items[0].start_ms,
              start_ns = start_ms * PK_FX_ONE + pk_weight_of(reader->origin_ns);
    pk_run_profile(reader->run)->start_ns =
        start_ms > 0 && start_ns > 0 && start_ns < PK_WEIGHT_MAX / 2 ? pk_weight_round(start_ns) : 0;
    bool ok = true;
    for (size_t i = 0; ok && i < file->threads.count; i++)
        ok = !file->threads.items[i].columns[PK_FX_SAMPLE_STACK].count ||
             add_thread(reader, &file->threads.items[i], err) || pk_wrap(err, "thread %zu", i + 1);
    return ok && (!reader->has_counts ||
                  pk_run_add_note(reader->run, &interval_note, PK_NOTE_VALUES(PK_INT(file->interval_ns)), err));
}

static bool load(const struct pk_import *import, struct pk_error *err) {
    struct reader reader = {import->run, .file.run = import->run};
    bool ok =
        pk_json_walk(&pk_firefox_format, import->input, &reader.file, err) &&
        (reader.file.is_raw ? pk_gecko_process(&reader.file, err) : check_version(reader.file.version, err)) &&
        pk_resolver_open(reader.run, PK_SYMBOL_SEARCH(import), &reader.resolver, err) && add_modules(&reader, err) &&
        pk_events_open(reader.run, (struct pk_events_options){0}, &reader.events, err) && add_threads(&reader, err) &&
        pk_events_finish(reader.events, err) && pk_resolver_finish(reader.resolver, err);
    pk_events_close(reader.events);
    pk_resolver_close(reader.resolver);
    pk_firefox_file_fini(&reader.file);
    pk_vec_free(&reader.stacks);
    return ok;
}

const struct pk_importer pk_importer_firefox = {.name = "firefox",
                                                .description = "the Firefox Profiler's, Gecko's and samply's",
                                                .json = &pk_firefox_format,
                                                .load = load};
