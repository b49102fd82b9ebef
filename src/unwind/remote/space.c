#include "unwind/remote/space.h"

#include <stdio.h>
#include <sys/stat.h>

static bool find_binary(struct pk_space *space, const struct pk_maps_line *line, const char *local_path, uint32_t *id,
                        struct pk_error *err) {
    struct pk_binaries *all = space->binaries;
    const uint64_t identity[] = {line->device, line->inode, pk_digest_bytes(line->path, strlen(line->path)).check,
                                 local_path ? pk_digest_bytes(local_path, strlen(local_path)).check : 0};
    struct pk_digest key = pk_digest_bytes(identity, sizeof identity);
    *id = pk_map_get_digest(&all->opened_ids, key);
    /* A process that had ended could not show the file, where this one may. */
    if (*id && (all->opened.items[*id - 1]->elf || !space->pid))
        return true;
    struct pk_mapped_binary *binary;
    if (!pk_vec_reserve(&all->opened, all->opened.count + 1, err) ||
        !pk_mapped_binary_open(space->pid, line, local_path, &binary, err))
        return false;
    if (*id && !binary->elf) {
        pk_mapped_binary_close(binary);
        return true;
    }
    all->opened.items[all->opened.count++] = binary;
    *id = (uint32_t)all->opened.count;
    return pk_map_set_digest(&all->opened_ids, key, *id, err);
}

/* A mapping starts at a page, which may be before its segment. */
static uint64_t link_address(const struct pk_elf *elf, const struct pk_maps_line *line) {
    for (size_t i = 0; elf && i < elf->segments.count; i++) {
        const GElf_Phdr *segment = &elf->segments.items[i];
        if (segment->p_type == PT_LOAD && segment->p_flags & PF_X &&
            segment->p_offset < line->offset + (line->end - line->start) &&
            line->offset < segment->p_offset + segment->p_filesz)
            return segment->p_vaddr - segment->p_offset + line->offset;
    }
    return line->offset;
}

/* libc has an interpreter too, and a static PIE has none, so the process is asked if it is still there. */
static bool is_program(pid_t pid, const struct pk_mapped_binary *binary) {
    char path[32];
    struct stat status;
    snprintf(path, sizeof path, "/proc/%d/exe", pid);
    if (pid && stat(path, &status) == 0 && status.st_ino == binary->inode)
        return true;
    return binary->elf && binary->elf->is_program && !strstr(pk_base_name(binary->path), ".so");
}

static bool place(struct pk_space *space, const struct pk_maps_line *line, const char *local_path,
                  const struct pk_placed **out, struct pk_error *err) {
    struct pk_binaries *all = space->binaries;
    uint32_t binary_id;
    if (!find_binary(space, line, local_path, &binary_id, err))
        return false;
    const uint64_t identity[] = {binary_id, line->start, line->end, line->offset};
    struct pk_digest key = pk_digest_bytes(identity, sizeof identity);
    uint32_t id = pk_map_get_digest(&all->placed_ids, key);
    if (!id) {
        struct pk_mapped_binary *binary = all->opened.items[binary_id - 1];
        struct pk_placed *placed = pk_arena_alloc(&all->arena, sizeof *placed);
        if (!placed)
            return pk_fail_memory(err);
        id = (uint32_t)all->placed.count + 1;
        *placed = (struct pk_placed){line->start, line->end, link_address(binary->elf, line),
                                     binary,      id,        is_program(space->pid, binary)};
        if (!pk_vec_push(&all->placed, placed, err) || !pk_map_set_digest(&all->placed_ids, key, id, err))
            return false;
    }
    *out = all->placed.items[id - 1];
    return true;
}

/* The index of the first range that ends after `address`. */
static size_t first_after(const struct pk_space *space, uint64_t address) {
    size_t low = 0;
    for (size_t high = space->ranges.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (space->ranges.items[middle].end <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static bool put_range(struct pk_space *space, struct pk_code_range range, struct pk_error *err) {
    if (!pk_vec_reserve(&space->ranges, space->ranges.count + 2, err))
        return false;
    struct pk_code_range *items = space->ranges.items, pieces[3];
    size_t first = first_after(space, range.start), last = first, count = 0;
    while (last < space->ranges.count && items[last].start < range.end)
        last++;
    if (first < last && items[first].start < range.start)
        pieces[count++] = (struct pk_code_range){items[first].start, range.start, items[first].placed};
    pieces[count++] = range;
    if (first < last && items[last - 1].end > range.end)
        pieces[count++] = (struct pk_code_range){range.end, items[last - 1].end, items[last - 1].placed};
    memmove(items + first + count, items + last, (space->ranges.count - last) * sizeof *items);
    memcpy(items + first, pieces, count * sizeof *items);
    space->ranges.count += count - (last - first);
    return true;
}

/* The kernel's events call anonymous memory "//anon", and JITs map their code from the others. */
static bool is_binary(const char *path) {
    static const char *const anonymous[] = {"//anon", "/dev/zero", "/anon_hugepage", "/SYSV"};
    for (size_t i = 0; i < PK_COUNT(anonymous); i++)
        if (pk_text_starts(pk_text_of(path), anonymous[i]))
            return false;
    return path[0] == '/' || strcmp(path, "[vdso]") == 0;
}

bool pk_space_map(struct pk_space *space, const struct pk_maps_line *line, const char *local_path,
                  struct pk_error *err) {
    struct pk_code_range range = {line->start, line->end, NULL};
    if (line->start >= line->end)
        return true;
    if (is_binary(line->path) && !place(space, line, local_path, &range.placed, err))
        return false;
    if (range.placed && !range.placed->binary->elf && pk_text_starts(pk_text_of(line->path), "/memfd:"))
        range.placed = NULL;
    return put_range(space, range, err);
}

bool pk_space_load(struct pk_space *space, struct pk_error *err) {
    struct pk_maps maps = {0};
    bool ok = pk_maps_read(&maps, space->pid, err);
    if (ok && maps.lines.count) /* a process that is ending has none */
        space->ranges.count = 0;
    for (size_t i = 0; ok && i < maps.lines.count; i++)
        ok = !maps.lines.items[i].executable || pk_space_map(space, &maps.lines.items[i], NULL, err);
    pk_maps_fini(&maps);
    return ok;
}

bool pk_space_inherit(struct pk_space *child, const struct pk_space *parent, struct pk_error *err) {
    child->ranges.count = 0;
    for (size_t i = 0; i < parent->ranges.count; i++)
        if (!pk_vec_push(&child->ranges, parent->ranges.items[i], err))
            return false;
    return true;
}

const struct pk_code_range *pk_space_find(const struct pk_space *space, uint64_t address) {
    size_t at = first_after(space, address);
    return at < space->ranges.count && space->ranges.items[at].start <= address ? &space->ranges.items[at] : NULL;
}

void pk_space_fini(struct pk_space *space) {
    pk_vec_free(&space->ranges);
}

void pk_binaries_fini(struct pk_binaries *binaries) {
    for (size_t i = 0; i < binaries->opened.count; i++)
        pk_mapped_binary_close(binaries->opened.items[i]);
    pk_vec_free(&binaries->opened);
    pk_vec_free(&binaries->placed);
    pk_map_fini(&binaries->opened_ids);
    pk_map_fini(&binaries->placed_ids);
    pk_arena_fini(&binaries->arena);
}
