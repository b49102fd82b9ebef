/* The binaries that run other languages. Reports hide their frames where a stack has that language's own. */
#ifndef PK_SYMBOL_RUNTIMES_H
#define PK_SYMBOL_RUNTIMES_H

#include "model/run.h"

/* The language that the binary at `path` runs, or PK_LANGUAGE_NATIVE. */
enum pk_language pk_runtime_language(const char *path);

/* Whether a function of such a binary serves the language, and is not a library that is built into it. */
bool pk_runtime_owns(enum pk_language language, const char *function);

#endif
