#include "report/stacks/annotation.h"

#include "base/containers/map.h"
#include "base/io/input.h"
#include "report/query/find_name.h"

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

/* By stack: the weight of the items at or below it, and whether there are any. */
struct subtree {
    pk_weight weight;
    bool used;
};

static void sum_subtrees(const struct pk_selection *selection, struct subtree *subtrees) {
    for (size_t i = 0; i < selection->items.count; i++) {
        struct subtree *subtree = &subtrees[selection->items.items[i].sample.stack];
        *subtree = (struct subtree){subtree->weight + selection->items.items[i].weight, true};
    }
    for (pk_stack_id stack = pk_tree_size(&selection->run->stacks) - 1; stack; stack--) {
        struct subtree *parent = &subtrees[pk_run_parent(selection->run, stack)];
        parent->weight += subtrees[stack].weight;
        parent->used |= subtrees[stack].used;
    }
}

/* Sets `rows`, by frame, to one more than the index of its line, for the frames of the function that are in use. */
static bool choose_lines(const struct pk_selection *selection, const struct subtree *subtrees, const char *typed,
                         uint32_t *rows, struct pk_annotation *annotation, struct pk_error *err) {
    const struct pk_run *run = selection->run;
    struct pk_map places = {0};
    pk_string_id function = 0;
    bool *eligible;
    if (!pk_array_new(eligible, pk_strtab_size(&run->strings), err))
        return false;
    for (pk_stack_id stack = 1; stack < pk_tree_size(&run->stacks); stack++) {
        pk_frame_id frame = run->stacks.nodes.items[stack].key;
        if (subtrees[stack].used && !selection->hidden[frame])
            rows[frame] = eligible[run->frames.items[frame].function] = true;
    }
    bool ok = pk_find_name(&run->strings, eligible, typed, &function, err);
    annotation->function = pk_run_text(run, ok ? function : 0);
    for (size_t i = 1; ok && i < run->frames.count; i++) {
        const struct pk_frame *frame = &run->frames.items[i];
        uint64_t place = pk_pair(frame->file, frame->line);
        if (!rows[i] || frame->function != function) {
            rows[i] = 0;
        } else if (!(rows[i] = pk_map_get(&places, place))) {
            struct pk_annotated_line line = {pk_run_text(run, frame->file), frame->line, .weighed = true};
            rows[i] = (uint32_t)annotation->lines.count + 1;
            ok = pk_vec_push(&annotation->lines, line, err) && pk_map_set(&places, place, rows[i], err);
        }
    }
    pk_map_fini(&places);
    free(eligible);
    return ok;
}

/* A stack counts once in a line, and once in the function, however often it passes through them. */
static bool weigh_lines(const struct pk_selection *selection, const struct subtree *subtrees, const uint32_t *rows,
                        struct pk_annotation *annotation, struct pk_error *err) {
    const struct pk_tree *stacks = &selection->run->stacks;
    const struct pk_node *nodes = stacks->nodes.items;
    uint32_t *outermost = NULL;
    bool *inside = NULL;
    bool ok = pk_tree_outermost(stacks, rows, (uint32_t)annotation->lines.count + 1, &outermost, err) &&
              pk_array_new(inside, pk_tree_size(stacks), err);
    for (pk_stack_id stack = 1; ok && stack < pk_tree_size(stacks); stack++) {
        inside[stack] = inside[nodes[stack].parent] || rows[nodes[stack].key];
        if (outermost[stack])
            annotation->lines.items[outermost[stack] - 1].cum += subtrees[stack].weight;
        if (inside[stack] && !inside[nodes[stack].parent])
            annotation->cum += subtrees[stack].weight;
    }
    for (size_t i = 0; ok && i < selection->items.count; i++) {
        pk_stack_id stack = selection->items.items[i].sample.stack;
        while (inside[stack] && selection->hidden[nodes[stack].key])
            stack = nodes[stack].parent;
        if (inside[stack] && rows[nodes[stack].key]) {
            annotation->lines.items[rows[nodes[stack].key] - 1].self += selection->items.items[i].weight;
            annotation->self += selection->items.items[i].weight;
        }
    }
    free(outermost);
    free(inside);
    return ok;
}

static int compare_lines(const void *left, const void *right) {
    const struct pk_annotated_line *a = left, *b = right;
    return a->file != b->file ? strcmp(a->file, b->file) : PK_ORDER(a->line, b->line);
}

bool pk_annotation_build(const struct pk_selection *selection, const char *function, struct pk_annotation *out,
                         struct pk_error *err) {
    struct subtree *subtrees = NULL;
    uint32_t *rows = NULL;
    bool ok = pk_array_new(subtrees, pk_tree_size(&selection->run->stacks), err) &&
              pk_array_new(rows, selection->run->frames.count, err);
    if (ok)
        sum_subtrees(selection, subtrees);
    ok = ok && choose_lines(selection, subtrees, function, rows, out, err) &&
         weigh_lines(selection, subtrees, rows, out, err);
    free(subtrees);
    free(rows);
    out->self = pk_selection_mean(selection, out->self);
    out->cum = pk_selection_mean(selection, out->cum);
    for (size_t i = 0; i < out->lines.count; i++) {
        out->lines.items[i].self = pk_selection_mean(selection, out->lines.items[i].self);
        out->lines.items[i].cum = pk_selection_mean(selection, out->lines.items[i].cum);
    }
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
    pk_arena_fini(&annotation->texts);
}
