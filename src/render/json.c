#include "render/json.h"

#include "base/escape.h"

#include <math.h>

/* Members of the outer two levels get a line each, so that a table has a line for each row. */
enum { LEVELS_ON_LINES = 2 };

static void write_string(struct pk_json *json, const char *text) {
    (json->in_script ? pk_escape_script_json : pk_escape_json)(json->out, text);
}

static void new_line(struct pk_json *json, unsigned depth) {
    pk_out_char(json->out, '\n');
    pk_out_repeat(json->out, ' ', 2 * (size_t)depth);
}

void pk_json_key(struct pk_json *json, const char *key) {
    if (json->has_member)
        pk_out_char(json->out, ',');
    if (!json->in_script && json->depth && json->depth <= LEVELS_ON_LINES)
        new_line(json, json->depth);
    else if (!json->in_script && json->has_member)
        pk_out_char(json->out, ' ');
    json->has_member = true;
    if (key) {
        write_string(json, key);
        pk_out_string(json->out, json->in_script ? ":" : ": ");
    }
}

void pk_json_open(struct pk_json *json, const char *key, char bracket) {
    pk_json_key(json, key);
    pk_out_char(json->out, bracket);
    json->depth++;
    json->has_member = false;
}

void pk_json_close(struct pk_json *json, char bracket) {
    json->depth--;
    if (!json->in_script && json->has_member && json->depth < LEVELS_ON_LINES)
        new_line(json, json->depth);
    pk_out_char(json->out, bracket);
    json->has_member = true;
    if (!json->depth)
        pk_out_char(json->out, '\n');
}

void pk_json_null(struct pk_json *json, const char *key) {
    pk_json_key(json, key);
    pk_out_string(json->out, "null");
}

void pk_json_string(struct pk_json *json, const char *key, const char *text) {
    pk_json_key(json, key);
    if (text)
        write_string(json, text);
    else
        pk_out_string(json->out, "null");
}

void pk_json_int(struct pk_json *json, const char *key, int64_t value) {
    pk_json_key(json, key);
    pk_out_int(json->out, value);
}

void pk_json_weight(struct pk_json *json, const char *key, pk_weight weight) {
    pk_json_int(json, key, pk_weight_round(weight));
}

void pk_json_real(struct pk_json *json, const char *key, double value) {
    pk_json_key(json, key);
    if (isfinite(value))
        pk_out_printf(json->out, "%.15g", value);
    else
        pk_out_string(json->out, "null");
}

void pk_json_bool(struct pk_json *json, const char *key, bool value) {
    pk_json_key(json, key);
    pk_out_string(json->out, value ? "true" : "false");
}

void pk_json_notes(struct pk_json *json, const struct pk_notes *notes) {
    pk_json_open(json, "notes", '[');
    for (size_t i = 0; i < pk_notes_count(notes); i++)
        pk_json_string(json, NULL, pk_notes_get(notes, i));
    pk_json_close(json, ']');
}

void pk_json_margin(struct pk_json *json, const char *key, enum pk_accuracy accuracy, struct pk_noise noise) {
    if (accuracy == PK_UNKNOWN)
        pk_json_null(json, key);
    else
        pk_json_weight(json, key, pk_weight_of_real(pk_noise_margin(noise)));
}

void pk_json_selection(struct pk_json *json, const struct pk_selection *selection) {
    pk_json_string(json, "run", pk_run_text(selection->run, selection->run->name));
    pk_json_string(json, "measure", selection->measure);
    pk_json_string(json, "unit", selection->unit);
    pk_json_string(json, "group", selection->group);
    pk_json_weight(json, "total", selection->total);
    pk_json_string(json, "accuracy", pk_accuracy_names[selection->accuracy]);
    pk_json_margin(json, "margin", selection->accuracy, selection->noise);
    if (selection->accuracy == PK_SAMPLED)
        pk_json_weight(json, "samples", pk_weight_of_unsigned(selection->noise.observations));
    else
        pk_json_null(json, "samples");
    pk_json_notes(json, &selection->notes);
}
