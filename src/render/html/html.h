/* The HTML report: one file with its style, its scripts and its data. The data is a JSON object and the columns of
 * numbers that it points to, each compressed. assets/report_data.js reads both, and its types describe them. */
#ifndef PK_RENDER_HTML_HTML_H
#define PK_RENDER_HTML_HTML_H

#include "render/json.h"
#include "report/page/change.h"
#include "report/page/page.h"

/* It points into itself, so it must not move. Failures are sticky, and pk_html_write reports them. */
struct pk_html {
    struct pk_out text, columns;
    struct pk_json json;
    size_t entries_at, entries_length; /* of the latest list of entries in `columns` */
};

/* How the page was asked for, so that it can give the command line of each view. */
struct pk_html_request {
    const struct pk_query *query;
    const struct pk_diff_options *scale;
    const char *title, *store; /* or NULL */
    bool has_source;
};

/* Call these in order: begin, add each change, add the page, write. Then release `html` with pk_html_fini. */
void pk_html_begin(struct pk_html *html);
void pk_html_add_change(struct pk_html *html, const struct pk_change *change);
void pk_html_add_page(struct pk_html *html, const struct pk_page *page, const struct pk_html_request *request);
PK_MUST_USE bool pk_html_write(struct pk_html *html, struct pk_out *out, struct pk_error *err);
void pk_html_fini(struct pk_html *html);

#endif
