/* An edit shifts all the lines below it alike. So each file is walked from the top, and its lines are given the shifts
 * under which they best resemble the new run's, where each change of shift has a price (Viterbi's algorithm). */
#include "report/diff/match.h"

#include "report/diff/names.h"
#include "report/query/provenance.h"

#include <math.h>

static const struct pk_note_kind lines_matched = {"diff.lines-matched", PK_NOTE_HINT,
                                                  .wording = "In {} file{s}, lines of '{}' were renumbered as those of "
                                                             "'{}' that they resemble in function, calls and weight."};

enum { MOST_SHIFTS = 32, NEIGHBOURS = 8, ENOUGH_SAMPLES = 5 };
/* A line scores 1 for being there, 1 for the same calls and up to 1 for its weight. */
#define PRICE_OF_SHIFT 1.2

struct line {
    uint32_t file, function, number; /* the first two are ids in `names` */
    uint32_t matched;                /* of the base: its number in the new run, or 0 if it has none */
    pk_string_id build_id;
    uint64_t callees; /* a bit for each, by its hash */
    bool is_library;
    double weight, variance;
};

struct side {
    const struct pk_selection *selection;
    uint32_t *frame_lines; /* by frame: one more than the index */
    PK_VEC(struct line) lines;
    PK_VEC(struct line *) order;
    struct pk_map places; /* by function and number: one more than the index */
};

struct shift {
    int64_t by;
    double votes;
};

struct matcher {
    struct pk_strtab names;
    struct side base, new;
    PK_VEC(struct shift) shifts; /* of the file in hand */
};

/* `callees` gets a hash of each frame's function. */
static bool list_lines(struct matcher *m, struct side *side, uint8_t *callees, struct pk_error *err) {
    const struct pk_run *run = side->selection->run;
    struct pk_out name = {0};
    bool ok = true;
    for (size_t id = 1; ok && id < run->frames.count; id++) {
        const struct pk_frame *frame = &run->frames.items[id];
        struct line line = {.number = frame->line, .matched = frame->line, .build_id = frame->build_id};
        pk_out_clear(&name);
        pk_diff_rename(PK_BY_FUNCTION, pk_run_text(run, frame->function), &name);
        callees[id] = (uint8_t)(pk_hash_bytes(pk_out_text(&name).at, name.bytes.count) % 64);
        if (!frame->line || !frame->file)
            continue;
        line.is_library = pk_frame_is_library(run, frame);
        pk_out_printf(&name, " %s", pk_run_text(run, frame->file));
        ok = pk_strtab_intern(&m->names, pk_out_text(&name), &line.function, err) && pk_out_flush(&name, err) &&
             pk_strtab_intern(&m->names, pk_strtab_text(&run->strings, frame->file), &line.file, err);
        uint64_t place = pk_pair(line.function, line.number);
        if (ok && !pk_map_get(&side->places, place))
            ok = pk_vec_push(&side->lines, line, err) &&
                 pk_map_set(&side->places, place, (uint32_t)side->lines.count, err);
        side->frame_lines[id] = pk_map_get(&side->places, place);
    }
    pk_out_fini(&name);
    return ok;
}

static bool weigh_lines(struct side *side, const uint8_t *callees, struct pk_error *err) {
    const struct pk_selection *selection = side->selection;
    const struct pk_tree *stacks = &selection->run->stacks;
    double(*sums)[2]; /* by stack: weight and variance */
    if (!pk_array_new(sums, pk_tree_size(stacks), err))
        return false;
    for (size_t i = 0; i < selection->items.count; i++) {
        const struct pk_item *item = &selection->items.items[i];
        sums[item->sample.stack][0] += fabs(pk_weight_real(item->weight)) / selection->divisor;
        sums[item->sample.stack][1] += item->noise.variance / selection->divisor / selection->divisor;
    }
    for (pk_stack_id id = pk_tree_size(stacks) - 1; side->lines.items && id > 0; id--) {
        struct pk_node node = stacks->nodes.items[id];
        uint32_t line = side->frame_lines[node.key], caller = side->frame_lines[stacks->nodes.items[node.parent].key];
        if (line) {
            side->lines.items[line - 1].weight += sums[id][0];
            side->lines.items[line - 1].variance += sums[id][1];
        }
        if (caller)
            side->lines.items[caller - 1].callees |= (uint64_t)1 << callees[node.key];
        sums[node.parent][0] += sums[id][0];
        sums[node.parent][1] += sums[id][1];
    }
    free(sums);
    return true;
}

static int compare_in_file(const void *left, const void *right) {
    const struct line *a = *(struct line *const *)left, *b = *(struct line *const *)right;
    return a->file != b->file ? PK_ORDER(a->file, b->file)
                              : PK_ORDER(pk_pair(a->number, a->function), pk_pair(b->number, b->function));
}

static int compare_in_function(const void *left, const void *right) {
    const struct line *a = *(struct line *const *)left, *b = *(struct line *const *)right;
    return PK_ORDER(pk_pair(a->function, a->number), pk_pair(b->function, b->number));
}

static bool read_side(struct matcher *m, struct side *side, int (*compare)(const void *, const void *),
                      struct pk_error *err) {
    size_t frames = side->selection->run->frames.count;
    uint8_t *callees = NULL;
    bool ok = pk_array_new(side->frame_lines, frames, err) && pk_array_new(callees, frames, err) &&
              list_lines(m, side, callees, err) && weigh_lines(side, callees, err);
    for (size_t i = 0; ok && i < side->lines.count; i++)
        ok =
            pk_vec_push(&side->order, &side->lines.items[i], err); /* NOLINT(bugprone-sizeof-expression): of pointers */
    pk_vec_sort(&side->order, compare);                            /* NOLINT(bugprone-sizeof-expression): of pointers */
    free(callees);
    return ok;
}

/* A line of few samples is missing from a profile by chance, and meets another by chance, so it proves little. */
static double trust(const struct line *line) {
    return line->variance > 0 ? pow(fmin(1, line->weight * line->weight / line->variance / ENOUGH_SAMPLES), 2)
                              : line->weight > 0;
}

static double likeness(const struct line *a, const struct line *b) {
    double weights = a->weight == b->weight ? 1 : fmin(a->weight, b->weight) / fmax(a->weight, b->weight);
    double calls = a->callees == b->callees ? 1 : a->callees & b->callees ? 0.5 : 0;
    return (1 + calls + weights) * fmin(trust(a), trust(b));
}

static double score(const struct matcher *m, const struct line *line, int64_t shift) {
    int64_t number = line->number + shift;
    uint32_t found =
        number > 0 && number <= UINT32_MAX ? pk_map_get(&m->new.places, pk_pair(line->function, (uint32_t)number)) : 0;
    return found ? likeness(line, &m->new.lines.items[found - 1]) : 0;
}

/* The first of the new run's lines, in their order, that is not before this place. */
static size_t find_place(const struct side *new, uint32_t function, uint32_t number) {
    size_t first = 0;
    for (size_t end = new->order.count; first < end;) {
        size_t middle = first + (end - first) / 2;
        if (pk_pair(new->order.items[middle]->function, new->order.items[middle]->number) < pk_pair(function, number))
            first = middle + 1;
        else
            end = middle;
    }
    return first;
}

static int compare_by_size(const void *left, const void *right) {
    return PK_ORDER(((const struct shift *)left)->by, ((const struct shift *)right)->by);
}

static int compare_by_votes(const void *left, const void *right) {
    const struct shift *a = left, *b = right;
    return a->votes != b->votes ? PK_ORDER(b->votes, a->votes) : PK_ORDER(a->by, b->by);
}

/* Each line votes for the shifts that lead to the nearest lines of its function. No shift at all comes first. */
static bool choose_shifts(struct matcher *m, struct line *const *lines, size_t count, struct pk_error *err) {
    m->shifts.count = 0;
    bool ok = pk_vec_push(&m->shifts, ((struct shift){0, INFINITY}), err);
    for (size_t i = 0; ok && i < count; i++) {
        size_t near = find_place(&m->new, lines[i]->function, lines[i]->number);
        for (size_t at = near > NEIGHBOURS ? near - NEIGHBOURS : 0;
             ok && at < near + NEIGHBOURS && at < m->new.order.count; at++) {
            const struct line *other = m->new.order.items[at];
            struct shift shift = {(int64_t)other->number - lines[i]->number, pow(likeness(lines[i], other), 3)};
            ok = other->function != lines[i]->function || pk_vec_push(&m->shifts, shift, err);
        }
    }
    pk_vec_sort(&m->shifts, compare_by_size);
    size_t kept = 0;
    for (size_t i = 0; i < m->shifts.count; i++) {
        if (kept && m->shifts.items[kept - 1].by == m->shifts.items[i].by)
            m->shifts.items[kept - 1].votes += m->shifts.items[i].votes;
        else
            m->shifts.items[kept++] = m->shifts.items[i];
    }
    m->shifts.count = kept;
    pk_vec_sort(&m->shifts, compare_by_votes);
    m->shifts.count = kept < MOST_SHIFTS ? kept : MOST_SHIFTS;
    return ok;
}

static uint8_t best_of(const double *totals, size_t count) {
    uint8_t best = 0;
    for (size_t s = 1; s < count; s++)
        best = totals[s] > totals[best] ? (uint8_t)s : best;
    return best;
}

/* Where lines were deleted, two may claim one number. The one that resembles it less is left without. */
static void settle_claims(const struct matcher *m, struct line *const *lines, size_t count) {
    for (size_t i = 1; i < count; i++) {
        for (size_t before = i > NEIGHBOURS ? i - NEIGHBOURS : 0; lines[i]->matched && before < i; before++) {
            struct line *a = lines[before], *b = lines[i];
            if (a->matched == b->matched && a->function == b->function)
                (score(m, a, (int64_t)a->matched - a->number) < score(m, b, (int64_t)b->matched - b->number) ? a : b)
                    ->matched = 0;
        }
    }
}

static bool match_file(struct matcher *m, struct line *const *lines, size_t count, struct pk_error *err) {
    uint8_t(*came_from)[MOST_SHIFTS];
    if (!choose_shifts(m, lines, count, err) || !pk_array_new(came_from, count, err))
        return false;
    double totals[MOST_SHIFTS] = {0};
    for (size_t s = 1; s < m->shifts.count; s++)
        totals[s] = -INFINITY;
    for (size_t i = 0; i < count; i++) {
        uint8_t best = best_of(totals, m->shifts.count);
        double switched = totals[best] - PRICE_OF_SHIFT;
        for (size_t s = 0; s < m->shifts.count; s++) {
            came_from[i][s] = totals[s] >= switched ? (uint8_t)s : best;
            totals[s] = fmax(totals[s], switched) + score(m, lines[i], m->shifts.items[s].by);
        }
    }
    uint8_t shift = best_of(totals, m->shifts.count);
    for (size_t i = count; i-- > 0; shift = came_from[i][shift]) {
        int64_t number = lines[i]->number + m->shifts.items[shift].by;
        lines[i]->matched = number > 0 && number <= UINT32_MAX ? (uint32_t)number : 0;
    }
    free(came_from);
    settle_claims(m, lines, count);
    return true;
}

/* A library is seldom edited between two runs, and its hot loops have lines that all look alike. */
static bool seems_unedited(const struct matcher *m, const struct line *line) {
    const struct pk_run *base = m->base.selection->run, *new = m->new.selection->run;
    return (line->is_library && m->base.selection->accuracy != PK_EXACT) ||
           (line->build_id && pk_strtab_find(&new->strings, pk_strtab_text(&base->strings, line->build_id)));
}

static bool match_files(struct matcher *m, size_t *changed, struct pk_error *err) {
    struct line *const *lines = m->base.order.items;
    for (size_t first = 0, end = 0; first < m->base.order.count; first = end) {
        bool unedited = true, any = false;
        for (; end < m->base.order.count && lines[end]->file == lines[first]->file; end++)
            unedited &= seems_unedited(m, lines[end]);
        if (!unedited && !match_file(m, lines + first, end - first, err))
            return false;
        for (size_t i = first; i < end; i++)
            any |= lines[i]->matched != lines[i]->number;
        *changed += any;
    }
    return true;
}

bool pk_diff_match_lines(struct pk_diff_pair *pair, struct pk_run *base, struct pk_error *err) {
    struct matcher m = {.base.selection = &pair->sides[PK_SIDE_BASE], .new.selection = &pair->sides[PK_SIDE_NEW]};
    size_t changed = 0;
    bool ok = read_side(&m, &m.base, compare_in_file, err) && read_side(&m, &m.new, compare_in_function, err) &&
              match_files(&m, &changed, err);
    for (pk_frame_id id = 1; ok && changed && id < base->frames.count; id++) {
        struct pk_frame frame = base->frames.items[id];
        if (m.base.frame_lines[id])
            frame.line = m.base.lines.items[m.base.frame_lines[id] - 1].matched;
        ok = frame.line == base->frames.items[id].line || pk_diff_pair_edit(pair, base, id, frame, err);
    }
    struct side *sides[] = {&m.base, &m.new};
    for (int i = 0; i < 2; i++) {
        free(sides[i]->frame_lines);
        pk_vec_free(&sides[i]->lines);
        pk_vec_free(&sides[i]->order);
        pk_map_fini(&sides[i]->places);
    }
    pk_vec_free(&m.shifts);
    pk_strtab_fini(&m.names);
    return ok &&
           (!changed || pk_notes_put(&pair->notes, &lines_matched,
                                     PK_NOTE_VALUES(PK_INT(changed), PK_STRING(pk_diff_pair_name(pair, PK_SIDE_BASE)),
                                                    PK_STRING(pk_diff_pair_name(pair, PK_SIDE_NEW))),
                                     err));
}
