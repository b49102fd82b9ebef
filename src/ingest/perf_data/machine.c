#include "ingest/perf_data/machine.h"

#include "base/io/file.h"
#include "ingest/perf_data/format.h"
#include "symbol/binary.h"

#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

enum { MAX_TASKS = 1 << 22, MAX_MAPPINGS = 1 << 24, MMAP_HAS_BUILD_ID = 1 << 14 };

bool pk_perf_machine_process(struct pk_perf_machine *machine, uint32_t pid, struct pk_perf_process **out,
                             struct pk_error *err) {
    uint32_t id = pk_map_get(&machine->process_ids, pid);
    if (!id) {
        const struct pk_perf_process process = {.pid = pid, .space.binaries = &machine->binaries};
        id = (uint32_t)machine->processes.count + 1;
        if (id > MAX_TASKS)
            return pk_fail(err, PK_E_LIMIT, "more than %d processes, which is the limit", MAX_TASKS);
        if (!pk_vec_push(&machine->processes, process, err) || !pk_map_set(&machine->process_ids, pid, id, err))
            return false;
    }
    *out = &machine->processes.items[id - 1];
    return true;
}

bool pk_perf_machine_jit(struct pk_perf_machine *machine, struct pk_perf_process *process, struct pk_error *err) {
    return process->jit || pk_resolver_add_jit(machine->resolver, process->pid, &process->jit, err);
}

static bool count_ranges(struct pk_perf_machine *machine, size_t added, struct pk_error *err) {
    return (machine->ranges += added) <= MAX_MAPPINGS ||
           pk_fail(err, PK_E_LIMIT, "more than %d mappings of code in all, which is the limit", MAX_MAPPINGS);
}

/* Threads. */

static bool name_thread(struct pk_perf_machine *machine, uint32_t tid, uint32_t name, struct pk_error *err) {
    if (machine->thread_names.count >= MAX_TASKS || machine->names.bytes > PK_MAX_TEXT_BYTES)
        return pk_fail(err, PK_E_LIMIT, "more than %d threads, which is the limit", MAX_TASKS);
    pk_map_remove(&machine->thread_names, tid);
    return !name || pk_map_set(&machine->thread_names, tid, name, err);
}

static bool follow_name(struct pk_perf_machine *machine, struct pk_cursor *fields, struct pk_error *err) {
    pk_cursor_u32(fields);
    uint32_t tid = pk_cursor_u32(fields), name;
    return pk_strtab_intern(&machine->names, pk_cursor_string(fields), &name, err) &&
           name_thread(machine, tid, name, err);
}

/* perf makes up a fork for each process that was running already, and lists its mappings itself. */
static bool follow_fork(struct pk_perf_machine *machine, uint16_t flags, struct pk_cursor *fields,
                        struct pk_error *err) {
    uint32_t pid = pk_cursor_u32(fields), parent_pid = pk_cursor_u32(fields);
    uint32_t tid = pk_cursor_u32(fields), parent_tid = pk_cursor_u32(fields);
    if (!name_thread(machine, tid, pk_map_get(&machine->thread_names, parent_tid), err))
        return false;
    if (pid == parent_pid || flags & PERF_RECORD_MISC_FORK_EXEC)
        return true;
    struct pk_perf_process *child, *parent;
    return pk_perf_machine_process(machine, pid, &child, err) &&
           pk_perf_machine_process(machine, parent_pid, &parent, err) &&
           pk_perf_machine_process(machine, pid, &child, err) &&
           count_ranges(machine, parent->space.ranges.count, err) &&
           pk_space_inherit(&child->space, &parent->space, err);
}

/* Mappings. */

/* The unwinder opens files, and the vDSO is none. */
static bool map_copy(struct pk_space *space, const struct pk_maps_line *line, struct pk_text bytes,
                     struct pk_error *err) {
    int fd = -1;
    char path[32];
    bool ok = pk_file_scratch(&fd, err) && pk_file_write_at(fd, bytes.at, bytes.length, 0, err) &&
              snprintf(path, sizeof path, "/proc/self/fd/%d", fd) && pk_space_map(space, line, path, err);
    if (fd >= 0)
        close(fd);
    return ok;
}

static bool map_code(struct pk_perf_machine *machine, struct pk_space *space, const struct pk_maps_line *line,
                     const char *build_id, struct pk_error *err) {
    const struct pk_module module = {.path = pk_text_of(line->path),
                                     .build_id = pk_text_of(build_id),
                                     .start = line->start,
                                     .end = line->end,
                                     .file_offset = line->offset,
                                     .is_program = !space->ranges.count};
    const uint64_t identity[] = {pk_digest_bytes(module.path.at, module.path.length).check,
                                 pk_digest_bytes(build_id, module.build_id.length).check, line->start, line->end,
                                 line->offset};
    struct pk_digest key = pk_digest_bytes(identity, sizeof identity);
    pk_module_id id = pk_map_get_digest(&machine->module_ids, key);
    const struct pk_elf *elf = NULL;
    if ((!id && !(pk_resolver_add_module(machine->resolver, &module, &id, err) &&
                  pk_map_set_digest(&machine->module_ids, key, id, err))) ||
        (machine->unwinds && !pk_resolver_elf(machine->resolver, id, &elf, err)))
        return false;
    if (elf && line->path[0] == '[' ? !map_copy(space, line, elf->bytes, err)
                                    : !pk_space_map(space, line, elf && elf->has_code ? elf->path : NULL, err))
        return false;
    const struct pk_placed *placed = pk_space_find(space, line->start)->placed;
    if (placed && !pk_vec_extend(&machine->modules, (size_t)placed->id + 1, err))
        return false;
    if (placed)
        machine->modules.items[placed->id] = id;
    return true;
}

static bool follow_mapping(struct pk_perf_machine *machine, const struct pk_perf_record *record,
                           struct pk_cursor *fields, struct pk_error *err) {
    enum { FILE_ID_BYTES = 24, MAX_ID_BYTES = 20 };
    uint32_t pid = pk_cursor_u32(fields);
    pk_cursor_u32(fields);
    struct pk_maps_line line = {.start = pk_cursor_u64(fields)};
    line.end = line.start + pk_cursor_u64(fields);
    line.offset = pk_cursor_u64(fields);
    line.executable = !(record->flags & PERF_RECORD_MISC_MMAP_DATA);
    char own_id[2 * PK_MAX_BUILD_ID_BYTES + 1] = "";
    if (record->type == PERF_RECORD_MMAP2) {
        struct pk_cursor file = pk_cursor_sub(fields, FILE_ID_BYTES);
        uint8_t id_bytes = (uint8_t)pk_cursor_u32(&file);
        if (record->flags & MMAP_HAS_BUILD_ID && id_bytes <= MAX_ID_BYTES)
            pk_build_id_write(own_id, pk_cursor_bytes(&file, id_bytes));
        pk_cursor_u64(fields);
    }
    struct pk_text path = pk_cursor_string(fields);
    uint16_t mode = record->flags & PERF_RECORD_MISC_CPUMODE_MASK;
    if (mode == PERF_RECORD_MISC_KERNEL && pk_text_starts(path, PERF_KERNEL_PATH)) {
        struct pk_kernel_identity *kernel = &machine->kernel.recorded;
        struct pk_text listed = pk_perf_data_build_id(machine->header, pk_text_of(PERF_KERNEL_PATH));
        kernel->text_start = line.offset; /* perf puts the address of `_text` there */
        snprintf(kernel->build_id, sizeof kernel->build_id, "%s", *own_id ? own_id : listed.at);
    }
    if (mode != PERF_RECORD_MISC_USER || !line.executable || line.start >= line.end || !path.length)
        return true;

    line.path = path.at;
    struct pk_perf_process *process;
    if (!pk_perf_machine_process(machine, pid, &process, err) || !count_ranges(machine, 1, err))
        return false;
    /* A JIT compiler maps its jitdump only to have the path recorded. */
    if (pk_names_jit_code(line.path))
        return process->jit || (pk_perf_machine_jit(machine, process, err) &&
                                pk_jit_map_read(pk_resolver_jit_map(machine->resolver, process->jit), line.path, err));
    if (pk_text_starts(path, "//anon"))
        return pk_space_map(&process->space, &line, NULL, err);
    return map_code(machine, &process->space, &line, *own_id ? own_id : pk_perf_data_build_id(machine->header, path).at,
                    err);
}

bool pk_perf_machine_follow(struct pk_perf_machine *machine, const struct pk_perf_record *record,
                            struct pk_error *err) {
    struct pk_cursor fields = pk_cursor_over(record->fields, 0);
    bool ok = true;
    if (record->type == PERF_RECORD_MMAP || record->type == PERF_RECORD_MMAP2)
        ok = follow_mapping(machine, record, &fields, err);
    else if (record->type == PERF_RECORD_COMM)
        ok = follow_name(machine, &fields, err);
    else if (record->type == PERF_RECORD_FORK)
        ok = follow_fork(machine, record->flags, &fields, err);
    return ok && (pk_cursor_ok(&fields) || pk_fail(err, PK_E_FORMAT, "a record stops short of its fields"));
}

void pk_perf_machine_fini(struct pk_perf_machine *machine) {
    for (size_t i = 0; i < machine->processes.count; i++)
        pk_space_fini(&machine->processes.items[i].space);
    pk_vec_free(&machine->processes);
    pk_map_fini(&machine->process_ids);
    pk_map_fini(&machine->thread_names);
    pk_map_fini(&machine->module_ids);
    pk_strtab_fini(&machine->names);
    pk_binaries_fini(&machine->binaries);
    pk_vec_free(&machine->modules);
    pk_kernel_frames_fini(&machine->kernel);
    pk_resolver_close(machine->resolver);
}
