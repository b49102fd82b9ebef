/* Gathers what the page shows. */
#ifndef PK_REPORT_PAGE_BUILD_H
#define PK_REPORT_PAGE_BUILD_H

#include "report/page/page.h"

/* Takes the entries of `options->scaled`. The run must outlive `out`. On failure too, release `out` with pk_page_fini,
 * which also accepts a zeroed one. */
PK_MUST_USE bool pk_page_build(struct pk_run *run, const struct pk_query *query, struct pk_page_options *options,
                               struct pk_page *out, struct pk_error *err);
void pk_page_fini(struct pk_page *page);

#endif
