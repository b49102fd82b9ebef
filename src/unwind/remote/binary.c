#include "unwind/remote/binary.h"

#include "unwind/remote/memory.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

/* A mapping can be of any file, so a device or a pipe is never opened. An `inode` of 0 accepts any. */
static bool try_file(struct pk_mapped_binary *binary, const char *path, uint64_t inode, struct pk_error *err) {
    struct stat status;
    if (binary->elf || stat(path, &status) != 0 || !S_ISREG(status.st_mode) || (inode && status.st_ino != inode))
        return true;
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return true;
    void *pages = mmap(NULL, (size_t)status.st_size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_NORESERVE, fd, 0);
    close(fd);
    return pages == MAP_FAILED || pk_elf_adopt(pages, (size_t)status.st_size, binary->path, &binary->elf, err);
}

static bool is_part(const struct pk_maps_line *line, const struct pk_mapped_binary *binary) {
    return line->readable && line->inode == binary->inode && strcmp(line->path, binary->path) == 0;
}

/* Puts the loaded parts back at their offsets, from the last, since data shares a page with what precedes it and has
 * been written to. Sections are not loaded, except in the vDSO, so the header must not point to any. */
static bool try_memory(struct pk_mapped_binary *binary, pid_t pid, struct pk_error *err) {
    struct pk_maps maps = {0};
    struct pk_error gone;
    size_t bytes = 0;
    if (!binary->elf && pk_maps_read(&maps, pid, &gone))
        for (const struct pk_maps_line *line = maps.lines.items; line < maps.lines.items + maps.lines.count; line++)
            if (is_part(line, binary) && line->offset + line->end - line->start > bytes)
                bytes = line->offset + line->end - line->start;
    char *pages = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    for (size_t i = maps.lines.count; pages != MAP_FAILED && i--;) {
        const struct pk_maps_line *line = &maps.lines.items[i];
        if (is_part(line, binary) && (line->offset == 0 || memcmp(pages, ELFMAG, SELFMAG) != 0))
            pk_process_read(pid, line->start, pages + line->offset, line->end - line->start);
    }
    pk_maps_fini(&maps);
    if (pages == MAP_FAILED)
        return true;
    if (binary->inode) {
        Elf64_Ehdr *header = (Elf64_Ehdr *)pages;
        header->e_shoff = header->e_shnum = header->e_shstrndx = 0;
    }
    return pk_elf_adopt(pages, bytes, binary->path, &binary->elf, err);
}

/* The kernel names a file from our root if it can, and otherwise from the process's. Some file systems give /proc
 * another inode number than `stat`, so a file that is still there is taken in the end whatever its number. */
static bool find_file(struct pk_mapped_binary *binary, pid_t pid, const struct pk_maps_line *line,
                      struct pk_error *err) {
    char rooted[PATH_MAX + 32], program[32], mapped[96];
    snprintf(rooted, sizeof rooted, "/proc/%d/root%s", pid, line->path);
    snprintf(program, sizeof program, "/proc/%d/exe", pid);
    snprintf(mapped, sizeof mapped, "/proc/%d/map_files/%" PRIx64 "-%" PRIx64, pid, line->start, line->end);
    return try_file(binary, rooted, line->inode, err) && try_file(binary, line->path, line->inode, err) &&
           try_file(binary, program, line->inode, err) && try_file(binary, mapped, line->inode, err) &&
           (line->deleted || try_file(binary, rooted, 0, err));
}

bool pk_mapped_binary_open(pid_t pid, const struct pk_maps_line *line, const char *local_path,
                           struct pk_mapped_binary **out, struct pk_error *err) {
    struct pk_mapped_binary *binary;
    if (!pk_array_new(binary, 1, err))
        return false;
    *binary = (struct pk_mapped_binary){.path = strdup(line->path), .device = line->device, .inode = line->inode};
    bool ok = binary->path || pk_fail_memory(err);
    if (pid)
        ok = ok && (!line->inode || find_file(binary, pid, line, err)) && try_memory(binary, pid, err);
    else
        ok = ok && (!local_path || try_file(binary, local_path, 0, err));
    if (!ok)
        pk_mapped_binary_close(binary);
    *out = ok ? binary : NULL;
    return ok;
}

void pk_mapped_binary_close(struct pk_mapped_binary *binary) {
    if (!binary)
        return;
    pk_elf_close(binary->elf);
    pk_vec_free(&binary->own_rows);
    pk_map_fini(&binary->rule_ids);
    pk_vec_free(&binary->rules);
    free(binary->path);
    free(binary);
}

static const GElf_Phdr *segment_at(const struct pk_elf *elf, uint64_t address) {
    for (size_t i = 0; elf && i < elf->segments.count; i++) {
        const GElf_Phdr *segment = &elf->segments.items[i];
        if (segment->p_type == PT_LOAD && address - segment->p_vaddr < segment->p_filesz &&
            segment->p_offset <= elf->bytes.length && segment->p_filesz <= elf->bytes.length - segment->p_offset)
            return segment;
    }
    return NULL;
}

struct pk_text pk_mapped_binary_bytes(const struct pk_mapped_binary *binary, uint64_t address) {
    const GElf_Phdr *segment = segment_at(binary->elf, address);
    if (!segment)
        return (struct pk_text){"", 0};
    struct pk_text whole = {binary->elf->bytes.at + segment->p_offset, segment->p_filesz};
    return pk_text_after(whole, address - segment->p_vaddr);
}

static struct pk_cfi tables_in(struct pk_text bytes, uint64_t address) {
    uintptr_t low = (uintptr_t)bytes.at;
    return (struct pk_cfi){low, low + bytes.length, address - low, .base = (const unsigned char *)bytes.at};
}

static bool use_header(struct pk_mapped_binary *binary) {
    for (size_t i = 0; i < binary->elf->segments.count; i++) {
        const GElf_Phdr *header = &binary->elf->segments.items[i], *segment;
        if (header->p_type == PT_GNU_EH_FRAME && (segment = segment_at(binary->elf, header->p_vaddr))) {
            binary->cfi = tables_in(pk_mapped_binary_bytes(binary, segment->p_vaddr), segment->p_vaddr);
            return pk_cfi_use_header(&binary->cfi, binary->cfi.base + (header->p_vaddr - segment->p_vaddr));
        }
    }
    return false;
}

static int compare_rows(const void *a, const void *b) {
    return PK_ORDER(((const struct pk_cfi_row *)a)->function, ((const struct pk_cfi_row *)b)->function);
}

/* gcc links static programs without an .eh_frame_hdr. */
static void index_entries(struct pk_mapped_binary *binary) {
    GElf_Shdr section = {0};
    struct pk_text bytes = pk_elf_section(binary->elf, ".eh_frame", &section);
    binary->cfi = tables_in(bytes, section.sh_addr);
    struct pk_cfi_row row;
    struct pk_error err;
    for (const unsigned char *entry = binary->cfi.base; pk_cfi_next_row(&binary->cfi, &entry, &row);)
        if (!pk_vec_push(&binary->own_rows, row, &err))
            return;
    pk_vec_sort(&binary->own_rows, compare_rows);
    binary->cfi.rows = binary->own_rows.items;
    binary->cfi.row_count = binary->own_rows.count;
}

/* Go writes no .eh_frame. It keeps frame pointers, but not in a leaf without a frame, whose caller they would skip. */
static struct pk_rule go_rule(const struct pk_go_table *table, uint64_t address) {
    int32_t bytes = pk_go_table_frame_bytes(table, address);
    if (bytes < 0 || bytes > INT32_MAX - 8)
        return (struct pk_rule){.kind = bytes == PK_GO_OUTERMOST_FRAME ? PK_RULE_OUTERMOST : PK_RULE_MISSING};
    return (struct pk_rule){bytes + 8, bytes ? -16 : 0, PK_RULE_FROM_SP};
}

struct pk_rule pk_mapped_binary_rule(struct pk_mapped_binary *binary, uint64_t address) {
    uint32_t id = pk_map_get(&binary->rule_ids, address);
    if (id)
        return binary->rules.items[id - 1];
    if (!binary->indexed && binary->elf) {
        if (!use_header(binary))
            index_entries(binary);
        pk_go_table_find(&binary->go_table, binary->elf);
    }
    binary->indexed = true;
    struct pk_rule rule = pk_cfi_rule(&binary->cfi, address, NULL);
    if (rule.kind == PK_RULE_MISSING)
        rule = go_rule(&binary->go_table, address);
    struct pk_error uncached;
    if (pk_vec_push(&binary->rules, rule, &uncached) &&
        !pk_map_set(&binary->rule_ids, address, (uint32_t)binary->rules.count, &uncached))
        binary->rules.count--;
    return rule;
}
