/* The man page and the shells' completions, written from the command table. */
#ifndef PK_CLI_HELP_GENERATE_H
#define PK_CLI_HELP_GENERATE_H

#include "base/io/out.h"

void pk_generate_man(struct pk_out *out);
void pk_generate_bash(struct pk_out *out);
void pk_generate_zsh(struct pk_out *out);
void pk_generate_fish(struct pk_out *out);

#endif
