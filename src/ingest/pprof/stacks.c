#include "ingest/pprof/stacks.h"

#include "ingest/kit/names.h"
#include "ingest/pprof/prune.h"
#include "symbol/demangle.h"
#include "symbol/resolver.h"

#include <inttypes.h>

/* A location's frames in `builder.frames`, outermost first. Most have one, so the first is at hand here too. */
struct span {
    uint32_t first, count;
    pk_frame_id outermost;
};

struct builder {
    const struct pk_import *import;
    struct pk_run *run;
    struct pk_pprof *file;
    struct pk_map mappings, functions, locations; /* from ids, or location keys, to one more than the index */
    struct span *spans;                           /* by location */
    PK_VEC(pk_frame_id) frames;
    struct pk_resolver *resolver; /* its modules have the ids in `mappings` */
    bool is_in_order;             /* the locations' ids count from 1, as most writers have them, and need no map */
    /* While each location has brought only new frames, no two nodes of the file are one stack of the run, so a stack
     * can be added without looking for it. */
    bool shares_frames;
};

static bool add_id(struct pk_map *map, uint64_t key, uint64_t id, size_t index, const char *what,
                   struct pk_error *err) {
    if (!id || pk_map_get(map, key))
        return pk_fail(err, PK_E_FORMAT, "a %s has the id %" PRIu64 ", which is %s", what, id,
                       id ? "taken" : "reserved");
    return pk_map_set(map, key, (uint32_t)index + 1, err);
}

static bool index_ids(struct builder *builder, struct pk_error *err) {
    struct pk_pprof *file = builder->file;
    bool ok = true;
    for (size_t i = 0; ok && i < file->mappings.count; i++)
        ok = add_id(&builder->mappings, file->mappings.items[i].id, file->mappings.items[i].id, i, "mapping", err);
    for (size_t i = 0; ok && i < file->functions.count; i++)
        ok = add_id(&builder->functions, file->functions.items[i].id, file->functions.items[i].id, i, "function", err);
    builder->is_in_order = true;
    for (size_t i = 0; i < file->locations.count; i++)
        builder->is_in_order &= file->locations.items[i].id == i + 1;
    for (size_t i = 0; ok && !builder->is_in_order && i < file->locations.count; i++) {
        uint32_t key;
        ok = pk_pprof_location_key(file, file->locations.items[i].id, &key, err) &&
             add_id(&builder->locations, key, file->locations.items[i].id, i, "location", err);
    }
    return ok;
}

static bool open_resolver(struct builder *builder, struct pk_error *err) {
    if (!pk_resolver_open(builder->run, PK_SYMBOL_SEARCH(builder->import), &builder->resolver, err))
        return false;
    for (size_t i = 0; i < builder->file->mappings.count; i++) {
        const struct pk_pprof_mapping *mapping = &builder->file->mappings.items[i];
        struct pk_module module = {
            .start = mapping->start, .end = mapping->limit, .file_offset = mapping->offset, .is_program = !i};
        pk_module_id id;
        if (!pk_pprof_text(builder->file, mapping->file, &module.path, err) ||
            !pk_pprof_text(builder->file, mapping->build_id, &module.build_id, err) ||
            !pk_resolver_add_module(builder->resolver, &module, &id, err))
            return false;
    }
    return true;
}

/* The writer has already moved a return address back into its call. */
static bool add_resolved_frames(struct builder *builder, const struct pk_pprof_location *location,
                                struct pk_error *err) {
    struct pk_frames frames;
    if ((!builder->resolver && !open_resolver(builder, err)) ||
        !pk_resolver_frames(builder->resolver, pk_map_get(&builder->mappings, location->mapping), location->address,
                            &frames, err))
        return false;
    for (size_t i = 0; i < frames.count; i++)
        if (!pk_vec_push(&builder->frames, frames.items[i], err))
            return false;
    return true;
}

/* A name that is missing, or equal to the linker's, has yet to be demangled. */
static bool name_function(struct builder *builder, const struct pk_pprof_function *function, pk_string_id *id,
                          struct pk_error *err) {
    struct pk_text name, linker_name;
    if (!pk_pprof_text(builder->file, function->name, &name, err) ||
        !pk_pprof_text(builder->file, function->system_name, &linker_name, err))
        return false;
    bool is_mangled = pk_text_starts(linker_name, "_Z") || pk_text_starts(linker_name, "_R");
    if (!is_mangled || (name.length && !pk_text_same(name, linker_name)))
        return pk_pprof_string(builder->file, name.length ? function->name : function->system_name, builder->run, id,
                               err);
    struct pk_out demangled = {0};
    pk_demangle(&demangled, linker_name.at);
    return pk_name_intern(builder->run, &demangled, id, err);
}

static bool add_listed_frames(struct builder *builder, const struct pk_pprof_location *location, struct pk_error *err) {
    struct pk_pprof *file = builder->file;
    struct pk_frame frame = {0};
    uint32_t index = pk_map_get(&builder->mappings, location->mapping);
    if (index) {
        const struct pk_pprof_mapping *mapping = &file->mappings.items[index - 1];
        frame.offset = location->address ? location->address - mapping->start + mapping->offset : 0;
        if (!pk_pprof_string(file, mapping->file, builder->run, &frame.module, err) ||
            !pk_pprof_string(file, mapping->build_id, builder->run, &frame.build_id, err))
            return false;
    }
    for (size_t i = location->line_count; i-- > 0; frame.inlined = 1) {
        struct pk_pprof_line line = file->lines.items[location->first_line + i];
        if (!(index = pk_map_get(&builder->functions, line.function)))
            return pk_fail(err, PK_E_FORMAT, "function %" PRIu64 " is missing, so the file is truncated or damaged",
                           line.function);
        const struct pk_pprof_function *function = &file->functions.items[index - 1];
        frame.line = line.line <= UINT32_MAX ? (uint32_t)line.line : 0;
        pk_frame_id id;
        if (!name_function(builder, function, &frame.function, err) ||
            !pk_pprof_string(file, function->file, builder->run, &frame.file, err) ||
            !pk_run_frame(builder->run, frame, &id, err) || !pk_vec_push(&builder->frames, id, err))
            return false;
    }
    return true;
}

static bool build_span(struct builder *builder, const struct pk_pprof_location *location, struct span *span,
                       struct pk_error *err) {
    size_t first = builder->frames.count, known_frames = builder->run->frames.count;
    if (!(location->line_count ? add_listed_frames : add_resolved_frames)(builder, location, err))
        return pk_wrap(err, "location %" PRIu64, location->id);
    *span = (struct span){.first = (uint32_t)first, .count = (uint32_t)(builder->frames.count - first)};
    for (size_t i = builder->frames.count; i-- > first;) {
        span->outermost = builder->frames.items[i];
        builder->shares_frames |= span->outermost < known_frames;
    }
    return true;
}

static bool push_location(struct builder *builder, uint32_t key, pk_stack_id *stack, struct pk_error *err) {
    uint32_t index = builder->is_in_order ? key : pk_map_get(&builder->locations, key);
    if (!index || index > builder->file->locations.count)
        return pk_fail(err, PK_E_FORMAT, "a sample's location is missing, so the file is truncated or damaged");
    struct span *span = &builder->spans[index - 1];
    if (!span->count && !build_span(builder, &builder->file->locations.items[index - 1], span, err))
        return false;
    for (size_t i = 0; i < span->count && span->first + i < builder->frames.count; i++) {
        pk_frame_id frame = i ? builder->frames.items[span->first + i] : span->outermost;
        if (!(builder->shares_frames ? pk_run_push(builder->run, stack, frame, err)
                                     : pk_tree_append(&builder->run->stacks, stack, frame, err)))
            return false;
    }
    return true;
}

bool pk_pprof_stacks(const struct pk_import *import, struct pk_pprof *file, pk_stack_id *stacks, struct pk_error *err) {
    struct builder builder = {.import = import, .run = import->run, .file = file};
    bool ok = index_ids(&builder, err) && pk_array_new(builder.spans, file->locations.count, err) &&
              pk_vec_reserve(&import->run->stacks.nodes, file->stacks.nodes.count, err);
    for (uint32_t node = 1; ok && node < file->stacks.nodes.count; node++) {
        stacks[node] = stacks[file->stacks.nodes.items[node].parent];
        ok = push_location(&builder, file->stacks.nodes.items[node].key, &stacks[node], err);
    }
    ok = ok && (!builder.resolver || pk_resolver_finish(builder.resolver, err)) &&
         (!file->drop_frames || pk_pprof_prune(import->run, file, stacks, err));
    pk_tree_fini(&file->stacks);
    pk_resolver_close(builder.resolver);
    pk_map_fini(&builder.mappings);
    pk_map_fini(&builder.functions);
    pk_map_fini(&builder.locations);
    pk_vec_free(&builder.frames);
    free(builder.spans);
    return ok;
}
