/* What Python's cProfile and profile write: one dictionary in the format of the marshal module.
 *
 *     {(file, line, name): (primitive calls, calls, self seconds, cumulative seconds, {caller's key: figures})}
 *
 * The figures of a caller are (calls, primitive calls, self, cumulative) or, from profile, the number of calls. */
#include "base/containers/map.h"
#include "base/io/cursor.h"
#include "ingest/calls/figures.h"
#include "ingest/kit/importer.h"
#include "ingest/kit/names.h"

#include <inttypes.h>

enum { REFERABLE = 0x80, MOST_ITEMS = 5, DIGIT_BITS = 15, MOST_DIGITS = 16, LONGEST_HEAD = 64 };

static const struct pk_note_kind shared_note = {
    "pstats.counts-only", PK_NOTE_CAUTION,
    "The profile module only counts a function's callers, so its time is shared among them by their calls. "
    "cProfile times each.",
    PK_UNIT_NS};

struct value {
    enum { UNFINISHED, NUMBER, TEXT, KEY, FIGURES } type;
    uint32_t id;   /* of a text or of a key's function */
    double number; /* or the calls of FIGURES */
    double seconds;
};

struct reader {
    struct pk_run *run;
    struct pk_input *input;
    struct pk_cursor cur; /* over the bytes that the input last showed */
    struct pk_callgraph graph;
    PK_VEC(struct value) referable;
    struct pk_map functions;
    bool shares_time;
};

static bool fail_at(const struct reader *reader, const char *expected, struct pk_error *err) {
    uint64_t offset = pk_cursor_offset(&reader->cur);
    return pk_cursor_ok(&reader->cur)
               ? pk_fail(err, PK_E_FORMAT, "byte %" PRIu64 ": expected %s", offset, expected)
               : pk_fail(err, PK_E_FORMAT, "byte %" PRIu64 ": the file is truncated before %s", offset, expected);
}

/* Unless the file ends first, the cursor then has that many bytes left. */
static bool fill(struct reader *reader, size_t bytes, struct pk_error *err) {
    struct pk_text shown;
    if (pk_cursor_left(&reader->cur) >= bytes || !pk_cursor_ok(&reader->cur))
        return true;
    pk_input_skip(reader->input, pk_cursor_used(&reader->cur));
    if (!pk_input_peek(reader->input, bytes, &shown, err))
        return false;
    reader->cur = pk_cursor_over(shown, pk_input_offset(reader->input));
    return true;
}

/* Reads a type. A value that can be referred to gets its number now, before its items; `*slot` is one more, or 0. */
static bool begin_value(struct reader *reader, char *type, size_t *slot, struct pk_error *err) {
    if (!fill(reader, LONGEST_HEAD, err))
        return false;
    uint8_t byte = pk_cursor_u8(&reader->cur);
    *type = (char)(byte & ~REFERABLE);
    *slot = byte & REFERABLE ? reader->referable.count + 1 : 0;
    if (*slot > PK_MAX_SAMPLES)
        return pk_fail(err, PK_E_LIMIT, "more than %u shared values, which is the limit", PK_MAX_SAMPLES);
    return !*slot || pk_vec_push(&reader->referable, (struct value){0}, err);
}

static bool read_long(struct reader *reader, double *value, struct pk_error *err) {
    int32_t digits = (int32_t)pk_cursor_u32(&reader->cur);
    double unit = digits < 0 ? -1 : 1;
    for (int64_t i = llabs(digits); i && i <= MOST_DIGITS; i--, unit *= 1 << DIGIT_BITS)
        *value += unit * pk_cursor_u16(&reader->cur);
    return llabs(digits) <= MOST_DIGITS || fail_at(reader, "a smaller number", err);
}

/* A value that is not a container stays UNFINISHED if its type is unknown. */
static bool finish_simple(struct reader *reader, char type, struct value *value, struct pk_error *err) {
    struct pk_cursor *cur = &reader->cur;
    *value = (struct value){0};
    if (type == 'r') {
        uint32_t index = pk_cursor_u32(cur);
        *value = pk_cursor_ok(cur) && index < reader->referable.count ? reader->referable.items[index] : *value;
    } else if (type == 'i' || type == 'g' || type == 'l') {
        if (type != 'l')
            value->number = type == 'i' ? (int32_t)pk_cursor_u32(cur) : pk_cursor_f64(cur);
        else if (!read_long(reader, &value->number, err))
            return false;
        value->type = pk_cursor_ok(cur) ? NUMBER : UNFINISHED;
    } else if (type && strchr("zZaAuts", type)) {
        uint64_t length = pk_cursor_uint(cur, type == 'z' || type == 'Z' ? 1 : 4);
        if (length > PK_MAX_NAME_BYTES)
            return pk_fail(err, PK_E_LIMIT, "byte %" PRIu64 ": a name is longer than %zu MiB, which is the limit",
                           pk_cursor_offset(cur), PK_MAX_NAME_BYTES >> 20);
        if (!fill(reader, length, err))
            return false;
        struct pk_text text = pk_cursor_bytes(cur, length);
        value->type = pk_cursor_ok(cur) ? TEXT : UNFINISHED;
        return pk_run_string(reader->run, text, &value->id, err);
    }
    return true;
}

static void keep(struct reader *reader, size_t slot, struct value value) {
    if (slot)
        reader->referable.items[slot - 1] = value;
}

/* `shape` has a 't' for each text and an 'n' for each number. */
static bool read_items(struct reader *reader, const char *shape, struct value *items, struct pk_error *err) {
    for (size_t i = 0; shape[i]; i++) {
        char type;
        size_t slot;
        if (!begin_value(reader, &type, &slot, err) || !finish_simple(reader, type, &items[i], err))
            return false;
        if (items[i].type != (shape[i] == 't' ? TEXT : NUMBER))
            return fail_at(reader, shape[i] == 't' ? "a string" : "a number", err);
        keep(reader, slot, items[i]);
    }
    return true;
}

static bool is_tuple_of(struct reader *reader, char type, uint32_t count) {
    return (type == ')' || type == '(') && pk_cursor_uint(&reader->cur, type == ')' ? 1 : 4) == count;
}

static bool find_function(struct reader *reader, const struct value key[3], uint32_t *id, struct pk_error *err) {
    /* cProfile gives a built-in the file "~", and profile gives it none. */
    bool is_builtin = !key[0].id || strcmp(pk_run_text(reader->run, key[0].id), "~") == 0;
    struct pk_frame frame = {.function = key[2].id,
                             .file = is_builtin ? 0 : key[0].id,
                             .line = key[1].number > 0 && key[1].number <= UINT32_MAX ? (uint32_t)key[1].number : 0,
                             .kind = is_builtin ? PK_FRAME_NATIVE : PK_FRAME_INTERPRETED,
                             .language = PK_LANGUAGE_PYTHON};
    struct pk_digest digest = pk_digest_bytes(&frame, sizeof frame);
    return (*id = pk_map_get_digest(&reader->functions, digest)) ||
           (pk_callgraph_add_function(&reader->graph, (struct pk_callgraph_function){.frame = frame}, id, err) &&
            pk_map_set_digest(&reader->functions, digest, *id, err));
}

/* `*function` is 0 at the end of the dictionary. */
static bool read_key(struct reader *reader, uint32_t *function, struct pk_error *err) {
    struct value items[MOST_ITEMS], key = {.type = KEY};
    char type;
    size_t slot;
    *function = 0;
    if (!begin_value(reader, &type, &slot, err))
        return false;
    if (type == '0')
        return true;
    if (is_tuple_of(reader, type, 3)
            ? !read_items(reader, "tnt", items, err) || !find_function(reader, items, &key.id, err)
            : !finish_simple(reader, type, &key, err))
        return false;
    keep(reader, slot, key);
    *function = key.id;
    return key.type == KEY || fail_at(reader, "a function's file, line and name", err);
}

/* Timers are corrected for their own cost, which can make a time negative. */
static bool add_number(int64_t *sum, double number, struct pk_error *err) {
    return pk_callgraph_add(sum, number <= 0 ? 0 : number < 0x1p63 ? (uint64_t)(number + 0.5) : UINT64_MAX, err);
}

static bool add_cost(struct reader *reader, uint32_t function, uint32_t callee, double calls, double seconds,
                     struct pk_error *err) {
    struct pk_callgraph *graph = &reader->graph;
    const struct pk_frame *frame = &graph->functions.items[function].frame;
    uint32_t index;
    return pk_callgraph_cost(graph, (struct pk_callgraph_cost){function, callee, frame->file, frame->line}, &index,
                             err) &&
           add_number(pk_callgraph_weights(graph, index), seconds * 1e9, err) &&
           add_number(pk_callgraph_weights(graph, index) + pk_callgraph_count_column(graph), calls, err);
}

static bool read_caller(struct reader *reader, uint32_t caller, uint32_t callee, double seconds_per_call,
                        struct pk_error *err) {
    struct value items[MOST_ITEMS], figures;
    char type;
    size_t slot;
    if (!begin_value(reader, &type, &slot, err))
        return false;
    if (!is_tuple_of(reader, type, 4)) {
        if (!finish_simple(reader, type, &figures, err))
            return false;
    } else if (read_items(reader, "nnnn", items, err)) {
        figures = (struct value){FIGURES, .number = items[0].number, .seconds = items[3].number};
    } else {
        return false;
    }
    keep(reader, slot, figures);
    if (figures.type != FIGURES && figures.type != NUMBER)
        return fail_at(reader, "the figures of a caller", err);
    reader->shares_time |= figures.type == NUMBER;
    return add_cost(reader, caller, callee, figures.number,
                    figures.type == NUMBER ? figures.number * seconds_per_call : figures.seconds, err);
}

static bool begin_dictionary(struct reader *reader, struct pk_error *err) {
    char type;
    size_t slot;
    return begin_value(reader, &type, &slot, err) && (type == '{' || fail_at(reader, "a dictionary", err));
}

static bool read_entry(struct reader *reader, uint32_t id, struct pk_error *err) {
    struct value items[MOST_ITEMS];
    char type;
    size_t slot;
    if (!begin_value(reader, &type, &slot, err) ||
        !(is_tuple_of(reader, type, 5) || fail_at(reader, "the five figures of a function", err)) ||
        !read_items(reader, "nnnn", items, err) || !begin_dictionary(reader, err))
        return false;
    struct pk_callgraph_function *function = &reader->graph.functions.items[id];
    function->has_cum = true;
    if (!add_number(&function->calls, items[1].number, err) ||
        !add_number(&function->cum, items[3].number * 1e9, err) || !add_cost(reader, id, 0, 0, items[2].number, err))
        return false;
    double seconds_per_call = items[1].number > 0 ? items[3].number / items[1].number : 0;
    for (uint32_t caller; read_key(reader, &caller, err);)
        if (!caller || !read_caller(reader, caller, id, seconds_per_call, err))
            return !caller;
    return false;
}

static bool read_entries(struct reader *reader, struct pk_error *err) {
    for (uint32_t function; read_key(reader, &function, err);)
        if (!function || !read_entry(reader, function, err))
            return !function && fill(reader, 1, err) &&
                   (!pk_cursor_left(&reader->cur) || fail_at(reader, "the end of the file", err));
    return false;
}

static void spell(const struct pk_run *run, const struct pk_frame *frame, int detail, struct pk_out *name) {
    const char *file = pk_run_text(run, frame->file), *shown = detail < 3 ? pk_base_name(file) : file;
    /* A package is known by its folder. */
    if (shown > file && strcmp(shown, "__init__.py") == 0)
        for (shown--; shown > file && shown[-1] != '/';)
            shown--;
    pk_out_clear(name);
    pk_out_string(name, pk_run_text(run, frame->function));
    if (detail && frame->file)
        pk_out_printf(name, detail == 1 ? " (%s)" : " (%s:%u)", shown, frame->line);
}

/* The file has no classes, so it has many a function named __init__, and each has figures of its own. Those that share
 * a name get as much of their place as tells them apart. */
static bool name_apart(struct reader *reader, struct pk_error *err) {
    struct pk_callgraph_function *functions = reader->graph.functions.items;
    size_t count = reader->graph.functions.count;
    struct pk_out name = {0};
    pk_string_id *names = NULL;
    uint32_t *users = NULL; /* by name */
    bool ok = pk_array_new(names, count, err);
    for (int detail = 0; ok && detail <= 3; detail++) {
        for (size_t i = 1; ok && i < count; i++) {
            if (detail && users[names[i]] < 2)
                continue;
            spell(reader->run, &functions[i].frame, detail, &name);
            struct pk_text text = pk_out_text(&name);
            ok = pk_out_flush(&name, err) && pk_run_string(reader->run, text, &names[i], err);
        }
        free(users);
        users = NULL;
        ok = ok && pk_array_new(users, pk_strtab_size(&reader->run->strings), err);
        for (size_t i = 1; ok && i < count; i++)
            users[names[i]]++;
    }
    for (size_t i = 1; ok && i < count; i++)
        functions[i].frame.function = names[i];
    free(names);
    free(users);
    pk_out_fini(&name);
    return ok;
}

/* A dictionary whose first key is a tuple of three that starts with a string. */
static bool sniff(struct pk_text head) {
    struct pk_cursor cur = pk_cursor_over(head, 0);
    int dictionary = pk_cursor_u8(&cur) & ~REFERABLE, tuple = pk_cursor_u8(&cur) & ~REFERABLE;
    uint64_t count = pk_cursor_uint(&cur, tuple == ')' ? 1 : 4);
    int string = pk_cursor_u8(&cur) & ~REFERABLE;
    return dictionary == '{' && (tuple == ')' || tuple == '(') && count == 3 && string && strchr("zZaAuts", string);
}

static bool load(const struct pk_import *import, struct pk_error *err) {
    struct reader reader = {import->run, import->input, pk_cursor_over(pk_text_of(""), 0),
                            .graph = {.run = import->run, .has_counts = true}};
    bool ok = pk_callgraph_add_column(&reader.graph, "wall", PK_UNIT_NS, PK_UNKNOWN, err) &&
              begin_dictionary(&reader, err) && read_entries(&reader, err) && name_apart(&reader, err) &&
              (!reader.shares_time || pk_run_add_note(import->run, &shared_note, NULL, err)) &&
              pk_callgraph_finish(&reader.graph, err);
    pk_callgraph_fini(&reader.graph);
    pk_vec_free(&reader.referable);
    pk_map_fini(&reader.functions);
    return ok;
}

const struct pk_importer pk_importer_pstats = {.name = "pstats",
                                               .description = "Python's cProfile and profile",
                                               .extensions = "pstats pstat cprof",
                                               .sniff = sniff,
                                               .load = load};
