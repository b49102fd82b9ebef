#include "ingest/firefox/tables.h"

#include "ingest/kit/spans.h"

/* clang-format off */
enum {
    DOCUMENT, META, VERSION, INTERVAL, START, PRODUCT, MARKER_SCHEMA, UNITS, CPU_UNIT,
    LIBRARIES, LIBRARY, PATH, BUILD_ID, THREADS, THREAD, SHARED, NAME, TID, PROCESS, PID,
    SAMPLES, WEIGHT_TYPE, STACKS, FRAMES, FUNCTIONS, RESOURCES, SOURCES,
    LIBRARY_START, LIBRARY_END, LIBRARY_OFFSET, CHILDREN, CHILD, CHILD_META, CHILD_LIBRARIES, CHILD_THREADS,
    GRANDCHILDREN, RAW_STRINGS, SAMPLE_SCHEMA, STACK_SCHEMA, FRAME_SCHEMA, ROWS, STACK_ROWS, FRAME_ROWS, ROW, RAW_CELL,
    RAW_SAMPLE_STACK, RAW_SAMPLE_TIME, RAW_SAMPLE_CPU, RAW_STACK_FRAME, RAW_STACK_PREFIX, RAW_LOCATION, RAW_LINE,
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
    [LIBRARY_START] = {LIBRARY, PK_JSON_ID, .key = "start"},
    [LIBRARY_END] = {LIBRARY, PK_JSON_ID, .key = "end"},
    [LIBRARY_OFFSET] = {LIBRARY, PK_JSON_ID, .key = "offset"},
    [CHILDREN] = {DOCUMENT, PK_JSON_ARRAY, .key = "processes"},
    [CHILD] = {CHILDREN, PK_JSON_OBJECT, .key = NULL},
    [CHILD_META] = {CHILD, PK_JSON_OBJECT, .key = "meta", .same_as = META},
    [CHILD_LIBRARIES] = {CHILD, PK_JSON_ARRAY, .key = "libs", .same_as = LIBRARIES},
    [CHILD_THREADS] = {CHILD, PK_JSON_ARRAY, .key = "threads", .same_as = THREADS},
    [GRANDCHILDREN] = {CHILD, PK_JSON_ARRAY, .key = "processes", .same_as = CHILDREN},
    [RAW_STRINGS] = {THREAD, PK_JSON_ARRAY, .key = "stringTable", .same_as = COLUMNS + 2 * PK_FX_STRING},
    [SAMPLE_SCHEMA] = {SAMPLES, PK_JSON_OBJECT, .key = "schema"},
    [STACK_SCHEMA] = {STACKS, PK_JSON_OBJECT, .key = "schema"},
    [FRAME_SCHEMA] = {FRAMES, PK_JSON_OBJECT, .key = "schema"},
    [ROWS] = {SAMPLES, PK_JSON_ARRAY, .key = "data"},
    [STACK_ROWS] = {STACKS, PK_JSON_ARRAY, .key = "data", .same_as = ROWS},
    [FRAME_ROWS] = {FRAMES, PK_JSON_ARRAY, .key = "data", .same_as = ROWS},
    [ROW] = {ROWS, PK_JSON_ARRAY, .key = NULL},
    [RAW_CELL] = {ROW, PK_JSON_ANY, .nullable = true},
    [RAW_SAMPLE_STACK] = {SAMPLE_SCHEMA, PK_JSON_INTEGER, .key = "stack"},
    [RAW_SAMPLE_TIME] = {SAMPLE_SCHEMA, PK_JSON_INTEGER, .key = "time"},
    [RAW_SAMPLE_CPU] = {SAMPLE_SCHEMA, PK_JSON_INTEGER, .key = "threadCPUDelta"},
    [RAW_STACK_FRAME] = {STACK_SCHEMA, PK_JSON_INTEGER, .key = "frame"},
    [RAW_STACK_PREFIX] = {STACK_SCHEMA, PK_JSON_INTEGER, .key = "prefix"},
    [RAW_LOCATION] = {FRAME_SCHEMA, PK_JSON_INTEGER, .key = "location"},
    [RAW_LINE] = {FRAME_SCHEMA, PK_JSON_INTEGER, .key = "line"},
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

/* In the order of their places. */
static const enum pk_firefox_column raw_columns[] = {PK_FX_SAMPLE_STACK, PK_FX_SAMPLE_TIME,  PK_FX_SAMPLE_CPU,
                                                     PK_FX_STACK_FRAME,  PK_FX_STACK_PREFIX, PK_FX_RAW_LOCATION,
                                                     PK_FX_RAW_LINE};
#define RAW_NULL (PK_WEIGHT_MAX + 1)

static bool begin(void *context, unsigned place, struct pk_error *err) {
    struct pk_firefox_file *file = context;
    file->in_threads |= place == THREADS;
    file->is_raw |= place == ROWS;
    if (file->threads.count > MOST_THREADS || file->libraries.count > MOST_THREADS ||
        file->processes.count > MOST_THREADS)
        return pk_fail(err, PK_E_LIMIT, "more than %d processes, threads or libraries, which is the limit",
                       MOST_THREADS);
    if (place == DOCUMENT || place == CHILD) {
        struct pk_firefox_process process = {.parent = file->process};
        file->process = (uint32_t)file->processes.count;
        return pk_vec_push(&file->processes, process, err);
    }
    if (place == LIBRARY)
        return pk_vec_push(&file->libraries, (struct pk_firefox_library){.process = file->process}, err);
    return place != THREAD || !file->in_threads ||
           pk_vec_push(&file->threads, (struct pk_firefox_tables){.process_index = file->process}, err);
}

static bool count_cell(struct pk_firefox_file *file, struct pk_error *err) {
    return ++file->cells <= MOST_CELLS ||
           pk_fail(err, PK_E_LIMIT, "its tables have more than %d cells, which is the limit", MOST_CELLS);
}

/* A row may stop before its last cells. */
static bool turn_rows(struct pk_firefox_file *file, struct pk_firefox_tables *tables, struct pk_error *err) {
    struct pk_firefox_rows *rows = &file->rows;
    bool has_schema = false;
    for (size_t i = 0; i < PK_COUNT(raw_columns); i++) {
        enum pk_firefox_column column = raw_columns[i];
        int64_t unit = column == PK_FX_SAMPLE_TIME || column == PK_FX_SAMPLE_CPU ? PK_FX_ONE : 1;
        has_schema |= rows->places[column] > 0;
        for (size_t row = 0; rows->places[column] && row < rows->ends.count; row++) {
            size_t at = (row ? rows->ends.items[row - 1] : 0) + rows->places[column] - 1;
            int64_t cell = PK_FX_NULL;
            bool is_null = at >= rows->ends.items[row] || rows->cells.items[at] == RAW_NULL;
            if (!(is_null || pk_time_to_ns(rows->cells.items[at], unit, &cell, err)) ||
                !pk_vec_push(&tables->columns[column], cell, err))
                return false;
        }
        rows->places[column] = 0;
    }
    if (rows->ends.count && !has_schema)
        return pk_fail(err, PK_E_FORMAT, "a table has \"data\" but no \"schema\"");
    rows->cells.count = rows->ends.count = 0;
    return true;
}

static bool take_raw(struct pk_firefox_file *file, unsigned place, const struct pk_json_value *value,
                     struct pk_error *err) {
    struct pk_firefox_rows *rows = &file->rows;
    if (place == ROW)
        return count_cell(file, err) && pk_vec_push(&rows->ends, rows->cells.count, err);
    if (place == RAW_CELL)
        return count_cell(file, err) && pk_vec_push(&rows->cells, value->is_null ? RAW_NULL : value->number, err);
    rows->places[raw_columns[place - RAW_SAMPLE_STACK]] = (uint32_t)value->integer + 1;
    return true;
}

static bool take_library(struct pk_firefox_file *file, unsigned place, struct pk_text text, struct pk_error *err) {
    struct pk_firefox_library *library = &file->libraries.items[file->libraries.count - 1];
    if (place == PATH || place == BUILD_ID)
        return pk_run_string(file->run, text, place == PATH ? &library->path : &library->build_id, err);
    uint64_t *number = place == LIBRARY_START ? &library->start
                       : place == LIBRARY_END ? &library->end
                                              : &library->offset;
    return pk_text_take_decimal(&text, number) ||
           pk_fail(err, PK_E_FORMAT, "a library's \"%s\" is not a number", places[place].key);
}

static bool add_cell(struct pk_firefox_file *file, struct pk_firefox_tables *tables, unsigned place,
                     const struct pk_json_value *value, struct pk_error *err) {
    int64_t cell = value->is_null ? PK_FX_NULL : value->integer;
    uint32_t id;
    if (!count_cell(file, err))
        return false;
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
    if (place >= ROW)
        return take_raw(file, place, value, err);
    if (place == SAMPLES || place == STACKS || place == FRAMES)
        return turn_rows(file, tables, err);
    if (place && places[place].parent == LIBRARY)
        return take_library(file, place, value->text, err);
    pk_string_id *texts[COLUMNS] = {[PRODUCT] = &pk_run_profile(file->run)->command,
                                    [CPU_UNIT] = &file->cpu_unit,
                                    [NAME] = &tables->name,
                                    [TID] = &tables->tid,
                                    [PROCESS] = &tables->process,
                                    [PID] = &tables->pid,
                                    [WEIGHT_TYPE] = &tables->weight_type};
    struct pk_firefox_process *process = &file->processes.items[file->process];
    file->in_threads &= place != THREADS;
    file->version = place == VERSION ? value->integer : file->version;
    process->start_ms = place == START ? value->number : process->start_ms;
    file->process = place == CHILD ? process->parent : file->process;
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
    pk_vec_free(&file->processes);
    pk_vec_free(&file->rows.cells);
    pk_vec_free(&file->rows.ends);
    pk_strtab_fini(&file->strings);
}
