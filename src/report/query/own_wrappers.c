#include "report/query/own_wrappers.h"

#include "report/query/provenance.h"

#include <ctype.h>

enum {
    MOST_ROUNDS = 12,
    MOST_SITES = 2,
    MANY_CALLERS = 3,
    MANY_CALLERS_WITHOUT_SIZES = 4,
    /* Each layer that is hidden makes the next look more like a wrapper, up to the program's main loop. */
    MOST_UNNAMED_LAYERS = 2,
    MOST_LINKS = 3,
    MOST_PASSED = 128, /* frames in a row; a deep recursion would otherwise be walked once for each of its levels */
    FEW = 8,
};

/* The first different values. */
struct few {
    uint32_t count;
    int64_t values[FEW];
};

/* A function at which stacks end, once the wrappers found so far are gone. */
struct candidate {
    pk_string_id function;
    uint32_t endings, layers, links;
    pk_weight weight;
    struct few callers, sites, sizes;
    int64_t least_sizes[FEW]; /* by caller */
};

/* A link has one caller, and is all that this does: it is a wrapper if its caller turns out to be one. */
enum role { VISIBLE, LINK, WRAPPER };

struct function {
    uint32_t stacks;     /* that pass through it */
    uint32_t candidate;  /* one more than its index, in this round */
    pk_string_id caller; /* of a link */
    uint8_t role, layers, links;
    bool is_tried; /* and is not of Rust's library */
};

/* One sample, on its way up. */
struct climber {
    uint32_t sample;
    pk_stack_id stack;
    uint8_t layers, links; /* the unnamed wrappers and the links that it has passed */
};

struct search {
    const struct pk_run *run;
    const struct pk_measure *measure;
    const bool *known;
    pk_string_id size_key;
    struct function *functions; /* by name */
    PK_VEC(struct climber) climbers;
    PK_VEC(struct candidate) candidates;
    PK_VEC(pk_string_id) found; /* wrappers and links, in order */
};

/* The value's index, or FEW if there is no room for it. */
static uint32_t add_value(struct few *few, int64_t value) {
    uint32_t index = 0;
    while (index < few->count && few->values[index] != value)
        index++;
    if (index == few->count && index < FEW)
        few->values[few->count++] = value;
    return index;
}

/* "zmalloc_usable", "ngx_palloc_large", "do_alloc" and "pstrdup", but not "alloc_table", which says what it makes. */
static bool is_named_as_wrapper(const char *name) {
    size_t length = strcspn(name, "(<");
    for (const char *at = name; (at = strcasestr(at, "alloc")) && at < name + length; at++) {
        const char *end =
            at + strlen("alloc") + (strncmp(at + 1, "llocate", strlen("llocate")) == 0 ? strlen("ate") : 0);
        bool has_prefix = *at == 'a' && at > name && isalpha((unsigned char)at[-1]);
        if (!islower((unsigned char)*end) && (has_prefix || end == name + length) &&
            (at - name < 2 || strncasecmp(at - 2, "de", 2) != 0))
            return true;
    }
    return strcasestr(name, "strdup") || strcasestr(name, "strndup") || strcasestr(name, "memdup") ||
           strcasestr(name, "memalign");
}

static bool count_stacks(struct search *s, struct pk_error *err) {
    const struct pk_run *run = s->run;
    struct pk_tree recorded = {.nodes = {.items = run->stacks.nodes.items, .count = run->recorded_stacks}};
    uint32_t *names = NULL, *below = NULL, *outermost = NULL;
    bool ok = pk_array_new(names, run->recorded_frames, err) && pk_array_new(below, run->recorded_stacks, err);
    for (size_t id = 1; ok && id < run->recorded_frames; id++)
        names[id] = run->frames.items[id].function;
    for (uint32_t i = 0; ok && i < s->measure->weights.count; i++) {
        pk_stack_id stack = run->samples.items[i].stack;
        below[stack] += s->measure->weights.items[i] != 0;
        ok = !s->measure->weights.items[i] ||
             pk_vec_push(&s->climbers, ((struct climber){.sample = i, .stack = stack}), err);
    }
    ok = ok && pk_tree_outermost(&recorded, names, pk_strtab_size(&run->strings), &outermost, err);
    for (pk_stack_id id = run->recorded_stacks - 1; ok && id > 0; id--) {
        below[pk_run_parent(run, id)] += below[id];
        s->functions[outermost[id]].stacks += below[id];
    }
    free(names);
    free(below);
    free(outermost);
    return ok;
}

static bool is_passed(const struct search *s, pk_stack_id stack) {
    return s->known[s->run->stacks.nodes.items[stack].key] ||
           s->functions[pk_run_leaf(s->run, stack)->function].role != VISIBLE;
}

static void climb(const struct search *s, struct climber *climber) {
    for (int steps = 1; climber->stack && is_passed(s, climber->stack); steps++) {
        const struct function *passed = &s->functions[pk_run_leaf(s->run, climber->stack)->function];
        climber->layers = passed->layers > climber->layers ? passed->layers : climber->layers;
        climber->links = passed->links;
        climber->stack = steps < MOST_PASSED ? pk_run_parent(s->run, climber->stack) : 0;
    }
}

static bool add_ending(struct search *s, const struct climber *climber, struct pk_error *err) {
    const struct pk_run *run = s->run;
    pk_string_id name = pk_run_leaf(run, climber->stack)->function;
    if (!s->functions[name].candidate) {
        if (!pk_vec_push(&s->candidates, (struct candidate){.function = name}, err))
            return false;
        s->functions[name].candidate = (uint32_t)s->candidates.count;
    }
    struct candidate *candidate = &s->candidates.items[s->functions[name].candidate - 1];
    pk_stack_id above = pk_run_parent(run, climber->stack);
    for (int steps = 1; above && (is_passed(s, above) || pk_run_leaf(run, above)->function == name); steps++)
        above = steps < MOST_PASSED ? pk_run_parent(run, above) : 0;
    const struct pk_label *size = pk_run_find_label(run, run->samples.items[climber->sample].labels, s->size_key);
    uint32_t caller = add_value(&candidate->callers, pk_run_leaf(run, above)->function);
    if (size && size->is_number)
        add_value(&candidate->sizes, size->number);
    if (size && caller < FEW && (!candidate->least_sizes[caller] || size->number < candidate->least_sizes[caller]))
        candidate->least_sizes[caller] = size->number;
    add_value(&candidate->sites, run->stacks.nodes.items[climber->stack].key);
    candidate->endings++;
    candidate->weight += pk_weight_abs(s->measure->weights.items[climber->sample]);
    candidate->layers = climber->layers > candidate->layers ? climber->layers : candidate->layers;
    candidate->links = climber->links > candidate->links ? climber->links : candidate->links;
    return true;
}

static bool has_wrapper_shape(const struct candidate *candidate) {
    struct few asked = {0};
    for (uint32_t i = 0; i < candidate->callers.count; i++)
        add_value(&asked, candidate->least_sizes[i]);
    return candidate->sizes.count ? asked.count >= MANY_CALLERS
                                  : candidate->callers.count >= MANY_CALLERS_WITHOUT_SIZES;
}

static void judge(const struct search *s, const struct candidate *candidate) {
    struct function *function = &s->functions[candidate->function];
    const struct pk_frame *frame = &s->run->frames.items[candidate->sites.values[0]];
    pk_string_id caller = (pk_string_id)candidate->callers.values[0];
    bool has_one_caller = candidate->callers.count == 1, only_allocates = candidate->endings >= function->stacks * 0.9;
    const char *caller_name = pk_run_text(s->run, caller);
    function->layers = (uint8_t)candidate->layers;
    if ((has_one_caller && !caller) || !only_allocates || frame->kind != PK_FRAME_NATIVE)
        return;
    if (is_named_as_wrapper(pk_run_text(s->run, candidate->function)) &&
        (!has_one_caller || is_named_as_wrapper(caller_name) ||
         (candidate->sizes.count > 1 && strcmp(caller_name, "main") != 0))) {
        function->role = WRAPPER;
    } else if (candidate->sites.count <= MOST_SITES && candidate->layers < MOST_UNNAMED_LAYERS) {
        if (has_wrapper_shape(candidate)) {
            function->role = WRAPPER;
            function->layers++;
        } else if (has_one_caller && s->functions[caller].stacks == function->stacks && candidate->links < MOST_LINKS) {
            function->role = LINK;
            function->caller = caller;
            function->links = (uint8_t)(candidate->links + 1);
        }
    }
}

static int compare_by_weight(const void *left, const void *right) {
    const struct candidate *a = left, *b = right;
    return a->weight != b->weight ? PK_ORDER(b->weight, a->weight) : PK_ORDER(a->function, b->function);
}

static bool run_round(struct search *s, struct pk_error *err) {
    s->candidates.count = 0;
    for (size_t i = 0; i < s->climbers.count; i++) {
        climb(s, &s->climbers.items[i]);
        if (s->climbers.items[i].stack && !add_ending(s, &s->climbers.items[i], err))
            return false;
    }
    pk_vec_sort(&s->candidates, compare_by_weight);
    for (size_t i = 0; i < s->candidates.count; i++) {
        pk_string_id name = s->candidates.items[i].function;
        judge(s, &s->candidates.items[i]);
        s->functions[name].candidate = 0;
        if (s->functions[name].role != VISIBLE && !pk_vec_push(&s->found, name, err))
            return false;
    }
    return true;
}

/* Its containers allocate through a dozen layers with one caller each, which no shape gives away. */
static bool pass_rust_library(struct search *s, struct pk_error *err) {
    for (size_t i = 0; i < s->climbers.count; i++) {
        struct climber *climber = &s->climbers.items[i];
        for (climb(s, climber); climber->stack; climb(s, climber)) {
            const struct pk_frame *frame = pk_run_leaf(s->run, climber->stack);
            struct function *function = &s->functions[frame->function];
            if (function->is_tried || (function->is_tried = !pk_frame_is_rust_library(s->run, frame)))
                break;
            function->role = WRAPPER;
            if (!pk_vec_push(&s->found, frame->function, err))
                return false;
        }
    }
    return true;
}

static bool is_wrapper(const struct search *s, pk_string_id name) {
    for (int links = 0; links <= MOST_LINKS && s->functions[name].role == LINK; links++)
        name = s->functions[name].caller;
    return s->functions[name].role == WRAPPER;
}

/* That of all the allocations, if the run has it. */
static bool choose_measure(const struct pk_run *run, uint32_t *chosen) {
    bool any = false;
    for (uint32_t i = 0; i < run->measures.count; i++) {
        const struct pk_measure_type *type = pk_measure_type(pk_run_text(run, run->measures.items[i].name));
        if (type->is_heap && (!any || (type->blocks == PK_BLOCKS_ALLOCATED && !type->counts_blocks)))
            *chosen = i;
        any |= type->is_heap;
    }
    return any;
}

bool pk_own_wrappers_find(struct pk_run *run, const bool *known, struct pk_strtab *names, struct pk_error *err) {
    uint32_t measure = 0, id;
    if (!choose_measure(run, &measure))
        return true;
    struct search s = {.run = run,
                       .measure = &run->measures.items[measure],
                       .known = known,
                       .size_key = pk_strtab_find(&run->strings, pk_text_of(PK_LABEL_SIZE))};
    bool ok = pk_run_read_measure(run, measure, err) && pk_array_new(s.functions, pk_strtab_size(&run->strings), err) &&
              count_stacks(&s, err) && pass_rust_library(&s, err);
    for (size_t round = 0, before = SIZE_MAX; ok && round < MOST_ROUNDS && before != s.found.count; round++) {
        before = s.found.count;
        ok = run_round(&s, err);
    }
    for (size_t i = 0; ok && i < s.found.count; i++)
        ok = !is_wrapper(&s, s.found.items[i]) ||
             pk_strtab_intern(names, pk_strtab_text(&run->strings, s.found.items[i]), &id, err);
    free(s.functions);
    pk_vec_free(&s.climbers);
    pk_vec_free(&s.candidates);
    pk_vec_free(&s.found);
    return ok;
}
