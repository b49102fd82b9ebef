#include "sampler/ticks/ticks.h"

#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "sampler/api/consumers.h"
#include "sampler/stacks/modules.h"

/* A pending count holds periods below and signals above. They differ because the kernel merges ticks. */
#define ONE_SIGNAL (UINT64_C(1) << 36)

/* Under --wall alone, CPU ticks are still what tells where a running thread is. */
static uint64_t period_of(enum pkp_clock clock) {
    const struct pkp_header *header = pk_session.file.header;
    return clock == PKP_CLOCK_CPU && header->cpu_period_ns ? header->cpu_period_ns : header->wall_period_ns;
}

clockid_t pk_timer_clock(enum pkp_clock clock, pid_t tid) {
    /* The kernel's MAKE_THREAD_CPUCLOCK(tid, CPUCLOCK_SCHED), which pthread_getcpuclockid computes too. */
    return clock == PKP_CLOCK_CPU ? (clockid_t)(~(unsigned)tid << 3 | 6) : CLOCK_MONOTONIC;
}

int pk_timer_start(enum pkp_clock clock, pid_t tid, uint64_t period_ns, uint64_t from_ns, uint64_t *due_ns) {
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = PK_TICK_SIGNAL};
    event.sigev_value.sival_ptr = pk_ticks_cookie(clock);
    event._sigev_un._tid = tid;
    int id = 0;
    if (syscall(SYS_timer_create, pk_timer_clock(clock, tid), &event, &id) != 0)
        return 0;
    /* With a random phase, a thread that lives for a tenth of a period has one chance in ten of a tick. */
    *due_ns = from_ns + 1 + pk_thread_random() % period_ns;
    struct itimerspec schedule = {pk_os_timespec(period_ns), pk_os_timespec(*due_ns)};
    syscall(SYS_timer_settime, id, TIMER_ABSTIME, &schedule, NULL);
    return id + 1;
}

void pk_timer_stop(int timer) {
    if (timer)
        syscall(SYS_timer_delete, timer - 1);
}

static void add_pending(struct pk_thread *thread, enum pkp_clock clock, uint64_t periods) {
    atomic_fetch_add_explicit(&thread->pending[clock][pk_thread_state(thread)], ONE_SIGNAL | periods,
                              memory_order_relaxed);
    pk_poke(&thread->has_pending, true);
}

void pk_ticks_defer_wait(struct pk_thread *thread, enum pkp_wait kind, uint64_t ns) {
    thread->waited_state = (int)pk_thread_state(thread);
    thread->waited_ns[kind] += ns;
    thread->has_pending = true;
    __atomic_store_n(&thread->fast->idle, 0, __ATOMIC_RELAXED);
}

static void write_deferred_waits(struct pk_thread *thread, uint32_t stack, bool wanted) {
    for (enum pkp_wait kind = 0; kind < PKP_WAITS; kind++) {
        uint64_t ns = pk_peek(&thread->waited_ns[kind]) ? atomic_exchange(&thread->waited_ns[kind], 0) : 0;
        if (ns && wanted)
            pk_stream_write(&thread->stream, PKP_WAIT,
                            PK_NUMBERS(stack, (uint64_t)thread->waited_state, kind, ns, PKP_WAIT_INSIDE));
    }
}

/* With no `stack`, CPU ticks go to the thread's last one. */
static void write_pending(struct pk_thread *thread, const struct pk_stack *stack, uint64_t flags, bool wanted) {
    static const struct pk_stack none = {.bytes = ""};
    pk_poke(&thread->has_pending, false);
    uint64_t own = pk_peek(&thread->own_pending) ? atomic_exchange(&thread->own_pending, 0) : 0;
    if (own && wanted)
        pk_stream_write(&thread->stream, PKP_TICK,
                        PK_NUMBERS(0, pk_thread_state(thread), PKP_CLOCK_CPU,
                                   own % ONE_SIGNAL * period_of(PKP_CLOCK_CPU), own / ONE_SIGNAL, PKP_TICK_OWN));
    uint32_t id = !wanted ? 0 : stack ? pk_stack_id(thread->space, &thread->stream, stack) : thread->last_cpu_stack;
    write_deferred_waits(thread, stack ? id : 0, wanted);
    for (enum pkp_clock clock = 0; clock < (enum pkp_clock)PKP_TIMERS; clock++) {
        for (enum profkit_state state = 0; state < (enum profkit_state)PKP_STATES; state++) {
            _Atomic uint64_t *pending = &thread->pending[clock][state];
            uint64_t count = pk_peek(pending) ? atomic_exchange(pending, 0) : 0, periods = count % ONE_SIGNAL;
            if (!count || !wanted)
                continue;
            pk_stream_write(&thread->stream, PKP_TICK,
                            PK_NUMBERS(id, state, clock, periods * period_of(clock), count / ONE_SIGNAL, flags));
            pk_consumers_count(thread, stack ? stack : &none, clock, period_of(clock), state, periods);
            if (clock == PKP_CLOCK_CPU)
                thread->last_cpu_stack = id;
        }
    }
}

PK_OUT_OF_LINE void pk_ticks_write_pending(struct pk_thread *thread, const struct pk_stack *stack) {
    write_pending(thread, stack, 0, true);
}

void pk_ticks_write_leftovers(struct pk_thread *thread) {
    if (!pk_peek(&thread->has_pending))
        return;
    thread->last_cpu_stack = 0;
    write_pending(thread, NULL, 0, pk_thread_begin_sample(thread));
}

static void stop_timer(struct pk_thread *thread) {
    int timer = thread->timer;
    thread->timer = 0;
    pk_timer_stop(timer);
}

void pk_ticks_collect(const struct pk_site *site, size_t skip) {
    struct pk_thread *thread = pk_thread_enter();
    if (!thread)
        return;
    if (pk_thread_begin_sample(thread)) {
        struct pk_stack stack = pk_thread_stack(thread, site, skip);
        write_pending(thread, &stack, 0, true);
    } else {
        write_pending(thread, NULL, 0, false);
        if (!pk_thread_stamp(thread))
            stop_timer(thread);
    }
    pk_thread_leave(thread);
}

void pk_ticks_sample_calls(const struct pk_site *site, uint64_t calls) {
    struct pk_thread *thread = pk_thread_enter();
    if (thread && pk_thread_begin_sample(thread)) {
        struct pk_stack stack = pk_thread_stack(thread, site, 0);
        enum profkit_state state = pk_thread_state(thread);
        uint32_t id = pk_stack_id(thread->space, &thread->stream, &stack);
        pk_stream_write(&thread->stream, PKP_TICK, PK_NUMBERS(id, state, PKP_CLOCK_TICKS, calls, 1));
        pk_consumers_count(thread, &stack, PKP_CLOCK_TICKS, calls, state, 1);
    }
    pk_thread_leave(thread);
}

static bool is_in_sampler(struct pk_thread *thread, const struct pk_site *site) {
    const struct pk_module *module = pk_module_at(site->pc);
    return pk_peek(&thread->holder) == PK_HELD_BY_OWNER || (module && module->hidden);
}

void pk_ticks_take(enum pkp_clock clock, uint64_t periods, const struct pk_site *site) {
    struct pk_thread *thread = pk_session.on ? pk_thread_get() : NULL;
    if (!thread)
        return;
    if (pk_session.preloaded)
        thread->cpu_due_ns += periods * period_of(clock);
    if (!pk_consumers_want_tick())
        return;
    /* A thread that holds its record cannot write now, and its next sample takes the tick along. */
    if (clock == PKP_CLOCK_CPU && pk_session.preloaded && is_in_sampler(thread, site)) {
        thread->own_pending += ONE_SIGNAL | periods;
        pk_poke(&thread->has_pending, true);
    } else {
        add_pending(thread, clock, periods);
    }
    if (pk_ticks_wait_for_safepoint(thread))
        __atomic_store_n(&profkit_thread_.idle, 0, __ATOMIC_RELAXED);
    else
        pk_ticks_collect(site, 0);
}

/* The CPU time that the first thread had used when its timer was started. */
static uint64_t loading_ns;

/* A CPU clock starts with its thread, but runs on through `exec`. */
static uint64_t uncounted_since(const struct pk_thread *thread) {
    if (thread->tid != pk_session.pid || pk_session.forked)
        return 0;
    return loading_ns = pk_os_clock_ns(CLOCK_THREAD_CPUTIME_ID);
}

void pk_ticks_start_thread(void) {
    struct pk_thread *thread = pk_ticks_installed() && pk_session.on ? pk_thread_get() : NULL;
    if (!thread || thread->timer)
        return;
    uint64_t mask = PK_TICK_MASK, due_ns = 0;
    syscall(SYS_rt_sigprocmask, SIG_BLOCK, &mask, NULL, sizeof mask);
    if (pk_self.has_large_stack)
        pk_signal_stack_free(&thread->signal_stack);
    else
        pk_signal_stack_lend(&thread->signal_stack);
    thread->timer =
        pk_timer_start(PKP_CLOCK_CPU, thread->tid, period_of(PKP_CLOCK_CPU), uncounted_since(thread), &due_ns);
    if (!thread->timer)
        pk_session.file.header->lost_events++;
    thread->cpu_due_ns = due_ns;
    syscall(SYS_rt_sigprocmask, SIG_UNBLOCK, &mask, NULL, sizeof mask);
}

static struct pk_stack entry_stack(const struct pk_thread *thread) {
    return (struct pk_stack){.bytes = thread->entry_frames,
                             .length = thread->entry_depth * (uint32_t)sizeof *thread->entry_frames,
                             .depth = thread->entry_depth};
}

void pk_ticks_count_loading(void) {
    /* More than this is the work of the image before, which has counted it. */
    enum { MAX_LOADING_NS = 5 * 1000 * 1000 };
    struct pk_thread *thread = loading_ns && loading_ns <= MAX_LOADING_NS ? pk_thread_enter() : NULL;
    if (!thread)
        return;
    uint64_t period_ns = period_of(PKP_CLOCK_CPU), periods = (loading_ns + pk_thread_random() % period_ns) / period_ns;
    if (periods) {
        struct pk_stack entry = entry_stack(thread);
        add_pending(thread, PKP_CLOCK_CPU, periods);
        write_pending(thread, &entry, PKP_TICK_UNSEEN, pk_thread_begin_sample(thread));
    }
    pk_thread_leave(thread);
}

/* The kernel looks at CPU timers only at its own tick, every 1 to 10 ms, so a thread ends with some still owed. */
static void settle_cpu_ticks(struct pk_thread *thread) {
    enum { MAX_OWED_NS = 30 * 1000 * 1000 }; /* beyond this the signal was blocked, and the last stack is no guide */
    uint64_t now_ns = pk_os_clock_ns(CLOCK_THREAD_CPUTIME_ID), due_ns = thread->cpu_due_ns;
    uint64_t periods = now_ns >= due_ns ? 1 + (now_ns - due_ns) / period_of(PKP_CLOCK_CPU) : 0;
    if (periods && now_ns - due_ns <= MAX_OWED_NS)
        add_pending(thread, PKP_CLOCK_CPU, periods);
    else if (periods && pk_thread_begin_sample(thread))
        pk_stream_write(&thread->stream, PKP_TICK,
                        PK_NUMBERS(0, pk_thread_state(thread), PKP_CLOCK_CPU, periods * period_of(PKP_CLOCK_CPU),
                                   periods, PKP_TICK_MISSED));
    if (!pk_peek(&thread->has_pending))
        return;
    struct pk_stack entry = entry_stack(thread);
    bool wanted = pk_thread_begin_sample(thread);
    if (thread->last_cpu_stack)
        write_pending(thread, NULL, 0, wanted);
    else
        write_pending(thread, &entry, PKP_TICK_UNSEEN, wanted);
}

void pk_ticks_finish_thread(void) {
    struct pk_thread *thread = pk_self.record ? pk_thread_enter() : NULL;
    if (!thread)
        return;
    bool settles = thread->timer && !pk_self.must_hurry;
    stop_timer(thread);
    if (pk_ticks_wait_for_safepoint(thread) || !settles)
        pk_ticks_write_leftovers(thread);
    if (settles)
        settle_cpu_ticks(thread);
    pk_signal_stack_take_back(&thread->signal_stack);
    pk_thread_leave(thread);
}
