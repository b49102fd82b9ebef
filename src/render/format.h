/* Output formats, and what all the tabular ones share. */
#ifndef PK_RENDER_FORMAT_H
#define PK_RENDER_FORMAT_H

#include "base/io/out.h"
#include "report/query/select.h"

enum pk_format {
    PK_FORMAT_TEXT,
    PK_FORMAT_JSON,
    PK_FORMAT_CSV,
    PK_FORMAT_MARKDOWN,
    PK_FORMAT_SVG,
    PK_FORMAT_PNG,
    PK_FORMAT_PDF,
    PK_FORMAT_DOT,
    PK_FORMAT_HTML,
    PK_FORMAT_PPROF,
    PK_FORMAT_FOLDED,
    PK_FORMAT_SPEEDSCOPE,
    PK_FORMAT_CALLGRIND,
};

struct pk_style {
    enum pk_format format;
    size_t width; /* of the terminal; 0 means that names are never shortened */
    bool colour, all_notes;
};

/* Escapes part of a line for text or Markdown. */
void pk_render_prose(struct pk_out *out, const struct pk_style *style, const char *text);
/* One escaped line of prose, or a Markdown paragraph. CSV and JSON have no place for it, and get nothing. */
void pk_render_line(struct pk_out *out, const struct pk_style *style, const char *format, ...) PK_PRINTF(3, 4);
enum { PK_NOTES_SHOWN = 2 };
/* What follows an answer: a "Note:" line for each of the most serious, in the same way, and how many more there are. */
void pk_render_notes(struct pk_out *out, const struct pk_style *style, const struct pk_notes *notes);
/* The 95% margin of error as a share of `weight`: "±17%". Empty if there is next to none. */
struct pk_amount pk_format_margin(struct pk_noise noise, pk_weight weight);
/* Writes, unescaped and on one line, what was selected: "cpu of v1: 1.33 s ±17% in 133 samples". */
void pk_describe_selection(struct pk_out *out, const struct pk_selection *selection);
/* That line, as prose. */
void pk_render_heading(struct pk_out *out, const struct pk_style *style, const struct pk_selection *selection);

#endif
