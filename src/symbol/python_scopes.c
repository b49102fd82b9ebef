#include "symbol/python_scopes.h"

#include "symbol/elf/image.h"

#include <stdio.h>

enum { MAX_SOURCE_BYTES = 16 << 20, MAX_NESTING = 100 /* Python's own limit */, MAX_PREFIX_BYTES = 4096 };

/* Both are ids of `names`. */
struct line {
    uint32_t prefix;  /* of what starts here, such as "Cache.load.<locals>." */
    uint32_t defines; /* the function or class that starts here, with its decorators */
};

struct pk_python_lines {
    PK_VEC(struct line) lines;
};

/* What carries a statement on to the next line. */
struct carry {
    size_t brackets, quotes; /* the latter is 1 or 3 inside a string */
    char quote;
    bool joined;
};

static size_t quotes_at(const char *at, const char *end) {
    return end - at >= 3 && at[1] == *at && at[2] == *at ? 3 : 1;
}

static void pass_line(struct carry *carry, struct pk_text line) {
    const char *end = line.at + line.length;
    carry->joined = false;
    for (const char *at = line.at; at < end && (carry->quotes || *at != '#'); at++) {
        if (*at == '\\') {
            carry->joined = ++at == end;
        } else if (carry->quotes && *at == carry->quote && quotes_at(at, end) >= carry->quotes) {
            at += carry->quotes - 1;
            carry->quotes = 0;
        } else if (!carry->quotes && (*at == '"' || *at == '\'')) {
            carry->quote = *at;
            carry->quotes = quotes_at(at, end);
            at += carry->quotes - 1;
        } else if (!carry->quotes) {
            carry->brackets += *at == '(' || *at == '[' || *at == '{';
            carry->brackets -= carry->brackets && (*at == ')' || *at == ']' || *at == '}');
        }
        if (at == end)
            break;
    }
}

/* The name that a statement defines, or an empty text. */
static struct pk_text defined_name(struct pk_text statement, bool *is_class) {
    struct pk_text word, name = {"", 0};
    if (!pk_text_take_word(&statement, &word) || (pk_text_is(word, "async") && !pk_text_take_word(&statement, &word)))
        return name;
    *is_class = pk_text_is(word, "class");
    if ((*is_class || pk_text_is(word, "def")) && pk_text_take_word(&statement, &word))
        for (name.at = word.at; name.length < word.length && !strchr("(:[", word.at[name.length]);)
            name.length++;
    return name;
}

static bool extend_prefix(struct pk_strtab *names, uint32_t prefix, struct pk_text name, bool is_class, uint32_t *id,
                          struct pk_error *err) {
    char text[MAX_PREFIX_BYTES];
    snprintf(text, sizeof text, "%s%.*s.%s", pk_strtab_get(names, prefix), (int)name.length, name.at,
             is_class ? "" : "<locals>.");
    return pk_strtab_intern(names, pk_text_of(text), id, err);
}

static bool read_lines(struct pk_strtab *names, struct pk_text source, struct pk_python_lines *file,
                       struct pk_error *err) {
    struct {
        size_t indent;
        uint32_t prefix;
    } blocks[MAX_NESTING + 1] = {{0}};
    struct carry carry = {0};
    size_t depth = 0, decorated = 0; /* the number of the first decorator's line */
    uint32_t prefix = 0;
    pk_text_take(&source, "\xef\xbb\xbf");
    for (struct pk_text text; pk_text_split(&source, '\n', &text); pass_line(&carry, text)) {
        text.length -= pk_text_ends(text, "\r");
        struct pk_text statement = pk_text_trim(text);
        bool starts = !carry.brackets && !carry.quotes && !carry.joined && statement.length && *statement.at != '#';
        size_t indent = (size_t)(statement.at - text.at);
        while (starts && depth && indent <= blocks[depth].indent)
            depth--;
        prefix = starts ? blocks[depth].prefix : prefix;
        if (!pk_vec_push(&file->lines, ((struct line){.prefix = prefix}), err))
            return false;
        if (!starts || (decorated && *statement.at == '@'))
            continue;
        bool is_class = false;
        struct pk_text name = defined_name(statement, &is_class);
        if (name.length && depth < MAX_NESTING) {
            struct line *first = &file->lines.items[(decorated ? decorated : file->lines.count) - 1];
            blocks[++depth].indent = indent;
            if (!pk_strtab_intern(names, name, &first->defines, err) ||
                !extend_prefix(names, prefix, name, is_class, &blocks[depth].prefix, err))
                return false;
        }
        decorated = *statement.at == '@' ? file->lines.count : 0;
    }
    return true;
}

static bool find_file(struct pk_python_scopes *scopes, const char *path, const struct pk_python_lines **file,
                      struct pk_error *err) {
    uint32_t id;
    if (!pk_strtab_intern(&scopes->paths, pk_text_of(path), &id, err))
        return false;
    struct pk_elf_image image = {0};
    bool ok =
        id <= scopes->files.count || (pk_vec_extend(&scopes->files, id, err) &&
                                      (!pk_elf_image_map(&image, path) || image.bytes.length > MAX_SOURCE_BYTES ||
                                       read_lines(&scopes->names, image.bytes, &scopes->files.items[id - 1], err)));
    pk_elf_image_close(&image);
    *file = ok ? &scopes->files.items[id - 1] : NULL;
    return ok;
}

bool pk_python_qualify(struct pk_python_scopes *scopes, struct pk_run *run, struct pk_frame *frame, uint64_t first_line,
                       struct pk_error *err) {
    const struct pk_python_lines *file;
    const char *name = pk_run_text(run, frame->function);
    if (!frame->file || !first_line || strcmp(name, "<module>") == 0)
        return true;
    if (!find_file(scopes, pk_run_text(run, frame->file), &file, err))
        return false;
    const struct line *line = first_line <= file->lines.count ? &file->lines.items[first_line - 1] : NULL;
    if (!line || (*name != '<' && strcmp(name, pk_strtab_get(&scopes->names, line->defines)) != 0))
        return true;
    char qualified[2 * MAX_PREFIX_BYTES];
    snprintf(qualified, sizeof qualified, "%s%s", pk_strtab_get(&scopes->names, line->prefix), name);
    return pk_run_string(run, pk_text_of(qualified), &frame->function, err);
}

void pk_python_scopes_fini(struct pk_python_scopes *scopes) {
    for (size_t i = 0; i < scopes->files.count; i++)
        pk_vec_free(&scopes->files.items[i].lines);
    pk_vec_free(&scopes->files);
    pk_strtab_fini(&scopes->paths);
    pk_strtab_fini(&scopes->names);
}
