#include "report/query/rewrite.h"

#include "report/query/pattern.h"
#include "report/query/spelling.h"

struct rule {
    struct pk_pattern pattern;
    const char *text;
};

struct rewriter {
    struct pk_run *run;
    const pk_string_list *prefixes;
    bool templates, drops_places;
    PK_VEC(struct rule) rules;
    pk_string_id *functions, *files; /* by string: what it becomes, once that is known */
    struct pk_out text, scratch;
};

static bool parse_rules(struct rewriter *r, const struct pk_query *query, struct pk_error *err) {
    if (!pk_vec_extend(&r->rules, query->rename.count, err))
        return false;
    for (size_t i = 0; i < query->rename.count; i++) {
        const char *typed = query->rename.items[i], *sign = strrchr(typed, '=');
        if (!sign || sign == typed || !sign[1])
            return pk_fail(err, PK_E_USAGE, "--rename=%s: give an expression and a name, as in --rename='^json_=json'",
                           typed);
        r->rules.items[i].text = sign + 1;
        if (!pk_pattern_init(&r->rules.items[i].pattern, r->run, query, "rename", pk_text_between(typed, sign), err))
            return false;
    }
    return true;
}

/* How much of `path` goes: the longest prefix that ends where a folder's name does, with the slash after it. */
static size_t trimmed_length(const pk_string_list *prefixes, const char *path) {
    size_t longest = 0;
    for (size_t i = 0; i < prefixes->count; i++) {
        size_t length = strlen(prefixes->items[i]);
        if (!length || strncmp(path, prefixes->items[i], length) != 0)
            continue;
        length += path[length - 1] != '/' && path[length] == '/';
        if (path[length - 1] == '/' && path[length] && length > longest)
            longest = length;
    }
    return longest;
}

/* A path starts a name, or follows a blank, a bracket, a quote or a scheme: "run (/srv/app/main.py:7)". */
static void write_trimmed(struct pk_out *out, const pk_string_list *prefixes, const char *name) {
    for (const char *at = name; *at; pk_out_char(out, *at++)) {
        size_t scheme = strncmp(at, "file://", strlen("file://")) == 0 ? strlen("file://") : 0, length = 0;
        if (at > name && !strchr(" ([<'\"@:~*", at[-1]))
            continue;
        if ((length = trimmed_length(prefixes, at)))
            at += length;
        else if (scheme && (length = trimmed_length(prefixes, at + scheme)))
            at += scheme + length;
    }
}

static bool intern_text(struct rewriter *r, pk_string_id *id, struct pk_error *err) {
    bool ok = pk_run_string(r->run, pk_out_text(&r->text), id, err) && pk_out_flush(&r->text, err);
    pk_out_clear(&r->text);
    return ok;
}

static bool rewrite_function(struct rewriter *r, const char *name, pk_string_id *id, struct pk_error *err) {
    for (size_t i = 0; i < r->rules.count; i++) {
        bool matches;
        if (!pk_pattern_match(&r->rules.items[i].pattern, name, &matches, err))
            return false;
        if (matches)
            return pk_run_string(r->run, pk_text_of(r->rules.items[i].text), id, err);
    }
    if (r->templates) {
        pk_out_clear(&r->scratch);
        pk_spell_without_templates(&r->scratch, name);
        name = pk_out_text(&r->scratch).at;
    }
    write_trimmed(&r->text, r->prefixes, name);
    return intern_text(r, id, err) && pk_out_flush(&r->scratch, err);
}

/* py-spy's raw format names a frame "f (app.py:12)", and its others "f". Gives that name without its place. */
static struct pk_text bare_name(const struct pk_run *run, const struct pk_frame *frame) {
    struct pk_text name = pk_strtab_text(&run->strings, frame->function);
    const char *open = frame->file && pk_text_ends(name, ")") ? strrchr(name.at, '(') : NULL;
    bool has_place = open && open > name.at + 1 && open[-1] == ' ' &&
                     pk_text_starts(pk_text_of(open + 1), pk_run_text(run, frame->file));
    return has_place ? pk_text_between(name.at, open - 1) : name;
}

static bool names_have_places(const struct pk_run *run) {
    size_t count = run->recorded_frames ? run->recorded_frames : run->frames.count, placed = 0;
    for (size_t id = 1; id < count; id++)
        placed += bare_name(run, &run->frames.items[id]).length <
                  pk_strtab_text(&run->strings, run->frames.items[id].function).length;
    return placed * 2 >= count && placed;
}

static bool rewrite_frame(struct rewriter *r, pk_frame_id id, pk_frame_id *result, struct pk_error *err) {
    struct pk_frame frame = r->run->frames.items[id];
    pk_string_id *function = &r->functions[frame.function], *file = &r->files[frame.file];
    pk_string_id name = frame.function;
    if (r->drops_places && !pk_run_string(r->run, bare_name(r->run, &frame), &name, err))
        return false;
    if (!*function && !rewrite_function(r, pk_run_text(r->run, name), function, err))
        return false;
    if (!*file) {
        write_trimmed(&r->text, r->prefixes, pk_run_text(r->run, frame.file));
        if (!intern_text(r, file, err))
            return false;
    }
    *result = id;
    if (*function == frame.function && *file == frame.file)
        return true;
    frame.function = *function;
    frame.file = *file;
    return pk_run_frame(r->run, frame, result, err);
}

bool pk_rewrite_frames(struct pk_run *run, const struct pk_query *query, bool templates, size_t count,
                       pk_frame_id *frames, struct pk_error *err) {
    for (pk_frame_id id = 0; id < count; id++)
        frames[id] = id;
    bool drops_places = query->peer && names_have_places(run) && !names_have_places(query->peer);
    if (!drops_places && !templates && !query->rename.count && !query->trim_path.count)
        return true;
    struct rewriter r = {
        .run = run, .prefixes = &query->trim_path, .templates = templates, .drops_places = drops_places};
    bool ok = parse_rules(&r, query, err) && pk_array_new(r.functions, pk_strtab_size(&run->strings), err) &&
              pk_array_new(r.files, pk_strtab_size(&run->strings), err);
    for (pk_frame_id id = 1; ok && id < count; id++)
        ok = rewrite_frame(&r, id, &frames[id], err);
    for (size_t i = 0; i < r.rules.count; i++)
        pk_pattern_fini(&r.rules.items[i].pattern);
    pk_vec_free(&r.rules);
    free(r.functions);
    free(r.files);
    pk_out_fini(&r.text);
    pk_out_fini(&r.scratch);
    return ok;
}
