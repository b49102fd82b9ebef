/* Matching a compiled regular expression. */
#ifndef PK_BASE_MATCH_H
#define PK_BASE_MATCH_H

#include "base/error.h"

#include <errno.h>
#include <regex.h>
#include <stddef.h>

/* glibc's regexec reports a lack of memory as "no match", so only errno tells the two apart. */
PK_MUST_USE static inline bool pk_match(const regex_t *regex, const char *text, bool *matches, struct pk_error *err) {
    errno = 0;
    *matches = regexec(regex, text, 0, NULL, 0) == 0;
    return *matches || errno != ENOMEM || pk_fail_memory(err);
}

#endif
