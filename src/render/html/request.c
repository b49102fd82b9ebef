#include "render/html/request.h"

static void write_option(struct pk_json *json, const char *option, const char *const *values, size_t count) {
    for (size_t i = 0; i < count && values[i]; i++) {
        pk_json_open(json, NULL, '[');
        pk_json_string(json, NULL, option);
        pk_json_string(json, NULL, values[i]);
        pk_json_close(json, ']');
    }
}

static void write_flag(struct pk_json *json, const char *option, bool is_set) {
    if (!is_set)
        return;
    pk_json_open(json, NULL, '[');
    pk_json_string(json, NULL, option);
    pk_json_close(json, ']');
}

static void write_filters(struct pk_json *json, const struct pk_query *query) {
    pk_json_open(json, "filters", '[');
    write_option(json, "focus", query->focus.items, query->focus.count);
    write_option(json, "ignore", query->ignore.items, query->ignore.count);
    write_option(json, "hide", query->hide.items, query->hide.count);
    write_option(json, "label", query->labels.items, query->labels.count);
    write_option(json, "thread", query->threads.items, query->threads.count);
    write_option(json, "process", query->processes.items, query->processes.count);
    write_option(json, "root", query->root.items, query->root.count);
    write_option(json, "prune", query->prune.items, query->prune.count);
    write_option(json, "show", query->show.items, query->show.count);
    write_option(json, "collapse", query->collapse.items, query->collapse.count);
    write_option(json, "rename", query->rename.items, query->rename.count);
    write_option(json, "trim-path", query->trim_path.items, query->trim_path.count);
    write_option(json, "from", &query->from, 1);
    write_option(json, "to", &query->to, 1);
    write_option(json, "at", &query->at, 1);
    write_option(json, "min-size", &query->min_size, 1);
    write_option(json, "max-size", &query->max_size, 1);
    write_flag(json, "keep-wrappers", query->keep_wrappers);
    write_flag(json, "hide-wrappers", query->hide_wrappers);
    write_flag(json, "native", query->native);
    pk_json_close(json, ']');
}

void pk_html_write_request(struct pk_json *json, const struct pk_html_request *request) {
    pk_json_string(json, "title", request->title);
    write_filters(json, request->query);
    pk_json_open(json, "scale", '[');
    write_flag(json, "normalize", request->scale->normalize);
    write_option(json, "per", &request->scale->per, 1);
    write_option(json, "assume", &request->scale->assume, 1);
    pk_json_close(json, ']');
    pk_json_open(json, "store", '[');
    write_option(json, "db", &request->store, request->store && strcmp(request->store, "profkit.db") != 0);
    pk_json_close(json, ']');
}
