#include "render/text/diff_words.h"

#include "render/shorten.h"

#include <math.h>

struct writer {
    const struct pk_diff *diff;
    const struct pk_selection *base, *new;
    size_t name_columns;
    struct pk_out line, scratch, spelled;
};

static void put_measure(struct writer *w) {
    pk_out_printf(&w->line, "%s%s", w->base->type->noun ? w->base->type->noun : w->base->measure, w->diff->pair->per);
}

static void put_name(struct writer *w, const char *name) {
    pk_out_string(&w->line, w->name_columns ? pk_shorten(&w->scratch, name, w->name_columns) : name);
}

static void put_row(struct writer *w, const struct pk_diff_row *row) {
    put_name(w, pk_diff_row_name(w->diff, row, &w->spelled));
}

static void put_amount(struct writer *w, const char *before, pk_weight amount) {
    pk_out_printf(&w->line, "%s%s", before, pk_format_amount(amount, w->base->unit).text);
}

/* " (+4.1%)", of the base's total. */
static void put_percent(struct writer *w, pk_weight change) {
    double percent = pk_weight_percent(change, pk_weight_abs(w->base->total));
    /* Weights that can be negative can fall by more than the base. As a percentage that only confuses. */
    if (fabs(percent) >= 0.005 && percent >= -100)
        pk_out_printf(&w->line, " (%+.*f%%)", fabs(percent) < 0.095 ? 2 : fabs(percent) < 99.95, percent);
}

static void put_change(struct writer *w, const char *before, pk_weight change) {
    pk_out_printf(&w->line, "%s%s", before, pk_format_change(change, w->base->unit).text);
    put_percent(w, change);
}

static void put_limit(struct writer *w) {
    const char *typed = w->diff->pair->options.fail_over;
    pk_out_string(&w->line, typed ? typed : "5%");
}

/* The total says nothing, but one function does. */
static bool cause_leads(const struct pk_diff *diff) {
    return diff->verdict == PK_INCONCLUSIVE && diff->cause.name && pk_verdict_is_change(diff->cause.cum_verdict);
}

static void put_cause_change(struct writer *w) {
    const struct pk_diff_row *cause = &w->diff->cause;
    pk_weight delta = pk_diff_delta(cause->cum);
    put_name(w, cause->name);
    pk_out_printf(&w->line, " %s: ", pk_verdict_names[cause->cum_verdict]);
    put_measure(w);
    pk_out_string(&w->line, pk_diff_is_spread(w->diff) ? " in it and what it calls" : " in it");
    put_amount(w, delta > 0 ? " rose by " : " fell by ", pk_weight_abs(delta));
    put_amount(w, ", from ", cause->cum[PK_SIDE_BASE]);
    put_amount(w, " to ", cause->cum[PK_SIDE_NEW]);
    pk_out_char(&w->line, '.');
}

static void put_verdict(struct writer *w) {
    static const char *const openings[] = {"Inconclusive", "Unchanged", "Regressed", "Improved"};
    const struct pk_diff *diff = w->diff;
    bool by_limit = diff->verdict == PK_UNCHANGED && !diff->equal;
    pk_out_printf(&w->line, "%s%s", cause_leads(diff) ? "In total" : openings[diff->verdict],
                  by_limit ? " within " : "");
    if (by_limit)
        put_limit(w);
    pk_out_string(&w->line, diff->pair->options.normalize ? ": the shares of " : ": ");
    put_measure(w);
    if (diff->pair->options.normalize) {
        pk_out_string(&w->line, diff->equal                        ? " are the same."
                                : diff->verdict == PK_UNCHANGED    ? " are much the same."
                                : diff->verdict == PK_INCONCLUSIVE ? " may or may not differ."
                                                                   : " differ.");
    } else if (!diff->delta) {
        put_amount(w, " is ", w->base->total);
        pk_out_printf(&w->line, " in both runs%s.", diff->equal ? ", and no row differs" : "");
    } else {
        put_amount(w, diff->delta > 0 ? " rose by " : " fell by ", pk_weight_abs(diff->delta));
        put_percent(w, diff->delta);
        put_amount(w, ", from ", w->base->total);
        put_amount(w, " to ", w->new->total);
        pk_out_string(&w->line, diff->verdict != PK_INCONCLUSIVE                         ? "."
                                : pk_diff_pair_estimates(diff->pair, PK_ESTIMATED_TOTAL) ? ", but both are estimates."
                                                                                         : ", but that may be noise.");
    }
}

static void say_headline(struct writer *w) {
    if (cause_leads(w->diff)) {
        pk_out_string(&w->line, "Inconclusive in total, but ");
        put_cause_change(w);
    } else {
        put_verdict(w);
    }
}

static void say_total(struct writer *w) {
    if (cause_leads(w->diff))
        put_verdict(w);
}

static void say_runs(struct writer *w) {
    const struct pk_noise_model *model = &w->diff->pair->model;
    for (int side = PK_SIDE_BASE; side >= PK_SIDE_NEW; side--) {
        pk_out_printf(&w->line, side == PK_SIDE_BASE ? "Base: %s" : "; new: %s",
                      pk_diff_pair_name(w->diff->pair, side));
        if (model->repeats[side] > 1)
            pk_out_printf(&w->line, " (mean of %u repeats)", model->repeats[side]);
    }
    pk_out_string(&w->line, model->paired ? "; compared in pairs." : ".");
}

static pk_weight net_change(const struct pk_diff_row *row) {
    return pk_diff_delta(row->self) - row->moved;
}

/* The row that went furthest the way of the total. */
static const struct pk_diff_row *leading_row(const struct pk_diff *diff) {
    const struct pk_diff_row *leader = NULL;
    pk_weight sign = diff->delta > 0 ? 1 : -1;
    for (size_t i = 0; i < diff->rows.count; i++)
        if (sign * net_change(&diff->rows.items[i]) > (leader ? sign * net_change(leader) : 0))
            leader = &diff->rows.items[i];
    return leader;
}

static bool has_most(const struct pk_diff *diff, const struct pk_diff_row *row) {
    return row && pk_weight_abs(net_change(row)) > pk_weight_abs(diff->delta) / 2;
}

/* Whether a cause is worth naming: the change is real, or nothing can say that it is not. */
static bool wants_cause(const struct pk_diff *diff) {
    return diff->delta && (pk_verdict_is_change(diff->verdict) || diff->pair->model.unknown);
}

/* The path is told unless the change lies in a row that it does not lead to, or it holds nearly the whole run and so
 * has most of any change. */
static bool path_explains(const struct writer *w) {
    const struct pk_diff *diff = w->diff;
    const struct pk_diff_row *leader = leading_row(diff);
    if (!wants_cause(diff) || !diff->path.count || (diff->path_delta > 0) != (diff->delta > 0))
        return false;
    if (has_most(diff, leader))
        return !leader->path && strcmp(leader->name, diff->path.items[diff->path.count - 1]) == 0;
    return pk_weight_percent(diff->path_base, w->base->total) < 90;
}

static void put_part(struct writer *w, pk_weight part) {
    double percent = pk_weight_percent(part, w->diff->delta);
    pk_out_printf(&w->line, ": %s", pk_format_change(part, w->base->unit).text);
    if (percent > 150)
        pk_out_string(&w->line, ", partly offset elsewhere.");
    else if (percent >= 99.5)
        pk_out_string(&w->line, ", all of the change.");
    else
        pk_out_printf(&w->line, ", %.0f%% of the change.", percent);
}

static void say_cause(struct writer *w) {
    const struct pk_diff *diff = w->diff;
    const struct pk_diff_row *leader = leading_row(diff);
    if (diff->verdict == PK_UNCHANGED && pk_diff_is_spread(diff)) {
        pk_out_string(&w->line, "But ");
        put_cause_change(w);
    }
    if (!wants_cause(diff) || !leader)
        return;
    pk_out_string(&w->line, "Where: ");
    if (pk_diff_is_spread(diff)) {
        put_name(w, diff->cause.name);
        pk_out_string(&w->line, " and what it calls");
        if (diff->cause_step > 1) {
            pk_out_string(&w->line, ", called from ");
            put_name(w, diff->path.items[diff->cause_step - 2]);
        }
        put_part(w, pk_diff_delta(diff->cause.cum));
    } else if (path_explains(w)) {
        put_name(w, diff->path.items[diff->path.count - 1]);
        pk_out_string(&w->line, has_most(diff, leader) ? "" : " and what it calls");
        if (diff->path.count > 1) {
            pk_out_string(&w->line, ", called from ");
            put_name(w, diff->path.items[diff->path.count - 2]);
        }
        put_part(w, diff->path_delta);
    } else {
        pk_out_string(&w->line, has_most(diff, leader) ? "" : "in many places. The largest is ");
        put_row(w, leader);
        put_part(w, net_change(leader));
    }
}

static void say_path(struct writer *w) {
    enum { SHOWN = 6 };
    const pk_string_list *path = &w->diff->path;
    bool through_cause = w->diff->cause_step && (pk_diff_is_spread(w->diff) || cause_leads(w->diff));
    if (!through_cause && (!path_explains(w) || pk_diff_is_spread(w->diff)))
        return;
    /* Of a library's calls, the first few say what was asked of it. */
    size_t end =
        through_cause && w->diff->cause_step + SHOWN / 2 < path->count ? w->diff->cause_step + SHOWN / 2 : path->count;
    size_t start = 0; /* what leads to main is the runtime's */
    for (size_t i = end; i-- > 0;)
        if (strcmp(path->items[i], "main") == 0 || pk_text_starts(pk_text_of(path->items[i]), "main "))
            start = i;
    if (end - start < 3)
        return;
    size_t first = end - start > SHOWN ? end - SHOWN : start;
    pk_out_string(&w->line, first > start ? "Call path: … > " : "Call path: ");
    for (size_t i = first; i < end; i++) {
        pk_out_string(&w->line, i > first ? " > " : "");
        put_name(w, path->items[i]);
    }
    pk_out_string(&w->line, end < path->count ? " > …" : "");
}

/* Rows that changed under a total that did not. */
static void say_rows(struct writer *w) {
    const struct pk_diff *diff = w->diff;
    size_t count = 0;
    for (size_t i = 0; !wants_cause(diff) && i < diff->rows.count; i++) {
        const struct pk_diff_row *row = &diff->rows.items[i];
        if (!pk_verdict_is_change(row->verdict) || ++count > 2)
            continue;
        pk_out_string(&w->line, count == 1 ? "Rows that did change: " : ", ");
        put_row(w, row);
        pk_out_printf(&w->line, " (%s)", pk_format_change(pk_diff_delta(row->self), w->base->unit).text);
    }
    if (count > 2)
        pk_out_printf(&w->line, " and %zu more", count - 2);
    pk_out_string(&w->line, count ? "." : "");
}

static void say_doubt_of_cause(struct writer *w) {
    const struct pk_diff_row *leader = leading_row(w->diff);
    if (pk_verdict_is_change(w->diff->verdict) && !w->diff->cause.name && has_most(w->diff, leader) &&
        leader->verdict == PK_INCONCLUSIVE)
        pk_out_string(&w->line, "That place is the best estimate: one row among many needs more repeats than the total "
                                "to be flagged.");
}

static void say_cause_confidence(struct writer *w) {
    const struct pk_diff_row *cause = &w->diff->cause;
    if (!(cause_leads(w->diff) || (pk_diff_is_spread(w->diff) && w->diff->verdict == PK_UNCHANGED)) ||
        !(cause->cum_interval.low < cause->cum_interval.high))
        return;
    pk_weight delta = pk_diff_delta(cause->cum);
    pk_out_printf(&w->line, "With 95%% confidence, that function's true change is between %s and %s.",
                  pk_format_change(pk_interval_end(cause->cum_interval.low, delta), w->base->unit).text,
                  pk_format_change(pk_interval_end(cause->cum_interval.high, delta), w->base->unit).text);
}

static void say_confidence(struct writer *w) {
    const struct pk_diff *diff = w->diff;
    const uint32_t *repeats = diff->pair->model.repeats;
    if (isnan(diff->interval.low) || diff->pair->options.normalize || (diff->equal && diff->verdict == PK_UNCHANGED))
        return;
    if (diff->interval.low == diff->interval.high) {
        bool are_rows_exact =
            !diff->pair->model.unknown && w->base->accuracy != PK_SAMPLED && w->new->accuracy != PK_SAMPLED;
        pk_out_string(&w->line, repeats[0] > 1 || repeats[1] > 1 ? "The repeats agree exactly."
                                : are_rows_exact                 ? "The figures are exact."
                                                                 : "The totals are exact, and the rows are estimates.");
        return;
    }
    put_change(w, "With 95% confidence, the true change is between ", pk_interval_end(diff->interval.low, diff->delta));
    put_change(w, " and ", pk_interval_end(diff->interval.high, diff->delta));
    pk_out_char(&w->line, '.');
}

static void say_gate(struct writer *w) {
    static const char *const outcomes[] = {NULL, "is not", "is", "may or may not be"};
    const struct pk_diff *diff = w->diff;
    if (diff->gate == PK_GATE_NONE)
        return;
    const struct pk_diff_row *culprit = NULL;
    for (size_t i = 0; diff->gate != diff->total_gate && !culprit && i < diff->rows.count; i++)
        culprit = diff->rows.items[i].gate == diff->gate ? &diff->rows.items[i] : NULL;
    bool rows_passed = diff->gate == PK_GATE_PASSED && (diff->pair->options.each_row || diff->pair->options.normalize);
    pk_out_printf(&w->line, "Gate %s: the change%s", pk_gate_names[diff->gate],
                  culprit       ? " in "
                  : rows_passed ? ", in total and in each row,"
                                : "");
    if (culprit)
        put_row(w, culprit);
    pk_out_printf(&w->line, " %s over the limit of ", outcomes[diff->gate]);
    put_limit(w);
    if (strchr(diff->pair->options.fail_over, '%')) {
        put_amount(w, culprit || rows_passed ? " of the total (" : " (", diff->limit);
        pk_out_char(&w->line, ')');
    }
    pk_out_char(&w->line, '.');
}

static void say_repeats(struct writer *w) {
    uint32_t needed = w->diff->repeats_needed;
    if (needed >= PK_MANY_REPEATS)
        pk_out_printf(&w->line,
                      "Even %d repeats a side may not settle it: the noise is too large, or the change too "
                      "near the limit.",
                      PK_MANY_REPEATS);
    else if (needed && w->diff->pair->model.unknown)
        pk_out_printf(&w->line, "About %u repeats a side would show how much of it is noise.", needed);
    else if (needed)
        pk_out_printf(&w->line, "About %u repeats a side would settle it.", needed);
}

bool pk_describe_diff(const struct pk_diff *diff, size_t name_columns, struct pk_strtab *sentences,
                      struct pk_error *err) {
    static void (*const parts[])(struct writer *) = {
        say_headline, say_cause, say_path,       say_doubt_of_cause, say_cause_confidence,
        say_total,    say_rows,  say_confidence, say_gate,           say_repeats,
        say_runs};
    struct writer w = {.diff = diff,
                       .base = &diff->pair->sides[PK_SIDE_BASE],
                       .new = &diff->pair->sides[PK_SIDE_NEW],
                       .name_columns = name_columns};
    bool ok = true;
    for (size_t i = 0; ok && i < PK_COUNT(parts); i++) {
        pk_out_clear(&w.line);
        parts[i](&w);
        struct pk_text sentence = pk_out_text(&w.line);
        ok = pk_out_flush(&w.line, err) && pk_out_flush(&w.scratch, err) && pk_out_flush(&w.spelled, err) &&
             (!sentence.length || pk_strtab_append(sentences, sentence, err));
    }
    pk_out_fini(&w.line);
    pk_out_fini(&w.scratch);
    pk_out_fini(&w.spelled);
    return ok;
}
