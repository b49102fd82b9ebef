#include "report/query/label_filter.h"

#include "report/query/group.h"
#include "report/query/labels.h"
#include "report/query/pattern.h"

enum { MOST_VALUES_LISTED = 12 };

struct test {
    pk_string_id key;
    enum relation { IS, IS_NOT, MATCHES, IS_WITHIN } relation;
    const char *value;
    pk_weight least, most;
};

typedef PK_VEC(struct test) test_list;

static bool add_test(test_list *tests, const struct pk_run *run, struct pk_text key, struct test test,
                     struct pk_error *err) {
    if (!pk_label_key(run, key))
        key = pk_group_label(key);
    if ((test.key = pk_label_key(run, key)))
        return pk_vec_push(tests, test, err);
    pk_error_set(err, PK_E_USAGE, "'%s' has no %.*s labels to filter by", pk_run_text(run, run->name),
                 PK_QUOTE(pk_text_is(key, PK_LABEL_SIZE) ? pk_text_of("size") : key));
    pk_group_append_list(run, err);
    return false;
}

static bool parse_label(test_list *tests, const struct pk_run *run, const char *text, struct pk_error *err) {
    const char *sign = strchr(text, '=');
    /* A key of the run may hold "~" or end in "!". */
    if (sign && pk_label_key(run, pk_text_between(text, sign)))
        return add_test(tests, run, pk_text_between(text, sign), (struct test){.value = sign + 1}, err);
    if (!(sign = strpbrk(text, "=~")))
        return pk_fail(err, PK_E_USAGE, "--label=%s: give a key and a value, as in region=eu, region!=eu or region~^eu",
                       text);
    bool is_negated = *sign == '=' && sign > text && sign[-1] == '!';
    struct test test = {.relation = *sign == '~' ? MATCHES : is_negated ? IS_NOT : IS, .value = sign + 1};
    return add_test(tests, run, pk_text_between(text, sign - is_negated), test, err);
}

static bool add_values(test_list *tests, const struct pk_run *run, const char *key, const pk_string_list *values,
                       struct pk_error *err) {
    for (size_t i = 0; i < values->count; i++)
        if (!add_test(tests, run, pk_text_of(key), (struct test){.value = values->items[i]}, err))
            return false;
    return true;
}

static bool parse_tests(test_list *tests, const struct pk_run *run, const struct pk_query *query,
                        struct pk_error *err) {
    for (size_t i = 0; i < query->labels.count; i++)
        if (!parse_label(tests, run, query->labels.items[i], err))
            return false;
    if (!add_values(tests, run, PK_LABEL_THREAD, &query->threads, err) ||
        !add_values(tests, run, PK_LABEL_PROCESS, &query->processes, err))
        return false;
    struct test size = {.relation = IS_WITHIN, .most = PK_WEIGHT_MAX};
    if (query->min_size && !pk_parse_amount(query->min_size, PK_UNIT_BYTES, &size.least, err))
        return pk_wrap(err, "--min-size");
    if (query->max_size && !pk_parse_amount(query->max_size, PK_UNIT_BYTES, &size.most, err))
        return pk_wrap(err, "--max-size");
    return !(query->min_size || query->max_size) || add_test(tests, run, pk_text_of(PK_LABEL_SIZE), size, err);
}

static bool has_value(const struct pk_run *run, const struct pk_label *label, const char *value) {
    if (!label->is_number) {
        struct pk_owner owner = pk_label_owner(run, label);
        return strcmp(pk_run_text(run, label->text), value) == 0 ||
               (owner.id.length && (pk_text_is(owner.name, value) || pk_text_is(owner.id, value)));
    }
    pk_weight wanted;
    struct pk_text digits = pk_text_of(value);
    struct pk_error ignored;
    return ((pk_weight_take(&digits, &wanted) && !digits.length) ||
            pk_parse_amount(value, pk_run_text(run, label->unit), &wanted, &ignored)) &&
           pk_weight_of(label->number) == wanted;
}

/* The pattern sees a thread's or a process's name by itself too, so that "^worker$" works. */
static bool matches(const struct pk_run *run, const struct pk_label *label, const struct pk_pattern *pattern,
                    bool *result, struct pk_error *err) {
    struct pk_out text = {0};
    struct pk_owner owner = pk_label_owner(run, label);
    pk_label_write(&text, run, label);
    bool ok = pk_pattern_match(pattern, pk_out_text(&text).at, result, err);
    if (ok && !*result && owner.id.length) {
        pk_out_clear(&text);
        pk_out_bytes(&text, owner.name.at, owner.name.length);
        ok = pk_pattern_match(pattern, pk_out_text(&text).at, result, err);
    }
    ok = ok && pk_out_flush(&text, err);
    pk_out_fini(&text);
    return ok;
}

/* Sets `found[id]` for each set with a label that the test names. */
static bool find_sets(const struct pk_run *run, const struct pk_query *query, const struct test *test, bool *found,
                      struct pk_error *err) {
    struct pk_pattern pattern = {0};
    bool ok = test->relation != MATCHES || pk_pattern_init(&pattern, run, query, "label", pk_text_of(test->value), err);
    for (size_t id = 0; ok && id < run->label_sets.count; id++) {
        struct pk_labels set = run->label_sets.items[id];
        for (const struct pk_label *label = set.items; ok && !found[id] && (size_t)(label - set.items) < set.count;
             label++) {
            pk_weight number = pk_weight_of(label->number);
            if (label->key != test->key)
                continue;
            if (test->relation == MATCHES)
                ok = matches(run, label, &pattern, &found[id], err);
            else if (test->relation == IS_WITHIN)
                found[id] = label->is_number && number >= test->least && number <= test->most;
            else
                found[id] = has_value(run, label, test->value);
        }
    }
    pk_pattern_fini(&pattern);
    return ok;
}

/* Several values of one key mean any of them. */
static bool are_alternatives(const struct test *a, const struct test *b) {
    return a == b || (a->key == b->key && (a->relation == IS || a->relation == MATCHES) &&
                      (b->relation == IS || b->relation == MATCHES));
}

static bool narrow(const struct pk_run *run, const struct pk_query *query, const test_list *tests, size_t first,
                   bool *kept, struct pk_error *err) {
    const struct test *test = &tests->items[first];
    for (size_t i = 0; i < first; i++)
        if (are_alternatives(test, &tests->items[i]))
            return true;
    bool *found, ok = pk_array_new(found, run->label_sets.count, err);
    for (size_t i = first; ok && i < tests->count; i++)
        ok = !are_alternatives(test, &tests->items[i]) || find_sets(run, query, &tests->items[i], found, err);
    for (size_t id = 0; ok && id < run->label_sets.count; id++)
        kept[id] &= found[id] != (test->relation == IS_NOT);
    free(found);
    return ok;
}

bool pk_label_filter(const struct pk_run *run, const struct pk_query *query, bool **kept, struct pk_error *err) {
    test_list tests = {0};
    bool ok = parse_tests(&tests, run, query, err) && (!tests.count || pk_array_new(*kept, run->label_sets.count, err));
    if (ok && tests.count)
        memset(*kept, true, run->label_sets.count);
    for (size_t i = 0; ok && i < tests.count; i++)
        ok = narrow(run, query, &tests, i, *kept, err);
    pk_vec_free(&tests);
    return ok;
}

bool pk_label_filter_explain(const struct pk_run *run, const struct pk_query *query, struct pk_out *out,
                             struct pk_error *err) {
    test_list tests = {0};
    bool ok = parse_tests(&tests, run, query, err);
    for (size_t i = 0; ok && i < tests.count; i++) {
        bool is_first = true;
        for (size_t j = 0; j < i; j++)
            is_first &= tests.items[j].key != tests.items[i].key;
        if (!is_first)
            continue;
        struct pk_label_values label = {0};
        ok = pk_label_values(run, tests.items[i].key, &label, err);
        pk_out_printf(out, " The values of %s are ", strcmp(label.key, PK_LABEL_SIZE) == 0 ? "size" : label.key);
        pk_label_write_values(out, &label, MOST_VALUES_LISTED);
        pk_strtab_fini(&label.values);
        pk_out_char(out, '.');
    }
    pk_vec_free(&tests);
    return ok;
}
