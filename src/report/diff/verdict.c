#include "report/diff/verdict.h"

#include "report/diff/tally.h"

#include <math.h>

#define DEFAULT_PERCENT 5
/* Less than any real change, and more than scaling and averaging leave behind. */
#define ROUNDING 1e-6

/* As a mistyped --focus does. A first look at one sampled pair is too early to say so. */
static bool filters_leave_nothing(const struct pk_diff_pair *pair) {
    const struct pk_selection *sides = pair->sides;
    bool too_early = pair->options.look_alpha > 0 && sides[0].divisor == 1 && sides[0].accuracy != PK_EXACT;
    return !too_early && !sides[0].items.count && !sides[1].items.count &&
           (sides[0].unfiltered_total || sides[1].unfiltered_total);
}

bool pk_diff_read_limit(struct pk_diff *diff, struct pk_error *err) {
    const struct pk_diff_options *options = &diff->pair->options;
    const struct pk_selection *base = &diff->pair->sides[PK_SIDE_BASE];
    if (options->each_row && !options->fail_over)
        return pk_fail(err, PK_E_USAGE, "--each-row needs a limit, such as --fail-over=5%%");
    pk_weight percent = pk_weight_of(DEFAULT_PERCENT);
    if (options->fail_over) {
        struct pk_text rest = pk_text_of(options->fail_over);
        if (!pk_weight_take(&rest, &percent) || percent < 0 || !pk_text_is(pk_text_trim(rest), "%")) {
            if (pk_parse_amount(options->fail_over, base->unit, &diff->limit, err))
                return true;
            return pk_wrap(err, "--fail-over takes a percentage such as 5%%, or an amount of %s", base->measure);
        }
        if (filters_leave_nothing(diff->pair))
            return pk_fail(err, PK_E_USAGE,
                           "no stack of either run passes the filters, so --fail-over=%s is a share of nothing. Check "
                           "the filters, or give the limit as an amount",
                           options->fail_over);
    }
    /* In integers, so that a change of exactly the limit passes. */
    if (__builtin_mul_overflow(pk_weight_abs(base->total), percent, &diff->limit) ||
        (diff->limit /= pk_weight_of(100)) > PK_WEIGHT_MAX)
        diff->limit = PK_WEIGHT_MAX;
    return true;
}

/* The tally's interval around the exact change, from which the tally's own differs by rounding. */
static struct pk_interval centred(struct pk_interval interval, const struct pk_diff_tally *tally, pk_weight delta) {
    double centre = pk_diff_tally_delta(tally);
    return (struct pk_interval){pk_weight_real(delta) + (interval.low - centre),
                                pk_weight_real(delta) + (interval.high - centre)};
}

/* These three are false, inconclusive and undecided for an unknown interval. */
static bool lies_within(struct pk_interval interval, double size) {
    size = fmax(size, ROUNDING);
    return interval.low > -size && interval.high < size;
}

static enum pk_verdict direction_of(struct pk_interval interval) {
    return interval.low > ROUNDING ? PK_REGRESSED : interval.high < -ROUNDING ? PK_IMPROVED : PK_INCONCLUSIVE;
}

static enum pk_gate gate_of(struct pk_interval interval, double limit) {
    return interval.low > limit + ROUNDING     ? PK_GATE_FAILED
           : interval.high <= limit + ROUNDING ? PK_GATE_PASSED
                                               : PK_GATE_UNDECIDED;
}

/* The interval of what did not merely move. What moved is only as certain as the partner's own change. */
static struct pk_interval net_interval(const struct pk_diff *diff, const struct pk_diff_row *row) {
    if (!row->moved)
        return row->interval;
    struct pk_interval partner = diff->rows.items[row->partner].interval;
    double moved = pk_weight_real(row->moved), delta = pk_weight_real(pk_diff_delta(row->self));
    double doubt = fmin(fabs(moved), (partner.high - partner.low) / 2);
    double left = fabs(delta - moved) > 1e-9 * fabs(delta) ? delta - moved : 0;
    return (struct pk_interval){left - hypot(delta - row->interval.low, doubt),
                                left + hypot(row->interval.high - delta, doubt)};
}

/* A small row that doubles is worth a flag although the total hardly feels it. So a change that stands out from the
 * noise matters from 5% of the row's own size on, unless it is under a thousandth of the total. */
static enum pk_verdict row_verdict(const struct pk_diff *diff, pk_weight base, struct pk_interval net) {
    enum pk_verdict direction = direction_of(net);
    double limit = pk_weight_real(diff->limit);
    if (direction != PK_INCONCLUSIVE)
        limit = fmin(limit, fmax(fabs(pk_weight_real(base)) * DEFAULT_PERCENT / 100,
                                 fabs(pk_weight_real(diff->pair->sides[PK_SIDE_BASE].total)) / 1000));
    return lies_within(net, limit) ? PK_UNCHANGED : direction;
}

/* How near the truth an interval must stay to settle the question, if the change is as it seems. */
static double room_for_error(const struct pk_diff *diff, double delta) {
    double limit = pk_weight_real(diff->limit);
    return diff->pair->options.fail_over ? fabs(delta - limit) : fmax(fabs(delta), limit - fabs(delta));
}

/* What the rows say together. */
struct summary {
    enum pk_gate gate;
    bool all_small;         /* every interval excludes the limit, up and down */
    size_t largest_flagged; /* rows, or 0 */
    size_t least_settled;
};

static struct summary judge_rows(struct pk_diff *diff, bool gated) {
    struct summary summary = {.gate = PK_GATE_PASSED, .all_small = true};
    double limit = pk_weight_real(diff->limit), largest = 0, furthest = -INFINITY;
    for (size_t id = 1; id < diff->rows.count; id++) {
        struct pk_diff_row *row = &diff->rows.items[id];
        if (!row->name)
            continue;
        struct pk_interval net = net_interval(diff, row);
        row->verdict = row_verdict(diff, row->self[PK_SIDE_BASE], net);
        if (!pk_verdict_is_change(row->verdict) && direction_of(row->interval) != PK_INCONCLUSIVE)
            row->reason = row->moved ? PK_REASON_MOVED : PK_REASON_SMALL;
        row->gate = gated ? gate_of(net, limit) : PK_GATE_NONE;
        if (row->gate == PK_GATE_FAILED || (row->gate == PK_GATE_UNDECIDED && summary.gate == PK_GATE_PASSED))
            summary.gate = row->gate;
        summary.all_small &= lies_within(net, limit);
        double size = fabs(net.low + net.high), reach = gated ? net.high : fmax(net.high, -net.low);
        if (pk_verdict_is_change(row->verdict) && size > largest) {
            largest = size;
            summary.largest_flagged = id;
        }
        if (reach > furthest) {
            furthest = reach;
            summary.least_settled = id;
        }
    }
    return summary;
}

static struct pk_noise_model model_of_total(const struct pk_diff_pair *pair) {
    struct pk_noise_model model = pair->model;
    model.unknown = !pair->is_total_known;
    return model;
}

static void find_intervals(struct pk_diff *diff, const struct pk_diff_tally *total,
                           const struct pk_diff_tally *tallies) {
    const struct pk_diff_pair *pair = diff->pair;
    /* A recording does not differ from itself, however noisy it is. */
    if (diff->equal && pair->same_recording)
        return;
    struct pk_noise_model whole = model_of_total(pair);
    if (!pair->options.normalize)
        diff->interval = centred(pk_diff_tally_interval(total, &whole, pk_diff_pair_alpha(pair)), total, diff->delta);
    struct pk_family family = {.model = &pair->model, .alpha = pk_diff_pair_alpha(pair)};
    for (size_t id = 0; id < diff->rows.count; id++)
        pk_family_enrol(&family, &tallies[id]);
    for (size_t id = 0; id < diff->rows.count; id++) {
        struct pk_diff_row *row = &diff->rows.items[id];
        if (!row->name)
            continue;
        row->interval = centred(pk_family_interval(&family, &tallies[id]), &tallies[id], pk_diff_delta(row->self));
        /* Noise goes opposite ways in a caller and its callee half of the time, and that is no move. */
        if (row->interval.low <= 0 && row->interval.high >= 0)
            row->moved = 0;
    }
}

/* Unless a decision hangs on it, runs that agree in every figure are called what they plainly are. */
static void call_equal(struct pk_diff *diff) {
    diff->verdict = PK_UNCHANGED;
    for (size_t id = 0; id < diff->rows.count; id++)
        diff->rows.items[id].verdict = PK_UNCHANGED;
}

static bool can_be_negative(const struct pk_selection *selection) {
    for (size_t i = 0; i < selection->items.count; i++)
        if (selection->items.items[i].weight < 0)
            return true;
    return selection->type->form == PK_FORM_GROWTH;
}

static void cut_low_end(struct pk_interval *interval, pk_weight base) {
    if (interval->low < -pk_weight_real(base))
        interval->low = -pk_weight_real(base);
}

/* Nothing falls by more than all of it. This comes after the verdicts: the base is an estimate too, and a row that had
 * few samples or none must not pass for unchanged because of that. */
static void cut_low_ends(struct pk_diff *diff) {
    const struct pk_selection *sides = diff->pair->sides;
    if (can_be_negative(&sides[0]) || can_be_negative(&sides[1]))
        return;
    cut_low_end(&diff->interval, sides[PK_SIDE_BASE].total);
    for (size_t id = 0; id < diff->rows.count; id++)
        cut_low_end(&diff->rows.items[id].interval, diff->rows.items[id].self[PK_SIDE_BASE]);
}

bool pk_diff_judge(struct pk_diff *diff, const struct pk_diff_tally *tallies, struct pk_error *err) {
    const struct pk_diff_options *options = &diff->pair->options;
    struct pk_diff_tally total = {0};
    if (!pk_diff_tally_items(diff->pair, NULL, NULL, &total, 1, err))
        return false;
    find_intervals(diff, &total, tallies);

    /* Normalized totals are equal by construction, so there the rows speak for the whole. */
    bool rows_gated = options->fail_over && (options->each_row || options->normalize);
    struct summary rows = judge_rows(diff, rows_gated);
    double limit = pk_weight_real(diff->limit);
    if (options->normalize)
        diff->verdict = rows.all_small ? PK_UNCHANGED : diff->rows.items[rows.largest_flagged].verdict;
    else
        diff->verdict = lies_within(diff->interval, limit) ? PK_UNCHANGED : direction_of(diff->interval);
    if (diff->equal && !options->fail_over && options->look_alpha == 0)
        call_equal(diff);

    diff->total_gate = options->fail_over ? gate_of(diff->interval, limit) : PK_GATE_NONE;
    diff->gate = diff->total_gate;
    if (rows_gated && rows.gate != PK_GATE_PASSED && diff->gate != PK_GATE_FAILED)
        diff->gate = rows.gate;

    if (options->fail_over ? diff->gate == PK_GATE_UNDECIDED : diff->verdict == PK_INCONCLUSIVE) {
        const struct pk_diff_tally *open =
            options->normalize || diff->total_gate == PK_GATE_PASSED ? &tallies[rows.least_settled] : &total;
        struct pk_noise_model model = open == &total ? model_of_total(diff->pair) : diff->pair->model;
        if (!pk_diff_pair_estimates(diff->pair, open == &total ? PK_ESTIMATED_TOTAL : PK_ESTIMATED_SELVES))
            diff->repeats_needed =
                pk_diff_tally_repeats_needed(open, &model, room_for_error(diff, pk_diff_tally_delta(open)));
    }
    cut_low_ends(diff);
    return true;
}

void pk_diff_judge_cums(struct pk_diff *diff, const struct pk_diff_tally *tallies) {
    const struct pk_diff_pair *pair = diff->pair;
    if (pk_diff_pair_estimates(pair, PK_ESTIMATED_CUMS))
        tallies = NULL;
    /* A second look at the same rows must add few false alarms. What it looks for is the user's own code, which is
     * little of a profile, so that is a family by itself. */
    double alpha = pk_diff_pair_alpha(pair) / 10;
    struct pk_family families[2] = {{.model = &pair->model, .alpha = alpha}, {.model = &pair->model, .alpha = alpha}};
    bool has_floor = !can_be_negative(&pair->sides[0]) && !can_be_negative(&pair->sides[1]);
    for (size_t id = 1; tallies && id < diff->rows.count; id++)
        pk_family_enrol(&families[diff->rows.items[id].is_own], &tallies[id]);
    for (size_t id = 1; id < diff->rows.count; id++) {
        struct pk_diff_row *row = &diff->rows.items[id];
        bool is_self = row->cum[0] == row->self[0] && row->cum[1] == row->self[1];
        row->cum_interval = is_self ? row->interval : (struct pk_interval){NAN, NAN};
        row->cum_reason = is_self ? row->reason : PK_REASON_NONE;
        row->cum_verdict = is_self || diff->equal ? row->verdict : PK_INCONCLUSIVE;
        if (!row->name || !tallies || (is_self && (row->moved || pk_verdict_is_change(row->verdict))))
            continue;
        row->cum_interval = centred(pk_family_capped_interval(&families[row->is_own], &tallies[id]), &tallies[id],
                                    pk_diff_delta(row->cum));
        row->cum_verdict = row_verdict(diff, row->cum[PK_SIDE_BASE], row->cum_interval);
        row->cum_moved &= pk_verdict_is_change(row->cum_verdict);
        if (row->cum_moved)
            row->cum_verdict = PK_UNCHANGED;
        bool needs_reason =
            !pk_verdict_is_change(row->cum_verdict) && direction_of(row->cum_interval) != PK_INCONCLUSIVE;
        row->cum_reason = !needs_reason ? PK_REASON_NONE : row->cum_moved ? PK_REASON_MOVED : PK_REASON_SMALL;
        if (has_floor)
            cut_low_end(&row->cum_interval, row->cum[PK_SIDE_BASE]);
    }
}
