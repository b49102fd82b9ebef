/* One unit's line table, DWARF 2 to 5. It is decoded here because libdwarf 20210528 starts each DWARF 5 sequence at
 * file 0 instead of 1, which puts a header's lines in the wrong file and cannot be corrected afterwards. */
#ifndef PK_SYMBOL_DWARF_LINES_H
#define PK_SYMBOL_DWARF_LINES_H

#include "base/containers/arena.h"
#include "symbol/elf/section.h"

struct pk_line_row {
    uint64_t address;
    uint32_t file, line;
};

struct pk_line_file {
    const char *name;
    const char *path; /* NULL until asked for */
    uint64_t directory;
};

/* A zeroed table is empty. */
struct pk_lines {
    PK_VEC(struct pk_line_row) rows;
    PK_VEC(size_t) sequence_ends; /* in `rows` */
    pk_ranges sequences;          /* their values index `sequence_ends` */
    pk_string_list directories;
    PK_VEC(struct pk_line_file) files;
    bool damaged;
};

struct pk_line_sections {
    struct pk_section *line, *line_str, *str;
};

/* `directory` is the unit's, and must outlive the table. Damage sets `damaged`, and keeps what came before it. */
PK_MUST_USE bool pk_lines_read(struct pk_lines *out, struct pk_line_sections sections, uint64_t offset,
                               const char *directory, struct pk_error *err);
void pk_lines_fini(struct pk_lines *lines);

/* The row in effect at a link-time address, or NULL. */
const struct pk_line_row *pk_lines_find(const struct pk_lines *lines, uint64_t address);
/* A file's path without "." and "..", kept in `arena`; "" if there is no such file. */
PK_MUST_USE bool pk_lines_path(struct pk_lines *lines, uint64_t file, struct pk_arena *arena, const char **path,
                               struct pk_error *err);

#endif
