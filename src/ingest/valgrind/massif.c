/* Valgrind's massif.out files: snapshots of the live heap. Only some have a tree of stacks. The others feed a counter
 * alone, except for the last, which `live` must not miss. --xtree-memory uses the format for six measures of one
 * moment, each as a snapshot. */
#include "ingest/kit/importer.h"
#include "ingest/kit/lines.h"
#include "ingest/valgrind/frame.h"
#include "model/events/events.h"

static const struct pk_note_kind higher_snapshot = {
    "massif.higher-snapshot", PK_NOTE_CAUTION,
    .wording = "A snapshot without stacks was higher, at {bytes}. Give massif --peak-inaccuracy=0 to catch the peak.",
    .concerns = "peak"};
static const struct pk_note_kind last_without_stacks = {
    "massif.last-without-stacks", PK_NOTE_CAUTION,
    .wording = "massif's last snapshot has no stacks. Its option --detailed-freq=1 gives them to all.",
    .concerns = "live"};

static const struct pk_note_kind stack_memory = {
    "massif.stack-memory", PK_NOTE_HINT,
    .wording = "This is the heap alone. The program's stacks took up to {bytes}, which `timeline` shows as a counter."};

/* By what the root of a tree says. */
static const struct xtree_measure {
    const char *label, *name, *unit;
} xtree_measures[] = {
    {"curB :", "live", PK_UNIT_BYTES},          {"curBk :", "live-objects", PK_UNIT_COUNT},
    {"totB :", "bytes", PK_UNIT_BYTES},         {"totBk :", "allocs", PK_UNIT_COUNT},
    {"totFdB :", "bytes-freed", PK_UNIT_BYTES}, {"totFdBk :", "frees", PK_UNIT_COUNT},
};

#define NO_DETAIL "[snapshot without stacks]"
#define BELOW_THRESHOLD "[below massif's threshold]"

/* A node of the tree whose children are still being read. The tree is inverted: children are callers. */
struct node {
    struct pk_valgrind_frame frame;
    uint64_t children_left;
    int64_t own_bytes;
};

typedef PK_VEC(struct pk_holding) holding_list;

struct reader {
    struct pk_run *run;
    struct pk_events *events;
    int64_t time_factor;
    int64_t time, bytes; /* of the snapshot being read */
    int64_t highest, highest_without_tree, highest_stacks;
    const struct xtree_measure *xtree; /* what this snapshot is of */
    bool is_xtree;
    bool in_snapshot, is_whole, wants_tree, has_tree;
    PK_VEC(struct node) path;
    holding_list holdings, peak; /* the second are those of the highest snapshot with a tree */
};

static bool take_amount(struct pk_text *rest, int64_t factor, int64_t *amount, struct pk_error *err) {
    uint64_t number;
    if (!pk_text_take_decimal(rest, &number))
        return pk_fail(err, PK_E_FORMAT, "a number is missing, or too large");
    return !__builtin_mul_overflow(number, factor, amount) ||
           pk_fail(err, PK_E_LIMIT, "the number would overflow 64 bits");
}

static bool read_label(struct reader *r, struct pk_text label, struct node *node, struct pk_error *err) {
    return pk_text_starts(label, "in ") ? pk_run_named_frame(r->run, pk_text_of(BELOW_THRESHOLD), &node->frame.id, err)
                                        : pk_valgrind_frame_read(r->run, label, &node->frame, err);
}

/* Charges the innermost open node's own bytes to the path from it to the allocation site. */
static bool hold(struct reader *r, struct pk_error *err) {
    const struct node *path = r->path.items;
    struct pk_holding holding = {.bytes = path[r->path.count - 1].own_bytes};
    struct pk_valgrind_frame caller = {0};
    for (size_t i = r->path.count - 1; holding.bytes && i > 0; caller = path[i--].frame)
        if (!pk_valgrind_frame_push(r->run, &holding.stack, caller, path[i].frame, err))
            return false;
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
    for (size_t i = 0; !r->path.count && i < PK_COUNT(xtree_measures); i++)
        r->xtree = pk_text_take(&line, xtree_measures[i].label) ? &xtree_measures[i] : r->xtree;
    if (!pk_vec_push(&r->path, node, err))
        return false;
    for (; r->path.count && !r->path.items[r->path.count - 1].children_left; r->path.count--)
        if (!hold(r, err))
            return false;
    r->wants_tree = r->path.count > 0;
    return true;
}

static bool add_holdings(struct pk_run *run, const holding_list *holdings, const char *name, const char *unit, int sign,
                         struct pk_error *err) {
    uint32_t measure, sample;
    bool ok = pk_run_measure(run, name, unit, PK_EXACT, &measure, err);
    for (size_t i = 0; ok && i < holdings->count; i++)
        ok = pk_run_sample(run, holdings->items[i].stack, 0, &sample, err) &&
             pk_run_add(run, sample, measure, sign * pk_weight_of(holdings->items[i].bytes), PK_NO_NOISE, err);
    return ok;
}

static bool end_snapshot(struct reader *r, bool is_last, struct pk_error *err) {
    if ((r->is_xtree |= r->xtree != NULL)) {
        bool ok = !r->xtree || add_holdings(r->run, &r->holdings, r->xtree->name, r->xtree->unit, 1, err);
        r->holdings.count = 0;
        r->xtree = NULL;
        return ok;
    }
    if (!r->has_tree && r->bytes) {
        struct pk_holding all = {.bytes = r->bytes};
        pk_frame_id frame;
        if (!pk_run_named_frame(r->run, pk_text_of(NO_DETAIL), &frame, err) ||
            !pk_run_push(r->run, &all.stack, frame, err) || !pk_vec_push(&r->holdings, all, err))
            return false;
    }
    bool counts = r->has_tree || !r->bytes || is_last;
    if (!pk_events_counter(r->events, r->time, 0, pk_text_of("heap"), PK_UNIT_BYTES, r->bytes, err) ||
        (counts && !pk_events_snapshot(r->events, r->time, r->holdings.items, r->holdings.count, err)))
        return false;
    int64_t *highest = r->has_tree ? &r->highest : &r->highest_without_tree;
    if (r->has_tree && r->bytes > *highest) {
        holding_list spare = r->peak;
        r->peak = r->holdings;
        r->holdings = spare;
    }
    *highest = r->bytes > *highest ? r->bytes : *highest;
    r->holdings.count = is_last ? r->holdings.count : 0;
    return true;
}

/* A last snapshot without stacks says nothing of who held the peak, so the highest one with stacks takes its place. */
static bool restore_peak(struct reader *r, struct pk_error *err) {
    return r->has_tree || !r->highest || r->bytes <= r->highest ||
           (add_holdings(r->run, &r->holdings, "peak", PK_UNIT_BYTES, -1, err) &&
            add_holdings(r->run, &r->peak, "peak", PK_UNIT_BYTES, 1, err));
}

static bool read_stack_memory(struct reader *r, struct pk_text line, struct pk_error *err) {
    int64_t bytes;
    if (!take_amount(&line, 1, &bytes, err))
        return false;
    r->highest_stacks = bytes > r->highest_stacks ? bytes : r->highest_stacks;
    return !r->highest_stacks ||
           pk_events_counter(r->events, r->time, 0, pk_text_of("stacks"), PK_UNIT_BYTES, bytes, err);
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
    if (pk_text_take(&line, "mem_stacks_B="))
        return read_stack_memory(r, line, err);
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
    if (r->highest_stacks && !pk_run_add_note(r->run, &stack_memory, PK_NOTE_VALUES(PK_INT(r->highest_stacks)), err))
        return false;
    if (r->highest_without_tree > r->highest && (r->highest || r->highest_without_tree > r->bytes) &&
        !pk_run_add_note(r->run, &higher_snapshot, PK_NOTE_VALUES(PK_INT(r->highest_without_tree)), err))
        return false;
    return r->has_tree || !r->bytes || pk_run_add_note(r->run, &last_without_stacks, NULL, err);
}

static bool load(const struct pk_import *import, struct pk_error *err) {
    struct reader r = {.run = import->run, .time_factor = 1};
    bool ok = pk_events_open(r.run, (struct pk_events_options){.heap = true}, &r.events, err) &&
              read_lines(&r, import->input, err) &&
              (r.is_xtree || (add_notes(&r, err) && pk_events_finish(r.events, err) && restore_peak(&r, err)));
    pk_events_close(r.events);
    pk_vec_free(&r.path);
    pk_vec_free(&r.holdings);
    pk_vec_free(&r.peak);
    return ok;
}

static bool sniff(struct pk_text head) {
    struct pk_text rest = head;
    return pk_text_starts(pk_lines_take(&rest), "desc:") && pk_text_find(head, "time_unit:");
}

const struct pk_importer pk_importer_massif = {
    .name = "massif", .description = "Valgrind's massif.out", .extensions = "massif ms", .sniff = sniff, .load = load};
