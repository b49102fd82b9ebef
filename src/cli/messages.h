/* What goes to stderr: messages and the progress bar. */
#ifndef PK_CLI_MESSAGES_H
#define PK_CLI_MESSAGES_H

#include "base/io/input.h"
#include "report/notes.h"

/* One escaped line. */
void pk_cli_say(const char *format, ...) PK_PRINTF(1, 2);
/* For CSV and other output that has no place for notes. */
void pk_cli_say_notes(const struct pk_notes *notes);

/* Starts the work on file `index` of `count`. The bar appears on a terminal only, once the work has taken a while. */
struct pk_progress pk_bar_start(const char *path, size_t index, size_t count);
void pk_bar_clear(void);
/* For a command that has taken over the screen. */
void pk_bar_forbid(void);

#endif
