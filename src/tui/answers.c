#include "tui/answers.h"

#include "render/format.h"
#include "render/text/diff_words.h"
#include "report/diff/match.h"
#include "report/diff/names.h"
#include "report/diff/pair.h"

/* An inverted tree can be many times larger, so callers are not listed below this fraction of the total. */
enum { INVERTED_FRACTION = 2000, VERDICT_NAME_COLUMNS = 40 };

static bool compare(struct pk_answers *answers, const struct pk_tui_runs *runs, const struct pk_query *query,
                    struct pk_error *err) {
    struct pk_strtab sentences = {0};
    bool ok = pk_diff_pair_select(runs->base, runs->run, query, &runs->scale, &answers->pair, err) &&
              pk_diff_build(&answers->pair, &answers->diff, err) && pk_diff_spell_rows(&answers->diff, err) &&
              pk_describe_diff(&answers->diff, VERDICT_NAME_COLUMNS, &sentences, err);
    if (ok)
        pk_out_string(&answers->headline, sentences.texts.items[0].at);
    pk_strtab_fini(&sentences);
    pk_diff_pair_keep_edits(&answers->pair);
    return ok;
}

bool pk_answers_new(const struct pk_tui_runs *runs, const struct pk_query *query, struct pk_answers **out,
                    struct pk_error *err) {
    struct pk_answers *answers;
    if (!pk_array_new(answers, 1, err))
        return false;
    answers->has_base = runs->base != NULL;
    answers->unmatched_base = pk_group_has(query->group, "line") ? NULL : runs->base;
    if (runs->base ? !compare(answers, runs, query, err)
                   : !pk_select(runs->run, query, &answers->pair.sides[PK_SIDE_NEW], err)) {
        pk_answers_free(answers);
        return false;
    }
    if (!runs->base)
        pk_describe_selection(&answers->headline, pk_answers_selection(answers));
    *out = answers;
    return true;
}

void pk_answers_free(struct pk_answers *answers) {
    if (!answers)
        return;
    for (size_t i = 0; i < PK_COUNT(answers->trees); i++)
        pk_tui_tree_fini(&answers->trees[i]);
    pk_out_fini(&answers->headline);
    pk_diff_fini(&answers->diff);
    pk_diff_pair_fini(&answers->pair);
    free(answers);
}

bool pk_answers_match_lines(struct pk_answers *answers, struct pk_error *err) {
    bool ok = !answers->unmatched_base || pk_diff_match_lines(&answers->pair, answers->unmatched_base, err);
    answers->unmatched_base = NULL;
    pk_diff_pair_keep_edits(&answers->pair);
    return ok;
}

bool pk_answers_tree(struct pk_answers *answers, bool inverted, struct pk_tui_tree **out, struct pk_error *err) {
    struct pk_tui_tree *tree = *out = &answers->trees[inverted];
    const struct pk_selection *selection = pk_answers_selection(answers);
    const struct pk_selection *base = answers->has_base ? &answers->pair.sides[PK_SIDE_BASE] : NULL;
    pk_rename_fn *rename = base ? pk_diff_rename : NULL;
    pk_weight least = pk_weight_abs(selection->total) / INVERTED_FRACTION;
    if (tree->states || ((inverted ? pk_calltree_build_inverted(selection, base, rename, least, &tree->calltree, err)
                                   : pk_calltree_build(selection, base, rename, &tree->calltree, err)) &&
                         pk_tui_tree_index(tree, err)))
        return true;
    pk_tui_tree_fini(tree);
    return false;
}
