/* What the importer keeps to account for time: waits, the kernel's CPU clocks, and locks. */
#ifndef PK_INGEST_PKP_TIME_H
#define PK_INGEST_PKP_TIME_H

#include "base/containers/map.h"
#include "model/run.h"

#define PKP_UNSEEN_NAME "[unseen]"

struct pkp_owed {
    int64_t time_ns;
    uint64_t ns;
};

/* A thread's last CPU tick, and the looks that have found it running since. */
struct pkp_runner {
    pk_stack_id stack;
    pk_labels_id labels;
    bool has_ticked;
    PK_VEC(struct pkp_owed) owed;
};

struct pkp_waits {
    bool any;
    PK_VEC(struct pkp_runner) runners;
    struct pk_map runner_numbers; /* by image and tid */
    struct pk_map kinds, labels;  /* what stacks and sets of labels become, by kind of wait */
    double closed_ns;
};

struct pkp_cpu {
    double ticked_ns;
    double added_ns, total_ns; /* the kernel's: the sum of what `record` read, and what the process read as it ended */
};

/* The CPU time of one process, through all its images. */
struct pkp_account {
    struct pkp_cpu whole, so_far; /* by the survey, and by the replay */
    double shown_ns;              /* as unseen */
    uint32_t threads, last_stream;
    uint32_t image; /* this and the time are those of the last reading */
    int64_t time_ns;
};

struct pkp_unseen {
    PK_VEC(struct pkp_account) accounts;
    struct pk_map account_numbers;
    double tree_ns, missed_ns;
    int64_t tree_time_ns;
};

/* A waiter or a holder. */
struct pkp_party {
    pk_stack_id stack;
    pk_labels_id labels;
};

/* Multiples of PKP_LOCK_PERIOD_NS. */
struct pkp_points {
    uint64_t first, count;
};

struct pkp_release {
    uint64_t point; /* the last one before it */
    struct pkp_party holder;
};

struct pkp_lock {
    uint64_t address, link_address;
    uint32_t module; /* that it lies in, or 0 */
    pk_stack_id first_stack;
    pk_string_id name;                   /* 0 until it is waited for */
    PK_VEC(struct pkp_release) releases; /* by time; several in a row by one holder are one */
    PK_VEC(struct pkp_points) unclaimed; /* of waits that ended before the next release */
};

struct pkp_lock_wait {
    uint32_t lock; /* 1 + its index, or 0 for no wait */
    struct pkp_party waiter;
    uint64_t first_point;
};

struct pkp_locks {
    bool on;
    uint32_t wait_measure, blame_measure;
    PK_VEC(struct pkp_lock) all;
    struct pkp_lock_wait *open; /* one for each stream */
    struct pk_map numbers, labels;
};

#endif
