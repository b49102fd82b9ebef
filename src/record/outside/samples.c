#include "record/outside/samples.h"

#include "record/outside/interpreters.h"
#include "record/outside/ledger.h"

#include <stdio.h>
#include <unistd.h>

/* For this long, the part of a stack that lies beyond its copy is taken to be unchanged. */
enum { FRESH_NS = 5 * 1000 * 1000 };

static void take_fork(struct pk_tasks *tasks, struct pk_task *parent, const struct pk_task_thread *creator,
                      struct pk_cursor *fields) {
    pid_t pid = (pid_t)pk_cursor_u64(fields), tid = (pid_t)pk_cursor_u64(fields);
    struct pk_task_thread model = *creator;
    struct pk_task *task = pk_tasks_find(tasks, pid);
    struct pk_error unknown_code;
    if (task && pid == tid) /* its end was lost, and the pid has been given out again */
        pk_tasks_end(tasks, task, PKP_END_EXIT);
    if (pid == tid && (task = pk_tasks_add(tasks, pid, parent))) {
        memcpy(task->name, model.name, sizeof task->name);
        if (!pk_space_inherit(&task->stacks.space, &parent->stacks.space, &unknown_code))
            pk_space_fini(&task->stacks.space);
    }
    struct pk_task_thread *thread = task ? pk_task_add_thread(task, tid) : NULL;
    if (thread && !thread->source) {
        thread->source = model.source;
        memcpy(thread->name, model.name, sizeof thread->name);
    }
}

/* The command stays until the end, when its counts are read for the last time. */
static void take_exit(struct pk_tasks *tasks, struct pk_task *task, pid_t tid) {
    pk_task_remove_thread(task, tid);
    struct pk_proc_stat stat;
    if (task->threads.count)
        return;
    pk_ledger_read_task(task, &stat);
    if (task->pid != tasks->monitor->pid)
        pk_tasks_end(tasks, task, PKP_END_EXIT);
}

static void take_name(struct pk_tasks *tasks, struct pk_ring_record *record) {
    pid_t pid = (pid_t)pk_cursor_u32(&record->fields), tid = (pid_t)pk_cursor_u32(&record->fields);
    const char *name = pk_cursor_string(&record->fields).at;
    struct pk_task *task = pk_tasks_find(tasks, pid);
    if (task && record->misc & PERF_RECORD_MISC_COMM_EXEC) {
        /* The thread that called `exec` is the only one now, and has taken the pid for its id. */
        for (size_t i = task->threads.count; i--;)
            if (task->threads.items[i].tid != tid)
                pk_task_remove_thread(task, task->threads.items[i].tid);
        pk_task_exec(tasks, task, name);
    }
    struct pk_task_thread *thread = task ? pk_task_find_thread(task, tid) : NULL;
    if (!thread)
        return;
    snprintf(thread->name, sizeof thread->name, "%s", name);
    thread->is_named = false;
    if (task->stream.file)
        pk_task_stream(tasks, task, thread);
}

static void take_mapping(struct pk_task *task, struct pk_cursor *fields) {
    char path[PATH_MAX];
    pk_cursor_u64(fields); /* the thread */
    struct pk_maps_line line = {.start = pk_cursor_u64(fields), .executable = true, .path = path};
    line.end = line.start + pk_cursor_u64(fields);
    line.offset = pk_cursor_u64(fields);
    uint32_t major = pk_cursor_u32(fields);
    line.device = pk_pair(major, pk_cursor_u32(fields));
    line.inode = pk_cursor_u64(fields);
    pk_cursor_bytes(fields, 16); /* the inode's generation, the protection and the flags */
    snprintf(path, sizeof path, "%s", pk_cursor_string(fields).at);
    line.deleted = pk_maps_cut_deleted(path);
    struct pk_error unknown_code;
    if (!pk_space_map(&task->stacks.space, &line, NULL, &unknown_code))
        pk_space_fini(&task->stacks.space);
}

static struct pk_walked_frame frames[PKP_MAX_DEPTH];
static uint64_t cfas[PKP_MAX_DEPTH];

static size_t read_kernel_frames(struct pk_cursor *fields, size_t capacity) {
    size_t count = 0;
    for (uint64_t left = pk_cursor_u64(fields); left; left--) {
        uint64_t address = pk_cursor_u64(fields);
        if (address >= (uint64_t)PERF_CONTEXT_MAX || count >= capacity)
            continue;
        frames[count] = (struct pk_walked_frame){address - (count > 0), NULL};
        cfas[count++] = 0;
    }
    return count;
}

/* Appends the program's frames, and tells whether the copy was enough. While `exec` is under way, the registers are
 * still those of the image before. */
static bool walk_copy(struct pk_task *task, struct pk_ring_record *record, struct pk_walk *walk) {
    static struct pk_memory memory;
    struct pk_cursor *fields = &record->fields;
    struct pk_registers registers = {.has_fp = true};
    uint64_t abi = pk_cursor_u64(fields);
    if (abi != PERF_SAMPLE_REGS_ABI_NONE) {
        registers.fp = pk_cursor_u64(fields);
        registers.sp = pk_cursor_u64(fields);
        registers.pc = pk_cursor_u64(fields);
    }
    memory.copy = pk_cursor_bytes(fields, pk_cursor_u64(fields));
    memory.copy.length = memory.copy.length ? pk_cursor_u64(fields) : 0;
    memory.copy_start = registers.sp;
    memory.pid = 0;
    memory.held = 0;
    if (!pk_space_find(&task->stacks.space, registers.pc))
        return true;
    struct pk_walk own = {frames + walk->count, abi == PERF_SAMPLE_REGS_ABI_64 ? walk->capacity - walk->count : 1,
                          cfas + walk->count, 0, PK_WALK_WHOLE};
    pk_walk_stack(&own, &task->stacks.space, &memory, registers);
    bool is_cut = own.end == PK_WALK_CUT && memory.copy.length; /* a process that exits has no stack */
    bool goes_on = is_cut && own.count < own.capacity;
    if (goes_on && pk_os_clock_ns(CLOCK_MONOTONIC) - record->time_ns < FRESH_NS) {
        size_t certain = own.count;
        memory.pid = record->tid;
        pk_walk_stack(&own, &task->stacks.space, &memory, registers);
        is_cut = own.end != PK_WALK_WHOLE;
        own.count = is_cut && own.count < own.capacity ? certain : own.count;
    }
    walk->count += own.count;
    if (is_cut) {
        walk->end = PK_WALK_CUT;
        walk->capacity = walk->count;
    }
    return !goes_on;
}

static void take_fault(struct pk_perf_events *events, struct pk_task *task, struct pk_task_thread *thread,
                       enum pk_event_kind kind, const struct pk_walk *walk, uint64_t page_bytes) {
    uint64_t faults = 1, seen = thread->single_faults < PK_FAULT_PERIOD ? thread->single_faults : PK_FAULT_PERIOD;
    if (kind == PK_EVENT_EACH_FAULT) {
        thread->single_faults++;
    } else {
        faults = PK_FAULT_PERIOD - seen;
        thread->single_faults -= seen;
        page_bytes = seen ? 0 : page_bytes; /* if it was a huge page, that has been counted */
    }
    events->faults_this_second += faults;
    if (!faults || events->tasks->is_paused || pk_walk_is_samplers(walk) ||
        !pk_task_stream(events->tasks, task, thread))
        return;
    page_bytes = page_bytes ? page_bytes : (uint64_t)getpagesize();
    if (pk_task_defers(events->tasks, task, thread, walk, PK_DEBT_FAULTS)) {
        uint64_t huge_bytes = faults * (page_bytes - (uint64_t)getpagesize());
        thread->huge_bytes += huge_bytes;
        events->tasks->huge_bytes += huge_bytes;
    } else {
        pk_task_write_faults(events->tasks, task, thread, pk_process_stacks_id(&task->stacks, thread->tid, walk),
                             (int64_t)faults, page_bytes);
    }
}

static void take_sample(struct pk_perf_events *events, struct pk_task *task, struct pk_task_thread *thread,
                        enum pk_event_kind kind, struct pk_ring_record *record) {
    struct pk_tasks *tasks = events->tasks;
    struct pk_walk walk = {frames, task->stacks.max_depth, cfas, 0, PK_WALK_WHOLE};
    uint64_t period_ns = kind == PK_EVENT_FINE_CLOCK ? events->fine_period_ns : tasks->period_ns;
    if (kind == PK_EVENT_CLOCK && events->fine_clock_is_on)
        return;
    events->sampled_ns_this_round += pk_event_is_clock(kind) ? period_ns : 0;
    if (pk_event_is_clock(kind))
        walk.count = read_kernel_frames(&record->fields, walk.capacity / 2);
    bool is_plain = walk_copy(task, record, &walk) && !task->is_interpreted;
    events->plain_samples = is_plain ? events->plain_samples + 1 : 0;
    pk_walk_drop_wrappers(&walk);
    if (!walk.count)
        return;
    if (!pk_event_is_clock(kind))
        take_fault(events, task, thread, kind, &walk, pk_cursor_u64(&record->fields));
    else if (!tasks->is_paused && pk_task_stream(tasks, task, thread) &&
             !pk_task_defers(tasks, task, thread, &walk, PK_DEBT_TIME))
        pk_task_write_time(tasks, task, thread, pk_process_stacks_id(&task->stacks, thread->tid, &walk),
                           (int64_t)period_ns);
}

static void take_loss(struct pk_perf_events *events, struct pk_ring_record *record) {
    pk_cursor_u64(&record->fields); /* the event */
    uint64_t lost = pk_cursor_u64(&record->fields);
    if (record->ring->is_spare)
        return;
    events->lost += lost;
    /* Mappings may have been among them. */
    struct pk_error gone;
    for (size_t i = 0; i < events->tasks->all.count; i++)
        if (!pk_space_load(&events->tasks->all.items[i]->stacks.space, &gone))
            continue;
}

static void take(struct pk_ring_record *record, void *context) {
    struct pk_perf_events *events = context;
    struct pk_tasks *tasks = events->tasks;
    uint64_t start_ns = pk_tasks_header(tasks)->start_ns;
    uint32_t number = pk_map_get(&events->by_id, record->event_id);
    if (record->time_ns < start_ns && record->type == PERF_RECORD_SAMPLE)
        return;
    tasks->now_ns = record->time_ns > start_ns ? record->time_ns - start_ns : 0;
    if (record->type == PERF_RECORD_LOST)
        take_loss(events, record);
    if (record->type == PERF_RECORD_LOST || !number || record->pid <= 0 || record->tid <= 0)
        return;
    const struct pk_perf_event *event = &events->all.items[number - 1];
    struct pk_task *task = pk_tasks_find(tasks, record->pid);
    struct pk_error gone;
    if (!task && events->lost && record->type == PERF_RECORD_SAMPLE &&
        (task = pk_tasks_add(tasks, record->pid, NULL)) && !pk_space_load(&task->stacks.space, &gone))
        return;
    struct pk_task_thread *thread = task ? pk_task_add_thread(task, record->tid) : NULL;
    if (!thread || (thread->source && thread->source != event->tid && record->type != PERF_RECORD_COMM))
        return;
    /* New code, and a new process's arguments, may not be there for long. */
    if (record->type == PERF_RECORD_MMAP2 || record->type == PERF_RECORD_FORK)
        events->plain_samples = 0;
    if (record->type == PERF_RECORD_SAMPLE) {
        take_sample(events, task, thread, event->kind, record);
    } else if (record->type == PERF_RECORD_MMAP2) {
        take_mapping(task, &record->fields);
    } else if (record->type == PERF_RECORD_COMM) {
        thread->source = record->misc & PERF_RECORD_MISC_COMM_EXEC ? event->tid : thread->source;
        take_name(tasks, record);
    } else if (record->type == PERF_RECORD_FORK) {
        take_fork(tasks, task, thread, &record->fields);
    } else if (record->type == PERF_RECORD_EXIT) {
        events->exits_this_round++;
        take_exit(tasks, task, record->tid);
    }
}

void pk_samples_take(struct pk_perf_events *events, uint64_t now_ns) {
    pk_rings_drain(&events->rings, pk_tasks_header(events->tasks)->start_ns + now_ns, take, events);
    pk_perf_events_pace(events, now_ns);
    events->tasks->now_ns = now_ns;
}
