#include "report/query/spelling.h"

#include <ctype.h>

#define ANONYMOUS "(anonymous namespace)"

static bool is_word_byte(char c) {
    return isalnum((unsigned char)c) || c == '_' || c & 0x80;
}

static bool starts(const char *text, const char *prefix) {
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

/* The length of "operator<<", "operator()" or the like at `at`, or 0. A conversion and `new` keep their blank. */
static size_t operator_length(const char *name, const char *at) {
    static const char *const signs[] = {"<=>", "<<=", ">>=", "->*", "<<", ">>", "<=", ">=", "->", "()", "<", ">", " "};
    if (!starts(at, "operator") || (at > name && is_word_byte(at[-1])))
        return 0;
    size_t length = strlen("operator");
    for (size_t i = 0; i < PK_COUNT(signs); i++)
        if (starts(at + length, signs[i])) {
            length += strlen(signs[i]);
            return length + starts(at + length, " <");
        }
    return is_word_byte(at[length]) ? 0 : length + strspn(at + length, "+-*/%^&|~!=,[]");
}

/* What follows the bracket that closes the one at `open`, or NULL. */
static const char *skip_brackets(const char *open) {
    char closing = (char)(*open == '<' ? '>' : *open == '[' ? ']' : ')');
    size_t depth = 0;
    for (const char *at = open; *at; at++) {
        depth += *at == *open;
        if (*at == closing && !(closing == '>' && at[-1] == '-') && --depth == 0)
            return at + 1;
    }
    return NULL;
}

const char *pk_spell_past_return_type(const char *function) {
    const char *start = function;
    for (const char *at = strchr(function, '(') ? function : NULL; at && *at;) {
        size_t length = starts(at, ANONYMOUS) ? strlen(ANONYMOUS) : operator_length(function, at);
        if (length)
            at += length;
        else if (*at == '<')
            at = skip_brackets(at);
        else if (*at == '(')
            return at > function && at[-1] == ' ' ? function : start;
        else if (*at++ == ' ')
            start = at;
    }
    return function;
}

/* "<module>", "Cache.<init>" and Rust's "<T as Trait>" and "::<impl T>" are names, not arguments. */
static bool opens_arguments(const char *name, const char *at) {
    if (at == name || *at != '<')
        return at > name && starts(at, "[go.shape.");
    return is_word_byte(at[-1]) || at[-1] == ']' ||
           (at[-1] == ':' && at - 1 > name && at[-2] == ':' && !starts(at, "<impl ") && !starts(at, "<lambda"));
}

void pk_spell_without_templates(struct pk_out *out, const char *function) {
    const char *name = pk_spell_past_return_type(function), *operator_end = NULL;
    size_t before = out->bytes.count;
    bool is_template = false, is_balanced = true;
    for (const char *at = name, *end; *at; at = end) {
        size_t length = starts(at, ANONYMOUS) ? strlen(ANONYMOUS) : operator_length(name, at);
        bool has_arguments = opens_arguments(name, at) || (at == operator_end && *at == '<');
        bool has_parameters = is_template && *at == '(' && at[1] != ')' && at[-1] != ' ' && !length;
        if (is_balanced && (has_arguments || has_parameters) && (is_balanced = (end = skip_brackets(at)) != NULL)) {
            pk_out_printf(out, "%c…%c", *at, end[-1]);
            is_template = true;
            continue;
        }
        end = at + (length ? length : 1);
        operator_end = length ? end : NULL;
        pk_out_bytes(out, at, (size_t)(end - at));
    }
    if (!is_template) {
        out->bytes.count = before;
        pk_out_string(out, function);
    }
}

/* What follows the last `marker` in the path, or NULL. */
static const char *after_last(const char *path, const char *marker) {
    const char *found = NULL;
    for (const char *at = path; (at = strstr(at, marker)); at++)
        found = at + strlen(marker);
    return found;
}

/* Nothing says where a program's own tree of modules begins, so those go by their file's name. */
static void write_python_module(struct pk_out *out, const char *file) {
    if (starts(file, "<frozen ")) {
        pk_out_bytes(out, file + strlen("<frozen "), strcspn(file + strlen("<frozen "), ">"));
        return;
    }
    const char *start = after_last(file, "-packages/"), *library = after_last(file, "/lib/python");
    if (!start && library && strchr(library, '/'))
        start = strchr(library, '/') + 1;
    struct pk_text path = pk_text_of(file);
    if (pk_text_ends(path, "/__init__.py"))
        path.length -= strlen("/__init__.py");
    else if (pk_text_ends(path, ".py"))
        path.length -= strlen(".py");
    const char *end = path.at + path.length, *slash = memrchr(path.at, '/', path.length);
    if (!start || start >= end)
        start = slash && (*file == '/' || *file == '.') ? slash + 1 : file;
    for (const char *at = start; at < end; at++)
        pk_out_char(out, (char)(*at == '/' ? '.' : *at));
}

static void write_node_module(struct pk_out *out, const char *file) {
    const char *name = after_last(file, "node_modules/");
    if (!name && !starts(file, "node:"))
        name = pk_base_name(file);
    name = name ? name : file;
    size_t length = strcspn(name, "/");
    if (*name == '@' && name[length])
        length += 1 + strcspn(name + length + 1, "/");
    pk_out_bytes(out, name, length);
}

/* Rust's "<a::T as b::Trait>::f" belongs with its type, unless that is a mere parameter. */
static struct pk_text outermost_namespace(const char *name) {
    for (const char *at = name; at; at = *name == '<' && (at = strstr(at, " as ")) ? at + strlen(" as ") : NULL) {
        at += strspn(at, "<&*[");
        at += starts(at, "mut ") || starts(at, "dyn ") ? strlen("mut ") : 0;
        const char *end = at + (starts(at, ANONYMOUS) ? strlen(ANONYMOUS) : 0);
        while (is_word_byte(*end))
            end++;
        const char *after = *end == '<' || *end == '[' ? skip_brackets(end) : end;
        if (end > at && after && starts(after, "::"))
            return pk_text_between(at, end);
    }
    return pk_text_of("");
}

/* "java.util.HashMap.get", or with slashes as the JVM has it. A package's parts do not begin with a capital. */
static void write_java_package(struct pk_out *out, struct pk_text name) {
    size_t length = 0;
    for (size_t i = 0, last = 0; i < name.length && !isupper((unsigned char)name.at[last ? last + 1 : 0]); i++)
        if (name.at[i] == '.' || name.at[i] == '/') {
            length = isupper((unsigned char)name.at[i + 1]) ? i : last;
            last = i;
        }
    for (size_t i = 0; i < length; i++)
        pk_out_char(out, (char)(name.at[i] == '/' ? '.' : name.at[i]));
}

/* Go's "net/http.(*conn).serve" has its package before the first dot of the last part. */
static void write_go_package(struct pk_out *out, struct pk_text name) {
    static const char *const suffixes[] = {".so", ".cold", ".part.", ".isra.", ".constprop.", ".lto_priv.", ".llvm."};
    const char *slash = memrchr(name.at, '/', name.length), *last = slash ? slash : name.at;
    const char *dot = memchr(last, '.', (size_t)(name.at + name.length - last));
    for (size_t i = 0; dot && i < PK_COUNT(suffixes); i++)
        if (starts(dot, suffixes[i]) &&
            (pk_text_ends(pk_text_of(suffixes[i]), ".") || !is_word_byte(dot[strlen(suffixes[i])])))
            return;
    if (dot && !strstr(dot, "+0x"))
        pk_out_bytes(out, name.at, (size_t)(dot - name.at));
}

void pk_spell_package(struct pk_out *out, const struct pk_run *run, const struct pk_frame *frame) {
    const char *function = pk_run_text(run, frame->function), *path = pk_run_text(run, frame->file);
    struct pk_text file = pk_text_of(path), name = {function, strcspn(function, "([ ")};
    struct pk_text namespace = outermost_namespace(pk_spell_past_return_type(function));
    enum pk_language language = pk_frame_language(frame);
    const char *slash = memrchr(name.at, '/', name.length);
    if (language == PK_LANGUAGE_PYTHON || pk_text_ends(file, ".py"))
        write_python_module(out, path);
    else if (language == PK_LANGUAGE_JAVASCRIPT || starts(path, "node:") || pk_text_ends(file, ".js") ||
             pk_text_ends(file, ".mjs"))
        write_node_module(out, path);
    else if (namespace.length)
        pk_out_bytes(out, namespace.at, namespace.length);
    else if (language == PK_LANGUAGE_JAVA || language == PK_LANGUAGE_DOTNET || pk_text_ends(file, ".java") ||
             (!file.length && ((slash && isupper((unsigned char)slash[1])) || starts(function, "java.") ||
                               starts(function, "jdk.") || starts(function, "org.") || starts(function, "com."))))
        write_java_package(out, name);
    else if (!file.length || pk_text_ends(file, ".go") || pk_text_ends(file, ".s") ||
             pk_text_is(file, "<autogenerated>"))
        write_go_package(out, name);
}
