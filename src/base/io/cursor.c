#include "base/io/cursor.h"

enum { WINDOW = 64, LONGEST = 4 };

/* A bit for each byte that ends a varint. The product gathers the top bits of a word's bytes in its last byte. */
static uint64_t find_ends(const unsigned char window[WINDOW], size_t length) {
    uint64_t ends = 0;
    for (size_t at = 0; at < WINDOW; at += 8) {
        uint64_t word;
        memcpy(&word, window + at, sizeof word);
        ends |= ((~le64toh(word) & 0x8080808080808080) * 0x0002040810204081 >> 56) << at;
    }
    return length < WINDOW ? ends & (((uint64_t)1 << length) - 1) : ends;
}

/* Joins the seven low bits of each byte: first those of each pair, then the two pairs. */
static uint32_t decode(const unsigned char *at, size_t length) {
    static const uint32_t payload[LONGEST + 1] = {0, 0x7f, 0x7f7f, 0x7f7f7f, 0x7f7f7f7f};
    uint32_t word;
    memcpy(&word, at, sizeof word);
    word = le32toh(word) & payload[length];
    word -= (word & 0x7f007f00) >> 1;
    return word - 3 * ((word & 0xffff0000) >> 2);
}

/* Finding all the ends first lets the processor work on several numbers at once. */
size_t pk_cursor_short_varints(struct pk_cursor *cur, uint32_t *values) {
    uint32_t *next = values;
    unsigned char copy[WINDOW + LONGEST] = {0};
    while (pk_cursor_left(cur)) {
        const unsigned char *window = cur->at;
        if (pk_cursor_left(cur) < sizeof copy)
            window = memcpy(copy, cur->at, pk_cursor_left(cur));
        size_t used = 0;
        for (uint64_t ends = find_ends(window, pk_cursor_left(cur)); ends; ends &= ends - 1) {
            size_t end = (size_t)__builtin_ctzll(ends) + 1;
            if (end - used > LONGEST)
                break;
            *next++ = decode(window + used, end - used);
            used = end;
        }
        if (!used)
            break;
        cur->at += used;
    }
    return (size_t)(next - values);
}
