/* What runs beside a recorded program. A monitor knows the live processes of one recording, and calls the watchers,
 * which read what they need from the kernel and write records of their own. All of it runs on one thread. */
#ifndef PK_RECORD_MONITOR_H
#define PK_RECORD_MONITOR_H

#include "base/containers/vec.h"
#include "record/stacks.h"

enum { PK_MAX_WATCHERS = 8 };

/* A live image. After `exec` the same pid comes again, as another of these. */
struct pk_process {
    pid_t pid;
    pid_t living_tid; /* the same, unless the first thread has ended */
    uint32_t image;
    uint64_t started; /* in clock ticks since boot */
    uint64_t flags;   /* enum pkp_image_flags */
    int proc_fd;      /* /proc/LIVING_TID, for `openat`; it never comes to mean another process */
    int exit_fd;
    uint64_t code_bytes;        /* the size of its executable mappings, when its memory was last polled; 0 before */
    void *own[PK_MAX_WATCHERS]; /* by pk_watch's `index`; NULL at first */
    struct pk_stream stream;    /* through pk_monitor_stream */
    struct pk_process_stacks stacks; /* which are defined in that stream */
};

/* One watcher at work for one monitor. */
struct pk_watch {
    const struct pk_watcher *watcher;
    struct pk_monitor *monitor;
    size_t index;
    void *state;     /* the watcher's own */
    uint64_t due_ns; /* of the next `look`, since the recording began; 0 at first, and PK_NEVER for none */
    int fd;          /* if above 0, `look` is also called when this is readable */
    bool on_signal;  /* and after any signal, SIGCHLD included */
};
#define PK_NEVER UINT64_MAX

/* Only `start` and `look` are required. A watcher that fails later makes do, or says so in a record. */
struct pk_watcher {
    /* Takes part by setting `state`. A launched command has its pid, and waits for this before its `exec`. */
    bool (*start)(struct pk_watch *watch, struct pk_error *err);
    void (*add)(struct pk_watch *watch, struct pk_process *process);
    /* Returns how long to wait for the next look, or PK_NEVER. It is called while the recording is paused too. */
    uint64_t (*look)(struct pk_watch *watch);
    /* The image has ended, or the recording is ending. */
    void (*remove)(struct pk_watch *watch, struct pk_process *process);
    /* Comes first at the end, with the processes that are left. A command that has ended has not been reaped yet. */
    void (*finish)(struct pk_watch *watch);
    /* Comes last, and releases `state`. */
    void (*stop)(struct pk_watch *watch);
};

/* In the order of their calls, ending with NULL. */
extern const struct pk_watcher *const pk_watchers[PK_MAX_WATCHERS + 1];

struct pk_monitor {
    struct pk_pkp_file *file; /* its header holds the settings */
    pid_t pid;                /* of the command, or of the process that was attached to */
    bool launched;
    PK_VEC(struct pk_process *) processes; /* oldest first */

    struct pk_monitor *next;
    struct pk_watch watches[PK_MAX_WATCHERS + 1]; /* up to the first without a state */
    struct pk_stream stream;
    struct pk_binaries binaries;
    struct pk_roll *roll;
    uint64_t newest_image_ns;
    int exits_fd;
};

/* `monitor` and `file` must stay where they are until pk_monitor_stop. Failure leaves nothing to stop. */
PK_MUST_USE bool pk_monitor_start(struct pk_monitor *monitor, struct pk_pkp_file *file, pid_t pid, bool launched,
                                  struct pk_error *err);
/* Does nothing to a monitor that is zeroed or stopped. */
void pk_monitor_stop(struct pk_monitor *monitor);

/* Runs every started monitor until `is_done`, which is asked at first, after each signal, and whenever a process has
 * ended or a recording has reached its duration. That stops its monitor. */
void pk_monitors_run(bool (*is_done)(void *context), void *context);

static inline bool pk_monitor_is_running(const struct pk_monitor *monitor) {
    return monitor->roll;
}

static inline bool pk_monitor_is_paused(const struct pk_monitor *monitor) {
    return monitor->file->header->control & PKP_PAUSED;
}

/* Waking costs more than most looks do. This rounds a pause to one that ends together with those of other watchers. */
uint64_t pk_monitor_on_beat(uint64_t pause_ns);

/* Since the recording began. */
uint64_t pk_monitor_now_ns(const struct pk_monitor *monitor);

/* The process's stream, or for NULL the one of the whole recording, with its time set to now. The watchers share it,
 * so write a THREAD record before events that need one. */
struct pk_stream *pk_monitor_stream(struct pk_monitor *monitor, struct pk_process *process);

/* Adds the images that have begun since this was last done, which it is before every turn. */
void pk_monitor_call_roll(struct pk_monitor *monitor);

/* A thread that has ended shows no memory. This moves `proc_fd` to another, or is false if that would not help. */
bool pk_process_change_thread(struct pk_process *process);

/* NULL if no live process has that pid. */
struct pk_process *pk_monitor_find(const struct pk_monitor *monitor, pid_t pid);

/* Begins an image for a process that has no sampler inside to do so, in place of that pid's present one. Images with a
 * sampler are found without this. NULL if the process is gone. */
struct pk_process *pk_monitor_adopt(struct pk_monitor *monitor, pid_t pid, uint64_t flags);

#endif
