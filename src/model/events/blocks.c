/* The first pass over heap events: see sink.h. */
#include "model/events/sink.h"

/* Sizes are kept exactly until there are this many shapes. From then on, a site with many sizes gets rounded ones, so
 * that a program that never asks for the same size twice does not need memory for each event. */
enum { MOST_EXACT_SHAPES = 1 << 16, MOST_EXACT_SIZES_PER_SITE = 64 };

#define PK_ALWAYS_INLINE inline __attribute__((always_inline))

struct pk_estimate pk_estimate_of(uint64_t size, double interval) {
    if (!(interval > 1))
        return (struct pk_estimate){0};
    double probability = pk_sampling_probability((double)size, interval);
    return (struct pk_estimate){(double)size / probability, 1 / probability, probability, 1};
}

struct pk_charge pk_shape_charge(const struct pk_shape *shape) {
    const struct pk_estimate *estimate = &shape->estimate;
    if (!estimate->observations)
        return (struct pk_charge){.bytes = pk_weight_of_unsigned(shape->size),
                                  .objects = shape->is_growth ? 0 : PK_WEIGHT_ONE};
    struct pk_charge charge = {.bytes = pk_weight_of_real(estimate->bytes),
                               .objects = shape->is_growth ? 0 : pk_weight_of_real(estimate->objects),
                               .observations = (int64_t)estimate->observations};
    charge.bytes_variance = pk_noise_of_blocks(estimate->observations, estimate->probability, charge.bytes).variance;
    charge.objects_variance =
        pk_noise_of_blocks(estimate->observations, estimate->probability, charge.objects).variance;
    return charge;
}

bool pk_blocks_init(struct pk_blocks *blocks, struct pk_error *err) {
    return pk_vec_extend(&blocks->shapes, 1, err) && pk_vec_extend(&blocks->pieces, 1, err) &&
           pk_vec_extend(&blocks->lists, 1, err);
}

void pk_blocks_forget_live(struct pk_blocks *blocks) {
    pk_index_fini(&blocks->shape_index);
    pk_map_fini(&blocks->sizes_by_site);
    pk_vec_free(&blocks->pieces);
    pk_vec_free(&blocks->memberships);
    pk_vec_free(&blocks->charges);
    pk_map_fini(&blocks->pieces_by_id);
    pk_vec_free(&blocks->lists);
    pk_map_fini(&blocks->lists_by_process);
    pk_vec_free(&blocks->held);
}

void pk_blocks_fini(struct pk_blocks *blocks) {
    pk_blocks_forget_live(blocks);
    pk_spool_fini(&blocks->spool);
    pk_vec_free(&blocks->shapes);
}

/* Shapes. */

static inline uint32_t hash_shape(const struct pk_shape *shape) {
    uint64_t hash = pk_pair(shape->stack, shape->labels) * UINT64_C(0xd6e8feb86659fd93) + shape->size;
    return pk_hash_number(shape->estimate.observations ? hash + pk_hash_bytes(&shape->estimate, sizeof shape->estimate)
                                                       : hash);
}

/* Field by field, since the shape has just been written that way and a wider read would wait for it. */
static inline bool is_same_shape(const struct pk_shape *a, const struct pk_shape *b) {
    return a->stack == b->stack && a->labels == b->labels && a->size == b->size && a->is_growth == b->is_growth &&
           a->has_own_charges == b->has_own_charges && a->estimate.observations == b->estimate.observations &&
           a->estimate.bytes == b->estimate.bytes && a->estimate.objects == b->estimate.objects &&
           a->estimate.probability == b->estimate.probability;
}

static PK_ALWAYS_INLINE uint32_t find_shape(const struct pk_blocks *blocks, const struct pk_shape *shape) {
    struct pk_probe probe = pk_index_probe(&blocks->shape_index, hash_shape(shape));
    uint32_t id;
    while ((id = pk_index_next(&blocks->shape_index, &probe)))
        if (is_same_shape(&blocks->shapes.items[id], shape))
            break;
    return id;
}

static bool intern_shape(struct pk_blocks *blocks, const struct pk_shape *shape, uint32_t *id, struct pk_error *err) {
    if ((*id = find_shape(blocks, shape)))
        return true;
    if (blocks->shapes.count == PK_MAX_SHAPES)
        return pk_fail(err, PK_E_LIMIT, "more than %d distinct kinds of block, which is the limit", PK_MAX_SHAPES);
    *id = (uint32_t)blocks->shapes.count;
    return pk_vec_push(&blocks->shapes, *shape, err) && pk_index_add(&blocks->shape_index, hash_shape(shape), *id, err);
}

/* The middle of its eighth of the span between two powers of two. Those themselves stay, so no size changes bucket. */
static uint64_t round_size(uint64_t size) {
    if (size < 32 || !(size & (size - 1)))
        return size;
    int dropped = 60 - __builtin_clzll(size);
    return size >> dropped << dropped | (uint64_t)1 << (dropped - 1);
}

static bool check_block(const struct pk_block *block, struct pk_error *err) {
    const struct pk_estimate *estimate = &block->estimate;
    if (block->size > INT64_MAX || !(estimate->bytes >= 0 && estimate->bytes < 0x1p63) ||
        !(estimate->objects >= 0 && estimate->objects < 0x1p63) || estimate->observations > UINT32_MAX)
        return pk_fail(err, PK_E_LIMIT, "the size of a block would overflow 64 bits");
    return true;
}

/* Sets `*word` to the shape and, if the shape does not give the block's charge, PK_OWN_CHARGE. */
static bool shape_word(struct pk_events *events, const struct pk_shape *exact, uint32_t *word, struct pk_error *err) {
    struct pk_blocks *blocks = &events->blocks;
    uint32_t id = find_shape(blocks, exact);
    if (id) {
        *word = id << PK_SHAPE_SHIFT;
        return true;
    }
    events->options.heap = true;
    if (exact->estimate.observations && events->options.accuracy == PK_EXACT)
        events->options.accuracy = PK_SAMPLED;
    uint64_t site = pk_pair(exact->stack, exact->labels);
    uint32_t sizes = pk_map_get(&blocks->sizes_by_site, site);
    struct pk_shape shape = *exact;
    if (blocks->shapes.count >= MOST_EXACT_SHAPES && sizes >= MOST_EXACT_SIZES_PER_SITE) {
        shape.size = round_size(exact->size);
        shape.estimate = (struct pk_estimate){0};
        shape.has_own_charges = blocks->rounded_sizes = true;
    } else if (!pk_map_set(&blocks->sizes_by_site, site, sizes + 1, err)) {
        return false;
    }
    if (!intern_shape(blocks, &shape, &id, err))
        return false;
    *word = id << PK_SHAPE_SHIFT | (shape.has_own_charges ? PK_OWN_CHARGE : 0);
    return true;
}

/* Words. */

static bool spool_time(struct pk_blocks *blocks, int64_t time, struct pk_error *err) {
    time = pk_time_clamp(time);
    int64_t step = time - blocks->now;
    if (!step)
        return true;
    blocks->now = time;
    uint32_t word = PK_WORD_IS_TIME << PK_LIFETIME_SHIFT;
    if (step < PK_MAX_SHAPES)
        return pk_spool_put(&blocks->spool, word | (uint32_t)step << PK_SHAPE_SHIFT, err);
    return pk_spool_put(&blocks->spool, word, err) && pk_spool_put_value(&blocks->spool, &time, sizeof time, err);
}

static inline bool advance(struct pk_blocks *blocks, int64_t time, struct pk_error *err) {
    return time <= blocks->now || spool_time(blocks, time, err);
}

static inline bool spool_event(struct pk_blocks *blocks, uint32_t word, uint32_t piece, struct pk_error *err) {
    return pk_spool_put(&blocks->spool, word, err) &&
           (!(word & PK_OWN_CHARGE) ||
            pk_spool_put_value(&blocks->spool, &blocks->charges.items[piece], sizeof(struct pk_charge), err));
}

/* Without branches, since one block's lifetime says nothing of the next one's. */
static inline uint32_t lifetime_of(int64_t age, int64_t resolution) {
    static const int64_t least[PK_LIFETIME_LONGEST + 1] = {
        0,          1000,        10000,        100000,        1000000,        10000000,        100000000,
        1000000000, 10000000000, 100000000000, 1000000000000, 10000000000000, 100000000000000,
    };
    /* 1233 / 4096 is log10(2), so the guess is right or one too high. */
    int guess = ((64 - __builtin_clzll((uint64_t)age | 512)) * 1233 >> 12) - 2;
    uint32_t lifetime = guess < PK_LIFETIME_LONGEST ? (uint32_t)guess : PK_LIFETIME_LONGEST;
    lifetime -= age < least[lifetime];
    return lifetime + (PK_LIFETIME_UNRESOLVED - lifetime) * (age < resolution);
}

/* Pieces. */

/* Spools the event in `word`, which has no lifetime yet, and puts a piece for it in front of `*list`. */
static PK_ALWAYS_INLINE bool begin_piece(struct pk_blocks *blocks, uint32_t word, const struct pk_charge *charge,
                                         int64_t born, uint32_t *list, struct pk_error *err) {
    uint32_t id = blocks->unused_piece;
    if (id) {
        blocks->unused_piece = blocks->pieces.items[id].next;
    } else {
        if (blocks->pieces.count == UINT32_MAX)
            return pk_fail(err, PK_E_LIMIT, "more than %u live blocks, which is the limit", UINT32_MAX);
        id = (uint32_t)blocks->pieces.count;
        if (!pk_vec_push(&blocks->pieces, (struct pk_piece){0}, err))
            return false;
    }
    if (word & PK_OWN_CHARGE) {
        if (!pk_vec_extend(&blocks->charges, (size_t)id + 1, err))
            return false;
        blocks->charges.items[id] = *charge;
    }
    blocks->pieces.items[id] = (struct pk_piece){pk_spool_position(&blocks->spool), born, word, *list};
    *list = id;
    return spool_event(blocks, word | PK_LIFETIME_NEVER << PK_LIFETIME_SHIFT, id, err);
}

/* Ends the first piece of `*list` with `op`. */
static PK_ALWAYS_INLINE bool end_piece(struct pk_events *events, uint32_t *list, enum pk_heap_op op,
                                       struct pk_error *err) {
    struct pk_blocks *blocks = &events->blocks;
    uint32_t id = *list;
    struct pk_piece *piece = &blocks->pieces.items[id];
    *list = piece->next;
    piece->next = blocks->unused_piece;
    blocks->unused_piece = id;
    uint32_t lifetime =
        op == PK_OP_EXIT ? PK_LIFETIME_NEVER : lifetime_of(blocks->now - piece->born, pk_coarse_resolution(events));
    uint32_t word = piece->word | lifetime << PK_LIFETIME_SHIFT;
    if (op != PK_OP_EXIT && !pk_spool_patch(&blocks->spool, piece->position, word, err))
        return false;
    return (word & PK_OP_MASK) == PK_OP_PROMOTE || spool_event(blocks, word | op, id, err);
}

static bool add_piece(struct pk_events *events, const struct pk_block *block, bool is_growth, uint32_t *list,
                      struct pk_error *err) {
    struct pk_shape shape = {block->stack, block->labels, block->size, block->estimate, is_growth, false};
    uint32_t word;
    if (!check_block(block, err) || !shape_word(events, &shape, &word, err))
        return false;
    struct pk_charge charge = word & PK_OWN_CHARGE ? pk_shape_charge(&shape) : (struct pk_charge){0};
    return begin_piece(&events->blocks, word, &charge, events->blocks.now, list, err);
}

/* Blocks with ids. */

static bool find_list(struct pk_blocks *blocks, uint32_t process, uint32_t *list, struct pk_error *err) {
    if ((*list = pk_map_get(&blocks->lists_by_process, process)))
        return true;
    *list = (uint32_t)blocks->lists.count;
    return pk_vec_push(&blocks->lists, 0, err) && pk_map_set(&blocks->lists_by_process, process, *list, err);
}

static uint64_t size_of(const struct pk_blocks *blocks, uint32_t piece) {
    return blocks->shapes.items[blocks->pieces.items[piece].word >> PK_SHAPE_SHIFT].size;
}

static bool begin_block(struct pk_events *events, uint64_t id, const struct pk_block *block, bool is_growth,
                        struct pk_error *err) {
    struct pk_blocks *blocks = &events->blocks;
    uint32_t piece = 0, list;
    if (!add_piece(events, block, is_growth, &piece, err) || !find_list(blocks, block->process, &list, err) ||
        !pk_vec_extend(&blocks->memberships, (size_t)piece + 1, err))
        return false;
    uint32_t *first = &blocks->lists.items[list];
    blocks->memberships.items[piece] = (struct pk_membership){.id = id, .list = list, .next = *first};
    blocks->memberships.items[*first].previous = piece;
    *first = piece;
    blocks->live_size += size_of(blocks, piece);
    return pk_map_set(&blocks->pieces_by_id, id, piece, err);
}

/* The caller has removed the block's id. */
static bool end_block(struct pk_events *events, uint32_t piece, enum pk_heap_op op, struct pk_error *err) {
    struct pk_membership *memberships = events->blocks.memberships.items, gone = memberships[piece];
    events->blocks.live_size -= size_of(&events->blocks, piece);
    memberships[gone.next].previous = gone.previous;
    if (gone.previous)
        memberships[gone.previous].next = gone.next;
    else
        events->blocks.lists.items[gone.list] = gone.next;
    while (piece)
        if (!end_piece(events, &piece, op, err))
            return false;
    return true;
}

bool pk_events_alloc(struct pk_events *events, int64_t time_ns, uint64_t id, const struct pk_block *block,
                     struct pk_error *err) {
    return pk_events_free(events, time_ns, id, false, err) && advance(&events->blocks, time_ns, err) &&
           begin_block(events, id, block, false, err);
}

bool pk_events_grow(struct pk_events *events, int64_t time_ns, uint64_t id, const struct pk_block *added,
                    struct pk_error *err) {
    struct pk_blocks *blocks = &events->blocks;
    uint32_t first = pk_map_get(&blocks->pieces_by_id, id);
    if (!advance(blocks, time_ns, err))
        return false;
    if (!first)
        return begin_block(events, id, added, true, err);
    uint32_t others = blocks->pieces.items[first].next;
    bool ok = add_piece(events, added, true, &others, err);
    blocks->pieces.items[first].next = others;
    return ok;
}

bool pk_events_promote(struct pk_events *events, int64_t time_ns, uint64_t id, struct pk_error *err) {
    struct pk_blocks *blocks = &events->blocks;
    uint32_t first = pk_map_get(&blocks->pieces_by_id, id);
    events->options.promotions = true;
    if (!first || blocks->memberships.items[first].promoted)
        return true;
    blocks->memberships.items[first].promoted = true;
    uint32_t others = blocks->pieces.items[first].next;
    bool ok = advance(blocks, time_ns, err);
    for (uint32_t next = first; ok && next; next = blocks->pieces.items[next].next) {
        struct pk_piece piece = blocks->pieces.items[next];
        struct pk_charge charge = piece.word & PK_OWN_CHARGE ? blocks->charges.items[next] : (struct pk_charge){0};
        ok = begin_piece(blocks, piece.word | PK_OP_PROMOTE, &charge, piece.born, &others, err);
    }
    blocks->pieces.items[first].next = others;
    return ok;
}

bool pk_events_free(struct pk_events *events, int64_t time_ns, uint64_t id, bool temporary, struct pk_error *err) {
    uint32_t piece = pk_map_remove(&events->blocks.pieces_by_id, id);
    return !piece || (advance(&events->blocks, time_ns, err) &&
                      end_block(events, piece, temporary ? PK_OP_FREE_TEMPORARY : PK_OP_FREE, err));
}

bool pk_blocks_end_process(struct pk_events *events, int64_t time, uint32_t process, enum pk_heap_op op,
                           struct pk_error *err) {
    struct pk_blocks *blocks = &events->blocks;
    for (uint32_t piece, list = pk_map_get(&blocks->lists_by_process, process); (piece = blocks->lists.items[list]);) {
        pk_map_remove(&blocks->pieces_by_id, blocks->memberships.items[piece].id);
        if (!advance(blocks, time, err) || !end_block(events, piece, op, err))
            return false;
    }
    return true;
}

static struct pk_block block_of(const struct pk_blocks *blocks, uint32_t piece) {
    uint32_t word = blocks->pieces.items[piece].word;
    const struct pk_shape *shape = &blocks->shapes.items[word >> PK_SHAPE_SHIFT];
    struct pk_block block = {shape->stack, shape->labels, shape->size, .estimate = shape->estimate};
    const struct pk_charge *charge = word & PK_OWN_CHARGE ? &blocks->charges.items[piece] : NULL;
    if (charge && charge->objects) {
        double bytes = pk_weight_real(charge->bytes), objects = pk_weight_real(charge->objects);
        block.size = (uint64_t)(bytes / objects + 0.5);
        block.estimate = (struct pk_estimate){bytes, objects, 1 / objects, (uint64_t)charge->observations};
    }
    return block;
}

uint64_t pk_events_live_size(const struct pk_events *events) {
    return events->blocks.live_size;
}

bool pk_events_find_block(const struct pk_events *events, uint64_t id, struct pk_block *block) {
    uint32_t piece = pk_map_get(&events->blocks.pieces_by_id, id);
    if (piece)
        *block = block_of(&events->blocks, piece);
    return piece;
}

bool pk_events_next_block(const struct pk_events *events, uint32_t process, uint32_t *at, uint64_t *id,
                          struct pk_block *block) {
    const struct pk_blocks *blocks = &events->blocks;
    *at =
        *at ? blocks->memberships.items[*at].next : blocks->lists.items[pk_map_get(&blocks->lists_by_process, process)];
    if (!*at)
        return false;
    *id = blocks->memberships.items[*at].id;
    *block = block_of(blocks, *at);
    return true;
}

/* Bins. */

bool pk_events_bin(struct pk_events *events, const struct pk_block *block, struct pk_bin *out, struct pk_error *err) {
    struct pk_shape shape = {.stack = block->stack, .labels = block->labels, .size = block->size};
    *out = (struct pk_bin){.size = block->size};
    return check_block(block, err) && shape_word(events, &shape, &out->shape, err);
}

bool pk_events_bin_alloc(struct pk_events *events, int64_t time_ns, struct pk_bin *bin, struct pk_error *err) {
    struct pk_charge charge = {.bytes = pk_weight_of_unsigned(bin->size), .objects = PK_WEIGHT_ONE};
    return advance(&events->blocks, time_ns, err) &&
           begin_piece(&events->blocks, bin->shape, &charge, events->blocks.now, &bin->newest, err);
}

bool pk_events_bin_free(struct pk_events *events, int64_t time_ns, struct pk_bin *bin, bool temporary,
                        struct pk_error *err) {
    return !bin->newest || (advance(&events->blocks, time_ns, err) &&
                            end_piece(events, &bin->newest, temporary ? PK_OP_FREE_TEMPORARY : PK_OP_FREE, err));
}

/* Snapshots. */

static bool spool_differences(struct pk_blocks *blocks, const int64_t *held, struct pk_error *err) {
    for (uint32_t id = 1; id < blocks->held.count; id++) {
        struct pk_charge change = {.bytes = pk_weight_of(held[id]) - pk_weight_of(blocks->held.items[id])};
        blocks->held.items[id] = held[id];
        if (change.bytes && (!pk_spool_put(&blocks->spool, id << PK_SHAPE_SHIFT | PK_OWN_CHARGE | PK_OP_ADJUST, err) ||
                             !pk_spool_put_value(&blocks->spool, &change, sizeof change, err)))
            return false;
    }
    return pk_spool_put(&blocks->spool, PK_OP_SNAPSHOT, err);
}

bool pk_events_snapshot(struct pk_events *events, int64_t time_ns, const struct pk_holding *holdings, size_t count,
                        struct pk_error *err) {
    struct pk_blocks *blocks = &events->blocks;
    int64_t *held;
    /* Each gets a time of its own, by which it can be asked for. */
    if (blocks->has_snapshots && time_ns <= blocks->now)
        time_ns = blocks->now + 1;
    events->options.heap = blocks->has_snapshots = true;
    if (!advance(blocks, time_ns, err) || !pk_array_new(held, blocks->shapes.count + count, err))
        return false;
    bool ok = true;
    for (size_t i = 0; ok && i < count; i++) {
        struct pk_shape shape = {.stack = holdings[i].stack, .labels = holdings[i].labels, .has_own_charges = true};
        uint32_t id;
        ok = intern_shape(blocks, &shape, &id, err) &&
             (!__builtin_add_overflow(held[id], holdings[i].bytes, &held[id]) ||
              pk_fail(err, PK_E_LIMIT, "the sum of a snapshot would overflow 64 bits"));
    }
    ok = ok && pk_vec_extend(&blocks->held, blocks->shapes.count, err) && spool_differences(blocks, held, err);
    free(held);
    return ok;
}
