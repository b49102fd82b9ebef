/* What the line-by-line formats share. */
#ifndef PK_INGEST_KIT_LINES_H
#define PK_INGEST_KIT_LINES_H

#include "base/io/input.h"

/* Removes the next line that is not blank from a sniffed text, and gives it trimmed. It is empty at the end. */
struct pk_text pk_lines_take(struct pk_text *head);
/* The next line that is not blank, trimmed. At the end, `line->at` is NULL. */
PK_MUST_USE bool pk_lines_next(struct pk_input *input, struct pk_text *line, struct pk_error *err);

/* Prepends a line's number and, if the file ends inside that line, says that it may be truncated. */
void pk_lines_blame(uint64_t number, bool was_cut, struct pk_error *err);
/* The same for the line last read. Evaluates to false. */
#define pk_wrap_line(input, err)                                                                                       \
    (pk_lines_blame(pk_input_line_number(input), pk_input_line_was_cut(input), err), pk_false())

#endif
