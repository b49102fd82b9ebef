#include "render/html/html.h"

#include "render/draw/label.h"
#include "render/draw/palette.h"
#include "render/text/diff.h"
#include "render/text/summary.h"

enum { MOST_CHANGED_ROWS = 2000, SERIES_COLOURS = 8 };

/* `type` is "varint", "zigzag" or "f64". */
static void describe_column(struct pk_json *json, const char *key, const char *type, size_t at, size_t count) {
    pk_json_open(json, key, '{');
    pk_json_string(json, "type", type);
    pk_json_int(json, "at", (int64_t)at);
    pk_json_int(json, "count", (int64_t)count);
    pk_json_close(json, '}');
}

/* The caller then writes `count` numbers to the result. */
static struct pk_out *begin_column(struct pk_html *html, const char *key, const char *type, size_t count) {
    describe_column(&html->json, key, type, html->columns.bytes.count, count);
    return &html->columns;
}

static void write_names(struct pk_json *json, const struct pk_strtab *names) {
    pk_json_open(json, "names", '[');
    for (uint32_t id = 0; id < pk_strtab_size(names); id++)
        pk_json_string(json, NULL, pk_strtab_get(names, id));
    pk_json_close(json, ']');
}

static void write_palette(struct pk_json *json) {
    pk_json_open(json, "palette", '{');
    pk_json_int(json, "neutral", PK_COLOUR_NEUTRAL);
    pk_json_int(json, "match", PK_COLOUR_MATCH);
    pk_json_int(json, "growth", PK_COLOUR_GROWTH);
    pk_json_int(json, "shrinkage", PK_COLOUR_SHRINKAGE);
    pk_json_open(json, "series", '[');
    for (size_t i = 0; i < SERIES_COLOURS; i++)
        pk_json_int(json, NULL, pk_palette_series(i));
    pk_json_close(json, ']');
    pk_json_close(json, '}');
}

void pk_html_begin(struct pk_html *html) {
    *html = (struct pk_html){.json = {.out = &html->text, .in_script = true}};
    pk_json_open(&html->json, NULL, '{');
    write_palette(&html->json);
    pk_json_open(&html->json, "changes", '[');
}

static void write_change_tree(struct pk_html *html, const struct pk_change_tree *tree) {
    const struct pk_change_node *nodes = tree->nodes.items;
    size_t count = tree->nodes.count;
    pk_json_open(&html->json, NULL, '{');
    pk_json_bool(&html->json, "tested", tree->tested);
    pk_json_int(&html->json, "detail", tree->pruned ? PK_CHANGE_TREE_DETAIL : 0);
    struct pk_out *column = begin_column(html, "steps", "varint", count);
    for (size_t i = 0; i < count; i++)
        pk_out_varint(column, i - nodes[i].parent);
    column = begin_column(html, "keys", "varint", count);
    for (size_t i = 0; i < count; i++)
        pk_out_varint(column, nodes[i].key);
    column = begin_column(html, "changes", "varint", count);
    for (size_t i = 0; i < count; i++)
        pk_out_varint(column, nodes[i].change);
    for (size_t side = 0; side < 2; side++) {
        column = begin_column(html, side == PK_SIDE_NEW ? "now" : "before", "f64", count);
        for (size_t i = 0; i < count; i++)
            pk_out_f64(column, pk_weight_real(nodes[i].cum[side]));
    }
    pk_json_close(&html->json, '}');
}

void pk_html_add_change(struct pk_html *html, const struct pk_change *change) {
    struct pk_json *json = &html->json;
    pk_json_open(json, NULL, '{');
    pk_json_diff(json, &change->diff, MOST_CHANGED_ROWS);
    pk_json_int(json, "row_count", (int64_t)change->diff.rows.count);
    pk_json_string(json, "per", change->pair.per);
    write_names(json, &change->names);
    pk_json_open(json, "trees", '[');
    for (size_t i = 0; i < PK_COUNT(change->trees); i++)
        write_change_tree(html, &change->trees[i]);
    pk_json_close(json, ']');
    pk_json_close(json, '}');
}

/* The largest whole number that divides every weight, such as a sampling period; 0 if a weight is not whole. */
static int64_t common_factor(const pk_page_entries *entries) {
    int64_t factor = 0;
    for (size_t i = 0; i < entries->count; i++) {
        int64_t whole = pk_weight_round(pk_weight_abs(entries->items[i].weight));
        if (pk_weight_of(whole) != pk_weight_abs(entries->items[i].weight))
            return 0;
        while (factor != 1 && whole) {
            int64_t rest = factor % whole;
            factor = whole;
            whole = rest;
        }
    }
    return factor;
}

/* Measures often differ only by their factor, as cpu and samples do. If the bytes from `start` on are those of the list
 * of entries before, they are taken back. Returns where they are. */
static size_t share_with_previous(struct pk_html *html, size_t start) {
    const char *bytes = html->columns.bytes.items;
    size_t length = html->columns.bytes.count - start;
    if (!length)
        return start;
    if (length == html->entries_length && memcmp(bytes + html->entries_at, bytes + start, length) == 0)
        html->columns.bytes.count = start;
    else
        html->entries_at = start;
    html->entries_length = length;
    return html->entries_at;
}

static void write_entries(struct pk_html *html, const char *key, const pk_page_entries *entries) {
    const struct pk_page_entry *items = entries->items;
    struct pk_out *out = &html->columns;
    size_t count = entries->count, start = out->bytes.count;
    int64_t factor = common_factor(entries);
    for (size_t i = 0; i < count; i++)
        pk_out_varint(out, items[i].slice - (i ? items[i - 1].slice : 0));
    size_t stacks = out->bytes.count - start;
    for (size_t i = 0; i < count; i++)
        pk_out_zigzag(out, (int64_t)items[i].stack - (i ? items[i - 1].stack : 0));
    size_t labels = out->bytes.count - start;
    for (size_t i = 0; i < count; i++)
        pk_out_varint(out, items[i].labels);
    size_t weights = out->bytes.count - start;
    for (size_t i = 0; i < count; i++) {
        if (factor)
            pk_out_zigzag(out, pk_weight_round(items[i].weight) / factor);
        else
            pk_out_f64(out, pk_weight_real(items[i].weight));
    }
    start = share_with_previous(html, start);
    pk_json_open(&html->json, key, '{');
    pk_json_int(&html->json, "factor", factor ? factor : 1);
    describe_column(&html->json, "slices", "varint", start, count);
    describe_column(&html->json, "stacks", "zigzag", start + stacks, count);
    describe_column(&html->json, "labels", "varint", start + labels, count);
    describe_column(&html->json, "weights", factor ? "zigzag" : "f64", start + weights, count);
    pk_json_close(&html->json, '}');
}

static void write_measure(struct pk_html *html, const struct pk_page *page, const struct pk_page_measure *measure) {
    static const char *const kinds[] = {"timeless", "flow", "dump", "level", "peak", "growth"};
    static const char *const parts[PK_PAGE_PARTS] = {"whole", "sums", "rises"};
    const struct pk_selection *selection = &measure->selection;
    pk_json_open(&html->json, NULL, '{');
    pk_json_selection(&html->json, selection);
    pk_json_string(&html->json, "error", pk_format_margin(selection->noise, selection->total).text);
    pk_json_string(&html->json, "kind", kinds[measure->kind]);
    pk_json_int(&html->json, "divisor", selection->divisor);
    struct pk_out *column = begin_column(html, "hidden", "varint", page->frames.count);
    for (size_t i = 0; i < page->frames.count; i++)
        pk_out_varint(column, selection->hidden[page->frames.items[i]]);
    for (size_t part = 0; part < PK_PAGE_PARTS; part++)
        write_entries(html, parts[part], &measure->parts[part]);
    pk_json_close(&html->json, '}');
}

static void write_stacks(struct pk_html *html, const struct pk_page *page) {
    const struct pk_page_node *nodes = page->nodes.items;
    struct pk_out *column = begin_column(html, "climbs", "varint", page->nodes.count);
    for (size_t i = 0; i < page->nodes.count; i++)
        pk_out_varint(column, i ? nodes[i - 1].depth + 1 - nodes[i].depth : 0);
    column = begin_column(html, "frames", "varint", page->nodes.count);
    for (size_t i = 0; i < page->nodes.count; i++)
        pk_out_varint(column, nodes[i].frame);
    column = begin_column(html, "inlined", "varint", page->frames.count);
    for (size_t i = 0; i < page->frames.count; i++)
        pk_out_varint(column, page->run->frames.items[page->frames.items[i]].inlined);
}

/* The size or the lifetime of each set of labels, or -1. */
static void write_numbers(struct pk_html *html, const struct pk_page *page, const char *label_key) {
    pk_string_id key = pk_label_key(page->run, pk_text_of(label_key));
    struct pk_out *column = begin_column(html, "numbers", "zigzag", page->label_sets.count);
    for (size_t i = 0; i < page->label_sets.count; i++) {
        const struct pk_label *label = pk_run_find_label(page->run, page->label_sets.items[i], key);
        pk_out_zigzag(column, label && label->is_number ? label->number : -1);
    }
}

static void write_colours(struct pk_html *html, const struct pk_page *page, const struct pk_page_group *group) {
    struct pk_out *column = begin_column(html, "colours", "varint", page->frames.count);
    for (size_t i = 0; i < page->frames.count; i++) {
        const char *name = pk_strtab_get(&page->names, group->keys[i]);
        const struct pk_frame *frame = &page->run->frames.items[page->frames.items[i]];
        pk_out_varint(column,
                      i < PK_PAGE_FIRST_FRAME
                          ? PK_COLOUR_NEUTRAL
                          : pk_palette_frame(name, pk_origin_of(page->run, frame, pk_label_group(group->name))));
    }
}

static void write_group(struct pk_html *html, const struct pk_page *page, const struct pk_page_group *group) {
    pk_json_open(&html->json, NULL, '{');
    pk_json_string(&html->json, "name", group->name);
    pk_json_bool(&html->json, "by_label", group->by_label);
    size_t count = group->by_label ? page->label_sets.count : page->frames.count;
    struct pk_out *column = begin_column(html, "keys", "zigzag", count);
    for (size_t i = 0; i < count; i++)
        pk_out_zigzag(column, (int64_t)group->keys[i] - (i ? group->keys[i - 1] : 0));
    if (!group->by_label)
        write_colours(html, page, group);
    else if (strcmp(group->name, "size") == 0)
        write_numbers(html, page, PK_LABEL_SIZE);
    else if (strcmp(group->name, "lifetime") == 0)
        write_numbers(html, page, PK_LABEL_LIFETIME);
    pk_json_close(&html->json, '}');
}

static void write_readings(struct pk_json *json, const struct pk_timeline *readings) {
    pk_json_open(json, "rss", '[');
    const struct pk_counter *first = readings->counters.items;
    for (size_t i = 0; readings->counters.count && first->is_rss && i < first->readings.count; i++) {
        pk_json_open(json, NULL, '[');
        pk_json_int(json, NULL, first->readings.items[i].time);
        pk_json_int(json, NULL, first->readings.items[i].value);
        pk_json_close(json, ']');
    }
    pk_json_close(json, ']');
    pk_json_open(json, "marks", '[');
    for (size_t i = 0; i < readings->marks.count; i++) {
        pk_json_open(json, NULL, '{');
        pk_json_int(json, "time", readings->marks.items[i].time);
        pk_json_string(json, "name", readings->marks.items[i].name);
        pk_json_close(json, '}');
    }
    pk_json_close(json, ']');
    pk_json_notes(json, &readings->selection.notes);
}

static void write_time(struct pk_json *json, const struct pk_page *page) {
    pk_json_open(json, "time", '{');
    pk_json_string(json, "unit", page->time_unit);
    pk_json_bool(json, "is_series", pk_time_axis_of(page->run).is_series);
    pk_json_open(json, "edges", '[');
    for (size_t i = 0; i < page->edges.count; i++)
        pk_json_int(json, NULL, page->edges.items[i]);
    pk_json_close(json, ']');
    pk_json_open(json, "heights", '[');
    for (size_t i = 0; page->heights && i + 1 < page->edges.count; i++) {
        pk_json_key(json, NULL);
        pk_weight_write(json->out, page->heights[i]);
    }
    pk_json_close(json, ']');
    write_readings(json, &page->readings);
    pk_json_close(json, '}');
}

static void write_filter(struct pk_json *json, const char *option, const char *const *values, size_t count) {
    for (size_t i = 0; i < count && values[i]; i++) {
        pk_json_open(json, NULL, '[');
        pk_json_string(json, NULL, option);
        pk_json_string(json, NULL, values[i]);
        pk_json_close(json, ']');
    }
}

static void write_filters(struct pk_json *json, const struct pk_query *query) {
    pk_json_open(json, "filters", '[');
    write_filter(json, "focus", query->focus.items, query->focus.count);
    write_filter(json, "ignore", query->ignore.items, query->ignore.count);
    write_filter(json, "hide", query->hide.items, query->hide.count);
    write_filter(json, "label", query->labels.items, query->labels.count);
    write_filter(json, "thread", query->threads.items, query->threads.count);
    write_filter(json, "process", query->processes.items, query->processes.count);
    write_filter(json, "root", query->root.items, query->root.count);
    write_filter(json, "prune", query->prune.items, query->prune.count);
    write_filter(json, "show", query->show.items, query->show.count);
    write_filter(json, "collapse", query->collapse.items, query->collapse.count);
    write_filter(json, "rename", query->rename.items, query->rename.count);
    write_filter(json, "trim-path", query->trim_path.items, query->trim_path.count);
    write_filter(json, "from", &query->from, 1);
    write_filter(json, "to", &query->to, 1);
    write_filter(json, "at", &query->at, 1);
    write_filter(json, "min-size", &query->min_size, 1);
    write_filter(json, "max-size", &query->max_size, 1);
    pk_json_close(json, ']');
}

void pk_html_add_page(struct pk_html *html, const struct pk_page *page, const struct pk_query *query) {
    struct pk_json *json = &html->json;
    pk_json_close(json, ']');
    pk_json_string(json, "group", page->group);
    pk_json_summary(json, "summary", &page->summary);
    pk_json_notes(json, &page->notes);
    write_filters(json, query);
    write_names(json, &page->names);
    write_stacks(html, page);
    pk_json_open(json, "groups", '[');
    for (size_t i = 0; i < page->groups.count; i++)
        write_group(html, page, &page->groups.items[i]);
    pk_json_close(json, ']');
    pk_json_open(json, "measures", '[');
    for (size_t i = 0; i < page->measures.count; i++)
        write_measure(html, page, &page->measures.items[i]);
    pk_json_close(json, ']');
    if (page->edges.count)
        write_time(json, page);
    pk_json_close(json, '}');
}
