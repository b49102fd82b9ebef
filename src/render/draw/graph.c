#include "render/draw/graph.h"

#include "base/escape.h"
#include "render/draw/label.h"
#include "render/draw/palette.h"
#include "render/format.h"

#include <math.h>

enum {
    NAME_COLUMNS = 44,
    LINE_COLUMNS = 20,
    CAPTION_COLUMNS = 110,
    SMALLEST_POINTS = 10,
    LARGEST_POINTS = 22,
    THICKEST_PEN = 7
};

#define QUIET_FONT "point-size=\"11\" color=\"#595959\""

struct writer {
    struct pk_out *out;
    const struct pk_graph_spec *spec;
    const struct pk_calltree *calltree;
    const char *unit;
    pk_weight total;              /* of the base, if there is one */
    struct pk_label_slot *labels; /* by node */
    struct pk_arena arena;
    struct pk_out line, escaped;
};

/* Inside a quoted string. Graphviz reads backslashes and HTML's entities there. */
static void put_text(struct writer *writer, const char *text) {
    pk_out_clear(&writer->escaped);
    pk_escape_plain(&writer->escaped, text);
    for (const char *at = pk_out_text(&writer->escaped).at; *at; at++) {
        if (*at == '"' || *at == '\\')
            pk_out_char(writer->out, '\\');
        pk_out_string(writer->out, *at == '&' ? "&amp;" : (char[]){*at, 0});
    }
}

static void put_part(struct writer *writer, struct pk_text part) {
    struct pk_out copy = {0};
    pk_out_bytes(&copy, part.at, part.length);
    put_text(writer, pk_out_text(&copy).at);
    pk_out_absorb(writer->out, &copy);
}

/* A row of the caption, which is in Graphviz's HTML, in lines that are broken at blanks. */
static void put_paragraph(struct writer *writer, const char *font, const char *text) {
    if (!pk_text_trim(pk_text_of(text)).length)
        return;
    pk_out_clear(&writer->escaped);
    pk_escape_xml(&writer->escaped, text);
    pk_out_printf(writer->out, "<tr><td align=\"left\" balign=\"left\"><font %s>", font);
    size_t column = 0;
    for (struct pk_text rest = pk_out_text(&writer->escaped), word; pk_text_take_word(&rest, &word);) {
        bool is_full = column && column + word.length >= CAPTION_COLUMNS;
        pk_out_string(writer->out, is_full ? "<br/>" : column ? " " : "");
        column = (is_full ? 0 : column + 1) + word.length;
        for (size_t i = 0; i < word.length; i++)
            pk_out_string(writer->out, word.at[i] == '\\' ? "\\\\" : (char[]){word.at[i], 0});
    }
    pk_out_string(writer->out, "</font></td></tr>");
}

static struct pk_amount format_weight(const struct writer *writer, const pk_weight sides[2]) {
    return (writer->spec->diff ? pk_format_change : pk_format_amount)(pk_graph_amount(sides), writer->unit);
}

static void put_weight(struct writer *writer, const char *word, const pk_weight sides[2]) {
    pk_out_printf(writer->out, "\\n%s ", word);
    put_text(writer, format_weight(writer, sides).text);
    if (writer->total)
        pk_out_printf(writer->out, writer->spec->diff ? " (%+.1f%%)" : " (%.1f%%)",
                      pk_weight_percent(pk_graph_amount(sides), writer->total));
}

static enum pk_frame_group group_of(const struct writer *writer) {
    return pk_label_group(writer->calltree->sides[PK_SIDE_NEW].selection->group);
}

static enum pk_origin origin_of(const struct writer *writer, size_t node) {
    uint32_t key = writer->spec->graph->nodes.items[node].key;
    return pk_origin_of(writer->calltree->runs.items[key], writer->calltree->frames.items[key], group_of(writer));
}

static void put_key(struct writer *writer, pk_colour colour, const char *text) {
    pk_out_printf(writer->out, "<td bgcolor=\"#%06x\"><font point-size=\"11\">%s</font></td>", colour, text);
}

static void put_legend(struct writer *writer) {
    bool present[PK_ORIGINS] = {false};
    for (size_t i = 0; !writer->spec->diff && i < writer->spec->graph->nodes.count; i++)
        present[origin_of(writer, i)] = true;
    pk_out_string(writer->out, "<tr><td align=\"left\"><table border=\"0\" cellspacing=\"3\"><tr>");
    for (enum pk_origin origin = PK_ORIGIN_PROGRAM; origin < PK_ORIGINS; origin++)
        if (present[origin])
            put_key(writer, pk_palette_origin(origin), pk_origin_name(origin));
    if (writer->spec->diff) {
        put_key(writer, pk_palette_change(true, true), "grew");
        put_key(writer, pk_palette_change(false, true), "shrank");
        put_key(writer, PK_COLOUR_PAPER, "pale: within the noise");
    }
    /* The last cell takes the rest of the caption's width. */
    pk_out_string(writer->out, "<td width=\"300\"></td></tr></table></td></tr>");
}

static void put_caption(struct writer *writer) {
    const struct pk_graph_spec *spec = writer->spec;
    pk_out_string(writer->out, "  label=<<table border=\"0\" cellspacing=\"0\" cellpadding=\"1\">");
    if (spec->title)
        put_paragraph(writer, "point-size=\"16\"", spec->title);
    if (!spec->diff)
        pk_describe_selection(&writer->line, writer->calltree->sides[PK_SIDE_NEW].selection);
    put_paragraph(writer, "point-size=\"13\"", spec->diff ? spec->verdict : pk_out_text(&writer->line).at);
    pk_out_clear(&writer->line);
    pk_out_printf(&writer->line, "%zu of %zu names. Larger boxes %s. Dashed calls skip what is left out.",
                  spec->graph->nodes.count, spec->graph->name_count,
                  spec->diff ? "changed more themselves" : "have more self weight");
    put_paragraph(writer, QUIET_FONT, pk_out_text(&writer->line).at);
    size_t worst;
    if (pk_notes_choose(spec->notes, 1, &worst))
        put_paragraph(writer, QUIET_FONT, pk_notes_get(spec->notes, worst));
    put_legend(writer);
    pk_out_string(writer->out, "</table>>;\n");
}

static bool stands_out(const struct pk_diff *diff, const char *name) {
    for (size_t i = 0; i < diff->rows.count; i++)
        if (strcmp(diff->rows.items[i].name, name) == 0)
            return pk_verdict_is_change(diff->rows.items[i].verdict) ||
                   pk_verdict_is_change(diff->rows.items[i].cum_verdict);
    return false;
}

static double size_of(const pk_weight sides[2]) {
    return (double)pk_weight_abs(pk_graph_amount(sides));
}

/* A long name takes two lines, broken before its file or at the scope nearest its middle, to keep boxes narrow. */
static void put_name(struct writer *writer, const char *name) {
    size_t length = strlen(name), best = 0;
    for (size_t at = 1; length > LINE_COLUMNS && at < length; at++)
        if (strchr(":./", name[at - 1]) && !strchr(":./", name[at]) &&
            (name[at - 1] != ':' || (at > 1 && name[at - 2] == ':')) && 2 * best < length && at + best < length)
            best = at;
    const char *hint = strstr(name, " ‹"), *place = hint ? hint : strstr(name, " (");
    best = best && place ? (size_t)(place - name) + 1 : best;
    put_part(writer, (struct pk_text){name, best});
    pk_out_string(writer->out, best ? "\\n" : "");
    put_text(writer, name + best);
}

/* No two boxes read the same. Telling them apart takes time as the square of their number. */
static bool label_nodes(struct writer *writer) {
    enum { MOST_TOLD_APART = 2000 };
    const struct pk_graph *graph = writer->spec->graph;
    struct pk_error err;
    bool ok = pk_array_new(writer->labels, graph->nodes.count, &err);
    for (size_t i = 0; ok && i < graph->nodes.count; i++) {
        uint32_t key = graph->nodes.items[i].key;
        struct pk_label_slot *slot = &writer->labels[i];
        *slot =
            (struct pk_label_slot){.name = pk_strtab_get(&writer->calltree->names, key),
                                   .columns = NAME_COLUMNS,
                                   .group = writer->calltree->frames.items[key] ? group_of(writer) : PK_BY_NO_FRAME};
        const char *text = pk_label_fit(&writer->line, slot->name, slot->group, slot->columns);
        ok = (slot->text = pk_arena_copy(&writer->arena, text, strlen(text))) != NULL;
    }
    if (ok)
        pk_labels_tell_apart(writer->labels,
                             graph->nodes.count < MOST_TOLD_APART ? graph->nodes.count : MOST_TOLD_APART,
                             &writer->arena, &writer->line);
    else
        pk_out_fail_memory(writer->out);
    return ok;
}

static void put_node(struct writer *writer, size_t index, double most_self) {
    const struct pk_graph_node *node = &writer->spec->graph->nodes.items[index];
    const struct pk_calltree *calltree = writer->calltree;
    const char *name = pk_strtab_get(&calltree->names, node->key);
    double emphasis = most_self > 0 ? pow(size_of(node->self) / most_self, 0.7) : 0;
    pk_colour colour;
    if (!writer->spec->diff)
        colour = pk_palette_frame(name, origin_of(writer, index));
    else
        colour = pk_palette_change(pk_graph_amount(pk_graph_amount(node->self) ? node->self : node->cum) > 0,
                                   stands_out(writer->spec->diff, name));
    pk_out_printf(writer->out, "  n%zu [label=\"", index);
    put_name(writer, writer->labels[index].text);
    pk_out_string(writer->out, node->inlined ? "\\n(inlined)" : "");
    if (pk_graph_amount(node->self))
        put_weight(writer, "self", node->self);
    if (pk_graph_amount(node->cum) != pk_graph_amount(node->self))
        put_weight(writer, "cum", node->cum);
    pk_out_string(writer->out, "\" tooltip=\"");
    put_text(writer, name);
    pk_out_printf(writer->out, "\" fontsize=%.1f fillcolor=\"#%06x\"];\n",
                  SMALLEST_POINTS + (LARGEST_POINTS - SMALLEST_POINTS) * emphasis,
                  pk_colour_mix(PK_COLOUR_PAPER, colour, 0.45 + 0.55 * emphasis));
}

static void put_edge(struct writer *writer, const struct pk_graph_edge *edge, double most) {
    double share = size_of(edge->weight) / most;
    pk_colour colour = !writer->spec->diff                 ? PK_COLOUR_FAINT_INK
                       : pk_graph_amount(edge->weight) > 0 ? PK_COLOUR_GROWTH
                                                           : PK_COLOUR_SHRINKAGE;
    pk_out_printf(writer->out, "  n%u -> n%u [label=\" %s", edge->caller, edge->callee, edge->estimated ? "~" : "");
    put_text(writer, format_weight(writer, edge->weight).text);
    /* Graphviz keeps an edge of great `weight` short and straight. */
    pk_out_printf(writer->out, "\" penwidth=%.1f weight=%d color=\"#%06x\"%s];\n", 0.7 + (THICKEST_PEN - 0.7) * share,
                  1 + (int)(99 * share), pk_colour_mix(PK_COLOUR_PAPER, colour, 0.5 + 0.5 * sqrt(share)),
                  edge->indirect ? " style=dashed" : "");
}

void pk_graph_write_dot(struct pk_out *out, const struct pk_graph_spec *spec) {
    const struct pk_graph *graph = spec->graph;
    const struct pk_selection *whole = graph->calltree->sides[spec->diff ? PK_SIDE_BASE : PK_SIDE_NEW].selection;
    struct writer writer = {
        .out = out, .spec = spec, .calltree = graph->calltree, .unit = whole->unit, .total = whole->total};
    pk_out_printf(out,
                  "digraph calls {\n"
                  "  graph [fontname=sans fontsize=13 fontcolor=\"#%06x\" labelloc=t labeljust=l ranksep=0.25 "
                  "nodesep=0.2 pad=0.2];\n"
                  "  node [fontname=sans shape=box style=\"filled,rounded\" color=\"#%06x\" penwidth=0.5];\n"
                  "  edge [fontname=sans fontsize=10 fontcolor=\"#%06x\" arrowsize=0.6];\n",
                  PK_COLOUR_INK, PK_COLOUR_FAINT_INK, PK_COLOUR_FAINT_INK);
    put_caption(&writer);
    bool is_labelled = label_nodes(&writer);
    double most_self = 0;
    for (size_t i = 0; i < graph->nodes.count; i++)
        most_self = fmax(most_self, size_of(graph->nodes.items[i].self));
    for (size_t i = 0; is_labelled && i < graph->nodes.count; i++)
        put_node(&writer, i, most_self);
    for (size_t i = 0; i < graph->edges.count; i++)
        put_edge(&writer, &graph->edges.items[i], size_of(graph->edges.items[0].weight));
    pk_out_string(out, "}\n");
    free(writer.labels);
    pk_arena_fini(&writer.arena);
    pk_out_absorb(out, &writer.line);
    pk_out_absorb(out, &writer.escaped);
}
