#include "sampler/api/engine.h"

#include "sampler/api/consumers.h"
#include "sampler/api/control.h"
#include "sampler/heap/heap.h"
#include "sampler/memory.h"
#include "sampler/ticks/lookout.h"
#include "sampler/ticks/ticks.h"

static struct profkit_pool *or_default(struct profkit_pool *pool) {
    return pool ? pool : &pk_default_pool;
}

static void pool_discard(struct profkit_pool *pool) {
    pk_heap_discard(or_default(pool));
}

static void alloc(struct profkit_pool *pool, const void *block, size_t size, uint32_t flags,
                  const struct pk_site *site) {
    uint64_t samples = pk_heap_count_down(size);
    if (samples)
        pk_heap_alloc(or_default(pool), block, size, samples, flags, site);
}

static void free_block(struct profkit_pool *pool, const void *block) {
    if (pk_live_may_hold(block))
        pk_heap_free(or_default(pool), block);
    profkit_thread_.freed = 1;
}

static void grow(struct profkit_pool *pool, const void *from, const void *to, size_t added, uint32_t flags,
                 const struct pk_site *site) {
    uint64_t samples = added ? pk_heap_count_down(added) : 0;
    if (samples || (from != to && pk_live_may_hold(from)))
        pk_heap_grow(or_default(pool), from, to, added, samples, flags, site);
}

static void move(struct profkit_pool *pool, const void *from, const void *to, bool promote) {
    if (pk_live_may_hold(from))
        pk_heap_move(or_default(pool), from, to, promote);
}

static void sweep_young(struct profkit_pool *pool) {
    pk_heap_sweep_young(or_default(pool));
}

static void visit(struct profkit_pool *pool, uint32_t flags, profkit_visitor *visitor, void *context) {
    if (visitor)
        pk_heap_visit(or_default(pool), flags & PROFKIT_YOUNG, visitor, context);
}

static void nest(bool enter) {
    if (enter)
        pk_self.nested++;
    else if (pk_self.nested > pk_self.callbacks)
        pk_self.nested--;
}

/* A runtime describes its threads whether or not a recording is on. */
static struct pk_thread *own_thread(void) {
    return PK_LIKELY(pk_self.record) ? pk_self.record : pk_session_init() == 0 ? pk_thread_get() : NULL;
}

/* The same, for calls that only a runtime's thread makes. */
static struct pk_thread *runtime_thread(void) {
    struct pk_thread *thread = own_thread();
    if (thread && PK_UNLIKELY(!pk_peek(&thread->runtime.known))) {
        pk_poke(&thread->runtime.known, true);
        pk_poke(&pk_session.has_runtime, true);
        pk_lookout_start();
    }
    return thread;
}

static void grow_shadow_stack(struct pk_thread *thread) {
    struct pk_runtime *runtime = &thread->runtime;
    if (!pk_thread_hold(thread))
        return;
    size_t capacity = runtime->capacity ? 2 * runtime->capacity : 128;
    struct profkit_frame *larger = pk_memory_new(capacity * sizeof *larger);
    if (larger) {
        if (runtime->shadow)
            memcpy(larger, runtime->shadow, runtime->capacity * sizeof *larger);
        pk_memory_free(runtime->shadow, runtime->capacity * sizeof *larger);
        runtime->shadow = larger;
        runtime->capacity = capacity;
    }
    pk_thread_unhold(thread);
}

static void push(const struct profkit_frame *frame) {
    struct pk_thread *thread = runtime_thread();
    if (!thread)
        return;
    struct pk_runtime *runtime = &thread->runtime;
    size_t depth = pk_peek(&runtime->depth);
    if (PK_UNLIKELY(depth == runtime->capacity))
        grow_shadow_stack(thread);
    if (depth < runtime->capacity)
        runtime->shadow[depth] = frame ? *frame : (struct profkit_frame){0};
    atomic_store_explicit(&runtime->depth, depth + 1, memory_order_release);
}

static size_t shadow_depth(void) {
    return pk_self.record ? pk_peek(&pk_self.record->runtime.depth) : 0;
}

static void pop_to(size_t depth) {
    if (depth < shadow_depth())
        pk_poke(&pk_self.record->runtime.depth, depth);
}

static void pop(void) {
    pop_to(shadow_depth() - 1);
}

static void set_line(uint32_t line) {
    size_t depth = shadow_depth();
    if (depth && depth <= pk_self.record->runtime.capacity)
        pk_self.record->runtime.shadow[depth - 1].line = line;
}

static void set_stack_callback(profkit_stack_callback *callback, void *context) {
    struct pk_thread *thread = runtime_thread();
    if (!thread || !pk_thread_hold(thread))
        return;
    thread->runtime.callback = callback;
    thread->runtime.callback_context = context;
    pk_thread_unhold(thread);
}

static void safepoint(uint32_t flags, const struct pk_site *site) {
    struct pk_thread *thread = runtime_thread();
    __atomic_store_n(&profkit_thread_.idle, 1, __ATOMIC_RELAXED);
    atomic_signal_fence(memory_order_seq_cst);
    if (thread && pk_peek(&thread->has_pending))
        pk_ticks_collect(site, flags & PROFKIT_SKIP_FRAME ? 1 : 0);
}

static void tick(const struct pk_site *site) {
    pk_heap_refresh_countdowns();
    if (--profkit_thread_.ticks_left)
        return;
    uint64_t interval = pk_session.tick_interval;
    profkit_thread_.ticks_left = interval ? interval : UINT64_MAX;
    if (interval && runtime_thread())
        pk_ticks_sample_calls(site, interval);
}

static enum profkit_state set_state(enum profkit_state state) {
    struct pk_thread *thread = runtime_thread();
    if (!thread)
        return PROFKIT_STATE_NORMAL;
    int old = pk_peek(&thread->runtime.state);
    if ((unsigned)state < PKP_STATES)
        pk_poke(&thread->runtime.state, (int)state);
    return (enum profkit_state)old;
}

static void set_thread(uint64_t id, const char *name) {
    struct pk_thread *thread = runtime_thread();
    if (!thread || !pk_thread_hold(thread))
        return;
    struct pk_runtime *runtime = &thread->runtime;
    size_t length = id && name ? strnlen(name, sizeof runtime->green_name - 1) : 0;
    if (length)
        memcpy(runtime->green_name, name, length);
    runtime->green_name[length] = '\0';
    runtime->green_id = id;
    runtime->context_changed = true;
    pk_thread_unhold(thread);
}

static int store_label(struct pk_thread *thread, const char *key, const char *value) {
    size_t *count = &thread->runtime.label_count, at = 0;
    while (at < *count && strcmp(thread->labels[at].key, key) != 0)
        at++;
    if (value && at == PK_MAX_LABELS)
        return ENOSPC;
    if (value) {
        memcpy(thread->labels[at].key, key, strlen(key) + 1);
        memcpy(thread->labels[at].value, value, strlen(value) + 1);
        *count += at == *count;
    } else if (at < *count) {
        --*count;
        memmove(&thread->labels[at], &thread->labels[*count], sizeof thread->labels[at]);
    }
    thread->runtime.context_changed = true;
    return 0;
}

static int set_label(const char *key, const char *value) {
    struct pk_thread *thread = own_thread();
    if (!key || !*key)
        return EINVAL;
    if (strlen(key) >= sizeof thread->labels->key || (value && strlen(value) >= sizeof thread->labels->value))
        return E2BIG;
    if (!thread || !pk_thread_hold(thread))
        return thread ? EDEADLK : ENOMEM;
    int error = store_label(thread, key, value);
    pk_thread_unhold(thread);
    return error;
}

static void write_named(enum pkp_kind kind, const uint64_t *numbers, size_t count, const char *name) {
    struct pk_thread *thread = name ? pk_thread_enter() : NULL;
    if (thread && pk_thread_begin_sample(thread))
        pk_stream_write_named(&thread->stream, kind, numbers, count, name);
    pk_thread_leave(thread);
}

static void counter(const char *name, int64_t value) {
    uint64_t zigzag = (uint64_t)value << 1 ^ (value < 0 ? UINT64_MAX : 0);
    write_named(PKP_COUNTER, PK_NUMBERS(zigzag), name);
}

static void mark(const char *name) {
    write_named(PKP_MARK, NULL, 0, name);
    if (name)
        pk_consumers_mark(name);
}

const struct pk_engine pk_engine = {
    .size = sizeof pk_engine,
    .start = pk_control_start,
    .stop = pk_control_stop,
    .flush = pk_control_flush,
    .discard = pk_control_discard,
    .pool_get = pk_pool_get,
    .pool_discard = pool_discard,
    .source_get = pk_source_get,
    .alloc = alloc,
    .free = free_block,
    .grow = grow,
    .move = move,
    .sweep_young = sweep_young,
    .visit = visit,
    .nest = nest,
    .push = push,
    .pop = pop,
    .set_line = set_line,
    .depth = shadow_depth,
    .pop_to = pop_to,
    .set_stack_callback = set_stack_callback,
    .safepoint = safepoint,
    .tick = tick,
    .set_state = set_state,
    .set_thread = set_thread,
    .set_label = set_label,
    .counter = counter,
    .mark = mark,
    .samples_open = pk_control_samples,
    .samples_next = pk_samples_next,
    .samples_lost = pk_samples_lost,
    .samples_close = pk_samples_close,
};
