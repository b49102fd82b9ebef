/* The format of callgrind and cachegrind, which Xdebug and others write too: headers, then for each function the costs
 * of its lines and of its calls. The Valgrind manual specifies it. */
#include "base/containers/map.h"
#include "ingest/calls/figures.h"
#include "ingest/kit/importer.h"
#include "ingest/kit/lines.h"
#include "ingest/kit/names.h"

#include <ctype.h>
#include <inttypes.h>

enum { MOST_POSITIONS = 3, NO_LINE = MOST_POSITIONS };
enum writer { OTHER, CALLGRIND, CACHEGRIND, XDEBUG, PROFKIT };

static const struct pk_note_kind totals_note = {
    "callgrind.totals", PK_NOTE_SERIOUS,
    "The file's lines add up to {count} {}, but it gives the total as {count}. It may be damaged.", NULL};
static const struct pk_note_kind unfinished_note = {
    "callgrind.unfinished", PK_NOTE_SERIOUS,
    "The file has no summary, so it may be truncated. Xdebug leaves out the functions that had not returned.", NULL};
static const struct pk_note_kind negative_note = {
    "callgrind.negative", PK_NOTE_CAUTION,
    "{count} negative cost{s}, which Xdebug 2 writes for memory that was freed, count as 0.", NULL};

struct place {
    pk_string_id object, file;
    uint32_t function;
};

struct reader {
    struct pk_run *run;
    struct pk_callgraph graph;
    struct pk_map objects, files, functions; /* by the file's numbers. The first two give a string's id plus 1. */
    struct pk_map known;                     /* functions, by object, file and name */
    pk_string_id events;
    uint64_t factors[PK_MAX_MEASURES];
    size_t position_count, line_position;
    uint64_t positions[MOST_POSITIONS + 1];

    struct place here, callee;
    bool has_callee_object, has_callee_file, in_call;
    uint64_t call_count;
    struct pk_callgraph_cost last_cost;
    uint32_t last_index;

    enum writer writer;
    bool is_closed, has_summary, has_totals, lacks_counts, has_threads, has_levels;
    int64_t own_sum, stated_sum, negatives; /* the sums are of the first event */
};

static bool is_header_key(struct pk_text key) {
    for (size_t i = 0; i < key.length; i++)
        if (!isalpha((unsigned char)key.at[i]))
            return false;
    return key.length > 0;
}

static bool sniff(struct pk_text head) {
    for (struct pk_text line, key; (line = pk_lines_take(&head)).length;) {
        if (pk_text_is(line, "# callgrind format") || pk_text_starts(line, "creator: callgrind"))
            return true;
        if (*line.at == '#' || *line.at == '=') /* Xdebug draws a line of them between appended profiles */
            continue;
        if (!pk_text_find(line, ":") || !pk_text_split(&line, ':', &key) || !is_header_key(key))
            return false;
        if (pk_text_is(key, "events"))
            return true;
    }
    return false;
}

/* "Ir", "Dr", or a name with its unit, as in "Time_(10ns)". */
static bool add_event(struct reader *reader, struct pk_text word, struct pk_error *err) {
    const char *unit = PK_UNIT_COUNT, *open = pk_text_ends(word, ")") ? pk_text_find(word, "_(") : NULL;
    struct pk_text name = word, spelled = open ? pk_text_between(open + 2, word.at + word.length - 1) : word;
    uint64_t times = 1;
    int64_t factor = 1;
    if (reader->writer == XDEBUG && !open)
        spelled = pk_text_of(pk_text_is(word, "Time") ? "us" : pk_text_is(word, "Memory") ? "bytes" : "");
    if (open && pk_text_take_decimal(&spelled, &times) && (!times || times > 1000))
        spelled.length = 0;
    if (spelled.length > 1 && pk_unit_convert(spelled, &unit, &factor)) {
        name = open && open > word.at ? pk_text_between(word.at, open) : word;
        if (strcmp(unit, PK_UNIT_NS) == 0 && (!open || pk_text_is(name, "Time")))
            name = pk_text_of("wall");
    } else {
        times = 1;
    }
    if (pk_text_is(word, "Ir") || pk_text_is(word, "Instructions"))
        name = pk_text_of("instructions");
    bool is_exact = reader->writer != PROFKIT && strcmp(unit, PK_UNIT_NS) != 0 && !pk_text_starts(word, "sys") &&
                    (reader->writer != OTHER || pk_text_is(name, "instructions"));
    pk_string_id id;
    reader->lacks_counts |= pk_text_is(name, "calls");
    if (!pk_run_string(reader->run, name, &id, err) ||
        !pk_callgraph_add_column(&reader->graph, pk_run_text(reader->run, id), unit, is_exact ? PK_EXACT : PK_UNKNOWN,
                                 err))
        return false;
    reader->factors[reader->graph.measures.count - 1] = times * (uint64_t)factor;
    return true;
}

static bool read_events(struct reader *reader, struct pk_text rest, struct pk_error *err) {
    pk_string_id earlier = reader->events;
    if (!pk_run_string(reader->run, rest, &reader->events, err))
        return false;
    if (earlier)
        return earlier == reader->events || pk_fail(err, PK_E_FORMAT, "this part has other events than the first");
    for (struct pk_text word; pk_text_take_word(&rest, &word);)
        if (!add_event(reader, word, err))
            return false;
    return reader->events || pk_fail(err, PK_E_FORMAT, "\"events:\" names none");
}

static bool read_positions(struct reader *reader, struct pk_text rest, struct pk_error *err) {
    reader->position_count = 0;
    reader->line_position = NO_LINE;
    for (struct pk_text word; pk_text_take_word(&rest, &word); reader->position_count++) {
        if (reader->position_count == MOST_POSITIONS)
            return pk_fail(err, PK_E_FORMAT, "there are more than %d kinds of position", MOST_POSITIONS);
        if (pk_text_is(word, "line"))
            reader->line_position = reader->position_count;
    }
    return true;
}

/* A file of several threads' parts has one graph for them all. */
static bool read_thread(struct reader *reader, struct pk_text id, struct pk_error *err) {
    pk_labels_id labels = 0;
    if (!pk_run_set_label(reader->run, &labels, PK_LABEL_THREAD, id, err))
        return false;
    reader->graph.labels = !reader->has_threads || labels == reader->graph.labels ? labels : 0;
    reader->has_threads = true;
    return true;
}

static bool read_header(struct reader *reader, struct pk_text key, struct pk_text value, struct pk_error *err) {
    uint64_t total = 0;
    if (pk_text_is(key, "events"))
        return read_events(reader, value, err);
    if (pk_text_is(key, "positions"))
        return read_positions(reader, value, err);
    if (pk_text_is(key, "thread"))
        return read_thread(reader, value, err);
    if (pk_text_is(key, "cmd"))
        return pk_run_string(reader->run, value, &pk_run_profile(reader->run)->command, err);
    if (pk_text_is(key, "creator"))
        reader->writer = pk_text_starts(value, "callgrind") ? CALLGRIND
                         : pk_text_starts(value, "xdebug")  ? XDEBUG
                         : pk_text_starts(value, "profkit") ? PROFKIT
                                                            : OTHER;
    if (pk_text_is(key, "desc") && reader->writer == OTHER &&
        (pk_text_starts(value, "I1 cache:") || pk_text_starts(value, "Files compared:")))
        reader->writer = CACHEGRIND;
    reader->lacks_counts |= pk_text_is(key, "desc") && pk_text_is(value, "Calls: not counted");
    reader->has_summary |= pk_text_is(key, "summary");
    if (!pk_text_is(key, reader->writer == CACHEGRIND ? "summary" : "totals"))
        return true;
    reader->is_closed = reader->has_totals = true;
    pk_text_take_decimal(&value, &total);
    return pk_callgraph_add(&reader->stated_sum, total, err);
}

/* Removes the "(7)" of a compressed name. */
static bool take_number(struct pk_text *name, uint64_t *number) {
    struct pk_text rest = *name;
    if (!pk_text_take(&rest, "(") || !pk_text_take_decimal(&rest, number) || !pk_text_take(&rest, ")"))
        return false;
    *name = pk_text_trim(rest);
    return true;
}

static bool fail_undefined(uint64_t number, struct pk_error *err) {
    return pk_fail(err, PK_E_FORMAT, "no earlier line gives (%" PRIu64 ") a name", number);
}

static bool remember(struct pk_map *table, uint64_t number, uint32_t id, struct pk_error *err) {
    if (table->count > PK_MAX_FRAMES)
        return pk_fail(err, PK_E_LIMIT, "more than %u numbered names, which is the limit", PK_MAX_FRAMES);
    return pk_map_set(table, number, id, err);
}

static bool read_path(struct reader *reader, struct pk_map *table, struct pk_text name, pk_string_id *id,
                      struct pk_error *err) {
    uint64_t number;
    bool is_numbered = take_number(&name, &number);
    if (is_numbered && !name.length) {
        uint32_t known = pk_map_get(table, number);
        *id = known - 1;
        return known || fail_undefined(number, err);
    }
    *id = 0;
    return (pk_text_is(name, "???") || pk_run_string(reader->run, name, id, err)) &&
           (!is_numbered || remember(table, number, *id + 1, err));
}

/* Valgrind writes "f'2" for the deeper levels of a recursion, and "f'g'main" with --separate-callers. */
static struct pk_text strip_context(struct pk_text name, bool *is_inner) {
    for (size_t i = 1; i + 1 < name.length; i++) {
        if (name.at[i] != '\'' || strchr("<&:(, +", name.at[i - 1]))
            continue;
        struct pk_text rest = pk_text_after(name, i + 1);
        if (strchr("'(:>", *rest.at) && !pk_text_starts(rest, "(below main)") && !pk_text_starts(rest, "(anonymous "))
            continue;
        uint64_t level;
        *is_inner = pk_text_take_decimal(&rest, &level) && level > 1 && (!rest.length || *rest.at == '\'');
        return (struct pk_text){name.at, i};
    }
    return name;
}

static bool add_function(struct reader *reader, struct pk_text name, struct place *place, struct pk_error *err) {
    struct pk_callgraph_function function = {.frame = {.file = place->file, .module = place->object}};
    if (reader->writer == CALLGRIND)
        name = strip_context(name, &function.is_inner);
    if (reader->writer == PROFKIT && (function.is_inner = pk_text_ends(name, "'2")))
        name.length -= 2;
    reader->has_levels |= function.is_inner;
    if (reader->writer == XDEBUG) {
        function.frame.language = PK_LANGUAGE_PHP;
        function.frame.kind = pk_text_starts(name, "php::") ? PK_FRAME_NATIVE : PK_FRAME_INTERPRETED;
    }
    struct pk_text rest = name;
    uint64_t address;
    bool is_address =
        reader->writer != PROFKIT && pk_text_starts(name, "0x") && pk_text_take_hex(&rest, &address) && !rest.length;
    return (is_address ? pk_name_address(reader->run, &function.frame, PK_AT_OFFSET, address, err)
                       : pk_text_is(name, "???") || pk_run_string(reader->run, name, &function.frame.function, err)) &&
           pk_callgraph_add_function(&reader->graph, function, &place->function, err);
}

/* Callgrind numbers a function once for each of its files, objects and contexts, and anew in each part. */
static bool read_function(struct reader *reader, struct pk_text name, struct place *place, struct pk_error *err) {
    uint64_t number;
    bool is_numbered = take_number(&name, &number);
    if (!reader->events)
        return pk_fail(err, PK_E_FORMAT, "a function comes before the \"events:\" line");
    if (is_numbered && !name.length)
        return (place->function = pk_map_get(&reader->functions, number)) || fail_undefined(number, err);
    struct pk_digest key = pk_digest_bytes(name.at, name.length);
    key.check ^= pk_pair(place->object, place->file);
    key.hash ^= pk_hash_number(key.check);
    if (!(place->function = pk_map_get_digest(&reader->known, key)) &&
        (!add_function(reader, name, place, err) || !pk_map_set_digest(&reader->known, key, place->function, err)))
        return false;
    return !is_numbered || remember(&reader->functions, number, place->function, err);
}

static bool read_callee(struct reader *reader, struct pk_text name, struct pk_error *err) {
    reader->callee.object = reader->has_callee_object ? reader->callee.object : reader->here.object;
    reader->callee.file = reader->has_callee_file ? reader->callee.file : reader->here.file;
    reader->has_callee_object = reader->has_callee_file = false;
    return read_function(reader, name, &reader->callee, err);
}

static bool read_setting(struct reader *reader, struct pk_text key, struct pk_text value, struct pk_error *err) {
    struct place unused = reader->here;
    if (pk_text_is(key, "calls")) {
        reader->in_call = true;
        return (reader->callee.function && pk_text_take_decimal(&value, &reader->call_count)) ||
               pk_fail(err, PK_E_FORMAT, "\"calls=\" needs a count, and a \"cfn=\" before it");
    }
    if (pk_text_is(key, "cfn"))
        return read_callee(reader, value, err);
    if (pk_text_is(key, "cfi") || pk_text_is(key, "cfl"))
        return (reader->has_callee_file = read_path(reader, &reader->files, value, &reader->callee.file, err));
    if (pk_text_is(key, "cob"))
        return (reader->has_callee_object = read_path(reader, &reader->objects, value, &reader->callee.object, err));
    if (pk_text_is(key, "fn"))
        return read_function(reader, value, &reader->here, err);
    if (pk_text_is(key, "fl") || pk_text_is(key, "fi") || pk_text_is(key, "fe"))
        return read_path(reader, &reader->files, value, &reader->here.file, err);
    if (pk_text_is(key, "ob"))
        return read_path(reader, &reader->objects, value, &reader->here.object, err);
    /* Jumps cost nothing, but their lines may give a name its number. */
    if (pk_text_is(key, "jfi"))
        return read_path(reader, &reader->files, value, &unused.file, err);
    if (pk_text_is(key, "jfn") || pk_text_is(key, "frfn"))
        return read_function(reader, value, &unused, err);
    return pk_text_is(key, "jump") || pk_text_is(key, "jcnd") || pk_text_is(key, "rec") ||
           pk_fail(err, PK_E_FORMAT, "\"%.*s=\" is not part of the format", PK_QUOTE(key));
}

/* `rest` starts with no blank, and loses those after the number. */
static inline bool take_value(struct pk_text *rest, uint64_t *value) {
    size_t length = 0;
    for (*value = 0; length < rest->length && length < 19 && pk_is_digit(rest->at[length]); length++)
        *value = *value * 10 + (uint64_t)(rest->at[length] - '0');
    if (length < rest->length && !pk_is_blank(rest->at[length])) {
        if (!(pk_text_starts(*rest, "0x") ? pk_text_take_hex(rest, value) : pk_text_take_decimal(rest, value)) ||
            (rest->length && !pk_is_blank(*rest->at)))
            return false;
        length = 0;
    } else if (!length) {
        return false;
    }
    while (length < rest->length && pk_is_blank(rest->at[length]))
        length++;
    *rest = pk_text_after(*rest, length);
    return true;
}

static bool take_position(struct pk_text *rest, uint64_t *position) {
    int sign = rest->length ? (unsigned char)*rest->at : 0;
    uint64_t value;
    if (sign == '*' || sign == '+' || sign == '-')
        *rest = pk_text_trim(pk_text_after(*rest, 1));
    if (sign == '*')
        return true;
    if (!take_value(rest, &value))
        return false;
    *position = sign == '+' ? *position + value : sign == '-' ? *position - value : value;
    return true;
}

static bool find_cost(struct reader *reader, struct pk_error *err) {
    uint64_t line = reader->positions[reader->line_position];
    struct pk_callgraph_cost cost = {reader->here.function, reader->in_call ? reader->callee.function : 0,
                                     reader->here.file, line <= UINT32_MAX ? (uint32_t)line : 0};
    if (!cost.function)
        return pk_fail(err, PK_E_FORMAT, "a cost comes before the first \"fn=\"");
    if (memcmp(&cost, &reader->last_cost, sizeof cost) == 0)
        return true;
    struct pk_frame *frame = &reader->graph.functions.items[cost.function].frame;
    if (!frame->line && frame->file == cost.file)
        frame->line = cost.line;
    reader->last_cost = cost;
    return pk_callgraph_cost(&reader->graph, cost, &reader->last_index, err);
}

static bool read_costs(struct reader *reader, struct pk_text rest, struct pk_error *err) {
    struct pk_callgraph *graph = &reader->graph;
    for (size_t i = 0; i < reader->position_count; i++)
        if (!take_position(&rest, &reader->positions[i]))
            return pk_fail(err, PK_E_FORMAT, "expected a position, found '%.*s'", PK_QUOTE(rest));
    if (!find_cost(reader, err))
        return false;
    int64_t *weights = pk_callgraph_weights(graph, reader->last_index);
    for (size_t column = 0; rest.length; column++) {
        uint64_t value, scaled;
        bool is_negative = *rest.at == '-';
        rest = pk_text_after(rest, is_negative);
        if (column == graph->measures.count)
            return pk_fail(err, PK_E_FORMAT, "there are more costs than the %zu events", graph->measures.count);
        if (!take_value(&rest, &value))
            return pk_fail(err, PK_E_FORMAT, "expected a cost, found '%.*s'", PK_QUOTE(rest));
        reader->negatives += is_negative;
        value = is_negative ? 0 : value;
        scaled = __builtin_mul_overflow(value, reader->factors[column], &scaled) ? UINT64_MAX : scaled;
        if (!pk_callgraph_add(&weights[column], scaled, err) ||
            (!column && !reader->in_call && !pk_callgraph_add(&reader->own_sum, value, err)))
            return false;
    }
    reader->is_closed = false;
    if (!reader->in_call)
        return true;
    reader->in_call = false;
    graph->has_counts |= reader->call_count > 0;
    return pk_callgraph_add(&weights[pk_callgraph_count_column(graph)], reader->call_count, err) &&
           pk_callgraph_add(&graph->functions.items[reader->callee.function].calls, reader->call_count, err);
}

static bool read_line(struct reader *reader, struct pk_text line, struct pk_error *err) {
    if (pk_is_digit(*line.at) || *line.at == '+' || *line.at == '-' || *line.at == '*')
        return read_costs(reader, line, err);
    if (*line.at == '#' || *line.at == '=')
        return true;
    if (reader->in_call)
        return pk_fail(err, PK_E_FORMAT, "the line after \"calls=\" does not have the cost of the calls");
    struct pk_text key = {line.at, 0};
    while (key.length < line.length && isalpha((unsigned char)line.at[key.length]))
        key.length++;
    if (key.length == line.length || (line.at[key.length] != '=' && line.at[key.length] != ':'))
        return pk_fail(err, PK_E_FORMAT, "expected a cost, \"key=\" or \"key:\", found '%.*s'", PK_QUOTE(line));
    struct pk_text value = pk_text_trim(pk_text_after(line, key.length + 1));
    return line.at[key.length] == '=' ? read_setting(reader, key, value, err) : read_header(reader, key, value, err);
}

static bool check_end(struct reader *reader, struct pk_error *err) {
    struct pk_run *run = reader->run;
    if (!reader->events)
        return pk_fail(err, PK_E_FORMAT, "it has no \"events:\" line, so it may be truncated");
    if (reader->in_call || (!reader->is_closed && reader->writer != OTHER && reader->writer != XDEBUG))
        return pk_fail(err, PK_E_FORMAT, "the file is truncated: it ends before %s",
                       reader->in_call ? "the cost of a call" : "the line with its totals");
    const char *event = pk_run_text(run, run->measures.items[reader->graph.measures.items[0]].name);
    return (!reader->has_totals || reader->own_sum == reader->stated_sum || reader->negatives ||
            pk_run_add_note(run, &totals_note,
                            PK_NOTE_VALUES(PK_INT(reader->own_sum), PK_STRING(event), PK_INT(reader->stated_sum)),
                            err)) &&
           (reader->writer != XDEBUG || reader->has_summary || pk_run_add_note(run, &unfinished_note, NULL, err)) &&
           (!reader->negatives || pk_run_add_note(run, &negative_note, PK_NOTE_VALUES(PK_INT(reader->negatives)), err));
}

static bool read_lines(struct reader *reader, struct pk_input *input, struct pk_error *err) {
    for (struct pk_text line; pk_lines_next(input, &line, err);)
        if (!line.at || !read_line(reader, line, err))
            return !line.at;
    return false;
}

static bool load(const struct pk_import *import, struct pk_error *err) {
    struct reader reader = {.run = import->run, .graph.run = import->run, .position_count = 1};
    bool ok = (read_lines(&reader, import->input, err) || pk_wrap_line(import->input, err)) && check_end(&reader, err);
    reader.graph.has_counts &= !reader.lacks_counts;
    /* With --separate-recs=1, callgrind names no levels. */
    reader.graph.parts_recursion = reader.has_levels || reader.writer == PROFKIT;
    ok = ok && pk_callgraph_finish(&reader.graph, err);
    pk_callgraph_fini(&reader.graph);
    pk_map_fini(&reader.objects);
    pk_map_fini(&reader.files);
    pk_map_fini(&reader.functions);
    pk_map_fini(&reader.known);
    return ok;
}

const struct pk_importer pk_importer_callgrind = {.name = "callgrind",
                                                  .description = "callgrind, cachegrind and Xdebug",
                                                  .extensions = "callgrind cachegrind",
                                                  .sniff = sniff,
                                                  .load = load};
