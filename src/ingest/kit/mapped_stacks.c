#include "ingest/kit/mapped_stacks.h"

#include "ingest/kit/lines.h"

static const struct pk_note_kind no_mappings = {
    "file.no-mappings", PK_NOTE_SERIOUS,
    .wording = "The file lists no mapped binaries, so it may be truncated. Only a program that is not "
               "position-independent can be resolved without them."};

void pk_mapped_stacks_fini(struct pk_mapped_stacks *stacks) {
    pk_vec_free(&stacks->addresses);
    pk_vec_free(&stacks->ends);
    pk_resolver_close(stacks->resolver);
    pk_allocator_frames_fini(&stacks->allocator_frames);
}

static size_t start_of(const struct pk_mapped_stacks *stacks, size_t index) {
    return index ? stacks->ends.items[index - 1] : 0;
}

bool pk_mapped_add_address(struct pk_mapped_stacks *stacks, uint64_t address, struct pk_error *err) {
    if (stacks->addresses.count - start_of(stacks, stacks->ends.count) >= PK_MAX_DEPTH)
        return pk_fail(err, PK_E_LIMIT, "a stack has more than %d frames", PK_MAX_DEPTH);
    if (stacks->addresses.count >= PK_MAX_SLURP_BYTES / sizeof address)
        return pk_fail(err, PK_E_LIMIT, "the stacks take more than %zu MiB", PK_MAX_SLURP_BYTES >> 20);
    return pk_vec_push(&stacks->addresses, address, err);
}

bool pk_mapped_end_stack(struct pk_mapped_stacks *stacks, struct pk_error *err) {
    if (stacks->ends.count >= PK_MAX_SAMPLES)
        return pk_fail(err, PK_E_LIMIT, "there are more than %u stacks", PK_MAX_SAMPLES);
    return pk_vec_push(&stacks->ends, stacks->addresses.count, err);
}

bool pk_mapped_parse_stack(struct pk_mapped_stacks *stacks, struct pk_text text, struct pk_error *err) {
    /* A return address follows its call, and may belong to the next line. */
    for (uint64_t address; pk_text_take_hex(&text, &address);)
        if (!pk_mapped_add_address(stacks, address ? address - 1 : 0, err))
            return false;
    if ((text = pk_text_trim(text)).length)
        return pk_fail(err, PK_E_FORMAT, "expected an address, found '%.*s'", PK_QUOTE(text));
    return pk_mapped_end_stack(stacks, err);
}

bool pk_mapped_is_heading(struct pk_text line) {
    return pk_text_is(line, "MAPPED_LIBRARIES:") || pk_text_is(line, "--- Memory map: ---");
}

/* "START-END PERMISSIONS OFFSET DEVICE INODE PATH". False unless it maps code from a file. */
static bool parse_mapping(struct pk_text line, struct pk_module *module) {
    struct pk_text permissions, unused;
    if (!pk_text_take_hex(&line, &module->start) || !pk_text_take(&line, "-") ||
        !pk_text_take_hex(&line, &module->end) || !pk_text_take_word(&line, &permissions) ||
        !pk_text_take_hex(&line, &module->file_offset) || !pk_text_take_word(&line, &unused) ||
        !pk_text_take_word(&line, &unused))
        return false;
    module->path = pk_text_trim(line);
    return module->path.length && pk_text_find(permissions, "x");
}

bool pk_mapped_read_maps(struct pk_mapped_stacks *stacks, const struct pk_import *import, struct pk_error *err) {
    pk_module_id last = 0;
    if (!pk_resolver_open(import->run, PK_SYMBOL_SEARCH(import), &stacks->resolver, err))
        return false;
    for (struct pk_text line;;) {
        if (!pk_input_line(import->input, &line, err))
            return pk_wrap_line(import->input, err);
        if (!line.at)
            break;
        /* The kernel puts the program below its libraries. */
        struct pk_module module = {.is_segment = true, .is_program = !last};
        if (parse_mapping(line, &module) && !pk_resolver_add_module(stacks->resolver, &module, &last, err))
            return false;
    }
    if (last || !stacks->addresses.count)
        return true;
    return pk_run_add_note(import->run, &no_mappings, NULL, err) &&
           pk_resolver_add_module(stacks->resolver, &(struct pk_module){.is_program = true}, &stacks->fallback, err);
}

bool pk_mapped_resolve(struct pk_mapped_stacks *stacks, size_t index, pk_stack_id *stack, struct pk_error *err) {
    *stack = 0;
    for (size_t i = stacks->ends.items[index]; i > start_of(stacks, index); i--) {
        uint64_t address = stacks->addresses.items[i - 1];
        pk_module_id module = pk_resolver_find(stacks->resolver, address);
        if (!pk_resolver_push(stacks->resolver, module ? module : stacks->fallback, address, stack, err))
            return false;
    }
    return true;
}

bool pk_mapped_resolve_allocation(struct pk_mapped_stacks *stacks, const struct pk_run *run, size_t index,
                                  pk_stack_id *stack, struct pk_error *err) {
    return pk_mapped_resolve(stacks, index, stack, err) &&
           pk_allocator_trim(&stacks->allocator_frames, run, stack, err);
}
