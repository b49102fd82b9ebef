#include "report/query/pattern.h"

#include "base/match.h"

#include <stdio.h>

/* regexec starts afresh at every byte, which is quick for a short name and quadratic for a long one. */
enum { LONG_NAME_BYTES = 200 };

static bool is_named(const struct pk_run *run, const char *text, bool whole) {
    for (uint32_t id = 1; run && id < pk_strtab_size(&run->strings); id++)
        if (whole ? strcmp(pk_run_text(run, id), text) == 0 : strstr(pk_run_text(run, id), text) != NULL)
            return true;
    return false;
}

/* Within "^.*( )" an expression takes one pass. A reference to a group, or a stray ")", would change its meaning. */
static bool compile_anchored(struct pk_pattern *pattern, struct pk_error *err) {
    int depth = 0;
    for (const char *at = pattern->text; *at; at += 1 + (*at == '\\' && at[1])) {
        depth += (*at == '(') - (*at == ')');
        if (depth < 0 || (*at == '\\' && pk_is_digit(at[1])))
            return true;
    }
    char *text;
    if (asprintf(&text, "^.*(%s)", pattern->text) < 0)
        return pk_fail_memory(err);
    int status = regcomp(&pattern->anchored, text, REG_EXTENDED | REG_NOSUB);
    free(text);
    pattern->has_anchored = status == 0;
    return status != REG_ESPACE || pk_fail_memory(err);
}

bool pk_pattern_init(struct pk_pattern *out, const struct pk_run *run, const struct pk_query *query, const char *option,
                     struct pk_text text, struct pk_error *err) {
    *out = (struct pk_pattern){.text = strndup(text.at, text.length)};
    if (!out->text)
        return pk_fail_memory(err);
    /* As expressions, "[unknown]" and "operator|(A, B)" would match much else. A dot alone does no harm. */
    if (!strpbrk(out->text, ".[]()*+?{}|^$\\") ||
        (strpbrk(out->text, "[]()*+?{}|^$\\") &&
         (is_named(run, out->text, true) || is_named(query->peer, out->text, true))))
        return true;
    regex_t compiled;
    int status = regcomp(&compiled, out->text, REG_EXTENDED | REG_NOSUB);
    out->regex = compiled;
    out->is_regex = status == 0;
    if (out->is_regex)
        return compile_anchored(out, err);
    if (status == REG_ESPACE)
        return pk_fail_memory(err);
    if (is_named(run, out->text, false) || is_named(query->peer, out->text, false))
        return true;
    char why[128];
    regerror(status, &out->regex, why, sizeof why);
    return pk_fail(err, PK_E_USAGE, "--%s='%s' is in no name, and is not a POSIX extended regular expression: %s",
                   option, out->text, why);
}

void pk_pattern_fini(struct pk_pattern *pattern) {
    if (pattern->is_regex)
        regfree(&pattern->regex);
    if (pattern->has_anchored)
        regfree(&pattern->anchored);
    free(pattern->text);
    *pattern = (struct pk_pattern){0};
}

bool pk_pattern_match(const struct pk_pattern *pattern, const char *name, bool *matches, struct pk_error *err) {
    *matches = strstr(name, pattern->text) != NULL;
    if (*matches || !pattern->is_regex)
        return true;
    bool is_long = pattern->has_anchored && strlen(name) > LONG_NAME_BYTES;
    return pk_match(is_long ? &pattern->anchored : &pattern->regex, name, matches, err);
}

static bool mark_frames(const struct pk_run *run, const struct pk_pattern *pattern, bool *frames,
                        struct pk_error *err) {
    enum verdict { UNTRIED, MISSES, MATCHES };
    uint8_t *verdicts;
    bool ok = pk_array_new(verdicts, pk_strtab_size(&run->strings), err);
    for (size_t id = 1; ok && id < run->frames.count; id++) {
        pk_string_id name = run->frames.items[id].function;
        if (verdicts[name] == UNTRIED) {
            bool matches;
            ok = pk_pattern_match(pattern, pk_run_text(run, name), &matches, err);
            verdicts[name] = matches ? MATCHES : MISSES;
        }
        frames[id] |= verdicts[name] == MATCHES;
    }
    free(verdicts);
    return ok;
}

bool pk_pattern_mark_frames(const struct pk_run *run, const struct pk_query *query, const char *option,
                            const char *const *patterns, size_t count, bool *frames, struct pk_error *err) {
    bool ok = true;
    for (size_t i = 0; ok && i < count; i++) {
        struct pk_pattern pattern;
        ok = pk_pattern_init(&pattern, run, query, option, pk_text_of(patterns[i]), err) &&
             mark_frames(run, &pattern, frames, err);
        pk_pattern_fini(&pattern);
    }
    return ok;
}
