#include "cli/runs.h"
#include "db/store.h"

static bool remove_run(struct pk_cli *cli, const char *name, struct pk_error *err) {
    int64_t id;
    if (!pk_store_find(cli->store, name, &id, err))
        return false;
    if (id)
        return pk_store_remove(cli->store, id, err);
    pk_error_set(err, PK_E_NOT_FOUND, "%s has no run '%s'", cli->store_path, name);
    pk_cli_blame_missing_run(cli->store, name, err);
    return false;
}

static bool run_rm(struct pk_cli *cli, void *args, struct pk_error *err) {
    (void)args;
    bool ok = pk_store_open(cli->store_path, PK_STORE_CHANGE, &cli->store, err) && pk_store_begin(cli->store, err);
    for (size_t i = 0; ok && i < cli->operands.count; i++)
        ok = remove_run(cli, cli->operands.items[i], err);
    return ok && pk_store_commit(cli->store, err);
}

const struct pk_command pk_command_rm = {
    .name = "rm",
    .operands = "RUN...",
    .summary = "remove runs, and give their space back",
    .details = "If one of them does not exist, none is removed.",
    .examples = "profkit rm v1\nprofkit rm before after --db=old.db",
    .min_operands = 1,
    .max_operands = PK_ANY_NUMBER,
    .run = run_rm,
};
