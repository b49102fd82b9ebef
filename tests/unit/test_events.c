/* Every time query against a naive replay of random events. */
#include "support/check.h"

#include "model/events/events.h"
#include "report/time/slices.h"
#include "report/time/timeline_build.h"

#include <inttypes.h>
#include <stdio.h>

enum { SITES = 6, PROCESSES = 3, IDS = 96 };
enum measure { BYTES, ALLOCS, TEMPORARY, PROMOTED, CPU, LIVE, OBJECTS, EXITED, EXITED_OBJECTS, MEASURES };
static const char *const measure_names[] = {"bytes", "allocs", "temporary", "promoted", "cpu", "live", "live-objects"};

/* The oracle is a flat list of what each event does to each measure. */
struct change {
    int64_t time, amount;
    uint8_t measure, site;
};

struct block {
    bool is_live, is_promoted, is_object;
    uint32_t process;
    uint8_t site;
    int64_t bytes[SITES]; /* by the site that allocated or added them */
};

struct world {
    uint64_t seed, random;
    struct pk_run *run;
    struct pk_events *events;
    pk_stack_id stacks[SITES];
    uint32_t cpu;
    int64_t now, end;
    uint32_t largest_size;
    struct block blocks[IDS];
    PK_VEC(struct change) changes;
};

struct sums {
    int64_t of[SITES];
};

static struct pk_error err;

static void note(struct world *w, enum measure measure, size_t site, int64_t amount) {
    struct change change = {w->now, amount, (uint8_t)measure, (uint8_t)site};
    assert_ok(pk_vec_push(&w->changes, change, &err));
}

static void release(struct world *w, struct block *block, bool by_exit) {
    for (size_t site = 0; block->is_live && site < SITES; site++) {
        if (block->bytes[site])
            note(w, LIVE, site, -block->bytes[site]);
        if (by_exit)
            note(w, EXITED, site, block->bytes[site]);
    }
    if (block->is_object)
        note(w, OBJECTS, block->site, -1);
    if (block->is_object && by_exit)
        note(w, EXITED_OBJECTS, block->site, 1);
    *block = (struct block){0};
}

static void allocate(struct world *w, uint32_t id, bool grows) {
    struct block *block = &w->blocks[id];
    uint8_t site = (uint8_t)test_below(&w->random, SITES);
    struct pk_block event = {.stack = w->stacks[site],
                             .size = 1 + test_below(&w->random, w->largest_size),
                             .process = test_below(&w->random, PROCESSES)};
    assert_ok((grows ? pk_events_grow : pk_events_alloc)(w->events, w->now, id, &event, &err));
    if (!grows)
        release(w, block, false);
    if (!block->is_live)
        *block = (struct block){true, false, !grows, event.process, site, {0}};
    block->bytes[site] += (int64_t)event.size;
    if (!grows) {
        note(w, ALLOCS, site, 1);
        note(w, OBJECTS, site, 1);
    }
    note(w, BYTES, site, (int64_t)event.size);
    note(w, LIVE, site, (int64_t)event.size);
}

static void end_process(struct world *w, enum pk_process_end how) {
    uint32_t process = test_below(&w->random, PROCESSES);
    assert_ok(pk_events_end_process(w->events, w->now, process, how, &err));
    for (struct block *block = w->blocks; block < w->blocks + IDS; block++)
        if (block->process == process)
            release(w, block, how == PK_END_EXIT);
}

static void add_random_event(struct world *w) {
    uint32_t id = test_below(&w->random, IDS), roll = test_below(&w->random, 1000);
    struct block *block = &w->blocks[id];
    if (roll < 500) {
        allocate(w, id, roll < 50);
    } else if (roll < 850) {
        assert_ok(pk_events_free(w->events, w->now, id, roll < 600, &err));
        if (roll < 600 && block->is_object)
            note(w, TEMPORARY, block->site, 1);
        release(w, block, false);
    } else if (roll < 900) {
        assert_ok(pk_events_promote(w->events, w->now, id, &err));
        for (size_t site = 0; block->is_live && !block->is_promoted && site < SITES; site++)
            note(w, PROMOTED, site, block->bytes[site]);
        block->is_promoted = block->is_live;
    } else if (roll < 997) {
        struct pk_tick tick = {w->cpu, pk_weight_of(roll), pk_noise_of_ticks(1, pk_weight_of(roll))};
        assert_ok(pk_events_tick(w->events, w->now, w->stacks[id % SITES], 0, &tick, 1, &err));
        note(w, CPU, id % SITES, roll);
    } else {
        end_process(w, roll == 998 ? PK_END_EXIT : PK_END_EXEC);
    }
}

static void create(struct world *w, uint64_t seed, size_t events, uint32_t largest_size) {
    *w = (struct world){.seed = seed, .random = seed, .largest_size = largest_size};
    assert_ok(pk_run_new(PK_RUN_PARTS, &w->run, &err) && pk_run_begin_profile(w->run, "", "test", &err) &&
              pk_run_measure(w->run, "cpu", PK_UNIT_NS, PK_EXACT, &w->cpu, &err));
    for (size_t site = 0; site < SITES; site++) {
        char name[] = {(char)('a' + site), '\0'};
        pk_frame_id frame = 0;
        assert_ok(pk_run_named_frame(w->run, pk_text_of(name), &frame, &err) &&
                  pk_run_push(w->run, &w->stacks[site], frame, &err));
    }
    struct pk_events_options options = {.heap = true, .temporaries = true, .promotions = true};
    assert_ok(pk_events_open(w->run, options, &w->events, &err));
    for (size_t i = 0; i < events; i++) {
        w->now += test_below(&w->random, 3) ? 0 : test_below(&w->random, seed % 2 ? 4 : 30000000);
        add_random_event(w);
    }
    w->end = pk_run_profile(w->run)->duration_ns = w->now + 1;
    assert_ok(pk_events_finish(w->events, &err));
    pk_events_close(w->events);
}

static struct sums sum_of(const struct world *w, enum measure measure, int64_t from, int64_t to, size_t most) {
    struct sums sums = {0};
    for (size_t i = 0; i < most && i < w->changes.count && w->changes.items[i].time < to; i++)
        if (w->changes.items[i].measure == measure && w->changes.items[i].time >= from)
            sums.of[w->changes.items[i].site] += w->changes.items[i].amount;
    return sums;
}

static struct sums plus(struct sums a, struct sums b, int sign) {
    for (size_t site = 0; site < SITES; site++)
        a.of[site] += sign * b.of[site];
    return a;
}

/* What the processes held at their exits comes back once `time` reaches the end. */
static struct sums state(const struct world *w, enum measure measure, int64_t time) {
    return plus(sum_of(w, measure, 0, time, SIZE_MAX),
                sum_of(w, measure == LIVE ? EXITED : EXITED_OBJECTS, 0, time < w->end ? 0 : time, SIZE_MAX), 1);
}

/* `only` is a site, or SITES for all. */
static struct sums at_peak(const struct world *w, enum measure measure, int64_t from, int64_t to, size_t only) {
    int64_t total = 0, highest = 0;
    size_t moment = 0;
    for (size_t i = 0; i < w->changes.count && w->changes.items[i].time < to; i++) {
        struct change change = w->changes.items[i];
        total += change.measure == LIVE && (only == SITES || change.site == only) ? change.amount : 0;
        if (change.time < from || total > highest) {
            highest = total;
            moment = i + 1;
        }
    }
    return sum_of(w, measure, 0, to, moment);
}

static void expect(const struct world *w, const char *what, struct sums got, struct sums wanted) {
    for (size_t site = 0; site < SITES; site++)
        if (got.of[site] != wanted.of[site])
            fail_msg("seed %" PRIu64 ", %s, site %zu: %" PRId64 " is not %" PRId64, w->seed, what, site, got.of[site],
                     wanted.of[site]);
}

static size_t site_of(const struct world *w, pk_stack_id stack) {
    return (size_t)(pk_run_text(w->run, pk_run_leaf(w->run, stack)->function)[0] - 'a');
}

static void check(struct world *w, struct pk_query query, const char *by, struct sums wanted) {
    struct pk_selection selection;
    struct sums got = {0};
    query.by = by;
    assert_ok(pk_select(w->run, &query, &selection, &err));
    for (size_t i = 0; i < selection.items.count; i++)
        got.of[site_of(w, selection.items.items[i].sample.stack)] += pk_weight_round(selection.items.items[i].weight);
    pk_selection_fini(&selection);
    expect(w, by, got, wanted);
}

static void check_window(struct world *w, struct pk_query query, int64_t from, int64_t to) {
    for (enum measure measure = BYTES; measure <= CPU; measure++)
        check(w, query, measure_names[measure], sum_of(w, measure, from, to, SIZE_MAX));
    check(w, query, "growth", plus(state(w, LIVE, to), state(w, LIVE, from), -1));
    check(w, query, "peak", at_peak(w, LIVE, from, to, SITES));
    for (enum measure measure = LIVE; measure <= OBJECTS; measure++)
        check(w, (struct pk_query){.at = query.to}, measure_names[measure], state(w, measure, to));
    query.at = "peak";
    check(w, query, "live-objects", at_peak(w, OBJECTS, from, to, SITES));
}

enum { SLICES = 7 };
struct sliced {
    const struct world *world;
    struct sums parts[SLICES][2];
};

static bool add_sliced(void *context, size_t slice, enum pk_slice_part part, pk_stack_id stack, pk_labels_id labels,
                       pk_weight weight, struct pk_error *unused) {
    (void)labels, (void)unused;
    struct sliced *sliced = context;
    sliced->parts[slice][part].of[site_of(sliced->world, stack)] += pk_weight_round(weight);
    return true;
}

static void check_slices(struct world *w, struct pk_query query, enum measure measure) {
    pk_edges edges = {0};
    const char *unit;
    struct sliced sliced = {.world = w};
    assert_ok(pk_slices_edges(w->run, &query, SLICES, &edges, &unit, &err));
    require(edges.count >= 2 && edges.count <= SLICES + 1);
    assert_ok(pk_slices_visit(w->run, &query, measure_names[measure], &edges,
                              (struct pk_slice_visitor){add_sliced, &sliced}, &err));
    struct sums before = {0};
    for (size_t i = 0; i + 1 < edges.count; i++) {
        int64_t from = edges.items[i], to = edges.items[i + 1];
        if (measure != LIVE) {
            expect(w, "slice", sliced.parts[i][PK_SLICE_SUM], sum_of(w, measure, from, to, SIZE_MAX));
            continue;
        }
        expect(w, "rise", plus(before, sliced.parts[i][PK_SLICE_RISE], 1), at_peak(w, LIVE, from, to, SITES));
        before = plus(before, sliced.parts[i][PK_SLICE_SUM], 1);
        expect(w, "live slice", before, state(w, LIVE, to));
    }
    pk_vec_free(&edges);
}

static void check_timeline(struct world *w, struct pk_query query, size_t only) {
    const char *focus = "a";
    query.focus = (pk_string_list){&focus, only == 0, 1};
    struct pk_timeline timeline;
    assert_ok(pk_timeline_build(w->run, &query, (struct pk_timeline_options){SITES, SLICES}, &timeline, &err));
    for (size_t i = 0; i < timeline.points.count; i++) {
        struct sums got = {0},
                    wanted = at_peak(w, LIVE, timeline.points.items[i].start, timeline.points.items[i].end, only);
        for (size_t j = 0; j < timeline.bands.count; j++)
            if (!timeline.bands.items[j].is_other)
                got.of[timeline.bands.items[j].name[0] - 'a'] = pk_weight_round(timeline.bands.items[j].values[i]);
        expect(w, "timeline", got, only == 0 ? (struct sums){{wanted.of[0]}} : wanted);
    }
    pk_timeline_fini(&timeline);
}

static void check_world(uint64_t seed, size_t events, uint32_t largest_size, size_t windows) {
    struct world w;
    create(&w, seed, events, largest_size);
    check_window(&w, (struct pk_query){0}, 0, w.end);
    for (size_t i = 0; i < windows; i++) {
        int64_t from = i ? (int64_t)(test_random(&w.random) % (uint64_t)w.end) : 0;
        int64_t to = i ? from + 1 + (int64_t)(test_random(&w.random) % (uint64_t)w.end) : w.end;
        char from_text[32], to_text[32];
        snprintf(from_text, sizeof from_text, "%" PRId64 "ns", from);
        snprintf(to_text, sizeof to_text, "%" PRId64 "ns", to);
        struct pk_query query = {.from = from_text, .to = to_text};
        check_window(&w, query, from, to);
        check_slices(&w, query, LIVE);
        check_slices(&w, query, (enum measure)((seed + i) % (CPU + 1)));
        check_timeline(&w, query, i % 2 ? 0 : SITES);
    }
    pk_vec_free(&w.changes);
    pk_run_free(w.run);
}

static void short_runs_match_a_naive_replay(void **state) {
    (void)state;
    for (uint64_t seed = 1; seed <= 150; seed++)
        check_world(seed, seed * 7, 100, 4);
}

static void checkpoints_match_a_naive_replay(void **state) {
    (void)state;
    for (uint64_t seed = 1; seed <= 2; seed++)
        check_world(seed, 60000, 100, 4);
}

/* Enough sizes to get rounded ones, whose events carry their own charges and fill the spool past its memory. */
static void rounded_sizes_keep_exact_bytes(void **state) {
    (void)state;
    check_world(4, 220000, 1 << 30, 2);
}

/* Each profile has both measures, and ticks of one alone. */
static void a_profile_without_ticks_of_a_measure_leaves_it_its_time(void **state) {
    (void)state;
    struct pk_run *run = NULL;
    assert_ok(pk_run_new(PK_RUN_PARTS, &run, &err));
    for (size_t i = 0; i < 2; i++) {
        struct pk_events *events = NULL;
        uint32_t measures[2] = {0};
        assert_ok(pk_run_begin_profile(run, "", "test", &err) &&
                  pk_run_measure(run, "cpu", PK_UNIT_NS, PK_EXACT, &measures[0], &err) &&
                  pk_run_measure(run, "wall", PK_UNIT_NS, PK_EXACT, &measures[1], &err) &&
                  pk_events_open(run, (struct pk_events_options){0}, &events, &err));
        struct pk_tick tick = {.measure = measures[i], .weight = pk_weight_of(7)};
        assert_ok(pk_events_tick(events, 1, 0, 0, &tick, 1, &err) && pk_events_finish(events, &err));
        pk_events_close(events);
    }
    struct pk_selection selection;
    assert_ok(pk_select(run, &(struct pk_query){.by = "cpu", .to = "1s"}, &selection, &err));
    assert_int_equal(pk_weight_round(selection.total), 7);
    pk_selection_fini(&selection);
    pk_run_free(run);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(short_runs_match_a_naive_replay),
        cmocka_unit_test(checkpoints_match_a_naive_replay),
        cmocka_unit_test(rounded_sizes_keep_exact_bytes),
        cmocka_unit_test(a_profile_without_ticks_of_a_measure_leaves_it_its_time),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
