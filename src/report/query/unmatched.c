#include "report/query/unmatched.h"

#include "report/query/pattern.h"

static const struct pk_note_kind unmatched = {"transform.unmatched", PK_NOTE_CAUTION,
                                              .wording = "No function matches '{}', which --{} looks for."};

static bool check(const struct pk_run *run, const struct pk_query *query, const char *option, struct pk_text text,
                  struct pk_notes *notes, struct pk_error *err) {
    struct pk_pattern pattern;
    bool matches = false, ok = pk_pattern_init(&pattern, run, query, option, text, err);
    for (size_t id = 1; ok && !matches && id < run->frames.count; id++)
        ok = pk_pattern_match(&pattern, pk_run_text(run, run->frames.items[id].function), &matches, err);
    pk_pattern_fini(&pattern);
    return ok && (matches || pk_notes_put(notes, &unmatched, PK_NOTE_VALUES(PK_TEXT(text), PK_STRING(option)), err));
}

bool pk_note_unmatched(const struct pk_run *run, const struct pk_query *query, struct pk_notes *notes,
                       struct pk_error *err) {
    const struct {
        const char *name;
        const pk_string_list *typed;
    } options[] = {
        {"root", &query->root}, {"prune", &query->prune}, {"show", &query->show}, {"rename", &query->rename}};
    for (size_t i = 0; i < PK_COUNT(options); i++) {
        for (size_t k = 0; k < options[i].typed->count; k++) {
            const char *typed = options[i].typed->items[k];
            const char *end = options[i].typed == &query->rename ? strrchr(typed, '=') : strchr(typed, '\0');
            if (!check(run, query, options[i].name, pk_text_between(typed, end), notes, err))
                return false;
        }
    }
    return true;
}
