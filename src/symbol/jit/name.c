#include "symbol/jit/name.h"

struct parts {
    struct pk_text file;
    uint64_t line;
    struct pk_out function;
};

static bool take_any(struct pk_text *name, const char *const *prefixes, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (pk_text_take(name, prefixes[i]))
            return true;
    return false;
}

static bool take_last_number(struct pk_text *text, uint64_t *number) {
    const char *colon = memrchr(text->at, ':', text->length);
    struct pk_text digits = colon ? pk_text_between(colon + 1, text->at + text->length) : *text;
    if (!colon || !pk_text_take_decimal(&digits, number) || digits.length)
        return false;
    *text = pk_text_between(text->at, colon);
    return true;
}

/* Both the function and the file may hold spaces, so the usual starts of a file decide. */
static const char *find_space_before_file(struct pk_text text) {
    static const char *const starts[] = {" file://", " node:", " /"};
    for (size_t i = 0; i < PK_COUNT(starts); i++)
        if (pk_text_find(text, starts[i]))
            return pk_text_find(text, starts[i]);
    return memrchr(text.at, ' ', text.length);
}

/* "JS:*get size /app/main.js:12:7" */
static bool read_v8(struct pk_text name, struct parts *parts) {
    static const char *const tags[] = {"JS:", "LazyCompile:", "Function:", "InterpretedFunction:", "Script:", "Eval:"};
    if (!take_any(&name, tags, PK_COUNT(tags)))
        return false;
    while (name.length && name.at[0] && strchr("~^+*'", name.at[0]))
        name = pk_text_after(name, 1);
    struct pk_text placed = name;
    const char *space = take_last_number(&placed, &parts->line) ? find_space_before_file(placed) : NULL;
    if (space) {
        parts->file = pk_text_between(space + 1, placed.at + placed.length);
        take_last_number(&parts->file, &parts->line); /* then that was the column */
        pk_text_take(&parts->file, "file://");
        name = pk_text_between(name.at, space);
    } else {
        parts->line = 0;
    }
    pk_out_bytes(&parts->function, name.at, name.length);
    if (name.length)
        return true;
    /* As in V8's own profiles. Under one name, all of a program's callbacks would be a single row. */
    const char *slash = space ? memrchr(parts->file.at, '/', parts->file.length) : NULL;
    struct pk_text base = slash ? pk_text_after(parts->file, (size_t)(slash + 1 - parts->file.at)) : parts->file;
    if (base.length)
        pk_out_printf(&parts->function, "(anonymous %.*s:%u)", (int)base.length, base.at, (unsigned)parts->line);
    else
        pk_out_string(&parts->function, "(anonymous)");
    return true;
}

/* "long shop.Cart.total(int)", and from an agent also "Lshop/Cart;::total". The address in the name of a hidden class,
 * as in "Cart$$Lambda$1/0x0000000800c01000.run", differs from run to run. */
static bool read_java(struct pk_text name, struct parts *parts) {
    const char *end = name.at + name.length, *separator = pk_text_find(name, ";::");
    const char *space = memchr(name.at, ' ', name.length), *bracket = memchr(name.at, '(', name.length);
    if (name.at[0] == 'L' && separator)
        name = pk_text_after(name, 1);
    else if (space && bracket > space && end[-1] == ')' && memchr(space, '.', (size_t)(bracket - space)) &&
             !memchr(space + 1, ' ', (size_t)(bracket - space - 1)))
        name = pk_text_between(space + 1, bracket);
    else
        return false;
    for (uint64_t address; name.length;) {
        struct pk_text rest = pk_text_after(name, 1);
        if ((name.at[0] == '/' || name.at[0] == '.') && pk_text_starts(rest, "0x") &&
            pk_text_take_hex(&rest, &address)) {
            name = rest;
        } else if (pk_text_starts(name, ";::")) {
            pk_out_char(&parts->function, '.');
            name = pk_text_after(name, strlen(";::"));
        } else {
            pk_out_char(&parts->function, (char)(name.at[0] == '/' ? '.' : name.at[0]));
            name = rest;
        }
    }
    return true;
}

/* "py::Cache.load:/app/cache.py" */
static bool read_python(struct pk_text name, struct parts *parts) {
    struct pk_text function;
    if (!pk_text_take(&name, "py::") || !pk_text_split(&name, ':', &function))
        return false;
    pk_out_bytes(&parts->function, function.at, function.length);
    parts->file = name;
    return true;
}

bool pk_jit_name_read(struct pk_run *run, struct pk_text name, struct pk_frame *frame, struct pk_error *err) {
    static const char *const v8_helpers[] = {"Builtin:", "BytecodeHandler:", "Handler:", "Stub:"};
    struct parts parts = {.file = {"", 0}};
    name.length = name.length < PK_MAX_NAME_BYTES / 2 ? name.length : PK_MAX_NAME_BYTES / 2;
    frame->kind = PK_FRAME_JIT;
    if (read_v8(name, &parts)) {
        frame->language = PK_LANGUAGE_JAVASCRIPT;
    } else if (read_python(name, &parts)) { /* a trampoline, which stands beside the frame that is read from Python */
        frame->language = PK_LANGUAGE_PYTHON;
        frame->kind = PK_FRAME_RUNTIME;
    } else if (name.length && !pk_text_starts(name, "RegExp") && read_java(name, &parts)) {
        frame->language = PK_LANGUAGE_JAVA;
    } else {
        pk_out_bytes(&parts.function, name.at, name.length);
        frame->kind = take_any(&name, v8_helpers, PK_COUNT(v8_helpers)) ? PK_FRAME_RUNTIME : PK_FRAME_JIT;
        if (frame->kind == PK_FRAME_RUNTIME || pk_text_starts(name, "RegExp"))
            frame->language = PK_LANGUAGE_JAVASCRIPT;
    }
    frame->line = (uint32_t)parts.line;
    bool ok = pk_out_flush(&parts.function, err) &&
              pk_run_string(run, pk_out_text(&parts.function), &frame->function, err) &&
              pk_run_string(run, parts.file, &frame->file, err);
    pk_out_fini(&parts.function);
    return ok;
}
