/* Valgrind's massif.out files: snapshots of the live heap. Only some have a tree of stacks. The others feed a counter
 * alone, except for the last, which `live` must not miss. */
#include "ingest/kit/importer.h"
#include "ingest/kit/lines.h"
#include "ingest/kit/names.h"
#include "model/events/events.h"

static const struct pk_note_kind higher_snapshot = {
    "massif.higher-snapshot", PK_NOTE_CAUTION,
    .wording = "A snapshot without stacks was higher, at {bytes}. Give massif --peak-inaccuracy=0 to catch the peak.",
    .concerns = "peak"};
static const struct pk_note_kind last_without_stacks = {
    "massif.last-without-stacks", PK_NOTE_CAUTION,
    .wording = "massif's last snapshot has no stacks. Its option --detailed-freq=1 gives them to all.",
    .concerns = "live"};

#define NO_DETAIL "[snapshot without stacks]"
#define BELOW_THRESHOLD "[below massif's threshold]"

/* A node of the tree whose children are still being read. The tree is inverted: children are callers. */
struct node {
    pk_frame_id frame;
    uint64_t address, children_left;
    int64_t own_bytes;
};

struct reader {
    struct pk_run *run;
    struct pk_events *events;
    int64_t time_factor;
    int64_t time, bytes; /* of the snapshot being read */
    int64_t highest, highest_without_tree;
    bool in_snapshot, is_whole, wants_tree, has_tree;
    PK_VEC(struct node) path;
    PK_VEC(struct pk_holding) holdings;
};

static bool take_amount(struct pk_text *rest, int64_t factor, int64_t *amount, struct pk_error *err) {
    uint64_t number;
    if (!pk_text_take_decimal(rest, &number))
        return pk_fail(err, PK_E_FORMAT, "a number is missing, or too large");
    return !__builtin_mul_overflow(number, factor, amount) ||
           pk_fail(err, PK_E_LIMIT, "the number would overflow 64 bits");
}

/* Removes a closing " (...)" from `label`. A C++ name has parentheses of its own, and a path may have too. */
static struct pk_text take_place(struct pk_text *label) {
    size_t depth = 0;
    for (size_t i = label->length; pk_text_ends(*label, ")") && i-- > 1;) {
        depth += label->at[i] == ')';
        if (label->at[i] != '(' || --depth)
            continue;
        if (label->at[i - 1] != ' ')
            break;
        struct pk_text place = pk_text_between(label->at + i + 1, label->at + label->length - 1);
        label->length = i - 1;
        return place;
    }
    return (struct pk_text){"", 0};
}

/* "FILE:LINE" or "in MODULE". */
static bool read_place(struct pk_run *run, struct pk_text place, struct pk_frame *frame, struct pk_error *err) {
    if (pk_text_starts(place, "in "))
        return pk_run_string(run, pk_text_after(place, 3), &frame->module, err);
    const char *colon = memrchr(place.at, ':', place.length);
    if (!colon)
        return true;
    struct pk_text digits = pk_text_between(colon + 1, place.at + place.length);
    uint64_t line;
    frame->line = pk_text_take_decimal(&digits, &line) && line <= INT32_MAX ? (uint32_t)line : 0;
    return pk_run_string(run, pk_text_between(place.at, colon), &frame->file, err);
}

static bool read_label(struct reader *r, struct pk_text label, struct node *node, struct pk_error *err) {
    if (pk_text_starts(label, "in "))
        return pk_run_named_frame(r->run, pk_text_of(BELOW_THRESHOLD), &node->frame, err);
    struct pk_text address = label;
    if (!pk_text_take_hex(&label, &node->address) || !pk_text_take(&label, ":"))
        return pk_fail(err, PK_E_FORMAT, "'%.*s' does not start with an address", PK_QUOTE(address));
    address.length = (size_t)(label.at - address.at) - 1;
    label = pk_text_trim(label);
    struct pk_frame frame = {0};
    if (!pk_text_is(label, "(below main)") && !read_place(r->run, take_place(&label), &frame, err))
        return false;
    /* The address keeps massif's capitals, so that it can be found in the file. */
    return (pk_text_is(label, "???") ? pk_name_place(r->run, &frame, PK_AT_ADDRESS, address, err)
                                     : pk_run_string(r->run, label, &frame.function, err)) &&
           pk_run_frame(r->run, frame, &node->frame, err);
}

/* Charges the innermost open node's own bytes to the path from it to the allocation site. */
static bool hold(struct reader *r, struct pk_error *err) {
    const struct node *path = r->path.items;
    struct pk_holding holding = {.bytes = path[r->path.count - 1].own_bytes};
    for (size_t i = r->path.count - 1; holding.bytes && i > 0; i--) {
        struct pk_frame frame = r->run->frames.items[path[i].frame];
        /* Functions inlined into each other repeat an address. So does recursion, but it repeats the frame too. */
        frame.inlined = i + 1 < r->path.count && path[i].address && path[i].address == path[i + 1].address &&
                        path[i].frame != path[i + 1].frame;
        pk_frame_id id;
        if (!pk_run_frame(r->run, frame, &id, err) || !pk_run_push(r->run, &holding.stack, id, err))
            return false;
    }
    return !holding.bytes || pk_vec_push(&r->holdings, holding, err);
}

static bool read_node(struct reader *r, struct pk_text line, struct pk_error *err) {
    enum { DEEPEST = 1000 }; /* massif's --depth stops at 200 */
    struct node node = {0};
    if (!pk_text_take(&line, "n") || !pk_text_take_decimal(&line, &node.children_left) || !pk_text_take(&line, ":"))
        return pk_fail(err, PK_E_FORMAT, "the tree of a snapshot ends too early");
    if (!take_amount(&line, 1, &node.own_bytes, err))
        return false;
    if (r->path.count == DEEPEST)
        return pk_fail(err, PK_E_LIMIT, "a stack is deeper than %d frames, which is the limit for massif", DEEPEST);
    if (r->path.count) {
        struct node *parent = &r->path.items[r->path.count - 1];
        if (node.own_bytes > parent->own_bytes)
            return pk_fail(err, PK_E_FORMAT, "the callers of a function hold more bytes than it does");
        parent->own_bytes -= node.own_bytes;
        parent->children_left--;
        if (!read_label(r, pk_text_trim(line), &node, err))
            return false;
    }
    if (!pk_vec_push(&r->path, node, err))
        return false;
    for (; r->path.count && !r->path.items[r->path.count - 1].children_left; r->path.count--)
        if (!hold(r, err))
            return false;
    r->wants_tree = r->path.count > 0;
    return true;
}

static bool end_snapshot(struct reader *r, bool is_last, struct pk_error *err) {
    if (!r->has_tree && r->bytes) {
        struct pk_holding all = {.bytes = r->bytes};
        pk_frame_id frame;
        if (!pk_run_named_frame(r->run, pk_text_of(NO_DETAIL), &frame, err) ||
            !pk_run_push(r->run, &all.stack, frame, err) || !pk_vec_push(&r->holdings, all, err))
            return false;
    }
    bool counts = r->has_tree || !r->bytes || is_last;
    int64_t *highest = counts ? &r->highest : &r->highest_without_tree;
    if (r->bytes > *highest)
        *highest = r->bytes;
    bool ok = pk_events_counter(r->events, r->time, 0, pk_text_of("heap"), PK_UNIT_BYTES, r->bytes, err) &&
              (!counts || pk_events_snapshot(r->events, r->time, r->holdings.items, r->holdings.count, err));
    r->holdings.count = 0;
    return ok;
}

static bool read_time_unit(struct reader *r, struct pk_text unit, struct pk_error *err) {
    if (pk_text_is(unit, "ms"))
        r->time_factor = 1000 * 1000;
    else if (pk_text_is(unit, "i") || pk_text_is(unit, "B"))
        pk_events_options(r->events)->time_unit = unit.at[0] == 'B' ? PK_UNIT_BYTES : PK_TIME_INSTRUCTIONS;
    else
        return pk_fail(err, PK_E_FORMAT, "the time unit '%.*s' is none of i, ms and B", PK_QUOTE(unit));
    return true;
}

static bool read_line(struct reader *r, struct pk_text line, struct pk_error *err) {
    if (r->wants_tree)
        return read_node(r, line, err);
    if (pk_text_take(&line, "cmd:"))
        return pk_run_string(r->run, pk_text_trim(line), &pk_run_profile(r->run)->command, err);
    if (pk_text_take(&line, "time_unit:"))
        return read_time_unit(r, pk_text_trim(line), err);
    if (pk_text_take(&line, "snapshot=")) {
        bool ok = r->is_whole
                      ? end_snapshot(r, false, err)
                      : !r->in_snapshot || pk_fail(err, PK_E_FORMAT, "the snapshot before this one has no heap_tree");
        r->in_snapshot = true;
        r->is_whole = false;
        return ok;
    }
    if (pk_text_take(&line, "time="))
        return take_amount(&line, r->time_factor, &r->time, err);
    if (pk_text_take(&line, "mem_heap_B="))
        return take_amount(&line, 1, &r->bytes, err);
    if (pk_text_take(&line, "heap_tree=")) {
        r->is_whole = r->in_snapshot;
        r->has_tree = r->wants_tree = pk_text_is(line, "detailed") || pk_text_is(line, "peak");
        return r->has_tree || pk_text_is(line, "empty") ||
               pk_fail(err, PK_E_FORMAT, "heap_tree is '%.*s', not empty, detailed or peak", PK_QUOTE(line));
    }
    return pk_text_starts(line, "#") || pk_text_starts(line, "desc:") || pk_text_starts(line, "mem_") ||
           pk_fail(err, PK_E_FORMAT, "'%.*s' is no line of a massif file", PK_QUOTE(line));
}

static bool read_lines(struct reader *r, struct pk_input *input, struct pk_error *err) {
    struct pk_text line;
    do {
        if (!pk_lines_next(input, &line, err) || (line.at && !read_line(r, line, err)))
            return pk_wrap_line(input, err);
    } while (line.at);
    if (!r->is_whole || r->wants_tree)
        return pk_fail(err, PK_E_FORMAT, "the file is truncated: it does not end with a whole snapshot");
    return end_snapshot(r, true, err);
}

static bool add_notes(const struct reader *r, struct pk_error *err) {
    if (r->highest_without_tree > r->highest &&
        !pk_run_add_note(r->run, &higher_snapshot, PK_NOTE_VALUES(PK_INT(r->highest_without_tree)), err))
        return false;
    return r->has_tree || !r->bytes || pk_run_add_note(r->run, &last_without_stacks, NULL, err);
}

static bool load(const struct pk_import *import, struct pk_error *err) {
    struct reader r = {.run = import->run, .time_factor = 1};
    bool ok = pk_events_open(r.run, (struct pk_events_options){.heap = true}, &r.events, err) &&
              read_lines(&r, import->input, err) && add_notes(&r, err) && pk_events_finish(r.events, err);
    pk_events_close(r.events);
    pk_vec_free(&r.path);
    pk_vec_free(&r.holdings);
    return ok;
}

static bool sniff(struct pk_text head) {
    struct pk_text rest = head;
    return pk_text_starts(pk_lines_take(&rest), "desc:") && pk_text_find(head, "time_unit:");
}

const struct pk_importer pk_importer_massif = {
    .name = "massif", .description = "Valgrind's massif.out", .extensions = "massif", .sniff = sniff, .load = load};
