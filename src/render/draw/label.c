#include "render/draw/label.h"

#include "base/utf8.h"
#include "render/draw/palette.h"
#include "render/shorten.h"

#include <ctype.h>

/* Finding a scope reads the whole name, so only this many are dropped. */
enum { MOST_SCOPES = 32 };

/* Copies the name without its lists of parameters and template arguments. Returns how many lists there were. */
static size_t copy_without_lists(struct pk_out *out, struct pk_text name) {
    size_t lists = 0, depth = 0;
    for (size_t i = 0; i < name.length; i++) {
        char c = name.at[i];
        bool opens = c == '(' || c == '<' || c == '[';
        if (depth) {
            depth += opens;
            depth -= c == ')' || c == ']' || (c == '>' && name.at[i - 1] != '-');
        } else if (opens && i && (isalnum((unsigned char)name.at[i - 1]) || strchr("_>)", name.at[i - 1])) &&
                   !pk_text_ends((struct pk_text){name.at, i}, "operator")) {
            depth = 1;
            lists++;
        } else {
            pk_out_char(out, c);
        }
    }
    return lists;
}

/* What follows the outermost package, namespace or type, or NULL. */
static const char *without_scope(const char *name) {
    const char *receiver_end = name[0] == '(' ? strstr(name, ").") : NULL;
    if (receiver_end)
        return receiver_end + 2;
    struct pk_text scope = pk_palette_package(name);
    if (!scope.length)
        return NULL;
    const char *rest = scope.at + scope.length + strspn(scope.at + scope.length, ":.");
    bool is_rust_hash = rest[0] == 'h' && strspn(rest + 1, "0123456789abcdef") == 16;
    return *rest && !is_rust_hash ? rest : NULL;
}

/* Bytes of the longest start of `text` that fits. */
static size_t fitting_bytes(struct pk_text text, size_t columns) {
    struct pk_text rest = text;
    for (size_t used = 0, bytes = 0; rest.length; bytes = text.length - rest.length) {
        used += pk_utf8_char_width(pk_utf8_take(&rest));
        if (used > columns)
            return bytes;
    }
    return text.length;
}

const char *pk_label_function(struct pk_out *scratch, const char *name, size_t columns) {
    struct pk_text text = pk_text_of(name);
    if (fitting_bytes(text, columns) == text.length)
        return name;
    pk_out_clear(scratch);
    size_t lists = copy_without_lists(scratch, text);
    struct pk_text bare = pk_out_text(scratch);
    if (pk_utf8_width(bare) + lists * strlen("<.>") <= columns)
        return pk_shorten(scratch, name, columns);
    const char *rest;
    for (int i = 0; i < MOST_SCOPES && fitting_bytes(bare, columns) < bare.length && (rest = without_scope(bare.at));
         i++)
        bare = pk_text_after(bare, (size_t)(rest - bare.at));
    if (fitting_bytes(bare, columns) == bare.length)
        return bare.at;
    size_t start = scratch->bytes.count - bare.length;
    scratch->bytes.count = start + fitting_bytes(bare, columns - 1);
    pk_out_string(scratch, "…");
    struct pk_text cut = pk_out_text(scratch);
    return cut.length ? cut.at + start : "";
}
