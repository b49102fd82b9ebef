/* From files to stored runs. */
#ifndef PK_CLI_BATCHES_H
#define PK_CLI_BATCHES_H

#include "cli/command.h"

struct pk_destination {
    const char *name;
    bool replace, append;
    const char *kind; /* --as */
};

/* Fails if the files could not be stored there: for a check before long work. Creates no store. */
PK_MUST_USE bool pk_cli_check_destination(struct pk_cli *cli, const struct pk_destination *destination,
                                          struct pk_error *err);

/* Files that become one run. */
struct pk_batch {
    struct pk_destination destination;
    const char *fallback_name; /* if the destination has none: numbered if it is taken. NULL for the first file's. */
    enum pk_run_kind fallback_kind;
    const char *const *paths;
    size_t path_count;
    char stored_name[256]; /* the result */
};

/* Stores every batch or none, reading with `cli->import`, and says on stderr what each run holds. */
PK_MUST_USE bool pk_cli_import(struct pk_cli *cli, struct pk_batch *batches, size_t count, struct pk_error *err);

#endif
