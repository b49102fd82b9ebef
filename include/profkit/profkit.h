/* libprofkit: profile a region of a program, or a runtime with a heap and stacks of its own. See docs/runtimes.md.
 *
 * Every function may be called from any thread, whether or not a recording is on, and leaves `errno` alone. None may
 * be called from a signal handler. Strings are copied unless a comment says otherwise. Names that end in an
 * underscore are private. Define PROFKIT_DISABLE and every call compiles to nothing, so the library is not needed. */
#ifndef PROFKIT_PROFKIT_H
#define PROFKIT_PROFKIT_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define PROFKIT_INLINE_ static inline __attribute__((always_inline, unused))

/* PROFKIT_OFF_ ends a declaration, and gives the function's result when it is compiled out. */
#ifdef PROFKIT_DISABLE
#define PROFKIT_API_ PROFKIT_INLINE_
#define PROFKIT_OFF_(result)                                                                                           \
    { return result; }                                                                                                 \
    struct profkit_pool
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wunused-parameter"
#else
#define PROFKIT_API_ __attribute__((visibility("default")))
#define PROFKIT_OFF_(result)
#endif

/* ---- Types ---- */

struct profkit_pool;    /* lives as long as the process; NULL is the default pool */
struct profkit_samples; /* an iterator */

/* The `flags` of an allocation: one source, or'ed with PROFKIT_YOUNG for a block in the young generation. */
#define PROFKIT_SOURCE_NORMAL 0u
#define PROFKIT_SOURCE_MARSHAL 1u
#define PROFKIT_SOURCE_CUSTOM 2u
#define PROFKIT_SOURCE_MASK 0xffffu
#define PROFKIT_YOUNG 0x10000u

enum profkit_state {
    PROFKIT_STATE_NORMAL,
    PROFKIT_STATE_GC,
    PROFKIT_STATE_JIT,
    PROFKIT_STATE_FOREIGN,
    PROFKIT_STATE_FOREIGN_THREAD /* given to threads that the runtime does not know */
};
#define PROFKIT_MAX_STATES 16

/* A runtime fills `function`, `file` and `line`. A native frame that the library hands out has only `address`. */
struct profkit_frame {
    const char *function;
    const char *file;
    uint32_t line;
    uintptr_t address; /* inside the instruction that was running or calling */
};

/* What a tracker is told. It is valid during the callback. Later versions may add members. */
struct profkit_block {
    size_t size;
    uint64_t samples; /* sampling points that fell in the block; 1 in exact mode */
    uint32_t source;
    uint32_t depth;
    const struct profkit_frame *frames; /* where it was allocated, innermost first */
};

/* Callbacks for sampled blocks; any may be NULL. Each returns the value that the block's next callback gets, or NULL
 * to hear no more of it. They run on the thread that called the hook, and what they allocate is not sampled. */
struct profkit_tracker {
    size_t size; /* sizeof(struct profkit_tracker) */
    void *context;
    void *(*alloc_young)(void *context, const struct profkit_block *block);
    void *(*alloc_old)(void *context, const struct profkit_block *block);
    void *(*promote)(void *context, const struct profkit_block *block, void *value);
    void (*dealloc_young)(void *context, const struct profkit_block *block, void *value);
    void (*dealloc_old)(void *context, const struct profkit_block *block, void *value);
};
#define PROFKIT_TRACKER_INIT                                                                                           \
    { sizeof(struct profkit_tracker), NULL, NULL, NULL, NULL, NULL, NULL }

/* Start from PROFKIT_OPTIONS_INIT, which sets `size`, so that the struct can grow. */
struct profkit_options {
    size_t size;
    const char *path;       /* the .pkp file, which is replaced; NULL writes none */
    uint32_t cpu_hz;        /* CPU samples a second in each thread; 0 takes none and uses no signal */
    uint32_t max_depth;     /* deeper stacks keep their innermost frames; 0 is 256, and the most is 4096 */
    uint64_t heap_interval; /* mean bytes between heap samples; 1 is exact, 0 is off */
    double word_rate;       /* if above 0, replaces heap_interval: samples per word, 1 being exact */
    uint64_t tick_interval; /* sample every Nth call of profkit_tick; 0 is off */
    uint64_t safepoints;    /* if not 0, the runtime's threads only count CPU ticks until profkit_safepoint */
    const struct profkit_tracker *tracker;            /* copied */
    void (*on_mark)(void *context, const char *name); /* called by profkit_mark */
    void *mark_context;
};
#define PROFKIT_OPTIONS_INIT                                                                                           \
    { sizeof(struct profkit_options), NULL, 100, 0, 524288, 0.0, 0, 0, NULL, NULL, NULL }

enum profkit_clock { PROFKIT_CLOCK_CPU, PROFKIT_CLOCK_WALL, PROFKIT_CLOCK_TICKS };

/* All the samples that one clock took of one stack in one thread. Later versions may add members. */
struct profkit_sample {
    uint64_t counts[PROFKIT_MAX_STATES]; /* periods, by enum profkit_state */
    uint64_t period;                     /* nanoseconds, or calls of profkit_tick */
    uint64_t thread;                     /* the green thread's id, else the kernel's */
    const char *thread_name;
    enum profkit_clock clock;
    uint32_t depth;
    const struct profkit_frame *frames; /* innermost first */
};

/* ---- Start and stop. Each returns 0 or an errno value. ---- */

/* NULL means the defaults. EALREADY if it is on, EINVAL for a bad option, or what creating the file gave. Under
 * `profkit record` the calls join that recording, whose file, CPU rate, heap interval and depth then apply. */
PROFKIT_API_ int profkit_start(const struct profkit_options *options) PROFKIT_OFF_(0);

/* Waits for running hooks and callbacks. EINVAL if it is off, EDEADLK from inside a callback. If the recording had
 * ended early, as on a full disk, it stops all the same and returns the cause. */
PROFKIT_API_ int profkit_stop(void) PROFKIT_OFF_(0);

/* The file can be read at any time; this also puts it on the disk. EINVAL if it is off. */
PROFKIT_API_ int profkit_flush(void) PROFKIT_OFF_(0);

/* Stops if it is on, then deletes the last recording's file and samples. EINVAL if there is none. */
PROFKIT_API_ int profkit_discard(void) PROFKIT_OFF_(0);

/* ---- A heap of one's own. Report a block after it is allocated, and before its memory can be used again. ---- */

/* The same name gives the same pool. NULL, the default pool, if `name` is NULL or memory has run out. */
PROFKIT_API_ struct profkit_pool *profkit_pool_get(const char *name) PROFKIT_OFF_(NULL);

/* Frees every block of the pool, which stays usable. */
PROFKIT_API_ void profkit_pool_discard(struct profkit_pool *pool) PROFKIT_OFF_();

/* A source of that name, for `flags`. PROFKIT_SOURCE_CUSTOM once there are 1024. */
PROFKIT_API_ uint32_t profkit_source_get(const char *name) PROFKIT_OFF_(PROFKIT_SOURCE_CUSTOM);

PROFKIT_API_ void profkit_alloc(struct profkit_pool *pool, const void *block, size_t size, uint32_t flags)
    PROFKIT_OFF_();
PROFKIT_API_ void profkit_free(struct profkit_pool *pool, const void *block) PROFKIT_OFF_();

/* Counts the added bytes, and no allocation. `to` may equal `from`. A block that shrinks keeps its old size. */
PROFKIT_API_ void profkit_grow(struct profkit_pool *pool, const void *from, const void *to, size_t old_size,
                               size_t new_size) PROFKIT_OFF_();

/* The same, for a block that is young or has a source: sampling may pick the added bytes and not the block. */
PROFKIT_API_ void profkit_grow_as(struct profkit_pool *pool, const void *from, const void *to, size_t old_size,
                                  size_t new_size, uint32_t flags) PROFKIT_OFF_();

/* Between these, which nest, the thread's allocations are not counted. An outer allocator brackets its call of an
 * inner one and then reports the block itself, so that it counts once. */
PROFKIT_API_ void profkit_nest_enter(void) PROFKIT_OFF_();
PROFKIT_API_ void profkit_nest_leave(void) PROFKIT_OFF_();

/* ---- Generations ---- */

/* A young block becomes old. `to` may equal `from`. */
PROFKIT_API_ void profkit_promote(struct profkit_pool *pool, const void *from, const void *to) PROFKIT_OFF_();

/* A block stays in its generation. A young one will survive the next profkit_sweep_young. */
PROFKIT_API_ void profkit_move(struct profkit_pool *pool, const void *from, const void *to) PROFKIT_OFF_();

/* Frees every young block that has not moved since the last sweep. */
PROFKIT_API_ void profkit_sweep_young(struct profkit_pool *pool) PROFKIT_OFF_();

/* Returns where `block` is now, or NULL if it died. Clearing PROFKIT_YOUNG in `*flags` promotes it. */
typedef const void *profkit_visitor(void *context, const void *block, uint32_t *flags);

/* Visits just the tracked blocks: the young ones if `flags` has PROFKIT_YOUNG, else all. No other thread may use the
 * pool meanwhile. */
PROFKIT_API_ void profkit_visit(struct profkit_pool *pool, uint32_t flags, profkit_visitor *visitor, void *context)
    PROFKIT_OFF_();

/* ---- Stacks of one's own. All of these concern the calling thread. ---- */

/* While the shadow stack holds frames, they replace the native ones. The frame is copied; its strings are not, and
 * must last until it is popped. */
PROFKIT_API_ void profkit_push(const struct profkit_frame *frame) PROFKIT_OFF_();
PROFKIT_API_ void profkit_pop(void) PROFKIT_OFF_();
PROFKIT_API_ void profkit_set_line(uint32_t line) PROFKIT_OFF_();

/* For exceptions: note the depth at a `try`, and pop down to it at the `catch`. */
PROFKIT_API_ size_t profkit_depth(void) PROFKIT_OFF_(0);
PROFKIT_API_ void profkit_pop_to(size_t depth) PROFKIT_OFF_();

/* Fills at most `capacity` frames, innermost first, and returns how many. It must not call this library. */
typedef size_t profkit_stack_callback(void *context, struct profkit_frame *frames, size_t capacity);

/* Replaces the shadow stack; NULL undoes that. The callback runs inside hooks, ticks and safepoints, never in a signal
 * handler, so the thread's CPU ticks wait for profkit_safepoint. */
PROFKIT_API_ void profkit_set_stack_callback(profkit_stack_callback *callback, void *context) PROFKIT_OFF_();

#define PROFKIT_SKIP_FRAME 1u /* the innermost frame is still in its prologue: charge its caller */

/* Charges the CPU ticks counted since the last safepoint to the present stack. */
PROFKIT_API_ void profkit_safepoint(uint32_t flags) PROFKIT_OFF_();

/* Every `tick_interval`th call takes a sample. */
PROFKIT_API_ void profkit_tick(void) PROFKIT_OFF_();

/* ---- States and labels of the calling thread ---- */

/* Returns the old state. Like a push or a safepoint, it makes the thread one of the runtime's. Once the runtime has a
 * thread, ticks on the others count as PROFKIT_STATE_FOREIGN_THREAD. */
PROFKIT_API_ enum profkit_state profkit_set_state(enum profkit_state state) PROFKIT_OFF_(PROFKIT_STATE_NORMAL);

/* Names the green thread that runs from now on; id 0 returns to the system's thread. `name` may be NULL. */
PROFKIT_API_ void profkit_set_thread(uint64_t id, const char *name) PROFKIT_OFF_();

/* A NULL value removes the label. EINVAL for an empty key, E2BIG for a key over 63 bytes or a value over 191, ENOSPC
 * past 16 labels. */
PROFKIT_API_ int profkit_set_label(const char *key, const char *value) PROFKIT_OFF_(0);

/* ---- Counters and marks ---- */

PROFKIT_API_ void profkit_counter(const char *name, int64_t value) PROFKIT_OFF_();
PROFKIT_API_ void profkit_mark(const char *name) PROFKIT_OFF_();

/* ---- Reading time samples back ---- */

/* The samples of the recording that was stopped last. NULL while one is on, or if there is none. */
PROFKIT_API_ struct profkit_samples *profkit_samples_open(void) PROFKIT_OFF_(NULL);

/* NULL at the end. The sample is valid until the next call. */
PROFKIT_API_ const struct profkit_sample *profkit_samples_next(struct profkit_samples *samples) PROFKIT_OFF_(NULL);

/* Periods that are missing because distinct stacks passed 16 MiB. The file has them all. */
PROFKIT_API_ uint64_t profkit_samples_lost(const struct profkit_samples *samples) PROFKIT_OFF_(0);
PROFKIT_API_ void profkit_samples_close(struct profkit_samples *samples) PROFKIT_OFF_();

/* ---- The fast paths. The functions above do the same for callers that cannot use this header. ---- */

#ifdef PROFKIT_DISABLE
#pragma GCC diagnostic pop
#else

/* All zeros sends each hook to the library. */
struct profkit_fast_ {
    uint64_t epoch; /* the countdowns hold while this equals profkit_epoch_ */
    uint64_t bytes_left;
    uint64_t ticks_left;
    uint32_t idle;  /* no CPU ticks wait for a safepoint */
    uint32_t freed; /* a block was freed since the last heap sample */
};
PROFKIT_API_ extern __thread struct profkit_fast_ profkit_thread_ __attribute__((tls_model("initial-exec")));
PROFKIT_API_ extern uint64_t profkit_epoch_;

/* Follows a call, so that it is no tail call, which would take the caller off the native stack. */
#define PROFKIT_KEEP_FRAME_() __asm__ __volatile__("")

PROFKIT_INLINE_ int profkit_count_down_(uint64_t *left, uint64_t amount) {
    if (__builtin_expect(amount >= *left || profkit_thread_.epoch != __atomic_load_n(&profkit_epoch_, __ATOMIC_RELAXED),
                         0))
        return 0;
    *left -= amount;
    return 1;
}

PROFKIT_INLINE_ void profkit_alloc_(struct profkit_pool *pool, const void *block, size_t size, uint32_t flags) {
    if (!profkit_count_down_(&profkit_thread_.bytes_left, size)) {
        profkit_alloc(pool, block, size, flags);
        PROFKIT_KEEP_FRAME_();
    }
}

PROFKIT_INLINE_ void profkit_grow_(struct profkit_pool *pool, const void *from, const void *to, size_t old_size,
                                   size_t new_size, uint32_t flags) {
    profkit_grow_as(pool, from, to, old_size, new_size, flags);
    PROFKIT_KEEP_FRAME_();
}

PROFKIT_INLINE_ void profkit_tick_(void) {
    if (!profkit_count_down_(&profkit_thread_.ticks_left, 1)) {
        profkit_tick();
        PROFKIT_KEEP_FRAME_();
    }
}

PROFKIT_INLINE_ void profkit_safepoint_(uint32_t flags) {
    if (__builtin_expect(!__atomic_load_n(&profkit_thread_.idle, __ATOMIC_RELAXED), 0)) {
        profkit_safepoint(flags);
        PROFKIT_KEEP_FRAME_();
    }
}

#define profkit_alloc(...) profkit_alloc_(__VA_ARGS__)
#define profkit_grow(...) profkit_grow_(__VA_ARGS__, 0)
#define profkit_grow_as(...) profkit_grow_(__VA_ARGS__)
#define profkit_tick() profkit_tick_()
#define profkit_safepoint(flags) profkit_safepoint_(flags)
#endif

/* ---- Scope guards. A guard whose start failed does not stop. ---- */

PROFKIT_INLINE_ void profkit_scope_end_(const int *error) {
    if (*error == 0)
        profkit_stop();
}

/* Records until the end of the block, and declares `const int error` with the result of profkit_start. */
// NOLINTBEGIN(bugprone-macro-parentheses): the name of a variable takes none
#define PROFKIT_SCOPE(error, options)                                                                                  \
    __attribute__((cleanup(profkit_scope_end_), unused)) const int error = profkit_start(options)
// NOLINTEND(bugprone-macro-parentheses)

#ifdef __cplusplus
}

namespace profkit {

/* Records for as long as it lives. */
class scope {
  public:
    explicit scope(const profkit_options &options) noexcept : error_(profkit_start(&options)) {
    }
    explicit scope(const char *path) noexcept : scope(writing_to(path)) {
    }
    scope(const scope &) = delete;
    scope &operator=(const scope &) = delete;
    ~scope() {
        profkit_scope_end_(&error_);
    }

    /* The result of profkit_start. */
    int error() const noexcept {
        return error_;
    }

  private:
    static profkit_options writing_to(const char *path) noexcept {
        profkit_options options = PROFKIT_OPTIONS_INIT;
        options.path = path;
        return options;
    }

    int error_;
};

} // namespace profkit
#endif

#endif
