#include "record/outside/tracer.h"

#include "record/outside/census.h"
#include "record/outside/ledger.h"

#include <errno.h>
#include <sys/ptrace.h>
#include <unistd.h>

enum { CENSUS_PATIENCE = 200, USUAL_PERIOD_NS = PK_NS_PER_S / PKP_DEFAULT_HZ, PARTING_ATTEMPTS = 4000 };

static bool owes_time(const struct pk_tasks *tasks, const struct pk_task_thread *thread) {
    return tasks->period_ns && thread->owed.cpu_ns > thread->owed.kernel_ns;
}

static bool owes_faults(const struct pk_tasks *tasks, const struct pk_task_thread *thread) {
    return pk_tasks_header(tasks)->modes & PKP_MODE_FAULTS && thread->owed.faults > 0;
}

/* All that the thread has used since its last sample goes to this one. Not if it is in a system call: it may have just
 * been woken there, and time in the kernel has a row of its own. */
static void take_sample(struct pk_tasks *tasks, const struct pk_traced *traced, const struct user_regs_struct *at) {
    struct pk_task *task = pk_tasks_find(tasks, traced->pid);
    struct pk_task_thread *thread = task ? pk_task_find_thread(task, traced->tid) : NULL;
    unsigned due = thread && task->is_interpreted ? thread->due : PK_DEBT_TIME | PK_DEBT_FAULTS;
    if (thread)
        thread->due = 0;
    if (!thread || pk_stop_is_in_call(at) || !pk_task_stream(tasks, task, thread))
        return;
    struct pk_walk walk =
        *pk_process_stacks_walk(&task->stacks, thread->tid, (struct pk_registers){at->rip, at->rsp, at->rbp, true});
    if (!pk_space_find(&task->stacks.space, at->rip) || pk_walk_is_samplers(&walk))
        return;
    pk_walk_drop_wrappers(&walk);
    uint32_t stack = pk_process_stacks_id(&task->stacks, thread->tid, &walk);
    if (due & PK_DEBT_TIME && owes_time(tasks, thread))
        pk_task_write_time(tasks, task, thread, stack, thread->owed.cpu_ns - thread->owed.kernel_ns);
    if (due & PK_DEBT_FAULTS && owes_faults(tasks, thread))
        pk_task_write_faults(tasks, task, thread, stack, thread->owed.faults, (uint64_t)getpagesize());
    if (thread->huge_bytes)
        pk_stream_write(&task->stream, PKP_TOUCH, PK_NUMBERS(stack, 1, thread->huge_bytes));
    tasks->huge_bytes -= thread->huge_bytes;
    thread->huge_bytes = 0;
}

/* False once the thread is no longer traced. */
static bool attend(struct pk_tracer *tracer, struct pk_traced *traced, bool is_parting) {
    const struct pk_monitor *monitor = tracer->tasks->monitor;
    struct user_regs_struct registers;
    int signo;
    enum pk_stop stop = pk_stop_check(traced->tid, false, monitor->launched ? monitor->pid : 0, &signo);
    if (stop == PK_STOP_GONE && traced->tid != traced->pid) { /* `exec` gives a thread the pid for its id */
        traced->tid = traced->pid;
        stop = pk_stop_check(traced->tid, false, monitor->launched ? monitor->pid : 0, &signo);
        for (size_t i = 0; stop == PK_STOP_NOT_YET && i < tracer->traced.count; i++)
            if (&tracer->traced.items[i] != traced && tracer->traced.items[i].tid == traced->pid)
                return false;
        if (stop == PK_STOP_NOT_YET && ptrace(PTRACE_INTERRUPT, traced->tid, 0L, 0L) != 0)
            return false;
    }
    if (stop == PK_STOP_NOT_YET || stop == PK_STOP_GONE)
        return stop == PK_STOP_NOT_YET;
    if (traced->is_transferring) {
        if (pk_transfer_continue(&traced->transfer, stop, is_parting))
            return true;
    } else if (stop == PK_STOP_REQUESTED && pk_stop_registers(traced->tid, &registers)) {
        if (!is_parting)
            take_sample(tracer->tasks, traced, &registers);
        traced->is_transferring = pk_transfer_begin(&traced->transfer, traced->tid, &registers);
        if (traced->is_transferring)
            return true;
    }
    /* A thread that was killed meanwhile cannot be released, and has to be collected. */
    return ptrace(PTRACE_DETACH, traced->tid, 0L, (long)signo) != 0;
}

static void attend_all(struct pk_tracer *tracer, bool is_parting) {
    for (size_t i = tracer->traced.count; i--;)
        if (!attend(tracer, &tracer->traced.items[i], is_parting))
            tracer->traced.items[i] = tracer->traced.items[--tracer->traced.count];
}

/* What a thread uses while it is spared is unseen, and must not go to a later sample. */
static bool may_stop(struct pk_tracer *tracer, pid_t pid, pid_t tid) {
    struct pk_task *task = pk_tasks_find(tracer->tasks, pid);
    enum pk_leave leave = PK_LEAVE_GIVEN;
    if (task->is_32_bit) {
        leave = PK_LEAVE_DENIED;
        tracer->foreign++;
    } else if (task->threads.count > 1) {
        leave = pk_bystanders_ask(&task->bystanders, pid, tid);
        tracer->spared += leave == PK_LEAVE_DENIED;
    }
    if (leave != PK_LEAVE_GIVEN)
        pk_task_find_thread(task, tid)->owed = (struct pk_usage){0};
    return leave == PK_LEAVE_GIVEN;
}

static void request_stop(struct pk_tracer *tracer, pid_t pid, pid_t tid) {
    struct pk_error skipped;
    for (size_t i = 0; i < tracer->traced.count; i++)
        if (tracer->traced.items[i].tid == tid)
            return;
    if (!may_stop(tracer, pid, tid) || !pk_vec_reserve(&tracer->traced, tracer->traced.count + 1, &skipped))
        return;
    if (pk_stop_request(tid))
        tracer->traced.items[tracer->traced.count++] = (struct pk_traced){.pid = pid, .tid = tid};
    else
        tracer->refusals += errno != ESRCH;
}

/* On a busy machine a thread is runnable at every look, and has run only a little. */
static bool is_worth_a_stop(const struct pk_tasks *tasks, const struct pk_task_thread *thread) {
    if (!tasks->period_ns)
        return owes_faults(tasks, thread);
    return thread->owed.cpu_ns - thread->owed.kernel_ns >= (int64_t)tasks->period_ns / 2;
}

static void visit(struct pk_tracer *tracer, struct pk_task *task) {
    struct pk_tasks *tasks = tracer->tasks;
    for (size_t i = task->threads.count; i--;) {
        struct pk_task_thread *thread = &task->threads.items[i];
        if (!thread->is_busy)
            continue;
        if (!pk_ledger_read_thread(tasks, task, thread))
            pk_task_remove_thread(task, thread->tid);
        else if (thread->is_runnable && !task->is_launcher && is_worth_a_stop(tasks, thread))
            request_stop(tracer, task->pid, thread->tid);
    }
}

void pk_tracer_stop_due(struct pk_tracer *tracer) {
    struct pk_tasks *tasks = tracer->tasks;
    attend_all(tracer, false);
    for (size_t i = 0; i < tasks->all.count; i++) {
        struct pk_task *task = tasks->all.items[i];
        for (size_t j = 0; task->is_interpreted && j < task->threads.count; j++) {
            struct pk_task_thread *thread = &task->threads.items[j];
            thread->is_busy |= thread->due != 0;
            if (thread->due && pk_ledger_read_thread(tasks, task, thread) && thread->is_runnable)
                request_stop(tracer, task->pid, thread->tid);
            else
                thread->due = 0;
        }
    }
}

/* From half the period to one and a half, so as to keep no step with the program's own timers. */
static uint64_t draw_pause(struct pk_tracer *tracer) {
    uint64_t period_ns = tracer->tasks->period_ns ? tracer->tasks->period_ns : USUAL_PERIOD_NS;
    tracer->random = tracer->random * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return period_ns / 2 + (tracer->random >> 32) % period_ns;
}

uint64_t pk_tracer_look(struct pk_tracer *tracer) {
    struct pk_tasks *tasks = tracer->tasks;
    attend_all(tracer, false);
    if (tasks->now_ns < tracer->next_ns)
        return tracer->next_ns - tasks->now_ns;
    if (tasks->now_ns >= tracer->next_census_ns) {
        uint64_t before_ns = pk_os_clock_ns(CLOCK_THREAD_CPUTIME_ID);
        pk_census_take(tasks);
        tracer->next_census_ns =
            tasks->now_ns + (pk_os_clock_ns(CLOCK_THREAD_CPUTIME_ID) - before_ns) * CENSUS_PATIENCE;
    }
    for (size_t i = tasks->all.count; i--;) {
        struct pk_task *task = tasks->all.items[i];
        if (pk_census_check(tasks, task) && !tasks->is_paused)
            visit(tracer, task);
    }
    tracer->next_ns = tasks->now_ns + draw_pause(tracer);
    return tracer->next_ns - tasks->now_ns;
}

/* A thread that cannot stop, as when it waits for a disk, is let go by the kernel when we exit. */
void pk_tracer_fini(struct pk_tracer *tracer) {
    for (unsigned attempt = 0; tracer->traced.count && attempt < PARTING_ATTEMPTS; attempt++) {
        bool is_late = attempt >= PARTING_ATTEMPTS / 4;
        for (size_t i = 0; attempt == PARTING_ATTEMPTS / 4 && i < tracer->traced.count; i++)
            ptrace(PTRACE_INTERRUPT, tracer->traced.items[i].tid, 0L, 0L);
        attend_all(tracer, is_late);
        usleep(250);
    }
    pk_vec_free(&tracer->traced);
}
