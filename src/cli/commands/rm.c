#include "cli/runs.h"
#include "cli/tags.h"

static bool remove_named(struct pk_cli *cli, struct pk_error *err) {
    bool ok = true;
    for (size_t i = 0; ok && i < cli->operands.count; i++) {
        int64_t id;
        ok = pk_cli_find_run(cli, cli->operands.items[i], &id, err) && pk_store_remove(cli->store, id, err);
    }
    return ok && pk_store_commit(cli->store, err);
}

static bool remove_tagged(struct pk_cli *cli, const pk_string_list *tags, struct pk_error *err) {
    struct pk_listing listing = {0};
    bool ok = pk_tags_choose(cli->store, tags, &listing, err);
    for (size_t i = 0; ok && i < listing.runs.count; i++)
        ok = pk_store_remove(cli->store, listing.runs.items[i].id, err);
    ok = ok && pk_store_commit(cli->store, err);
    if (ok)
        pk_cli_say("Removed %zu run%s.", listing.runs.count, listing.runs.count == 1 ? "" : "s");
    pk_listing_fini(&listing);
    return ok;
}

static bool remove_runs(struct pk_cli *cli, enum pk_store_mode mode, const pk_string_list *tags, struct pk_error *err) {
    bool ok = pk_store_open(cli->store_path, mode, &cli->store, err) && pk_store_begin(cli->store, err) &&
              (tags->count ? remove_tagged(cli, tags, err) : remove_named(cli, err));
    pk_store_close(cli->store);
    cli->store = NULL;
    return ok;
}

static bool run_rm(struct pk_cli *cli, void *args, struct pk_error *err) {
    const pk_string_list *tags = args;
    if (!tags->count == !cli->operands.count)
        return pk_fail(err, PK_E_USAGE, "%s. Usage: profkit rm RUN..., or profkit rm --tag=KEY=VALUE...",
                       tags->count ? "give names or tags, not both" : "an operand is missing");
    return remove_runs(cli, PK_STORE_CHANGE, tags, err) ||
           (err->code == PK_E_FULL && remove_runs(cli, PK_STORE_SHRINK, tags, err));
}

const struct pk_command pk_command_rm = {
    .name = "rm",
    .operands = "RUN...",
    .summary = "remove runs, and give their space back",
    .details = "If one of them does not exist, none is removed. --tag chooses the runs in place of their names; "
               "`profkit runs` with the same tags shows which.",
    .examples = "profkit rm v1\nprofkit rm before after --db=old.db\nprofkit rm --tag=branch=scratch",
    .max_operands = PK_ANY_NUMBER,
    .args_bytes = sizeof(pk_string_list),
    .options = {{.rows = pk_tag_filter_option}},
    .run = run_rm,
};
