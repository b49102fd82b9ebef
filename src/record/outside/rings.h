/* The buffers that the kernel writes perf events to: for each CPU one, and one more that is allowed to overflow. */
#ifndef PK_RECORD_OUTSIDE_RINGS_H
#define PK_RECORD_OUTSIDE_RINGS_H

#include "base/containers/vec.h"
#include "base/io/cursor.h"

#include <linux/perf_event.h>
#include <sys/types.h>

struct pk_ring {
    int cpu, fd;
    bool is_spare;
    struct perf_event_mmap_page *page;
    size_t mapped_bytes;
    uint64_t head, tail;
};

struct pk_rings {
    PK_VEC(struct pk_ring) all;
    int poll_fd; /* is readable when there is news */
    char joined[UINT16_MAX + 1];
};

/* What every event of these rings must be asked for, which makes each record start or end with its time. */
struct perf_event_attr pk_rings_attributes(uint64_t software_event);
/* The descriptor, or -1 with `errno` set. */
int pk_perf_open(struct perf_event_attr *attributes, pid_t tid, int cpu);

/* Returns 0 or an errno value. `rings` must start zeroed, and is to be closed after a failure too. */
int pk_rings_open(struct pk_rings *rings, bool with_spares);
void pk_rings_close(struct pk_rings *rings);

struct pk_ring_record {
    const struct pk_ring *ring;
    uint32_t type;
    uint16_t misc;
    pid_t pid, tid; /* of the thread that was running */
    uint64_t time_ns, event_id;
    struct pk_cursor fields; /* the rest */
};

/* Takes the records from before `until_ns` on CLOCK_MONOTONIC out, in the order of time. */
void pk_rings_drain(struct pk_rings *rings, uint64_t until_ns,
                    void (*take)(struct pk_ring_record *record, void *context), void *context);

#endif
