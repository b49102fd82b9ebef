/* The records of a .pkp stream that give ids to modules, frames, stacks and origins. */
#include "ingest/pkp/outside.h"
#include "symbol/kernel_frames.h"

#include <inttypes.h>
#include <stdio.h>

enum { MAX_BUILD_ID_BYTES = 64 };

bool pkp_find(const struct pkp_stream *stream, uint64_t id, enum pkp_kind kind, struct pkp_definition **found,
              struct pk_error *err) {
    if (id - 1 >= stream->definitions.count || stream->definitions.items[id - 1].kind != kind)
        return pk_fail(err, PK_E_FORMAT, "id %" PRIu64 " is not defined, or is of the wrong kind", id);
    *found = &stream->definitions.items[id - 1];
    return true;
}

/* The resolver is given addresses as linked, so that all processes and all loads share one module. */
static bool read_module(struct pkp_import *pkp, struct pk_cursor *fields, struct pkp_definition *out,
                        struct pk_error *err) {
    pk_cursor_varint(fields); /* where it was loaded */
    uint64_t bytes = pk_cursor_varint(fields);
    out->address = pk_cursor_varint(fields);
    struct pk_text build_id = pkp_text(fields);
    char hex[2 * MAX_BUILD_ID_BYTES + 1];
    struct pk_module module = {.path = pkp_text(fields), .build_id = {hex, 0}, .has_bias = true};
    module.start = out->address;
    module.end = out->address + bytes;
    module.is_program = pk_cursor_varint(fields) & PKP_MODULE_PROGRAM;
    for (size_t i = 0; i < build_id.length && i < MAX_BUILD_ID_BYTES; i++, module.build_id.length += 2)
        snprintf(hex + 2 * i, 3, "%02x", (unsigned char)build_id.at[i]);
    pk_string_id path, build;
    if (!pk_run_string(pkp->run, module.path, &path, err) || !pk_run_string(pkp->run, module.build_id, &build, err))
        return false;
    out->id = pk_map_get(&pkp->modules, pk_pair(path, build));
    return out->id || (pk_resolver_add_module(pkp->resolver, &module, &out->id, err) &&
                       pk_map_set(&pkp->modules, pk_pair(path, build), out->id, err));
}

static bool read_frame(struct pkp_import *pkp, struct pk_cursor *fields, struct pkp_definition *out,
                       struct pk_error *err) {
    struct pk_run *run = pkp->run;
    struct pk_frame frame = {.line = (uint32_t)pk_cursor_varint(fields)};
    if (!pk_run_string(run, pkp_text(fields), &frame.function, err) ||
        !pk_run_string(run, pkp_text(fields), &frame.file, err))
        return false;
    if (pk_cursor_left(fields) && pk_cursor_varint(fields) == PKP_LANGUAGE_PYTHON) {
        frame.kind = PK_FRAME_INTERPRETED;
        frame.language = PK_LANGUAGE_PYTHON;
        if (!pk_run_string(run, pk_text_of("[python]"), &frame.module, err) ||
            (pk_cursor_left(fields) &&
             !pk_python_qualify(&pkp->python_scopes, run, &frame, pk_cursor_varint(fields), err)))
            return false;
    }
    return pk_run_frame(run, frame, &out->id, err);
}

static int64_t now_of(const struct pkp_import *pkp, const struct pkp_stream *stream) {
    return pkp_monotonic_ns(pkp, (uint64_t)stream->position.time_ns);
}

static bool read_origin(struct pk_run *run, struct pk_cursor *fields, struct pkp_definition *out,
                        struct pk_error *err) {
    struct pk_text pool = pkp_text(fields);
    out->from_malloc = pk_text_is(pool, "malloc");
    return pk_run_set_label(run, &out->id, PK_LABEL_POOL, pool, err) &&
           pk_run_set_label(run, &out->id, PK_LABEL_SOURCE, pkp_text(fields), err);
}

/* Moves the level's `stack` and `until_ns` on from those of its caller. */
static bool push_level(struct pkp_import *pkp, const struct pkp_stream *stream, struct pkp_level *level,
                       struct pk_error *err) {
    pk_stack_id *stack = &level->stack;
    if (!level->definition && pk_is_kernel_address(level->offset))
        return pkp_push_kernel(pkp, level->offset, stack, err);
    if (!level->definition) {
        struct pkp_image *image = &pkp->images.items[stream->image];
        return (image->jit || pk_resolver_add_jit(pkp->resolver, image->pid, &image->jit, err)) &&
               pk_resolver_push_jit(pkp->resolver, image->jit, level->offset, now_of(pkp, stream), &level->until_ns,
                                    stack, err);
    }
    bool is_frame = level->definition <= stream->definitions.count &&
                    stream->definitions.items[level->definition - 1].kind == PKP_FRAME;
    struct pkp_definition *found;
    if (!pkp_find(stream, level->definition, is_frame ? PKP_FRAME : PKP_MODULE, &found, err))
        return false;
    return is_frame ? pk_run_push(pkp->run, stack, found->id, err)
                    : pk_resolver_push(pkp->resolver, found->id, found->address + level->offset, stack, err);
}

/* The fast paths of profkit.h are inlined into their callers. */
static pk_stack_id without_hooks(const struct pk_run *run, pk_stack_id stack) {
    while (stack && pk_run_leaf(run, stack)->inlined &&
           pk_text_starts(pk_text_of(pk_run_text(run, pk_run_leaf(run, stack)->function)), "profkit_"))
        stack = pk_run_parent(run, stack);
    return stack;
}

/* Resolves the levels from `kept` on, and those before it whose JIT code has since been replaced. Sets `*leaf`. */
static bool resolve_levels(struct pkp_import *pkp, const struct pkp_stream *stream, struct pkp_level *levels,
                           size_t count, size_t kept, bool cut, struct pkp_level *leaf, struct pk_error *err) {
    while (kept && levels[kept - 1].until_ns <= now_of(pkp, stream))
        kept--;
    *leaf = kept ? levels[kept - 1] : (struct pkp_level){.until_ns = INT64_MAX};
    pk_frame_id marker;
    if (cut && !kept &&
        !(pk_run_named_frame(pkp->run, pk_text_of("[truncated]"), &marker, err) &&
          pk_run_push(pkp->run, &leaf->stack, marker, err)))
        return false;
    for (size_t i = kept; i < count; *leaf = levels[i++]) {
        levels[i].stack = leaf->stack;
        levels[i].until_ns = leaf->until_ns;
        if (!push_level(pkp, stream, &levels[i], err))
            return false;
    }
    leaf->stack = without_hooks(pkp->run, leaf->stack);
    return true;
}

/* A writer defines a stack once, and cannot know that its addresses have come to mean other code. */
struct pkp_timed_stack {
    size_t count;
    bool cut;
    struct pkp_level levels[];
};

static bool keep_levels(struct pkp_import *pkp, const struct pkp_stream *stream, struct pkp_definition *out,
                        struct pk_error *err) {
    size_t bytes = stream->levels.count * sizeof *stream->levels.items;
    if ((pkp->timed_bytes += bytes) > PK_MAX_SLURP_BYTES)
        return pk_fail(err, PK_E_LIMIT,
                       "stacks through JIT code that was replaced take over %zu MiB, which is the limit",
                       PK_MAX_SLURP_BYTES >> 20);
    if (!(out->timed = pk_arena_alloc(&pkp->timed_stacks, sizeof *out->timed + bytes)))
        return pk_fail_memory(err);
    *out->timed = (struct pkp_timed_stack){stream->levels.count, stream->levels_cut};
    memcpy(out->timed->levels, stream->levels.items, bytes);
    return true;
}

bool pkp_renew_stack(struct pkp_import *pkp, const struct pkp_stream *stream, struct pkp_definition *stack,
                     struct pk_error *err) {
    struct pkp_timed_stack *timed = stack->timed;
    struct pkp_level leaf;
    if (!resolve_levels(pkp, stream, timed->levels, timed->count, timed->count, timed->cut, &leaf, err))
        return false;
    if (stack->id != leaf.stack)
        stack->heap_stack = 0;
    stack->id = leaf.stack;
    return true;
}

static bool read_stack(struct pkp_import *pkp, struct pkp_stream *stream, struct pkp_definition *out,
                       struct pk_error *err) {
    struct pk_cursor *fields = &stream->position.fields;
    bool cut = pk_cursor_varint(fields) & PKP_STACK_CUT;
    uint64_t shared = pk_cursor_varint(fields), added = pk_cursor_varint(fields);
    if (shared > stream->levels.count || added > pk_cursor_left(fields) / 2 || shared + added > PKP_MAX_DEPTH)
        return pk_fail(err, PK_E_FORMAT, "a stack's depth is impossible");
    stream->levels.count = shared;
    for (uint64_t i = 0; i < added; i++) {
        struct pkp_level level = {.definition = pk_cursor_varint(fields)};
        level.offset = pk_cursor_varint(fields);
        if (!pk_vec_push(&stream->levels, level, err))
            return false;
    }
    size_t kept = cut == stream->levels_cut ? shared : 0;
    struct pkp_level leaf;
    stream->levels_cut = cut;
    pkp->cut_stacks += cut;
    if (!resolve_levels(pkp, stream, stream->levels.items, stream->levels.count, kept, cut, &leaf, err))
        return false;
    out->id = leaf.stack;
    return leaf.until_ns == INT64_MAX || keep_levels(pkp, stream, out, err);
}

bool pkp_define(struct pkp_import *pkp, struct pkp_stream *stream, struct pk_error *err) {
    struct pk_cursor *fields = &stream->position.fields;
    struct pkp_definition definition = {.kind = stream->position.kind};
    bool ok = definition.kind == PKP_MODULE  ? read_module(pkp, fields, &definition, err)
              : definition.kind == PKP_FRAME ? read_frame(pkp, fields, &definition, err)
              : definition.kind == PKP_STACK ? read_stack(pkp, stream, &definition, err)
                                             : read_origin(pkp->run, fields, &definition, err);
    return ok && pk_vec_push(&stream->definitions, definition, err);
}

static void release(struct pkp_import *pkp) {
    pk_arena_fini(&pkp->timed_stacks);
    pk_python_scopes_fini(&pkp->python_scopes);
}

const struct pkp_part pkp_part_definitions = {.fini = release};
