#include "report/diff/match.h"

#include "report/query/provenance.h"

static const struct pk_note_kind files_matched = {
    "diff.files-matched", PK_NOTE_HINT,
    .wording = "{} file{s} of '{}' lay in another folder, and took the new run's path: {} is {}."};

/* More files of one name than this, such as __init__.py, are left as they are. */
enum { MOST_NAMESAKES = 1000 };

struct file {
    uint32_t next;    /* with the same last part */
    uint32_t partner; /* in the other run: the best so far */
    size_t score;
    bool is_tied, shares_function;
};

struct side {
    const struct pk_run *run;
    struct pk_strtab paths, last_parts;
    uint32_t *frame_files;
    struct file *files;
    PK_VEC(uint32_t) firsts; /* by last part */
};

/* A frame's file, or else a path in its name, as in "main (v1/app.py)". */
static struct pk_text path_of(const struct pk_run *run, const struct pk_frame *frame) {
    const char *name = pk_run_text(run, frame->function), *open = frame->file ? NULL : strstr(name, " (");
    if (!open)
        return pk_strtab_text(&run->strings, frame->file);
    struct pk_text path = {open + 2, strcspn(open + 2, ":)")};
    return memchr(path.at, '/', path.length) ? path : pk_text_of("");
}

static bool list_files(struct side *side, struct pk_error *err) {
    const struct pk_run *run = side->run;
    uint32_t *known = NULL; /* by string */
    bool ok = pk_array_new(side->frame_files, run->frames.count, err) &&
              pk_array_new(known, pk_strtab_size(&run->strings), err);
    for (size_t id = 1; ok && id < run->frames.count; id++) {
        const struct pk_frame *frame = &run->frames.items[id];
        uint32_t *file = &known[frame->file ? frame->file : frame->function];
        ok = *file || pk_strtab_intern(&side->paths, path_of(run, frame), file, err);
        side->frame_files[id] = *file;
    }
    free(known);
    return ok && pk_array_new(side->files, pk_strtab_size(&side->paths), err);
}

/* The length of the folders and the name that both end in. */
static size_t common_ending(struct pk_text a, struct pk_text b) {
    size_t length = 0, whole = 0;
    while (length < a.length && length < b.length && a.at[a.length - 1 - length] == b.at[b.length - 1 - length]) {
        length++;
        if ((length == a.length || a.at[a.length - 1 - length] == '/') &&
            (length == b.length || b.at[b.length - 1 - length] == '/'))
            whole = length;
    }
    return whole;
}

static void offer(struct file *file, uint32_t partner, size_t score) {
    if (score > file->score)
        *file = (struct file){.next = file->next, .partner = partner, .score = score};
    else if (score == file->score)
        file->is_tied = true;
}

/* Only files that the other run lacks are paired, each with the one whose path ends most alike. */
static bool pair_files(struct side *base, struct side *new, bool *any, struct pk_error *err) {
    for (uint32_t id = 1, last; id < pk_strtab_size(&new->paths); id++) {
        struct pk_text path = pk_strtab_text(&new->paths, id);
        if (pk_strtab_find(&base->paths, path))
            continue;
        if (!pk_strtab_intern(&new->last_parts, pk_text_of(pk_base_name(path.at)), &last, err) ||
            !pk_vec_extend(&new->firsts, (size_t)last + 1, err))
            return false;
        new->files[id].next = new->firsts.items[last];
        new->firsts.items[last] = id;
    }
    for (uint32_t id = 1; id < pk_strtab_size(&base->paths); id++) {
        struct pk_text path = pk_strtab_text(&base->paths, id);
        uint32_t last = pk_strtab_find(&new->last_parts, pk_text_of(pk_base_name(path.at))), tried = 0;
        if (!last || pk_strtab_find(&new->paths, path))
            continue;
        for (uint32_t other = new->firsts.items[last]; other; other = new->files[other].next) {
            size_t score = common_ending(path, pk_strtab_text(&new->paths, other));
            offer(&base->files[id], other, score);
            offer(&new->files[other], id, score);
            *any = true;
            if (++tried == MOST_NAMESAKES) {
                base->files[id].is_tied = true;
                break;
            }
        }
    }
    return true;
}

static uint32_t partner_of(const struct side *base, const struct side *new, uint32_t id) {
    const struct file *file = &base->files[id], *other = &new->files[file->partner];
    return !file->is_tied && !other->is_tied && other->partner == id ? file->partner : 0;
}

/* A number for a function of one of the new run's files, whatever path its name holds. */
static uint64_t function_key(const struct pk_run *run, pk_frame_id frame, uint32_t file) {
    const char *name = pk_run_text(run, run->frames.items[frame].function);
    return pk_pair(file, pk_hash_bytes(name, strcspn(name, " ")));
}

/* Every module has a "<module>", and which of a library's were sampled is chance. */
static bool proves_nothing(const struct side *base, pk_frame_id id) {
    const struct pk_frame *frame = &base->run->frames.items[id];
    const char *name = pk_base_name(pk_strtab_get(&base->paths, base->frame_files[id]));
    bool is_anonymous = strchr("<(", *pk_run_text(base->run, frame->function)) != NULL;
    bool shares_folder = base->files[base->frame_files[id]].score > strlen(name);
    return is_anonymous && !shares_folder && (*name == '_' || pk_frame_is_library(base->run, frame));
}

/* Two files of one name, such as a/mod.rs and b/mod.rs, need not be the same. */
static bool confirm(struct side *base, const struct side *new, struct pk_error *err) {
    struct pk_map functions = {0};
    bool ok = true;
    for (pk_frame_id id = 1; ok && id < new->run->frames.count; id++)
        ok = !new->files[new->frame_files[id]].partner ||
             pk_map_set(&functions, function_key(new->run, id, new->frame_files[id]), 1, err);
    for (pk_frame_id id = 1; ok && id < base->run->frames.count; id++) {
        uint32_t partner = partner_of(base, new, base->frame_files[id]);
        base->files[base->frame_files[id]].shares_function |=
            partner && pk_map_get(&functions, function_key(base->run, id, partner)) && !proves_nothing(base, id);
    }
    pk_map_fini(&functions);
    return ok;
}

static bool move_frame(struct pk_diff_pair *pair, struct pk_run *run, pk_frame_id id, const char *from, const char *to,
                       struct pk_error *err) {
    struct pk_frame frame = run->frames.items[id];
    const char *name = pk_run_text(run, frame.function), *place = strstr(name, from);
    struct pk_out renamed = {0};
    if (place)
        pk_out_printf(&renamed, "%.*s%s%s", (int)(place - name), name, to, place + strlen(from));
    bool ok =
        (!place || (pk_run_string(run, pk_out_text(&renamed), &frame.function, err) && pk_out_flush(&renamed, err))) &&
        (!frame.file || pk_run_string(run, pk_text_of(to), &frame.file, err)) &&
        pk_diff_pair_edit(pair, run, id, frame, err);
    pk_out_fini(&renamed);
    return ok;
}

static bool move_frames(struct pk_diff_pair *pair, struct pk_run *run, const struct side *base, const struct side *new,
                        struct pk_error *err) {
    for (pk_frame_id id = 1; id < run->frames.count; id++) {
        const struct file *file = &base->files[base->frame_files[id]];
        if (file->shares_function && !move_frame(pair, run, id, pk_strtab_get(&base->paths, base->frame_files[id]),
                                                 pk_strtab_get(&new->paths, file->partner), err))
            return false;
    }
    uint32_t count = 0, first = 0;
    for (uint32_t id = pk_strtab_size(&base->paths); id-- > 1;) {
        count += base->files[id].shares_function;
        first = base->files[id].shares_function ? id : first;
    }
    return !count || pk_notes_put(&pair->notes, &files_matched,
                                  PK_NOTE_VALUES(PK_INT(count), PK_STRING(pk_run_text(run, run->name)),
                                                 PK_TEXT(pk_strtab_text(&base->paths, first)),
                                                 PK_TEXT(pk_strtab_text(&new->paths, base->files[first].partner))),
                                  err);
}

bool pk_diff_match_files(struct pk_diff_pair *pair, struct pk_run *base, const struct pk_run *new,
                         struct pk_error *err) {
    struct side sides[2] = {{.run = base}, {.run = new}};
    bool any = false;
    bool ok = list_files(&sides[0], err) && list_files(&sides[1], err) && pair_files(&sides[0], &sides[1], &any, err) &&
              (!any || (confirm(&sides[0], &sides[1], err) && move_frames(pair, base, &sides[0], &sides[1], err)));
    for (struct side *side = sides; side < sides + 2; side++) {
        pk_strtab_fini(&side->paths);
        pk_strtab_fini(&side->last_parts);
        pk_vec_free(&side->firsts);
        free(side->frame_files);
        free(side->files);
    }
    return ok;
}
