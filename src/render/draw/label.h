/* Names on boxes, bands and rows, which often have room for only a few letters. Those are best spent on the start of
 * the function's own name, where a table's cut in the middle would leave "ma…tamp".
 *
 * Only this code takes names apart. A script is given each name's shorter forms, and assets/labels.js chooses among
 * them as pk_label_fit and pk_labels_tell_apart do. */
#ifndef PK_RENDER_DRAW_LABEL_H
#define PK_RENDER_DRAW_LABEL_H

#include "base/containers/arena.h"
#include "base/io/out.h"
#include "report/query/group.h"

/* Replaces the content of the memory output `forms` with ever shorter forms of a name, each followed by a NUL.
 * `group` says what it is the name of. */
void pk_label_forms(struct pk_out *forms, const char *name, enum pk_frame_group group);

/* The longest form that fits, or else the start of the shortest. The result is `name` or lies in the memory output
 * `scratch`. There must be at least one column. */
const char *pk_label_fit(struct pk_out *scratch, const char *name, enum pk_frame_group group, size_t columns);

typedef const char *pk_fit_fn(struct pk_out *scratch, const char *name, size_t columns);
/* pk_label_fit for a function and for a line, as a pk_fit_fn. */
const char *pk_label_function(struct pk_out *scratch, const char *name, size_t columns);
const char *pk_label_line(struct pk_out *scratch, const char *name, size_t columns);

struct pk_label_slot {
    const char *name, *text;
    size_t columns;
    enum pk_frame_group group;
};

/* Changes the `text` of different names that read the same. Each gets the first word that it does not share, as in
 * "sort ‹Order›", or else a number; with no room for either, all but the first are emptied. New texts lie in `arena`.
 * Takes time as the square of `count`. A failure is that of `scratch`. */
void pk_labels_tell_apart(struct pk_label_slot *slots, size_t count, struct pk_arena *arena, struct pk_out *scratch);

/* Gives `slot` the first word that its name does not share with its caller's, if the two read the same and there is
 * room. Returns the text, which may lie in `arena`. */
const char *pk_label_under(const struct pk_label_slot *slot, const struct pk_label_slot *caller, struct pk_arena *arena,
                           struct pk_out *scratch);

/* The group of frames in a list such as "thread,line"; PK_BY_FUNCTION if it has none. */
enum pk_frame_group pk_label_group(const char *groups);

#endif
