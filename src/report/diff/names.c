/* Each trim_* shortens the name, or leaves it as it is. */
#include "report/diff/names.h"

#include <ctype.h>

/* How many characters at the end of `name` pass the test. */
static size_t trailing(struct pk_text name, int (*test)(int)) {
    size_t count = 0;
    while (count < name.length && test((unsigned char)name.at[name.length - 1 - count]))
        count++;
    return count;
}

/* Removes `marker` and the `skipped` characters that end the name after it, unless nothing would be left. */
static bool cut(struct pk_text *name, const char *marker, size_t skipped) {
    struct pk_text head = {name->at, name->length - skipped};
    if (head.length <= strlen(marker) || !pk_text_ends(head, marker))
        return false;
    name->length = head.length - strlen(marker);
    return true;
}

/* What GCC and LLVM append to the copies and the pieces of a function. */
static void trim_clone(struct pk_text *name) {
    static const char *const numbered[] = {".constprop.", ".isra.", ".part.",   ".cold.",        ".lto_priv.",
                                           ".clone.",     ".llvm.", ".__uniq.", ".specialized.", ".localalias."};
    size_t digits = trailing(*name, isxdigit);
    for (size_t i = 0; digits && i < PK_COUNT(numbered); i++)
        if (cut(name, numbered[i], digits))
            return;
    /* In a Go import path, ".cold" is the function itself. */
    if (cut(name, ".localalias", 0) || (!memchr(name->at, '/', name->length) && cut(name, ".cold", 0)))
        return;
    const char *bracket = pk_text_ends(*name, "]") ? pk_text_find(*name, " [clone .") : NULL;
    if (bracket && bracket > name->at)
        name->length = (size_t)(bracket - name->at);
}

/* "+0x1f0" after a function or a module, Rust's "::h" and 16 digits, or a bare address. */
static void trim_address(struct pk_text *name) {
    size_t digits = trailing(*name, isxdigit);
    if (!digits || cut(name, "+0x", digits) || (digits == 16 && cut(name, "::h", digits)))
        return;
    if (digits + 2 == name->length && pk_text_starts(*name, "0x"))
        *name = pk_text_of("[unknown]");
}

static void trim_inline_mark(struct pk_text *name) {
    (void)(cut(name, " (inlined)", 0) || cut(name, " (inline)", 0) || cut(name, "_[i]", 0));
}

/* The ":12" or ":12:5" of "f (app.py:12)" or "f app.js:12:5". The file must have an extension, so "worker:1" stays. */
static struct pk_text trim_line(struct pk_text name) {
    struct pk_text rest = name;
    for (int i = 0; i < 2; i++) {
        size_t digits = trailing(rest, isdigit);
        if (digits)
            cut(&rest, ":", digits);
    }
    struct pk_text stem = rest;
    size_t letters = trailing(rest, isalpha);
    bool is_file = (letters && cut(&stem, ".", letters)) || pk_text_ends(rest, ">");
    return is_file ? rest : name;
}

/* The length of a part at the front of `rest` that differs between builds, or 0. `before` precedes it. */
static size_t inner_noise(struct pk_text rest, char before) {
    size_t length = 1;
    if (rest.at[0] == '[' && (isalnum((unsigned char)before) || before == '_')) {
        /* A crate's hash in Rust's v0 names: "core[a3f1c07e5b2d4968]::fmt". Leading zeros are left out. */
        while (length < rest.length && isxdigit((unsigned char)rest.at[length]))
            length++;
        return length > 12 && length <= 17 && pk_text_starts(pk_text_after(rest, length), "]::") ? length + 1 : 0;
    }
    if (!pk_text_starts(rest, "/0x"))
        return 0;
    /* The address of one of Java's hidden classes: "Main$$Lambda/0x00007f2c1c000a00.run". */
    for (length = 3; length < rest.length && isxdigit((unsigned char)rest.at[length]);)
        length++;
    return length == 3 + 16 ? length : 0;
}

static void write_without_hashes(struct pk_out *out, struct pk_text name) {
    size_t written = 0;
    for (size_t i = 1; i < name.length; i++) {
        size_t skipped =
            name.at[i] == '[' || name.at[i] == '/' ? inner_noise(pk_text_after(name, i), name.at[i - 1]) : 0;
        if (skipped) {
            pk_out_bytes(out, name.at + written, i - written);
            written = i + skipped;
            i = written - 1;
        }
    }
    pk_out_bytes(out, name.at + written, name.length - written);
}

void pk_diff_rename(enum pk_frame_group what, const char *name, struct pk_out *out) {
    enum { MOST_SUFFIXES = 16 };
    struct pk_text text = pk_text_of(name);
    if (what == PK_BY_FILE || what == PK_BY_MODULE) {
        pk_out_bytes(out, text.at, text.length);
        return;
    }
    for (size_t round = 0, length = 0; round < MOST_SUFFIXES && length != text.length; round++) {
        length = text.length;
        trim_inline_mark(&text);
        trim_address(&text);
        trim_clone(&text);
    }
    /* Python's "<built-in method __new__ of type object at 0x7f2c1c000a00>". */
    struct pk_text object = {text.at, text.length - pk_text_ends(text, ">")};
    if (object.length < text.length && cut(&object, " at 0x", trailing(object, isxdigit))) {
        pk_out_bytes(out, object.at, object.length);
        pk_out_char(out, '>');
        return;
    }
    bool closed = pk_text_ends(text, ")");
    text.length -= closed;
    write_without_hashes(out, trim_line(text));
    if (closed)
        pk_out_char(out, ')');
}
