#include "record/outside/tasks.h"

#include "record/roll.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>

struct pk_task *pk_tasks_find(const struct pk_tasks *tasks, pid_t pid) {
    for (size_t i = 0; i < tasks->all.count; i++)
        if (tasks->all.items[i]->pid == pid)
            return tasks->all.items[i];
    return NULL;
}

bool pk_task_stat(pid_t pid, pid_t tid, int *kept, struct pk_proc_stat *stat) {
    char path[64];
    snprintf(path, sizeof path, tid ? "/proc/%d/task/%d/stat" : "/proc/%d/stat", pid, tid);
    return pk_proc_stat_often(AT_FDCWD, path, kept, stat);
}

static void begin_image(struct pk_tasks *tasks, struct pk_task *task) {
    task->former_image = task->image ? task->image : task->former_image;
    task->image = 0;
    task->writing_tid = 0;
    task->is_interpreted = false;
    task->began_ns = tasks->now_ns;
    pk_process_stacks_init(&task->stacks, &tasks->monitor->binaries, task->pid, &task->stream,
                           pk_tasks_header(tasks)->max_depth);
}

struct pk_task *pk_tasks_add(struct pk_tasks *tasks, pid_t pid, struct pk_task *parent) {
    struct pk_error dropped;
    struct pk_proc_stat stat;
    struct pk_task *task = calloc(1, sizeof *task);
    if (!task || !pk_vec_push(&tasks->all, task, &dropped)) {
        free(task);
        return NULL;
    }
    tasks->met++;
    *task = (struct pk_task){.pid = pid, .stat_fd = -1, .started = tasks->met, .is_forked = parent};
    if (pk_task_stat(pid, 0, NULL, &stat)) {
        task->parent = stat.parent;
        task->started = stat.started;
        task->layout = stat.layout;
        memcpy(task->name, stat.name, sizeof task->name);
    }
    if (parent) {
        pk_task_stream(tasks, parent, NULL); /* the first image must be the command's */
        task->parent = parent->pid;
    }
    begin_image(tasks, task);
    return task;
}

static size_t place_of(const struct pk_task *task, pid_t tid) {
    size_t low = 0;
    for (size_t high = task->threads.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (task->threads.items[middle].tid < tid)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

struct pk_task_thread *pk_task_find_thread(const struct pk_task *task, pid_t tid) {
    size_t at = place_of(task, tid);
    return at < task->threads.count && task->threads.items[at].tid == tid ? &task->threads.items[at] : NULL;
}

struct pk_task_thread *pk_task_add_thread(struct pk_task *task, pid_t tid) {
    struct pk_error dropped;
    struct pk_task_thread *thread = pk_task_find_thread(task, tid);
    if (thread || !pk_vec_reserve(&task->threads, task->threads.count + 1, &dropped))
        return thread;
    size_t at = place_of(task, tid);
    thread = &task->threads.items[at];
    memmove(thread + 1, thread, (task->threads.count++ - at) * sizeof *thread);
    *thread = (struct pk_task_thread){.tid = tid, .stat_fd = -1, .schedstat_fd = -1, .is_busy = true};
    memcpy(thread->name, task->name, sizeof thread->name);
    return thread;
}

static void close_thread(const struct pk_task_thread *thread) {
    pk_os_close(thread->stat_fd);
    pk_os_close(thread->schedstat_fd);
}

void pk_task_remove_thread(struct pk_task *task, pid_t tid) {
    struct pk_task_thread *thread = pk_task_find_thread(task, tid);
    if (!thread)
        return;
    close_thread(thread);
    memmove(thread, thread + 1, (--task->threads.count - (size_t)(thread - task->threads.items)) * sizeof *thread);
}

size_t pk_task_list_threads(struct pk_task *task) {
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/task", task->pid);
    DIR *folder = opendir(path);
    size_t before = task->threads.count;
    for (const struct dirent *entry; folder && (entry = readdir(folder));)
        if (pk_is_digit(entry->d_name[0]))
            pk_task_add_thread(task, (pid_t)strtol(entry->d_name, NULL, 10));
    if (folder)
        closedir(folder);
    return task->threads.count - before;
}

static void end_image(struct pk_task *task) {
    pk_process_stacks_fini(&task->stacks);
    pk_stream_fini(&task->stream);
}

void pk_task_exec(struct pk_tasks *tasks, struct pk_task *task, const char *name) {
    if (task->pid == tasks->monitor->pid)
        pk_task_stream(tasks, task, NULL);
    end_image(task);
    task->is_launcher = task->is_forked = false;
    snprintf(task->name, sizeof task->name, "%s", name);
    begin_image(tasks, task);
    for (size_t i = 0; i < task->threads.count; i++) {
        task->threads.items[i].is_named = false;
        memcpy(task->threads.items[i].name, task->name, sizeof task->name);
    }
}

static void release(struct pk_task *task) {
    end_image(task);
    for (size_t i = 0; i < task->threads.count; i++)
        close_thread(&task->threads.items[i]);
    pk_os_close(task->stat_fd);
    pk_vec_free(&task->threads);
    free(task);
}

void pk_tasks_end(struct pk_tasks *tasks, struct pk_task *task, enum pkp_end_reason reason) {
    struct pk_stream *stream =
        !tasks->roll && (task->image || task->pid == tasks->monitor->pid) ? pk_task_stream(tasks, task, NULL) : NULL;
    /* A sampler that was loaded into it knows better whether it exited or was killed. */
    bool has_sampler = task->image == 1 && pk_tasks_header(tasks)->heap_interval;
    if (stream && !(has_sampler && reason == PKP_END_EXIT))
        pk_stream_write(stream, PKP_END, PK_NUMBERS(reason));
    tasks->ended.cpu_ns += task->read.cpu_ns - task->base.cpu_ns;
    tasks->ended.kernel_ns += task->read.kernel_ns - task->base.kernel_ns;
    tasks->ended.faults += task->read.faults - task->base.faults;
    size_t kept = 0;
    for (size_t i = 0; i < tasks->all.count; i++)
        if (tasks->all.items[i] != task)
            tasks->all.items[kept++] = tasks->all.items[i];
    tasks->all.count = kept;
    release(task);
}

void pk_tasks_fini(struct pk_tasks *tasks) {
    for (size_t i = 0; i < tasks->all.count; i++)
        release(tasks->all.items[i]);
    pk_vec_free(&tasks->all);
    pk_roll_free(tasks->roll);
}

static void on_samplers_image(const struct pk_roll_entry *entry, void *tasks) {
    struct pk_task *task = pk_tasks_find(tasks, entry->pid);
    bool is_forked = entry->flags & PKP_IMAGE_FORKED;
    if (task && !task->stream.file && !task->is_launcher && entry->image > task->former_image &&
        is_forked == task->is_forked)
        task->image = entry->image;
}

static void write_image(struct pk_tasks *tasks, struct pk_task *task) {
    char buffer[PKP_MAX_TEXT];
    int folder_fd = pk_proc_open(task->pid);
    struct pk_text arguments = pk_proc_read(folder_fd, "cmdline", buffer, sizeof buffer);
    pk_os_close(folder_fd);
    if (!arguments.length)
        arguments = pk_text_of(task->name);
    task->image = ++tasks->monitor->file->header->images;
    pk_stream_init(&task->stream, tasks->monitor->file, task->image);
    task->stream.now_ns = task->began_ns;
    uint64_t flags = PKP_IMAGE_OUTSIDE | (task->is_forked ? PKP_IMAGE_FORKED : 0);
    pk_stream_write_image(&task->stream, &(struct pk_image){task->pid, task->parent, task->started, flags, task->name,
                                                            arguments.at, arguments.length});
}

struct pk_stream *pk_task_stream(struct pk_tasks *tasks, struct pk_task *task, struct pk_task_thread *thread) {
    struct pk_stream *stream = &task->stream;
    if (!task->image && !task->is_launcher && tasks->roll)
        pk_roll_call(tasks->roll, on_samplers_image, tasks);
    else if (!task->image && !task->is_launcher)
        write_image(tasks, task);
    if (!task->image)
        return NULL;
    if (!stream->file)
        pk_stream_init(stream, tasks->monitor->file, task->image);
    if (tasks->now_ns > stream->now_ns)
        stream->now_ns = tasks->now_ns;
    if (thread && !thread->is_named)
        pk_stream_write_named(stream, PKP_THREAD_NAME, PK_NUMBERS((uint64_t)thread->tid), thread->name);
    if (thread && task->writing_tid != thread->tid)
        pk_stream_write(stream, PKP_THREAD, PK_NUMBERS((uint64_t)thread->tid));
    if (thread) {
        thread->is_named = true;
        task->writing_tid = thread->tid;
    }
    return stream;
}

void pk_task_write_time(struct pk_tasks *tasks, struct pk_task *task, struct pk_task_thread *thread, uint32_t stack,
                        int64_t cpu_ns) {
    pk_stream_write(&task->stream, PKP_TICK, PK_NUMBERS(stack, 0, PKP_CLOCK_CPU, (uint64_t)cpu_ns, 1));
    thread->owed.cpu_ns -= cpu_ns;
    tasks->written.cpu_ns += cpu_ns;
}

void pk_task_write_faults(struct pk_tasks *tasks, struct pk_task *task, struct pk_task_thread *thread, uint32_t stack,
                          int64_t faults, uint64_t page_bytes) {
    pk_stream_write(&task->stream, PKP_TOUCH, PK_NUMBERS(stack, (uint64_t)faults, page_bytes));
    thread->owed.faults -= faults;
    tasks->written.faults += faults;
}

static bool is_in_sampler(const struct pk_walk *walk, size_t depth) {
    const struct pk_placed *placed = depth < walk->count ? walk->frames[depth].placed : NULL;
    return placed && pk_text_starts(pk_text_of(pk_base_name(placed->binary->path)), "libprofkit-");
}

/* It touches its own memory itself or through `memcpy` and its kin. An allocator that it calls does so deeper down. */
bool pk_walk_is_samplers(const struct pk_walk *walk) {
    return is_in_sampler(walk, 0) || (is_in_sampler(walk, 1) && is_in_sampler(walk, 2));
}

void pk_walk_drop_wrappers(struct pk_walk *walk) {
    size_t kept = 0;
    if (pk_walk_is_samplers(walk))
        return;
    for (size_t i = 0; i < walk->count; i++) {
        bool is_wrapper = is_in_sampler(walk, i);
        walk->frames[kept] = walk->frames[i];
        walk->cfas[kept] = walk->cfas[i];
        kept += !is_wrapper;
    }
    walk->capacity -= walk->count - kept;
    walk->count = kept;
}
