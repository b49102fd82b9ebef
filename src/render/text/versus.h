/* What `tree`, `callers` and `list` add to their output with a base. Each of these takes NULL for "no base". */
#ifndef PK_RENDER_TEXT_VERSUS_H
#define PK_RENDER_TEXT_VERSUS_H

#include "render/json.h"
#include "render/text/table.h"
#include "report/diff/result.h"
#include "report/stacks/versus.h"

/* The keys that a report starts with. */
void pk_json_heading_versus(struct pk_json *json, const struct pk_selection *selection, const struct pk_diff *diff);
/* "base_KEY" and "KEY_delta". */
void pk_json_versus(struct pk_json *json, const struct pk_diff *diff, const char *key, pk_weight new, pk_weight base);
void pk_json_change(struct pk_json *json, const struct pk_diff *diff, const char *key, enum pk_node_change change);

void pk_render_heading_versus(struct pk_out *out, const struct pk_style *style, const struct pk_selection *selection,
                              const struct pk_diff *diff);
void pk_render_notes_versus(struct pk_out *out, const struct pk_style *style, const struct pk_selection *selection,
                            const struct pk_diff *diff);

/* "" for noise. */
const char *pk_change_word(enum pk_node_change change);
enum pk_tint pk_change_tint(enum pk_node_change change);
/* A cell with the signed change, which in text is empty if there is none. */
void pk_table_change(struct pk_table *table, pk_weight new, pk_weight base, const char *unit);

#endif
