#include "record/memory/roots.h"

#include "record/proc.h"
#include "record/stop.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/ptrace.h>
#include <unistd.h>

enum { RED_ZONE_BYTES = 128, DESCRIPTOR_BYTES = 4096, EVENTS_PER_READ = 1024, MOST_SHARED_BYTES = 64 << 20 };

bool pk_mem_file_read(int memory_fd, uint64_t address, void *bytes, size_t length) {
    for (size_t done = 0; done < length;) {
        ssize_t got = pread(memory_fd, (char *)bytes + done, length - done, (off_t)((address + done) & INT64_MAX));
        if (got <= 0)
            return false;
        done += (size_t)got;
    }
    return true;
}

static bool add_registers(struct pk_roots *roots, const void *bytes, size_t length) {
    struct pk_error ignored;
    size_t count = roots->registers.count;
    if (!pk_vec_extend(&roots->registers, count + length / sizeof(uint64_t), &ignored))
        return false;
    memcpy(roots->registers.items + count, bytes, length / sizeof(uint64_t) * sizeof(uint64_t));
    return true;
}

static bool read_registers(struct pk_roots *roots, struct pk_held_thread *thread, enum pk_stop stop) {
    struct user_regs_struct general;
    struct user_fpregs_struct vectors;
    if (!(stop == PK_STOP_REQUESTED ? pk_stop_registers(thread->tid, &general)
                                    : ptrace(PTRACE_GETREGS, thread->tid, NULL, &general) == 0) ||
        ptrace(PTRACE_GETFPREGS, thread->tid, NULL, &vectors) != 0)
        return false;
    thread->stack_pointer = general.rsp - RED_ZONE_BYTES;
    thread->thread_pointer = general.fs_base;
    return add_registers(roots, &general, sizeof general) && add_registers(roots, &vectors, sizeof vectors);
}

/* True if the thread is held, or has ended. */
static bool hold(struct pk_roots *roots, int tasks_fd, const char *name, pid_t tid) {
    struct pk_error ignored;
    if (!pk_vec_reserve(&roots->threads, roots->threads.count + 1, &ignored))
        return false;
    if (!pk_stop_request(tid)) {
        struct pk_proc_stat stat;
        int fd = openat(tasks_fd, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
        bool has_ended = !pk_proc_stat(fd, &stat) || stat.state == 'Z' || stat.state == 'X';
        pk_os_close(fd);
        return has_ended;
    }
    int signo;
    enum pk_stop stop = pk_stop_check(tid, true, roots->pid, &signo);
    if (stop == PK_STOP_GONE)
        return true;
    struct pk_held_thread *thread = &roots->threads.items[roots->threads.count++];
    *thread = (struct pk_held_thread){.tid = tid, .signo = signo};
    return read_registers(roots, thread, stop);
}

static bool is_held(const struct pk_roots *roots, pid_t tid) {
    for (size_t i = 0; i < roots->threads.count; i++)
        if (roots->threads.items[i].tid == tid)
            return true;
    return false;
}

/* A thread may start another before it stops, so the list is read until it has none that is new. */
static void hold_threads(struct pk_roots *roots, int proc_fd) {
    int fd = openat(proc_fd, "task", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *tasks = fd < 0 ? NULL : fdopendir(fd);
    roots->is_wary |= !tasks;
    for (size_t before = 0; tasks && before != roots->threads.count; rewinddir(tasks)) {
        before = roots->threads.count;
        for (const struct dirent *entry; (entry = readdir(tasks));) {
            pid_t tid = (pid_t)strtol(entry->d_name, NULL, 10);
            if (tid && !is_held(roots, tid) && !hold(roots, fd, entry->d_name, tid))
                roots->is_wary = true;
        }
    }
    if (tasks)
        closedir(tasks);
    else
        pk_os_close(fd);
}

/* The stack of a thread that has ended is kept for the next. Its descriptor, at the top, points to itself, and still
 * holds the blocks of its thread-locals. Returns where that is, or 0. */
static uint64_t find_descriptor(int memory_fd, const struct pk_area *stack) {
    uint64_t words[DESCRIPTOR_BYTES / sizeof(uint64_t)], start = stack->end - sizeof words;
    for (size_t i = pk_mem_file_read(memory_fd, start, words, sizeof words) ? 0 : PK_COUNT(words);
         i + 2 < PK_COUNT(words); i++)
        if (words[i] == start + i * sizeof *words && words[i + 2] == words[i])
            return words[i];
    return 0;
}

/* A thread that runs on a stack of the program's making may come back to any depth of its own. */
static uint64_t live_part_of_stack(const struct pk_roots *roots, int memory_fd, const struct pk_area *stack) {
    uint64_t descriptor = find_descriptor(memory_fd, stack), lowest = UINT64_MAX;
    bool is_first = pk_text_is(stack->name, "[stack]");
    for (size_t i = 0; i < roots->threads.count; i++) {
        const struct pk_held_thread *thread = &roots->threads.items[i];
        bool is_owner =
            is_first ? thread->tid == roots->pid : thread->thread_pointer - stack->start < stack->end - stack->start;
        bool runs_on_it = thread->stack_pointer - stack->start < stack->end - stack->start;
        if (is_owner && !runs_on_it)
            return stack->start;
        if (runs_on_it && thread->stack_pointer < lowest)
            lowest = thread->stack_pointer;
    }
    return lowest != UINT64_MAX ? lowest : descriptor ? descriptor : stack->start;
}

static bool read_mappers(pk_extents *mappers, int memory_fd, struct pkp_array log) {
    struct pkp_map_event events[EVENTS_PER_READ] = {0};
    struct pk_error ignored;
    for (uint64_t done = 0, count; done < log.count; done += count) {
        count = log.count - done < EVENTS_PER_READ ? log.count - done : EVENTS_PER_READ;
        if (!pk_mem_file_read(memory_fd, log.address + done * sizeof *events, events, count * sizeof *events))
            return false;
        for (const struct pkp_map_event *event = events; event < events + count; event++) {
            struct pk_extent range = {.start = event->start, .end = event->end, .value = (uint32_t)event->mapper};
            if (!(event->mapper == PKP_UNMAPPED ? pk_extents_clear(mappers, range.start, range.end, &ignored)
                                                : pk_extents_put(mappers, range, &ignored)))
                return false;
        }
    }
    return true;
}

/* A program may make a mapping read-only once it has filled it. */
static bool may_hold_pointers(const struct pk_area *area) {
    return !area->is_own && (area->is_writable || (!area->object && area->kind != PKP_AREA_FILE));
}

static bool add_area(struct pk_roots *roots, int memory_fd, const struct pk_area *area, const pk_extents *mappers) {
    struct pk_error ignored;
    struct pk_extent root = {area->start, area->end,
                             .value = pk_text_find(area->name, "/libc.so") ? PK_ROOT_OF_LIBC : PK_ROOT_PLAIN};
    if (area->is_shared && area->end - area->start <= MOST_SHARED_BYTES)
        root.value = PK_ROOT_SHARED;
    if (!roots->is_wary && area->kind == PKP_AREA_STACK)
        root.start = live_part_of_stack(roots, memory_fd, area);
    bool ok = (!roots->is_wary && area->kind == PKP_AREA_HEAP) || pk_extents_put(&roots->ranges, root, &ignored);
    for (size_t i = pk_extents_from(mappers, area->start); ok && i < mappers->count; i++) {
        struct pk_extent part = mappers->items[i];
        if (part.start >= area->end)
            break;
        root.start = part.start > area->start ? part.start : area->start;
        root.end = part.end < area->end ? part.end : area->end;
        if (part.value == PKP_MAPPED_BY_PROGRAM)
            ok = pk_extents_put(&roots->ranges, root, &ignored);
        else if (!roots->is_wary)
            ok = pk_extents_clear(&roots->ranges, root.start, root.end, &ignored);
    }
    return ok;
}

bool pk_roots_find(struct pk_roots *roots, const struct pk_process *process, int task_fd, int memory_fd,
                   const struct pkp_leak_request *request, struct pk_map *module_bytes) {
    struct pk_error ignored;
    struct pk_held_thread exiting = {(pid_t)request->tid, 0, request->stack_pointer, request->thread_pointer};
    roots->pid = process->pid;
    roots->is_wary = !request->has_every_block || request->map_events.count == UINT64_MAX;
    if (!pk_vec_push(&roots->threads, exiting, &ignored) ||
        !add_registers(roots, request->registers, sizeof request->registers))
        return false;
    hold_threads(roots, process->proc_fd);
    pk_extents mappers = {0};
    struct pk_areas areas = {0};
    bool ok = pk_areas_read(&areas, task_fd, module_bytes) &&
              (roots->is_wary || read_mappers(&mappers, memory_fd, request->map_events));
    for (size_t i = 0; ok && i < areas.list.count; i++)
        ok = !may_hold_pointers(&areas.list.items[i]) || add_area(roots, memory_fd, &areas.list.items[i], &mappers);
    pk_vec_free(&mappers);
    pk_areas_fini(&areas);
    return ok;
}

void pk_roots_fini(struct pk_roots *roots) {
    for (size_t i = 1; i < roots->threads.count; i++)
        pk_stop_release(roots->threads.items[i].tid, roots->threads.items[i].signo);
    pk_vec_free(&roots->threads);
    pk_vec_free(&roots->registers);
    pk_vec_free(&roots->ranges);
}
