/* An ELF file, mapped into memory. What it returns lives as long as it does. A damaged part reads as absent. */
#ifndef PK_SYMBOL_ELF_FILE_H
#define PK_SYMBOL_ELF_FILE_H

#include "base/io/cursor.h"
#include "symbol/dwarf/ranges.h"

#include <gelf.h>

enum { PK_MAX_BUILD_ID_BYTES = 64 };

struct pk_elf {
    Elf *handle;
    struct pk_text bytes;
    char *path; /* with links resolved */
    int64_t modified_s;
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
void pk_elf_close(struct pk_elf *elf);

/* The bytes of a section as they are in the file, or an empty slice. `header` may be NULL. */
struct pk_text pk_elf_section(const struct pk_elf *elf, const char *name, GElf_Shdr *header);
/* A cursor with the file's byte order and word size. */
struct pk_cursor pk_elf_cursor(const struct pk_elf *elf, struct pk_text bytes);
/* Writes a build id in hexadecimal, or nothing but the NUL if it is too long. */
void pk_build_id_write(char out[2 * PK_MAX_BUILD_ID_BYTES + 1], struct pk_text id);

/* The link-time address of the code at a file offset. */
bool pk_elf_address_of(const struct pk_elf *elf, uint64_t offset, uint64_t *address);
/* Whether a loader would map a segment of code with this file offset and size. */
bool pk_elf_maps_as(const struct pk_elf *elf, uint64_t offset, uint64_t bytes);
/* The start of the unwind entry that covers a link-time address. Stripping keeps these, one for each function. */
bool pk_elf_unwind_entry(const struct pk_elf *elf, uint64_t address, uint64_t *start);

#endif
