#include "base/utf8.h"

#include <stdio.h>

uint32_t pk_utf8_take(struct pk_text *rest) {
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    const unsigned char *bytes = (const unsigned char *)rest->at;
    size_t length = bytes[0] < 0x80 ? 1 : bytes[0] < 0xe0 ? 2 : bytes[0] < 0xf0 ? 3 : 4;
    uint32_t character = bytes[0];
    if (length > 1) {
        bool valid = bytes[0] >= 0xc0 && bytes[0] < 0xf8 && length <= rest->length;
        character &= 0xffu >> (length + 1);
        for (size_t i = 1; valid && i < length; i++) {
            valid = (bytes[i] & 0xc0) == 0x80;
            character = character << 6 | (bytes[i] & 0x3f);
        }
        if (!valid || character < smallest[length] || character > 0x10ffff || (character & ~0x7ffu) == 0xd800) {
            character = PK_UTF8_BAD | bytes[0];
            length = 1;
        }
    }
    *rest = pk_text_after(*rest, length);
    return character;
}

size_t pk_utf8_encode(uint32_t character, char out[4]) {
    size_t length = character < 0x80 ? 1 : character < 0x800 ? 2 : character < 0x10000 ? 3 : 4;
    for (size_t i = length - 1; i > 0; i--, character >>= 6)
        out[i] = (char)(0x80 | (character & 0x3f));
    out[0] = (char)(length == 1 ? character : character | (0xff00u >> length & 0xff));
    return length;
}

static bool within(uint32_t character, uint32_t first, uint32_t last) {
    return character >= first && character <= last;
}

bool pk_utf8_is_printable(uint32_t character) {
    if (character < 0xa0)
        return within(character, 0x20, 0x7e);
    return character < PK_UTF8_BAD && !within(character, 0x2028, 0x202e) && !within(character, 0x2066, 0x2069) &&
           !within(character, 0xfffe, 0xffff);
}

size_t pk_utf8_escape(uint32_t character, char out[8]) {
    if (character < 0x80 || character >= PK_UTF8_BAD)
        return (size_t)snprintf(out, 8, "\\x%02x", character & 0xff);
    return (size_t)snprintf(out, 8, "\\u%04x", character & 0xffff);
}

/* wcwidth() would make the output depend on the locale. These are the large blocks of wide and combining forms. */
size_t pk_utf8_char_width(uint32_t character) {
    char escaped[8];
    if (!pk_utf8_is_printable(character))
        return pk_utf8_escape(character, escaped);
    if (character < 0x300)
        return 1;
    if (character <= 0x36f || within(character, 0x200b, 0x200f) || within(character, 0xfe00, 0xfe0f))
        return 0;
    bool wide = within(character, 0x1100, 0x115f) || within(character, 0x2e80, 0xa4cf) ||
                within(character, 0xac00, 0xd7a3) || within(character, 0xf900, 0xfaff) ||
                within(character, 0xff00, 0xff60) || within(character, 0x1f300, 0x1faff) || character >= 0x20000;
    return wide ? 2 : 1;
}

size_t pk_utf8_width(struct pk_text text) {
    size_t width = 0;
    while (width < text.length && within((unsigned char)text.at[width], ' ', '~'))
        width++;
    for (text = pk_text_after(text, width); text.length;)
        width += pk_utf8_char_width(pk_utf8_take(&text));
    return width;
}
