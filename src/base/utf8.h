/* Reading UTF-8 that may be broken. */
#ifndef PK_BASE_UTF8_H
#define PK_BASE_UTF8_H

#include "base/text.h"

/* Added to a byte that begins no valid sequence. */
#define PK_UTF8_BAD 0x80000000u

/* Removes one character from `rest`, which must not be empty. A bad byte comes back as PK_UTF8_BAD | byte. */
uint32_t pk_utf8_take(struct pk_text *rest);
/* Writes one to four bytes, and returns how many. */
size_t pk_utf8_encode(uint32_t character, char out[4]);
/* False for bad bytes, control characters, marks that reorder text and the characters that XML forbids. */
bool pk_utf8_is_printable(uint32_t character);
/* Writes the visible form of a character that is not printable, such as \x1b or \u202e, and returns its length. */
size_t pk_utf8_escape(uint32_t character, char out[8]);
/* Columns on a terminal, once escaped. */
size_t pk_utf8_char_width(uint32_t character);
size_t pk_utf8_width(struct pk_text text);

#endif
