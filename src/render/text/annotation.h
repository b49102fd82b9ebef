/* The output of `profkit list`, in any of the table formats. */
#ifndef PK_RENDER_TEXT_ANNOTATION_H
#define PK_RENDER_TEXT_ANNOTATION_H

#include "render/format.h"
#include "report/diff/result.h"
#include "report/stacks/annotation.h"

/* `diff` is that of the same two runs if the annotation has a base, and otherwise NULL. */
void pk_render_annotation(struct pk_out *out, const struct pk_style *style, const struct pk_selection *selection,
                          const struct pk_annotation *annotation, const struct pk_diff *diff);

#endif
