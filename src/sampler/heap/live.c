#include "sampler/heap/live.h"

#include "sampler/memory.h"

enum { FIRST_CAPACITY = 8 };

_Atomic uint8_t pk_live_filter[PK_FILTER_SIZE];

void pk_live_suspect_all(bool on) {
    uint8_t value = on ? UINT8_MAX : 0;
    for (size_t i = 0; i < PK_FILTER_SIZE; i++)
        pk_poke(&pk_live_filter[i], value);
}

/* The block's slot, or the empty one where it belongs. */
static struct pk_live_block *slot_of(const struct pk_live_table *table, uintptr_t address) {
    uint32_t at = pk_live_home(address, table->capacity);
    while (table->slots[at].address && table->slots[at].address != address)
        at = (at + 1) & (table->capacity - 1);
    return &table->slots[at];
}

static void free_table(const struct pk_live_table *table) {
    pk_memory_free(table->slots, table->capacity * sizeof *table->slots);
}

static bool make_room(struct pk_live_table *table) {
    if (PK_LIKELY(table->count < table->capacity / 2))
        return true;
    struct pk_live_table larger = {NULL, table->count, table->capacity ? table->capacity * 2 : FIRST_CAPACITY};
    larger.slots = larger.capacity ? pk_memory_new(larger.capacity * sizeof *larger.slots) : NULL;
    if (!larger.slots)
        return false;
    for (size_t i = 0; i < table->capacity; i++)
        if (table->slots[i].address)
            *slot_of(&larger, table->slots[i].address) = table->slots[i];
    free_table(table);
    *table = larger;
    return true;
}

static bool remove_from(struct pk_live_table *table, uintptr_t address, struct pk_live_block *block) {
    struct pk_live_block *slot = table->count ? slot_of(table, address) : NULL;
    if (!slot || !slot->address)
        return false;
    *block = *slot;
    uint32_t mask = table->capacity - 1, hole = (uint32_t)(slot - table->slots);
    for (uint32_t at = (hole + 1) & mask; table->slots[at].address; at = (at + 1) & mask) {
        if (((at - pk_live_home(table->slots[at].address, table->capacity)) & mask) >= ((at - hole) & mask)) {
            table->slots[hole] = table->slots[at];
            hole = at;
        }
    }
    table->slots[hole].address = 0;
    table->count--;
    pk_live_count(address, -1);
    return true;
}

bool pk_live_put(struct profkit_pool *pool, const struct pk_live_block *block, struct pk_live_block *displaced) {
    size_t shard = pk_live_shard(block->address);
    struct pk_live_table *tables = pool->shards[shard].generations, *table = &tables[block->young];
    displaced->address = 0;
    pk_lock_acquire(&pool->shards[shard].lock);
    if (PK_UNLIKELY(tables[!block->young].count))
        remove_from(&tables[!block->young], block->address, displaced);
    bool has_room = make_room(table);
    if (has_room) {
        struct pk_live_block *slot = slot_of(table, block->address);
        if (PK_UNLIKELY(slot->address)) {
            *displaced = *slot;
        } else {
            table->count++;
            pk_live_count(block->address, 1);
        }
        *slot = *block;
    }
    pk_lock_release(&pool->shards[shard].lock);
    return has_room;
}

bool pk_live_take(struct profkit_pool *pool, uintptr_t address, struct pk_live_block *block) {
    size_t shard = pk_live_shard(address);
    struct pk_live_table *tables = pool->shards[shard].generations;
    pk_lock_acquire(&pool->shards[shard].lock);
    bool found =
        (tables[1].count && remove_from(&tables[1], address, block)) || remove_from(&tables[0], address, block);
    pk_lock_release(&pool->shards[shard].lock);
    return found;
}

void pk_live_take_all(struct profkit_pool *pool, bool only_young, struct pk_live_batch *batch) {
    batch->count = batch->slot = 0;
    for (size_t shard = 0; shard < PK_SHARDS; shard++) {
        pk_lock_acquire(&pool->shards[shard].lock);
        for (size_t generation = only_young; generation < 2; generation++) {
            struct pk_live_table *table = &pool->shards[shard].generations[generation];
            if (table->slots)
                batch->tables[batch->count++] = *table;
            *table = (struct pk_live_table){0};
        }
        pk_lock_release(&pool->shards[shard].lock);
    }
}

bool pk_live_batch_next(struct pk_live_batch *batch, struct pk_live_block *block) {
    for (; batch->count; batch->count--, batch->slot = 0) {
        const struct pk_live_table *table = &batch->tables[batch->count - 1];
        while (batch->slot < table->capacity) {
            *block = table->slots[batch->slot++];
            if (block->address) {
                pk_live_count(block->address, -1);
                return true;
            }
        }
        free_table(table);
    }
    return false;
}
