/* From files to stored runs. */
#ifndef PK_CLI_BATCHES_H
#define PK_CLI_BATCHES_H

#include "cli/destination.h"

/* Files that become one run, or another store, whose runs are copied. */
struct pk_batch {
    struct pk_destination destination;
    const char *fallback_name; /* if the destination has none: numbered if it is taken. NULL for the first file's. */
    enum pk_run_kind fallback_kind;
    const char *const *paths;
    size_t path_count;
    const int64_t *launches_ns; /* NULL, or by path: see PK_PROPERTY_LAUNCH */
    bool is_repeatable;         /* its files can be made again, so they are not kept from one who interrupts */
    struct pk_run_name stored;  /* the result */
};

/* Stores every batch or none, reading with `cli->import`, and says on stderr what each run holds. If it fails or
 * is interrupted, the recordings in the scratch folder are kept, and it says where. */
PK_MUST_USE bool pk_cli_import(struct pk_cli *cli, struct pk_batch *batches, size_t count, struct pk_error *err);

#endif
