#include "sampler/api/consumers.h"

#include "sampler/memory.h"

struct pk_tracked {
    _Atomic unsigned references;
    uint32_t opening; /* which tracker it belongs to */
    _Atomic bool young;
    void *_Atomic value;
    size_t bytes;
    struct profkit_block block;
    struct profkit_frame frames[]; /* followed by the stack's bytes, which hold their strings */
};

static struct pk_consumers consumers;
static uint32_t opening;
static _Atomic bool is_open;
static _Atomic unsigned inside;

static bool enter(void) {
    if (!pk_peek(&is_open))
        return false;
    inside++;
    if (!is_open) {
        inside--;
        return false;
    }
    pk_self.callbacks++;
    pk_self.nested++;
    return true;
}

static void leave(void) {
    pk_self.nested--;
    pk_self.callbacks--;
    inside--;
}

void pk_consumers_open(const struct pk_consumers *wanted) {
    consumers = *wanted;
    opening++;
    is_open = true;
}

void pk_consumers_close(void) {
    is_open = false;
    for (unsigned attempt = 0; inside; attempt++)
        pk_os_back_off(attempt);
}

void pk_consumers_reset(bool stay_open) {
    inside = pk_self.callbacks;
    if (!stay_open)
        is_open = false;
}

bool pk_consumers_want_tick(void) {
    if (!enter())
        return true;
    bool wanted = !consumers.filter || consumers.filter(consumers.filter_context);
    leave();
    return wanted;
}

void pk_consumers_count(struct pk_thread *thread, const struct pk_stack *stack, enum pkp_clock clock, uint64_t period,
                        enum profkit_state state, uint64_t periods) {
    if (!enter())
        return;
    const struct pk_runtime *runtime = &thread->runtime;
    struct pk_tally_key key = {runtime->green_id ? runtime->green_id : (uint64_t)thread->tid, period, clock, {0}};
    const char *name = runtime->green_id ? runtime->green_name : thread->name;
    memcpy(key.thread_name, name, strlen(name));
    pk_tally_add(consumers.tally, &key, stack, state, periods);
    leave();
}

void pk_consumers_mark(const char *name) {
    if (!enter())
        return;
    if (consumers.on_mark)
        consumers.on_mark(consumers.mark_context, name);
    leave();
}

PK_OUT_OF_LINE struct pk_tracked *pk_tracked_new(const struct pk_stack *stack, size_t size, uint64_t samples,
                                                 uint32_t flags) {
    if (!enter())
        return NULL;
    bool young = flags & PROFKIT_YOUNG, wanted = young ? consumers.tracker.alloc_young : consumers.tracker.alloc_old;
    size_t bytes = sizeof(struct pk_tracked) + stack->depth * sizeof(struct profkit_frame) + stack->length;
    struct pk_tracked *tracked = wanted ? pk_memory_new(bytes) : NULL;
    if (tracked) {
        tracked->references = 1;
        tracked->opening = opening;
        tracked->young = young;
        tracked->bytes = bytes;
        tracked->block =
            (struct profkit_block){size, samples, flags & PROFKIT_SOURCE_MASK, stack->depth, tracked->frames};
        struct pk_stack copy = *stack;
        copy.bytes = memcpy(tracked->frames + stack->depth, stack->bytes, stack->length);
        pk_stack_decode(&copy, tracked->frames);
    }
    leave();
    return tracked;
}

struct pk_tracked *pk_tracked_ref(struct pk_tracked *tracked) {
    if (tracked)
        tracked->references++;
    return tracked;
}

void pk_tracked_unref(struct pk_tracked *tracked) {
    if (tracked && --tracked->references == 0)
        pk_memory_free(tracked, tracked->bytes);
}

static void call_tracker(const struct profkit_tracker *tracker, struct pk_tracked *tracked, enum pk_block_event event) {
    void *value = tracked->value;
    if (event == PK_BLOCK_BORN) {
        void *(*born)(void *, const struct profkit_block *) =
            tracked->young ? tracker->alloc_young : tracker->alloc_old;
        tracked->value = born ? born(tracker->context, &tracked->block) : NULL;
    } else if (event == PK_BLOCK_PROMOTED) {
        tracked->young = false;
        if (value && tracker->promote)
            tracked->value = tracker->promote(tracker->context, &tracked->block, value);
    } else if (value && tracked->young && tracker->dealloc_young) {
        tracker->dealloc_young(tracker->context, &tracked->block, value);
    } else if (value && !tracked->young && tracker->dealloc_old) {
        tracker->dealloc_old(tracker->context, &tracked->block, value);
    }
}

PK_OUT_OF_LINE void pk_tracked_tell(struct pk_tracked *tracked, enum pk_block_event event) {
    if (tracked && enter()) {
        if (tracked->opening == opening)
            call_tracker(&consumers.tracker, tracked, event);
        leave();
    }
    pk_tracked_unref(tracked);
}
