#include "render/flame/flame.h"
#include "cli/pair.h"
#include "render/flame/layout.h"
#include "render/text/diff.h"
#include "report/diff/agree.h"

enum { VERDICT_NAME_COLUMNS = 60, USUAL_MAX_DEPTH = 256 };

struct flame_args {
    struct pk_query query;
    struct pk_diff_options scale;
    const char *base, *title;
    bool inverted;
    uint64_t width, max_depth;
    double min_width;
};

static const struct pk_option flame_options[] = {
    {.name = "base",
     .kind = PK_OPT_TEXT,
     .offset = offsetof(struct flame_args, base),
     .value = "RUN",
     .help = "colour what grew, shrank and vanished since this run"},
    {.name = "inverted",
     .kind = PK_OPT_FLAG,
     .offset = offsetof(struct flame_args, inverted),
     .help = "merge stacks from their leaves, drawn at the top with their callers below"},
    {.name = "title",
     .kind = PK_OPT_TEXT,
     .offset = offsetof(struct flame_args, title),
     .value = "TEXT",
     .help = "the picture's heading"},
    {.name = "width",
     .kind = PK_OPT_UINT,
     .offset = offsetof(struct flame_args, width),
     .value = "PIXELS",
     .fallback = "1200",
     .least = 32,
     .most = 30000,
     .help = "width of the picture"},
    {.name = "min-width",
     .kind = PK_OPT_REAL,
     .offset = offsetof(struct flame_args, min_width),
     .value = "PIXELS",
     .fallback = "0.1",
     .help = "leave out narrower frames; 0 keeps all"},
    {.name = "max-depth",
     .kind = PK_OPT_UINT,
     .offset = offsetof(struct flame_args, max_depth),
     .value = "N",
     .least = PK_FLAME_MIN_DEPTH,
     .most = 1500,
     .help = "draw up to this many rows, and fold deeper stacks (default: the rows that are wide enough to see)"},
    {0},
};

/* The weight of a frame that is just wide enough to draw, if the picture stood for no more than this selection. */
static pk_weight least_weight(const struct pk_flame_spec *spec, const struct pk_selection *selection) {
    return (pk_weight)((double)pk_weight_abs(selection->total) * pk_flame_least(spec->width_px, spec->min_width_px));
}

static bool draw_run(struct pk_cli *cli, const struct flame_args *args, struct pk_flame_spec spec,
                     struct pk_error *err) {
    struct pk_subject subject = {0};
    struct pk_calltree calltree = {0};
    spec.calltree = &calltree;
    spec.notes = &subject.selection.notes;
    bool ok = pk_cli_open_subject(cli, pk_cli_operand(cli, 0), &args->query, &subject, err) &&
              (spec.inverted ? pk_calltree_build_inverted(&subject.selection, NULL, NULL,
                                                          least_weight(&spec, &subject.selection), &calltree, err)
                             : pk_calltree_build(&subject.selection, NULL, NULL, &calltree, err)) &&
              pk_flame_write(cli->out, cli->style.format, &spec, err);
    pk_calltree_fini(&calltree);
    pk_subject_fini(&subject);
    return ok;
}

/* The verdict is worked out and released before the tree is built, so that the two are never in memory together. */
static bool find_verdict(const struct pk_diff_pair *pair, struct pk_strtab *sentences, struct pk_flagged *flagged,
                         struct pk_error *err) {
    struct pk_diff diff = {0};
    bool ok = pk_diff_build(pair, &diff, err) && pk_describe_diff(&diff, VERDICT_NAME_COLUMNS, sentences, err);
    ok = ok && pk_flagged_find(&diff, flagged, err);
    pk_diff_fini(&diff);
    return ok;
}

static bool draw_change(struct pk_cli *cli, const struct flame_args *args, struct pk_flame_spec spec,
                        struct pk_error *err) {
    bool ok = false;
    struct pk_cli_pair opened = {0};
    struct pk_diff_tree tree = {0};
    struct pk_strtab sentences = {0};
    struct pk_flagged flagged = {0};
    const struct pk_diff_pair *pair = &opened.pair;
    if (!pk_cli_open_pair(cli, args->base, pk_cli_operand(cli, 0), &args->query, &args->scale, &opened, err) ||
        !find_verdict(pair, &sentences, &flagged, err))
        goto done;
    /* A box can be as wide as its two sides together. */
    pk_weight least = (least_weight(&spec, &pair->sides[0]) + least_weight(&spec, &pair->sides[1])) / 4;
    spec.calltree = &tree.calltree;
    spec.diff = &tree;
    spec.per = pair->per;
    spec.verdict = sentences.texts.count ? sentences.texts.items[0].at : NULL;
    spec.notes = &pair->notes;
    ok = pk_diff_tree_build(pair, spec.inverted, least, &tree, err) &&
         pk_diff_tree_agree(&tree, spec.inverted, &flagged, err) &&
         pk_flame_write(cli->out, cli->style.format, &spec, err);
done:
    pk_flagged_fini(&flagged);
    pk_strtab_fini(&sentences);
    pk_diff_tree_fini(&tree);
    pk_cli_pair_fini(&opened);
    return ok;
}

static bool run_flame(struct pk_cli *cli, void *data, struct pk_error *err) {
    const struct flame_args *args = data;
    struct pk_flame_spec spec = {.title = args->title,
                                 .inverted = args->inverted,
                                 .width_px = (double)args->width,
                                 .min_width_px = args->min_width,
                                 .max_depth = args->max_depth ? (uint32_t)args->max_depth : USUAL_MAX_DEPTH,
                                 .trims = !args->max_depth};
    return pk_cli_check_scale(args->base, &args->scale, err) &&
           (args->base ? draw_change : draw_run)(cli, args, spec, err);
}

const struct pk_command pk_command_flame = {
    .name = "flame",
    .operands = "[RUN]",
    .summary = "draw a flame graph",
    .details = "Each box is a function, as wide as its cumulative weight, with its callees above it. The SVG needs no "
               "network: open it in a browser, click a box to zoom, and press / to search. PNG and PDF show the same "
               "picture.",
    .examples = "profkit flame > cpu.svg\n"
                "profkit flame heap.pb.gz --by=bytes --inverted -o allocators.svg\n"
                "profkit flame v2 --base=v1 -o change.svg  # what grew, shrank and vanished\n"
                "profkit flame --focus=parse --title='Parsing' -o parse.pdf",
    .max_operands = 1,
    .formats = "svg|png|pdf",
    .traits = PK_READS_PROFILES,
    .args_bytes = sizeof(struct flame_args),
    .options = {{flame_options, 0, NULL},
                PK_QUERY_OPTIONS(struct flame_args, query),
                {pk_scale_options, offsetof(struct flame_args, scale), "With --base"}},
    .run = run_flame,
};
