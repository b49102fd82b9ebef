#include "symbol/elf/file.h"

#include <dwarf.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

struct pk_cursor pk_elf_cursor(const struct pk_elf *elf, struct pk_text bytes) {
    struct pk_cursor cur = pk_cursor_over(bytes, 0);
    cur.big_endian = elf->big_endian;
    cur.word_bytes = elf->word_bytes;
    return cur;
}

static struct pk_text file_bytes(const struct pk_elf *elf, uint64_t offset, uint64_t length) {
    struct pk_cursor cur = pk_cursor_over(elf->bytes, 0);
    pk_cursor_bytes(&cur, offset);
    return pk_cursor_bytes(&cur, length);
}

struct pk_text pk_elf_section(const struct pk_elf *elf, const char *name, GElf_Shdr *header) {
    GElf_Shdr unused;
    size_t names;
    header = header ? header : &unused;
    if (elf_getshdrstrndx(elf->handle, &names) != 0)
        return (struct pk_text){"", 0};
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf->handle, section));) {
        const char *found = gelf_getshdr(section, header) ? elf_strptr(elf->handle, names, header->sh_name) : NULL;
        if (found && header->sh_type != SHT_NOBITS && strcmp(found, name) == 0)
            return file_bytes(elf, header->sh_offset, header->sh_size);
    }
    return (struct pk_text){"", 0};
}

void pk_build_id_write(char out[2 * PK_MAX_BUILD_ID_BYTES + 1], struct pk_text id) {
    out[0] = '\0';
    for (size_t i = 0; id.length <= PK_MAX_BUILD_ID_BYTES && i < id.length; i++)
        snprintf(out + 2 * i, 3, "%02x", (unsigned char)id.at[i]);
}

static void find_build_id(struct pk_elf *elf, struct pk_text notes, uint64_t alignment) {
    struct pk_cursor cur = pk_elf_cursor(elf, notes);
    uint64_t mask = alignment == 8 ? 7 : 3;
    while (!elf->build_id[0] && pk_cursor_left(&cur)) {
        uint32_t name_bytes = pk_cursor_u32(&cur), value_bytes = pk_cursor_u32(&cur), type = pk_cursor_u32(&cur);
        struct pk_text name = pk_cursor_bytes(&cur, name_bytes);
        pk_cursor_bytes(&cur, -pk_cursor_used(&cur) & mask);
        struct pk_text value = pk_cursor_bytes(&cur, value_bytes);
        if (type == NT_GNU_BUILD_ID && pk_text_same(name, (struct pk_text){ELF_NOTE_GNU, sizeof ELF_NOTE_GNU}))
            pk_build_id_write(elf->build_id, value);
        pk_cursor_bytes(&cur, -pk_cursor_used(&cur) & mask);
    }
}

static bool read_headers(struct pk_elf *elf, const GElf_Ehdr *header, struct pk_error *err) {
    elf->word_bytes = header->e_ident[EI_CLASS] == ELFCLASS32 ? 4 : 8;
    elf->big_endian = header->e_ident[EI_DATA] == ELFDATA2MSB;
    elf->is_program = elf->fixed_address = header->e_type == ET_EXEC;
    find_build_id(elf, pk_elf_section(elf, ".note.gnu.build-id", NULL), 4);

    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(elf->handle, i, &segment); i++) {
        if (segment.p_type == PT_NOTE)
            find_build_id(elf, file_bytes(elf, segment.p_offset, segment.p_filesz), segment.p_align);
        if (segment.p_type == PT_LOAD && segment.p_flags & PF_X && segment.p_filesz == segment.p_memsz)
            elf->has_code = true;
        elf->is_program |= segment.p_type == PT_INTERP;
        if (!pk_vec_push(&elf->segments, segment, err))
            return false;
    }

    static const char *const stub_sections[] = {".plt", ".plt.got", ".plt.sec"};
    for (size_t i = 0; i < PK_COUNT(stub_sections); i++) {
        GElf_Shdr section;
        if (pk_elf_section(elf, stub_sections[i], &section).length &&
            !pk_ranges_add(&elf->stubs, section.sh_addr, section.sh_addr + section.sh_size, 0, err))
            return false;
    }
    pk_ranges_sort(&elf->stubs);
    return true;
}

/* A profile can name any path, so a device or a pipe is never opened. */
static bool map_file(struct pk_elf *elf) {
    struct stat status;
    if (stat(elf->path, &status) != 0 || !S_ISREG(status.st_mode) || status.st_size < EI_NIDENT)
        return false;
    int fd = open(elf->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return false;
    /* libelf takes an image in memory to be writable. */
    void *image = mmap(NULL, (size_t)status.st_size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_NORESERVE, fd, 0);
    close(fd);
    if (image == MAP_FAILED)
        return false;
    elf->bytes = (struct pk_text){image, (size_t)status.st_size};
    elf->modified_s = status.st_mtime;
    elf_version(EV_CURRENT);
    elf->handle = elf_memory(image, elf->bytes.length);
    return elf->handle != NULL;
}

bool pk_elf_open(const char *path, struct pk_elf **out, struct pk_error *err) {
    struct pk_elf *elf;
    GElf_Ehdr header;
    *out = NULL;
    if (!pk_array_new(elf, 1, err))
        return false;
    elf->path = realpath(path, NULL);
    bool ok = elf->path || errno != ENOMEM || pk_fail_memory(err);
    if (elf->path && map_file(elf) && gelf_getehdr(elf->handle, &header) && (ok = read_headers(elf, &header, err)))
        *out = elf;
    else
        pk_elf_close(elf);
    return ok;
}

bool pk_elf_adopt(void *pages, size_t bytes, const char *name, struct pk_elf **out, struct pk_error *err) {
    struct pk_elf *elf;
    GElf_Ehdr header;
    *out = NULL;
    if (!pk_array_new(elf, 1, err)) {
        munmap(pages, bytes);
        return false;
    }
    elf_version(EV_CURRENT);
    *elf = (struct pk_elf){.handle = elf_memory(pages, bytes), .bytes = {pages, bytes}, .path = strdup(name)};
    bool ok = elf->path || pk_fail_memory(err);
    if (ok && gelf_getehdr(elf->handle, &header) && (ok = read_headers(elf, &header, err)))
        *out = elf;
    else
        pk_elf_close(elf);
    return ok;
}

void pk_elf_close(struct pk_elf *elf) {
    if (!elf)
        return;
    elf_end(elf->handle);
    if (elf->bytes.at)
        munmap((void *)elf->bytes.at, elf->bytes.length);
    pk_vec_free(&elf->segments);
    pk_vec_free(&elf->stubs);
    free(elf->path);
    free(elf);
}

bool pk_elf_address_of(const struct pk_elf *elf, uint64_t offset, uint64_t *address) {
    for (size_t i = 0; i < elf->segments.count; i++) {
        const GElf_Phdr *segment = &elf->segments.items[i];
        if (segment->p_type == PT_LOAD && segment->p_flags & PF_X && offset - segment->p_offset < segment->p_filesz) {
            *address = offset - segment->p_offset + segment->p_vaddr;
            return true;
        }
    }
    return false;
}

bool pk_elf_maps_as(const struct pk_elf *elf, uint64_t offset, uint64_t bytes) {
    for (size_t i = 0; i < elf->segments.count; i++) {
        const GElf_Phdr *segment = &elf->segments.items[i];
        for (uint64_t page = 4096; page <= 65536 && segment->p_type == PT_LOAD && segment->p_flags & PF_X; page *= 4)
            if (offset == (segment->p_offset & -page) &&
                offset + bytes == ((segment->p_offset + segment->p_filesz + page - 1) & -page))
                return true;
    }
    return false;
}

/* From a link-time address to the end of the segment of `type` that holds it. */
static struct pk_cursor cursor_at(const struct pk_elf *elf, uint32_t type, uint64_t address) {
    struct pk_text bytes = {"", 0};
    for (size_t i = 0; i < elf->segments.count; i++) {
        const GElf_Phdr *segment = &elf->segments.items[i];
        uint64_t skipped = address - segment->p_vaddr;
        if (segment->p_type == type && skipped < segment->p_filesz)
            bytes = file_bytes(elf, segment->p_offset + skipped, segment->p_filesz - skipped);
    }
    return pk_elf_cursor(elf, bytes);
}

static uint64_t take_relative(struct pk_cursor *cur, uint64_t base) {
    return base + (uint64_t)(int32_t)pk_cursor_u32(cur);
}

/* An entry's length is encoded like its start. The start is known, which tells the two usual widths apart. */
static bool entry_covers(const struct pk_elf *elf, uint64_t entry, uint64_t start, uint64_t address) {
    enum { HEADER_BYTES = 8 };
    struct pk_cursor narrow = cursor_at(elf, PT_LOAD, entry + HEADER_BYTES), wide = narrow;
    uint64_t wide_start = pk_cursor_word(&wide);
    if (wide_start == start || wide_start + entry + HEADER_BYTES == start)
        return address - start < pk_cursor_word(&wide);
    return take_relative(&narrow, entry + HEADER_BYTES) == start && address - start < pk_cursor_u32(&narrow);
}

/* .eh_frame_hdr is a sorted table of function starts and their entries, both relative to the header. */
bool pk_elf_unwind_entry(const struct pk_elf *elf, uint64_t address, uint64_t *start) {
    enum { ROW_BYTES = 8 };
    uint64_t base = 0, entry = 0;
    for (size_t i = 0; i < elf->segments.count; i++)
        if (elf->segments.items[i].p_type == PT_GNU_EH_FRAME)
            base = elf->segments.items[i].p_vaddr;
    struct pk_cursor table = cursor_at(elf, PT_GNU_EH_FRAME, base);
    static const char usual[] = {1, DW_EH_PE_pcrel | DW_EH_PE_sdata4, DW_EH_PE_udata4,
                                 DW_EH_PE_datarel | DW_EH_PE_sdata4};
    if (!pk_text_same(pk_cursor_bytes(&table, sizeof usual), (struct pk_text){usual, sizeof usual}))
        return false;
    pk_cursor_u32(&table);
    size_t low = 0, high = pk_cursor_u32(&table);
    if (high > pk_cursor_left(&table) / ROW_BYTES)
        return false;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        struct pk_cursor row = table;
        pk_cursor_bytes(&row, middle * ROW_BYTES);
        uint64_t row_start = take_relative(&row, base);
        if (row_start <= address) {
            *start = row_start;
            entry = take_relative(&row, base);
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low && entry_covers(elf, entry, *start, address);
}
