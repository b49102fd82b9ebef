#include "base/text.h"

#include <ctype.h>

const char *pk_text_find(struct pk_text text, const char *needle) {
    /* memmem fills a table of this size on each call, which for a short text is most of its work. */
    enum { SHORT_BYTES = 256 };
    size_t length = strlen(needle);
    if (!text.length || text.length < length)
        return NULL;
    if (text.length > SHORT_BYTES || length < 2)
        return memmem(text.at, text.length, needle, length);
    const char *stop = text.at + text.length - length + 1;
    for (const char *at = text.at; (at = memchr(at, needle[0], (size_t)(stop - at))); at++)
        if (at[1] == needle[1] && memcmp(at, needle, length) == 0)
            return at;
    return NULL;
}

const char *pk_base_name(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

static struct pk_text skip_blanks(struct pk_text text) {
    while (text.length && pk_is_blank(text.at[0]))
        text = pk_text_after(text, 1);
    return text;
}

bool pk_text_take(struct pk_text *rest, const char *literal) {
    struct pk_text text = skip_blanks(*rest);
    if (!pk_text_starts(text, literal))
        return false;
    *rest = pk_text_after(text, strlen(literal));
    return true;
}

bool pk_text_take_word(struct pk_text *rest, struct pk_text *word) {
    struct pk_text text = skip_blanks(*rest);
    size_t length = 0;
    while (length < text.length && !pk_is_blank(text.at[length]))
        length++;
    if (!length)
        return false;
    *word = (struct pk_text){text.at, length};
    *rest = pk_text_after(text, length);
    return true;
}

static bool take_digits(struct pk_text text, unsigned base, struct pk_text *rest, uint64_t *value) {
    uint64_t sum = 0;
    size_t length = 0;
    for (; length < text.length; length++) {
        char c = text.at[length], lower = (char)(c | 0x20);
        unsigned digit = pk_is_digit(c) ? (unsigned)(c - '0') : lower >= 'a' ? (unsigned)(lower - 'a' + 10) : base;
        if (digit >= base)
            break;
        if (__builtin_mul_overflow(sum, base, &sum) || __builtin_add_overflow(sum, digit, &sum))
            return false;
    }
    if (!length)
        return false;
    *value = sum;
    *rest = pk_text_after(text, length);
    return true;
}

bool pk_text_take_decimal(struct pk_text *rest, uint64_t *value) {
    return take_digits(skip_blanks(*rest), 10, rest, value);
}

bool pk_text_take_hex(struct pk_text *rest, uint64_t *value) {
    struct pk_text text = skip_blanks(*rest);
    return take_digits(pk_text_starts(text, "0x") ? pk_text_after(text, 2) : text, 16, rest, value);
}

bool pk_text_split(struct pk_text *rest, char separator, struct pk_text *piece) {
    if (!rest->length)
        return false;
    const char *end = memchr(rest->at, separator, rest->length);
    *piece = end ? pk_text_between(rest->at, end) : *rest;
    *rest = pk_text_after(*rest, piece->length + (end != NULL));
    return true;
}

enum { LONGEST_COMPARED = 63 };

static size_t least(size_t a, size_t b) {
    return a < b ? a : b;
}

/* Edits from one word to the other, ignoring case. Swapping two neighbours is one edit. */
static size_t edit_distance(struct pk_text a, struct pk_text b) {
    size_t table[LONGEST_COMPARED + 1][LONGEST_COMPARED + 1];
    for (size_t i = 0; i <= a.length; i++) {
        for (size_t j = 0; j <= b.length; j++) {
            size_t best = i + j;
            if (i && j) {
                bool differ = tolower((unsigned char)a.at[i - 1]) != tolower((unsigned char)b.at[j - 1]);
                best = least(table[i - 1][j - 1] + differ, least(table[i - 1][j], table[i][j - 1]) + 1);
            }
            if (i > 1 && j > 1 && a.at[i - 1] == b.at[j - 2] && a.at[i - 2] == b.at[j - 1])
                best = least(best, table[i - 2][j - 2] + 1);
            table[i][j] = best;
        }
    }
    return table[a.length][b.length];
}

void pk_suggestion_offer(struct pk_suggestion *suggestion, const char *candidate) {
    struct pk_text typed = pk_text_of(suggestion->typed), offered = pk_text_of(candidate);
    if (typed.length > LONGEST_COMPARED || offered.length > LONGEST_COMPARED)
        return;
    size_t distance = edit_distance(typed, offered);
    bool is_prefix = least(typed.length, offered.length) >= 3 &&
                     (pk_text_starts(offered, suggestion->typed) || pk_text_starts(typed, candidate));
    if ((is_prefix || distance <= (typed.length + 1) / 3) && (!suggestion->best || distance < suggestion->distance)) {
        suggestion->best = candidate;
        suggestion->distance = distance;
    }
}
