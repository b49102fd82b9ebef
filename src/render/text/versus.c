#include "render/text/versus.h"

#include "render/text/diff_words.h"

#include <stdio.h>

/* Of the figures as they are written, so that the three agree. */
static pk_weight whole_change(pk_weight new, pk_weight base) {
    return pk_weight_of(pk_weight_round(new)) - pk_weight_of(pk_weight_round(base));
}

void pk_json_heading_versus(struct pk_json *json, const struct pk_selection *selection, const struct pk_diff *diff) {
    struct pk_selection shown = *selection;
    if (diff)
        shown.notes = diff->notes;
    pk_json_selection(json, &shown);
    if (!diff)
        return;
    pk_json_string(json, "base_run", pk_diff_pair_name(diff->pair, PK_SIDE_BASE));
    pk_json_versus(json, diff, "total", selection->total, diff->pair->sides[PK_SIDE_BASE].total);
    pk_json_string(json, "verdict", pk_verdict_names[diff->verdict]);
}

void pk_json_versus(struct pk_json *json, const struct pk_diff *diff, const char *key, pk_weight new, pk_weight base) {
    char name[32];
    if (!diff)
        return;
    snprintf(name, sizeof name, "base_%s", key);
    pk_json_weight(json, name, base);
    snprintf(name, sizeof name, "%s_delta", key);
    pk_json_weight(json, name, whole_change(new, base));
}

void pk_json_change(struct pk_json *json, const struct pk_diff *diff, const char *key, enum pk_node_change change) {
    if (diff)
        pk_json_string(json, key, change ? pk_change_word(change) : NULL);
}

void pk_render_heading_versus(struct pk_out *out, const struct pk_style *style, const struct pk_selection *selection,
                              const struct pk_diff *diff) {
    if (!diff) {
        pk_render_heading(out, style, selection);
        return;
    }
    struct pk_strtab sentences = {0};
    struct pk_error err;
    if (!pk_describe_diff(diff, style->width / 2, &sentences, &err)) {
        pk_out_fail_memory(out);
    } else {
        pk_render_line(out, style, "%s", sentences.texts.items[0].at);
        pk_render_line(out, style, "%s", sentences.texts.items[sentences.texts.count - 1].at);
    }
    pk_strtab_fini(&sentences);
}

void pk_render_notes_versus(struct pk_out *out, const struct pk_style *style, const struct pk_selection *selection,
                            const struct pk_diff *diff) {
    pk_render_notes(out, style, diff ? &diff->notes : &selection->notes);
}

const char *pk_change_word(enum pk_node_change change) {
    static const char *const words[] = {
        [PK_NODE_NOISE] = "", [PK_NODE_MOVED] = "moved", [PK_NODE_GREW] = "grew", [PK_NODE_SHRANK] = "shrank"};
    return words[change];
}

enum pk_tint pk_change_tint(enum pk_node_change change) {
    return change == PK_NODE_GREW ? PK_TINT_WORSE : change == PK_NODE_SHRANK ? PK_TINT_BETTER : PK_TINT_NONE;
}

void pk_table_change(struct pk_table *table, pk_weight new, pk_weight base, const char *unit) {
    if (table->style->format == PK_FORMAT_CSV)
        pk_table_amount(table, whole_change(new, base), unit);
    else
        pk_table_cell(table,
                      pk_weight_abs(new - base) > PK_WEIGHT_ONE / 1000 ? pk_format_change(new - base, unit).text : "");
}
