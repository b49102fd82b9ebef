#include "sampler/ticks/ticks.h"

#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "sampler/api/consumers.h"

/* A pending count holds periods below and signals above. They differ because the kernel merges ticks. */
#define ONE_SIGNAL (UINT64_C(1) << 36)

struct sigaction pk_ticks_host_action;
PK_THREAD_LOCAL volatile sig_atomic_t pk_ticks_broke_call;

static _Atomic bool installed;
static pk_sigaction_function *set_signal_action;

/* A timer's signal carries the address of its clock's byte, which no other copy of the sampler uses. */
static char cookies[PKP_TIMERS];

static uint64_t period_of(enum pkp_clock clock) {
    const struct pkp_header *header = pk_session.file.header;
    return clock == PKP_CLOCK_CPU ? header->cpu_period_ns : header->wall_period_ns;
}

clockid_t pk_timer_clock(enum pkp_clock clock, pid_t tid) {
    /* The kernel's MAKE_THREAD_CPUCLOCK(tid, CPUCLOCK_SCHED), which pthread_getcpuclockid computes too. */
    return clock == PKP_CLOCK_CPU ? (clockid_t)(~(unsigned)tid << 3 | 6) : CLOCK_MONOTONIC;
}

int pk_timer_start(enum pkp_clock clock, pid_t tid, uint64_t period_ns, uint64_t from_ns, uint64_t *due_ns) {
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = PK_TICK_SIGNAL};
    event.sigev_value.sival_ptr = &cookies[clock];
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

/* With no `stack`, CPU ticks go to the thread's last one. */
static void write_pending(struct pk_thread *thread, const struct pk_stack *stack, uint64_t flags, bool wanted) {
    static const struct pk_stack none = {.bytes = ""};
    pk_poke(&thread->has_pending, false);
    uint32_t id = !wanted ? 0 : stack ? pk_stack_id(thread->space, &thread->stream, stack) : thread->last_cpu_stack;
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

void pk_ticks_write_pending(struct pk_thread *thread, const struct pk_stack *stack) {
    write_pending(thread, stack, 0, true);
}

void pk_ticks_write_leftovers(struct pk_thread *thread) {
    if (!pk_peek(&thread->has_pending))
        return;
    thread->last_cpu_stack = 0;
    write_pending(thread, NULL, 0, pk_thread_begin_sample(thread));
}

static void stop_timers(struct pk_thread *thread) {
    for (size_t clock = 0; clock < PKP_TIMERS; clock++) {
        int timer = thread->timers[clock];
        thread->timers[clock] = 0;
        pk_timer_stop(timer);
    }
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
            stop_timers(thread);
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

static void on_tick(enum pkp_clock clock, uint64_t periods, const ucontext_t *context) {
    struct pk_thread *thread = pk_session.on ? pk_thread_get() : NULL;
    if (!thread)
        return;
    if (clock == PKP_CLOCK_CPU && pk_session.preloaded)
        thread->cpu_due_ns += periods * period_of(clock);
    if (!pk_consumers_want_tick())
        return;
    add_pending(thread, clock, periods);
    /* If the thread is inside the sampler, its next sample takes the tick along. */
    struct pk_site site = pk_arch_interrupted_site(context);
    if (pk_ticks_wait_for_safepoint(thread))
        __atomic_store_n(&profkit_thread_.idle, 0, __ATOMIC_RELAXED);
    else
        pk_ticks_collect(&site, 0);
}

static bool host_signal_is_due(const ucontext_t *context) {
    uint64_t pending = 0, blocked;
    syscall(SYS_rt_sigpending, &pending, sizeof pending);
    memcpy(&blocked, &context->uc_sigmask, sizeof blocked);
    return pending & ~blocked & ~(UINT64_C(1) << (PK_TICK_SIGNAL - 1));
}

static void pass_to_host(int signo, siginfo_t *info, void *context) {
    const struct sigaction *action = &pk_ticks_host_action;
    if (action->sa_handler == SIG_DFL) {
        set_signal_action(signo, action, NULL);
        raise(signo);
    } else if (action->sa_handler == SIG_IGN) {
        return;
    } else if (action->sa_flags & SA_SIGINFO) {
        action->sa_sigaction(signo, info, context);
    } else {
        action->sa_handler(signo);
    }
}

static void on_signal(int signo, siginfo_t *info, void *context) {
    uintptr_t clock = (uintptr_t)info->si_value.sival_ptr - (uintptr_t)cookies;
    if (info->si_code != SI_TIMER || clock >= PKP_TIMERS) {
        pass_to_host(signo, info, context);
        return;
    }
    int saved_errno = errno;
    on_tick((enum pkp_clock)clock, 1 + (uint64_t)info->si_overrun, context);
    if (pk_arch_broke_call(context))
        pk_ticks_broke_call = !host_signal_is_due(context);
    errno = saved_errno;
}

int pk_ticks_install(pk_sigaction_function *set_action) {
    struct sigaction action = {.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO | SA_RESTART | SA_ONSTACK}, old;
    /* No handler of the host may run, or jump away, while a stream is half written. */
    sigfillset(&action.sa_mask);
    set_signal_action = set_action;
    if (set_action(PK_TICK_SIGNAL, &action, &old) != 0)
        return errno;
    if (old.sa_sigaction != on_signal)
        pk_ticks_host_action = old;
    installed = true;
    return 0;
}

bool pk_ticks_installed(void) {
    return installed;
}

/* A signal takes some kilobytes of stack, which a small thread or a coroutine may not have. */
static void lend_signal_stack(struct pk_thread *thread) {
    stack_t present;
    if (sigaltstack(NULL, &present) == 0 && present.ss_flags & SS_DISABLE)
        sigaltstack(&(stack_t){.ss_sp = thread->signal_stack, .ss_size = sizeof thread->signal_stack}, NULL);
}

static void take_back_signal_stack(const struct pk_thread *thread) {
    stack_t present;
    if (sigaltstack(NULL, &present) == 0 && present.ss_sp == thread->signal_stack)
        sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL);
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
    struct pk_thread *thread = installed && pk_session.on ? pk_thread_get() : NULL;
    if (!thread || thread->timers[PKP_CLOCK_CPU] || thread->timers[PKP_CLOCK_WALL])
        return;
    lend_signal_stack(thread);
    uint64_t mask = UINT64_C(1) << (PK_TICK_SIGNAL - 1);
    syscall(SYS_rt_sigprocmask, SIG_BLOCK, &mask, NULL, sizeof mask);
    for (enum pkp_clock clock = 0; clock < (enum pkp_clock)PKP_TIMERS; clock++) {
        if (!period_of(clock))
            continue;
        uint64_t from_ns = clock == PKP_CLOCK_CPU ? uncounted_since(thread) : pk_os_clock_ns(CLOCK_MONOTONIC),
                 due_ns = 0;
        thread->timers[clock] = pk_timer_start(clock, thread->tid, period_of(clock), from_ns, &due_ns);
        if (!thread->timers[clock])
            pk_session.file.header->lost_events++;
        if (clock == PKP_CLOCK_CPU)
            thread->cpu_due_ns = due_ns;
    }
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
    uint64_t now_ns = pk_os_clock_ns(CLOCK_THREAD_CPUTIME_ID), due_ns = thread->cpu_due_ns;
    if (now_ns >= due_ns)
        add_pending(thread, PKP_CLOCK_CPU, 1 + (now_ns - due_ns) / period_of(PKP_CLOCK_CPU));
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
    bool had_cpu_timer = thread->timers[PKP_CLOCK_CPU];
    stop_timers(thread);
    if (pk_ticks_wait_for_safepoint(thread) || !had_cpu_timer)
        pk_ticks_write_leftovers(thread);
    if (had_cpu_timer)
        settle_cpu_ticks(thread);
    if (pk_session.preloaded && installed)
        take_back_signal_stack(thread);
    pk_thread_leave(thread);
}
