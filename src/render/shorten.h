/* Fits a C++, Rust, Go or other name into a width, giving up the least telling parts first. */
#ifndef PK_RENDER_SHORTEN_H
#define PK_RENDER_SHORTEN_H

#include "base/io/out.h"

/* Replaces the content of the memory output `scratch`, and returns the result, unescaped, or `name` if it fits. */
const char *pk_shorten(struct pk_out *scratch, const char *name, size_t columns);

/* Each level includes those before it. */
enum pk_abridgement {
    PK_WITHOUT_FOLDERS, /* and without Rust's hash */
    PK_WITHOUT_PARAMETERS,
    PK_WITHOUT_INNER_SCOPES,
    PK_WITHOUT_INNER_ARGUMENTS,
    PK_WITHOUT_ARGUMENTS,
};

/* As pk_shorten, but to a level and not to a width. The result always lies in `scratch`. */
const char *pk_abridge(struct pk_out *scratch, const char *name, enum pk_abridgement level);

static inline bool pk_is_word_byte(char c) {
    return pk_is_digit(c) || ((c | 0x20) >= 'a' && (c | 0x20) <= 'z') || c == '_' || c == '$' || (c & 0x80);
}

#endif
