#include "record/interpreted.h"

#include "interpreter/merge.h"

#include <sys/syscall.h>
#include <unistd.h>

/* What is read next often follows closely, as a string does its header. */
struct remote_memory {
    struct pk_host_memory memory;
    pid_t tid;
    uint64_t start;
    size_t held;
    unsigned char bytes[PK_MAX_VIEW_BYTES];
};

static const unsigned char *view(struct pk_host_memory *memory, uint64_t address, size_t bytes) {
    enum { AHEAD = 256 };
    struct remote_memory *remote = (struct remote_memory *)memory;
    if (address - remote->start > remote->held || bytes > remote->held - (address - remote->start)) {
        remote->start = address;
        remote->held = pk_process_read(remote->tid, address, remote->bytes, bytes > AHEAD ? bytes : AHEAD);
        if (remote->held < bytes)
            return NULL;
    }
    return remote->bytes + (address - remote->start);
}

/* A binary as its file has it, which can be read even if the process is closed to us or gone. */
struct file_memory {
    struct pk_host_memory memory;
    const struct pk_placed *placed;
};

static const unsigned char *view_file(struct pk_host_memory *memory, uint64_t address, size_t bytes) {
    const struct pk_placed *placed = ((struct file_memory *)memory)->placed;
    struct pk_text rest = pk_mapped_binary_bytes(placed->binary, pk_placed_link_address(placed, address));
    return rest.length >= bytes ? (const unsigned char *)rest.at : NULL;
}

static struct pk_exports exports_of(struct file_memory *file, const struct pk_placed *placed) {
    const struct pk_elf *elf = placed->binary->elf;
    uint64_t bias = placed->start - placed->link_start;
    *file = (struct file_memory){.memory.view = view_file, .placed = placed};
    for (size_t i = 0; elf && elf->word_bytes == sizeof bias && i < elf->segments.count; i++)
        if (elf->segments.items[i].p_type == PT_DYNAMIC)
            return pk_exports_of(&file->memory, bias, bias + elf->segments.items[i].p_vaddr);
    return (struct pk_exports){.memory = &file->memory};
}

static void examine(struct pk_remote_interpreter *remote, const struct pk_space *space, const struct pk_placed *placed,
                    struct pk_stream *stream) {
    struct pk_error forgotten;
    if (pk_map_get(&remote->examined, placed->id) || !pk_map_set(&remote->examined, placed->id, 1, &forgotten))
        return;
    struct file_memory file, program_file;
    struct pk_exports exports = exports_of(&file, placed), program;
    for (size_t i = 0; i < space->ranges.count && !exports.program; i++) {
        const struct pk_placed *each = space->ranges.items[i].placed;
        if (each && each->is_program) {
            program = exports_of(&program_file, each);
            exports.program = &program;
        }
    }
    if (!pk_interpreter_open(&remote->interpreter, &exports))
        return;
    remote->placed = placed;
    if (remote->interpreter.unread)
        pk_write_unread(stream, &remote->interpreter, remote->interpreter.unread);
}

bool pk_remote_interpreter_find(struct pk_remote_interpreter *remote, const struct pk_space *space,
                                const struct pk_walk *walk, struct pk_stream *stream) {
    for (size_t i = 0; i < walk->count && !remote->interpreter.kind; i++)
        if (walk->frames[i].placed && (!i || walk->frames[i].placed != walk->frames[i - 1].placed))
            examine(remote, space, walk->frames[i].placed, stream);
    return remote->interpreter.kind && !remote->interpreter.unread;
}

/* glibc gives the kernel a list that lies in each thread's descriptor. Unlike a thread's id, its address is the same
 * seen from outside a container, and after `fork`. */
static uint64_t find_thread(struct pk_remote_interpreter *remote, struct pk_host_memory *memory, pid_t tid) {
    struct pk_error forgotten;
    uint64_t descriptor = 0;
    size_t bytes;
    uint32_t number = pk_map_get(&remote->threads, (uint64_t)tid);
    if (syscall(SYS_get_robust_list, tid, &descriptor, &bytes) != 0 || !descriptor)
        return 0;
    if (!number) {
        number = (uint32_t)remote->states.count + 1;
        if (!pk_vec_push(&remote->states, 0, &forgotten) ||
            !pk_map_set(&remote->threads, (uint64_t)tid, number, &forgotten))
            return 0;
    }
    uint64_t *state = &remote->states.items[number - 1];
    return *state = remote->interpreter.kind->find_thread(&remote->interpreter, memory, descriptor, *state);
}

/* Looking for a thread that the interpreter does not know means passing all that it knows. */
static bool may_have_calls(const struct pk_remote_interpreter *remote, const struct pk_walk *walk) {
    for (size_t i = 0; i < walk->count; i++)
        if (walk->frames[i].placed && walk->frames[i].placed->binary == remote->placed->binary)
            return true;
    return walk->end != PK_WALK_WHOLE;
}

const struct pk_walk *pk_remote_interpreter_merge(struct pk_remote_interpreter *remote, const struct pk_space *space,
                                                  pid_t tid, const struct pk_walk *walk, struct pk_stream *stream) {
    static struct remote_memory memory = {.memory.view = view};
    static struct pk_merge merge = {.memory = &memory.memory};
    static uint64_t words[PKP_MAX_DEPTH];
    static struct pk_walked_frame frames[PKP_MAX_DEPTH];
    static struct pk_walk merged = {.frames = frames};
    const struct pk_interpreter *interpreter = &remote->interpreter;
    memory.tid = tid;
    memory.held = 0;
    if (!pk_remote_interpreter_find(remote, space, walk, stream) || !walk->cfas || !may_have_calls(remote, walk))
        return walk;
    uint64_t thread = find_thread(remote, merge.memory, tid);
    merge.call_count =
        thread ? interpreter->kind->walk(interpreter, merge.memory, thread, merge.calls, walk->capacity + 1) : 0;
    if (!merge.call_count)
        return walk;
    merge.interpreter = interpreter;
    merge.stream = stream;
    for (size_t i = 0; i < walk->count; i++)
        words[i] = walk->frames[i].address & ~PK_DEFINED_FRAME;
    bool cut = walk->end == PK_WALK_CUT && walk->count == walk->capacity;
    merged.count = merged.capacity =
        pk_merge_stacks(&merge, &(struct pk_native_stack){words, walk->cfas, walk->count}, walk->capacity, &cut);
    merged.end = cut ? PK_WALK_CUT : PK_WALK_WHOLE;
    for (size_t i = 0, native = 0; i < merged.count; i++) {
        uint32_t id = pk_defined_frame_id(merge.words[i]);
        frames[i] = id ? pk_defined_frame(id) : walk->frames[native++];
    }
    return &merged;
}

void pk_remote_interpreter_fini(struct pk_remote_interpreter *remote) {
    pk_map_fini(&remote->examined);
    pk_map_fini(&remote->threads);
    pk_vec_free(&remote->states);
}
