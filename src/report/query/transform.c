#include "report/query/transform.h"

#include "report/query/group.h"
#include "report/query/libraries.h"
#include "report/query/measure.h"
#include "report/query/pattern.h"
#include "report/query/rewrite.h"
#include "report/query/wrappers.h"

static const struct pk_note_kind no_modules = {
    "transform.no-modules", PK_NOTE_CAUTION,
    .wording = "This profile names no modules, so --collapse=modules does nothing. Try --collapse=package:NAME."};

enum collapse { RECURSION = 1, INLINED = 2, MODULES = 4, TEMPLATES = 8 };

struct plan {
    struct pk_run *run;
    const struct pk_query *query;
    unsigned collapse;
    pk_frame_id *rewritten; /* by recorded frame */
    /* By frame: */
    bool *roots, *leaves, *hidden;
    uint32_t *names;     /* under a group in which neighbours of one name merge; otherwise NULL */
    uint64_t *libraries; /* from pk_libraries_mark */
    pk_frame_id outside;
};

static bool parse_collapse(const pk_string_list *typed, unsigned *collapse, struct pk_error *err) {
    static const char *const names[] = {"recursion", "inlined", "modules", "templates"};
    for (size_t i = 0; i < typed->count; i++) {
        struct pk_text rest = pk_text_of(*typed->items[i] ? typed->items[i] : ","), part;
        while (!pk_library_is_named(typed->items[i]) && pk_text_split(&rest, ',', &part)) {
            size_t found = 0;
            while (found < PK_COUNT(names) && !pk_text_is(part, names[found]))
                found++;
            if (found == PK_COUNT(names))
                return pk_fail(err, PK_E_USAGE, "--collapse=%s: give any of recursion, inlined, modules and templates",
                               typed->items[i]);
            *collapse |= 1u << found;
        }
    }
    return true;
}

static bool check_modules(const struct plan *p, struct pk_notes *notes, struct pk_error *err) {
    if (!notes || !(p->collapse & MODULES))
        return true;
    for (size_t id = 1; id < p->run->recorded_frames; id++)
        if (p->run->frames.items[id].module)
            return true;
    return pk_notes_put(notes, &no_modules, NULL, err);
}

/* Leaves `*frames` NULL without any pattern. A frame matches by the name that it had, or that it was given. */
static bool mark(const struct plan *p, const char *option, const pk_string_list *patterns, bool **frames,
                 struct pk_error *err) {
    if (!patterns->count)
        return true;
    if (!pk_array_new(*frames, p->run->frames.count, err) ||
        !pk_pattern_mark_frames(p->run, p->query, option, patterns->items, patterns->count, *frames, err))
        return false;
    for (size_t id = 1; id < p->run->recorded_frames; id++)
        (*frames)[id] |= (*frames)[p->rewritten[id]];
    return true;
}

static bool find_hidden(struct plan *p, const char *measure, struct pk_notes *notes, struct pk_error *err) {
    const struct pk_query *query = p->query;
    bool *shown = NULL;
    bool ok = mark(p, "hide", &query->hide, &p->hidden, err) && mark(p, "show", &query->show, &shown, err) &&
              (p->hidden || pk_array_new(p->hidden, p->run->frames.count, err));
    for (size_t id = 1; ok && (shown || p->collapse & INLINED) && id < p->run->recorded_frames; id++)
        p->hidden[id] |= (shown && !shown[id]) || (p->collapse & INLINED && p->run->frames.items[id].inlined);
    free(shown);
    return ok && (!pk_measure_type(measure)->is_heap || pk_wrappers_hide(p->run, query, p->hidden, notes, err));
}

static bool find_names(struct plan *p, struct pk_error *err) {
    const struct pk_group *group = pk_group_that_merges(pk_query_group(p->run, p->query));
    if (!group)
        return true;
    struct pk_strtab names = {0};
    struct pk_grouping grouping;
    bool ok = pk_grouping_init(&grouping, p->run, group->name, NULL, NULL, &names, err);
    p->names = grouping.frame_keys;
    grouping.frame_keys = NULL;
    pk_grouping_fini(&grouping);
    pk_strtab_fini(&names);
    return ok;
}

static bool joins_caller(const struct plan *p, pk_stack_id caller, pk_frame_id frame) {
    pk_frame_id above = p->run->stacks.nodes.items[caller].key;
    pk_string_id module = p->run->frames.items[frame].module;
    return caller && ((p->names && p->names[above] == p->names[frame]) ||
                      (p->libraries && p->libraries[above] & p->libraries[frame]) ||
                      (p->collapse & MODULES && module && module == p->run->frames.items[above].module));
}

/* Moves `*stack` back to where it first called `function`, if it did. */
static void unwind_cycle(const struct pk_run *run, pk_stack_id *stack, pk_string_id function) {
    for (pk_stack_id at = *stack; at; at = pk_run_parent(run, at))
        if (pk_run_leaf(run, at)->function == function) {
            *stack = pk_run_parent(run, at);
            return;
        }
}

/* Sets `*firsts` (by stack) to 0 where the function is one of its own callers. Only there is a cycle looked for. */
static bool find_firsts(const struct plan *p, uint32_t **firsts, struct pk_error *err) {
    struct pk_tree recorded = {.nodes = {.items = p->run->stacks.nodes.items, .count = p->run->recorded_stacks}};
    uint32_t *functions;
    if (!pk_array_new(functions, p->run->recorded_frames, err))
        return false;
    for (size_t id = 1; id < p->run->recorded_frames; id++)
        functions[id] = p->run->frames.items[p->rewritten[id]].function;
    bool ok = pk_tree_outermost(&recorded, functions, pk_strtab_size(&p->run->strings), firsts, err);
    free(functions);
    return ok;
}

enum reach { ABOVE_ROOT, WITHIN, PRUNED };

static bool add_frame(const struct plan *p, pk_stack_id id, bool is_repeat, pk_stack_id *stack, struct pk_error *err) {
    struct pk_node node = p->run->stacks.nodes.items[id];
    pk_frame_id frame = p->rewritten[node.key];
    if (is_repeat)
        unwind_cycle(p->run, stack, p->run->frames.items[frame].function);
    if (joins_caller(p, *stack, frame))
        return true;
    if (*stack != node.parent || frame != node.key)
        return pk_run_push(p->run, stack, frame, err);
    *stack = id;
    return true;
}

static bool map_stacks(const struct plan *p, pk_stack_id **out, struct pk_error *err) {
    size_t count = p->run->recorded_stacks;
    uint8_t *reach = NULL;
    uint32_t *firsts = NULL;
    pk_stack_id outside = 0;
    bool ok = pk_array_new(*out, count, err) && pk_array_new(reach, count, err) &&
              (!(p->collapse & RECURSION) || find_firsts(p, &firsts, err)) &&
              (!p->roots || pk_run_push(p->run, &outside, p->outside, err));
    pk_stack_id *stacks = *out;
    if (ok) {
        stacks[0] = outside;
        reach[0] = p->roots ? ABOVE_ROOT : WITHIN;
    }
    for (pk_stack_id id = 1; ok && id < count; id++) {
        struct pk_node node = p->run->stacks.nodes.items[id];
        bool is_root = p->roots && reach[node.parent] == ABOVE_ROOT && p->roots[node.key];
        stacks[id] = is_root ? 0 : stacks[node.parent];
        reach[id] = is_root ? WITHIN : reach[node.parent];
        if (reach[id] != WITHIN)
            continue;
        if (p->leaves && p->leaves[node.key])
            reach[id] = PRUNED;
        ok = p->hidden[node.key] || add_frame(p, id, firsts && !firsts[id], &stacks[id], err);
    }
    free(reach);
    free(firsts);
    return ok;
}

static bool is_guest_code(const struct pk_frame *frame) {
    return frame->kind == PK_FRAME_INTERPRETED || frame->kind == PK_FRAME_JIT;
}

/* Bit N: the run has both the code of language N and the frames of what runs it. */
static unsigned hosted_languages(const struct pk_run *run) {
    unsigned guests = 0, hosts = 0;
    for (size_t id = 1; id < run->recorded_frames; id++) {
        const struct pk_frame *frame = &run->frames.items[id];
        guests |= (unsigned)is_guest_code(frame) << frame->language;
        hosts |= (unsigned)(frame->kind == PK_FRAME_RUNTIME) << frame->language;
    }
    return guests & hosts;
}

static bool is_in_libc(const struct pk_run *run, pk_stack_id stack) {
    return stack &&
           pk_text_starts(pk_text_of(pk_base_name(pk_run_text(run, pk_run_leaf(run, stack)->module))), "libc.so");
}

/* The frames by which libc starts a runtime's main function or thread go with the runtime's, and so does the loader's
 * lookup of its thread-local variables. */
static void hide_plumbing(struct plan *p) {
    const struct pk_run *run = p->run;
    for (pk_stack_id id = 1; id < run->recorded_stacks; id++) {
        pk_stack_id caller = pk_run_parent(run, id), root = caller;
        if (caller && pk_run_leaf(run, caller)->kind == PK_FRAME_RUNTIME &&
            strcmp(pk_run_text(run, pk_run_leaf(run, id)->function), "__tls_get_addr") == 0)
            p->hidden[pk_run_leaf(run, id) - run->frames.items] = true;
        while (pk_run_leaf(run, id)->kind == PK_FRAME_RUNTIME && is_in_libc(run, root))
            root = pk_run_parent(run, root);
        bool is_start = !root || (!pk_run_parent(run, root) && pk_run_leaf(run, root)->kind == PK_FRAME_RUNTIME);
        for (; is_start && caller != root; caller = pk_run_parent(run, caller))
            p->hidden[pk_run_leaf(run, caller) - run->frames.items] = true;
    }
}

/* Whether a frame goes depends on those below it too, so every stack is mapped a second time, and then chooses. */
static bool hide_runtimes(struct plan *p, unsigned languages, pk_stack_id *stacks, struct pk_error *err) {
    const struct pk_run *run = p->run;
    for (size_t id = 1; id < run->recorded_frames; id++)
        p->hidden[id] |=
            run->frames.items[id].kind == PK_FRAME_RUNTIME && languages >> run->frames.items[id].language & 1;
    hide_plumbing(p);
    pk_stack_id *without = NULL;
    bool *has_guest = NULL;
    bool ok = map_stacks(p, &without, err) && pk_array_new(has_guest, run->recorded_stacks, err);
    for (pk_stack_id id = 1; ok && id < run->recorded_stacks; id++) {
        const struct pk_frame *frame = pk_run_leaf(run, id);
        has_guest[id] = has_guest[pk_run_parent(run, id)] || (is_guest_code(frame) && languages >> frame->language & 1);
        if (has_guest[id])
            stacks[id] = without[id];
    }
    free(without);
    free(has_guest);
    return ok;
}

static bool rebuild(struct plan *p, struct pk_transform *out, struct pk_error *err) {
    const struct pk_query *query = p->query;
    unsigned languages = query->native ? 0 : hosted_languages(p->run);
    bool is_rewritten = false;
    for (pk_frame_id id = 0; id < p->run->recorded_frames; id++)
        is_rewritten |= p->rewritten[id] != id;
    if (!languages && !p->names && !p->libraries && !p->roots && !p->leaves && !(p->collapse & ~(unsigned)INLINED) &&
        !is_rewritten)
        return true;
    bool ok = map_stacks(p, &out->stacks, err) && (!languages || hide_runtimes(p, languages, out->stacks, err));
    memset(p->hidden, false, p->run->frames.count);
    return ok;
}

bool pk_transform_init(struct pk_transform *out, struct pk_run *run, const struct pk_query *query, const char *measure,
                       struct pk_notes *notes, struct pk_error *err) {
    *out = (struct pk_transform){0};
    pk_run_seal(run);
    struct plan p = {.run = run, .query = query};
    bool ok = parse_collapse(&query->collapse, &p.collapse, err) && check_modules(&p, notes, err) &&
              pk_array_new(p.rewritten, run->recorded_frames, err) &&
              pk_rewrite_frames(run, query, p.collapse & TEMPLATES, run->recorded_frames, p.rewritten, err) &&
              (!query->root.count || pk_run_named_frame(run, pk_text_of(PK_OUTSIDE_ROOT_NAME), &p.outside, err)) &&
              mark(&p, "root", &query->root, &p.roots, err) && mark(&p, "prune", &query->prune, &p.leaves, err) &&
              find_hidden(&p, measure, notes, err) && find_names(&p, err) &&
              pk_libraries_mark(run, query, &p.libraries, err) && rebuild(&p, out, err);
    out->hidden = p.hidden;
    free(p.rewritten);
    free(p.roots);
    free(p.leaves);
    free(p.names);
    free(p.libraries);
    return ok;
}

void pk_transform_fini(struct pk_transform *transform) {
    free(transform->stacks);
    free(transform->hidden);
    *transform = (struct pk_transform){0};
}
