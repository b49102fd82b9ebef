#include "symbol/elf/file.h"

#include "base/limits.h"

#include <dwarf.h>
#include <errno.h>
#include <lzma.h>
#include <stdio.h>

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
    elf->whole_bytes = header->e_shoff ? header->e_shoff + (uint64_t)header->e_shnum * header->e_shentsize
                                       : header->e_phoff + (uint64_t)header->e_phnum * header->e_phentsize;

    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(elf->handle, i, &segment); i++) {
        if (segment.p_type == PT_NOTE)
            find_build_id(elf, file_bytes(elf, segment.p_offset, segment.p_filesz), segment.p_align);
        if (segment.p_type == PT_LOAD && segment.p_flags & PF_X && segment.p_filesz == segment.p_memsz)
            elf->has_code = true;
        /* A debug file may keep the segments of its binary, so they count only where no sections are listed. */
        if (!header->e_shoff && segment.p_offset + segment.p_filesz > elf->whole_bytes)
            elf->whole_bytes = segment.p_offset + segment.p_filesz;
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

/* Takes `elf`, whose image may be missing. */
static bool finish_opening(struct pk_elf *elf, struct pk_elf **out, struct pk_error *err) {
    GElf_Ehdr header;
    bool ok = true;
    elf->bytes = elf->image.bytes;
    elf_version(EV_CURRENT);
    if (elf->bytes.length >= EI_NIDENT)
        elf->handle = elf_memory((char *)elf->bytes.at, elf->bytes.length);
    if (elf->handle && gelf_getehdr(elf->handle, &header) && (ok = read_headers(elf, &header, err)))
        *out = elf;
    else
        pk_elf_close(elf);
    return ok;
}

bool pk_elf_open(const char *path, struct pk_elf **out, struct pk_error *err) {
    struct pk_elf *elf;
    *out = NULL;
    if (!pk_array_new(elf, 1, err))
        return false;
    elf->path = realpath(path, NULL);
    if (elf->path && pk_elf_image_map(&elf->image, elf->path))
        return finish_opening(elf, out, err);
    bool ok = elf->path || errno != ENOMEM || pk_fail_memory(err);
    pk_elf_close(elf);
    return ok;
}

static bool open_image(struct pk_elf_image image, const char *path, struct pk_elf **out, struct pk_error *err) {
    struct pk_elf *elf;
    *out = NULL;
    if (!pk_array_new(elf, 1, err)) {
        pk_elf_image_close(&image);
        return false;
    }
    elf->image.bytes = image.bytes;
    if ((elf->path = strdup(path)))
        return finish_opening(elf, out, err);
    pk_elf_close(elf);
    return pk_fail_memory(err);
}

bool pk_elf_adopt(void *pages, size_t bytes, const char *name, struct pk_elf **out, struct pk_error *err) {
    return open_image((struct pk_elf_image){.bytes = {pages, bytes}}, name, out, err);
}

bool pk_elf_open_copy(const char *path, struct pk_text bytes, struct pk_elf **out, struct pk_error *err) {
    struct pk_elf_image image = {0};
    *out = NULL;
    return !bytes.length ||
           (pk_elf_image_copy(&image, bytes) ? open_image(image, path, out, err) : pk_fail_memory(err));
}

bool pk_elf_open_debugdata(const struct pk_elf *elf, struct pk_elf **out, struct pk_error *err) {
    enum { STEP_BYTES = 256 * 1024 };
    struct pk_text packed = pk_elf_section(elf, ".gnu_debugdata", NULL);
    lzma_stream stream = {.next_in = (const uint8_t *)packed.at, .avail_in = packed.length};
    PK_VEC(char) bytes = {0};
    bool ok = true;
    *out = NULL;
    lzma_ret result = packed.length ? lzma_stream_decoder(&stream, PK_MAX_SLURP_BYTES, 0) : LZMA_DATA_ERROR;
    while (result == LZMA_OK && bytes.count < PK_MAX_SLURP_BYTES &&
           (ok = pk_vec_reserve(&bytes, bytes.count + STEP_BYTES, err))) {
        stream.next_out = (uint8_t *)bytes.items + bytes.count;
        stream.avail_out = STEP_BYTES;
        result = lzma_code(&stream, LZMA_FINISH);
        bytes.count += STEP_BYTES - stream.avail_out;
    }
    lzma_end(&stream);
    if (result == LZMA_STREAM_END)
        ok = pk_elf_open_copy(elf->path, (struct pk_text){bytes.items, bytes.count}, out, err);
    pk_vec_free(&bytes);
    return ok;
}

void pk_elf_close(struct pk_elf *elf) {
    if (!elf)
        return;
    elf_end(elf->handle);
    pk_elf_image_close(&elf->image);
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

struct pk_cursor pk_elf_cursor_at(const struct pk_elf *elf, uint64_t address) {
    return cursor_at(elf, PT_LOAD, address);
}

static uint64_t take_relative(struct pk_cursor *cur, uint64_t base) {
    return base + (uint64_t)(int32_t)pk_cursor_u32(cur);
}

/* An entry's length is encoded like its start. The start is known, which tells the two usual widths apart. */
static uint64_t covered_bytes(const struct pk_elf *elf, uint64_t entry, uint64_t start) {
    enum { HEADER_BYTES = 8 };
    struct pk_cursor narrow = cursor_at(elf, PT_LOAD, entry + HEADER_BYTES), wide = narrow;
    uint64_t wide_start = pk_cursor_word(&wide);
    if (wide_start == start || wide_start + entry + HEADER_BYTES == start)
        return pk_cursor_word(&wide);
    return take_relative(&narrow, entry + HEADER_BYTES) == start ? pk_cursor_u32(&narrow) : 0;
}

/* .eh_frame_hdr is a sorted table of function starts and their entries, both relative to the header. */
struct pk_range pk_elf_unwind_entry(const struct pk_elf *elf, uint64_t address) {
    enum { ROW_BYTES = 8 };
    const struct pk_range none = {0};
    uint64_t base = 0, entry = 0, start = 0;
    for (size_t i = 0; i < elf->segments.count; i++)
        if (elf->segments.items[i].p_type == PT_GNU_EH_FRAME)
            base = elf->segments.items[i].p_vaddr;
    struct pk_cursor table = cursor_at(elf, PT_GNU_EH_FRAME, base);
    static const char usual[] = {1, DW_EH_PE_pcrel | DW_EH_PE_sdata4, DW_EH_PE_udata4,
                                 DW_EH_PE_datarel | DW_EH_PE_sdata4};
    if (!pk_text_same(pk_cursor_bytes(&table, sizeof usual), (struct pk_text){usual, sizeof usual}))
        return none;
    pk_cursor_u32(&table);
    size_t low = 0, high = pk_cursor_u32(&table);
    if (high > pk_cursor_left(&table) / ROW_BYTES)
        return none;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        struct pk_cursor row = table;
        pk_cursor_bytes(&row, middle * ROW_BYTES);
        uint64_t row_start = take_relative(&row, base);
        if (row_start <= address) {
            start = row_start;
            entry = take_relative(&row, base);
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    uint64_t bytes = low ? covered_bytes(elf, entry, start) : 0;
    return address - start < bytes ? (struct pk_range){.start = start, .end = start + bytes} : none;
}
