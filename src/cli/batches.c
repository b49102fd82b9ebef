#include "cli/batches.h"

#include "base/utf8.h"
#include "db/store.h"
#include "ingest/import.h"
#include "model/totals.h"

#include <stdio.h>

enum { LONGEST_NAME = 200, MOST_NOTES_SAID = 10 };

struct session {
    struct pk_cli *cli;
    struct pk_store *store; /* opened and locked as late as possible, so that a bad file creates and blocks nothing */
    size_t files_done, file_count;
    struct pk_strtab replaced; /* the names that --replace has taken so far */
    struct pk_notes summary;   /* said after the commit */
};

static bool check_options(const struct pk_destination *destination, struct pk_error *err) {
    if (destination->replace && destination->append)
        return pk_fail(err, PK_E_USAGE, "choose one of --replace and --append");
    if (!destination->name)
        return true;
    struct pk_text rest = pk_text_of(destination->name);
    bool is_fit = rest.length && rest.length <= LONGEST_NAME && !pk_text_find(rest, "/") && !pk_text_is(rest, "-");
    while (is_fit && rest.length)
        is_fit = pk_utf8_is_printable(pk_utf8_take(&rest));
    return is_fit ||
           pk_fail(err, PK_E_USAGE, "--name=%s: a run's name is up to %d bytes of text without '/', and not '-'",
                   destination->name, LONGEST_NAME);
}

static bool check_name_is_free(struct pk_store *store, const struct pk_destination *destination, struct pk_error *err) {
    int64_t id = 0;
    if (!destination->name || destination->replace || destination->append)
        return true;
    return pk_store_find(store, destination->name, &id, err) &&
           (!id ||
            pk_fail(err, PK_E_USAGE, "a run named '%s' exists already. Give --replace or --append, or another name",
                    destination->name));
}

bool pk_cli_check_destination(struct pk_cli *cli, const struct pk_destination *destination, struct pk_error *err) {
    struct pk_store *store = NULL;
    if (!check_options(destination, err) || !pk_store_check_writable(cli->store_path, err))
        return false;
    bool ok = pk_store_open(cli->store_path, PK_STORE_READ, &store, err) ? check_name_is_free(store, destination, err)
                                                                         : err->code == PK_E_NOT_FOUND;
    pk_store_close(store);
    return ok;
}

/* The length of a file's name without its extensions. "heap.before.pb.gz" keeps "heap.before". */
static size_t stem_length(const char *name) {
    size_t length = strlen(name);
    for (bool is_last = true;; is_last = false) {
        const char *dot = memrchr(name, '.', length);
        if (!dot || dot == name)
            return length;
        struct pk_text extension = pk_text_between(dot + 1, name + length);
        if (!pk_import_knows_extension(extension) && !(is_last && extension.length && !pk_is_digit(extension.at[0])))
            return length;
        length = (size_t)(dot - name);
    }
}

static void derive_name(struct pk_batch *batch) {
    const char *given = batch->destination.name ? batch->destination.name : batch->fallback_name;
    const char *file = strcmp(batch->paths[0], "-") == 0 ? "stdin" : pk_base_name(batch->paths[0]);
    struct pk_text rest = given ? pk_text_of(given) : (struct pk_text){file, stem_length(file)};
    if (!rest.length || pk_text_is(rest, "-"))
        rest = pk_text_of("run");
    size_t length = 0;
    while (rest.length && length < LONGEST_NAME) {
        uint32_t character = pk_utf8_take(&rest);
        length += pk_utf8_encode(character != '/' && pk_utf8_is_printable(character) ? character : '_',
                                 batch->stored_name + length);
    }
    batch->stored_name[length] = '\0';
}

/* --replace takes a stored run's name, but two files of one name, from different folders, must not replace each other.
 */
static bool is_taken(struct session *session, const struct pk_batch *batch, bool *taken, struct pk_error *err) {
    int64_t id = 0;
    if (batch->destination.replace)
        id = pk_strtab_find(&session->replaced, pk_text_of(batch->stored_name));
    else if (!pk_store_find(session->store, batch->stored_name, &id, err))
        return false;
    *taken = id != 0;
    return true;
}

static bool number_name(struct session *session, struct pk_batch *batch, struct pk_error *err) {
    size_t length = strlen(batch->stored_name);
    bool taken;
    for (unsigned number = 2; is_taken(session, batch, &taken, err); number++) {
        if (!taken)
            return true;
        snprintf(batch->stored_name + length, sizeof batch->stored_name - length, "-%u", number);
    }
    return false;
}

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
        (!lock_store(session, err) || !pk_store_find(session->store, batch->stored_name, id, err)))
        return false;
    if (!*id)
        return pk_run_new(kind_of(batch), run, err);
    if (!pk_store_load(session->store, *id, run, err))
        return false;
    /* One profile is the same run under every kind. */
    if (batch->destination.kind && (*run)->profiles.count == 1)
        (*run)->kind = kind_of(batch);
    if (batch->destination.kind && (*run)->kind != kind_of(batch))
        return pk_fail(err, PK_E_USAGE, "'%s' was stored with --as=%s, which --append cannot change",
                       batch->stored_name, pk_run_kind_names[(*run)->kind]);
    return true;
}

static bool make_room(struct session *session, struct pk_batch *batch, struct pk_error *err) {
    const struct pk_destination *destination = &batch->destination;
    int64_t id = 0;
    uint32_t kept;
    if (destination->replace)
        return number_name(session, batch, err) &&
               pk_strtab_intern(&session->replaced, pk_text_of(batch->stored_name), &kept, err) &&
               pk_store_find(session->store, batch->stored_name, &id, err) &&
               (!id || pk_store_remove(session->store, id, err));
    if (destination->name || destination->append)
        return check_name_is_free(session->store, destination, err);
    return number_name(session, batch, err);
}

static bool summarize(struct session *session, const struct pk_run *run, size_t first_note, struct pk_error *err) {
    struct pk_out line = {0};
    pk_out_printf(&line, "Stored '%s' (%s", pk_run_text(run, run->name), pk_run_text(run, pk_run_profile(run)->format));
    if (run->profiles.count > 1)
        pk_out_printf(&line, ", %zu profiles as %s", run->profiles.count, pk_run_kind_names[run->kind]);
    for (uint32_t i = 0; i < run->measures.count; i++) {
        const struct pk_measure *measure = &run->measures.items[i];
        struct pk_scope scope = pk_run_scope(run, i);
        pk_weight total = 0;
        for (size_t sample = 0; sample < measure->weights.count; sample++)
            total += pk_scope_has(scope, run->samples.items[sample]) ? measure->weights.items[sample] : 0;
        pk_out_printf(&line, "%s %s %s", i ? "," : "):", pk_run_text(run, measure->name),
                      pk_format_amount(total / scope.divisor, pk_run_text(run, measure->unit)).text);
    }
    bool ok = pk_notes_add(&session->summary, err, "%s", pk_out_text(&line).at) && pk_out_flush(&line, err);
    size_t most = pk_notes_count(&session->summary) + MOST_NOTES_SAID;
    for (size_t i = first_note; ok && i < run->notes.count && pk_notes_count(&session->summary) < most; i++) {
        pk_out_clear(&line);
        pk_run_word_note(run, &run->notes.items[i], &line);
        ok = pk_notes_add(&session->summary, err, "Note: %s", pk_out_text(&line).at) && pk_out_flush(&line, err);
    }
    pk_out_fini(&line);
    return ok;
}

static bool import_batch(struct session *session, struct pk_batch *batch, struct pk_error *err) {
    struct pk_import_options *options = &session->cli->import;
    struct pk_run *run = NULL;
    int64_t id = 0;
    derive_name(batch);
    bool ok = start_run(session, batch, &run, &id, err);
    size_t first_note = ok ? run->notes.count : 0;
    for (size_t i = 0; ok && i < batch->path_count; i++) {
        options->progress = pk_bar_start(batch->paths[i], session->files_done++, session->file_count);
        ok = pk_import_file(run, batch->paths[i], options, err);
    }
    if (ok)
        pk_tree_shrink(&run->stacks);
    ok = ok && (pk_run_validate(run, err) || pk_wrap(err, "%s", batch->paths[0])) && lock_store(session, err) &&
         make_room(session, batch, err) && pk_run_string(run, pk_text_of(batch->stored_name), &run->name, err) &&
         pk_store_save(session->store, id, run, err) && summarize(session, run, first_note, err);
    pk_run_free(run);
    return ok;
}

bool pk_cli_import(struct pk_cli *cli, struct pk_batch *batches, size_t count, struct pk_error *err) {
    /* A store that was opened for reading would go on showing the past. */
    pk_store_close(cli->store);
    cli->store = NULL;
    struct session session = {.cli = cli};
    bool ok = true;
    for (size_t i = 0; ok && i < count; i++) {
        session.file_count += batches[i].path_count;
        if (!i || batches[i].destination.name)
            ok = pk_cli_check_destination(cli, &batches[i].destination, err);
    }
    for (size_t i = 0; ok && i < count; i++)
        ok = import_batch(&session, &batches[i], err);
    ok = ok && (!session.store || pk_store_commit(session.store, err));
    pk_store_close(session.store);
    pk_bar_clear();
    for (size_t i = 0; ok && i < pk_notes_count(&session.summary); i++)
        pk_cli_say("%s", pk_notes_get(&session.summary, i));
    pk_notes_fini(&session.summary);
    pk_strtab_fini(&session.replaced);
    return ok;
}
