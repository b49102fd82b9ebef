/* Seeded simulations: intervals must cover a known truth as often as they claim, and be of some use. */
#include "support/check.h"

#include "report/stats/interval.h"
#include "report/stats/looks.h"
#include "report/stats/student.h"

#include <math.h>

enum { TRIALS = 2000 }; /* a coverage of 95% is then measured to within one point */

static double uniform(uint64_t *seed) {
    return ((double)(test_random(seed) >> 11) + 0.5) / 0x1p53;
}

/* The noises have the mean 0 and the standard deviation 1. */
static double normal(uint64_t *seed) {
    double radius = sqrt(-2 * log(uniform(seed)));
    return radius * cos(2 * M_PI * uniform(seed));
}

/* Student's t with three degrees of freedom. */
static double heavy(uint64_t *seed) {
    double squares = 0;
    for (int i = 0; i < 3; i++)
        squares += pow(normal(seed), 2);
    return normal(seed) / sqrt(squares);
}

/* Log-normal: a busy machine only ever slows a run down. */
static double skewed(uint64_t *seed) {
    return (exp(normal(seed)) - exp(0.5)) / sqrt(M_E * (M_E - 1));
}

static double poisson(uint64_t *seed, double mean) {
    double count = 0, time = -log(uniform(seed));
    while (time < mean) {
        time -= log(uniform(seed));
        count++;
    }
    return count;
}

static bool covers(struct pk_interval interval, double truth) {
    return interval.low <= truth && truth <= interval.high;
}

static void assert_share(const char *what, size_t index, int count, int of, double least, double most) {
    double percent = 100.0 * count / of;
    print_message("%s %zu: %.1f%%\n", what, index, percent);
    if (percent < least || percent > most)
        fail_msg("%s %zu: %.1f%% is not within %.1f%% to %.1f%%", what, index, percent, least, most);
}

/* Textbook values, and the closed forms for one and two degrees of freedom. */
static void critical_values_match_the_tables(void **state) {
    (void)state;
    static const double rows[][3] = {{0.05, 1, 12.706}, {0.05, 2, 4.303},   {0.05, 4, 2.776},  {0.05, 30, 2.042},
                                     {0.01, 5, 4.032},  {0.002, 10, 4.144}, {0.2, 100, 1.290}, {0.05, INFINITY, 1.960}};
    for (size_t i = 0; i < PK_COUNT(rows); i++)
        assert_true(fabs(pk_student_critical(rows[i][0], rows[i][1]) - rows[i][2]) < 0.0006);
    assert_true(fabs(pk_student_critical(1e-9, 1) * tan(M_PI / 2 * 1e-9) - 1) < 1e-5);
    assert_true(fabs(pk_student_critical(1e-8, 2) / 1e4 - 1) < 1e-5);
}

struct scenario {
    uint32_t new_repeats, base_repeats;
    double (*noise)(uint64_t *seed);
    double new_spread; /* the base's is 10, on a mean of 100; the new mean is 120 */
    double drift;      /* the spread that the two runs of a pair share; 0 if they are not paired */
    double least, most;
};

static void repeats_cover_the_truth(void **state) {
    (void)state;
    static const struct scenario scenarios[] = {
        {5, 5, normal, 10, 0, 94, 97},      {20, 20, normal, 12, 0, 93.5, 96.5}, {3, 3, normal, 12, 0, 94, 98},
        {5, 20, normal, 30, 0, 93, 97},     {30, 10, normal, 30, 0, 93.5, 97},   {3, 10, normal, 12, 0, 94, 98.5},
        {2, 20, normal, 12, 0, 94, 99},     {1, 10, normal, 12, 0, 93.5, 97.5},  {5, 5, heavy, 12, 0, 94, 98},
        {20, 20, heavy, 12, 0, 93.5, 97},   {4, 15, heavy, 12, 0, 94, 99},       {10, 10, skewed, 12, 0, 94, 98},
        {3, 12, skewed, 12, 0, 94, 99.5},   {6, 20, skewed, 12, 0, 94, 99},      {10, 30, skewed, 12, 0, 91, 98},
        {5, 5, normal, 10, 40, 93.5, 96.5}, {8, 8, heavy, 10, 40, 94, 97.5},
    };
    for (size_t i = 0; i < PK_COUNT(scenarios); i++) {
        const struct scenario *s = &scenarios[i];
        struct pk_noise_model model = {.repeats = {s->new_repeats, s->base_repeats}, .paired = s->drift > 0};
        uint64_t seed = i + 1;
        int covered = 0;
        for (int trial = 0; trial < TRIALS; trial++) {
            struct pk_diff_tally tally = {0};
            for (uint32_t repeat = 0; repeat < s->new_repeats || repeat < s->base_repeats; repeat++) {
                double drift = s->drift * normal(&seed), values[2];
                values[PK_SIDE_NEW] = 120 + drift + s->new_spread * s->noise(&seed);
                values[PK_SIDE_BASE] = 100 + drift + 10 * s->noise(&seed);
                pk_diff_tally_add(&tally, &model, repeat, values);
            }
            model.borrowed = sqrt(tally.squares[PK_SIDE_BASE] / (s->base_repeats - 1)) / tally.mean[PK_SIDE_BASE];
            covered += covers(pk_diff_tally_interval(&tally, &model, PK_DIFF_ALPHA), 20);
        }
        assert_share("repeats", i, covered, TRIALS, s->least, s->most);
    }
}

/* One profile a side, in which each sample weighs the side's quantum. */
static struct pk_diff_tally sampled(uint64_t *seed, const struct pk_noise_model *model, double new, double base) {
    struct pk_diff_tally tally = {0};
    for (int side = 0; side < 2; side++) {
        tally.mean[side] =
            model->quantum[side] * poisson(seed, (side == PK_SIDE_NEW ? new : base) / model->quantum[side]);
        tally.sampling[side] = model->quantum[side] * tally.mean[side];
    }
    return tally;
}

static void sampling_error_covers_the_truth_down_to_a_few_samples(void **state) {
    (void)state;
    /* The new and the base truth, the weight of a sample in each, and the most coverage that is not wasteful. */
    static const double cases[][5] = {{240, 200, 1, 1, 96.5}, {30, 20, 1, 1, 97},  {6, 3, 1, 1, 99},
                                      {300, 300, 1, 10, 97},  {20, 20, 1, 10, 99}, {10, 0, 1, 1, 99}};
    for (size_t i = 0; i < PK_COUNT(cases); i++) {
        struct pk_noise_model model = {.repeats = {1, 1}, .quantum = {cases[i][2], cases[i][3]}};
        uint64_t seed = i + 1;
        int covered = 0;
        for (int trial = 0; trial < TRIALS; trial++) {
            struct pk_diff_tally tally = sampled(&seed, &model, cases[i][0], cases[i][1]);
            covered += covers(pk_diff_tally_interval(&tally, &model, PK_DIFF_ALPHA), cases[i][0] - cases[i][1]);
        }
        assert_share("sampling", i, covered, TRIALS, 93.5, cases[i][4]);
    }
}

static void one_profile_a_side_covers_a_machine_as_noisy_as_assumed(void **state) {
    (void)state;
    struct pk_noise_model model = {.repeats = {1, 1}, .quantum = {1, 1}, .assumed = PK_ASSUMED_SPREAD};
    uint64_t seed = 1;
    int covered = 0;
    for (int trial = 0; trial < TRIALS; trial++) {
        double new = 300 * exp(PK_ASSUMED_SPREAD * normal(&seed)), base = 200 * exp(PK_ASSUMED_SPREAD * normal(&seed));
        struct pk_diff_tally tally = sampled(&seed, &model, new, base);
        covered += covers(pk_diff_tally_interval(&tally, &model, PK_DIFF_ALPHA), 100);
    }
    assert_share("single", 0, covered, TRIALS, 93.5, 97.5);
}

static void repeats_that_agree_do_not_hide_the_sampling_error(void **state) {
    (void)state;
    struct pk_noise_model model = {.repeats = {4, 4}, .quantum = {0.25, 0.25}};
    struct pk_diff_tally tally = {.sampling = {110.0 / 4, 100.0 / 4}};
    for (uint32_t repeat = 0; repeat < 4; repeat++)
        pk_diff_tally_add(&tally, &model, repeat, (double[]){110, 100});
    struct pk_interval interval = pk_diff_tally_interval(&tally, &model, PK_DIFF_ALPHA);
    double margin = 1.96 * sqrt(210.0 / 4);
    assert_true(fabs(interval.low - (10 - margin)) < 0.1);
    assert_true(fabs(interval.high - (10 + margin)) < 0.1);
}

static void one_sample_does_not_beat_an_exact_figure(void **state) {
    (void)state;
    struct pk_noise_model model = {.repeats = {1, 1}, .quantum = {16384, 0}};
    struct pk_diff_tally tally = {.mean = {16384, 100}, .sampling = {16384.0 * 16384, 0}};
    assert_true(covers(pk_diff_tally_interval(&tally, &model, PK_DIFF_ALPHA), 0));
}

/* A long tail of rows, of which only the largest changes. */
static void thousands_of_rows_raise_few_false_alarms(void **state) {
    (void)state;
    enum { ROWS = 2000, FAMILIES = 150 };
    static struct pk_diff_tally tallies[ROWS];
    struct pk_noise_model model = {.repeats = {1, 1}, .quantum = {1, 1}};
    struct pk_family family = {.model = &model, .alpha = PK_DIFF_ALPHA};
    uint64_t seed = 1;
    int alarms = 0, found = 0;
    for (int trial = 0; trial < FAMILIES; trial++) {
        family.members = family.size = 0;
        for (int row = 0; row < ROWS; row++) {
            double truth = 10 + 1000.0 / (row + 1);
            tallies[row] = sampled(&seed, &model, row ? truth : 1.3 * truth, truth);
            pk_family_enrol(&family, &tallies[row]);
        }
        found += pk_family_interval(&family, &tallies[0]).low > 0;
        bool alarm = false;
        for (int row = 1; row < ROWS; row++)
            alarm |= !covers(pk_family_interval(&family, &tallies[row]), 0);
        alarms += alarm;
    }
    assert_share("false alarms", 0, alarms, FAMILIES, 0, 6);
    assert_share("found", 0, found, FAMILIES, 95, 100);
}

/* Whether a run of pairs without any change ever seems to have one. */
static bool raises_alarm(uint64_t *seed, bool shares_the_error) {
    enum { FIRST = 5, LAST = 40 };
    struct pk_noise_model model = {.repeats = {LAST, LAST}, .paired = true};
    struct pk_diff_tally tally = {0};
    for (uint32_t repeats = 1; repeats <= LAST; repeats++) {
        model.repeats[0] = model.repeats[1] = repeats;
        double new = 100 + 10 * normal(seed), base = 100 + 10 * normal(seed);
        pk_diff_tally_add(&tally, &model, repeats - 1, (double[]){new, base});
        double alpha = pk_look_alpha(repeats, FIRST, LAST);
        if (alpha > 0 && !covers(pk_diff_tally_interval(&tally, &model, shares_the_error ? alpha : PK_DIFF_ALPHA), 0))
            return true;
    }
    return false;
}

static void stopping_early_does_not_raise_false_alarms(void **state) {
    (void)state;
    uint64_t seed = 1;
    int careful = 0, naive = 0;
    for (int trial = 0; trial < TRIALS; trial++) {
        careful += raises_alarm(&seed, true);
        naive += raises_alarm(&seed, false);
    }
    assert_share("alarms with shared error", 0, careful, TRIALS, 2, 5.5);
    assert_share("alarms with 5% at each look", 0, naive, TRIALS, 12, 100);
}

static void the_looks_spend_exactly_the_error_rate(void **state) {
    (void)state;
    for (uint32_t first = 1; first < 12; first++) {
        for (uint32_t last = first; last < 70; last++) {
            double sum = 0;
            for (uint32_t repeats = 1; repeats < 80; repeats++)
                sum += pk_look_alpha(repeats, first, last);
            assert_true(fabs(sum - PK_DIFF_ALPHA) < 1e-12);
        }
    }
}

static void the_suggested_repeats_usually_settle_it(void **state) {
    (void)state;
    struct pk_noise_model model = {.repeats = {3, 3}};
    struct pk_diff_tally pilot = {.mean = {110, 100}, .squares = {200, 200}};
    uint32_t needed = pk_diff_tally_repeats_needed(&pilot, &model, 10);
    model.repeats[0] = model.repeats[1] = needed;
    uint64_t seed = 1;
    int settled = 0;
    for (int trial = 0; trial < TRIALS; trial++) {
        struct pk_diff_tally tally = {0};
        for (uint32_t repeat = 0; repeat < needed; repeat++) {
            double new = 110 + 10 * normal(&seed), base = 100 + 10 * normal(&seed);
            pk_diff_tally_add(&tally, &model, repeat, (double[]){new, base});
        }
        settled += pk_diff_tally_interval(&tally, &model, PK_DIFF_ALPHA).low > 0;
    }
    assert_share("settled", 0, settled, TRIALS, 75, 90);
}

static bool is_near(double a, double b) {
    return fabs(a - b) <= 1e-9 * fabs(b);
}

static void zeros_added_at_once_equal_those_added_one_by_one(void **state) {
    (void)state;
    for (uint64_t seed = 1; seed <= 300; seed++) {
        uint64_t chance = seed;
        struct pk_noise_model model = {.paired = seed % 2, .repeats = {2 + test_below(&chance, 30)}};
        model.repeats[1] = model.paired ? model.repeats[0] : 1 + test_below(&chance, 30);
        struct pk_diff_tally each = {0}, at_once = {0};
        uint32_t tallied = 0;
        for (uint32_t repeat = 0; repeat < model.repeats[0] || repeat < model.repeats[1]; repeat++) {
            double values[2] = {0, 0};
            if (!test_below(&chance, 4)) {
                values[0] = test_below(&chance, 1000);
                values[1] = test_below(&chance, 1000);
                pk_diff_tally_add_zeros(&at_once, &model, tallied, repeat);
                pk_diff_tally_add(&at_once, &model, repeat, values);
                tallied = repeat + 1;
            }
            pk_diff_tally_add(&each, &model, repeat, values);
        }
        pk_diff_tally_add_zeros(&at_once, &model, tallied, UINT32_MAX);
        assert_true(is_near(at_once.pair_squares, each.pair_squares));
        for (int side = 0; side < 2; side++)
            assert_true(is_near(at_once.mean[side], each.mean[side]) &&
                        is_near(at_once.squares[side], each.squares[side]));
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(zeros_added_at_once_equal_those_added_one_by_one),
        cmocka_unit_test(critical_values_match_the_tables),
        cmocka_unit_test(repeats_cover_the_truth),
        cmocka_unit_test(sampling_error_covers_the_truth_down_to_a_few_samples),
        cmocka_unit_test(one_profile_a_side_covers_a_machine_as_noisy_as_assumed),
        cmocka_unit_test(repeats_that_agree_do_not_hide_the_sampling_error),
        cmocka_unit_test(one_sample_does_not_beat_an_exact_figure),
        cmocka_unit_test(thousands_of_rows_raise_few_false_alarms),
        cmocka_unit_test(stopping_early_does_not_raise_false_alarms),
        cmocka_unit_test(the_looks_spend_exactly_the_error_rate),
        cmocka_unit_test(the_suggested_repeats_usually_settle_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
