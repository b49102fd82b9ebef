/* Picks the allocations that are sampled: those in which a point falls, on a line of all the bytes that a thread
 * allocates. The gaps between the points are exponential. */
#include "sampler/heap/heap.h"

#include "sampler/thread.h"

/* Past this many intervals in one block, the rest of its samples are their expected number. */
enum { MAX_DRAWS = 64 };

/* The quantiles of the present gaps, as fractions of 2^64. */
static PK_THREAD_LOCAL uint64_t own_quantile;
static uint64_t sole_quantile;

/* A block of at least this many bytes holds the next point. This takes -ln(bits / 2^64) to a relative error of 1e-9,
 * so that the host need not load libm. */
static uint64_t gap_at(uint64_t bits, uint64_t interval) {
    if (interval <= 1)
        return interval ? 0 : UINT64_MAX;
    bits |= 1;
    int halvings = __builtin_clzll(bits);
    double mantissa = (double)(bits << halvings >> 11) * 0x1p-53; /* in [0.5, 1) */
    double z = (1 - mantissa) / (1 + mantissa), series = 0;
    for (int odd = 17; odd > 0; odd -= 2)
        series = series * z * z + 1.0 / odd;
    return (uint64_t)((halvings * 0.6931471805599453 + 2 * z * series) * (double)interval) + 1;
}

/* A runtime that hears of its samples gets independent gaps. In a recording the quantile steps by the golden ratio, so
 * that long and short gaps make up for each other. A block's chance depends on the distribution of the gaps alone, and
 * is the same; but what is allocated in one stretch is right to a few samples, which lets the heap be told from the
 * allocator's free memory. */
static PK_OUT_OF_LINE uint64_t next_gap(uint64_t *quantile, uint64_t interval) {
    *quantile = pk_session.preloaded ? *quantile + UINT64_C(0x9e3779b97f4a7c15) : pk_thread_random();
    return gap_at(*quantile, interval);
}

/* A thread starts inside a gap, whose parts before and after that place are each exponential. */
static PK_OUT_OF_LINE uint64_t first_gap(uint64_t *quantile, uint64_t interval) {
    uint64_t before = pk_thread_random(), after = pk_thread_random();
    *quantile = (uint64_t)((unsigned __int128)before * after >> 64);
    return gap_at(after, interval);
}

static inline void refresh(struct profkit_fast_ *fast, uint64_t *quantile) {
    uint64_t epoch = __atomic_load_n(&profkit_epoch_, __ATOMIC_ACQUIRE);
    if (PK_LIKELY(fast->epoch == epoch))
        return;
    uint64_t tick_interval = pk_session.tick_interval;
    fast->epoch = epoch;
    fast->bytes_left = first_gap(quantile, pk_session.heap_interval);
    fast->ticks_left = tick_interval ? tick_interval : UINT64_MAX;
}

static inline uint64_t count_down(struct profkit_fast_ *fast, uint64_t *quantile, size_t size) {
    refresh(fast, quantile);
    if (size < fast->bytes_left) {
        fast->bytes_left -= size;
        return 0;
    }
    uint64_t interval = pk_peek(&pk_session.heap_interval), rest = size - fast->bytes_left, samples = 1;
    if (interval <= 1) {
        fast->bytes_left = gap_at(0, interval);
        return interval;
    }
    if (rest / interval > MAX_DRAWS) {
        samples += rest / interval - MAX_DRAWS;
        rest = rest % interval + MAX_DRAWS * interval;
    }
    uint64_t gap = next_gap(quantile, interval);
    for (; gap <= rest; gap = next_gap(quantile, interval), samples++)
        rest -= gap;
    fast->bytes_left = gap - rest;
    return samples;
}

void pk_heap_refresh_countdowns(void) {
    refresh(&profkit_thread_, &own_quantile);
}

uint64_t pk_heap_count_down(size_t size) {
    return count_down(&profkit_thread_, &own_quantile, size);
}

uint64_t pk_heap_count_down_sole(size_t size) {
    return count_down(&pk_sole_thread, &sole_quantile, size);
}
