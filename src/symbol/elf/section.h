/* A debug section, decompressed when it is read. */
#ifndef PK_SYMBOL_ELF_SECTION_H
#define PK_SYMBOL_ELF_SECTION_H

#include "symbol/elf/file.h"

struct pk_section {
    const struct pk_elf *elf;
    struct pk_text bytes; /* all of it, which never moves; meaningless from `ready` on */
    size_t ready;
    bool damaged, tried_whole;
    char *buffer; /* `bytes`, if it is compressed */
    struct pk_text packed;
    struct z_stream_s *stream; /* NULL for zstd */
};

/* ".debug_info" also finds .zdebug_info. An absent section is empty. On failure too, release `out`. */
PK_MUST_USE bool pk_section_init(struct pk_section *out, const struct pk_elf *elf, const char *name,
                                 struct pk_error *err);
/* The part of a section from `offset` on. It owns nothing. */
struct pk_section pk_section_view(struct pk_section *section, uint64_t offset);
void pk_section_fini(struct pk_section *section);

/* Whether reading up to `end` would decompress all of it. */
bool pk_section_needs_all(const struct pk_section *section, uint64_t end);
/* A cursor over `length` bytes at `offset`, or over as many as there are. */
struct pk_cursor pk_section_read(struct pk_section *section, uint64_t offset, uint64_t length);
/* A cursor over the content of the unit at `offset`, which begins with its length. It has failed if there is none.
 * `offset_bytes` is 4, or 8 in 64-bit DWARF. */
struct pk_cursor pk_section_unit(struct pk_section *section, uint64_t offset, size_t *offset_bytes);

#endif
