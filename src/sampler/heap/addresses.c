#include "sampler/heap/addresses.h"

#include <string.h>
#include <sys/single_threaded.h>

#include "sampler/heap/live.h"
#include "sampler/memory.h"

enum { MOST_SLOTS_OF_BLOCK = 5, FIRST_CAPACITY = 16 };

struct shard {
    _Alignas(64) pk_lock lock;
    uint64_t *slots;
    uint32_t count, capacity;
    uint64_t time_ns; /* of its last event */
};

static struct shard shards[PK_SHARDS];
_Static_assert((int)PK_SHARDS == PKP_SLOT_TABLES, "a request for a search lists every shard");

/* The slot of the key, or the empty one where it belongs. */
static uint64_t *slot_of(const struct shard *shard, uintptr_t key) {
    uint32_t at = pk_live_home(key, shard->capacity);
    while (shard->slots[at] && shard->slots[at] >> PKP_SLOT_KEY_SHIFT != key)
        at = (at + 1) & (shard->capacity - 1);
    return &shard->slots[at];
}

static PK_OUT_OF_LINE bool grow(struct shard *shard) {
    struct shard larger = {.capacity = shard->capacity ? shard->capacity * 2 : FIRST_CAPACITY};
    larger.slots = larger.capacity ? pk_memory_new(larger.capacity * sizeof *larger.slots) : NULL;
    if (!larger.slots)
        return false;
    for (size_t i = 0; i < shard->capacity; i++)
        if (shard->slots[i])
            *slot_of(&larger, shard->slots[i] >> PKP_SLOT_KEY_SHIFT) = shard->slots[i];
    pk_memory_free(shard->slots, shard->capacity * sizeof *shard->slots);
    shard->slots = larger.slots;
    shard->capacity = larger.capacity;
    return true;
}

static void empty_slot(struct shard *shard, const uint64_t *slot) {
    uint32_t mask = shard->capacity - 1, hole = (uint32_t)(slot - shard->slots);
    for (uint32_t at = (hole + 1) & mask; shard->slots[at]; at = (at + 1) & mask) {
        if (((at - pk_live_home(shard->slots[at] >> PKP_SLOT_KEY_SHIFT, shard->capacity)) & mask) >=
            ((at - hole) & mask)) {
            shard->slots[hole] = shard->slots[at];
            hole = at;
        }
    }
    shard->slots[hole] = 0;
    shard->count--;
}

/* Removes the block whose first slot is `slot`, and returns its size. */
static size_t remove_block(struct shard *shard, const uint64_t *slot) {
    size_t size = 0;
    for (unsigned shift = 0; *slot && shift < 64; shift += PKP_SLOT_SIZE_BITS) {
        uint64_t word = *slot;
        size |= (word & PKP_SLOT_SIZE_MASK) << shift;
        empty_slot(shard, slot);
        if (!(word & PKP_SLOT_GOES_ON))
            break;
        slot = slot_of(shard, (word >> PKP_SLOT_KEY_SHIFT) + 1);
    }
    return size;
}

static void order(struct shard *shard, uint64_t *now_ns) {
    if (*now_ns <= shard->time_ns)
        *now_ns = shard->time_ns + 1;
    shard->time_ns = *now_ns;
}

/* As glibc's `malloc` does, a process with one thread spares itself the atomic instruction. */
static struct shard *lock_shard(uintptr_t address) {
    struct shard *shard = &shards[pk_live_shard(address)];
    if (!__libc_single_threaded)
        pk_lock_acquire(&shard->lock);
    return shard;
}

static enum pk_placing place(struct shard *shard, uintptr_t address, size_t size) {
    if (PK_UNLIKELY(address >> (64 - PKP_SLOT_KEY_SHIFT)) ||
        (PK_UNLIKELY(shard->count + MOST_SLOTS_OF_BLOCK > shard->capacity / 4 * 3) && !grow(shard)))
        return PK_NOT_PLACED;
    uint64_t *slot = slot_of(shard, address);
    enum pk_placing placing = *slot ? PK_REPLACED : PK_PLACED;
    if (PK_UNLIKELY(*slot)) {
        remove_block(shard, slot);
        slot = slot_of(shard, address);
    } else {
        pk_live_count(address, 1);
    }
    for (uint64_t sequel = 0;; sequel = PKP_SLOT_IS_SEQUEL, slot = slot_of(shard, ++address)) {
        shard->count += !*slot;
        *slot = address << PKP_SLOT_KEY_SHIFT | sequel | (size > PKP_SLOT_SIZE_MASK ? PKP_SLOT_GOES_ON : 0) |
                (size & PKP_SLOT_SIZE_MASK);
        if (!(size >>= PKP_SLOT_SIZE_BITS))
            return placing;
    }
}

enum pk_placing pk_addresses_put(uintptr_t address, size_t size, uint64_t *now_ns) {
    struct shard *shard = lock_shard(address);
    enum pk_placing placing = place(shard, address, size);
    order(shard, now_ns);
    pk_lock_release(&shard->lock);
    return placing;
}

/* False if no block begins there, which leaves `*size` alone. */
static inline bool take(struct shard *shard, uintptr_t address, size_t *size) {
    const uint64_t *slot = shard->count ? slot_of(shard, address) : NULL;
    bool found = slot && *slot && !(*slot & PKP_SLOT_IS_SEQUEL);
    if (found) {
        *size = remove_block(shard, slot);
        pk_live_count(address, -1);
    }
    return found;
}

bool pk_addresses_take(uintptr_t address, bool is_live, size_t *size, uint64_t *now_ns) {
    struct shard *shard = lock_shard(address);
    bool found = take(shard, address, size);
    if (found || is_live)
        order(shard, now_ns);
    pk_lock_release(&shard->lock);
    return found || is_live;
}

bool pk_addresses_has(uintptr_t address) {
    struct shard *shard = lock_shard(address);
    bool found = shard->count && *slot_of(shard, address);
    pk_lock_release(&shard->lock);
    return found;
}

bool pk_addresses_widen(uintptr_t address, size_t size) {
    struct shard *shard = lock_shard(address);
    size_t had = 0;
    bool is_kept = !take(shard, address, &had) || place(shard, address, had > size ? had : size) != PK_NOT_PLACED;
    pk_lock_release(&shard->lock);
    return is_kept;
}

void pk_addresses_order(uintptr_t address, uint64_t *now_ns) {
    struct shard *shard = lock_shard(address);
    order(shard, now_ns);
    pk_lock_release(&shard->lock);
}

void pk_addresses_clear(void) {
    for (struct shard *shard = shards; shard < shards + PK_SHARDS; shard++) {
        pk_lock_acquire(&shard->lock);
        pk_memory_free(shard->slots, shard->capacity * sizeof *shard->slots);
        shard->slots = NULL;
        shard->count = shard->capacity = 0;
        shard->time_ns = 0;
        pk_lock_release(&shard->lock);
    }
}

void pk_addresses_freeze(struct pkp_array tables[PKP_SLOT_TABLES]) {
    for (size_t i = 0; i < PK_SHARDS; i++) {
        pk_lock_acquire(&shards[i].lock);
        tables[i] = (struct pkp_array){(uintptr_t)shards[i].slots, shards[i].capacity};
    }
}

void pk_addresses_thaw(void) {
    for (size_t i = 0; i < PK_SHARDS; i++)
        pk_lock_release(&shards[i].lock);
}

void pk_addresses_reset(void) {
    memset(shards, 0, sizeof shards);
}
