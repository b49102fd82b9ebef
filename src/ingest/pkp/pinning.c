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

/* A program that tears a structure down passes through fragments, so only those count that last this long. */
static int64_t trial_ns(int64_t time_ns) {
    const int64_t longest_ns = 5000000000;
    return time_ns / 12 < longest_ns ? time_ns / 12 : longest_ns;
}

static void drop(struct pkp_pins *pins) {
    pk_level_cells_fini(&pins->cells);
    *pins = (struct pkp_pins){0};
}

void pkp_pins_confirm(struct pkp_memory *memory, struct pkp_space *space, int64_t time_ns) {
    if (space->pins.bytes <= memory->pins.bytes || time_ns - space->pins.time_ns < trial_ns(time_ns))
        return;
    drop(&memory->pins);
    memory->pins = space->pins;
    space->pins = (struct pkp_pins){.free_bytes = space->pins.free_bytes};
}

/* Sorting is dear, so it tries only when much more is free than before, and rests after a trial that failed. */
bool pkp_pins_consider(struct pkp_import *pkp, uint32_t image, int64_t time_ns, int64_t free_bytes, int64_t used_bytes,
                       struct pk_error *err) {
    struct pkp_memory *memory = pkp->memory;
    struct pkp_space *space = &memory->spaces[image];
    struct pkp_pins *pins = &space->pins;
    if (free_bytes < pins->free_bytes / 4 * 3) {
        drop(pins);
        space->next_pins_ns = time_ns + trial_ns(time_ns) / 2;
    }
    if (free_bytes < LEAST_BYTES || free_bytes < used_bytes / 4 || free_bytes < pins->free_bytes / 8 * 9 ||
        free_bytes < memory->pins.bytes / 8 * 9 || time_ns < space->next_pins_ns)
        return true;
    drop(pins);
    *pins = (struct pkp_pins){.free_bytes = free_bytes, .time_ns = time_ns};
    survivors list = {0};
    pk_weight total = 0;
    bool ok = pkp_blocks_visit(pkp, image, add_survivor, &list, err);
    pk_vec_sort(&list, compare_survivors);
    ok = ok && charge_gaps(memory, space, &list, &pins->cells, err);
    for (size_t i = 0; i < pins->cells.list.count; i++)
        total += pins->cells.list.items[i].weight;
    pins->bytes = pk_weight_round(total);
    pk_vec_free(&list);
    return ok;
}

bool pkp_pins_finish(struct pkp_import *pkp, struct pk_error *err) {
    const struct pkp_memory *memory = pkp->memory;
    uint32_t measure, sample;
    if (memory->pins.bytes < LEAST_BYTES)
        return true;
    bool ok = pk_run_measure(pkp->run, "pinned", PK_UNIT_BYTES,
                             pkp->reader.header.heap_interval > 1 ? PK_UNKNOWN : PK_EXACT, &measure, err) &&
              pk_run_set_property(pkp->run, "pinned.time", memory->pins.time_ns, err);
    /* The sites that are packed tightly come out a little below nothing, which the others make up for. */
    double positive = 0;
    for (size_t i = 0; i < memory->pins.cells.list.count; i++)
        positive +=
            memory->pins.cells.list.items[i].weight > 0 ? pk_weight_real(memory->pins.cells.list.items[i].weight) : 0;
    for (size_t i = 0; ok && i < memory->pins.cells.list.count; i++) {
        const struct pk_level_cell *pin = &memory->pins.cells.list.items[i];
        int64_t bytes =
            pin->weight > 0 ? (int64_t)(pk_weight_real(pin->weight) / positive * (double)memory->pins.bytes) : 0;
        ok = !bytes || (pk_run_sample(pkp->run, pin->stack, pin->labels, &sample, err) &&
                        pk_run_add(pkp->run, sample, measure, pk_weight_of(bytes), PK_NO_NOISE, err));
    }
    return ok;
}
