#include "sampler/heap/heap.h"

#include "sampler/api/consumers.h"
#include "sampler/heap/addresses.h"
#include "sampler/heap/looks.h"
#include "sampler/ticks/ticks.h"

/* What a block that is kept nowhere is taken to weigh, in choosing when to look at the resident pages. */
enum { USUAL_UNLISTED_BYTES = 64 };

static _Atomic uint32_t unlisted_image; /* the last one that has recorded such a block */

/* What the tracker is to be told once the thread has left the sampler. */
struct news {
    struct pk_tracked *freed, *born, *promoted;
};

static void leave_and_tell(struct pk_thread *thread, const struct news *news) {
    pk_thread_leave(thread);
    if (news->freed)
        pk_tracked_tell(news->freed, PK_BLOCK_FREED);
    if (news->born)
        pk_tracked_tell(news->born, PK_BLOCK_BORN);
    if (news->promoted)
        pk_tracked_tell(news->promoted, PK_BLOCK_PROMOTED);
}

/* Readers merge streams by time, so an event must come strictly after its block's last one. */
static void follow(struct pk_stream *stream, struct pk_live_block *block) {
    if (stream->now_ns <= block->time_ns)
        stream->now_ns = block->time_ns + 1;
    block->time_ns = stream->now_ns;
}

/* Writes a record that names a block: by its distance back in this stream, or by another stream and its serial. */
static inline void write_about(struct pk_stream *stream, enum pkp_kind kind, struct pk_live_block *block,
                               const uint64_t *numbers, size_t count) {
    follow(stream, block);
    unsigned char *at = pk_stream_begin(stream, kind, (2 + count) * PK_VARINT_BYTES);
    if (!at)
        return;
    uint64_t owner = block->id >> PKP_SERIAL_BITS, serial = block->id & ((UINT64_C(1) << PKP_SERIAL_BITS) - 1);
    at = owner == stream->id ? pk_put(pk_put(at, 0), stream->blocks - serial) : pk_put(pk_put(at, owner), serial);
    for (size_t i = 0; i < count; i++)
        at = pk_put(at, numbers[i]);
    pk_stream_commit(stream, at);
}

static void write_free(struct pk_thread *thread, struct pk_live_block *block, bool temporary, struct news *news) {
    if (pk_thread_stamp(thread))
        write_about(&thread->stream, PKP_FREE, block, PK_NUMBERS(temporary ? PKP_FREE_TEMPORARY : 0));
    news->freed = block->tracked;
}

static void put(struct pk_thread *thread, struct profkit_pool *pool, const struct pk_live_block *block,
                struct news *news) {
    struct pk_live_block displaced;
    if (PK_UNLIKELY(!pk_live_put(pool, block, &displaced))) {
        pk_session.file.header->lost_events++;
        pk_tracked_unref(block->tracked);
    }
    if (PK_UNLIKELY(displaced.address)) {
        pk_session.file.header->unreported_frees++;
        write_free(thread, &displaced, false, news);
    }
}

static PK_OUT_OF_LINE uint32_t find_origin(struct pk_thread *thread, const struct profkit_pool *pool, uint32_t source) {
    const uintptr_t identity[] = {(uintptr_t)pool, source};
    struct pk_key key = pk_key_of(PKP_ORIGIN, identity, sizeof identity);
    uint32_t id = pk_stream_recall(&thread->stream, &key);
    if (!id) {
        id = pk_stream_define(&thread->stream, &key);
        const char *name = pk_source_name(source);
        unsigned char *at =
            pk_stream_begin(&thread->stream, PKP_ORIGIN, pk_text_bytes(pool->name) + pk_text_bytes(name));
        if (at)
            pk_stream_commit(&thread->stream, pk_put_text(pk_put_text(at, pool->name), name));
    }
    return id;
}

static uint32_t origin_id(struct pk_thread *thread, const struct profkit_pool *pool, uint32_t source) {
    struct pk_known_origin *last = &thread->last_origins[pool->is_unlisted];
    if (PK_UNLIKELY(last->pool != pool || last->source != source))
        *last = (struct pk_known_origin){pool, source, find_origin(thread, pool, source)};
    return last->id;
}

/* A sampled allocation, or the sampled growth of a block that was not. */
struct birth {
    const void *address;
    size_t size;
    uint64_t samples;
    uint32_t flags;
    bool is_growth;
};

static uint64_t address_step(struct pk_stream *stream, uintptr_t address) {
    int64_t step = (int64_t)(address - stream->last_address);
    stream->last_address = address;
    return (uint64_t)step << 1 ^ (uint64_t)(step >> 63);
}

/* Roughly, the bytes that a recorded block stands for. */
static uint64_t weight_of(size_t size) {
    uint64_t interval = pk_peek(&pk_session.heap_interval);
    return size > interval ? size : interval;
}

static bool has_look_before_free(size_t size) {
    enum { TELLING_SAMPLES = 4 }; /* fewer sampled small blocks die in a row by chance */
    uint64_t weight = weight_of(size);
    return pk_look_releasing(weight, size < weight && size < PK_LEAST_FALL_BYTES ? TELLING_SAMPLES * weight : 0);
}

/* Each of these two writes a new block's record, and returns its name. */

static uint64_t write_placed(struct pk_thread *thread, const struct profkit_pool *pool, const struct birth *birth,
                             uint32_t stack_id, uint32_t origin) {
    struct pk_stream *stream = &thread->stream;
    uintptr_t address = (uintptr_t)birth->address;
    enum pk_placing placing = PK_PLACED;
    if (pool->is_unlisted && pk_peek(&pk_session.heap_interval) == 1) {
        pk_addresses_order(address, &stream->now_ns);
        pk_poke(&unlisted_image, pk_session.image);
    } else {
        placing = pk_addresses_put(address, birth->size, &stream->now_ns);
    }
    if (PK_UNLIKELY(placing == PK_NOT_PLACED)) {
        pk_session.file.header->lost_events++;
        return 0;
    }
    if (PK_UNLIKELY(placing == PK_REPLACED))
        pk_session.file.header->unreported_frees++;
    pk_stream_write(stream, PKP_BLOCK,
                    PK_NUMBERS(stack_id, pk_thread_state(thread), birth->size, origin, address_step(stream, address)));
    stream->blocks++;
    pk_look_taking(weight_of(birth->size));
    return address;
}

static PK_OUT_OF_LINE uint64_t write_numbered(struct pk_thread *thread, struct profkit_pool *pool,
                                              const struct birth *birth, uint32_t stack_id, uint32_t origin,
                                              struct news *news) {
    struct pk_stream *stream = &thread->stream;
    struct pk_live_block block = {.address = (uintptr_t)birth->address,
                                  .id = (uint64_t)stream->id << PKP_SERIAL_BITS | ++stream->blocks,
                                  .time_ns = stream->now_ns,
                                  .tracked = pk_tracked_ref(news->born),
                                  .young = (birth->flags & PROFKIT_YOUNG) != 0,
                                  .source = birth->flags & PROFKIT_SOURCE_MASK};
    uint64_t flags = (block.young ? PKP_ALLOC_YOUNG : 0) | (birth->is_growth ? PKP_ALLOC_GROWTH : 0);
    pk_stream_write(stream, PKP_ALLOC,
                    PK_NUMBERS(stack_id, pk_thread_state(thread), birth->size, birth->samples, origin, flags));
    put(thread, pool, &block, news);
    return block.id;
}

static uint64_t bytes_left(void) {
    return profkit_thread_.bytes_left + pk_sole_thread.bytes_left;
}

static void record_birth(struct pk_thread *thread, struct profkit_pool *pool, const struct birth *birth,
                         const struct pk_site *site, struct news *news) {
    bool trackable = !pool->by_address && !birth->is_growth;
    bool brings_ticks = PK_UNLIKELY(pk_peek(&thread->has_pending)) && !pk_ticks_wait_for_safepoint(thread);
    struct pk_stack stack = trackable || brings_ticks ? pk_thread_stack(thread, site, 0) : (struct pk_stack){0};
    uint32_t stack_id =
        stack.bytes ? pk_stack_id(thread->space, &thread->stream, &stack) : pk_thread_stack_id(thread, site);
    uint32_t origin = origin_id(thread, pool, birth->flags & PROFKIT_SOURCE_MASK);
    if (trackable)
        news->born = pk_tracked_new(&stack, birth->size, birth->samples, birth->flags);
    thread->last_block = pool->by_address ? write_placed(thread, pool, birth, stack_id, origin)
                                          : write_numbered(thread, pool, birth, stack_id, origin, news);
    thread->last_bytes_left = bytes_left();
    profkit_thread_.freed = 0;
    if (PK_UNLIKELY(pk_sole_thread.freed))
        pk_sole_thread.freed = 0;
    if (brings_ticks)
        pk_ticks_write_pending(thread, &stack);
}

PK_IN_ONE_PIECE void pk_heap_alloc(struct profkit_pool *pool, const void *address, size_t size, uint64_t samples,
                                   uint32_t flags, const struct pk_site *site) {
    /* Dropping the samples that fall in nested calls leaves the rest unbiased, as every byte has the same chance. */
    struct pk_thread *thread = address && !pk_self.nested ? pk_thread_enter() : NULL;
    struct news news = {0};
    if (thread && pk_thread_begin_sample(thread))
        record_birth(thread, pool, &(struct birth){address, size, samples, flags, false}, site, &news);
    leave_and_tell(thread, &news);
}

/* Any heap call since the block's own has moved the countdown or set `freed`. */
static bool is_temporary(const struct pk_thread *thread, uint64_t name) {
    return name == thread->last_block && bytes_left() == thread->last_bytes_left && !profkit_thread_.freed &&
           !pk_sole_thread.freed;
}

/* Only where every allocation was seen is an unknown block the caller's mistake. */
static void count_unknown_free(void) {
    struct pkp_header *header = pk_session.file.header;
    if (pk_session.heap_interval == 1 && !pk_session.forked && !header->control && !pk_self.nested)
        header->unknown_frees++;
}

static inline struct pk_heap_claim release(const void *address, size_t successor, bool may_be_unlisted) {
    struct pk_heap_claim claim = {0};
    struct pk_thread *thread = address ? pk_thread_enter() : NULL;
    if (!thread)
        return claim;
    struct pk_stream *stream = &thread->stream;
    /* Under sampling most calls are for a neighbour of a sampled block, and need no time. */
    bool is_held = pk_peek(&pk_session.heap_interval) == 1 || pk_addresses_has((uintptr_t)address);
    bool is_open = is_held && pk_thread_stamp(thread);
    claim.size = may_be_unlisted && pk_peek(&unlisted_image) == pk_session.image ? USUAL_UNLISTED_BYTES : 0;
    if (is_held && pk_addresses_take((uintptr_t)address, claim.size != 0, &claim.size, &stream->now_ns) && is_open) {
        /* The free is dated after a look that it has asked for. */
        if (successor < claim.size && has_look_before_free(claim.size) && pk_thread_stamp(thread))
            pk_addresses_order((uintptr_t)address, &stream->now_ns);
        claim.address = (uintptr_t)address;
        claim.time_ns = stream->now_ns;
        pk_stream_write(stream, PKP_BLOCK_FREE,
                        PK_NUMBERS(address_step(stream, claim.address) << 1 | is_temporary(thread, claim.address)));
    }
    profkit_thread_.freed = 1;
    pk_thread_leave(thread);
    return claim;
}

PK_IN_ONE_PIECE struct pk_heap_claim pk_heap_release(const void *address, size_t successor) {
    return release(address, successor, false);
}

PK_IN_ONE_PIECE struct pk_heap_claim pk_heap_release_unlisted(const void *address, size_t successor) {
    return release(address, successor, true);
}

void pk_heap_reclaim(const struct pk_heap_claim *claim) {
    struct pk_thread *thread = claim->address ? pk_thread_enter() : NULL;
    if (thread && pk_thread_stamp(thread) &&
        pk_addresses_put(claim->address, claim->size, &thread->stream.now_ns) != PK_NOT_PLACED)
        pk_stream_write(&thread->stream, PKP_BLOCK_KEPT, PK_NUMBERS(claim->address, claim->time_ns));
    pk_thread_leave(thread);
}

void pk_heap_widen(const void *address, size_t size) {
    struct pk_thread *thread = pk_thread_enter();
    if (thread && !pk_addresses_widen((uintptr_t)address, size))
        pk_session.file.header->lost_events++;
    pk_thread_leave(thread);
}

void pk_heap_free(struct profkit_pool *pool, const void *address) {
    if (pool->by_address) {
        pk_heap_release(address, 0);
        return;
    }
    struct pk_thread *thread = address ? pk_thread_enter() : NULL;
    if (!thread)
        return;
    struct news news = {0};
    struct pk_live_block block;
    if (pk_live_take(pool, (uintptr_t)address, &block))
        write_free(thread, &block, is_temporary(thread, block.id), &news);
    else
        count_unknown_free();
    profkit_thread_.freed = 1;
    leave_and_tell(thread, &news);
}

void pk_heap_grow(struct profkit_pool *pool, const void *from, const void *to, size_t added, uint64_t samples,
                  uint32_t flags, const struct pk_site *site) {
    struct pk_thread *thread = to ? pk_thread_enter() : NULL;
    if (!thread)
        return;
    struct news news = {0};
    struct pk_live_block block;
    bool known = from && pk_live_take(pool, (uintptr_t)from, &block);
    bool sampled = samples && !pk_self.nested && pk_thread_begin_sample(thread);
    if (known && sampled) {
        uint32_t stack_id = pk_thread_stack_id(thread, site);
        uint32_t origin = origin_id(thread, pool, block.source);
        write_about(&thread->stream, PKP_GROW, &block,
                    PK_NUMBERS(stack_id, pk_thread_state(thread), added, samples, origin, PKP_ALLOC_GROWTH));
        thread->last_block = 0;
    } else if (sampled) {
        record_birth(thread, pool, &(struct birth){to, added, samples, flags, from != NULL}, site, &news);
    }
    if (known) {
        block.address = (uintptr_t)to;
        put(thread, pool, &block, &news);
    }
    leave_and_tell(thread, &news);
}

/* Puts a block that has left the table back at `to`, or frees it if that is NULL. */
static void place(struct pk_thread *thread, struct profkit_pool *pool, struct pk_live_block *block, const void *to,
                  bool promote, struct news *news) {
    if (!to) {
        write_free(thread, block, false, news);
        return;
    }
    if (promote && block->young) {
        if (pk_thread_stamp(thread))
            write_about(&thread->stream, PKP_PROMOTE, block, NULL, 0);
        block->young = false;
        news->promoted = pk_tracked_ref(block->tracked);
    }
    block->address = (uintptr_t)to;
    put(thread, pool, block, news);
}

void pk_heap_move(struct profkit_pool *pool, const void *from, const void *to, bool promote) {
    struct pk_thread *thread = from ? pk_thread_enter() : NULL;
    struct news news = {0};
    struct pk_live_block block;
    if (thread && pk_live_take(pool, (uintptr_t)from, &block)) {
        block.moved = true;
        place(thread, pool, &block, to, promote, &news);
    }
    leave_and_tell(thread, &news);
}

/* Decides the fate of each block, outside the sampler so that it may call hooks. */
typedef const void *fate_function(const struct pk_live_block *block, bool *promote, void *context);

static void decide_fates(struct profkit_pool *pool, bool only_young, fate_function *fate, void *context) {
    struct pk_thread *thread = pk_thread_enter();
    if (!thread)
        return;
    struct pk_live_batch batch;
    uint32_t session = pk_session.serial;
    pk_live_take_all(pool, only_young, &batch);
    pk_thread_leave(thread);
    for (struct pk_live_block block; pk_live_batch_next(&batch, &block);) {
        bool promote = false;
        const void *to = fate(&block, &promote, context);
        struct news news = {0};
        block.moved = false;
        thread = pk_thread_enter();
        if (thread && pk_session.serial == session)
            place(thread, pool, &block, to, promote, &news);
        else
            pk_tracked_unref(block.tracked);
        leave_and_tell(thread, &news);
    }
}

static const void *dies(const struct pk_live_block *block, bool *promote, void *context) {
    (void)block, (void)promote, (void)context;
    return NULL;
}

void pk_heap_discard(struct profkit_pool *pool) {
    decide_fates(pool, false, dies, NULL);
}

static const void *lives_if_moved(const struct pk_live_block *block, bool *promote, void *context) {
    (void)promote, (void)context;
    return block->moved ? (const void *)block->address : NULL;
}

void pk_heap_sweep_young(struct profkit_pool *pool) {
    decide_fates(pool, true, lives_if_moved, NULL);
}

struct visit {
    profkit_visitor *visitor;
    void *context;
};

static const void *ask_visitor(const struct pk_live_block *block, bool *promote, void *context) {
    const struct visit *visit = context;
    uint32_t flags = block->young ? PROFKIT_YOUNG : 0;
    const void *to = visit->visitor(visit->context, (const void *)block->address, &flags);
    *promote = !(flags & PROFKIT_YOUNG);
    return to;
}

void pk_heap_visit(struct profkit_pool *pool, bool only_young, profkit_visitor *visitor, void *context) {
    decide_fates(pool, only_young, ask_visitor, &(struct visit){visitor, context});
}
