#include "ingest/pprof/prune.h"

#include "base/match.h"

#include <ctype.h>

static const struct pk_note_kind frames_not_dropped = {
    "pprof.frames-not-dropped", PK_NOTE_CAUTION,
    .wording = "The file's expressions for dropping frames could not be used, so all frames are shown."};

/* regcomp takes exponential time and memory on some expressions, and these come from a file. pprof's own are some
 * 900 bytes of alternatives. */
enum { LONGEST_PATTERN = 4096, MOST_GROUPS = 16, MOST_REPEATS = 32 };

enum verdict { UNTRIED, KEPT, DROPPABLE };

struct pruner {
    const struct pk_run *run;
    regex_t drop, keep;
    bool has_keep;
    struct pk_map verdicts; /* by function */
    PK_VEC(pk_stack_id) path;
    struct pk_out name;
};

/* Whether a backslash before `c` means in POSIX what it does in RE2, or is \d. Inside brackets none does. */
static bool is_portable_escape(char c) {
    return c && (strchr("dsSwW", c) || (ispunct((unsigned char)c) && !strchr("<>`'", c)));
}

/* Rewrites RE2's syntax as POSIX's, to match whole names. False if the expression is too intricate. */
static bool translate(struct pk_text pattern, struct pk_out *out) {
    size_t groups = 0, repeats = 0, brackets = 0;
    bool may_repeat = false;
    pk_out_string(out, "^(");
    for (const char *at = pattern.at; *at; at++) {
        bool is_repeat = strchr("*+?", *at) != NULL;
        if (*at == '{' || (*at == '\\' && (brackets || !is_portable_escape(at[1]))) || (is_repeat && !may_repeat) ||
            (is_repeat && *at != '?' && at[-1] == ')' && at[-2] != '\\'))
            return false;
        brackets += *at == '[' && (!brackets || at[1] == ':');
        brackets -= *at == ']' && brackets;
        groups += *at == '(';
        repeats += is_repeat;
        may_repeat = !is_repeat && !strchr("(|^$", *at);
        if (*at == '\\') {
            at++;
            pk_out_printf(out, *at == 'd' ? "[0-9]" : "\\%c", *at);
        } else {
            pk_out_char(out, *at);
            /* Whether a repeat is lazy does not change which whole names match. */
            at += strncmp(at, "(?:", 3) == 0 ? 2 : is_repeat && !brackets && at[1] == '?';
        }
    }
    pk_out_string(out, ")$");
    return pattern.length <= LONGEST_PATTERN && groups <= MOST_GROUPS && repeats <= MOST_REPEATS;
}

static bool compile(struct pk_text pattern, regex_t *regex, struct pk_out *scratch) {
    int flags = REG_EXTENDED | REG_NOSUB | (pk_text_take(&pattern, "(?i)") ? REG_ICASE : 0);
    pk_out_clear(scratch);
    if (!translate(pattern, scratch))
        return false;
    int status = regcomp(regex, pk_out_text(scratch).at, flags);
    if (status == REG_ESPACE)
        pk_out_fail_memory(scratch);
    return status == 0;
}

/* Names are matched without a leading dot, and without their parameters. */
static const char *bare_name(const char *name, struct pk_out *scratch) {
    name += *name == '.';
    const char *end = name;
    for (; *end; end++) {
        bool is_call_operator = pk_text_ends(pk_text_between(name, end), "operator") && strncmp(end, "()", 2) == 0;
        if (*end == '(' && !is_call_operator && strncmp(end, "(anonymous namespace)", 21) != 0)
            break;
    }
    pk_out_clear(scratch);
    pk_out_bytes(scratch, name, (size_t)(end - name));
    return pk_out_text(scratch).at;
}

static bool judge(struct pruner *pruner, pk_string_id function, uint32_t *verdict, struct pk_error *err) {
    if ((*verdict = pk_map_get(&pruner->verdicts, function)) != UNTRIED)
        return true;
    const char *name = bare_name(pk_run_text(pruner->run, function), &pruner->name);
    bool drops, keeps = false;
    if (!pk_match(&pruner->drop, name, &drops, err) ||
        (pruner->has_keep && !pk_match(&pruner->keep, name, &keeps, err)))
        return false;
    *verdict = drops && !keeps ? DROPPABLE : KEPT;
    return pk_map_set(&pruner->verdicts, function, *verdict, err);
}

/* Takes `*left` from what is left of the stack `above` to what is left of `stack`, which is one location deeper. */
static bool cut_location(struct pruner *pruner, pk_stack_id above, pk_stack_id stack, pk_stack_id *left,
                         struct pk_error *err) {
    for (pruner->path.count = 0; stack != above; stack = pk_run_parent(pruner->run, stack))
        if (!pk_vec_push(&pruner->path, stack, err))
            return false;
    for (size_t i = pruner->path.count; i-- > 0 && (!*left || *left == above); above = pruner->path.items[i]) {
        uint32_t verdict;
        if (!judge(pruner, pk_run_leaf(pruner->run, pruner->path.items[i])->function, &verdict, err))
            return false;
        *left = verdict == DROPPABLE ? *left : pruner->path.items[i];
    }
    return true;
}

/* It looks only at the file's stacks: the run may hold those of a thousand others. */
static bool cut_stacks(struct pruner *pruner, const struct pk_tree *tree, pk_stack_id *stacks, struct pk_error *err) {
    /* By node: what is left of it, or 0 while it holds only droppable frames, which are spared at the very root. */
    pk_stack_id *left = NULL;
    bool ok = pk_array_new(left, tree->nodes.count, err);
    for (size_t node = 1; ok && node < tree->nodes.count; node++) {
        uint32_t parent = tree->nodes.items[node].parent;
        left[node] = left[parent];
        ok = cut_location(pruner, stacks[parent], stacks[node], &left[node], err);
    }
    for (size_t node = 1; ok && node < tree->nodes.count; node++)
        stacks[node] = left[node] ? left[node] : stacks[node];
    free(left);
    pk_map_fini(&pruner->verdicts);
    pk_vec_free(&pruner->path);
    return ok;
}

bool pk_pprof_prune(struct pk_run *run, const struct pk_pprof *file, pk_stack_id *stacks, struct pk_error *err) {
    struct pk_text drop, keep;
    if (!pk_pprof_text(file, file->drop_frames, &drop, err) || !pk_pprof_text(file, file->keep_frames, &keep, err))
        return false;
    struct pruner pruner = {.run = run};
    bool has_drop = compile(drop, &pruner.drop, &pruner.name);
    pruner.has_keep = keep.length && compile(keep, &pruner.keep, &pruner.name);
    bool ok = has_drop && (pruner.has_keep || !keep.length) ? cut_stacks(&pruner, &file->stacks, stacks, err)
                                                            : pk_run_add_note(run, &frames_not_dropped, NULL, err);
    if (has_drop)
        regfree(&pruner.drop);
    if (pruner.has_keep)
        regfree(&pruner.keep);
    ok = ok && pk_out_flush(&pruner.name, err);
    pk_out_fini(&pruner.name);
    return ok;
}
