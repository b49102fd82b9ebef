/* The text around a picture, laid out from the top down: title, description, legend and notes. Widths are estimated
 * for a wide font, so the layout holds whichever font draws it. Failure is sticky: ask pk_captions_check once. */
#ifndef PK_RENDER_DRAW_CAPTIONS_H
#define PK_RENDER_DRAW_CAPTIONS_H

#include "render/draw/palette.h"
#include "report/query/select.h"

enum { PK_MARGIN_PX = 10, PK_SWATCH_PX = 18, PK_SWATCH_GAP_PX = 5, PK_SWATCH_HEIGHT_PX = 10 };

enum pk_caption_role { PK_CAPTION_TITLE, PK_CAPTION_BODY, PK_CAPTION_NOTE };
enum pk_swatch { PK_SWATCH_NONE, PK_SWATCH_FILL, PK_SWATCH_OUTLINED, PK_SWATCH_LINE, PK_SWATCH_DASHES };

struct pk_caption {
    const char *text; /* unescaped */
    double x, y;      /* the start of the baseline; a swatch lies before it */
    double size_px;
    bool bold;
    pk_colour ink;
    enum pk_swatch swatch;
    pk_colour swatch_colour;
};

/* Set `width` and zero the rest. */
struct pk_captions {
    double width;
    double bottom; /* of what is laid out so far. Raise it to leave room for the picture. */
    PK_VEC(struct pk_caption) items;
    double legend_x;     /* where the next key goes, or 0 if it starts a line */
    struct pk_out notes; /* each followed by a NUL */
    size_t note_count;
    struct pk_arena arena;
    bool failed;
};

/* Adds a paragraph, wrapped to the width and cut after a few lines. A note waits for pk_captions_end. */
void pk_captions_add(struct pk_captions *captions, enum pk_caption_role role, const char *format, ...) PK_PRINTF(3, 4);
/* Adds pk_describe_selection's line after `prefix`. */
void pk_captions_add_selection(struct pk_captions *captions, const char *prefix, const struct pk_selection *selection);
/* The most serious first. */
void pk_captions_add_notes(struct pk_captions *captions, const struct pk_notes *notes);
/* Adds an entry of the legend, beside the previous one if it fits. */
void pk_captions_add_key(struct pk_captions *captions, enum pk_swatch swatch, pk_colour colour, const char *text);
/* Like that, for `count` entries with a filled swatch each, in columns of equal width. */
void pk_captions_add_keys(struct pk_captions *captions, const pk_colour *colours, const char *const *texts,
                          size_t count);
/* Adds one line with as many of the notes as fit, and the number of the rest. */
void pk_captions_end(struct pk_captions *captions);
/* Writes every note in full, as XML text. */
void pk_captions_write_notes(struct pk_captions *captions, struct pk_out *out);
PK_MUST_USE bool pk_captions_check(const struct pk_captions *captions, struct pk_error *err);
void pk_captions_fini(struct pk_captions *captions);

/* A measure in words, for a heading: "Live bytes". One that we do not know keeps its name. */
const char *pk_measure_heading(const char *measure);

#endif
