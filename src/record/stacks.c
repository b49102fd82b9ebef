#include "record/stacks.h"

/* Mappings are read again as often as these shares of our time allow: soon for code that is unknown, and now and then
 * in any case, since a library may have taken the place of another. */
enum { UNKNOWN_CODE_PATIENCE = 20, ROUTINE_PATIENCE = 1000 };

void pk_process_stacks_init(struct pk_process_stacks *stacks, struct pk_binaries *binaries, pid_t pid,
                            struct pk_stream *stream, size_t max_depth) {
    max_depth = max_depth < PKP_MAX_DEPTH ? max_depth : PKP_MAX_DEPTH; /* the program can write to the header */
    *stacks = (struct pk_process_stacks){
        .space = {.binaries = binaries, .pid = pid}, .writer.stream = stream, .max_depth = max_depth};
}

void pk_process_stacks_fini(struct pk_process_stacks *stacks) {
    pk_space_fini(&stacks->space);
    pk_remote_interpreter_fini(&stacks->interpreter);
    pk_stack_writer_fini(&stacks->writer);
}

/* A first thread that has ended shows no mappings, so the one that is walked is asked. */
static bool reload(struct pk_process_stacks *stacks, pid_t tid, uint64_t patience) {
    uint64_t now_ns = pk_os_clock_ns(CLOCK_MONOTONIC);
    if (now_ns - stacks->loaded_ns < stacks->load_cost_ns * patience)
        return false;
    struct pk_error gone;
    uint64_t before_ns = pk_os_clock_ns(CLOCK_THREAD_CPUTIME_ID);
    size_t opened = stacks->space.binaries->opened.count;
    pid_t pid = stacks->space.pid;
    stacks->space.pid = tid;
    bool loaded = pk_space_load(&stacks->space, &gone);
    stacks->space.pid = pid;
    stacks->loaded_ns = now_ns;
    if (opened == stacks->space.binaries->opened.count) /* opening files is not paid again */
        stacks->load_cost_ns = pk_os_clock_ns(CLOCK_THREAD_CPUTIME_ID) - before_ns;
    return loaded;
}

const struct pk_walk *pk_process_stacks_walk(struct pk_process_stacks *stacks, pid_t tid,
                                             struct pk_registers registers) {
    static struct pk_walked_frame frames[PKP_MAX_DEPTH];
    static uint64_t cfas[PKP_MAX_DEPTH];
    static struct pk_memory memory;
    static struct pk_walk walk = {.frames = frames, .cfas = cfas};
    walk.capacity = stacks->max_depth;
    memory.pid = tid;
    memory.held = 0;
    reload(stacks, tid, ROUTINE_PATIENCE);
    pk_walk_stack(&walk, &stacks->space, &memory, registers);
    if (walk.end == PK_WALK_NO_CODE && reload(stacks, tid, UNKNOWN_CODE_PATIENCE))
        pk_walk_stack(&walk, &stacks->space, &memory, registers);
    return &walk;
}

uint32_t pk_process_stacks_id(struct pk_process_stacks *stacks, pid_t tid, const struct pk_walk *walk) {
    walk = pk_remote_interpreter_merge(&stacks->interpreter, &stacks->space, tid, walk, stacks->writer.stream);
    return pk_stack_writer_id(&stacks->writer, walk->frames, walk->count,
                              walk->end == PK_WALK_CUT && walk->count == walk->capacity);
}
