#include "symbol/kernel_frames.h"

#define KERNEL_MODULE "[kernel.kallsyms]"

static const struct pk_note_kind hidden = {
    "kernel.hidden", PK_NOTE_HINT,
    .wording = "The kernel's functions are one frame, [kernel], since /proc/kallsyms shows no addresses. Record and "
               "import as root to have their names."};
static const struct pk_note_kind other_kernel = {
    "kernel.other", PK_NOTE_HINT,
    .wording = "The kernel's functions are one frame, [kernel], since another kernel was recorded than runs here. "
               "Import the file where it was made to have their names."};

static bool add_frame(struct pk_run *run, const char *function, const char *module, pk_frame_id *id,
                      struct pk_error *err) {
    struct pk_frame frame = {.kind = PK_FRAME_KERNEL};
    return pk_run_string(run, pk_text_of(function), &frame.function, err) &&
           pk_run_string(run, pk_text_of(module), &frame.module, err) && pk_run_frame(run, frame, id, err);
}

bool pk_kernel_frame(struct pk_run *run, pk_frame_id *frame, struct pk_error *err) {
    return add_frame(run, "[kernel]", KERNEL_MODULE, frame, err);
}

static bool read_symbols(void *symbols, struct pk_error *err) {
    return pk_kernel_symbols_read(symbols, "/proc/kallsyms", err);
}

void pk_kernel_frames_expect(struct pk_kernel_frames *kernel) {
    if (kernel->has_looked)
        return;
    struct pk_kernel_identity running = pk_kernel_running();
    bool has_ids = *running.build_id && *kernel->recorded.build_id;
    kernel->has_looked = true;
    kernel->shift = running.text_start - kernel->recorded.text_start;
    kernel->is_same_boot = !kernel->shift;
    bool is_hidden = !running.text_start || !kernel->recorded.text_start;
    if (has_ids ? strcmp(running.build_id, kernel->recorded.build_id) != 0 : !is_hidden && kernel->shift)
        kernel->shortfall = &other_kernel;
    else if (is_hidden)
        kernel->shortfall = &hidden;
    kernel->reading = (struct pk_task){.work = read_symbols, .context = &kernel->symbols};
    if (!kernel->shortfall)
        pk_task_start(&kernel->reading, true);
}

static bool find_frame(struct pk_kernel_frames *kernel, struct pk_run *run, uint64_t address, pk_frame_id *frame,
                       struct pk_error *err) {
    pk_kernel_frames_expect(kernel);
    if (!kernel->shortfall && !pk_task_finish(&kernel->reading, true, err))
        return false;
    const struct pk_kernel_symbol *symbol = pk_kernel_symbols_find(&kernel->symbols, address + kernel->shift);
    const char *names = kernel->symbols.names.items;
    if (!symbol || (symbol->module && !kernel->is_same_boot)) /* modules do not move along with the kernel */
        return pk_kernel_frame(run, frame, err);
    return add_frame(run, names + symbol->name, symbol->module ? names + symbol->module : KERNEL_MODULE, frame, err);
}

bool pk_kernel_frames_push(struct pk_kernel_frames *kernel, struct pk_run *run, uint64_t address, pk_stack_id *stack,
                           struct pk_error *err) {
    pk_frame_id frame = pk_map_get(&kernel->frames, address);
    if (!frame && !(find_frame(kernel, run, address, &frame, err) && pk_map_set(&kernel->frames, address, frame, err)))
        return false;
    return (kernel->shortfall && *stack && run->stacks.nodes.items[*stack].key == frame) ||
           pk_run_push(run, stack, frame, err);
}

bool pk_kernel_frames_finish(const struct pk_kernel_frames *kernel, struct pk_run *run, struct pk_error *err) {
    return !kernel->shortfall || pk_run_add_note(run, kernel->shortfall, NULL, err);
}

void pk_kernel_frames_fini(struct pk_kernel_frames *kernel) {
    pk_task_wait(&kernel->reading);
    pk_kernel_symbols_fini(&kernel->symbols);
    pk_map_fini(&kernel->frames);
}
