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
    SMALLEST_POINTS = 11,
    SELF_POINTS = 8, /* more, for the box with the most self weight */
    CUM_POINTS = 4,  /* and for that with the most cumulative weight */
    THICKEST_BORDER = 3,
    THICKEST_PEN = 8
};

#define QUIET_FONT "point-size=\"11\" color=\"#595959\""

struct writer {
    struct pk_out *out;
    const struct pk_graph_spec *spec;
    const struct pk_calltree *calltree;
    const char *unit;
    pk_weight total;              /* of the base, if there is one */
    double most_self, most_cum;   /* among the nodes */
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

static enum pk_origin origin_of_key(const struct pk_calltree *calltree, uint32_t key) {
    return pk_origin_of(calltree->runs.items[key], calltree->frames.items[key],
                        pk_label_group(calltree->sides[PK_SIDE_NEW].selection->group));
}

bool pk_graph_is_own(const struct pk_calltree *calltree, uint32_t key) {
    return origin_of_key(calltree, key) == PK_ORIGIN_PROGRAM;
}

static enum pk_origin origin_of(const struct writer *writer, size_t node) {
    return origin_of_key(writer->calltree, writer->spec->graph->nodes.items[node].key);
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
    pk_out_printf(&writer->line, "%zu of %zu names", spec->graph->nodes.count, spec->graph->name_count);
    pk_weight shown = 0;
    for (size_t i = 0; i < spec->graph->nodes.count; i++)
        shown += spec->graph->nodes.items[i].self[PK_SIDE_NEW];
    if (!spec->diff && writer->total)
        pk_out_printf(&writer->line, ", whose self weight is %.1f%% of the total",
                      pk_weight_percent(shown, writer->total));
    pk_out_printf(&writer->line, ".");
    put_paragraph(writer, QUIET_FONT, pk_out_text(&writer->line).at);
    pk_out_clear(&writer->line);
    pk_out_printf(&writer->line, "%s. Dashed calls skip what is left out.",
                  spec->diff ? "Larger boxes changed more" : "Larger boxes weigh more, and the heavy paths are red");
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

/* The start of the scope that is nearest a name's middle, or 0. */
static size_t find_break(const char *name, bool within_brackets) {
    size_t length = strlen(name), best = 0, depth = 0;
    for (size_t at = 1; length > LINE_COLUMNS && at < length; at++) {
        depth += name[at - 1] == '<';
        depth -= name[at - 1] == '>' && depth;
        if ((within_brackets || !depth) && strchr(":./", name[at - 1]) && !strchr(":./0123456789", name[at]) &&
            (name[at - 1] != ':' || (at > 1 && name[at - 2] == ':')) && 2 * best < length && at + best < length)
            best = at;
    }
    return best;
}

/* A long name takes two lines, broken before its file or at a scope, to keep boxes narrow. */
static void put_name(struct writer *writer, const char *name) {
    size_t best = find_break(name, false);
    best = best ? best : find_break(name, true);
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

/* From 0 to 1. It rises early, since a path with a third of the weight is as hot as most programs have. */
static double heat_of(const struct writer *writer, const pk_weight sides[2]) {
    return writer->most_cum > 0 ? fmin(sqrt(size_of(sides) / writer->most_cum), 1) : 0;
}

static pk_colour line_colour(const struct writer *writer, const pk_weight sides[2]) {
    double heat = heat_of(writer, sides);
    if (writer->spec->diff)
        return pk_colour_mix(PK_COLOUR_PAPER, pk_graph_amount(sides) > 0 ? PK_COLOUR_GROWTH : PK_COLOUR_SHRINKAGE,
                             0.5 + 0.5 * heat);
    return pk_colour_mix(pk_colour_mix(PK_COLOUR_PAPER, PK_COLOUR_FAINT_INK, 0.6), PK_COLOUR_HOT,
                         fmin(fmax(2.5 * heat - 0.4, 0), 1));
}

static void put_node(struct writer *writer, size_t index) {
    const struct pk_graph_node *node = &writer->spec->graph->nodes.items[index];
    const struct pk_calltree *calltree = writer->calltree;
    const char *name = pk_strtab_get(&calltree->names, node->key);
    double emphasis = writer->most_self > 0 ? pow(size_of(node->self) / writer->most_self, 0.7) : 0;
    double heat = heat_of(writer, node->cum);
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
    pk_out_printf(writer->out, "\" fontsize=%.1f fillcolor=\"#%06x\" color=\"#%06x\" penwidth=%.1f];\n",
                  SMALLEST_POINTS + SELF_POINTS * emphasis + CUM_POINTS * heat,
                  pk_colour_mix(PK_COLOUR_PAPER, colour, 0.45 + 0.55 * fmax(emphasis, heat)),
                  writer->spec->diff ? PK_COLOUR_FAINT_INK : line_colour(writer, node->cum),
                  writer->spec->diff ? 0.5 : fmax(THICKEST_BORDER * heat, 0.5));
}

static void put_edge(struct writer *writer, const struct pk_graph_edge *edge) {
    double heat = heat_of(writer, edge->weight);
    pk_out_printf(writer->out, "  n%u -> n%u [label=\" %s%s", edge->caller, edge->callee, heat > 0.7 ? " " : "",
                  edge->estimated ? "~" : "");
    put_text(writer, format_weight(writer, edge->weight).text);
    /* Graphviz keeps an edge of great `weight` short and straight. */
    pk_out_printf(writer->out, "\" penwidth=%.1f weight=%d color=\"#%06x\"%s];\n",
                  0.5 + (THICKEST_PEN - 0.5) * pow(heat, 1.5), 1 + (int)(99 * heat * heat),
                  line_colour(writer, edge->weight), edge->indirect ? " style=dashed" : "");
}

/* Graphviz breaks cycles by a walk from the node that it read first, so that should be where most stacks start. */
static void put_entry(struct writer *writer) {
    const struct pk_graph *graph = writer->spec->graph;
    double *called;
    struct pk_error err;
    if (!graph->nodes.count)
        return;
    if (!pk_array_new(called, graph->nodes.count, &err)) {
        pk_out_fail_memory(writer->out);
        return;
    }
    for (size_t i = 0; i < graph->edges.count; i++)
        called[graph->edges.items[i].callee] += size_of(graph->edges.items[i].weight);
    size_t best = 0;
    for (size_t i = 1; i < graph->nodes.count; i++)
        if (size_of(graph->nodes.items[i].cum) - called[i] > size_of(graph->nodes.items[best].cum) - called[best])
            best = i;
    pk_out_printf(writer->out, "  n%zu;\n", best);
    free(called);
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
                  "  node [fontname=sans shape=box style=\"filled,rounded\"];\n"
                  "  edge [fontname=sans fontsize=11 fontcolor=\"#%06x\" arrowsize=0.5];\n",
                  PK_COLOUR_INK, PK_COLOUR_INK);
    put_caption(&writer);
    put_entry(&writer);
    bool is_labelled = label_nodes(&writer);
    for (size_t i = 0; i < graph->nodes.count; i++) {
        writer.most_self = fmax(writer.most_self, size_of(graph->nodes.items[i].self));
        writer.most_cum = fmax(writer.most_cum, size_of(graph->nodes.items[i].cum));
    }
    for (size_t i = 0; is_labelled && i < graph->nodes.count; i++)
        put_node(&writer, i);
    for (size_t i = 0; i < graph->edges.count; i++)
        put_edge(&writer, &graph->edges.items[i]);
    pk_out_string(out, "}\n");
    free(writer.labels);
    pk_arena_fini(&writer.arena);
    pk_out_absorb(out, &writer.line);
    pk_out_absorb(out, &writer.escaped);
}
