/* Where a command's result goes, and in which format. */
#ifndef PK_CLI_OUTPUT_H
#define PK_CLI_OUTPUT_H

#include "base/io/file.h"
#include "cli/parse.h"

struct pk_output {
    const char *path; /* NULL for stdout */
    struct pk_draft draft;
    struct pk_out out;
};

/* Fails if writing `path`, which may be NULL, would replace the store. */
PK_MUST_USE bool pk_output_check_spares_store(const char *path, const char *store, struct pk_error *err);

/* `output` starts zeroed. On failure too, close it. */
PK_MUST_USE bool pk_output_open(struct pk_output *output, const struct pk_command *command,
                                const struct pk_common_args *common, struct pk_style *style, struct pk_error *err);
PK_MUST_USE bool pk_output_commit(struct pk_output *output, struct pk_error *err);
void pk_output_close(struct pk_output *output);

#endif
