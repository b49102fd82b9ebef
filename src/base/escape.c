#include "base/escape.h"

#include "base/utf8.h"

struct dialect {
    const char *special; /* printable ASCII that needs `write_special` */
    void (*write_special)(struct pk_out *out, uint32_t character);
    void (*write_unprintable)(struct pk_out *out, uint32_t character);
};

static void escape(struct pk_out *out, const char *text, const struct dialect *dialect) {
    uint64_t special[2] = {0};
    for (const char *c = dialect->special; *c; c++)
        special[*c >> 6] |= (uint64_t)1 << (*c & 63);
    struct pk_text rest = pk_text_of(text);
    while (rest.length) {
        const char *start = rest.at;
        uint32_t character = (unsigned char)*start;
        bool printable = character >= ' ' && character <= '~';
        if (printable) {
            rest = pk_text_after(rest, 1);
        } else {
            character = pk_utf8_take(&rest);
            printable = pk_utf8_is_printable(character);
        }
        if (printable && (character >= 0x80 || !(special[character >> 6] >> (character & 63) & 1)))
            continue;
        pk_out_bytes(out, text, (size_t)(start - text));
        (printable ? dialect->write_special : dialect->write_unprintable)(out, character);
        text = rest.at;
    }
    pk_out_bytes(out, text, (size_t)(rest.at - text));
}

static void write_visible(struct pk_out *out, uint32_t character) {
    char escaped[8];
    pk_out_bytes(out, escaped, pk_utf8_escape(character, escaped));
}

void pk_escape_plain(struct pk_out *out, const char *text) {
    escape(out, text, &(struct dialect){"", write_visible, write_visible});
}

static void write_entity(struct pk_out *out, uint32_t character) {
    const char *name = character == '<' ? "lt" : character == '>' ? "gt" : character == '&' ? "amp" : NULL;
    if (name)
        pk_out_printf(out, "&%s;", name);
    else
        pk_out_printf(out, "&#%u;", character);
}

void pk_escape_xml(struct pk_out *out, const char *text) {
    escape(out, text, &(struct dialect){"<>&\"'", write_entity, write_visible});
}

static void write_markdown(struct pk_out *out, uint32_t character) {
    /* Not every dialect honours a backslash before these. */
    if (character == '<' || character == '>' || character == '&')
        write_entity(out, character);
    else
        pk_out_printf(out, "\\%c", (char)character);
}

void pk_escape_markdown(struct pk_out *out, const char *text) {
    escape(out, text, &(struct dialect){"\\`*_[]<>&|~$", write_markdown, write_visible});
}

static void write_twice(struct pk_out *out, uint32_t character) {
    pk_out_repeat(out, (char)character, 2);
}

void pk_escape_csv(struct pk_out *out, const char *text) {
    bool quoted = strpbrk(text, ",;\"") != NULL;
    char first = text[strspn(text, " ")];
    pk_out_repeat(out, '"', quoted);
    pk_out_repeat(out, '\'', first && strchr("=+-@", first));
    escape(out, text, &(struct dialect){"\"", write_twice, write_visible});
    pk_out_repeat(out, '"', quoted);
}

static void write_json(struct pk_out *out, uint32_t character) {
    if (character == '"' || character == '\\')
        pk_out_printf(out, "\\%c", (char)character);
    else if (character >= PK_UTF8_BAD)
        pk_out_printf(out, "\\\\x%02x", character & 0xff);
    else
        pk_out_printf(out, "\\u%04x", character);
}

static void escape_json(struct pk_out *out, const char *text, const char *special) {
    pk_out_char(out, '"');
    escape(out, text, &(struct dialect){special, write_json, write_json});
    pk_out_char(out, '"');
}

void pk_escape_json(struct pk_out *out, const char *text) {
    escape_json(out, text, "\"\\");
}

void pk_escape_script_json(struct pk_out *out, const char *text) {
    escape_json(out, text, "\"\\<>&");
}
