#include "tui/filters.h"

#include "tui/layout.h"

#define ALL_THREADS "(all threads)"

/* Earlier views share the list's items, so the longer list is a copy. */
static bool extend(struct pk_browser *browser, pk_string_list *list, const char *value, struct pk_error *err) {
    const char **items = pk_arena_alloc(&browser->arena, (list->count + 1) * sizeof *items);
    if (!items || !value)
        return pk_fail_memory(err);
    for (size_t i = 0; i < list->count; i++)
        items[i] = list->items[i];
    items[list->count] = value;
    *list = (pk_string_list){.items = items, .count = list->count + 1};
    return true;
}

/* Sets `*chosen` to a text of the table, in the arena, or to NULL if the user gave up. */
static bool choose(struct pk_browser *browser, const char *title, const struct pk_strtab *texts, const char *current,
                   const char **chosen, struct pk_error *err) {
    pk_string_list choices = {0};
    size_t choice = 0;
    bool ok = true;
    for (uint32_t id = 1; ok && id < pk_strtab_size(texts); id++) {
        choice = strcmp(pk_strtab_get(texts, id), current) == 0 ? choices.count : choice;
        ok = pk_vec_push(&choices, pk_strtab_get(texts, id), err);
    }
    *chosen = NULL;
    if (ok && choices.items && pk_dialog_choose(title, &choices, &choice))
        ok = (*chosen = pk_arena_printf(&browser->arena, "%s", choices.items[choice])) || pk_fail_memory(err);
    pk_vec_free(&choices);
    return ok;
}

/* The query with its measure and group spelled out, so that either can change without the other. */
static bool spell_out(struct pk_browser *browser, struct pk_query *query, struct pk_error *err) {
    const struct pk_selection *selection = pk_answers_selection(browser->answers);
    *query = *browser->view.query;
    query->by = pk_arena_printf(&browser->arena, "%s", selection->measure);
    query->group = pk_arena_printf(&browser->arena, "%s", selection->group);
    return (query->by && query->group) || pk_fail_memory(err);
}

bool pk_tui_choose_measure(struct pk_browser *browser, struct pk_error *err) {
    const struct pk_tui_runs *runs = &browser->runs;
    pk_string_list lines = {0}, names = {0};
    struct pk_query query;
    size_t choice = 0;
    bool ok = spell_out(browser, &query, err);
    const char *name;
    for (size_t i = 0; ok && (name = pk_run_offered_measure(runs->run, i)); i++) {
        if (runs->base && !pk_run_offers(runs->base, name))
            continue;
        const char *help = pk_measure_type(name)->help;
        const char *line = pk_arena_printf(&browser->arena, "%-13s %s", name, help ? help : "");
        choice = strcmp(name, query.by) == 0 ? names.count : choice;
        ok = (line || pk_fail_memory(err)) && pk_vec_push(&lines, line, err) && pk_vec_push(&names, name, err);
    }
    if (ok && names.items && pk_dialog_choose("Measure", &lines, &choice)) {
        query.by = pk_arena_printf(&browser->arena, "%s", names.items[choice]);
        /* A moment and some groups suit only the measure that they were chosen for. */
        query.at = pk_measure_type(names.items[choice])->form == PK_FORM_LEVEL ? query.at : NULL;
        ok = pk_browser_ask(browser, &query, err);
        query.group = NULL;
        ok = ok || pk_browser_ask(browser, &query, err);
    }
    pk_vec_free(&lines);
    pk_vec_free(&names);
    return ok;
}

bool pk_tui_choose_group(struct pk_browser *browser, struct pk_error *err) {
    struct pk_strtab groups = {0};
    struct pk_query query;
    bool ok = spell_out(browser, &query, err) && pk_group_list(browser->runs.run, &groups, err) &&
              choose(browser, "Group", &groups, query.group, &query.group, err) &&
              (!query.group || pk_browser_ask(browser, &query, err));
    pk_strtab_fini(&groups);
    return ok;
}

/* The busiest first. */
static bool list_threads(const struct pk_browser *browser, struct pk_query query, struct pk_strtab *threads,
                         struct pk_error *err) {
    struct pk_answers *answers = NULL;
    struct pk_tui_list listing = {0};
    uint32_t id;
    query.group = "thread";
    bool ok = pk_answers_new(&browser->runs, &query, &answers, err) && pk_list_table(&listing, answers, false, err) &&
              pk_strtab_intern(threads, pk_text_of(ALL_THREADS), &id, err);
    for (size_t i = 0; ok && i < listing.lines.count && listing.lines.items[i].name; i++)
        ok = pk_strtab_intern(threads, pk_text_of(listing.lines.items[i].name), &id, err);
    pk_tui_list_fini(&listing);
    pk_answers_free(answers);
    return ok;
}

bool pk_tui_choose_thread(struct pk_browser *browser, struct pk_error *err) {
    struct pk_strtab threads = {0};
    struct pk_query query;
    if (!spell_out(browser, &query, err))
        return false;
    const char *thread = query.threads.count ? query.threads.items[0] : ALL_THREADS;
    query.threads = (pk_string_list){0};
    bool ok = list_threads(browser, query, &threads, err) && choose(browser, "Thread", &threads, thread, &thread, err);
    pk_strtab_fini(&threads);
    return ok && (!thread || ((strcmp(thread, ALL_THREADS) == 0 || extend(browser, &query.threads, thread, err)) &&
                              pk_browser_ask(browser, &query, err)));
}

/* Adds to one of the lists of `query` an expression that only the chosen function matches. */
static bool filter_by_chosen(struct pk_browser *browser, struct pk_query *query, pk_string_list *list,
                             struct pk_error *err) {
    const char *name = pk_browser_chosen(browser);
    if (!name || !pk_group_has(pk_answers_selection(browser->answers)->group, "function"))
        return pk_fail(err, PK_E_USAGE, "this key is for a function. r changes the group");
    struct pk_out escaped = {0};
    for (const char *at = name; *at; at++)
        pk_out_printf(&escaped, "%s%c", strchr("\\^$.[|()*+?{", *at) ? "\\" : "", *at);
    bool ok = pk_out_flush(&escaped, err) &&
              extend(browser, list, pk_arena_printf(&browser->arena, "^%s$", pk_out_text(&escaped).at), err);
    pk_out_fini(&escaped);
    return ok && pk_browser_ask(browser, query, err);
}

bool pk_tui_focus(struct pk_browser *browser, struct pk_error *err) {
    struct pk_query query = *browser->view.query;
    return filter_by_chosen(browser, &query, &query.focus, err);
}

bool pk_tui_ignore(struct pk_browser *browser, struct pk_error *err) {
    struct pk_query query = *browser->view.query;
    return filter_by_chosen(browser, &query, &query.ignore, err);
}

bool pk_tui_hide(struct pk_browser *browser, struct pk_error *err) {
    struct pk_query query = *browser->view.query;
    return filter_by_chosen(browser, &query, &query.hide, err);
}

bool pk_tui_open_row(struct pk_browser *browser, struct pk_error *err) {
    const char *name = pk_browser_chosen(browser), *label = NULL;
    const struct pk_group *group;
    struct pk_query query;
    if (!spell_out(browser, &query, err))
        return false;
    for (size_t i = 0; (group = pk_group_at(i)); i++)
        label = strcmp(group->name, query.group) == 0 ? group->label : label;
    if (strncmp(query.group, "label:", strlen("label:")) == 0)
        label = query.group + strlen("label:");
    if (!name || !label)
        return pk_browser_visit(
            browser, (struct pk_tui_view){PK_PANE_CALLERS, browser->view.query, name, .by_cum = browser->view.by_cum},
            err);
    query.group = NULL;
    return extend(browser, &query.labels, pk_arena_printf(&browser->arena, "%s=%s", label, name), err) &&
           pk_browser_ask(browser, &query, err);
}

bool pk_tui_clear_filters(struct pk_browser *browser, struct pk_error *err) {
    struct pk_query query = *(browser->history.count ? browser->history.items : &browser->view)->query;
    query.by = browser->view.query->by;
    query.group = browser->view.query->group;
    return pk_browser_ask(browser, &query, err);
}

static bool need_strip(struct pk_browser *browser, struct pk_query *query, struct pk_error *err) {
    if (!browser->strip.present)
        return pk_fail(err, PK_E_USAGE, "this profile does not say when it measured %s",
                       pk_answers_selection(browser->answers)->measure);
    return spell_out(browser, query, err);
}

bool pk_tui_take_peak(struct pk_browser *browser, struct pk_error *err) {
    struct pk_query query;
    return need_strip(browser, &query, err) && pk_strip_take_peak(&browser->strip, &query, &browser->arena, err) &&
           pk_browser_ask(browser, &query, err);
}

bool pk_tui_choose_window(struct pk_browser *browser, struct pk_keystroke first, struct pk_error *err) {
    struct pk_query query;
    bool chosen;
    return need_strip(browser, &query, err) &&
           pk_strip_choose(&browser->strip, PK_STRIP_ROW, first, &query, &browser->arena, &chosen, err) &&
           (!chosen || pk_browser_ask(browser, &query, err));
}
