#include "ingest/firefox/tables.h"

#include "ingest/kit/spans.h"

/* clang-format off */
enum {
    DOCUMENT, META, VERSION, INTERVAL, START, PRODUCT, MARKER_SCHEMA, UNITS, CPU_UNIT,
    LIBRARIES, LIBRARY, PATH, BUILD_ID, THREADS, THREAD, SHARED, NAME, TID, PROCESS, PID,
    SAMPLES, WEIGHT_TYPE, STACKS, FRAMES, FUNCTIONS, RESOURCES, SOURCES,
    COLUMNS /* then each column, and its cells */
};
/* clang-format on */
enum { MOST_CELLS = 64 << 20, MOST_THREADS = 1 << 16 };

#define COLUMN(column, table, name, type)                                                                              \
    [COLUMNS + 2 * (column)] = {table, PK_JSON_ARRAY, .key = (name)},                                                  \
                   [COLUMNS + 2 * (column) + 1] = {COLUMNS + 2 * (column), type, .nullable = true}

static const struct pk_json_place places[] = {
    [META] = {DOCUMENT, PK_JSON_OBJECT, .key = "meta"},
    [VERSION] = {META, PK_JSON_INTEGER, .key = "preprocessedProfileVersion", .telltale = true},
    [INTERVAL] = {META, PK_JSON_NUMBER, .key = "interval", .telltale = true},
    [START] = {META, PK_JSON_NUMBER, .key = "startTime"},
    [PRODUCT] = {META, PK_JSON_STRING, .key = "product"},
    [MARKER_SCHEMA] = {META, PK_JSON_ARRAY, .key = "markerSchema", .telltale = true},
    [UNITS] = {META, PK_JSON_OBJECT, .key = "sampleUnits", .telltale = true},
    [CPU_UNIT] = {UNITS, PK_JSON_STRING, .key = "threadCPUDelta"},
    [LIBRARIES] = {DOCUMENT, PK_JSON_ARRAY, .key = "libs"},
    [LIBRARY] = {LIBRARIES, PK_JSON_OBJECT, .key = NULL},
    [PATH] = {LIBRARY, PK_JSON_STRING, .key = "path"},
    [BUILD_ID] = {LIBRARY, PK_JSON_STRING, .key = "codeId", .telltale = true},
    [THREADS] = {DOCUMENT, PK_JSON_ARRAY, .key = "threads"},
    [THREAD] = {THREADS, PK_JSON_OBJECT, .key = NULL},
    [SHARED] = {DOCUMENT, PK_JSON_OBJECT, .key = "shared", .same_as = THREAD},
    [NAME] = {THREAD, PK_JSON_STRING, .key = "name"},
    [TID] = {THREAD, PK_JSON_ID, .key = "tid"},
    [PROCESS] = {THREAD, PK_JSON_STRING, .key = "processName"},
    [PID] = {THREAD, PK_JSON_ID, .key = "pid"},
    [SAMPLES] = {THREAD, PK_JSON_OBJECT, .key = "samples"},
    [WEIGHT_TYPE] = {SAMPLES, PK_JSON_STRING, .key = "weightType"},
    [STACKS] = {THREAD, PK_JSON_OBJECT, .key = "stackTable", .telltale = true},
    [FRAMES] = {THREAD, PK_JSON_OBJECT, .key = "frameTable", .telltale = true},
    [FUNCTIONS] = {THREAD, PK_JSON_OBJECT, .key = "funcTable", .telltale = true},
    [RESOURCES] = {THREAD, PK_JSON_OBJECT, .key = "resourceTable"},
    [SOURCES] = {THREAD, PK_JSON_OBJECT, .key = "sources"},
    COLUMN(PK_FX_SAMPLE_STACK, SAMPLES, "stack", PK_JSON_INTEGER),
    COLUMN(PK_FX_SAMPLE_TIME, SAMPLES, "time", PK_JSON_NUMBER),
    COLUMN(PK_FX_SAMPLE_DELTA, SAMPLES, "timeDeltas", PK_JSON_NUMBER),
    COLUMN(PK_FX_SAMPLE_WEIGHT, SAMPLES, "weight", PK_JSON_NUMBER),
    COLUMN(PK_FX_SAMPLE_CPU, SAMPLES, "threadCPUDelta", PK_JSON_NUMBER),
    COLUMN(PK_FX_STACK_FRAME, STACKS, "frame", PK_JSON_INTEGER),
    COLUMN(PK_FX_STACK_PREFIX, STACKS, "prefix", PK_JSON_INTEGER),
    COLUMN(PK_FX_STACK_OFFSET, STACKS, "prefixOffset", PK_JSON_INTEGER),
    COLUMN(PK_FX_FRAME_FUNCTION, FRAMES, "func", PK_JSON_INTEGER),
    COLUMN(PK_FX_FRAME_ADDRESS, FRAMES, "address", PK_JSON_INTEGER),
    COLUMN(PK_FX_FRAME_LINE, FRAMES, "line", PK_JSON_INTEGER),
    COLUMN(PK_FX_FRAME_DEPTH, FRAMES, "inlineDepth", PK_JSON_INTEGER),
    COLUMN(PK_FX_FRAME_LIBRARY, FRAMES, "lib", PK_JSON_INTEGER),
    COLUMN(PK_FX_FUNCTION_NAME, FUNCTIONS, "name", PK_JSON_INTEGER),
    COLUMN(PK_FX_FUNCTION_RESOURCE, FUNCTIONS, "resource", PK_JSON_INTEGER),
    COLUMN(PK_FX_FUNCTION_FILE, FUNCTIONS, "fileName", PK_JSON_INTEGER),
    COLUMN(PK_FX_FUNCTION_SOURCE, FUNCTIONS, "source", PK_JSON_INTEGER),
    COLUMN(PK_FX_FUNCTION_LINE, FUNCTIONS, "lineNumber", PK_JSON_INTEGER),
    COLUMN(PK_FX_FUNCTION_IS_JS, FUNCTIONS, "isJS", PK_JSON_BOOLEAN),
    COLUMN(PK_FX_RESOURCE_LIBRARY, RESOURCES, "lib", PK_JSON_INTEGER),
    COLUMN(PK_FX_SOURCE_FILE, SOURCES, "filename", PK_JSON_INTEGER),
    COLUMN(PK_FX_STRING, THREAD, "stringArray", PK_JSON_STRING),
};

static bool begin(void *context, unsigned place, struct pk_error *err) {
    struct pk_firefox_file *file = context;
    file->in_threads |= place == THREADS;
    if (file->threads.count > MOST_THREADS || file->libraries.count > MOST_THREADS)
        return pk_fail(err, PK_E_LIMIT, "more than %d threads or libraries, which is the limit", MOST_THREADS);
    if (place == LIBRARY)
        return pk_vec_extend(&file->libraries, file->libraries.count + 1, err);
    return place != THREAD || !file->in_threads || pk_vec_extend(&file->threads, file->threads.count + 1, err);
}

static bool add_cell(struct pk_firefox_file *file, struct pk_firefox_tables *tables, unsigned place,
                     const struct pk_json_value *value, struct pk_error *err) {
    int64_t cell = value->is_null ? PK_FX_NULL : value->integer;
    uint32_t id;
    if (++file->cells > MOST_CELLS)
        return pk_fail(err, PK_E_LIMIT, "its tables have more than %d cells, which is the limit", MOST_CELLS);
    if (file->strings.bytes > PK_MAX_TEXT_BYTES)
        return pk_fail(err, PK_E_LIMIT, "its strings take more than %zu MiB, which is the limit",
                       PK_MAX_TEXT_BYTES >> 20);
    if (!value->is_null && places[place].type == PK_JSON_NUMBER && !pk_time_to_ns(value->number, PK_FX_ONE, &cell, err))
        return false;
    if (!value->is_null && places[place].type == PK_JSON_STRING) {
        if (!pk_strtab_intern(&file->strings, value->text, &id, err))
            return false;
        cell = id;
    }
    return pk_vec_push(&tables->columns[(place - COLUMNS) / 2], cell, err);
}

static bool end(void *context, unsigned place, const struct pk_json_value *value, struct pk_error *err) {
    struct pk_firefox_file *file = context;
    struct pk_firefox_tables *tables =
        file->in_threads && file->threads.count ? &file->threads.items[file->threads.count - 1] : &file->shared;
    if (place >= COLUMNS)
        return places[place].key || add_cell(file, tables, place, value, err);
    pk_string_id *texts[COLUMNS] = {[PRODUCT] = &pk_run_profile(file->run)->command,
                                    [CPU_UNIT] = &file->cpu_unit,
                                    [NAME] = &tables->name,
                                    [TID] = &tables->tid,
                                    [PROCESS] = &tables->process,
                                    [PID] = &tables->pid,
                                    [WEIGHT_TYPE] = &tables->weight_type};
    if (place == PATH || place == BUILD_ID) {
        struct pk_firefox_library *library = &file->libraries.items[file->libraries.count - 1];
        texts[place] = place == PATH ? &library->path : &library->build_id;
    }
    file->in_threads &= place != THREADS;
    file->version = place == VERSION ? value->integer : file->version;
    file->start_ms = place == START ? value->number : file->start_ms;
    return place == INTERVAL ? pk_time_to_ns(value->number, PK_FX_ONE, &file->interval_ns, err)
                             : !texts[place] || pk_run_string(file->run, value->text, texts[place], err);
}

const struct pk_json_format pk_firefox_format = {places, PK_COUNT(places), .begin = begin, .end = end};

void pk_firefox_file_fini(struct pk_firefox_file *file) {
    for (size_t column = 0; column < PK_FX_COLUMNS; column++) {
        pk_vec_free(&file->shared.columns[column]);
        for (size_t i = 0; i < file->threads.count; i++)
            pk_vec_free(&file->threads.items[i].columns[column]);
    }
    pk_vec_free(&file->threads);
    pk_vec_free(&file->libraries);
    pk_strtab_fini(&file->strings);
}
