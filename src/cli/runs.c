#include "cli/runs.h"

#include "db/listing.h"
#include "ingest/import.h"

#include <unistd.h>

#define HOW_TO_ADD "`profkit import FILE` or `profkit record -- COMMAND` adds one"

static bool read_file(struct pk_cli *cli, const char *path, struct pk_run **out, struct pk_error *err) {
    struct pk_run *run = NULL;
    if (pk_is_store(path))
        return pk_fail(err, PK_E_USAGE, "%s is a store, not a profile: give it as --db=%s", path, path);
    cli->import.progress = pk_bar_start(path, 0, 1);
    bool ok = pk_run_new(PK_RUN_PARTS, &run, err) && pk_import_file(run, path, &cli->import, err) &&
              (pk_run_validate(run, err) || pk_wrap(err, "%s", path)) &&
              pk_run_string(run, pk_text_of(strcmp(path, "-") == 0 ? "stdin" : path), &run->name, err);
    pk_bar_clear();
    if (!ok) {
        pk_run_free(run);
        return false;
    }
    pk_tree_shrink(&run->stacks);
    *out = run;
    return true;
}

static void blame_missing_run(struct pk_store *store, const char *name, struct pk_error *err) {
    struct pk_listing listing = {0};
    struct pk_suggestion suggestion = {.typed = name};
    struct pk_error ignored;
    if (pk_store_list(store, &listing, &ignored))
        for (size_t i = 0; i < listing.runs.count; i++)
            pk_suggestion_offer(&suggestion, listing.runs.items[i].name);
    if (suggestion.best)
        pk_error_append(err, ". Did you mean '%s'?", suggestion.best);
    else
        pk_error_append(err, ". `profkit runs` lists the runs.");
    pk_listing_fini(&listing);
}

bool pk_cli_find_run(struct pk_cli *cli, const char *name, int64_t *id, struct pk_error *err) {
    if (!pk_store_find(cli->store, name, id, err))
        return false;
    if (!*id) {
        pk_error_set(err, PK_E_NOT_FOUND, "%s has no run '%s'", cli->store_path, name);
        blame_missing_run(cli->store, name, err);
    }
    return *id != 0;
}

bool pk_cli_open_store(struct pk_cli *cli, struct pk_error *err) {
    if (cli->store || pk_store_open(cli->store_path, PK_STORE_READ, &cli->store, err))
        return true;
    if (err->code == PK_E_NOT_FOUND)
        pk_error_append(err, ", so there are no runs. " HOW_TO_ADD);
    return false;
}

bool pk_cli_open_run(struct pk_cli *cli, const char *name, struct pk_run **out, struct pk_error *err) {
    if (name && (strchr(name, '/') || strcmp(name, "-") == 0))
        return read_file(cli, name, out, err);
    int64_t id = 0;
    if (pk_cli_open_store(cli, err) ? !pk_store_find(cli->store, name, &id, err) : !name || err->code != PK_E_NOT_FOUND)
        return false;
    if (id)
        return pk_store_load(cli->store, id, out, err);
    if (!name)
        return pk_fail(err, PK_E_NOT_FOUND, "%s has no runs. " HOW_TO_ADD, cli->store_path);
    if (access(name, F_OK) == 0)
        return read_file(cli, name, out, err);
    pk_error_set(err, PK_E_NOT_FOUND, "'%s' is neither a file nor a run in %s", name, cli->store_path);
    if (cli->store)
        blame_missing_run(cli->store, name, err);
    return false;
}

bool pk_cli_open_subject(struct pk_cli *cli, const char *name, const struct pk_query *query, struct pk_subject *out,
                         struct pk_error *err) {
    if (!pk_cli_open_run(cli, name, &out->run, err) || !pk_select(out->run, query, &out->selection, err))
        return false;
    if (cli->style.format == PK_FORMAT_CSV)
        pk_cli_say_notes(&out->selection.notes);
    return true;
}

void pk_subject_fini(struct pk_subject *subject) {
    pk_selection_fini(&subject->selection);
    pk_run_free(subject->run);
    subject->run = NULL;
}
