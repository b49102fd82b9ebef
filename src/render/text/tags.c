#include "render/text/tags.h"

void pk_render_tags(struct pk_out *out, const struct pk_style *style, const struct pk_run *run) {
    struct pk_out line = {0};
    for (size_t i = 0; i < run->tags.count; i++)
        pk_out_printf(&line, "%s%s=%s", i ? ", " : "", pk_run_text(run, run->tags.items[i].key),
                      pk_run_text(run, run->tags.items[i].value));
    if (run->tags.count)
        pk_render_line(out, style, "Tags: %s", pk_out_text(&line).at);
    pk_out_absorb(out, &line);
}

void pk_json_tags(struct pk_json *json, const struct pk_run *run) {
    pk_json_open(json, "tags", '{');
    for (size_t i = 0; i < run->tags.count; i++)
        pk_json_string(json, pk_run_text(run, run->tags.items[i].key), pk_run_text(run, run->tags.items[i].value));
    pk_json_close(json, '}');
}
