#include "render/text/labels.h"

enum { KEYS_IN_TEXT = 8, VALUES_IN_TEXT = 3, VALUES_IN_JSON = 100 };

void pk_render_labels(struct pk_out *out, const struct pk_style *style, const pk_label_list *labels) {
    struct pk_out line = {0};
    for (size_t i = 0; i < labels->count && i < KEYS_IN_TEXT; i++) {
        pk_out_printf(&line, "%s%s = ", i ? "; " : "", labels->items[i].key);
        pk_label_write_values(&line, &labels->items[i], VALUES_IN_TEXT);
    }
    if (labels->count)
        pk_render_line(out, style, "Labels: %s%s", pk_out_text(&line).at, labels->count > KEYS_IN_TEXT ? "; …" : "");
    pk_out_absorb(out, &line);
}

void pk_json_labels(struct pk_json *json, const pk_label_list *labels) {
    pk_json_open(json, "labels", '[');
    for (size_t i = 0; i < labels->count; i++) {
        const struct pk_strtab *values = &labels->items[i].values;
        pk_json_open(json, NULL, '{');
        pk_json_string(json, "key", labels->items[i].key);
        pk_json_weight(json, "value_count", pk_weight_of_unsigned(values->texts.count));
        pk_json_open(json, "values", '[');
        for (size_t j = 0; j < values->texts.count && j < VALUES_IN_JSON; j++)
            pk_json_string(json, NULL, values->texts.items[j].at);
        pk_json_close(json, ']');
        pk_json_close(json, '}');
    }
    pk_json_close(json, ']');
}
