#include "record/memory/areas.h"

#include "sampler/os.h"

#include <elf.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

enum { READ_BYTES = 16 * 1024, LARGEST_GUARD = 256 * 1024, ARENA_BYTES = 64 << 20, MOST_SEGMENTS = 64 };

static bool read_text(struct pk_areas *areas, int proc_fd) {
    struct pk_error ignored;
    int fd = openat(proc_fd, "maps", O_RDONLY | O_CLOEXEC);
    ssize_t got = -1;
    areas->text.count = 0;
    while (fd >= 0 && pk_vec_reserve(&areas->text, areas->text.count + READ_BYTES, &ignored) &&
           (got = read(fd, areas->text.items + areas->text.count, READ_BYTES)) > 0)
        areas->text.count += (size_t)got;
    pk_os_close(fd);
    return got == 0 && areas->text.count;
}

static bool parse_line(struct pk_text line, struct pk_area *area) {
    struct pk_text rights;
    uint64_t major, minor, inode;
    *area = (struct pk_area){0};
    if (!pk_text_take_hex(&line, &area->start) || !pk_text_take(&line, "-") || !pk_text_take_hex(&line, &area->end) ||
        !pk_text_take_word(&line, &rights) || rights.length < 4 || !pk_text_take_hex(&line, &area->offset) ||
        !pk_text_take_hex(&line, &major) || !pk_text_take(&line, ":") || !pk_text_take_hex(&line, &minor) ||
        !pk_text_take_decimal(&line, &inode))
        return false;
    area->name = pk_text_trim(line);
    if (pk_text_ends(area->name, " (deleted)"))
        area->name.length -= strlen(" (deleted)");
    area->object = major || minor ? (major << 20 | minor) * UINT64_C(0x9e3779b97f4a7c15) + inode : 0;
    area->is_accessible = !pk_text_starts(rights, "---");
    area->is_writable = rights.at[1] == 'w';
    area->is_executable = rights.at[2] == 'x';
    area->is_shared = rights.at[3] == 's';
    return true;
}

static bool is_shared_memory(const struct pk_area *area) {
    static const char *const starts[] = {"/dev/zero", "/SYSV", "/dev/shm/", "/memfd:", "/anon_hugepage", "[anon_shmem"};
    for (size_t i = 0; area->is_shared && i < PK_COUNT(starts); i++)
        if (pk_text_starts(area->name, starts[i]))
            return true;
    return false;
}

static enum pkp_area_kind kind_by_name(const struct pk_area *area) {
    if (area->object)
        return is_shared_memory(area) ? PKP_AREA_SHARED : PKP_AREA_FILE;
    if (pk_text_is(area->name, "[heap]"))
        return PKP_AREA_HEAP;
    if (pk_text_is(area->name, "[stack]"))
        return PKP_AREA_STACK;
    return pk_text_starts(area->name, "[v") ? PKP_AREA_FILE : PKP_AREA_ANONYMOUS;
}

/* From the start of a binary's first segment to the end of its last, or 0. */
static uint64_t read_module_bytes(int proc_fd, struct pk_text name) {
    char path[PATH_MAX + 8];
    snprintf(path, sizeof path, "root%.*s", (int)name.length, name.at);
    int fd = openat(proc_fd, path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    Elf64_Ehdr header;
    Elf64_Phdr segments[MOST_SEGMENTS];
    ssize_t got = 0;
    if (fd >= 0 && pread(fd, &header, sizeof header, 0) == sizeof header && !memcmp(header.e_ident, ELFMAG, SELFMAG) &&
        header.e_ident[EI_CLASS] == ELFCLASS64 && header.e_phnum <= MOST_SEGMENTS)
        got = pread(fd, segments, header.e_phnum * sizeof *segments, (off_t)(header.e_phoff & INT64_MAX));
    pk_os_close(fd);
    uint64_t low = UINT64_MAX, high = 0;
    for (ssize_t i = 0; i < got / (ssize_t)sizeof *segments; i++) {
        if (segments[i].p_type != PT_LOAD)
            continue;
        low = low == UINT64_MAX ? segments[i].p_vaddr & -(uint64_t)getpagesize() : low;
        high = segments[i].p_vaddr + segments[i].p_memsz;
    }
    return high > low ? high - low : 0;
}

/* The binary whose areas were met last. */
struct module {
    struct pk_area first;
    bool has_code;
    uint64_t end; /* of its zeroed data, once its writable area has been met */
};

static void follow_module(struct module *module, struct pk_area *area, int proc_fd, struct pk_map *module_bytes) {
    if (area->object != module->first.object || area->is_shared)
        *module = (struct module){.first = *area};
    module->has_code |= area->is_executable;
    if (!module->has_code || !area->is_writable || area->is_shared)
        return;
    uint64_t page = (uint64_t)getpagesize();
    uint32_t pages = pk_map_get(module_bytes, area->object);
    if (!pages) {
        struct pk_error ignored;
        pages = 1 + (uint32_t)((read_module_bytes(proc_fd, area->name) + page - 1) / page);
        if (!pk_map_set(module_bytes, area->object, pages, &ignored))
            return;
    }
    area->kind = PKP_AREA_STATIC;
    module->end = module->first.start + (pages - 1) * page;
}

static bool is_bare(const struct pk_area *area) {
    return area->kind == PKP_AREA_ANONYMOUS && (!area->name.length || pk_text_starts(area->name, "[anon: glibc"));
}

/* glibc puts a guard below a thread's stack. The heap of a further arena begins an aligned reservation. */
static void find_stacks_and_arenas(struct pk_areas *areas) {
    struct pk_area *list = areas->list.items;
    for (size_t i = 1; i + 1 < areas->list.count; i++) {
        struct pk_area *area = &list[i], *below = area - 1, *above = area + 1;
        if (!is_bare(area) || !area->is_writable)
            continue;
        bool has_reserve = above->start == area->end && !above->is_accessible && above->end % ARENA_BYTES == 0;
        if (area->start % ARENA_BYTES == 0 && (has_reserve || area->end % ARENA_BYTES == 0))
            area->kind = PKP_AREA_HEAP;
        else if (below->end == area->start && is_bare(below) && !below->is_accessible &&
                 below->end - below->start <= LARGEST_GUARD)
            area->kind = PKP_AREA_STACK;
    }
}

static bool add_area(struct pk_areas *areas, struct pk_area area) {
    struct pk_error ignored;
    area.is_own = area.start - PKP_OWN_START < PKP_OWN_BYTES || pk_text_find(area.name, "/libprofkit-");
    return area.start >= area.end || pk_vec_push(&areas->list, area, &ignored);
}

bool pk_areas_read(struct pk_areas *areas, int proc_fd, struct pk_map *module_bytes) {
    areas->list.count = 0;
    if (!read_text(areas, proc_fd))
        return false;
    struct pk_text rest = {areas->text.items, areas->text.count}, line;
    struct module module = {0};
    uint64_t reached = 0;
    for (struct pk_area area; pk_text_split(&rest, '\n', &line);) {
        /* Mappings that change between two reads can come twice. */
        if (!parse_line(line, &area) || area.end <= reached || area.start > INT64_MAX)
            continue;
        area.start = area.start < reached ? reached : area.start;
        reached = area.end;
        area.kind = kind_by_name(&area);
        if (area.object) {
            follow_module(&module, &area, proc_fd, module_bytes);
        } else if (area.start < module.end) {
            struct pk_area zeroed = area;
            zeroed.end = area.start = area.end < module.end ? area.end : module.end;
            zeroed.kind = PKP_AREA_STATIC;
            zeroed.name = module.first.name;
            if (!add_area(areas, zeroed))
                return false;
        }
        if (!add_area(areas, area))
            return false;
    }
    find_stacks_and_arenas(areas);
    return true;
}

void pk_areas_fini(struct pk_areas *areas) {
    pk_vec_free(&areas->list);
    pk_vec_free(&areas->text);
}
