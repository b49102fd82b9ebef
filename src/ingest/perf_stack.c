#include "ingest/perf_stack.h"

#include <inttypes.h>

enum { MOST_KNOWN_BYTES = 32 << 20, MOST_KNOWN_LINES = 1 << 19 };

static bool is_known(struct pk_text name) {
    return name.length && !pk_text_is(name, "[unknown]");
}

static bool name_address(struct pk_perf_stack *stack, const struct pk_perf_frame *parsed, bool in_chain,
                         struct pk_frame *frame, struct pk_error *err) {
    pk_out_clear(&stack->name);
    if (frame->module) {
        /* The kernel's addresses, in the upper half, are absolute in call graphs too. */
        bool relative = in_chain && parsed->address <= INT64_MAX;
        frame->offset = relative ? parsed->address : 0;
        pk_out_printf(&stack->name, "%s%c", pk_base_name(pk_run_text(stack->run, frame->module)), relative ? '+' : '@');
    } else if (parsed->symbol.length) {
        return true;
    }
    pk_out_printf(&stack->name, "0x%" PRIx64, parsed->address);
    struct pk_text name = pk_out_text(&stack->name);
    return pk_out_flush(&stack->name, err) && pk_run_string(stack->run, name, &frame->function, err);
}

static bool parse_entry(struct pk_perf_stack *stack, struct pk_text line, bool in_chain, struct pk_perf_entry *entry,
                        struct pk_error *err) {
    struct pk_perf_frame parsed;
    if (!pk_perf_parse_frame(line, &parsed))
        return pk_fail(err, PK_E_FORMAT, "expected 'ADDRESS SYMBOL (MODULE)', not '%.*s'",
                       PK_QUOTE(pk_text_trim(line)));
    stack->has_modules |= parsed.module.length > 0;
    *entry = (struct pk_perf_entry){
        .frame.inlined = parsed.inlined, .address = parsed.address, .unresolved = !is_known(parsed.symbol)};
    if (is_known(parsed.module) && !pk_run_string(stack->run, parsed.module, &entry->frame.module, err))
        return false;
    return entry->unresolved ? name_address(stack, &parsed, in_chain, &entry->frame, err)
                             : pk_run_string(stack->run, parsed.symbol, &entry->frame.function, err);
}

static bool learn_line(struct pk_perf_stack *stack, struct pk_text line, bool in_chain, uint32_t *known,
                       struct pk_error *err) {
    if (stack->known_lines.bytes > MOST_KNOWN_BYTES || pk_strtab_size(&stack->known_lines) > MOST_KNOWN_LINES) {
        pk_strtab_fini(&stack->known_lines);
        stack->known_lines = (struct pk_strtab){0};
    }
    struct pk_perf_entry entry;
    if (!parse_entry(stack, line, in_chain, &entry, err) ||
        (!entry.frame.inlined && !pk_run_frame(stack->run, entry.frame, &entry.id, err)) ||
        !pk_strtab_intern(&stack->known_lines, line, known, err) ||
        !pk_vec_extend(&stack->known_entries, (size_t)*known + 1, err))
        return false;
    stack->known_entries.items[*known] = entry;
    return true;
}

bool pk_perf_stack_add(struct pk_perf_stack *stack, struct pk_text line, bool in_chain, struct pk_error *err) {
    if (stack->entries.count == PK_MAX_DEPTH)
        return pk_fail(err, PK_E_LIMIT, "a stack is deeper than %d frames, which is the limit", PK_MAX_DEPTH);
    uint32_t known = pk_strtab_find(&stack->known_lines, line);
    return (known || learn_line(stack, line, in_chain, &known, err)) &&
           pk_vec_push(&stack->entries, stack->known_entries.items[known], err);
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
    pk_strtab_fini(&stack->known_lines);
    pk_vec_free(&stack->known_entries);
    pk_out_fini(&stack->name);
}
