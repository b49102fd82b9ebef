#include "render/shorten.h"

#include "base/utf8.h"

#include <ctype.h>

/* The steps edit a copy in place, so none may lengthen it. This byte stands for an ellipsis until the end. */
#define GAP '\1'

enum { DEEPEST_KEPT = 3 };

struct draft {
    char *text;
    size_t length;
};

static size_t width_of(struct draft draft) {
    size_t width = 0;
    for (struct pk_text rest = {draft.text, draft.length}; rest.length;) {
        uint32_t character = pk_utf8_take(&rest);
        width += character == GAP ? 1 : pk_utf8_char_width(character);
    }
    return width;
}

static void cut(struct draft *draft, size_t from, size_t to) {
    memmove(draft->text + from, draft->text + to, draft->length - to);
    draft->length -= to - from;
}

static void drop_rust_hash(struct draft *draft) {
    enum { HASH_BYTES = 19 };
    if (draft->length <= HASH_BYTES || memcmp(draft->text + draft->length - HASH_BYTES, "::h", 3) != 0)
        return;
    for (size_t i = draft->length - HASH_BYTES + 3; i < draft->length; i++)
        if (!isxdigit((unsigned char)draft->text[i]))
            return;
    draft->length -= HASH_BYTES;
}

static bool is_path_byte(char c) {
    return isalnum((unsigned char)c) || (c && strchr("._-@~+%", c));
}

static bool follows_operator(const char *text, size_t at) {
    for (size_t left = strlen("<<="); left && at && strchr("<>=-", text[at - 1]); left--)
        at--;
    return pk_text_ends((struct pk_text){text, at}, "operator");
}

/* Go's import paths and the folders of files: "example.com/a/b.Run" becomes "b.Run". */
static void drop_folders(struct draft *draft) {
    const char *last = memrchr(draft->text, '/', draft->length);
    size_t kept = 0, end = last ? (size_t)(last - draft->text) + 1 : 0;
    for (size_t i = 0; i < end; i++) {
        bool ends_folder = draft->text[i] == '/' && i + 1 < draft->length && is_path_byte(draft->text[i + 1]) &&
                           !follows_operator(draft->text, kept);
        if (!ends_folder)
            draft->text[kept++] = draft->text[i];
        while (ends_folder && kept && is_path_byte(draft->text[kept - 1]))
            kept--;
    }
    cut(draft, kept, end);
}

/* Whether a bracket at `at` would hold arguments. Not so Go's "(*T)", Rust's "<T as Trait>" or "(anonymous namespace)".
 */
static bool opens_arguments(const char *text, size_t at, char bracket) {
    if (follows_operator(text, at))
        return bracket == '(';
    if (bracket == '<' && at > 2 && text[at - 1] == ':' && text[at - 2] == ':')
        return true;
    return at && !strchr(" .:;(<[,&", text[at - 1]);
}

/* Empties the lists of arguments in `brackets` that lie inside `depth` others. */
static void empty_lists(struct draft *draft, const char *brackets, size_t depth) {
    size_t kept = 0, level = 0, emptied_at = 0;
    for (size_t i = 0; i < draft->length; i++) {
        char c = draft->text[i];
        bool opens = c == brackets[0] && (level || opens_arguments(draft->text, kept, c));
        bool closes = c == brackets[1] && level && draft->text[i - 1] != '-';
        if (closes && --level == depth && kept > emptied_at + 1) {
            kept = emptied_at;
            draft->text[kept++] = GAP;
        }
        draft->text[kept++] = c;
        if (opens && level++ == depth)
            emptied_at = kept;
    }
    draft->length = kept;
}

/* "f<std::vector<shop::Order>>" becomes "f<vector<Order>>". */
static void drop_inner_scopes(struct draft *draft) {
    size_t kept = 0, level = 0;
    for (size_t i = 0; i < draft->length; i++) {
        char c = draft->text[i];
        level += c == '<' && !follows_operator(draft->text, kept);
        level -= c == '>' && level;
        if (level && c == ':' && i + 1 < draft->length && draft->text[i + 1] == ':' && kept &&
            pk_is_word_byte(draft->text[kept - 1])) {
            while (kept && pk_is_word_byte(draft->text[kept - 1]))
                kept--;
            i++;
        } else {
            draft->text[kept++] = c;
        }
    }
    draft->length = kept;
}

/* "a::b::T::f" becomes "…b::T::f", and then "…T::f". False when only the type and the function are left. */
static bool drop_outer_scope(struct draft *draft) {
    size_t first = 0, separators = 0, level = 0;
    for (size_t i = 0; i + 1 < draft->length; i++) {
        char c = draft->text[i];
        level += c == '<' || c == '(';
        level -= (c == '>' || c == ')') && level;
        if (!level && c == ':' && draft->text[i + 1] == ':' && !separators++)
            first = i;
    }
    if (separators < 2)
        return false;
    draft->text[0] = GAP;
    cut(draft, 1, first + 2);
    return true;
}

/* Keeps a third at the start and the rest at the end, where the function's own name is. */
static void cut_middle(struct draft *draft, size_t columns) {
    size_t left = width_of(*draft), head = 0, head_width = 0;
    struct pk_text rest = {draft->text, draft->length};
    bool in_head = true;
    while (rest.length && head_width + 1 + left > columns) {
        uint32_t character = pk_utf8_take(&rest);
        size_t width = character == GAP ? 1 : pk_utf8_char_width(character);
        left -= width;
        in_head &= head_width + width <= (columns - 1) / 3 && character != GAP;
        if (in_head) {
            head_width += width;
            head = draft->length - rest.length;
        }
    }
    draft->text[head] = GAP;
    cut(draft, head + 1, draft->length - rest.length);
}

static void shorten(struct draft *draft, size_t columns) {
    drop_rust_hash(draft);
    if (width_of(*draft) > columns)
        drop_folders(draft);
    if (width_of(*draft) > columns)
        empty_lists(draft, "()", 0);
    for (size_t depth = DEEPEST_KEPT; depth-- > 0 && width_of(*draft) > columns;) {
        empty_lists(draft, "<>", depth);
        empty_lists(draft, "[]", depth);
    }
    bool is_stack = memchr(draft->text, ';', draft->length) != NULL;
    for (int i = 0; i < 16 && !is_stack && width_of(*draft) > columns && drop_outer_scope(draft); i++) {
    }
    if (width_of(*draft) > columns)
        cut_middle(draft, columns);
}

/* The draft lies behind the room for the result, in which each gap takes three bytes. Its text is NULL on failure. */
static struct draft begin_draft(struct pk_out *scratch, struct pk_text text) {
    pk_out_clear(scratch);
    char *result = pk_out_room(scratch, 4 * text.length + 1);
    return (struct draft){result ? memcpy(result + 3 * text.length + 1, text.at, text.length) : NULL, text.length};
}

static const char *spell_draft(struct pk_out *scratch, struct draft draft) {
    char *end = scratch->bytes.items;
    for (size_t i = 0; i < draft.length; i++) {
        if (draft.text[i] == GAP)
            end = stpcpy(end, "…");
        else
            *end++ = draft.text[i];
    }
    *end = '\0';
    scratch->bytes.count = (size_t)(end - scratch->bytes.items);
    return scratch->bytes.items;
}

const char *pk_shorten(struct pk_out *scratch, const char *name, size_t columns) {
    struct pk_text text = pk_text_of(name);
    if (pk_utf8_width(text) <= columns)
        return name;
    struct draft draft = begin_draft(scratch, text);
    if (!draft.text || !columns)
        return "";
    shorten(&draft, columns);
    return spell_draft(scratch, draft);
}

const char *pk_abridge(struct pk_out *scratch, const char *name, enum pk_abridgement level) {
    struct draft draft = begin_draft(scratch, pk_text_of(name));
    if (!draft.text)
        return "";
    drop_rust_hash(&draft);
    drop_folders(&draft);
    if (level >= PK_WITHOUT_PARAMETERS)
        empty_lists(&draft, "()", 0);
    if (level >= PK_WITHOUT_INNER_SCOPES)
        drop_inner_scopes(&draft);
    if (level >= PK_WITHOUT_INNER_ARGUMENTS) {
        empty_lists(&draft, "<>", level == PK_WITHOUT_INNER_ARGUMENTS);
        empty_lists(&draft, "[]", level == PK_WITHOUT_INNER_ARGUMENTS);
    }
    return spell_draft(scratch, draft);
}
