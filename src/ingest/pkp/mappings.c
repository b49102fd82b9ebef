/* The records of what a program maps itself, and the measure `mapped`. */
#include "ingest/pkp/memory.h"

/* The outermost of the stack's last `depth` frames whose function begins with one of `starts`, or 0. */
static pk_stack_id find_frame(const struct pk_run *run, pk_stack_id stack, int depth, const char *const *starts) {
    pk_stack_id found = 0;
    for (; stack && depth-- > 0; stack = pk_run_parent(run, stack))
        for (const char *const *start = starts; *start; start++)
            if (pk_text_starts(pk_text_of(pk_run_text(run, pk_run_leaf(run, stack)->function)), *start))
                found = stack;
    return found;
}

/* Knows an allocator that is linked into the program by its functions, and ends the site where it was called. */
static void find_linked_allocator(const struct pk_run *run, pk_stack_id whole, struct pkp_mapping_site *site) {
    static const char *const mappers[] = {"je_",        "_rjem_",     "mi_os_",    "_mi_os_", "_mi_prim_",
                                          "_mi_arena_", "tcmalloc::", "TCMalloc_", NULL};
    static const char *const entries[] = {"je_", "_rjem_", "mi_", "_mi_", "tcmalloc::", "tc_", NULL};
    site->by_allocator |= site->stack != whole || find_frame(run, whole, 6, mappers);
    pk_stack_id entry = site->by_allocator ? find_frame(run, site->stack, 32, entries) : 0;
    site->stack = entry ? pk_run_parent(run, entry) : site->stack;
}

static bool intern_site(struct pkp_memory *memory, struct pkp_mapping_site site, uint32_t *index,
                        struct pk_error *err) {
    uint64_t key =
        pk_pair(site.stack, site.labels) * UINT64_C(0x9e3779b97f4a7c15) + site.caller * 2 + site.by_allocator;
    uint32_t id = pk_map_get(&memory->site_ids, key);
    *index = id ? id - 1 : (uint32_t)memory->sites.count;
    return id || (pk_vec_push(&memory->sites, site, err) && pk_map_set(&memory->site_ids, key, *index + 1, err));
}

/* The site of a mapping that is part of `mapped`, or NULL. */
static const struct pkp_mapping_site *counted_site(const struct pkp_memory *memory, const struct pk_extent *mapping) {
    const struct pkp_mapping_site *site = &memory->sites.items[mapping->value];
    return site->by_allocator || mapping->time < 0 || !memory->has_mappings ? NULL : site;
}

static bool count(struct pkp_import *pkp, const struct pk_extent *mapping, int64_t time_ns, int64_t bytes,
                  struct pk_error *err) {
    const struct pkp_mapping_site *site = counted_site(pkp->memory, mapping);
    return !site || pk_events_level(pkp->events, time_ns, pkp->memory->mapped_measure,
                                    &(struct pk_level_step){site->stack, site->labels, .bytes = bytes}, err);
}

/* Ends the parts of mappings that lie in `gone` and were made up to its time. */
static bool unmap(struct pkp_import *pkp, struct pkp_space *space, struct pk_extent gone, int64_t time_ns,
                  struct pk_error *err) {
    space->has_news = true;
    for (size_t i;
         gone.start < gone.end && (i = pk_extents_from(&space->mappings, gone.start)) < space->mappings.count;) {
        struct pk_extent mapping = space->mappings.items[i];
        uint64_t start = mapping.start > gone.start ? mapping.start : gone.start;
        uint64_t end = mapping.end < gone.end ? mapping.end : gone.end;
        if (start < end && mapping.time <= gone.time &&
            !(count(pkp, &mapping, time_ns, -(int64_t)(end - start), err) &&
              pk_extents_clear(&space->mappings, start, end, err)))
            return false;
        gone.start = mapping.end;
    }
    return true;
}

static struct pk_extent read_range(struct pk_cursor *fields) {
    uint64_t start = pk_cursor_varint(fields) & PKP_ADDRESS_MASK;
    return (struct pk_extent){start, .end = start + (pk_cursor_varint(fields) & PKP_ADDRESS_MASK)};
}

bool pkp_replay_map(struct pkp_import *pkp, struct pkp_stream *stream, struct pk_error *err) {
    struct pk_cursor *fields = &stream->position.fields;
    struct pkp_space *space = &pkp->memory->spaces[stream->image];
    uint64_t stack_id = pk_cursor_varint(fields);
    struct pk_extent mapping = read_range(fields);
    struct pkp_mapping_site site = {.caller = pk_cursor_varint(fields)};
    pk_stack_id whole;
    mapping.time = stream->position.time_ns;
    site.by_allocator = pk_cursor_varint(fields) & PKP_MAP_BY_ALLOCATOR;
    if (!pkp_position_check(&stream->position, err) || !pkp_stack_of(pkp, stream, stack_id, false, &whole, err) ||
        !pkp_stack_of(pkp, stream, stack_id, true, &site.stack, err) ||
        !pkp_labels_of(pkp, stream, 0, 0, &site.labels, err))
        return false;
    find_linked_allocator(pkp->run, whole, &site);
    return intern_site(pkp->memory, site, &mapping.value, err) && unmap(pkp, space, mapping, mapping.time, err) &&
           pk_extents_put(&space->mappings, mapping, err) &&
           count(pkp, &mapping, mapping.time, (int64_t)(mapping.end - mapping.start), err);
}

bool pkp_replay_unmap(struct pkp_import *pkp, struct pkp_stream *stream, struct pk_error *err) {
    struct pk_extent gone = read_range(&stream->position.fields);
    uint64_t age = pk_cursor_varint(&stream->position.fields), now = (uint64_t)stream->position.time_ns;
    gone.time = age < now ? (int64_t)(now - age) : 0;
    return unmap(pkp, &pkp->memory->spaces[stream->image], gone, stream->position.time_ns, err);
}

bool pkp_mappings_inherit(struct pkp_import *pkp, struct pkp_space *space, const struct pkp_space *parent,
                          struct pk_error *err) {
    for (size_t i = 0; i < parent->mappings.count; i++) {
        struct pk_extent mapping = parent->mappings.items[i];
        struct pkp_mapping_site site = pkp->memory->sites.items[mapping.value];
        site.labels = space->labels;
        mapping.time = -1;
        if (!intern_site(pkp->memory, site, &mapping.value, err) || !pk_extents_put(&space->mappings, mapping, err))
            return false;
    }
    return true;
}

bool pkp_mappings_end(struct pkp_import *pkp, struct pkp_space *space, int64_t time_ns, bool has_exited,
                      struct pk_error *err) {
    for (size_t i = 0; i < space->mappings.count; i++) {
        const struct pk_extent *mapping = &space->mappings.items[i];
        const struct pkp_mapping_site *site = has_exited ? counted_site(pkp->memory, mapping) : NULL;
        int64_t bytes = (int64_t)(mapping->end - mapping->start);
        uint32_t sample;
        if (!count(pkp, mapping, time_ns, -bytes, err) ||
            (site &&
             !(pk_run_sample(pkp->run, site->stack, site->labels, &sample, err) &&
               pk_run_add(pkp->run, sample, pkp->memory->mapped_measure, pk_weight_of(bytes), PK_NO_NOISE, err))))
            return false;
    }
    return true;
}
