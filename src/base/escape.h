/* Writes a name from a profile so that it stays text. Outside JSON, what is not printable shows as \x1b or \u202e.
 * Shorten a name first and escape it afterwards. */
#ifndef PK_BASE_ESCAPE_H
#define PK_BASE_ESCAPE_H

#include "base/io/out.h"

/* For a terminal, and for text drawn in a picture. */
void pk_escape_plain(struct pk_out *out, const char *text);
/* For the text and the quoted attributes of XML and HTML. */
void pk_escape_xml(struct pk_out *out, const char *text);
/* For a Markdown paragraph or table cell. */
void pk_escape_markdown(struct pk_out *out, const char *text);
/* One whole field, quoted if need be. What a spreadsheet would take for a formula gets an apostrophe in front. */
void pk_escape_csv(struct pk_out *out, const char *text);
/* One whole string with its quotes. Parsers get every character back. */
void pk_escape_json(struct pk_out *out, const char *text);
/* The same, and safe inside an HTML script element or an XML CDATA section. */
void pk_escape_script_json(struct pk_out *out, const char *text);

#endif
