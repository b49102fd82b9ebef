#include "render/draw/bare.h"

#include "render/shorten.h"

struct reader {
    struct pk_text rest;
    struct pk_out *out;
    struct pk_bare_name bare;
    size_t part;     /* where the part being read starts in `out` */
    bool has_colons; /* its scopes end in "::", and not in a dot */
    bool has_types;  /* it is spelled as in C++ or Rust, where what comes before a space is no part of the name */
};

static inline bool take(struct reader *r, const char *literal) {
    bool found = pk_text_starts(r->rest, literal);
    if (found)
        r->rest = pk_text_after(r->rest, strlen(literal));
    return found;
}

static void copy(struct reader *r, size_t length) {
    pk_out_bytes(r->out, r->rest.at, length);
    r->rest = pk_text_after(r->rest, length);
}

/* The length of `text` up to and with the bracket that closes `depth` open ones, or the first that it opens. */
static size_t list_length(struct pk_text text, size_t depth) {
    for (size_t i = 0; i < text.length; i++) {
        char c = text.at[i];
        depth += c == '(' || c == '<' || c == '[';
        if ((c == ')' || c == ']' || (c == '>' && (!i || text.at[i - 1] != '-'))) && !--depth)
            return i + 1;
    }
    return text.length;
}

static void skip_list(struct reader *r, size_t depth) {
    r->rest = pk_text_after(r->rest, list_length(r->rest, depth));
}

/* What a compiler adds to the name of a function's clone. */
static bool is_suffix(struct pk_text rest) {
    static const char *const suffixes[] = {".isra.", ".part.", ".constprop.", ".llvm.", ".lto_priv.", ".cold.", ".so."};
    for (size_t i = 0; i < PK_COUNT(suffixes); i++)
        if (pk_text_starts(rest, suffixes[i]))
            return true;
    return rest.length < 2 || pk_is_digit(rest.at[1]) || pk_text_is(rest, ".cold") || pk_text_is(rest, ".so");
}

static bool is_anonymous(struct pk_text part) {
    return !part.length || part.at[0] == '{' || (part.at[0] == '<' && !pk_text_starts(part, "<impl ")) ||
           pk_text_starts(part, "operator") || pk_text_is(part, "_FUN") ||
           (pk_text_starts(part, "func") && part.length > 4 && pk_is_digit(part.at[4]));
}

static void begin_part(struct reader *r, const char *separator) {
    pk_out_string(r->out, separator);
    r->part = r->out->bytes.count;
    take(r, "<locals>."); /* Python's, which says less than any scope around it */
    if (is_anonymous(r->rest))
        return;
    memmove(r->bare.starts, r->bare.starts + 1, sizeof r->bare.starts - sizeof r->bare.starts[0]);
    r->bare.starts[PK_BARE_STARTS - 1] = r->part;
}

static void read_operator(struct reader *r) {
    copy(r, strlen("operator"));
    if (pk_text_starts(r->rest, "()"))
        copy(r, 2);
    else if (pk_text_starts(r->rest, " "))
        copy(r, strcspn(r->rest.at, "(<"));
    else
        copy(r, strspn(r->rest.at, "+-*/%^&|~!=<>,[]"));
}

/* The start of a part: Rust's "<T as Trait>" is read as T and its "<impl T>" is left out. Python's "<module>" and Go's
 * "(*T)" stay. */
static bool read_opening(struct reader *r) {
    if (pk_text_starts(r->rest, "<impl ")) {
        skip_list(r, 0);
        take(r, "::");
        return true;
    }
    if (take(r, "(anonymous namespace)::") || (r->has_colons && take(r, "<")))
        return true;
    if (pk_text_starts(r->rest, "operator") && !pk_is_word_byte(r->rest.at[strlen("operator")]))
        read_operator(r);
    else if (r->rest.at[0] == '(')
        copy(r, 1);
    else if (r->rest.at[0] == '<' || r->rest.at[0] == '[')
        copy(r, list_length(r->rest, 0));
    else
        return false;
    return true;
}

static void read_space(struct reader *r) {
    if (take(r, " as ")) {
        skip_list(r, 1);
    } else if (!r->has_types) {
        /* A place, as in "load (cache.py:12)" or "load cache.js:12", is left out. Other words stay. */
        if (r->rest.at[1] == '(' || pk_is_digit(r->rest.at[r->rest.length - 1]))
            r->rest.length = 0;
        copy(r, r->rest.length);
    } else if (!take(r, " const") && !take(r, " &&") && !take(r, " &") && take(r, " ") && r->rest.length) {
        if (r->rest.at[0] == '<' || r->rest.at[0] == '[' ||
            (r->rest.at[0] == '(' && !pk_text_starts(r->rest, "(anonymous"))) {
            skip_list(r, 0);
            return;
        }
        pk_out_clear(r->out);
        r->bare = (struct pk_bare_name){0};
        r->part = 0;
    }
}

static void read_next(struct reader *r) {
    char c = r->rest.at[0];
    if (r->part == r->out->bytes.count && read_opening(r))
        return;
    size_t ordinary = strcspn(r->rest.at, "(<[ :.>");
    if (ordinary)
        copy(r, ordinary);
    else if (c == '(' || c == '<' || c == '[')
        skip_list(r, 0);
    else if (c == ' ')
        read_space(r);
    else if (pk_text_starts(r->rest, "::<") && !pk_text_starts(r->rest, "::<impl "))
        r->rest = pk_text_after(r->rest, strlen("::"));
    else if (take(r, "::"))
        begin_part(r, "::");
    else if (c == '.' && !r->has_colons && !is_suffix(r->rest) && take(r, "."))
        begin_part(r, ".");
    else if (!r->has_colons || !take(r, ">"))
        copy(r, 1);
}

struct pk_bare_name pk_bare_name_of(struct pk_out *scratch, const char *name) {
    pk_out_clear(scratch);
    const char *offset = strstr(name, "+0x"), *parameters = strchr(name, '(');
    struct reader r = {.rest = pk_text_of(name), .out = scratch, .has_colons = strstr(name, "::") != NULL};
    r.has_types = r.has_colons || (parameters && parameters > name && !strchr(" .", parameters[-1]));
    if (offset && !r.has_types) {
        /* "_json.cpython-311-x86_64-linux-gnu.so+0x1f0" is "_json+0x1f0". */
        struct pk_text module = pk_text_between(name, offset);
        pk_out_bytes(scratch, name, pk_text_find(module, ".so") ? strcspn(name, ".") : module.length);
        pk_out_string(scratch, offset);
    } else {
        while (r.rest.length && !scratch->failure)
            read_next(&r);
    }
    r.bare.text = pk_out_text(scratch).at;
    return scratch->failure ? (struct pk_bare_name){.text = ""} : r.bare;
}
