#include "report/query/filter.h"

#include "base/match.h"
#include "report/query/group.h"
#include "report/query/wrappers.h"

/* Sets `frames[id]` for each frame whose function matches. */
static bool mark_frames(const struct pk_run *run, const char *option, const char *pattern, bool *frames,
                        struct pk_error *err) {
    enum verdict { UNTRIED, MISSES, MATCHES };
    regex_t regex;
    int status = regcomp(&regex, pattern, REG_EXTENDED | REG_NOSUB);
    if (status == REG_ESPACE)
        return pk_fail_memory(err);
    if (status) {
        char why[128];
        regerror(status, &regex, why, sizeof why);
        return pk_fail(err, PK_E_USAGE, "--%s='%s' is not a POSIX extended regular expression: %s", option, pattern,
                       why);
    }
    uint8_t *verdicts;
    bool ok = pk_array_new(verdicts, pk_strtab_size(&run->strings), err);
    for (size_t id = 1; ok && id < run->frames.count; id++) {
        pk_string_id name = run->frames.items[id].function;
        if (verdicts[name] == UNTRIED) {
            bool matches;
            ok = pk_match(&regex, pk_run_text(run, name), &matches, err);
            verdicts[name] = matches ? MATCHES : MISSES;
        }
        frames[id] |= verdicts[name] == MATCHES;
    }
    free(verdicts);
    regfree(&regex);
    return ok;
}

static bool keep_all(bool **kept, size_t count, struct pk_error *err) {
    if (*kept)
        return true;
    if (!pk_array_new(*kept, count, err))
        return false;
    memset(*kept, true, count);
    return true;
}

/* Keeps only the stacks that hold a matching function, or only those that do not. */
static bool narrow_stacks(struct pk_filter *filter, const struct pk_run *run, const char *pattern, bool wanted,
                          struct pk_error *err) {
    size_t size = run->stacks.nodes.count;
    bool *frames = NULL, *holds = NULL;
    bool ok = pk_array_new(frames, run->frames.count, err) && pk_array_new(holds, size, err) &&
              keep_all(&filter->stacks, size, err) &&
              mark_frames(run, wanted ? "focus" : "ignore", pattern, frames, err);
    for (size_t id = 0; ok && id < size; id++) {
        struct pk_node node = run->stacks.nodes.items[id];
        holds[id] = holds[node.parent] || frames[node.key];
        filter->stacks[id] &= holds[id] == wanted;
    }
    free(frames);
    free(holds);
    return ok;
}

/* A value, or a range of numbers if `value` is NULL. */
struct label_test {
    struct pk_text key;
    const char *value;
    pk_weight least, most;
};

/* Threads and processes are called "NAME (ID)", and either half selects them. */
static bool is_half_of(struct pk_text text, const char *value) {
    const char *open = pk_text_ends(text, ")") ? memrchr(text.at, '(', text.length) : NULL;
    return open && (pk_text_is(pk_text_trim(pk_text_between(text.at, open)), value) ||
                    pk_text_is(pk_text_between(open + 1, text.at + text.length - 1), value));
}

static bool passes(const struct pk_run *run, const struct pk_label *label, const struct label_test *test) {
    if (!label->is_number) {
        struct pk_text text = pk_strtab_text(&run->strings, label->text);
        return test->value &&
               (pk_text_is(text, test->value) || (pk_label_has_id(test->key) && is_half_of(text, test->value)));
    }
    pk_weight number = pk_weight_of(label->number), wanted;
    if (!test->value)
        return number >= test->least && number <= test->most;
    struct pk_text digits = pk_text_of(test->value);
    struct pk_error ignored;
    return ((pk_weight_take(&digits, &wanted) && !digits.length) ||
            pk_parse_amount(test->value, pk_run_text(run, label->unit), &wanted, &ignored)) &&
           number == wanted;
}

static bool narrow_labels(struct pk_filter *filter, const struct pk_run *run, struct label_test test,
                          struct pk_error *err) {
    if (!pk_label_key(run, test.key) && pk_text_is(test.key, "size"))
        test.key = pk_text_of(PK_LABEL_SIZE);
    pk_string_id key = pk_label_key(run, test.key);
    if (!key) {
        pk_error_set(err, PK_E_USAGE, "'%s' has no %.*s labels to filter by", pk_run_text(run, run->name),
                     PK_QUOTE(pk_text_is(test.key, PK_LABEL_SIZE) ? pk_text_of("size") : test.key));
        pk_group_append_list(run, err);
        return false;
    }
    if (!keep_all(&filter->label_sets, run->label_sets.count, err))
        return false;
    for (size_t id = 0; id < run->label_sets.count; id++) {
        struct pk_labels set = run->label_sets.items[id];
        bool any = false;
        for (size_t i = 0; i < set.count; i++)
            any |= set.items[i].key == key && passes(run, &set.items[i], &test);
        filter->label_sets[id] &= any;
    }
    return true;
}

static bool filter_labels(struct pk_filter *filter, const struct pk_run *run, const struct pk_query *query,
                          struct pk_error *err) {
    for (size_t i = 0; i < query->labels.count; i++) {
        const char *pair = query->labels.items[i], *equals = strchr(pair, '=');
        if (!equals)
            return pk_fail(err, PK_E_USAGE, "--label=%s: give a key and a value, as in --label=region=eu", pair);
        if (!narrow_labels(filter, run, (struct label_test){.key = pk_text_between(pair, equals), .value = equals + 1},
                           err))
            return false;
    }
    struct label_test thread = {.key = pk_text_of(PK_LABEL_THREAD), .value = query->thread};
    if (query->thread && !narrow_labels(filter, run, thread, err))
        return false;
    struct label_test size = {.key = pk_text_of(PK_LABEL_SIZE), .most = PK_WEIGHT_MAX};
    if (query->min_size && !pk_parse_amount(query->min_size, PK_UNIT_BYTES, &size.least, err))
        return pk_wrap(err, "--min-size");
    if (query->max_size && !pk_parse_amount(query->max_size, PK_UNIT_BYTES, &size.most, err))
        return pk_wrap(err, "--max-size");
    return !(query->min_size || query->max_size) || narrow_labels(filter, run, size, err);
}

bool pk_filter_init(struct pk_filter *out, const struct pk_run *run, const struct pk_query *query, const char *measure,
                    struct pk_error *err) {
    *out = (struct pk_filter){0};
    bool ok = pk_array_new(out->hidden, run->frames.count, err);
    for (size_t i = 0; ok && i < query->focus.count; i++)
        ok = narrow_stacks(out, run, query->focus.items[i], true, err);
    for (size_t i = 0; ok && i < query->ignore.count; i++)
        ok = narrow_stacks(out, run, query->ignore.items[i], false, err);
    for (size_t i = 0; ok && i < query->hide.count; i++)
        ok = mark_frames(run, "hide", query->hide.items[i], out->hidden, err);
    if (ok && !query->keep_wrappers && pk_measure_type(measure)->is_heap)
        for (size_t id = 1; id < run->frames.count; id++)
            out->hidden[id] |= pk_is_allocation_wrapper(pk_run_text(run, run->frames.items[id].function));
    return ok && filter_labels(out, run, query, err);
}

void pk_filter_fini(struct pk_filter *filter) {
    free(filter->stacks);
    free(filter->label_sets);
    free(filter->hidden);
    *filter = (struct pk_filter){0};
}
