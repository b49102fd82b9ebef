/* Slices of text, and scanning them. A slice owns nothing and need not end in NUL. */
#ifndef PK_BASE_TEXT_H
#define PK_BASE_TEXT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

struct pk_text {
    const char *at;
    size_t length;
};

/* The arguments for "%.*s" that quote the start of a slice in a message. */
#define PK_QUOTE(text) (int)((text).length < 60 ? (text).length : 60), (text).at

static inline struct pk_text pk_text_of(const char *string) {
    return (struct pk_text){string, strlen(string)};
}

static inline struct pk_text pk_text_between(const char *start, const char *end) {
    return (struct pk_text){start, (size_t)(end - start)};
}

static inline struct pk_text pk_text_after(struct pk_text text, size_t skipped) {
    return (struct pk_text){text.at + skipped, text.length - skipped};
}

static inline bool pk_text_same(struct pk_text a, struct pk_text b) {
    return a.length == b.length && (!a.length || memcmp(a.at, b.at, a.length) == 0);
}

static inline bool pk_text_is(struct pk_text text, const char *string) {
    return pk_text_same(text, pk_text_of(string));
}

static inline bool pk_text_starts(struct pk_text text, const char *prefix) {
    size_t length = strlen(prefix);
    return text.length >= length && memcmp(text.at, prefix, length) == 0;
}

static inline bool pk_text_ends(struct pk_text text, const char *suffix) {
    size_t length = strlen(suffix);
    return text.length >= length && memcmp(text.at + text.length - length, suffix, length) == 0;
}

static inline bool pk_is_blank(char c) {
    return c == ' ' || c == '\t' || c == '\r';
}

static inline bool pk_is_digit(char c) {
    return c >= '0' && c <= '9';
}

static inline struct pk_text pk_text_trim(struct pk_text text) {
    while (text.length && pk_is_blank(text.at[text.length - 1]))
        text.length--;
    while (text.length && pk_is_blank(text.at[0]))
        text = pk_text_after(text, 1);
    return text;
}

/* The first occurrence of `needle`, or NULL. */
const char *pk_text_find(struct pk_text text, const char *needle);
/* What follows the last slash. */
const char *pk_base_name(const char *path);

/* Each `take` skips blanks, then removes what it read from the front of `rest`. On false, `rest` is unchanged. */
bool pk_text_take(struct pk_text *rest, const char *literal);
bool pk_text_take_word(struct pk_text *rest, struct pk_text *word);
/* False also on overflow. */
bool pk_text_take_decimal(struct pk_text *rest, uint64_t *value);
/* With or without "0x". */
bool pk_text_take_hex(struct pk_text *rest, uint64_t *value);
/* Removes the text up to the next `separator`, and the separator. Skips no blanks. False when `rest` is empty. */
bool pk_text_split(struct pk_text *rest, char separator, struct pk_text *piece);

/* Keeps the candidate that `typed` is most likely a slip for. Set `typed`, zero the rest, and offer each. */
struct pk_suggestion {
    const char *typed;
    const char *best; /* NULL if nothing is close */
    size_t distance;
};
void pk_suggestion_offer(struct pk_suggestion *suggestion, const char *candidate);

#endif
