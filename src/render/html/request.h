#ifndef PK_RENDER_HTML_REQUEST_H
#define PK_RENDER_HTML_REQUEST_H

#include "render/html/html.h"

/* The members "title", "filters", "scale" and "store". The last three are lists of options with their values. */
void pk_html_write_request(struct pk_json *json, const struct pk_html_request *request);

#endif
