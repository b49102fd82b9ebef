#include "ingest/firefox/gecko.h"

#include "base/containers/map.h"
#include "ingest/kit/spans.h"

struct converter {
    struct pk_firefox_file *file;
    struct pk_firefox_tables *thread;
    size_t mapped;       /* the libraries that the file lists, in order of their addresses */
    struct pk_map named; /* the others, by path: an index plus 1 */
};

struct location {
    struct pk_text name, file, library;
    uint64_t line;
};

static int compare_libraries(const void *left, const void *right) {
    const struct pk_firefox_library *a = left, *b = right;
    return a->process != b->process ? PK_ORDER(a->process, b->process) : PK_ORDER(a->start, b->start);
}

static int compare_address(const void *key, const void *item) {
    const struct pk_firefox_library *place = key, *library = item;
    bool is_within =
        place->process == library->process && place->start >= library->start && place->start < library->end;
    return is_within ? 0 : compare_libraries(place, library);
}

/* Removes `before`, a number and `after` from the end. */
static bool cut_number(struct pk_text *text, const char *before, const char *after, uint64_t *number) {
    if (!pk_text_ends(*text, after))
        return false;
    struct pk_text head = {text->at, text->length - strlen(after)}, digits = pk_text_after(head, head.length);
    for (; head.length && pk_is_digit(head.at[head.length - 1]); head.length--)
        digits = (struct pk_text){digits.at - 1, digits.length + 1};
    if (!pk_text_ends(head, before) || !pk_text_take_decimal(&digits, number))
        return false;
    text->length = head.length - strlen(before);
    return true;
}

/* "NAME (URL:LINE:COLUMN)[SOURCE]", "NAME (in LIBRARY) + OFFSET", or a label. */
static struct location parse_location(struct pk_text text) {
    struct location location = {text, {"", 0}, {"", 0}, 0};
    uint64_t unused;
    if (pk_text_find(text, ":") && cut_number(&text, "[", "]", &unused))
        location.name = text;
    cut_number(&text, " + ", "", &unused);
    const char *in = pk_text_ends(text, ")") ? pk_text_find(text, " (in ") : NULL, *open = pk_text_find(text, " (");
    if (in) {
        location.name = pk_text_between(text.at, in);
        location.library = pk_text_between(in + strlen(" (in "), text.at + text.length - 1);
    } else if (open && open > text.at && cut_number(&text, ":", ")", &location.line)) {
        cut_number(&text, ":", "", &location.line); /* then that was the column */
        location.name = pk_text_between(text.at, open);
        location.file = pk_text_between(open + 2, text.at + text.length);
    }
    return location;
}

static bool add_string(struct converter *c, struct pk_text text, int64_t *index, struct pk_error *err) {
    uint32_t id;
    *index = (int64_t)c->thread->columns[PK_FX_STRING].count;
    return pk_strtab_intern(&c->file->strings, text, &id, err) &&
           pk_vec_push(&c->thread->columns[PK_FX_STRING], id, err);
}

static bool name_library(struct converter *c, struct pk_text path, int64_t *index, struct pk_error *err) {
    struct pk_firefox_library library = {0};
    if (!pk_run_string(c->file->run, path, &library.path, err))
        return false;
    if (!pk_map_get(&c->named, library.path) &&
        !(pk_vec_push(&c->file->libraries, library, err) &&
          pk_map_set(&c->named, library.path, (uint32_t)c->file->libraries.count, err)))
        return false;
    *index = (int64_t)pk_map_get(&c->named, library.path) - 1;
    return true;
}

static bool add_row(struct pk_firefox_tables *thread, enum pk_firefox_column first, enum pk_firefox_column last,
                    const int64_t *cells, struct pk_error *err) {
    for (size_t column = first; column <= last; column++)
        if (!pk_vec_push(&thread->columns[column], cells[column], err))
            return false;
    return true;
}

/* Each frame becomes a function and two frames. The first is for callers, whose address follows the call. */
static bool add_frame(struct converter *c, int64_t string, int64_t line, struct pk_error *err) {
    int64_t id = pk_firefox_cell(c->thread, PK_FX_STRING, string), cells[PK_FX_COLUMNS];
    if (id < 0)
        return pk_fail(err, PK_E_FORMAT, "a frame's \"location\" is not in \"stringTable\"");
    for (size_t i = 0; i < PK_FX_COLUMNS; i++)
        cells[i] = PK_FX_NULL;
    struct pk_text rest = pk_strtab_text(&c->file->strings, (uint32_t)id);
    struct location location = parse_location(rest);
    struct pk_firefox_library place = {.process = c->thread->process_index};
    const struct pk_firefox_library *libraries = c->file->libraries.items, *library = NULL;
    if (c->mapped && pk_text_starts(rest, "0x") && pk_text_take_hex(&rest, &place.start) && !rest.length)
        library = bsearch(&place, libraries, c->mapped, sizeof place, compare_address);
    library = library && library->path ? library : NULL;
    uint64_t address = library ? (place.start - library->start + library->offset) & INT64_MAX : 0;
    cells[PK_FX_FRAME_FUNCTION] = (int64_t)c->thread->columns[PK_FX_FUNCTION_NAME].count;
    cells[PK_FX_FRAME_LIBRARY] = library ? library - libraries : PK_FX_NULL;
    cells[PK_FX_FRAME_ADDRESS] = (int64_t)address - 1;
    cells[PK_FX_FRAME_LINE] = line;
    cells[PK_FX_FUNCTION_LINE] = (int64_t)(location.line & INT64_MAX);
    cells[PK_FX_FUNCTION_IS_JS] = location.file.length > 0;
    if ((location.library.length && !name_library(c, location.library, &cells[PK_FX_FRAME_LIBRARY], err)) ||
        !add_string(c, location.name, &cells[PK_FX_FUNCTION_NAME], err) ||
        !add_string(c, location.file, &cells[PK_FX_FUNCTION_FILE], err) ||
        !add_row(c->thread, PK_FX_FRAME_FUNCTION, PK_FX_FUNCTION_IS_JS, cells, err))
        return false;
    cells[PK_FX_FRAME_ADDRESS] += library != NULL;
    return add_row(c->thread, PK_FX_FRAME_FUNCTION, PK_FX_FRAME_LIBRARY, cells, err);
}

/* Gives each stack that was sampled at an address a twin, which ends in the second frame. */
static bool split_leaves(struct pk_firefox_tables *thread, struct pk_error *err) {
    size_t count = thread->columns[PK_FX_STACK_FRAME].count;
    for (size_t row = 0; row < count; row++) {
        int64_t *frame = &thread->columns[PK_FX_STACK_FRAME].items[row];
        *frame = (uint64_t)*frame < INT32_MAX ? 2 * *frame : PK_FX_NULL;
    }
    int64_t *twins = NULL;
    bool ok = pk_array_new(twins, count, err);
    for (size_t row = 0; ok && row < thread->columns[PK_FX_SAMPLE_STACK].count; row++) {
        int64_t *stack = &thread->columns[PK_FX_SAMPLE_STACK].items[row];
        if (*stack != PK_FX_NULL && (uint64_t)*stack >= count) {
            ok = pk_fail(err, PK_E_FORMAT, "a sample has a stack that is not in \"stackTable\"");
            break;
        }
        int64_t frame = pk_firefox_cell(thread, PK_FX_STACK_FRAME, *stack);
        if (pk_firefox_cell(thread, PK_FX_FRAME_ADDRESS, frame) < 0)
            continue;
        const int64_t cells[] = {[PK_FX_STACK_FRAME] = frame + 1,
                                 [PK_FX_STACK_PREFIX] = pk_firefox_cell(thread, PK_FX_STACK_PREFIX, *stack)};
        if (!twins[*stack]) {
            twins[*stack] = (int64_t)thread->columns[PK_FX_STACK_FRAME].count;
            ok = add_row(thread, PK_FX_STACK_FRAME, PK_FX_STACK_PREFIX, cells, err);
        }
        *stack = twins[*stack];
    }
    free(twins);
    return ok;
}

static bool process_thread(struct converter *c, struct pk_error *err) {
    struct pk_firefox_tables *thread = c->thread;
    const struct pk_firefox_process *processes = c->file->processes.items;
    int64_t shift_ns;
    bool ok =
        pk_time_to_ns(processes[thread->process_index].start_ms - processes[0].start_ms, PK_FX_ONE, &shift_ns, err);
    for (size_t row = 0; ok && row < thread->columns[PK_FX_SAMPLE_TIME].count; row++) {
        int64_t *time_ns = &thread->columns[PK_FX_SAMPLE_TIME].items[row];
        *time_ns += *time_ns == PK_FX_NULL ? 0 : shift_ns;
    }
    for (size_t row = 0; ok && row < thread->columns[PK_FX_RAW_LOCATION].count; row++)
        ok = add_frame(c, thread->columns[PK_FX_RAW_LOCATION].items[row],
                       pk_firefox_cell(thread, PK_FX_RAW_LINE, (int64_t)row), err);
    return ok && split_leaves(thread, err);
}

/* A process that was forked does not know the path of its program. */
static bool share_paths(struct pk_firefox_file *file, struct pk_error *err) {
    struct pk_firefox_library *libraries = file->libraries.items;
    struct pk_map paths = {0}; /* by build id */
    bool ok = true;
    for (size_t i = 0; ok && i < file->libraries.count; i++)
        ok = !libraries[i].path || !libraries[i].build_id ||
             pk_map_set(&paths, libraries[i].build_id, libraries[i].path, err);
    for (size_t i = 0; i < file->libraries.count; i++)
        libraries[i].path = libraries[i].path ? libraries[i].path : pk_map_get(&paths, libraries[i].build_id);
    pk_map_fini(&paths);
    return ok;
}

bool pk_gecko_process(struct pk_firefox_file *file, struct pk_error *err) {
    struct converter c = {file, .mapped = file->libraries.count};
    bool ok = share_paths(file, err);
    pk_vec_sort(&file->libraries, compare_libraries);
    for (size_t i = 0; ok && i < file->threads.count; i++) {
        c.thread = &file->threads.items[i];
        ok = process_thread(&c, err) || pk_wrap(err, "thread %zu", i + 1);
    }
    pk_map_fini(&c.named);
    return ok;
}
