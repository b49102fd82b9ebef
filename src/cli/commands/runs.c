#include "cli/runs.h"
#include "cli/tags.h"
#include "render/text/listing.h"

struct runs_args {
    pk_string_list tags;
    const char *by;
};

static const struct pk_option runs_options[] = {
    {.name = "by",
     .kind = PK_OPT_TEXT,
     .offset = offsetof(struct runs_args, by),
     .value = "MEASURE",
     .help = "show this measure's total, in place of each run's default"},
    {0},
};

static bool run_runs(struct pk_cli *cli, void *data, struct pk_error *err) {
    const struct runs_args *args = data;
    struct pk_listing listing = {0};
    bool has_store = pk_cli_open_store(cli, err);
    /* Having no such runs is an answer too. */
    bool is_listed = has_store && pk_tags_choose(cli->store, &args->tags, &listing, err);
    bool ok = is_listed || err->code == PK_E_NOT_FOUND;
    if (ok && !is_listed)
        pk_cli_say("profkit: %s", err->text);
    struct pk_points points = {.store = cli->store, .listing = &listing, .query.by = args->by};
    ok = ok && (!args->by || !listing.runs.count || pk_points_read(&points, err));
    if (ok && points.query.group)
        ok = pk_fail(err, PK_E_USAGE, "--by=%s: that is a group, and `runs` takes a measure", args->by);
    if (ok && (is_listed || cli->style.format != PK_FORMAT_TEXT))
        pk_render_listing(cli->out, &cli->style, &listing, points.measure ? &points : NULL);
    pk_points_fini(&points);
    pk_listing_fini(&listing);
    return ok;
}

const struct pk_command pk_command_runs = {
    .name = "runs",
    .summary = "list the runs in the store, oldest first",
    .examples = "profkit runs\nprofkit runs --tag=bench=parse --by=bytes\nprofkit runs --db=old.db --json",
    .formats = PK_TABLE_FORMATS,
    .args_bytes = sizeof(struct runs_args),
    .options = {{pk_tag_filter_option, offsetof(struct runs_args, tags), NULL}, {runs_options, 0, NULL}},
    .run = run_runs,
};
