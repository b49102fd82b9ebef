/* The list of a store's runs. */
#ifndef PK_RENDER_TEXT_LISTING_H
#define PK_RENDER_TEXT_LISTING_H

#include "render/format.h"
#include "render/json.h"
#include "report/history/points.h"

/* `points` has the measure to show, or is NULL for each run's own. */
void pk_render_listing(struct pk_out *out, const struct pk_style *style, const struct pk_listing *listing,
                       const struct pk_points *points);

/* The member "tags". */
void pk_json_listed_tags(struct pk_json *json, const struct pk_listing *listing, const struct pk_listed_run *run);

#endif
