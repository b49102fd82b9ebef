/* What --help and --version print. */
#ifndef PK_CLI_HELP_HELP_H
#define PK_CLI_HELP_HELP_H

#include "cli/parse.h"

void pk_help_overview(struct pk_out *out);
void pk_help_command(struct pk_out *out, const struct pk_command *command);
void pk_help_version(struct pk_out *out);
/* "-o, --output=FILE" */
void pk_help_option_name(struct pk_out *out, const struct pk_option *row);
void pk_help_option_text(struct pk_out *out, const struct pk_option *row);

#endif
