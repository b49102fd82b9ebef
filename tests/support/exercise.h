/* Takes untrusted bytes as far as a user's commands would. An error is a fine outcome. A crash, a sanitizer's report or
 * a broken promise (an error without a message, rows that do not add up to the total) ends the process. */
#ifndef PK_TESTS_EXERCISE_H
#define PK_TESTS_EXERCISE_H

#include "base/text.h"

/* Keeps the perf.data importer from handing such bytes to the user's perf. Call it first. */
void exercise_prepare(void);
/* `type` is an importer's name, or NULL to recognize the format. True if the bytes were accepted. */
bool exercise_import(struct pk_text bytes, const char *type);
/* Opens the bytes as a store. True if its newest run loaded. */
bool exercise_store(struct pk_text bytes);

#endif
