#include "ingest/perf/stack.h"

#include "ingest/kit/names.h"

static bool is_named(struct pk_text name) {
    return name.length && !pk_text_is(name, "[unknown]");
}

/* In a call graph, perf gives addresses relative to their module, but for the kernel's, in the upper half. */
static bool name_address(struct pk_run *run, const struct pk_perf_frame *parsed, bool in_chain, struct pk_frame *frame,
                         struct pk_error *err) {
    if (!frame->module && parsed->symbol.length)
        return true;
    bool is_offset = frame->module && in_chain && parsed->address <= INT64_MAX;
    frame->offset = is_offset ? parsed->address : 0;
    return pk_name_address(run, frame, is_offset ? PK_AT_OFFSET : PK_AT_ADDRESS, parsed->address, err);
}

static bool parse_entry(struct pk_perf_stack *stack, struct pk_text line, bool in_chain, struct pk_perf_entry *entry,
                        struct pk_error *err) {
    struct pk_perf_frame parsed;
    if (!pk_perf_parse_frame(line, &parsed))
        return pk_fail(err, PK_E_FORMAT, "expected 'ADDRESS SYMBOL (MODULE)', not '%.*s'",
                       PK_QUOTE(pk_text_trim(line)));
    stack->has_modules |= parsed.module.length > 0;
    *entry = (struct pk_perf_entry){.frame.inlined = parsed.inlined,
                                    .address = parsed.address,
                                    .unresolved = !is_named(parsed.symbol),
                                    .is_parsed = true};
    if (is_named(parsed.module) && !pk_run_string(stack->run, parsed.module, &entry->frame.module, err))
        return false;
    return entry->unresolved ? name_address(stack->run, &parsed, in_chain, &entry->frame, err)
                             : pk_run_string(stack->run, parsed.symbol, &entry->frame.function, err);
}

static bool is_known(const struct pk_perf_stack *stack, uint32_t id) {
    return id && id < stack->known.count && stack->known.items[id].is_parsed;
}

static bool learn(struct pk_perf_stack *stack, uint32_t id, struct pk_text line, bool in_chain, struct pk_error *err) {
    if (!pk_vec_extend(&stack->known, (size_t)id + 1, err))
        return false;
    struct pk_perf_entry *entry = &stack->known.items[id];
    return parse_entry(stack, line, in_chain, entry, err) &&
           (entry->frame.inlined || pk_run_frame(stack->run, entry->frame, &entry->id, err));
}

static bool push(struct pk_perf_stack *stack, uint32_t id, struct pk_error *err) {
    if (stack->entries.count == PK_MAX_DEPTH)
        return pk_fail(err, PK_E_LIMIT, "a stack is deeper than %d frames, which is the limit", PK_MAX_DEPTH);
    return pk_vec_push(&stack->entries, stack->known.items[id], err);
}

bool pk_perf_stack_add(struct pk_perf_stack *stack, uint32_t id, struct pk_text line, struct pk_error *err) {
    return (is_known(stack, id) || learn(stack, id, line, true, err)) && push(stack, id, err);
}

bool pk_perf_stack_add_tail(struct pk_perf_stack *stack, uint32_t id, struct pk_text tail, struct pk_error *err) {
    if (is_known(stack, id))
        return push(stack, id, err);
    struct pk_text frame = pk_perf_find_frame(tail);
    return !frame.length || (learn(stack, id, frame, false, err) && push(stack, id, err));
}

bool pk_perf_stack_locate(struct pk_perf_stack *stack, const struct pk_perf_source *source, struct pk_error *err) {
    struct pk_perf_entry *entry = &stack->entries.items[stack->entries.count - 1];
    entry->id = 0;
    entry->frame.line = source->line;
    entry->frame.inlined |= source->inlined;
    return !source->file.length || pk_run_string(stack->run, source->file, &entry->frame.file, err);
}

bool pk_perf_stack_finish(struct pk_perf_stack *stack, pk_stack_id *id, struct pk_error *err) {
    *id = 0;
    for (const struct pk_perf_entry *caller = NULL; stack->entries.count;) {
        struct pk_perf_entry *entry = &stack->entries.items[--stack->entries.count];
        /* An inlined frame shares its caller's address and module. perf also calls a function inlined when its name in
         * the debug information is not its symbol's. */
        if (entry->frame.inlined) {
            entry->frame.inlined = caller && caller->address == entry->address;
            if (entry->frame.inlined && !entry->frame.module)
                entry->frame.module = caller->frame.module;
        }
        if ((!entry->id && !pk_run_frame(stack->run, entry->frame, &entry->id, err)) ||
            !pk_run_push(stack->run, id, entry->id, err))
            return false;
        caller = entry;
    }
    return true;
}

void pk_perf_stack_fini(struct pk_perf_stack *stack) {
    pk_vec_free(&stack->entries);
    pk_vec_free(&stack->known);
}
