#include "report/query/find_name.h"

enum { MOST_CANDIDATES = 8 };

/* Of a long name, the part around the match is what tells it from the others. */
static void append_candidate(struct pk_error *err, const char *separator, const char *name, const char *typed) {
    enum { BEFORE = 40, SHOWN = 100 };
    const char *match = strstr(name, typed);
    const char *start = strlen(name) > SHOWN && match - name > BEFORE ? match - BEFORE : name;
    pk_error_append(err, "%s %s%.*s%s", separator, start > name ? "…" : "", SHOWN, start,
                    strlen(start) > SHOWN ? "…" : "");
}

bool pk_find_name(const struct pk_strtab *names, const bool *eligible, const char *typed, uint32_t *id,
                  struct pk_error *err) {
    *id = pk_strtab_find(names, pk_text_of(typed));
    if (*id && eligible[*id])
        return true;
    struct pk_suggestion suggestion = {.typed = typed};
    size_t found = 0;
    pk_error_set(err, PK_E_USAGE, "several names contain '%s':", typed);
    for (uint32_t next = 1; next < pk_strtab_size(names); next++) {
        const char *name = pk_strtab_get(names, next);
        if (!eligible[next])
            continue;
        if (!strstr(name, typed)) {
            pk_suggestion_offer(&suggestion, name);
            continue;
        }
        *id = next;
        if (found++ < MOST_CANDIDATES)
            append_candidate(err, found > 1 ? "," : "", name, typed);
    }
    if (found > MOST_CANDIDATES)
        pk_error_append(err, " and %zu more", found - MOST_CANDIDATES);
    if (!found)
        pk_error_set(err, PK_E_NOT_FOUND, "no function with any weight here has '%s' in its name", typed);
    if (!found && suggestion.best)
        pk_error_append(err, ". Did you mean '%s'?", suggestion.best);
    return found == 1;
}
