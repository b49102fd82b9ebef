#include "ingest/perf_data/stacks.h"

#include <time.h>

static const struct pk_note_kind cut_stacks = {
    "perf.cut-stacks", PK_NOTE_CAUTION,
    .wording = "{}% of the stacks were larger than perf's copy of them, and start at [truncated]. "
               "`perf record --call-graph dwarf,65528` copies the most."};

static bool push_marker(struct pk_run *run, const char *name, pk_stack_id *stack, struct pk_error *err) {
    pk_frame_id frame;
    return pk_run_named_frame(run, pk_text_of(name), &frame, err) && pk_run_push(run, stack, frame, err);
}

static bool push_user(struct pk_perf_stacks *stacks, struct pk_perf_process *process, uint64_t address,
                      int64_t jit_time_ns, pk_stack_id *stack, struct pk_error *err) {
    struct pk_perf_machine *machine = stacks->machine;
    const struct pk_code_range *range = pk_space_find(&process->space, address);
    if (!range)
        return push_marker(stacks->run, "[unknown]", stack, err);
    if (range->placed)
        return pk_resolver_push(machine->resolver, machine->modules.items[range->placed->id], address, stack, err);
    return pk_perf_machine_jit(machine, process, err) &&
           pk_resolver_push_jit(machine->resolver, process->jit, address, jit_time_ns, &(int64_t){0}, stack, err);
}

/* A chain has a part for each mode, after a word that names it. A part goes on with return addresses. */
static size_t read_chain(const struct pk_perf_sample *sample, struct pk_perf_link *links) {
    size_t count = 0;
    uint16_t mode = sample->mode;
    bool is_first = true;
    for (size_t at = 0; at < sample->chain.length; at += sizeof(uint64_t)) {
        uint64_t word = pk_perf_word(sample->chain, at);
        if (word >= PERF_CONTEXT_MAX)
            mode = word == PERF_CONTEXT_KERNEL ? PERF_RECORD_MISC_KERNEL
                   : word == PERF_CONTEXT_USER ? PERF_RECORD_MISC_USER
                   : word == PERF_CONTEXT_HV   ? PERF_RECORD_MISC_HYPERVISOR
                                               : PERF_RECORD_MISC_GUEST_KERNEL;
        else if (word && !(mode == PERF_RECORD_MISC_USER && sample->has_registers))
            links[count++] = (struct pk_perf_link){word - !is_first, mode};
        is_first = word >= PERF_CONTEXT_MAX;
    }
    if (!count && sample->has_ip && !(sample->mode == PERF_RECORD_MISC_USER && sample->has_registers))
        links[count++] = (struct pk_perf_link){sample->ip, sample->mode};
    return count;
}

/* Takes the links at the start of the chain that are the kernel's. */
static bool put_off_kernel(struct pk_perf_stacks *stacks, size_t count, struct pk_perf_draft *draft,
                           struct pk_error *err) {
    size_t inner = 0;
    while (inner < count && stacks->links[inner].mode == PERF_RECORD_MISC_KERNEL)
        inner++;
    *draft = (struct pk_perf_draft){0, stacks->kernel_addresses.count, stacks->kernel_addresses.count + inner};
    if (inner)
        pk_kernel_frames_expect(&stacks->machine->kernel);
    while (inner--)
        if (!pk_vec_push(&stacks->kernel_addresses, stacks->links[inner].address, err))
            return false;
    return true;
}

bool pk_perf_stack_draft(struct pk_perf_stacks *stacks, const struct pk_perf_sample *sample,
                         struct pk_perf_draft *draft, struct pk_error *err) {
    struct pk_perf_machine *machine = stacks->machine;
    struct pk_perf_process *process;
    size_t count = read_chain(sample, stacks->links);
    if (!put_off_kernel(stacks, count, draft, err) || !pk_perf_machine_process(machine, sample->pid, &process, err))
        return false;
    /* Only with `perf record -k mono` are the times those of a jitdump. Otherwise the newest code is taken. */
    const struct perf_event_attr *attr = &machine->header->attrs.items[sample->attr].kernel;
    int64_t jit_time_ns = attr->use_clockid && attr->clockid == CLOCK_MONOTONIC ? (int64_t)sample->time : INT64_MAX;

    struct pk_walk walk = {.frames = stacks->walked, .capacity = PK_PERF_MAX_FRAMES};
    if (sample->has_registers) {
        stacks->memory.copy_start = sample->registers.sp;
        stacks->memory.copy = sample->stack;
        pk_walk_stack(&walk, &process->space, &stacks->memory, sample->registers);
        stacks->unwound++;
        stacks->cut += walk.end == PK_WALK_CUT;
    }
    pk_stack_id *stack = &draft->outer;
    bool ok = walk.end != PK_WALK_CUT || push_marker(stacks->run, "[truncated]", stack, err);
    for (size_t i = walk.count; ok && i--;)
        ok = push_user(stacks, process, walk.frames[i].address, jit_time_ns, stack, err);
    for (size_t i = count; ok && i-- > draft->end - draft->first;) {
        struct pk_perf_link link = stacks->links[i];
        if (link.mode == PERF_RECORD_MISC_USER)
            ok = push_user(stacks, process, link.address, jit_time_ns, stack, err);
        else if (link.mode == PERF_RECORD_MISC_KERNEL)
            ok = pk_kernel_frames_push(&machine->kernel, stacks->run, link.address, stack, err);
        else if (i + 1 == count || stacks->links[i + 1].mode != link.mode)
            ok = push_marker(stacks->run,
                             link.mode == PERF_RECORD_MISC_HYPERVISOR        ? "[hypervisor]"
                             : link.mode == PERF_RECORD_MISC_CPUMODE_UNKNOWN ? "[unknown]"
                                                                             : "[guest]",
                             stack, err);
    }
    return ok;
}

bool pk_perf_stack_of(struct pk_perf_stacks *stacks, struct pk_perf_draft draft, pk_stack_id *stack,
                      struct pk_error *err) {
    *stack = draft.outer;
    for (size_t i = draft.first; i < draft.end; i++)
        if (!pk_kernel_frames_push(&stacks->machine->kernel, stacks->run, stacks->kernel_addresses.items[i], stack,
                                   err))
            return false;
    return true;
}

bool pk_perf_stacks_finish(struct pk_perf_stacks *stacks, struct pk_error *err) {
    uint64_t percent = stacks->cut ? 100 * stacks->cut / stacks->unwound : 0;
    return (!percent || pk_run_add_note(stacks->run, &cut_stacks, PK_NOTE_VALUES(PK_INT(percent)), err)) &&
           pk_kernel_frames_finish(&stacks->machine->kernel, stacks->run, err) &&
           pk_resolver_finish(stacks->machine->resolver, err);
}
