/* The measure `pinned`. An allocator cannot give back free memory that lies between live blocks, so each gap is charged
 * to the block above it. Under sampling, a gap also holds the blocks that this one stands for. */
#include "ingest/pkp/memory.h"

enum { LEAST_BYTES = 4 << 20, HEADER_BYTES = 24 };

struct survivor {
    uint64_t address, size;
    double bytes; /* which it stands for, with the allocator's headers and rounding */
    pk_stack_id stack;
    pk_labels_id labels;
};

typedef PK_VEC(struct survivor) survivors;

static bool add_survivor(void *context, uint64_t address, const struct pk_block *block, struct pk_error *err) {
    double objects = block->estimate.observations && block->size ? block->estimate.bytes / (double)block->size : 1;
    double size = (double)block->size, taken = size + HEADER_BYTES + size / 8;
    struct survivor survivor = {address, block->size & PKP_ADDRESS_MASK, objects * taken - size, block->stack,
                                block->labels};
    return pk_vec_push((survivors *)context, survivor, err);
}

static int compare_survivors(const void *a, const void *b) {
    return PK_ORDER(((const struct survivor *)a)->address, ((const struct survivor *)b)->address);
}

static bool charge_gaps(const struct pkp_memory *memory, const struct pkp_space *space, const survivors *list,
                        struct pk_level_cells *pins, struct pk_error *err) {
    uint64_t reached = 0;
    for (size_t i = 0; i < list->count; i++) {
        const struct survivor *survivor = &list->items[i];
        uint64_t gap = 0, end;
        uint32_t index;
        for (; reached < survivor->address; reached = end) {
            bool counts = pkp_is_allocators(memory, space, reached, &end);
            end = end < survivor->address ? end : survivor->address;
            gap += counts ? pkp_resident_in(space, reached, end) : 0;
        }
        reached = survivor->address + survivor->size;
        if (!pkp_is_allocators(memory, space, survivor->address, &end))
            continue;
        if (!pk_level_cells_find(pins, survivor->stack, survivor->labels, &index, err))
            return false;
        pins->list.items[index].weight += pk_weight_of_real((double)gap - survivor->bytes);
    }
    return true;
}

/* Keeps the look at which most was pinned. Sorting is dear, so it tries only when much more is free than before. */
bool pkp_pins_consider(struct pkp_import *pkp, uint32_t image, int64_t time_ns, int64_t free_bytes, int64_t used_bytes,
                       struct pk_error *err) {
    struct pkp_memory *memory = pkp->memory;
    if (free_bytes < LEAST_BYTES || free_bytes < used_bytes / 2 || free_bytes < memory->tried_free_bytes / 8 * 9)
        return true;
    memory->tried_free_bytes = free_bytes;
    survivors list = {0};
    struct pk_level_cells pins = {0};
    pk_weight total = 0;
    bool ok = pkp_blocks_visit(pkp, image, add_survivor, &list, err);
    pk_vec_sort(&list, compare_survivors);
    ok = ok && charge_gaps(memory, &memory->spaces[image], &list, &pins, err);
    for (size_t i = 0; i < pins.list.count; i++)
        total += pins.list.items[i].weight;
    if (ok && pk_weight_round(total) > memory->pinned_bytes) {
        struct pk_level_cells old = memory->pins;
        memory->pins = pins;
        memory->pinned_bytes = pk_weight_round(total);
        memory->pinned_time = time_ns;
        pins = old;
    }
    pk_level_cells_fini(&pins);
    pk_vec_free(&list);
    return ok;
}

bool pkp_pins_finish(struct pkp_import *pkp, struct pk_error *err) {
    static const struct pk_note_kind when = {"memory.pinned-at", PK_NOTE_HINT, .concerns = "pinned",
                                             .wording = "Free memory was pinned most at {ns}."};
    const struct pkp_memory *memory = pkp->memory;
    uint32_t measure, sample;
    if (memory->pinned_bytes < LEAST_BYTES)
        return true;
    bool ok = pk_run_measure(pkp->run, "pinned", PK_UNIT_BYTES,
                             pkp->reader.header.heap_interval > 1 ? PK_UNKNOWN : PK_EXACT, &measure, err) &&
              pk_run_add_note(pkp->run, &when, PK_NOTE_VALUES(PK_INT(memory->pinned_time)), err);
    /* The sites that are packed tightly come out a little below nothing, which the others make up for. */
    double positive = 0;
    for (size_t i = 0; i < memory->pins.list.count; i++)
        positive += memory->pins.list.items[i].weight > 0 ? pk_weight_real(memory->pins.list.items[i].weight) : 0;
    for (size_t i = 0; ok && i < memory->pins.list.count; i++) {
        const struct pk_level_cell *pin = &memory->pins.list.items[i];
        int64_t bytes =
            pin->weight > 0 ? (int64_t)(pk_weight_real(pin->weight) / positive * (double)memory->pinned_bytes) : 0;
        ok = !bytes || (pk_run_sample(pkp->run, pin->stack, pin->labels, &sample, err) &&
                        pk_run_add(pkp->run, sample, measure, pk_weight_of(bytes), PK_NO_NOISE, err));
    }
    return ok;
}
