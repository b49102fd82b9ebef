#include "base/cursor.h"

enum { WINDOW = 64, LONGEST = 4 };

/* A bit for each byte that ends a varint. */
static uint64_t find_ends(const unsigned char window[WINDOW], size_t length) {
    uint64_t ends = 0;
    for (size_t at = 0; at < WINDOW; at += 8) {
        uint64_t word;
        memcpy(&word, window + at, sizeof word);
        ends |= ((~le64toh(word) & 0x8080808080808080) * 0x0002040810204081 >> 56) << at;
    }
    return length < WINDOW ? ends & (((uint64_t)1 << length) - 1) : ends;
}

/* Finding all the ends first lets the processor work on several numbers at once. */
size_t pk_cursor_short_varints(struct pk_cursor *cur, uint32_t *values) {
    static const uint32_t payload[LONGEST] = {0x7f, 0x7f7f, 0x7f7f7f, 0x7f7f7f7f};
    uint32_t *next = values;
    unsigned char copy[WINDOW + LONGEST] = {0};
    for (size_t start = 1; start && pk_cursor_left(cur); cur->at += start) {
        const unsigned char *window = cur->at;
        if (pk_cursor_left(cur) < sizeof copy)
            window = memcpy(copy, cur->at, pk_cursor_left(cur));
        start = 0;
        for (uint64_t ends = find_ends(window, pk_cursor_left(cur)); ends; ends &= ends - 1) {
            size_t end = (size_t)__builtin_ctzll(ends);
            if (end - start >= LONGEST)
                break;
            uint32_t word;
            memcpy(&word, window + start, sizeof word);
            word = le32toh(word) & payload[end - start];
            word -= (word & 0x7f007f00) >> 1;
            *next++ = word - 3 * ((word & 0xffff0000) >> 2);
            start = end + 1;
        }
    }
    return (size_t)(next - values);
}
