#include "sampler/thread.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "sampler/memory.h"
#include "sampler/stacks/interpreted.h"
#include "sampler/stacks/trails.h"
#include "sampler/ticks/lookout.h"
#include "sampler/ticks/ticks.h"

/* A thread mostly names itself as it starts. */
enum { FIRST_NAME_PERIOD_NS = 1000 * 1000, LAST_NAME_PERIOD_NS = 32 * FIRST_NAME_PERIOD_NS };

PK_THREAD_LOCAL struct pk_thread_locals pk_self;
PK_THREAD_LOCAL struct profkit_fast_ profkit_thread_;

static struct pk_thread *_Atomic all_threads; /* only ever grows */
static pthread_key_t exit_key;

uint64_t pk_thread_random(void) {
    if (!pk_self.random)
        pk_self.random = pk_os_clock_ns(CLOCK_MONOTONIC) ^ (uint64_t)gettid() << 40;
    uint64_t z = pk_self.random += UINT64_C(0x9e3779b97f4a7c15); /* SplitMix64 */
    z = (z ^ z >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    z = (z ^ z >> 27) * UINT64_C(0x94d049bb133111eb);
    return z ^ z >> 31;
}

void pk_threads_each(void (*visit)(struct pk_thread *thread, void *context), void *context) {
    for (struct pk_thread *thread = all_threads; thread; thread = thread->next)
        visit(thread, context);
}

static bool try_hold(struct pk_thread *thread, enum pk_holder holder) {
    int none = PK_HELD_BY_NONE;
    return atomic_compare_exchange_strong(&thread->holder, &none, (int)holder);
}

bool pk_thread_hold(struct pk_thread *thread) {
    for (unsigned attempt = 0; !try_hold(thread, PK_HELD_BY_OWNER); attempt++) {
        if (thread->holder == PK_HELD_BY_OWNER)
            return false;
        pk_os_back_off(attempt);
    }
    return true;
}

void pk_thread_unhold(struct pk_thread *thread) {
    if (PK_UNLIKELY(thread->space && !thread->workspace->kept)) {
        thread->space = NULL;
        pk_workspace_give_back(thread->workspace);
    }
    atomic_store_explicit(&thread->holder, PK_HELD_BY_NONE, memory_order_release);
}

void pk_thread_seize(struct pk_thread *thread) {
    for (unsigned attempt = 0; !try_hold(thread, PK_HELD_BY_STOPPER); attempt++)
        pk_os_back_off(attempt);
}

static struct pk_thread *claim_record(pid_t tid) {
    for (struct pk_thread *thread = all_threads; thread; thread = thread->next) {
        pid_t spare = 0;
        if (!pk_peek(&thread->tid) && atomic_compare_exchange_strong(&thread->tid, &spare, tid))
            return thread;
    }
    struct pk_thread *thread = pk_os_map(sizeof *thread);
    if (!thread)
        return NULL;
    thread->tid = tid;
    thread->next = all_threads;
    while (!atomic_compare_exchange_weak(&all_threads, &thread->next, thread))
        continue;
    return thread;
}

struct pk_thread *pk_thread_attach(void) {
    /* Past glibc's first 32 keys, pthread_setspecific allocates, and so may come back here. */
    if (pk_self.attaching)
        return NULL;
    int saved_errno = errno;
    pk_self.attaching = true;
    atomic_signal_fence(memory_order_seq_cst);
    struct pk_thread *thread = pk_self.record ? pk_self.record : claim_record(gettid());
    if (thread && !pk_self.ended)
        pthread_setspecific(exit_key, thread);
    if (thread)
        thread->fast = &profkit_thread_;
    pk_self.record = thread;
    atomic_signal_fence(memory_order_seq_cst);
    pk_self.attaching = false;
    if (thread && !pk_self.ended && pk_session.preloaded)
        pk_ticks_start_thread();
    errno = saved_errno;
    return thread;
}

/* The caller holds the record. */
static PK_OUT_OF_LINE void release_record(struct pk_thread *thread) {
    pk_self.record = NULL;
    pk_memory_free(thread->runtime.shadow, thread->runtime.capacity * sizeof *thread->runtime.shadow);
    memset(&thread->runtime, 0, sizeof thread->runtime);
    thread->introduced = false;
    thread->last_block = 0;
    thread->entry_depth = 0;
    pk_thread_unhold(thread);
    thread->tid = 0;
}

static PK_OUT_OF_LINE void check_name(struct pk_thread *thread) {
    char name[PK_NAME_BYTES] = {0};
    prctl(PR_GET_NAME, name);
    if (thread->name_period_ns < LAST_NAME_PERIOD_NS)
        thread->name_period_ns *= 2;
    thread->name_due_ns = thread->stream.now_ns + thread->name_period_ns;
    if (memcmp(name, thread->name, sizeof name) == 0)
        return;
    memcpy(thread->name, name, sizeof name);
    pk_stream_write_named(&thread->stream, PKP_THREAD_NAME, PK_NUMBERS((uint64_t)thread->tid), name);
}

static void on_exit_of_thread(void *record) {
    struct pk_thread *thread = record;
    int saved_errno = errno;
    pk_ticks_finish_thread();
    struct pk_thread *entered = pk_thread_enter();
    if (entered && entered->introduced && pk_thread_stamp(entered))
        check_name(entered);
    pk_thread_leave(entered);
    pk_thread_hold(thread);
    pk_self.ended = true;
    release_record(thread);
    pk_lookout_leave(thread);
    errno = saved_errno;
}

int pk_threads_init(void) {
    return pthread_key_create(&exit_key, on_exit_of_thread);
}

void pk_thread_close_stream(struct pk_thread *thread) {
    pk_trails_free(thread->stream.trails);
    pk_stream_fini(&thread->stream);
}

void pk_threads_reset(void) {
    struct pk_thread *own = pk_self.record;
    for (struct pk_thread *thread = all_threads, *next; thread; thread = next) {
        next = thread->next;
        /* A fork from a signal handler may return into the sampler, which then still writes to the old chunk. */
        if (thread->holder == PK_HELD_BY_NONE)
            pk_thread_close_stream(thread);
        if (thread != own) {
            pk_signal_stack_free(&thread->signal_stack);
            pk_os_unmap(thread, sizeof *thread);
        }
    }
    all_threads = own;
    pk_workspaces_reset(own);
    pk_self.random = 0;
    if (!own)
        return;
    own->next = NULL;
    own->workspace = own->space ? own->workspace : NULL;
    own->tid = gettid();
    own->has_pending = false;
    memset(own->pending, 0, sizeof own->pending);
    own->own_pending = 0;
    memset(own->waited_ns, 0, sizeof own->waited_ns);
    own->timer = 0;
    if (own->holder != PK_HELD_BY_OWNER) {
        own->holder = PK_HELD_BY_NONE;
        own->stream = (struct pk_stream){0};
    }
}

static void open_stream(struct pk_thread *thread) {
    pk_stream_init(&thread->stream, &pk_session.file, pk_session.image);
    thread->introduced = false;
    thread->space->previous_depth = 0;
    memset(thread->last_origins, 0, sizeof thread->last_origins);
    thread->last_block = 0;
    pk_session_begin_stream(thread);
}

static bool borrow_space(struct pk_thread *thread) {
    thread->workspace = pk_workspace_borrow(thread, thread->workspace);
    thread->space = thread->workspace ? &thread->workspace->space : NULL;
    return thread->space;
}

static PK_OUT_OF_LINE struct pk_thread *enter_any(void) {
    if (!atomic_load_explicit(&pk_session.on, memory_order_acquire))
        return NULL;
    struct pk_thread *thread = PK_LIKELY(pk_self.record) ? pk_self.record : pk_thread_attach();
    if (!thread)
        return NULL;
    if (pk_session.preloaded) { /* nobody stops it, so only this thread's signal handlers compete */
        if (pk_peek(&thread->holder))
            return NULL;
        pk_poke(&thread->holder, PK_HELD_BY_OWNER);
        atomic_signal_fence(memory_order_seq_cst);
    } else if (!try_hold(thread, PK_HELD_BY_OWNER)) {
        return NULL;
    }
    if (PK_UNLIKELY(!pk_session.on || !*pk_session.unforked || (!thread->space && !borrow_space(thread)))) {
        pk_thread_leave(thread);
        return NULL;
    }
    if (PK_UNLIKELY(!thread->stream.file))
        open_stream(thread);
    return thread;
}

/* Exact mode comes here for every event, with a thread that is ready. */
struct pk_thread *pk_thread_enter(void) {
    struct pk_thread *thread = pk_self.record;
    if (!thread || !atomic_load_explicit(&pk_session.on, memory_order_acquire) || !pk_session.preloaded ||
        pk_peek(&thread->holder))
        return enter_any();
    pk_poke(&thread->holder, PK_HELD_BY_OWNER);
    atomic_signal_fence(memory_order_seq_cst);
    if (PK_LIKELY(*pk_session.unforked && thread->space && thread->stream.file))
        return thread;
    pk_thread_unhold(thread);
    return enter_any();
}

void pk_thread_leave(struct pk_thread *thread) {
    if (thread && PK_UNLIKELY(pk_self.ended))
        release_record(thread);
    else if (thread)
        pk_thread_unhold(thread);
}

static PK_OUT_OF_LINE void introduce(struct pk_thread *thread) {
    thread->introduced = true;
    thread->last_cpu_stack = 0;
    thread->runtime.context_changed = thread->runtime.green_id || thread->runtime.label_count;
    pk_stream_write(&thread->stream, PKP_THREAD, PK_NUMBERS((uint64_t)thread->tid));
    memset(thread->name, 0, sizeof thread->name);
    thread->name_period_ns = FIRST_NAME_PERIOD_NS;
    if (thread == pk_self.record)
        check_name(thread);
}

bool pk_thread_set_time(struct pk_thread *thread) {
    const struct pkp_header *header = pk_session.file.header;
    uint64_t clock_ns =
        header->heap_interval == 1 ? pk_quick_clock_ns(&thread->clock) : pk_os_clock_ns(CLOCK_MONOTONIC);
    /* A process in another time namespace may see a time before the start. */
    int64_t now = (int64_t)(clock_ns - header->start_ns);
    if (now > (int64_t)thread->stream.now_ns)
        thread->stream.now_ns = (uint64_t)now;
    if (PK_UNLIKELY(pk_peek(&header->failure) ||
                    (header->duration_ns && thread->stream.now_ns > header->duration_ns))) {
        pk_session.heap_interval = 0;
        return false;
    }
    return true;
}

bool pk_thread_stamp(struct pk_thread *thread) {
    if (!pk_thread_set_time(thread))
        return false;
    if (PK_UNLIKELY(!thread->introduced))
        introduce(thread);
    return true;
}

static PK_OUT_OF_LINE void write_context(struct pk_stream *stream, const struct pk_thread *thread) {
    const struct pk_runtime *runtime = &thread->runtime;
    size_t count = runtime->label_count;
    size_t bytes =
        3 * PK_VARINT_BYTES + sizeof runtime->green_name + count * (sizeof *thread->labels + PK_VARINT_BYTES);
    unsigned char *at = pk_stream_begin(stream, PKP_CONTEXT, bytes);
    if (!at)
        return;
    at = pk_put(pk_put_text(pk_put(at, runtime->green_id), runtime->green_name), count);
    for (size_t i = 0; i < count; i++)
        at = pk_put_text(pk_put_text(at, thread->labels[i].key), thread->labels[i].value);
    pk_stream_commit(stream, at);
}

void pk_thread_speak_for(struct pk_stream *stream, const struct pk_thread *thread, pid_t tid) {
    pk_stream_write(stream, PKP_THREAD, PK_NUMBERS((uint64_t)tid));
    if (thread->runtime.green_id || thread->runtime.label_count)
        write_context(stream, thread);
}

bool pk_thread_begin_sample(struct pk_thread *thread) {
    if (PK_UNLIKELY(pk_peek(&pk_session.file.header->control) & PKP_PAUSED) || !pk_thread_stamp(thread))
        return false;
    if (PK_UNLIKELY(thread->stream.now_ns >= thread->name_due_ns) && thread == pk_self.record)
        check_name(thread);
    if (PK_UNLIKELY(thread->runtime.context_changed)) {
        thread->runtime.context_changed = false;
        write_context(&thread->stream, thread);
    }
    pk_session_sample_rss(thread);
    return true;
}

enum profkit_state pk_thread_state(struct pk_thread *thread) {
    if (pk_peek(&thread->runtime.known))
        return (enum profkit_state)pk_peek(&thread->runtime.state);
    return pk_peek(&pk_session.has_runtime) ? PROFKIT_STATE_FOREIGN_THREAD : PROFKIT_STATE_NORMAL;
}

PK_OUT_OF_LINE struct pk_stack pk_thread_stack(struct pk_thread *thread, const struct pk_site *site, size_t skip) {
    struct pk_runtime *runtime = &thread->runtime;
    size_t max_depth = pk_session.file.header->max_depth;
    if (runtime->callback && !site->interrupted) {
        size_t capacity = max_depth + 1 + skip;
        size_t depth = runtime->callback(runtime->callback_context, thread->workspace->asked_frames, capacity);
        skip = depth > skip ? skip : 0;
        if (depth)
            return pk_stack_of_frames(thread->space, thread->workspace->asked_frames + skip, 1, depth - skip,
                                      max_depth);
    }
    size_t depth = pk_peek(&runtime->depth);
    if (depth && depth <= runtime->capacity) {
        depth -= depth > skip ? skip : 0;
        return pk_stack_of_frames(thread->space, &runtime->shadow[depth - 1], -1, depth, max_depth);
    }
    return pk_peek(&pk_process_interpreter) ? pk_interpreted_stack(thread->space, &thread->stream, site, max_depth)
                                            : pk_stack_of_site(thread->space, site, max_depth);
}

uint32_t pk_thread_stack_id(struct pk_thread *thread, const struct pk_site *site) {
    const struct pkp_header *header = pk_session.file.header;
    if (!thread->runtime.callback && !pk_peek(&thread->runtime.depth))
        return PK_UNLIKELY(pk_peek(&pk_process_interpreter))
                   ? pk_interpreted_stack_id(thread->space, &thread->stream, site, header->max_depth)
                   : pk_stack_id_of_site(thread->space, &thread->stream, site, header->max_depth);
    struct pk_stack stack = pk_thread_stack(thread, site, 0);
    return pk_stack_id(thread->space, &thread->stream, &stack);
}
