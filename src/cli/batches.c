#include "cli/batches.h"

#include "cli/scratch.h"
#include "cli/tags.h"
#include "db/copy.h"
#include "ingest/import.h"

#include <sys/stat.h>

enum { MOST_NOTES_SAID = 10 };

struct session {
    struct pk_cli *cli;
    struct pk_store *store; /* opened and locked as late as possible, so that a bad file creates and blocks nothing */
    size_t files_done, file_count;
    struct pk_strtab claimed;
    struct pk_strtab summary; /* lines, said after the commit */
    struct pk_out line;
};

static bool lock_store(struct session *session, struct pk_error *err) {
    return session->store || (pk_store_open(session->cli->store_path, PK_STORE_CREATE, &session->store, err) &&
                              pk_store_begin(session->store, err));
}

static enum pk_run_kind kind_of(const struct pk_batch *batch) {
    for (size_t i = 0; batch->destination.kind && i < PK_COUNT(pk_run_kind_names); i++)
        if (strcmp(batch->destination.kind, pk_run_kind_names[i]) == 0)
            return (enum pk_run_kind)i;
    return batch->fallback_kind;
}

/* The run to add to: a new one, or the stored one with `*id`. */
static bool start_run(struct session *session, const struct pk_batch *batch, struct pk_run **run, int64_t *id,
                      struct pk_error *err) {
    if (batch->destination.append &&
        (!lock_store(session, err) || !pk_store_find(session->store, batch->stored.text, id, err)))
        return false;
    if (!*id)
        return pk_run_new(kind_of(batch), run, err);
    if (!pk_store_resume(session->store, *id, run, err))
        return false;
    /* One profile is the same run under every kind. */
    if (batch->destination.kind && (*run)->profiles.count == 1)
        (*run)->kind = kind_of(batch);
    if (batch->destination.kind && (*run)->kind != kind_of(batch))
        return pk_fail(err, PK_E_USAGE, "'%s' was stored with --as=%s, which --append cannot change",
                       batch->stored.text, pk_run_kind_names[(*run)->kind]);
    return true;
}

static bool end_line(struct session *session, struct pk_error *err) {
    struct pk_text text = pk_out_text(&session->line);
    bool ok = pk_out_flush(&session->line, err) && pk_strtab_intern(&session->summary, text, &(uint32_t){0}, err);
    pk_out_clear(&session->line);
    return ok;
}

/* Each repeat has the same to say, in other figures. */
static bool is_echo(const struct pk_run *run, size_t index) {
    const struct pk_note *notes = run->notes.items;
    for (size_t i = 0; run->kind == PK_RUN_REPEATS && notes[index].kind && i < index; i++)
        if (notes[i].kind == notes[index].kind)
            return notes[i].profile != notes[index].profile;
    return false;
}

static bool summarize(struct session *session, const struct pk_run *run, int64_t id, struct pk_error *err) {
    struct pk_out *line = &session->line;
    struct pk_listing listing = {0};
    bool ok = pk_store_list_one(session->store, id, &listing, err);
    pk_out_printf(line, "Stored '%s' (%s", pk_run_text(run, run->name), pk_run_text(run, pk_run_profile(run)->format));
    if (run->profiles.count > 1)
        pk_out_printf(line, ", %zu profiles as %s", run->profiles.count, pk_run_kind_names[run->kind]);
    for (size_t i = 0; ok && i < listing.measures.count; i++) {
        const struct pk_listed_measure *measure = &listing.measures.items[i];
        pk_out_printf(line, "%s %s %s", i ? "," : "):", measure->name,
                      pk_format_amount(measure->total, measure->unit).text);
    }
    pk_listing_fini(&listing);
    ok = ok && end_line(session, err);
    size_t most = session->summary.texts.count + MOST_NOTES_SAID;
    for (size_t i = 0; ok && i < run->notes.count && session->summary.texts.count < most; i++) {
        if (is_echo(run, i))
            continue;
        pk_out_string(line, "Note: ");
        pk_run_word_note(run, &run->notes.items[i], line);
        ok = end_line(session, err);
    }
    return ok;
}

static bool apply_tags(struct session *session, const struct pk_batch *batch, int64_t id, struct pk_error *err) {
    return pk_tags_apply(session->store, id, batch->destination.tags.items, batch->destination.tags.count, err);
}

static bool store_anew(struct session *session, struct pk_batch *batch, struct pk_run *run, int64_t *id,
                       struct pk_error *err) {
    return lock_store(session, err) &&
           pk_destination_claim(session->store, &batch->destination, &session->claimed, &batch->stored, id, err) &&
           pk_run_string(run, pk_text_of(batch->stored.text), &run->name, err) &&
           pk_store_save(session->store, run, id, err);
}

static bool import_profiles(struct session *session, struct pk_batch *batch, struct pk_error *err) {
    struct pk_import_options *options = &session->cli->import;
    struct pk_run *run = NULL;
    int64_t id = 0;
    batch->stored = pk_destination_name(&batch->destination, batch->fallback_name, batch->paths[0]);
    bool ok = start_run(session, batch, &run, &id, err);
    for (size_t i = 0; ok && i < batch->path_count; i++) {
        options->progress = pk_bar_start(batch->paths[i], session->files_done++, session->file_count);
        ok = pk_import_file(run, batch->paths[i], options, err) &&
             (!batch->launches_ns || pk_run_set_property(run, PK_PROPERTY_LAUNCH, batch->launches_ns[i], err));
    }
    if (ok)
        pk_tree_shrink(&run->stacks);
    ok = ok && (pk_run_validate(run, err) || pk_wrap(err, "%s", batch->paths[0])) &&
         (id ? pk_store_append(run, err) : store_anew(session, batch, run, &id, err)) &&
         apply_tags(session, batch, id, err) && summarize(session, run, id, err);
    pk_run_free(run);
    return ok;
}

struct tally {
    size_t copied, renamed, known;
};

static bool copy_run(struct session *session, struct pk_batch *batch, struct pk_copy *copy, const char *name,
                     struct tally *tally, struct pk_error *err) {
    if (!pk_copy_find(copy, err))
        return false;
    bool is_known = copy->target && !copy->is_behind;
    batch->stored = pk_destination_name(&batch->destination, name, "");
    if (!copy->target && !pk_destination_claim(session->store, &batch->destination, &session->claimed, &batch->stored,
                                               &copy->target, err))
        return false;
    tally->known += is_known;
    tally->copied += !is_known;
    tally->renamed += !batch->destination.name && strcmp(batch->stored.text, name) != 0;
    return (is_known || pk_copy_make(copy, batch->stored.text, err)) && apply_tags(session, batch, copy->target, err);
}

static bool check_source(const struct session *session, const struct pk_batch *batch, const char *path,
                         struct pk_error *err) {
    struct stat source, own;
    if (stat(path, &source) == 0 && stat(session->cli->store_path, &own) == 0 && source.st_dev == own.st_dev &&
        source.st_ino == own.st_ino)
        return pk_fail(err, PK_E_USAGE, "%s is the store that it would be imported into; choose another with --db",
                       path);
    return (batch->path_count == 1 && !batch->destination.kind && !batch->destination.append) ||
           pk_fail(err, PK_E_USAGE, "%s is a store, whose runs are copied whole: they cannot join another run", path);
}

static bool import_store(struct session *session, struct pk_batch *batch, const char *path, struct pk_error *err) {
    struct pk_copy copy = {0};
    struct pk_listing listing = {0};
    struct tally tally = {0};
    bool ok = check_source(session, batch, path, err) && pk_store_open(path, PK_STORE_READ, &copy.from, err) &&
              pk_store_list(copy.from, &listing, err) &&
              (!batch->destination.name || listing.runs.count == 1 ||
               pk_fail(err, PK_E_USAGE, "%s holds %zu runs, and --name names one", path, listing.runs.count)) &&
              lock_store(session, err);
    copy.to = session->store;
    for (size_t i = 0; ok && i < listing.runs.count; i++) {
        copy.source = listing.runs.items[i].id;
        ok = copy_run(session, batch, &copy, listing.runs.items[i].name, &tally, err);
    }
    pk_listing_fini(&listing);
    pk_store_close(copy.from);
    session->files_done++;
    pk_out_printf(&session->line, "Copied %zu run%s from %s", tally.copied, tally.copied == 1 ? "" : "s", path);
    if (tally.renamed)
        pk_out_printf(&session->line, "; %zu got a number, as the name was taken", tally.renamed);
    if (tally.known)
        pk_out_printf(&session->line, "; %zu %s here already", tally.known, tally.known == 1 ? "was" : "were");
    return ok && end_line(session, err);
}

static const char *find_store(const struct pk_batch *batch) {
    for (size_t i = 0; i < batch->path_count; i++)
        if (strcmp(batch->paths[i], "-") != 0 && pk_is_store(batch->paths[i]))
            return batch->paths[i];
    return NULL;
}

static bool import_batches(struct session *session, struct pk_batch *batches, size_t count, struct pk_error *err) {
    bool ok = true;
    for (size_t i = 0; ok && i < count; i++) {
        struct pk_destination destination = batches[i].destination;
        session->file_count += batches[i].path_count;
        /* A run that was copied before holds its name by right. */
        destination.replace |= !destination.append && destination.name && find_store(&batches[i]);
        if (!i || destination.name)
            ok = pk_cli_check_destination(session->cli, &destination, err);
    }
    for (size_t i = 0; ok && i < count; i++) {
        const char *store = find_store(&batches[i]);
        ok = store ? import_store(session, &batches[i], store, err) : import_profiles(session, &batches[i], err);
    }
    return ok && (!session->store || pk_store_commit(session->store, err));
}

bool pk_cli_import(struct pk_cli *cli, struct pk_batch *batches, size_t count, struct pk_error *err) {
    /* A store that was opened for reading would go on showing the past. */
    pk_store_close(cli->store);
    cli->store = NULL;
    struct session session = {.cli = cli};
    if (count && !batches[0].is_repeatable)
        pk_scratch_keep();
    bool ok = import_batches(&session, batches, count, err);
    const char *kept = ok ? NULL : pk_scratch_keep();
    if (ok)
        pk_scratch_let_go();
    else if (kept && session.file_count == 1)
        pk_error_append(err, ". The recording is kept; to store it, run: profkit import %s", batches[0].paths[0]);
    else if (kept)
        pk_error_append(err, ". The recordings are kept in %s, for `profkit import`", kept);
    pk_store_close(session.store);
    pk_bar_clear();
    for (size_t i = 0; ok && i < session.summary.texts.count; i++)
        pk_cli_say("%s", session.summary.texts.items[i].at);
    pk_strtab_fini(&session.summary);
    pk_strtab_fini(&session.claimed);
    pk_out_fini(&session.line);
    return ok;
}
