/* Folded stacks: "root;caller;leaf WEIGHT". The format has no escapes, so a few names have to change. */
#include "base/escape.h"
#include "render/export/export.h"
#include "report/query/exact_calls.h"

/* Every name as it is written, one after the other, each with a semicolon behind it. */
struct spellings {
    struct pk_out text;
    size_t *ends; /* by name */
};

static bool spell_names(const struct pk_strtab *names, struct spellings *out, struct pk_error *err) {
    if (!pk_array_new(out->ends, pk_strtab_size(names), err))
        return false;
    for (uint32_t id = 1; id < pk_strtab_size(names); id++) {
        pk_escape_plain(&out->text, pk_strtab_get(names, id));
        for (size_t i = out->ends[id - 1]; i < out->text.bytes.count; i++)
            if (out->text.bytes.items[i] == ';')
                out->text.bytes.items[i] = ':';
        pk_out_char(&out->text, ';');
        out->ends[id] = out->text.bytes.count;
    }
    return pk_out_flush(&out->text, err);
}

static struct pk_text spelling_of(const struct spellings *spellings, uint32_t id) {
    const char *text = spellings->text.bytes.items;
    return pk_text_between(text + spellings->ends[id - 1], text + spellings->ends[id]);
}

/* flamegraph.pl would take the number for the first weight of a differential profile. */
static bool ends_in_number(struct pk_text name) {
    size_t length = name.length;
    while (length && (pk_is_digit(name.at[length - 1]) || name.at[length - 1] == '.'))
        length--;
    return length && length < name.length && name.at[length - 1] == ' ';
}

static void write_stack(struct pk_out *out, const struct spellings *spellings, const uint32_t *path, size_t depth) {
    for (size_t i = depth; i--;) {
        struct pk_text name = spelling_of(spellings, path[i]);
        /* Readers skip a line that starts with '#'. */
        if (i + 1 == depth && *pk_text_trim(name).at == '#') {
            pk_out_string(out, "\\x23");
            name = pk_text_after(pk_text_trim(name), 1);
        }
        /* They also ignore a semicolon at the end of a stack. */
        if (!i && !ends_in_number((struct pk_text){name.at, name.length - 1}))
            name.length--;
        pk_out_bytes(out, name.at, name.length);
    }
}

bool pk_render_folded(struct pk_out *out, const struct pk_export *exported, struct pk_error *err) {
    struct spellings spellings = {0};
    uint32_t *path = NULL;
    const char *root = pk_notes_say_estimated(&exported->notes) ? PK_ESTIMATED_ROOT ";" : "";
    bool ok = spell_names(&exported->names, &spellings, err) && pk_array_new(path, PK_MAX_DEPTH + 1, err);
    for (size_t i = 0; ok && i < exported->rows.count && !out->failure; i++) {
        struct pk_export_row row = exported->rows.items[i];
        size_t depth = pk_export_path(exported, row.node, path);
        if (row.labels)
            path[depth++] = row.labels;
        pk_out_string(out, root);
        write_stack(out, &spellings, path, depth);
        pk_out_char(out, ' ');
        pk_weight_write(out, exported->measures.items[0].weights.items[i]);
        pk_out_char(out, '\n');
    }
    free(path);
    free(spellings.ends);
    pk_out_fini(&spellings.text);
    return ok;
}
