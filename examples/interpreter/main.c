/* An interpreter that profiles its scripts, and prints its own exact counts beside what the profiler told it.
 *
 *     interpreter demo.script demo.pkp [HEAP_INTERVAL [TICK_INTERVAL]]
 *     profkit top demo.pkp --by=promoted
 */
#include "vm.h"

#include <profkit/profkit.h>

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* What the in-process consumers have heard. */
struct heard {
    uint64_t young, old, promoted, died_young, died_old, marks;
};

/* A tracker's value can be anything but NULL. Here it is just the context. */
static void *on_young(void *context, const struct profkit_block *block) {
    ((struct heard *)context)->young += block->samples;
    return context;
}

static void *on_old(void *context, const struct profkit_block *block) {
    ((struct heard *)context)->old += block->samples;
    return context;
}

static void *on_promote(void *context, const struct profkit_block *block, void *value) {
    ((struct heard *)context)->promoted += block->samples;
    return value;
}

static void on_young_death(void *context, const struct profkit_block *block, void *value) {
    (void)value;
    ((struct heard *)context)->died_young += block->samples;
}

static void on_old_death(void *context, const struct profkit_block *block, void *value) {
    (void)value;
    ((struct heard *)context)->died_old += block->samples;
}

static void on_mark(void *context, const char *name) {
    (void)name;
    ((struct heard *)context)->marks++;
}

static void print_counts(const struct script *script) {
    for (const struct object *object = heap.kept; object; object = object->next)
        object->owner->live += object->size;
    for (const struct function *f = script->functions; f < script->functions + script->count; f++)
        printf("%s: allocs=%" PRIu64 " bytes=%" PRIu64 " promoted=%" PRIu64 " live=%" PRIu64 " ticks=%" PRIu64 "\n",
               f->name, f->counts.allocs, f->counts.bytes, f->counts.promoted, f->counts.live, f->counts.instructions);
    printf("(collections): minor=%" PRIu64 " major=%" PRIu64 "\n", heap.minor_collections, heap.major_collections);
}

static void print_cpu_by_state(void) {
    uint64_t ns[PROFKIT_MAX_STATES] = {0};
    struct profkit_samples *samples = profkit_samples_open();
    for (const struct profkit_sample *sample; (sample = profkit_samples_next(samples));)
        for (size_t state = 0; sample->clock == PROFKIT_CLOCK_CPU && state < PROFKIT_MAX_STATES; state++)
            ns[state] += sample->counts[state] * sample->period;
    profkit_samples_close(samples);
    printf("(cpu): normal=%" PRIu64 " gc=%" PRIu64 " foreign=%" PRIu64 "\n", ns[PROFKIT_STATE_NORMAL],
           ns[PROFKIT_STATE_GC], ns[PROFKIT_STATE_FOREIGN]);
}

int main(int argc, char **argv) {
    static struct script script;
    if (argc < 3) {
        fputs("usage: interpreter SCRIPT OUT.pkp [HEAP_INTERVAL [TICK_INTERVAL]]\n", stderr);
        return 2;
    }
    if (!vm_load(&script, argv[1]))
        return 2;

    struct heard heard = {0};
    struct profkit_tracker tracker = PROFKIT_TRACKER_INIT;
    tracker.context = &heard;
    tracker.alloc_young = on_young;
    tracker.alloc_old = on_old;
    tracker.promote = on_promote;
    tracker.dealloc_young = on_young_death;
    tracker.dealloc_old = on_old_death;

    struct profkit_options options = PROFKIT_OPTIONS_INIT;
    options.path = argv[2];
    options.cpu_hz = 1000;
    options.safepoints = 1;
    options.heap_interval = argc > 3 ? strtoull(argv[3], NULL, 10) : 4096;
    options.tick_interval = argc > 4 ? strtoull(argv[4], NULL, 10) : 101;
    options.tracker = &tracker;
    options.on_mark = on_mark;
    options.mark_context = &heard;
    int error = profkit_start(&options);
    if (error)
        fprintf(stderr, "not recording: %s\n", strerror(error));

    vm_run(&script);
    heap.newest = NULL;
    heap_collect_all();
    profkit_stop();

    print_counts(&script);
    printf("(tracker): young=%" PRIu64 " old=%" PRIu64 " promoted=%" PRIu64 " died_young=%" PRIu64 " died_old=%" PRIu64
           " marks=%" PRIu64 "\n",
           heard.young, heard.old, heard.promoted, heard.died_young, heard.died_old, heard.marks);
    print_cpu_by_state();
    return 0;
}
