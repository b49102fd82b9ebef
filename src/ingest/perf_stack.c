#include "ingest/perf_stack.h"

#include "ingest/names.h"

#include <inttypes.h>

enum { MOST_KNOWN_BYTES = 64 << 20 };

struct pk_perf_known {
    struct pk_perf_entry entry;
    struct pk_perf_known *next; /* the line that last followed it: a function mostly has the same caller */
    size_t length;
    char line[];
};

static bool is_named(struct pk_text name) {
    return name.length && !pk_text_is(name, "[unknown]");
}

/* In a call graph, perf gives addresses relative to their module, but for the kernel's, in the upper half. */
static bool name_address(struct pk_run *run, const struct pk_perf_frame *parsed, bool in_chain, struct pk_frame *frame,
                         struct pk_error *err) {
    if (!frame->module && parsed->symbol.length)
        return true;
    if (!frame->module || !in_chain || parsed->address > INT64_MAX)
        return pk_name_address(run, frame, parsed->address, err);
    struct pk_out name = {0};
    frame->offset = parsed->address;
    pk_out_printf(&name, "%s+0x%" PRIx64, pk_base_name(pk_run_text(run, frame->module)), parsed->address);
    return pk_name_intern(run, &name, &frame->function, err);
}

static bool parse_entry(struct pk_perf_stack *stack, struct pk_text line, bool in_chain, struct pk_perf_entry *entry,
                        struct pk_error *err) {
    struct pk_perf_frame parsed;
    if (!pk_perf_parse_frame(line, &parsed))
        return pk_fail(err, PK_E_FORMAT, "expected 'ADDRESS SYMBOL (MODULE)', not '%.*s'",
                       PK_QUOTE(pk_text_trim(line)));
    stack->has_modules |= parsed.module.length > 0;
    *entry = (struct pk_perf_entry){
        .frame.inlined = parsed.inlined, .address = parsed.address, .unresolved = !is_named(parsed.symbol)};
    if (is_named(parsed.module) && !pk_run_string(stack->run, parsed.module, &entry->frame.module, err))
        return false;
    return entry->unresolved ? name_address(stack->run, &parsed, in_chain, &entry->frame, err)
                             : pk_run_string(stack->run, parsed.symbol, &entry->frame.function, err);
}

static bool is_line(const struct pk_perf_known *known, struct pk_text line) {
    return pk_text_same((struct pk_text){known->line, known->length}, line);
}

static struct pk_perf_known *find_line(const struct pk_perf_stack *stack, struct pk_text line) {
    if (stack->newest && stack->newest->next && is_line(stack->newest->next, line))
        return stack->newest->next;
    struct pk_probe probe = pk_index_probe(&stack->known_index, pk_hash_bytes(line.at, line.length));
    for (uint32_t id; (id = pk_index_next(&stack->known_index, &probe));)
        if (is_line(stack->known.items[id - 1], line))
            return stack->known.items[id - 1];
    return NULL;
}

static void forget_lines(struct pk_perf_stack *stack) {
    pk_vec_free(&stack->known);
    pk_index_fini(&stack->known_index);
    pk_arena_fini(&stack->known_memory);
    stack->known_bytes = 0;
    stack->newest = NULL;
}

/* `frame` is the part of `line` to parse. */
static bool learn_line(struct pk_perf_stack *stack, struct pk_text line, struct pk_text frame, bool in_chain,
                       struct pk_perf_known **out, struct pk_error *err) {
    struct pk_perf_entry entry;
    if (!parse_entry(stack, frame, in_chain, &entry, err) ||
        (!entry.frame.inlined && !pk_run_frame(stack->run, entry.frame, &entry.id, err)))
        return false;
    if (stack->known_bytes > MOST_KNOWN_BYTES)
        forget_lines(stack);
    struct pk_perf_known *known = *out = pk_arena_alloc(&stack->known_memory, sizeof *known + line.length);
    if (!known)
        return pk_fail_memory(err);
    stack->known_bytes += sizeof *known + line.length;
    *known = (struct pk_perf_known){.entry = entry, .length = line.length};
    memcpy(known->line, line.at, line.length);
    return pk_vec_push(&stack->known, known, err) &&
           pk_index_add(&stack->known_index, pk_hash_bytes(line.at, line.length), (uint32_t)stack->known.count, err);
}

static bool push(struct pk_perf_stack *stack, struct pk_perf_known *known, struct pk_error *err) {
    if (stack->entries.count == PK_MAX_DEPTH)
        return pk_fail(err, PK_E_LIMIT, "a stack is deeper than %d frames, which is the limit", PK_MAX_DEPTH);
    if (stack->newest)
        stack->newest->next = known;
    stack->newest = known;
    return pk_vec_push(&stack->entries, known->entry, err);
}

bool pk_perf_stack_add(struct pk_perf_stack *stack, struct pk_text line, struct pk_error *err) {
    struct pk_perf_known *known = find_line(stack, line);
    return (known || learn_line(stack, line, line, true, &known, err)) && push(stack, known, err);
}

bool pk_perf_stack_add_tail(struct pk_perf_stack *stack, struct pk_text tail, struct pk_error *err) {
    if (tail.length <= 1) /* perf ends a header with a space */
        return true;
    struct pk_perf_known *known = find_line(stack, tail);
    if (known)
        return push(stack, known, err);
    struct pk_text frame = pk_perf_find_frame(tail);
    return !frame.length || (learn_line(stack, tail, frame, false, &known, err) && push(stack, known, err));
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
    forget_lines(stack);
}
