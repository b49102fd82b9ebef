/* A runtime that uses every function of the first released header. Its figures are known by construction.
 * Usage: released_client FILE.pkp */
#include <profkit/profkit.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(condition) ((condition) ? (void)0 : (void)(fprintf(stderr, "failed: %s\n", #condition), exit(1)))

static char space[64];
static size_t young_bytes, promoted_bytes, dead_bytes, marks;

static void *on_young(void *context, const struct profkit_block *block) {
    CHECK(block->samples == 1 && block->depth == 2 && strcmp(block->frames[0].function, "nursery") == 0);
    young_bytes += block->size;
    return context;
}

static void *on_promote(void *context, const struct profkit_block *block, void *value) {
    CHECK(value == context);
    promoted_bytes += block->size;
    return value;
}

static void on_death(void *context, const struct profkit_block *block, void *value) {
    CHECK(value == context);
    dead_bytes += block->size;
}

static void on_mark(void *context, const char *name) {
    marks += context == space && strcmp(name, "halfway") == 0;
}

static const void *tenure(void *context, const void *block, uint32_t *flags) {
    (void)context;
    *flags &= ~PROFKIT_YOUNG;
    return block;
}

static size_t one_frame(void *context, struct profkit_frame *frames, size_t capacity) {
    frames[0] = (struct profkit_frame){.function = context, .file = "client.script", .line = 9};
    return capacity ? 1 : 0;
}

static void enter(const char *function) {
    profkit_pop_to(1);
    profkit_push(&(struct profkit_frame){.function = function, .file = "client.script", .line = 1});
    CHECK(profkit_depth() == 2);
}

/* Of 100, 200 and 400 bytes, the first is promoted, the second survives a sweep and is then promoted. */
static void generations(struct profkit_pool *pool) {
    enter("nursery");
    for (size_t i = 0; i < 3; i++)
        profkit_alloc(pool, space + i, 100u << i, PROFKIT_YOUNG);
    profkit_promote(pool, space, space + 10);
    profkit_move(pool, space + 1, space + 11);
    profkit_sweep_young(pool);
    profkit_visit(pool, PROFKIT_YOUNG, tenure, NULL);
    profkit_pool_discard(pool);
}

/* 1,000 bytes that grow to 4,000 and stay, and 50 that are freed. */
static void buffers(struct profkit_pool *pool) {
    enter("buffers");
    profkit_set_line(7);
    CHECK(profkit_set_label("request", "upload") == 0);
    uint32_t source = profkit_source_get("socket");
    profkit_alloc(pool, space + 20, 1000, source);
    profkit_grow(pool, space + 20, space + 21, 1000, 3000);
    profkit_grow_as(pool, space + 21, space + 21, 3000, 4000, source);
    CHECK(profkit_set_label("request", NULL) == 0);
    profkit_nest_enter();
    profkit_alloc(pool, space + 22, 9999, 0);
    profkit_nest_leave();
    profkit_alloc(pool, space + 22, 50, PROFKIT_SOURCE_MARSHAL);
    profkit_free(pool, space + 22);
}

/* Thirty ticks, which make three samples. */
static void collector(void) {
    profkit_set_stack_callback(one_frame, "collector");
    profkit_set_thread(7, "green");
    CHECK(profkit_set_state(PROFKIT_STATE_GC) == PROFKIT_STATE_NORMAL);
    for (int i = 0; i < 30; i++)
        profkit_tick();
    profkit_safepoint(PROFKIT_SKIP_FRAME);
}

static void read_samples_back(void) {
    struct profkit_samples *samples = profkit_samples_open();
    CHECK(samples && profkit_samples_lost(samples) == 0);
    const struct profkit_sample *sample = profkit_samples_next(samples);
    CHECK(sample && sample->clock == PROFKIT_CLOCK_TICKS && sample->period == 10);
    CHECK(sample->counts[PROFKIT_STATE_GC] == 3 && sample->thread == 7 && strcmp(sample->thread_name, "green") == 0);
    CHECK(sample->depth == 1 && sample->frames[0].line == 9 && !profkit_samples_next(samples));
    profkit_samples_close(samples);
}

int main(int argc, char **argv) {
    CHECK(argc == 2);
    struct profkit_tracker tracker = PROFKIT_TRACKER_INIT;
    tracker.context = space;
    tracker.alloc_young = on_young;
    tracker.promote = on_promote;
    tracker.dealloc_young = tracker.dealloc_old = on_death;
    struct profkit_options options = PROFKIT_OPTIONS_INIT;
    options.cpu_hz = 0;
    CHECK(profkit_start(&options) == 0 && profkit_discard() == 0);

    options.path = argv[1];
    options.heap_interval = 1;
    options.tick_interval = 10;
    options.tracker = &tracker;
    options.on_mark = on_mark;
    options.mark_context = space;
    CHECK(profkit_start(&options) == 0);
    profkit_push(&(struct profkit_frame){.function = "script", .file = "client.script", .line = 1});
    generations(profkit_pool_get("young"));
    profkit_counter("requests", 42);
    profkit_mark("halfway");
    buffers(profkit_pool_get("buffers"));
    profkit_pop();
    collector();
    CHECK(profkit_flush() == 0 && profkit_stop() == 0);
    CHECK(young_bytes == 700 && promoted_bytes == 300 && dead_bytes == 700 && marks == 1);
    read_samples_back();
    return 0;
}
