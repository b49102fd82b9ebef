/* Writes JSON, with the commas in the right places. Set `out` and zero the rest. `key` is NULL inside an array. */
#ifndef PK_RENDER_JSON_H
#define PK_RENDER_JSON_H

#include "base/io/out.h"
#include "report/query/select.h"

struct pk_json {
    struct pk_out *out;
    bool in_script; /* safe inside an HTML script element, and without white space */
    unsigned depth;
    bool has_member;
};

/* `bracket` is '{' or '[', then '}' or ']'. Closing the outermost ends the line. */
void pk_json_open(struct pk_json *json, const char *key, char bracket);
void pk_json_close(struct pk_json *json, char bracket);
/* NULL is null. */
void pk_json_string(struct pk_json *json, const char *key, const char *text);
void pk_json_int(struct pk_json *json, const char *key, int64_t value);
/* Rounded to an integer. */
void pk_json_weight(struct pk_json *json, const char *key, pk_weight weight);
/* NaN and infinities are null. */
void pk_json_real(struct pk_json *json, const char *key, double value);
void pk_json_bool(struct pk_json *json, const char *key, bool value);
void pk_json_null(struct pk_json *json, const char *key);
/* Starts a member whose value the caller writes to `json->out`. */
void pk_json_key(struct pk_json *json, const char *key);
/* Half the width of the 95% interval; null if the accuracy is unknown. */
void pk_json_margin(struct pk_json *json, const char *key, enum pk_accuracy accuracy, struct pk_noise noise);
/* The member "notes". */
void pk_json_notes(struct pk_json *json, const struct pk_notes *notes);
/* The members "run", "measure", "unit", "group", "total", "accuracy", "margin", "samples" and "notes". */
void pk_json_selection(struct pk_json *json, const struct pk_selection *selection);

#endif
