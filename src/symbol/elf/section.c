#include "symbol/elf/section.h"

#include "base/limits.h"

#include <libdeflate.h>
#include <stdio.h>
#include <sys/mman.h>
#define ZLIB_CONST
#include <zlib.h>
#include <zstd.h>

enum { COMPRESS_ZSTD = 2 /* ELFCOMPRESS_ZSTD, which older headers lack */, INFLATE_STEP = 64 * 1024 };

/* With a NUL after the end. Faulting in small pages takes half as long as filling them, so a large section gets huge
 * ones. */
static size_t buffer_bytes(size_t size) {
    enum { HUGE_PAGE_BYTES = 2 << 20 };
    return size < HUGE_PAGE_BYTES / 4 ? size + 1 : (size / HUGE_PAGE_BYTES + 1) * HUGE_PAGE_BYTES;
}

static bool prepare(struct pk_section *section, uint32_t method, uint64_t size, struct pk_cursor *cur,
                    struct pk_error *err) {
    section->packed = pk_cursor_bytes(cur, pk_cursor_left(cur));
    if (!pk_cursor_ok(cur) || (method != ELFCOMPRESS_ZLIB && method != COMPRESS_ZSTD) ||
        size > PK_FREE_EXPANSION + section->packed.length * PK_MAX_EXPANSION) {
        section->damaged = true;
        return true;
    }
    /* Mapped, so that what is never decompressed takes no memory, whatever size the header claims. */
    void *buffer =
        mmap(NULL, buffer_bytes(size), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (buffer == MAP_FAILED)
        return pk_fail_memory(err);
    madvise(buffer, buffer_bytes(size), MADV_HUGEPAGE);
    section->buffer = buffer;
    section->bytes = (struct pk_text){section->buffer, size};
    if (method == COMPRESS_ZSTD)
        return true;
    if (!pk_array_new(section->stream, 1, err))
        return false;
    /* The checksum is at the end, which is seldom reached. */
    return (inflateInit(section->stream) == Z_OK && inflateValidate(section->stream, false) == Z_OK) ||
           pk_fail_memory(err);
}

bool pk_section_init(struct pk_section *out, const struct pk_elf *elf, const char *name, struct pk_error *err) {
    char old_name[64];
    GElf_Shdr header;
    *out = (struct pk_section){.elf = elf, .bytes = {"", 0}};
    struct pk_text bytes = pk_elf_section(elf, name, &header);
    if (bytes.length && !(header.sh_flags & SHF_COMPRESSED)) {
        out->bytes = bytes;
        out->ready = bytes.length;
        return true;
    }
    if (bytes.length) {
        struct pk_cursor cur = pk_elf_cursor(elf, bytes);
        uint32_t method = pk_cursor_u32(&cur);
        pk_cursor_bytes(&cur, elf->word_bytes - 4u);
        uint64_t size = pk_cursor_word(&cur);
        pk_cursor_word(&cur);
        return prepare(out, method, size, &cur, err);
    }
    snprintf(old_name, sizeof old_name, ".z%s", name + 1);
    bytes = pk_elf_section(elf, old_name, NULL);
    if (!pk_text_starts(bytes, "ZLIB"))
        return true;
    struct pk_cursor cur = pk_cursor_over(pk_text_after(bytes, 4), 0);
    cur.big_endian = true;
    uint64_t size = pk_cursor_u64(&cur);
    return prepare(out, ELFCOMPRESS_ZLIB, size, &cur, err);
}

struct pk_section pk_section_view(struct pk_section *section, uint64_t offset) {
    struct pk_cursor cur = pk_section_read(section, offset, UINT64_MAX);
    struct pk_text bytes = pk_cursor_bytes(&cur, pk_cursor_left(&cur));
    return (struct pk_section){.elf = section->elf, .bytes = bytes, .ready = bytes.length};
}

void pk_section_fini(struct pk_section *section) {
    if (section->stream)
        inflateEnd(section->stream);
    free(section->stream);
    if (section->buffer)
        munmap(section->buffer, buffer_bytes(section->bytes.length));
}

static uInt at_most_one_step(size_t bytes) {
    return bytes < INFLATE_STEP ? (uInt)bytes : INFLATE_STEP;
}

/* libdeflate is over twice as fast as zlib but cannot stop early, and many profiles touch only the start of libc. */
bool pk_section_needs_all(const struct pk_section *section, uint64_t end) {
    return section->buffer && !section->tried_whole && section->ready < section->bytes.length &&
           (!section->stream || end > section->bytes.length / 4);
}

/* If libdeflate fails, zlib still gives what comes before the damage. */
static void decompress_whole(struct pk_section *section) {
    struct pk_text packed = section->packed;
    size_t size = section->bytes.length;
    bool ok;
    if (section->stream) {
        struct libdeflate_decompressor *decompressor = libdeflate_alloc_decompressor();
        ok = decompressor && libdeflate_zlib_decompress(decompressor, packed.at, packed.length, section->buffer, size,
                                                        NULL) == LIBDEFLATE_SUCCESS;
        libdeflate_free_decompressor(decompressor);
    } else {
        ok = ZSTD_decompress(section->buffer, size, packed.at, packed.length) == size;
        section->damaged = !ok;
    }
    section->tried_whole = true;
    if (ok)
        section->ready = size;
}

static void inflate_one_step(struct pk_section *section) {
    z_stream *stream = section->stream;
    stream->next_in = (const Bytef *)section->packed.at + stream->total_in;
    stream->avail_in = at_most_one_step(section->packed.length - stream->total_in);
    stream->next_out = (Bytef *)section->buffer + section->ready;
    stream->avail_out = at_most_one_step(section->bytes.length - section->ready);
    int status = inflate(stream, Z_NO_FLUSH);
    section->ready = stream->total_out;
    section->damaged = status != Z_OK && (status != Z_STREAM_END || section->ready != section->bytes.length);
}

struct pk_cursor pk_section_read(struct pk_section *section, uint64_t offset, uint64_t length) {
    size_t size = section->bytes.length;
    size_t end = offset > size ? 0 : length < size - offset ? offset + length : size;
    if (section->ready < end && pk_section_needs_all(section, end))
        decompress_whole(section);
    while (section->ready < end && !section->damaged)
        inflate_one_step(section);
    struct pk_text ready = {section->bytes.at, section->ready < end ? section->ready : end};
    struct pk_cursor cur = pk_elf_cursor(section->elf, ready);
    pk_cursor_bytes(&cur, offset);
    return cur;
}

struct pk_cursor pk_section_unit(struct pk_section *section, uint64_t offset, size_t *offset_bytes) {
    struct pk_cursor cur = pk_section_read(section, offset, 12);
    uint64_t length = pk_cursor_u32(&cur);
    *offset_bytes = length == UINT32_MAX ? 8 : 4;
    if (length == UINT32_MAX)
        length = pk_cursor_u64(&cur);
    if (!pk_cursor_ok(&cur))
        return cur;
    cur = pk_section_read(section, pk_cursor_offset(&cur), length);
    return pk_cursor_sub(&cur, length);
}
