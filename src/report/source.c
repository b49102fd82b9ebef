#include "report/source.h"

#include "model/totals.h"

const char *pk_source_measure_at(const struct pk_run *run, size_t index) {
    return index < run->measures.count ? pk_run_text(run, run->measures.items[index].name) : NULL;
}

bool pk_source_has(const struct pk_run *run, const char *measure) {
    const char *name;
    for (size_t i = 0; (name = pk_source_measure_at(run, i)); i++)
        if (strcmp(name, measure) == 0)
            return true;
    return false;
}

const char *pk_source_default_measure(const struct pk_run *run) {
    static const char *const preferred[] = {"cpu", "wall", "bytes", "live", "samples"};
    if (run->default_measure && pk_source_has(run, pk_run_text(run, run->default_measure)))
        return pk_run_text(run, run->default_measure);
    for (size_t i = 0; i < PK_COUNT(preferred); i++)
        if (pk_source_has(run, preferred[i]))
            return preferred[i];
    return pk_source_measure_at(run, run->measures.count - 1);
}

static bool fail_for_lack(const struct pk_run *run, const char *measure, struct pk_error *err) {
    pk_error_set(err, PK_E_USAGE, "'%s' has no measure '%s'. It has", pk_run_text(run, run->name), measure);
    struct pk_suggestion suggestion = {.typed = measure};
    const char *name;
    for (size_t i = 0; (name = pk_source_measure_at(run, i)); i++) {
        pk_error_append(err, "%s %s", i ? "," : "", name);
        pk_suggestion_offer(&suggestion, name);
    }
    if (suggestion.best)
        pk_error_append(err, ". Did you mean --by=%s?", suggestion.best);
    return false;
}

static bool add_summed_samples(struct pk_run *run, uint32_t index, struct pk_selection *out, struct pk_error *err) {
    if (!pk_run_read_measure(run, index, err))
        return false;
    const struct pk_measure *measure = &run->measures.items[index];
    struct pk_scope scope = pk_run_scope(run, index);
    out->measure = pk_run_text(run, measure->name);
    out->unit = pk_run_text(run, measure->unit);
    out->accuracy = measure->accuracy;
    out->divisor = scope.divisor;
    out->stored_measures = (uint64_t)1 << index;
    for (size_t i = 0; i < measure->weights.count; i++) {
        struct pk_item item = {measure->weights.items[i], pk_measure_noise(measure, i), run->samples.items[i]};
        if (item.weight && pk_scope_has(scope, item.sample) && !pk_vec_push(&out->items, item, err))
            return false;
    }
    return true;
}

bool pk_source_items(struct pk_run *run, const char *measure, const struct pk_query *query, struct pk_selection *out,
                     struct pk_error *err) {
    uint32_t index;
    if (!pk_run_find_measure(run, measure, &index))
        return fail_for_lack(run, measure, err);
    if (query->from || query->to || query->at)
        return pk_fail(err, PK_E_USAGE, "'%s' has no time information. `profkit record` makes a run that has",
                       pk_run_text(run, run->name));
    return add_summed_samples(run, index, out, err);
}
