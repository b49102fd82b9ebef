/* The weight of each source line of one function, with the text of those lines and of their neighbours. */
#ifndef PK_REPORT_STACKS_ANNOTATION_H
#define PK_REPORT_STACKS_ANNOTATION_H

#include "report/stacks/versus.h"

struct pk_annotated_line {
    const char *file; /* "" if unknown */
    uint32_t line;    /* 0 if unknown */
    uint32_t id;      /* its row in row_items, where 0 is the whole function */
    pk_weight self, cum;
    struct pk_base_figures base;
    bool weighed;       /* false for a line that is only shown for context */
    const char *source; /* NULL if the file or the line was not found */
};

struct pk_annotation {
    const char *function;
    pk_weight self, cum;
    struct pk_base_figures base;
    PK_VEC(struct pk_annotated_line) lines; /* by file, then by line */
    struct pk_strtab names;                 /* of functions and files */
    struct pk_arena texts;
};

/* `function` is a name, or a part that only one name has. On failure too, release `out`, which must start zeroed. */
PK_MUST_USE bool pk_annotation_build(struct pk_sides sides, const char *function, struct pk_annotation *out,
                                     struct pk_error *err);
/* Reads the source files, and adds up to `context` lines around each weighed one. A file is looked for in `folders`,
 * under each ending of its path, and then at that path. Notes say what was not found. */
PK_MUST_USE bool pk_annotation_add_source(struct pk_annotation *annotation, const pk_string_list *folders,
                                          uint64_t context, struct pk_notes *notes, struct pk_error *err);
void pk_annotation_fini(struct pk_annotation *annotation);

#endif
