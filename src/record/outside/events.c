#include "record/outside/events.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum {
    REGISTERS_BP_SP_IP = 0x1c0,
    CLOCK_STACK_BYTES = 32768,
    FAULT_STACK_BYTES = 16384,
    FAULTS_PER_WAKEUP = 8,
    MAX_SINGLE_FAULTS_PER_S = 400, /* each costs about 10 µs */
    MAX_LISTINGS = 8,
    FINE_PERIOD_NS = 1000 * 1000,
    ROUND_NS = 2000 * 1000 * 1000,
    LEAST_EXITS = 8,
    FIRST_PLAIN_SAMPLES = 25,
};

static struct perf_event_attr attributes_of(const struct pk_perf_events *events, enum pk_event_kind kind) {
    const struct pk_tasks *tasks = events->tasks;
    const uint64_t periods[PK_EVENT_KINDS] = {tasks->period_ns, events->fine_period_ns, PK_FAULT_PERIOD, 1};
    bool is_clock = pk_event_is_clock(kind);
    /* A minor fault is counted when it has been served, so the size of its page is known. */
    struct perf_event_attr attributes =
        pk_rings_attributes(is_clock ? PERF_COUNT_SW_TASK_CLOCK : PERF_COUNT_SW_PAGE_FAULTS_MIN);
    attributes.sample_type |= PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
    attributes.sample_type |= is_clock ? PERF_SAMPLE_CALLCHAIN : PERF_SAMPLE_DATA_PAGE_SIZE;
    attributes.sample_period = periods[kind];
    attributes.disabled = kind == PK_EVENT_FINE_CLOCK;
    attributes.sample_regs_user = REGISTERS_BP_SP_IP;
    attributes.sample_stack_user = is_clock ? CLOCK_STACK_BYTES : FAULT_STACK_BYTES;
    attributes.wakeup_events = kind == PK_EVENT_EACH_FAULT ? FAULTS_PER_WAKEUP : 0;
    attributes.exclude_kernel = attributes.exclude_callchain_kernel = !tasks->sees_kernel;
    attributes.exclude_callchain_user = attributes.inherit = 1;
    if (kind == (tasks->period_ns ? PK_EVENT_CLOCK : PK_EVENT_SOME_FAULTS))
        attributes.mmap = attributes.mmap2 = attributes.comm = attributes.comm_exec = attributes.task = 1;
    return attributes;
}

static bool set_prompt(const struct pk_perf_event *event, bool is_prompt) {
    return event->kind == PK_EVENT_EACH_FAULT || fcntl(event->fd, F_SETFL, is_prompt ? O_ASYNC : 0) == 0;
}

static int add_event(struct pk_perf_events *events, pid_t tid, enum pk_event_kind kind, const struct pk_ring *ring) {
    struct pk_error ignored;
    struct perf_event_attr attributes = attributes_of(events, kind);
    if (!pk_vec_reserve(&events->all, events->all.count + 1, &ignored))
        return ENOMEM;
    int fd = pk_perf_open(&attributes, tid, ring->cpu);
    if (fd < 0)
        return errno;
    events->all.items[events->all.count++] = (struct pk_perf_event){fd, tid, kind};
    uint64_t id;
    if (ioctl(fd, PERF_EVENT_IOC_ID, &id) != 0 || fcntl(fd, F_SETSIG, SIGCHLD) != 0 ||
        fcntl(fd, F_SETOWN_EX, &(struct f_owner_ex){F_OWNER_TID, gettid()}) != 0 ||
        !set_prompt(&events->all.items[events->all.count - 1], true))
        return errno;
    if (!pk_map_set(&events->by_id, id, (uint32_t)events->all.count, &ignored))
        return ENOMEM;
    /* The kernel refuses this for a thread that has ended meanwhile. */
    return ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring->fd) == 0 ? 0 : ESRCH;
}

static int add_thread(struct pk_perf_events *events, pid_t tid) {
    bool faults = pk_tasks_header(events->tasks)->modes & PKP_MODE_FAULTS;
    int error = 0;
    for (size_t i = 0; !error && i < events->rings.all.count; i++) {
        const struct pk_ring *ring = &events->rings.all.items[i];
        if (!ring->is_spare && events->tasks->period_ns)
            error = add_event(events, tid, PK_EVENT_CLOCK, ring);
        if (!error && !ring->is_spare && events->fine_period_ns)
            error = add_event(events, tid, PK_EVENT_FINE_CLOCK, ring);
        if (!error && faults)
            error = add_event(events, tid, ring->is_spare ? PK_EVENT_EACH_FAULT : PK_EVENT_SOME_FAULTS, ring);
    }
    return error;
}

static bool may_sample_kernel(void) {
    struct perf_event_attr attributes = pk_rings_attributes(PERF_COUNT_SW_DUMMY);
    attributes.exclude_kernel = 0;
    int fd = pk_perf_open(&attributes, 0, -1);
    pk_os_close(fd);
    return fd >= 0;
}

int pk_perf_events_open(struct pk_perf_events *events, struct pk_tasks *tasks, struct pk_task *task) {
    events->tasks = tasks;
    events->is_prompt = true;
    events->plain_samples_wanted = FIRST_PLAIN_SAMPLES;
    events->each_fault_is_on = pk_tasks_header(tasks)->modes & PKP_MODE_FAULTS;
    events->fine_period_ns = tasks->period_ns / 2 >= FINE_PERIOD_NS ? FINE_PERIOD_NS : 0;
    tasks->sees_kernel = may_sample_kernel();
    int error = pk_rings_open(&events->rings, events->each_fault_is_on);
    /* A thread that begins meanwhile may inherit all, some or none of the events. It gets its own, which alone count.
     */
    for (int listings = 1; !error; listings++) {
        for (size_t i = 0; !error && i < task->threads.count; i++) {
            struct pk_task_thread *thread = &task->threads.items[i];
            if (thread->source)
                continue;
            thread->source = thread->tid;
            error = add_thread(events, thread->tid);
            if (error == ESRCH) {
                pk_task_remove_thread(task, task->threads.items[i--].tid);
                error = 0;
            }
        }
        if (listings == MAX_LISTINGS || !pk_task_list_threads(task))
            break;
    }
    return error || events->all.count ? error : ESRCH;
}

void pk_perf_events_close(struct pk_perf_events *events) {
    for (size_t i = 0; i < events->all.count; i++)
        close(events->all.items[i].fd);
    pk_vec_free(&events->all);
    pk_map_fini(&events->by_id);
    pk_rings_close(&events->rings);
}

static void turn(const struct pk_perf_events *events, enum pk_event_kind kind, bool *is_on, bool is_wanted) {
    for (size_t i = 0; is_wanted != *is_on && i < events->all.count; i++)
        if (events->all.items[i].kind == kind)
            ioctl(events->all.items[i].fd, is_wanted ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
    *is_on = is_wanted;
}

static void pace_faults(struct pk_perf_events *events, uint64_t now_ns) {
    bool are_few = events->faults_this_second <= MAX_SINGLE_FAULTS_PER_S;
    bool is_wanted = events->each_fault_is_on && are_few;
    if (now_ns - events->second_began_ns >= PK_NS_PER_S) {
        is_wanted = are_few;
        events->second_began_ns = now_ns;
        events->faults_this_second = 0;
    }
    turn(events, PK_EVENT_EACH_FAULT, &events->each_fault_is_on, is_wanted);
}

/* A thread that ends has half a period unsampled, on average. More than a fifth of the time is too much to lose. */
static void pace_clock(struct pk_perf_events *events, uint64_t now_ns) {
    bool loses_much = events->fine_period_ns && events->exits_this_round >= LEAST_EXITS &&
                      events->exits_this_round * events->tasks->period_ns / 2 > events->sampled_ns_this_round / 5;
    bool is_wanted = events->fine_clock_is_on || loses_much;
    if (now_ns - events->round_began_ns >= ROUND_NS) {
        is_wanted = loses_much;
        events->round_began_ns = now_ns;
        events->exits_this_round = events->sampled_ns_this_round = 0;
    }
    turn(events, PK_EVENT_FINE_CLOCK, &events->fine_clock_is_on, is_wanted);
}

/* A program that has needed promptness again is trusted less each time. */
static void pace_reading(struct pk_perf_events *events) {
    bool is_wanted = events->plain_samples < events->plain_samples_wanted;
    if (is_wanted == events->is_prompt)
        return;
    events->plain_samples_wanted *= is_wanted ? 8 : 1;
    events->is_prompt = is_wanted;
    for (size_t i = 0; i < events->all.count; i++)
        set_prompt(&events->all.items[i], is_wanted);
}

void pk_perf_events_pace(struct pk_perf_events *events, uint64_t now_ns) {
    pace_faults(events, now_ns);
    pace_clock(events, now_ns);
    pace_reading(events);
}
