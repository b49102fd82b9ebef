#include "record/outside/rings.h"

#include "sampler/os.h"

#include <errno.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

/* A sample takes up to 33 KiB. A user may lock 516 KiB for each CPU, and RLIMIT_MEMLOCK on top. */
enum { MOST_BYTES = 2 << 20, LEAST_BYTES = 128 << 10, BYTES_FOR_ALL = 64 << 20, SPARE_SHARE = 4, ID_BYTES = 24 };

struct perf_event_attr pk_rings_attributes(uint64_t software_event) {
    return (struct perf_event_attr){.type = PERF_TYPE_SOFTWARE,
                                    .size = sizeof(struct perf_event_attr),
                                    .config = software_event,
                                    .sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID,
                                    .exclude_kernel = 1,
                                    .exclude_hv = 1,
                                    .sample_id_all = 1,
                                    .use_clockid = 1,
                                    .clockid = CLOCK_MONOTONIC};
}

int pk_perf_open(struct perf_event_attr *attributes, pid_t tid, int cpu) {
    return (int)syscall(SYS_perf_event_open, attributes, tid, cpu, -1, PERF_FLAG_FD_CLOEXEC);
}

/* A ring belongs to an event of our own that counts nothing: one on a thread of the program would hang up with it. */
static int add_ring(struct pk_rings *rings, int cpu, bool is_spare, size_t bytes) {
    struct pk_error ignored;
    struct perf_event_attr attributes = pk_rings_attributes(PERF_COUNT_SW_DUMMY);
    attributes.disabled = 1;
    if (!pk_vec_reserve(&rings->all, rings->all.count + 1, &ignored))
        return ENOMEM;
    struct pk_ring ring = {cpu, pk_perf_open(&attributes, 0, cpu), is_spare,
                           .mapped_bytes = bytes + (size_t)getpagesize()};
    if (ring.fd < 0)
        return errno == ENODEV ? 0 : errno; /* an offline CPU */
    ring.page = mmap(NULL, ring.mapped_bytes, PROT_READ | PROT_WRITE, MAP_SHARED, ring.fd, 0);
    if (ring.page == MAP_FAILED) {
        close(ring.fd);
        return ENOMEM;
    }
    rings->all.items[rings->all.count++] = ring;
    return epoll_ctl(rings->poll_fd, EPOLL_CTL_ADD, ring.fd, &(struct epoll_event){.events = EPOLLIN}) == 0 ? 0 : errno;
}

int pk_rings_open(struct pk_rings *rings, bool with_spares) {
    int cpus = (int)sysconf(_SC_NPROCESSORS_CONF), error = ENOMEM;
    for (size_t bytes = MOST_BYTES; error == ENOMEM && bytes >= LEAST_BYTES; bytes /= 2) {
        if (bytes > LEAST_BYTES && bytes * (size_t)cpus > BYTES_FOR_ALL)
            continue;
        pk_rings_close(rings);
        rings->poll_fd = epoll_create1(EPOLL_CLOEXEC);
        error = rings->poll_fd < 0 ? errno : 0;
        for (int cpu = 0; !error && cpu < cpus; cpu++) {
            error = add_ring(rings, cpu, false, bytes);
            if (!error && with_spares)
                error = add_ring(rings, cpu, true, bytes / SPARE_SHARE);
        }
    }
    return error || rings->all.count ? error : ENODEV;
}

void pk_rings_close(struct pk_rings *rings) {
    for (size_t i = 0; i < rings->all.count; i++) {
        munmap(rings->all.items[i].page, rings->all.items[i].mapped_bytes);
        close(rings->all.items[i].fd);
    }
    pk_vec_free(&rings->all);
    if (rings->poll_fd > 0)
        close(rings->poll_fd);
    rings->poll_fd = 0;
}

static const char *place_of(const struct pk_ring *ring, uint64_t offset) {
    return (const char *)ring->page + ring->page->data_offset + ((ring->tail + offset) & (ring->page->data_size - 1));
}

/* Records are made of aligned words, so none of those wraps. */
static uint64_t word_at(const struct pk_ring *ring, uint64_t offset) {
    uint64_t word;
    memcpy(&word, place_of(ring, offset), sizeof word);
    return word;
}

static size_t first_size(const struct pk_ring *ring) {
    return word_at(ring, 0) >> 48;
}

static uint64_t first_id_offset(const struct pk_ring *ring) {
    return (uint32_t)word_at(ring, 0) == PERF_RECORD_SAMPLE ? 8 : first_size(ring) - ID_BYTES;
}

static struct pk_ring_record first_record(struct pk_rings *rings, const struct pk_ring *ring) {
    uint64_t header = word_at(ring, 0), id_offset = first_id_offset(ring), thread = word_at(ring, id_offset);
    size_t size = first_size(ring), unwrapped = ring->page->data_size - (ring->tail & (ring->page->data_size - 1));
    struct pk_text bytes = {place_of(ring, 0), size};
    if (size > unwrapped) {
        memcpy(rings->joined, bytes.at, unwrapped);
        memcpy(rings->joined + unwrapped, place_of(ring, unwrapped), size - unwrapped);
        bytes.at = rings->joined;
    }
    size_t skipped = (uint32_t)header == PERF_RECORD_SAMPLE ? 8 + ID_BYTES : 8;
    return (struct pk_ring_record){ring,
                                   (uint32_t)header,
                                   (uint16_t)(header >> 32),
                                   (pid_t)thread,
                                   (pid_t)(thread >> 32),
                                   word_at(ring, id_offset + 8),
                                   word_at(ring, id_offset + 16),
                                   pk_cursor_over(pk_text_after(bytes, skipped), 0)};
}

void pk_rings_drain(struct pk_rings *rings, uint64_t until_ns,
                    void (*take)(struct pk_ring_record *record, void *context), void *context) {
    struct pk_ring *end = rings->all.items + rings->all.count;
    for (struct pk_ring *ring = rings->all.items; ring < end; ring++)
        ring->head = __atomic_load_n(&ring->page->data_head, __ATOMIC_ACQUIRE);
    for (;;) {
        struct pk_ring *first = NULL;
        uint64_t first_ns = until_ns;
        for (struct pk_ring *ring = rings->all.items; ring < end; ring++) {
            uint64_t time_ns = ring->tail < ring->head ? word_at(ring, first_id_offset(ring) + 8) : UINT64_MAX;
            if (time_ns < first_ns) {
                first_ns = time_ns;
                first = ring;
            }
        }
        if (!first)
            return;
        struct pk_ring_record record = first_record(rings, first);
        take(&record, context);
        first->tail += first_size(first);
        __atomic_store_n(&first->page->data_tail, first->tail, __ATOMIC_RELEASE);
    }
}
