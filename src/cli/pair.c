#include "cli/pair.h"

#include "render/text/diff.h"

#define FIELD(name) offsetof(struct pk_diff_options, name)

const struct pk_option pk_scale_options[] = {
    {.name = "normalize",
     .kind = PK_OPT_FLAG,
     .offset = FIELD(normalize),
     .help = "compare shares: scale the new run to the base's total"},
    {.name = "per",
     .kind = PK_OPT_TEXT,
     .offset = FIELD(per),
     .value = "second|N,M",
     .help = "compare per second, or per unit of work where the base did N and the new run M"},
    {.name = "assume",
     .kind = PK_OPT_TEXT,
     .offset = FIELD(assume),
     .value = "KIND",
     .choices = "exact|counts",
     .help = "what the weights are where a file, such as a folded one, does not say"},
    {0},
};

const struct pk_option pk_gate_options[] = {
    {.name = "sort",
     .kind = PK_OPT_TEXT,
     .offset = FIELD(sort),
     .value = "COLUMN",
     .choices = "self|cum",
     .fallback = "self",
     .help = "order by the change in a row's own weight, or with what it calls"},
    {.name = "fail-over",
     .kind = PK_OPT_TEXT,
     .offset = FIELD(fail_over),
     .value = "LIMIT",
     .help = "exit 1 if the total grew by more than 5%, 20MB, 50ms or the like; 3 if it cannot tell"},
    {.name = "each-row",
     .kind = PK_OPT_FLAG,
     .offset = FIELD(each_row),
     .help = "hold every row to that limit too (a percentage is of the base's total)"},
    {0},
};

const struct pk_option pk_base_options[] = {
    {.name = "base",
     .kind = PK_OPT_TEXT,
     .offset = offsetof(struct pk_base_args, run),
     .value = "RUN",
     .help = "show what changed since this run"},
    {0},
};

bool pk_cli_check_scale(const char *base, const struct pk_diff_options *scale, struct pk_error *err) {
    return base || !(scale->normalize || scale->per || scale->assume) ||
           pk_fail(err, PK_E_USAGE, "--normalize, --per and --assume are for a comparison: add --base=RUN");
}

bool pk_cli_open_runs(struct pk_cli *cli, const char *base_name, const char *name, struct pk_run **base,
                      struct pk_run **run, struct pk_error *err) {
    if (base_name && name && strcmp(base_name, "-") == 0 && strcmp(name, "-") == 0)
        return pk_fail(err, PK_E_USAGE, "only one of the two runs can come from standard input");
    return (!base_name || pk_cli_open_run(cli, base_name, base, err)) && pk_cli_open_run(cli, name, run, err);
}

bool pk_cli_open_pair(struct pk_cli *cli, const char *base, const char *new, const struct pk_query *query,
                      const struct pk_diff_options *options, struct pk_cli_pair *out, struct pk_error *err) {
    return pk_cli_open_runs(cli, base, new, &out->runs[PK_SIDE_BASE], &out->runs[PK_SIDE_NEW], err) &&
           pk_diff_pair_select(out->runs[PK_SIDE_BASE], out->runs[PK_SIDE_NEW], query, options, &out->pair, err);
}

void pk_cli_pair_fini(struct pk_cli_pair *pair) {
    pk_diff_pair_fini(&pair->pair);
    pk_run_free(pair->runs[0]);
    pk_run_free(pair->runs[1]);
    *pair = (struct pk_cli_pair){0};
}

bool pk_cli_open_versus(struct pk_cli *cli, const struct pk_base_args *base, const char *name,
                        const struct pk_query *query, struct pk_cli_versus *out, struct pk_error *err) {
    struct pk_run **run = &out->opened.runs[PK_SIDE_NEW];
    out->selection = &out->opened.pair.sides[PK_SIDE_NEW];
    out->diff = base->run ? &out->built : NULL;
    bool ok = pk_cli_check_scale(base->run, &base->scale, err) &&
              (out->diff ? pk_cli_open_pair(cli, base->run, name, query, &base->scale, &out->opened, err) &&
                               pk_diff_build(&out->opened.pair, out->diff, err)
                         : pk_cli_open_run(cli, name, run, err) && pk_select(*run, query, out->selection, err));
    if (ok && cli->style.format == PK_FORMAT_CSV)
        pk_cli_say_notes(out->diff ? &out->diff->notes : &out->selection->notes);
    return ok;
}

void pk_cli_versus_fini(struct pk_cli_versus *versus) {
    pk_diff_fini(&versus->built);
    pk_cli_pair_fini(&versus->opened);
}

void pk_cli_show_diff(struct pk_cli *cli, const struct pk_diff *diff, size_t limit) {
    pk_render_diff(cli->out, &cli->style, diff, limit);
    if (cli->style.format == PK_FORMAT_CSV)
        pk_cli_say_notes(&diff->notes);
    cli->status = diff->gate == PK_GATE_FAILED ? 1 : diff->gate == PK_GATE_UNDECIDED ? 3 : 0;
}
