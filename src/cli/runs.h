/* From the RUN of a command line to a run. */
#ifndef PK_CLI_RUNS_H
#define PK_CLI_RUNS_H

#include "cli/command.h"

/* `name` is a stored run, a profile file, "-", or NULL for the newest run. Release it with pk_run_free. */
PK_MUST_USE bool pk_cli_open_run(struct pk_cli *cli, const char *name, struct pk_run **out, struct pk_error *err);

/* Opens `cli->store` for reading, unless it is open. */
PK_MUST_USE bool pk_cli_open_store(struct pk_cli *cli, struct pk_error *err);
/* Fails if `cli->store`, which is open, has no run of that name. */
PK_MUST_USE bool pk_cli_find_run(struct pk_cli *cli, const char *name, int64_t *id, struct pk_error *err);

/* A run and a selection of it. */
struct pk_subject {
    struct pk_run *run;
    struct pk_selection selection;
};

/* Opens and selects. With CSV output, says the notes. On failure too, release `out`, which must start zeroed. */
PK_MUST_USE bool pk_cli_open_subject(struct pk_cli *cli, const char *name, const struct pk_query *query,
                                     struct pk_subject *out, struct pk_error *err);
void pk_subject_fini(struct pk_subject *subject);

#endif
