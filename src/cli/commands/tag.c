#include "cli/runs.h"
#include "cli/tags.h"

static bool run_tag(struct pk_cli *cli, void *args, struct pk_error *err) {
    (void)args;
    const char *const *tags = cli->operands.items + 1;
    size_t count = cli->operands.count - 1;
    int64_t id;
    return pk_tags_check(tags, count, err) && pk_store_open(cli->store_path, PK_STORE_CHANGE, &cli->store, err) &&
           pk_store_begin(cli->store, err) && pk_cli_find_run(cli, pk_cli_operand(cli, 0), &id, err) &&
           pk_tags_apply(cli->store, id, tags, count, err) && pk_store_commit(cli->store, err);
}

const struct pk_command pk_command_tag = {
    .name = "tag",
    .operands = "RUN KEY=VALUE...",
    .summary = "set or remove a run's tags",
    .details = "An empty value removes the tag. `runs`, `trend` and `rm` choose runs by their tags.",
    .examples = "profkit tag v1 bench=parse commit=1a2b3c\nprofkit tag v1 commit=  # remove it",
    .min_operands = 2,
    .max_operands = PK_ANY_NUMBER,
    .run = run_tag,
};
