/* What the commands that compare two runs share: their options, and opening both. */
#ifndef PK_CLI_PAIR_H
#define PK_CLI_PAIR_H

#include "cli/runs.h"
#include "report/diff/diff.h"

/* Rows for a struct pk_diff_options: --normalize, --per and --assume; and --sort, --fail-over and --each-row. */
extern const struct pk_option pk_scale_options[], pk_gate_options[];

/* Fails if one of pk_scale_options was given without a `base`. */
PK_MUST_USE bool pk_cli_check_scale(const char *base, const struct pk_diff_options *scale, struct pk_error *err);

/* Opens a run as pk_cli_open_run does, and its base unless `base_name` is NULL. On failure too, release both. */
PK_MUST_USE bool pk_cli_open_runs(struct pk_cli *cli, const char *base_name, const char *name, struct pk_run **base,
                                  struct pk_run **run, struct pk_error *err);

struct pk_cli_pair {
    struct pk_run *runs[2]; /* by PK_SIDE_NEW and PK_SIDE_BASE */
    struct pk_diff_pair pair;
};

/* Opens and selects both. `new` may be NULL, for the newest run. On failure too, release `out`, which must start
 * zeroed. */
PK_MUST_USE bool pk_cli_open_pair(struct pk_cli *cli, const char *base, const char *new, const struct pk_query *query,
                                  const struct pk_diff_options *options, struct pk_cli_pair *out, struct pk_error *err);
void pk_cli_pair_fini(struct pk_cli_pair *pair);

/* --base, with the options that go with it. */
struct pk_base_args {
    const char *run;
    struct pk_diff_options scale;
};

extern const struct pk_option pk_base_options[];
// clang-format off
#define PK_BASE_OPTIONS(type, field) \
    {pk_base_options, offsetof(type, field), NULL}, \
    {pk_scale_options, offsetof(type, field) + offsetof(struct pk_base_args, scale), "With --base"}
// clang-format on

/* What a report that takes --base is about. */
struct pk_cli_versus {
    struct pk_cli_pair opened; /* without a base, only its new side is set */
    struct pk_diff built;
    struct pk_selection *selection; /* the new side */
    struct pk_diff *diff;           /* NULL without a base */
};

/* With CSV output, says the notes. On failure too, release `out`, which must start zeroed. */
PK_MUST_USE bool pk_cli_open_versus(struct pk_cli *cli, const struct pk_base_args *base, const char *name,
                                    const struct pk_query *query, struct pk_cli_versus *out, struct pk_error *err);
void pk_cli_versus_fini(struct pk_cli_versus *versus);

/* Writes up to `limit` rows of the diff in the format asked for, and sets the exit status by its gate. */
void pk_cli_show_diff(struct pk_cli *cli, const struct pk_diff *diff, size_t limit);

#endif
