#include "render/flame/page.h"

#include "base/task.h"
#include "base/utf8.h"
#include "render/draw/label.h"
#include "render/shorten.h"

#include <math.h>

enum { MAX_NAME_COLUMNS = 4000, MIN_LABEL_COLUMNS = 3 };

/* Running out of memory here fails the page. */
static const char *kept(struct pk_flame_page *page, const char *text) {
    const char *copy = pk_arena_copy(&page->arena, text, strlen(text));
    if (!copy)
        pk_out_fail_memory(&page->scratch);
    return copy ? copy : "";
}

/* "… 1,234 frames …", "… 1,234 …" or "…": part of the number would mislead. */
static const char *name_fold(struct pk_flame_page *page, const struct pk_flame_box *box, size_t columns) {
    struct pk_amount count = pk_format_amount(pk_weight_of(box->folded), PK_UNIT_COUNT);
    for (size_t brief = 0; brief < 2; brief++) {
        pk_out_clear(&page->scratch);
        pk_out_printf(&page->scratch, "… %s%s …", count.text, brief ? "" : " frames");
        if (pk_utf8_width(pk_out_text(&page->scratch)) <= columns)
            return pk_out_text(&page->scratch).at;
    }
    return "…";
}

static void name_box(struct pk_flame_page *page, uint32_t index) {
    const struct pk_calltree *calltree = page->spec->calltree;
    const struct pk_flame_box *box = &page->layout.boxes.items[index];
    uint32_t id = calltree->tree.nodes.items[box->node].key;
    struct pk_flame_key *key = &page->keys[id];
    if (box->folded) {
        page->words[index].fold_name = kept(page, name_fold(page, box, SIZE_MAX));
    } else if (!key->name) {
        struct pk_text name = pk_strtab_text(&calltree->names, id);
        key->name = name.length <= MAX_NAME_COLUMNS ? name.at
                                                    : kept(page, pk_shorten(&page->scratch, name.at, MAX_NAME_COLUMNS));
        key->group = calltree->frames.items[id] ? page->group : PK_BY_NO_FRAME;
        key->first_box = index;
    }
}

struct key_range {
    struct pk_flame_page *page;
    uint32_t first, end;
};

static bool colour_keys(void *context, struct pk_error *err) {
    (void)err;
    const struct key_range *range = context;
    const struct pk_calltree *calltree = range->page->spec->calltree;
    for (uint32_t id = range->first; id < range->end; id++) {
        struct pk_flame_key *key = &range->page->keys[id];
        if (!key->name)
            continue;
        key->origin = pk_origin_of(calltree->runs.items[id], calltree->frames.items[id], range->page->group);
        key->colour = pk_palette_frame(key->name, key->origin);
    }
    return true;
}

static bool describe_keys(struct pk_flame_page *page, struct pk_error *err) {
    uint32_t count = pk_strtab_size(&page->spec->calltree->names);
    if (!pk_array_new(page->keys, count, err) || !pk_array_new(page->words, page->layout.boxes.count, err))
        return false;
    for (uint32_t i = 1; i < page->layout.boxes.count; i++)
        name_box(page, i);
    struct key_range halves[] = {{page, 0, count / 2}, {page, count / 2, count}};
    struct pk_task task = {.work = colour_keys, .context = &halves[1]};
    pk_task_start(&task, pk_flame_is_large(page));
    return pk_task_finish(&task, colour_keys(&halves[0], err), err);
}

static struct pk_flame_key describe(const struct pk_flame_page *page, const struct pk_flame_box *box) {
    const struct pk_calltree *calltree = page->spec->calltree;
    if (box->folded || !box->node)
        return (struct pk_flame_key){.name =
                                         box->folded ? page->words[box - page->layout.boxes.items].fold_name : "all",
                                     .colour = PK_COLOUR_NEUTRAL};
    uint32_t id = calltree->tree.nodes.items[box->node].key;
    struct pk_flame_key own = page->keys[id];
    const struct pk_frame *frame = page->frames ? page->frames[box->node] : NULL, *usual = calltree->frames.items[id];
    if (frame && usual && frame->file != usual->file) {
        own.origin = pk_origin_of(calltree->sides[PK_SIDE_NEW].selection->run, frame, page->group);
        own.colour = pk_palette_frame(own.name, own.origin);
    }
    return own;
}

static bool has_name_in_two_files(const struct pk_run *run, bool *has, struct pk_error *err) {
    pk_string_id *files;
    if (!pk_array_new(files, pk_strtab_size(&run->strings), err))
        return false;
    *has = false;
    for (size_t id = 1; !*has && id < run->frames.count; id++) {
        const struct pk_frame *frame = &run->frames.items[id];
        *has = files[frame->function] && files[frame->function] != frame->file;
        files[frame->function] = frame->file;
    }
    free(files);
    return true;
}

/* One name, such as Python's "<module>", can be in the program and in a library. This climbs each item's stack and its
 * path in the tree side by side. */
static bool find_frames(struct pk_flame_page *page, struct pk_error *err) {
    const struct pk_calltree *calltree = page->spec->calltree;
    const struct pk_calltree_side *side = &calltree->sides[PK_SIDE_NEW];
    const struct pk_run *run = side->selection->run;
    bool is_needed = false;
    if (page->group == PK_BY_FUNCTION && !page->spec->inverted && !page->spec->diff &&
        !has_name_in_two_files(run, &is_needed, err))
        return false;
    if (is_needed && !pk_array_new(page->frames, pk_tree_size(&calltree->tree), err))
        return false;
    for (size_t i = 0; is_needed && i < side->selection->items.count; i++) {
        pk_stack_id stack = side->selection->items.items[i].sample.stack;
        for (uint32_t node = side->item_nodes[i]; node && !page->frames[node];
             node = calltree->tree.nodes.items[node].parent) {
            while (stack && side->selection->hidden[run->stacks.nodes.items[stack].key])
                stack = pk_run_parent(run, stack);
            if (stack && calltree->frames.items[calltree->tree.nodes.items[node].key]) {
                page->frames[node] = pk_run_leaf(run, stack);
                stack = pk_run_parent(run, stack);
            }
        }
    }
    return true;
}

/* The part of a box that changed is coloured, on the scale of the whole picture. The rest is tinted. */
static void colour_change(const struct pk_flame_page *page, const struct pk_flame_box *box,
                          struct pk_flame_look *look) {
    const struct pk_calltree *calltree = page->spec->calltree;
    const struct pk_diff_tree *diff = page->spec->diff;
    pk_weight now = calltree->sides[PK_SIDE_NEW].cum[box->node];
    pk_weight before = diff ? calltree->sides[PK_SIDE_BASE].cum[box->node] : 0;
    look->gone = before && !now;
    if (now == before ||
        (diff && diff->changes[box->node] != PK_NODE_GREW && diff->changes[box->node] != PK_NODE_SHRANK))
        return;
    bool significant = !diff || diff->tested;
    look->change = fmin(1, fabs(pk_weight_real(now - before)) / (box->size * page->layout.whole));
    look->change_fill = pk_palette_change(now > before, significant);
    if (look->change > 1 - 1e-9) {
        look->fill = look->change_fill;
        look->change = 0;
    } else {
        look->fill = pk_colour_mix(look->change_fill, PK_COLOUR_PAPER, significant ? 0.75 : 0.6);
    }
}

static bool is_inlined(const struct pk_calltree *calltree, const struct pk_flame_box *box) {
    return box->node && !box->folded && !calltree->called.items[box->node];
}

static double width_of(const struct pk_flame_page *page, const struct pk_flame_box *box) {
    return box->size * (page->spec->width_px - 2 * PK_MARGIN_PX);
}

struct pk_flame_look pk_flame_look(const struct pk_flame_page *page, const struct pk_flame_box *box) {
    double from_top = page->spec->inverted ? box->row : (double)page->rows - 1 - box->row;
    struct pk_flame_key key = describe(page, box);
    const char *label = page->words[box - page->layout.boxes.items].label;
    struct pk_flame_look look = {.x = PK_MARGIN_PX + box->start * (page->spec->width_px - 2 * PK_MARGIN_PX),
                                 .y = page->top + from_top * PK_FLAME_ROW_PX,
                                 .width = width_of(page, box),
                                 .fill = PK_COLOUR_NEUTRAL,
                                 .group = key.group,
                                 .origin = key.origin,
                                 .inlined = is_inlined(page->spec->calltree, box),
                                 .name = key.name,
                                 .label = label ? label : ""};
    if (pk_flame_shows_change(page))
        colour_change(page, box, &look);
    else
        look.fill = look.inlined ? pk_palette_inlined(key.colour) : key.colour;
    return look;
}

struct labelled {
    const struct pk_flame_box *box;
    struct pk_label_slot slot;
};

static int by_row_then_start(const void *left, const void *right) {
    const struct pk_flame_box *a = ((const struct labelled *)left)->box, *b = ((const struct labelled *)right)->box;
    return a->row != b->row ? PK_ORDER(a->row, b->row) : PK_ORDER(a->start, b->start);
}

/* Neighbours in a row that would read the same are told apart, as by labelRow in assets/labels.js. */
static bool label_in_order(struct pk_flame_page *page, const struct labelled *all, size_t count, struct pk_error *err) {
    struct pk_label_slot *slots;
    if (!pk_array_new(slots, count, err))
        return false;
    for (size_t start = 0, end = 0; start < count; start = end) {
        for (; end < count && all[end].box->row == all[start].box->row &&
               strcmp(all[end].slot.text, all[start].slot.text) == 0;
             end++)
            slots[end] = all[end].slot;
        if (end > start + 1)
            pk_labels_tell_apart(slots + start, end - start, &page->arena, &page->scratch);
    }
    for (size_t i = 0; i < count; i++)
        page->words[all[i].box - page->layout.boxes.items].label = slots[i].text;
    free(slots);
    return true;
}

static bool label_boxes(struct pk_flame_page *page, struct pk_error *err) {
    PK_VEC(struct labelled) all = {0};
    bool ok = true;
    /* First as each fits by itself. */
    for (size_t i = 0; ok && i < page->layout.boxes.count; i++) {
        const struct pk_flame_box *box = &page->layout.boxes.items[i];
        double columns = (width_of(page, box) - 2 * PK_FLAME_INDENT_PX) / PK_FLAME_COLUMN_PX;
        if (columns < MIN_LABEL_COLUMNS)
            continue;
        struct pk_flame_key key = describe(page, box);
        struct labelled next = {box, {.name = key.name, .columns = (size_t)columns, .group = key.group}};
        if (box->folded) {
            page->words[i].label = kept(page, name_fold(page, box, next.slot.columns));
        } else {
            page->words[i].label = next.slot.text =
                kept(page, pk_label_fit(&page->scratch, key.name, key.group, next.slot.columns));
            struct pk_label_slot caller = {.name = describe(page, &page->layout.boxes.items[box->parent]).name,
                                           .text = page->words[box->parent].label};
            next.slot.text = pk_label_under(&next.slot, &caller, &page->arena, &page->scratch);
            ok = pk_vec_push(&all, next, err);
        }
    }
    pk_vec_sort(&all, by_row_then_start);
    ok = ok && label_in_order(page, all.items, all.count, err);
    pk_vec_free(&all);
    return ok;
}

bool pk_flame_page_init(struct pk_flame_page *page, const struct pk_flame_spec *spec, double least,
                        struct pk_error *err) {
    *page = (struct pk_flame_page){.spec = spec,
                                   .captions.width = spec->width_px,
                                   .group = pk_label_group(spec->calltree->sides[PK_SIDE_NEW].selection->group)};
    if (!pk_flame_layout_build(spec->calltree, least, spec->max_depth, &page->layout, err))
        return false;
    page->rows = page->layout.rows;
    return (!spec->trims || pk_flame_rows_in_sight(&page->layout, &page->rows, err)) && describe_keys(page, err) &&
           find_frames(page, err) && label_boxes(page, err);
}

void pk_flame_page_fini(struct pk_flame_page *page) {
    pk_flame_layout_fini(&page->layout);
    pk_captions_fini(&page->captions);
    pk_arena_fini(&page->arena);
    pk_out_fini(&page->scratch);
    free(page->keys);
    free(page->words);
    free(page->frames);
}
