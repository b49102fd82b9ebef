/* Where a run goes in the store, and under which name. */
#ifndef PK_CLI_DESTINATION_H
#define PK_CLI_DESTINATION_H

#include "cli/command.h"

struct pk_destination {
    const char *name;
    bool replace, append;
    const char *kind; /* --as */
    pk_string_list tags;
};

extern const struct pk_option pk_destination_options[];

/* Fails if the files could not be stored there: for a check before long work. Creates no store. */
PK_MUST_USE bool pk_cli_check_destination(struct pk_cli *cli, const struct pk_destination *destination,
                                          struct pk_error *err);

struct pk_run_name {
    char text[256];
};

/* The destination's name, or else `fallback`, or else that of the file at `path`, made fit for a run. */
struct pk_run_name pk_destination_name(const struct pk_destination *destination, const char *fallback,
                                       const char *path);

/* Numbers `name` if it is taken, or sets `*replaced` to the run that gives way. `claimed` has the names that --replace
 * has taken so far in this transaction. */
PK_MUST_USE bool pk_destination_claim(struct pk_store *store, const struct pk_destination *destination,
                                      struct pk_strtab *claimed, struct pk_run_name *name, int64_t *replaced,
                                      struct pk_error *err);

#endif
