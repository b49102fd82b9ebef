#include "render/html/html.h"

#include "base/task.h"
#include "render/draw/label.h"
#include "render/draw/palette.h"
#include "render/html/request.h"
#include "render/text/diff.h"
#include "render/text/summary.h"
#include "report/query/items.h"

enum { MOST_CHANGED_ROWS = 2000, SERIES_COLOURS = 8, NAMES_WORTH_A_THREAD = 2000 };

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

/* How many ASCII characters `form` lacks at the start of `longer`; 0 if they differ in any other way. */
static size_t dropped_start(struct pk_text longer, struct pk_text form) {
    size_t dropped = pk_text_ends(longer, form.at) ? longer.length - form.length : 0;
    for (size_t i = 0; i < dropped; i++)
        if (longer.at[i] < ' ' || longer.at[i] > '~')
            return 0;
    return dropped;
}

/* For a name that has shorter forms: a list of its key, or else the name, and those. A form that is the end of the one
 * before is the number of characters to drop. */
static void write_forms(struct pk_json *json, uint32_t key, const char *name, enum pk_frame_group group,
                        struct pk_out *scratch) {
    pk_label_forms(scratch, name, group);
    struct pk_text rest = pk_out_text(scratch), form;
    if (!rest.length)
        return;
    pk_json_open(json, NULL, '[');
    if (key)
        pk_json_int(json, NULL, key);
    else
        pk_json_string(json, NULL, name);
    for (struct pk_text longer = pk_text_of(name); pk_text_split(&rest, '\0', &form); longer = form) {
        size_t dropped = dropped_start(longer, form);
        if (dropped)
            pk_json_int(json, NULL, (int64_t)dropped);
        else
            pk_json_string(json, NULL, form.at);
    }
    pk_json_close(json, ']');
}

/* Written on a second thread, while the first writes the rest. */
struct page_forms {
    const struct pk_page *page;
    struct pk_out text;
};

static bool write_page_forms(void *context, struct pk_error *err) {
    (void)err;
    struct page_forms *forms = context;
    const struct pk_page *page = forms->page;
    struct pk_json *json = &(struct pk_json){.out = &forms->text, .in_script = true};
    struct pk_out scratch = {0};
    pk_json_open(json, NULL, '[');
    for (size_t i = 0, next = 1; i < page->groups.count; i++) {
        const struct pk_page_group *group = &page->groups.items[i];
        /* Names were numbered as the groups first met them. */
        for (size_t frame = 0; !group->by_label && frame < page->frames.count; frame++) {
            uint32_t key = group->keys[frame];
            if (key < next)
                continue;
            write_forms(json, key, pk_strtab_get(&page->names, key), pk_label_group(group->name), &scratch);
            next = key + 1;
        }
    }
    pk_json_close(json, ']');
    pk_out_absorb(json->out, &scratch);
    return true;
}

static void write_change_forms(struct pk_json *json, const struct pk_change *change) {
    struct pk_out scratch = {0};
    enum pk_frame_group group = pk_label_group(change->pair.sides[PK_SIDE_NEW].group);
    pk_json_open(json, "forms", '[');
    for (uint32_t key = 1; key < pk_strtab_size(&change->names); key++)
        write_forms(json, key, pk_strtab_get(&change->names, key), group, &scratch);
    for (size_t i = 0; i < change->diff.rows.count && i < MOST_CHANGED_ROWS; i++)
        if (!pk_strtab_find(&change->names, pk_text_of(change->diff.rows.items[i].name)))
            write_forms(json, 0, change->diff.rows.items[i].name, group, &scratch);
    pk_json_close(json, ']');
    pk_out_absorb(json->out, &scratch);
}

static void write_palette(struct pk_json *json) {
    pk_json_open(json, "palette", '{');
    pk_json_int(json, "neutral", PK_COLOUR_NEUTRAL);
    pk_json_int(json, "match", PK_COLOUR_MATCH);
    pk_json_int(json, "growth", PK_COLOUR_GROWTH);
    pk_json_int(json, "shrinkage", PK_COLOUR_SHRINKAGE);
    pk_json_real(json, "inlined", PK_INLINED_PALENESS);
    pk_json_open(json, "origins", '[');
    for (enum pk_origin origin = 0; origin < PK_ORIGINS; origin++) {
        pk_json_open(json, NULL, '{');
        pk_json_string(json, "name", pk_origin_name(origin));
        pk_json_int(json, "colour", pk_palette_origin(origin));
        pk_json_close(json, '}');
    }
    pk_json_close(json, ']');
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
    write_change_forms(json, change);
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

static const char *family_of(const struct pk_selection *selection) {
    if (selection->type->is_waiting && selection->type->clock != PK_TIMES_WALL)
        return "waiting";
    if (selection->type->is_heap || strcmp(selection->unit, PK_UNIT_BYTES) == 0)
        return "memory";
    return strcmp(selection->unit, PK_UNIT_NS) == 0 || selection->type->counts_samples ? "time" : "counts";
}

/* The most serious first. Those that say which dump is shown do not hold for a window. */
static void write_ranked_notes(struct pk_json *json, const struct pk_notes *notes) {
    enum { MOST_NOTES = 50 };
    size_t order[MOST_NOTES], count = pk_notes_choose(notes, MOST_NOTES, order);
    pk_json_open(json, "ranked_notes", '[');
    for (size_t i = 0; i < count; i++) {
        pk_json_open(json, NULL, '{');
        pk_json_string(json, "text", pk_notes_get(notes, order[i]));
        pk_json_bool(json, "of_whole",
                     pk_notes_is(notes, order[i], &pk_note_which_dump) ||
                         pk_notes_is(notes, order[i], &pk_note_between_dumps));
        pk_json_close(json, '}');
    }
    pk_json_close(json, ']');
}

static void write_traits(struct pk_json *json, const struct pk_selection *selection) {
    const struct pk_measure_type *type = selection->type;
    pk_json_string(json, "family", family_of(selection));
    pk_json_string(json, "help", type->help ? type->help : "");
    pk_json_string(json, "clock", type->clock == PK_TIMES_WALL ? "wall" : type->clock == PK_TIMES_CPU ? "cpu" : "");
    pk_json_bool(json, "counts_samples", type->counts_samples);
    pk_json_bool(json, "is_level", type->form == PK_FORM_LEVEL);
    pk_json_bool(json, "is_heap_size", type->blocks == PK_BLOCKS_LIVE && !type->counts_blocks);
}

static void write_calls(struct pk_html *html, const struct pk_page_measure *measure) {
    const struct pk_page_call *calls = measure->calls.items;
    size_t count = measure->calls.count;
    pk_json_open(&html->json, "calls", '{');
    pk_json_bool(&html->json, "has_cums", measure->selection.calls.has_cums);
    struct pk_out *column = begin_column(html, "callers", "varint", count);
    for (size_t i = 0; i < count; i++)
        pk_out_varint(column, calls[i].caller);
    column = begin_column(html, "callees", "varint", count);
    for (size_t i = 0; i < count; i++)
        pk_out_varint(column, calls[i].callee);
    column = begin_column(html, "weights", "f64", count);
    for (size_t i = 0; i < count; i++)
        pk_out_f64(column, pk_weight_real(calls[i].weight));
    pk_json_close(&html->json, '}');
}

static void write_measure(struct pk_html *html, const struct pk_page *page, const struct pk_page_measure *measure) {
    static const char *const kinds[] = {"timeless", "flow", "dump", "level", "peak", "growth"};
    static const char *const parts[PK_PAGE_PARTS] = {"whole", "sums", "rises", "scaled"};
    const struct pk_selection *selection = &measure->selection;
    pk_json_open(&html->json, NULL, '{');
    pk_json_selection(&html->json, selection);
    pk_json_string(&html->json, "error", pk_format_margin(selection->noise, selection->total).text);
    pk_json_string(&html->json, "kind", kinds[measure->kind]);
    pk_json_string(&html->json, "source", measure->source);
    write_traits(&html->json, selection);
    write_ranked_notes(&html->json, &selection->notes);
    pk_json_open(&html->json, "heights", '[');
    for (size_t i = 0; measure->heights && i + 1 < page->edges.count; i++) {
        pk_json_key(&html->json, NULL);
        pk_weight_write(html->json.out, measure->heights[i]);
    }
    pk_json_close(&html->json, ']');
    pk_json_int(&html->json, "divisor", selection->divisor);
    struct pk_out *column = begin_column(html, "hidden", "varint", page->frames.count);
    for (size_t i = 0; i < page->frames.count; i++)
        pk_out_varint(column, selection->hidden[page->frames.items[i]]);
    for (size_t part = 0; part < PK_PAGE_PARTS; part++)
        write_entries(html, parts[part], &measure->parts[part]);
    if (selection->calls.is_whole)
        write_calls(html, measure);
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
    column = begin_column(html, "lines", "varint", page->frames.count);
    for (size_t i = 0; i < page->frames.count; i++)
        pk_out_varint(column, page->run->frames.items[page->frames.items[i]].line);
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

/* Each has its origin above its 24 bits, or is 0 for that of the name's first frame. One name, such as Python's
 * "<module>", can be in the program and in a library. */
static void write_colours(struct pk_html *html, const struct pk_page *page, const struct pk_page_group *group) {
    struct pk_out *column = begin_column(html, "colours", "varint", page->frames.count);
    enum pk_frame_group by_frame = pk_label_group(group->name);
    const struct pk_frame **firsts;
    struct pk_error err;
    if (!pk_array_new(firsts, pk_strtab_size(&page->names), &err)) {
        pk_out_fail_memory(column);
        return;
    }
    for (size_t i = 0; i < page->frames.count; i++) {
        uint32_t key = group->keys[i];
        const struct pk_frame *frame = &page->run->frames.items[page->frames.items[i]], *first = firsts[key];
        if (first && (by_frame != PK_BY_FUNCTION || (first->file == frame->file && first->module == frame->module))) {
            pk_out_varint(column, 0);
        } else if (i < PK_PAGE_FIRST_FRAME) {
            pk_out_varint(column, PK_COLOUR_NEUTRAL);
        } else {
            enum pk_origin origin = pk_origin_of(page->run, frame, by_frame);
            pk_out_varint(column, (uint32_t)origin << 24 | pk_palette_frame(pk_strtab_get(&page->names, key), origin));
        }
        firsts[key] = first ? first : frame;
    }
    free(firsts);
}

static void write_group(struct pk_html *html, const struct pk_page *page, const struct pk_page_group *group) {
    pk_json_open(&html->json, NULL, '{');
    pk_json_string(&html->json, "name", group->name);
    pk_json_bool(&html->json, "by_label", group->by_label);
    const struct pk_group *divider = pk_group_of_measure(group->name);
    pk_json_bool(&html->json, "splits", divider && !pk_measure_type(divider->measure)->blocks);
    pk_json_bool(&html->json, "merges", pk_group_that_merges(group->name) != NULL);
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

/* The line over the heap is RSS or, between snapshots with stacks, the heap's size in all of them. */
static void write_readings(struct pk_json *json, const struct pk_page *page) {
    const struct pk_timeline *readings = &page->readings;
    const struct pk_counter *first = readings->counters.items;
    bool has_line = readings->counters.count && (first->is_rss || page->has_snapshots);
    pk_json_string(json, "line_name", has_line && first->is_rss ? "RSS" : "all snapshots");
    pk_json_open(json, "line", '[');
    for (size_t i = 0; has_line && i < first->readings.count; i++) {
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
    struct pk_time_axis axis = pk_time_axis_of(page->run);
    pk_json_bool(json, "is_series", axis.is_series);
    pk_json_bool(json, "has_snapshots", page->has_snapshots);
    pk_json_int(json, "resolution", axis.resolution);
    uint32_t dump = 0;
    while (axis.is_series && pk_dump_time(&axis, page->run, dump) < page->edges.items[0])
        dump++;
    pk_json_int(json, "first_dump", dump + 1);
    pk_json_open(json, "edges", '[');
    for (size_t i = 0; i < page->edges.count; i++)
        pk_json_int(json, NULL, page->edges.items[i]);
    pk_json_close(json, ']');
    write_readings(json, page);
    pk_json_close(json, '}');
}

/* Each file is its name, and then the number and the text of each line. */
static void write_source(struct pk_json *json, const struct pk_annotation *source) {
    pk_json_open(json, "source", '[');
    for (size_t first = 0, end = 0; first < source->lines.count; first = end) {
        const struct pk_annotated_line *lines = source->lines.items;
        pk_json_open(json, NULL, '[');
        pk_json_string(json, NULL, lines[first].file);
        for (; end < source->lines.count && lines[end].file == lines[first].file; end++) {
            if (!lines[end].source)
                continue;
            pk_json_open(json, NULL, '[');
            pk_json_int(json, NULL, lines[end].line);
            pk_json_string(json, NULL, lines[end].source);
            pk_json_close(json, ']');
        }
        pk_json_close(json, ']');
    }
    pk_json_close(json, ']');
}

void pk_html_add_page(struct pk_html *html, const struct pk_page *page, const struct pk_html_request *request) {
    struct pk_json *json = &html->json;
    struct page_forms forms = {.page = page};
    struct pk_task task = {.work = write_page_forms, .context = &forms};
    pk_task_start(&task, pk_strtab_size(&page->names) > NAMES_WORTH_A_THREAD);
    pk_json_close(json, ']');
    pk_json_string(json, "group", page->group);
    pk_json_summary(json, "summary", &page->summary);
    pk_json_notes(json, &page->notes);
    pk_html_write_request(json, request);
    if (request->has_source)
        write_source(json, &page->source);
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
    pk_task_wait(&task);
    pk_json_key(json, "forms");
    pk_out_bytes(json->out, forms.text.bytes.items, forms.text.bytes.count);
    pk_out_absorb(json->out, &forms.text);
    pk_json_close(json, '}');
}
