#include "report/query/measure.h"

#include "report/query/group.h"
#include "report/time/window.h"

size_t pk_measure_endings(const struct pk_run *run, uint32_t stored, enum pk_ending ending) {
    size_t count = 0;
    for (uint32_t i = 0; i < run->profiles.count; i++)
        count += pk_profile_has(run, i, stored) && run->profiles.items[i].ending == ending;
    return count;
}

static bool can_derive(const struct pk_run *run, const struct pk_measure_type *type) {
    uint32_t level, stored;
    if (!type->derived_from || pk_run_find_measure(run, type->name, &stored) ||
        !pk_run_find_measure(run, type->derived_from, &level) || !pk_measure_has_time(run, level))
        return false;
    return type->form != PK_FORM_FINAL ||
           (!pk_time_axis_of(run).is_series && !pk_measure_endings(run, level, PK_ENDING_UNCLEAN));
}

const char *pk_run_offered_measure(const struct pk_run *run, size_t index) {
    if (index < run->measures.count)
        return pk_run_text(run, run->measures.items[index].name);
    index -= run->measures.count;
    const struct pk_measure_type *type;
    for (size_t i = 0; (type = pk_measure_type_at(i)); i++)
        if (can_derive(run, type) && index-- == 0)
            return type->name;
    return NULL;
}

bool pk_run_offers(const struct pk_run *run, const char *measure) {
    uint32_t stored;
    return pk_run_find_measure(run, measure, &stored) || can_derive(run, pk_measure_type(measure));
}

const char *pk_run_default_measure(const struct pk_run *run) {
    if (run->default_measure && pk_run_offers(run, pk_run_text(run, run->default_measure)))
        return pk_run_text(run, run->default_measure);
    for (size_t i = 0; pk_preferred_measure(i); i++)
        if (pk_run_offers(run, pk_preferred_measure(i)))
            return pk_preferred_measure(i);
    return pk_run_offered_measure(run, run->measures.count - 1);
}

static bool by_is_group(const struct pk_run *run, const struct pk_query *query) {
    return query->by && !pk_run_offers(run, query->by) && pk_group_exists(query->by);
}

const char *pk_query_group(const struct pk_run *run, const struct pk_query *query) {
    return query->group ? query->group : by_is_group(run, query) ? query->by : NULL;
}

const char *pk_query_measure(const struct pk_run *run, const struct pk_query *query) {
    if (query->by && !by_is_group(run, query))
        return pk_run_offers(run, query->by) ? query->by : pk_measure_own_name(query->by);
    const struct pk_group *group = pk_group_of_measure(pk_query_group(run, query));
    const char *implied = group ? group->measure : query->min_size || query->max_size ? "bytes" : NULL;
    /* A moment suits a level, not the blocks that were allocated up to it. */
    if (query->at && (!implied || pk_measure_type(implied)->blocks) && pk_run_offers(run, "live"))
        return "live";
    return implied && pk_run_offers(run, implied) ? implied : pk_run_default_measure(run);
}

static bool fail_for_lack(const struct pk_run *run, const char *measure, struct pk_error *err) {
    pk_error_set(err, PK_E_USAGE, "'%s' has no measure '%s'. It has", pk_run_text(run, run->name), measure);
    struct pk_suggestion suggestion = {.typed = measure};
    const char *name;
    for (size_t i = 0; (name = pk_run_offered_measure(run, i)); i++) {
        pk_error_append(err, "%s %s", i ? "," : "", name);
        pk_suggestion_offer(&suggestion, name);
    }
    if (pk_measure_type(measure)->how_to_record)
        pk_error_append(err, ". %s", pk_measure_type(measure)->how_to_record);
    else if (suggestion.best)
        pk_error_append(err, ". Did you mean --by=%s?", suggestion.best);
    return false;
}

bool pk_measure_find_stored(const struct pk_run *run, const char **name, uint32_t *stored, struct pk_error *err) {
    const struct pk_measure_type *type = pk_measure_type(*name);
    if (pk_run_find_measure(run, *name, stored)) {
        *name = pk_run_text(run, run->measures.items[*stored].name);
        return true;
    }
    if (!type->derived_from || !pk_run_find_measure(run, type->derived_from, stored))
        return fail_for_lack(run, *name, err);
    *name = type->name;
    return type->form == PK_FORM_FINAL || can_derive(run, type) || pk_fail_timeless(run, type->derived_from, err);
}
