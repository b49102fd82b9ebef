#include "report/stacks/annotation.h"

#include "base/containers/map.h"
#include "base/io/input.h"

#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

static const struct pk_note_kind no_lines = {
    "source.no-lines", PK_NOTE_CAUTION,
    .wording = "The profile gives no source line for {}{}. Native code needs -g, and a perf profile "
               "`perf script -F +srcline`."};
static const struct pk_note_kind not_found = {
    "source.missing", PK_NOTE_CAUTION,
    .wording = "{} was not found. To see its text, give its folder with --source-dir=DIR."};
static const struct pk_note_kind too_short = {"source.short", PK_NOTE_SERIOUS,
                                              .wording = "{} is shorter than the file that was profiled."};

/* Weighs one side. */
struct weigher {
    struct pk_annotation *annotation;
    const struct pk_selection *selection;
    pk_row_items *row_items;
    uint32_t side;
    uint32_t *rows;     /* by frame: the id of its line, for the frames of the function that are in use */
    pk_weight *weights; /* by stack: of the items at or below it */
};

static pk_weight *self_of(const struct weigher *w, uint32_t id) {
    struct pk_annotation *all = w->annotation;
    if (w->side == PK_SIDE_NEW)
        return id ? &all->lines.items[id - 1].self : &all->self;
    return id ? &all->lines.items[id - 1].base.self : &all->base.self;
}

static pk_weight *cum_of(const struct weigher *w, uint32_t id) {
    struct pk_annotation *all = w->annotation;
    if (w->side == PK_SIDE_NEW)
        return id ? &all->lines.items[id - 1].cum : &all->cum;
    return id ? &all->lines.items[id - 1].base.cum : &all->base.cum;
}

/* `places` leads from a file and a number to a line's id. */
static bool find_line(struct weigher *w, pk_frame_id id, struct pk_map *places, struct pk_error *err) {
    const struct pk_run *run = w->selection->run;
    const struct pk_frame *frame = &run->frames.items[id];
    struct pk_annotation *annotation = w->annotation;
    uint32_t file;
    if (!pk_strtab_intern(&annotation->names, pk_strtab_text(&run->strings, frame->file), &file, err))
        return false;
    if ((w->rows[id] = pk_map_get(places, pk_pair(file, frame->line))))
        return true;
    w->rows[id] = (uint32_t)annotation->lines.count + 1;
    struct pk_annotated_line line = {pk_strtab_get(&annotation->names, file), frame->line, w->rows[id],
                                     .weighed = true};
    return pk_vec_push(&annotation->lines, line, err) && pk_map_set(places, pk_pair(file, frame->line), line.id, err);
}

static bool choose_lines(struct weigher *w, const uint32_t *frame_keys, uint32_t function, struct pk_map *places,
                         struct pk_error *err) {
    const struct pk_selection *selection = w->selection;
    const struct pk_tree *stacks = &selection->run->stacks;
    bool *used;
    bool ok = pk_array_new(used, pk_tree_size(stacks), err);
    for (size_t i = 0; ok && i < selection->items.count; i++) {
        w->weights[selection->items.items[i].sample.stack] += selection->items.items[i].weight;
        used[selection->items.items[i].sample.stack] = true;
    }
    for (pk_stack_id stack = pk_tree_size(stacks) - 1; ok && stack; stack--) {
        struct pk_node node = stacks->nodes.items[stack];
        w->weights[node.parent] += w->weights[stack];
        used[node.parent] |= used[stack];
        if (used[stack] && frame_keys[node.key] == function && !w->rows[node.key])
            ok = find_line(w, node.key, places, err);
    }
    free(used);
    return ok;
}

/* `outermost` is by stack, and is used up. */
static bool list_members(struct weigher *w, uint32_t *outermost, struct pk_error *err) {
    const struct pk_tree *stacks = &w->selection->run->stacks;
    const struct pk_node *nodes = stacks->nodes.items;
    uint32_t *last = outermost; /* itself or the nearest ancestor that is the first at its line, or 0 */
    for (pk_stack_id stack = 1; stack < pk_tree_size(stacks); stack++)
        last[stack] = last[stack] ? stack : last[nodes[stack].parent];
    bool ok = true;
    for (uint32_t i = 0; ok && i < w->selection->items.count; i++) {
        pk_stack_id stack = last[w->selection->items.items[i].sample.stack];
        ok = !stack || pk_vec_push(w->row_items, ((struct pk_row_item){0, w->side, i}), err);
        for (; ok && stack; stack = last[nodes[stack].parent])
            ok = pk_vec_push(w->row_items, ((struct pk_row_item){w->rows[nodes[stack].key], w->side, i}), err);
    }
    return ok;
}

/* A stack counts once in a line, and once in the function, however often it passes through them. */
static bool weigh_lines(struct weigher *w, struct pk_error *err) {
    const struct pk_selection *selection = w->selection;
    const struct pk_tree *stacks = &selection->run->stacks;
    const struct pk_node *nodes = stacks->nodes.items;
    uint32_t *outermost = NULL, ids = (uint32_t)w->annotation->lines.count + 1;
    bool *inside = NULL;
    bool ok =
        pk_tree_outermost(stacks, w->rows, ids, &outermost, err) && pk_array_new(inside, pk_tree_size(stacks), err);
    for (pk_stack_id stack = 1; ok && stack < pk_tree_size(stacks); stack++) {
        inside[stack] = inside[nodes[stack].parent] || w->rows[nodes[stack].key];
        if (outermost[stack])
            *cum_of(w, outermost[stack]) += w->weights[stack];
        if (inside[stack] && !inside[nodes[stack].parent])
            *cum_of(w, 0) += w->weights[stack];
    }
    for (size_t i = 0; ok && i < selection->items.count; i++) {
        pk_stack_id stack = selection->items.items[i].sample.stack;
        while (inside[stack] && selection->hidden[nodes[stack].key])
            stack = nodes[stack].parent;
        if (inside[stack] && w->rows[nodes[stack].key]) {
            *self_of(w, w->rows[nodes[stack].key]) += selection->items.items[i].weight;
            *self_of(w, 0) += selection->items.items[i].weight;
        }
    }
    for (uint32_t id = 0; ok && id < ids; id++) {
        *self_of(w, id) = pk_selection_mean(selection, *self_of(w, id));
        *cum_of(w, id) = pk_selection_mean(selection, *cum_of(w, id));
    }
    ok = ok && (!w->row_items || list_members(w, outermost, err));
    free(outermost);
    free(inside);
    return ok;
}

static int compare_lines(const void *left, const void *right) {
    const struct pk_annotated_line *a = left, *b = right;
    return a->file != b->file ? strcmp(a->file, b->file) : PK_ORDER(a->line, b->line);
}

bool pk_annotation_build(struct pk_sides sides, const char *function, struct pk_annotation *out, struct pk_error *err) {
    struct pk_grouping groupings[2] = {{0}};
    struct pk_map places = {0};
    uint32_t key;
    sides.rename = sides.rename ? sides.rename : pk_rename_without_line;
    bool ok = pk_sides_find_frame(sides, "function", function, groupings, &out->names, &key, err);
    for (uint32_t side = 0; ok && side < sides.count; side++) {
        struct weigher w = {out, &sides.selections[side], sides.row_items, .side = side};
        out->function = pk_strtab_get(&out->names, key);
        ok = pk_array_new(w.rows, w.selection->run->frames.count, err) &&
             pk_array_new(w.weights, pk_tree_size(&w.selection->run->stacks), err) &&
             choose_lines(&w, groupings[side].frame_keys, key, &places, err) && weigh_lines(&w, err);
        free(w.rows);
        free(w.weights);
    }
    pk_grouping_fini(&groupings[0]);
    pk_grouping_fini(&groupings[1]);
    pk_map_fini(&places);
    pk_vec_sort(&out->lines, compare_lines);
    return ok;
}

/* A profile can name any path, so a device, a pipe and the kernel's files, which have no size, are never opened. */
static bool is_source_at(const char *folder, const char *file, char path[PATH_MAX]) {
    struct stat status;
    return (size_t)snprintf(path, PATH_MAX, "%s%s", folder, file) < PATH_MAX && stat(path, &status) == 0 &&
           S_ISREG(status.st_mode) && status.st_size && access(path, R_OK) == 0;
}

static bool find_source(const pk_string_list *folders, const char *file, char path[PATH_MAX]) {
    char folder[PATH_MAX];
    if (pk_text_starts(pk_text_of(file), "file://"))
        file += strlen("file://");
    for (const char *ending = file; ending && strlen(file) < PATH_MAX; ending = strchr(ending, '/')) {
        ending += *ending == '/';
        for (size_t i = 0; i < folders->count; i++)
            if ((size_t)snprintf(folder, sizeof folder, "%s/", folders->items[i]) < sizeof folder &&
                is_source_at(folder, ending, path))
                return true;
    }
    return is_source_at(*file == '/' ? "" : "./", file, path);
}

/* Gives lines [next, end) their text, and appends their neighbours. `*complete` is false if the file is too short. */
static bool read_source(struct pk_annotation *annotation, const char *path, size_t next, size_t end, uint64_t context,
                        bool *complete, struct pk_error *err) {
    struct pk_input *input = NULL;
    struct pk_text text;
    const char *file = annotation->lines.items[next].file;
    uint64_t shown_until = 0;
    bool ok = pk_input_open(path, NULL, &input, err);
    for (uint32_t number = 1; ok && (next < end || number <= shown_until); number++) {
        if (!(ok = pk_input_line(input, &text, err)) || !text.at)
            break;
        uint64_t distance = next < end ? annotation->lines.items[next].line - number : UINT64_MAX;
        if (number > shown_until && distance > context)
            continue;
        const char *source = pk_arena_copy(&annotation->texts, text.at, text.length);
        if (!source) {
            ok = pk_fail_memory(err);
        } else if (distance) {
            ok = pk_vec_push(&annotation->lines, ((struct pk_annotated_line){file, number, .source = source}), err);
        } else {
            annotation->lines.items[next++].source = source;
            shown_until = number + context;
        }
    }
    pk_input_close(input);
    *complete = next == end;
    return ok || pk_wrap(err, "%s", path);
}

static bool add_file_source(struct pk_annotation *annotation, size_t first, size_t end, const pk_string_list *folders,
                            uint64_t context, struct pk_notes *notes, struct pk_error *err) {
    char path[PATH_MAX];
    const char *file = annotation->lines.items[first].file;
    bool complete;
    first += !annotation->lines.items[first].line;
    if (first == end || !*file)
        return pk_notes_put(
            notes, &no_lines,
            PK_NOTE_VALUES(PK_STRING(annotation->lines.count > 1 ? "some of " : ""), PK_STRING(annotation->function)),
            err);
    if (!find_source(folders, file, path))
        return pk_notes_put(notes, &not_found, PK_NOTE_VALUES(PK_STRING(file)), err);
    return read_source(annotation, path, first, end, context, &complete, err) &&
           (complete || pk_notes_put(notes, &too_short, PK_NOTE_VALUES(PK_STRING(path)), err));
}

bool pk_annotation_add_source(struct pk_annotation *annotation, const pk_string_list *folders, uint64_t context,
                              struct pk_notes *notes, struct pk_error *err) {
    for (size_t first = 0, end = 0, count = annotation->lines.count; first < count; first = end) {
        while (end < count && annotation->lines.items[end].file == annotation->lines.items[first].file)
            end++;
        if (!add_file_source(annotation, first, end, folders, context < UINT32_MAX ? context : UINT32_MAX, notes, err))
            return false;
    }
    pk_vec_sort(&annotation->lines, compare_lines);
    return true;
}

void pk_annotation_fini(struct pk_annotation *annotation) {
    pk_vec_free(&annotation->lines);
    pk_strtab_fini(&annotation->names);
    pk_arena_fini(&annotation->texts);
}
