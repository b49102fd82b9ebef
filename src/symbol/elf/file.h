/* An ELF file, mapped into memory. What it returns lives as long as it does. A damaged part reads as absent. */
#ifndef PK_SYMBOL_ELF_FILE_H
#define PK_SYMBOL_ELF_FILE_H

#include "base/io/cursor.h"
#include "symbol/dwarf/ranges.h"
#include "symbol/elf/image.h"

#include <gelf.h>

enum { PK_MAX_BUILD_ID_BYTES = 64 };

struct pk_elf {
    Elf *handle;
    struct pk_elf_image image;
    struct pk_text bytes;                         /* the image's */
    uint64_t whole_bytes;                         /* by its headers; more than the image has if it is truncated */
    char *path;                                   /* with links resolved */
    char build_id[2 * PK_MAX_BUILD_ID_BYTES + 1]; /* in hexadecimal, or empty */
    uint8_t word_bytes;
    bool big_endian;
    bool fixed_address; /* not position-independent */
    bool is_program;    /* rather than a library */
    bool has_code;      /* false in a separate debug file */
    PK_VEC(GElf_Phdr) segments;
    pk_ranges stubs; /* the code through which calls into other libraries go */
};

/* `*out` is NULL if `path` is no readable ELF file. */
PK_MUST_USE bool pk_elf_open(const char *path, struct pk_elf **out, struct pk_error *err);
/* The same for private, writable pages of `mmap`, which it takes over. `name` becomes the path. */
PK_MUST_USE bool pk_elf_adopt(void *pages, size_t bytes, const char *name, struct pk_elf **out, struct pk_error *err);
/* The same for a copy of `bytes`, which goes by `path`. */
PK_MUST_USE bool pk_elf_open_copy(const char *path, struct pk_text bytes, struct pk_elf **out, struct pk_error *err);
/* The same for the file of symbols that Fedora and its kin leave, compressed, in a stripped binary. */
PK_MUST_USE bool pk_elf_open_debugdata(const struct pk_elf *elf, struct pk_elf **out, struct pk_error *err);
void pk_elf_close(struct pk_elf *elf);

static inline bool pk_elf_is_truncated(const struct pk_elf *elf) {
    return elf->whole_bytes > elf->bytes.length;
}

/* The bytes of a section as they are in the file, or an empty slice. `header` may be NULL. */
struct pk_text pk_elf_section(const struct pk_elf *elf, const char *name, GElf_Shdr *header);
/* A cursor with the file's byte order and word size. */
struct pk_cursor pk_elf_cursor(const struct pk_elf *elf, struct pk_text bytes);
/* One from a link-time address to the end of its segment. */
struct pk_cursor pk_elf_cursor_at(const struct pk_elf *elf, uint64_t address);
/* Writes a build id in hexadecimal, or nothing but the NUL if it is too long. */
void pk_build_id_write(char out[2 * PK_MAX_BUILD_ID_BYTES + 1], struct pk_text id);

/* The link-time address of the code at a file offset. */
bool pk_elf_address_of(const struct pk_elf *elf, uint64_t offset, uint64_t *address);
/* Whether a loader would map a segment of code with this file offset and size. */
bool pk_elf_maps_as(const struct pk_elf *elf, uint64_t offset, uint64_t bytes);
/* The code of the unwind entry that covers a link-time address, or zeros. Stripping keeps one for each function. */
struct pk_range pk_elf_unwind_entry(const struct pk_elf *elf, uint64_t address);

#endif
