/* The processes and threads that are sampled from outside, and their records. A process may have ended by the time its
 * samples are read, so these are kept apart from the monitor's, which finds the live ones by their IMAGE records. */
#ifndef PK_RECORD_OUTSIDE_TASKS_H
#define PK_RECORD_OUTSIDE_TASKS_H

#include "record/bystanders.h"
#include "record/monitor.h"
#include "record/proc.h"

/* What the kernel has counted, or a part of that. */
struct pk_usage {
    int64_t cpu_ns, kernel_ns; /* the second is part of the first */
    int64_t faults;
};

enum pk_debt { PK_DEBT_TIME = 1, PK_DEBT_FAULTS = 2 };

struct pk_task_thread {
    pid_t tid;
    pid_t source;              /* the thread whose perf events count for this one, or 0 for any */
    int stat_fd, schedstat_fd; /* kept once it has been busy, or -1 */
    char name[16];
    bool is_named; /* in the present image */
    bool is_busy;  /* it ran lately */
    bool is_runnable;
    unsigned due;           /* each pk_debt that its next stop is to pay, if its process is interpreted */
    struct pk_usage read;   /* at the last reading */
    struct pk_usage owed;   /* read, and not yet written; samples can be ahead of it */
    uint64_t huge_bytes;    /* by which the faults that are due were larger than a page each */
    uint64_t single_faults; /* written one by one, and still to be taken off a periodic sample */
};

struct pk_task {
    pid_t pid, parent;
    int stat_fd;              /* or -1 */
    uint64_t started, layout; /* as in pk_proc_stat */
    char name[16];
    bool is_launcher; /* it is our own child, before its `exec` */
    bool is_forked;
    bool is_32_bit;
    bool is_interpreted;                   /* see interpreters.h */
    uint64_t began_ns;                     /* of its image */
    uint32_t image, former_image;          /* 0 until it has one */
    PK_VEC(struct pk_task_thread) threads; /* by tid */
    struct pk_usage base, read;            /* of the process, when it was met and last */
    struct pk_usage children_base, children_read;
    int64_t census_cpu_ns;
    struct pk_stream stream;
    struct pk_process_stacks stacks;
    pid_t writing_tid;
    struct pk_bystanders bystanders;
};

struct pk_tasks {
    struct pk_monitor *monitor;
    struct pk_roll *roll; /* if a sampler inside begins the images */
    PK_VEC(struct pk_task *) all;
    uint64_t now_ns;    /* the time of what is being written, since the recording began */
    uint64_t period_ns; /* 0 if time is not ours to sample */
    bool sees_kernel, is_paused;
    uint64_t began;          /* the recording, in clock ticks since boot */
    uint64_t met;            /* processes so far */
    uint64_t huge_bytes;     /* of all threads, those that have ended among them */
    struct pk_usage ended;   /* of the processes that are gone */
    struct pk_usage written; /* or passed over during a pause */
};

static inline const struct pkp_header *pk_tasks_header(const struct pk_tasks *tasks) {
    return tasks->monitor->file->header;
}

/* These give NULL if there is none, or no memory. Adding a thread moves the others of its process. */
struct pk_task *pk_tasks_find(const struct pk_tasks *tasks, pid_t pid);
struct pk_task *pk_tasks_add(struct pk_tasks *tasks, pid_t pid, struct pk_task *parent);
struct pk_task_thread *pk_task_find_thread(const struct pk_task *task, pid_t tid);
struct pk_task_thread *pk_task_add_thread(struct pk_task *task, pid_t tid);
void pk_task_remove_thread(struct pk_task *task, pid_t tid);
/* Adds the threads that /proc lists. Returns how many were new. */
size_t pk_task_list_threads(struct pk_task *task);

/* Of the process if `tid` is 0. `kept` is as for pk_proc_read_often. */
bool pk_task_stat(pid_t pid, pid_t tid, int *kept, struct pk_proc_stat *stat);

void pk_task_exec(struct pk_tasks *tasks, struct pk_task *task, const char *name);
/* Releases the task. */
void pk_tasks_end(struct pk_tasks *tasks, struct pk_task *task, enum pkp_end_reason reason);
void pk_tasks_fini(struct pk_tasks *tasks);

/* Begins the task's image if need be, and turns to `thread`, which may be NULL. NULL if it can have no image yet. */
struct pk_stream *pk_task_stream(struct pk_tasks *tasks, struct pk_task *task, struct pk_task_thread *thread);

/* These need the stream to have been turned to the thread. They pay off what it owes. */
void pk_task_write_time(struct pk_tasks *tasks, struct pk_task *task, struct pk_task_thread *thread, uint32_t stack,
                        int64_t cpu_ns);
void pk_task_write_faults(struct pk_tasks *tasks, struct pk_task *task, struct pk_task_thread *thread, uint32_t stack,
                          int64_t faults, uint64_t page_bytes);

/* Whether a fault on this stack was the doing of the sampler inside. */
bool pk_walk_is_samplers(const struct pk_walk *walk);
/* Otherwise, takes out the sampler's wrappers, which only pass a call on. */
void pk_walk_drop_wrappers(struct pk_walk *walk);

#endif
