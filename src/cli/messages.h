/* The progress bar. The other messages on stderr are declared in command.h. */
#ifndef PK_CLI_MESSAGES_H
#define PK_CLI_MESSAGES_H

#include "base/input.h"

/* Starts the work on file `index` of `count`. The bar appears on a terminal only, once the work has taken a while. */
struct pk_progress pk_bar_start(const char *path, size_t index, size_t count);
void pk_bar_clear(void);

#endif
