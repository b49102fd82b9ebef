/* What processes call themselves, and the notes on those that were left out or outlived the recording. */
#include "ingest/pkp/pkp.h"

#define ABSENT(name, cause)                                                                                            \
    { "absent." name, PK_NOTE_SERIOUS, "{} was not recorded, in {count} run{s}: " cause, NULL }
static const struct pk_note_kind absence_notes[PKP_ABSENCES] = {
    [PKP_ABSENT_STATIC] = ABSENT("static", "it is statically linked. `profkit record --outside` sees its time."),
    [PKP_ABSENT_FOREIGN] = ABSENT("foreign", "it is built for another CPU, word size or C library."),
    [PKP_ABSENT_PRIVILEGED] =
        ABSENT("privileged", "it gains privileges, so the loader refuses to preload the sampler."),
    [PKP_ABSENT_NO_LIBRARY] =
        ABSENT("no-library", "its user cannot read the sampler's library. Install profkit where every user can."),
    [PKP_ABSENT_NO_FILE] = ABSENT("no-file", "its user cannot open the recording. Give -o a folder that the user can "
                                             "enter, and set `umask 0`."),
    [PKP_ABSENT_LOST_FILE] = {"absent.lost-file", PK_NOTE_SERIOUS,
                              "{} was recorded only in part, in {count} run{s}: it closed the recording's descriptor "
                              "and could not open the file again, as after a change of user or of root folder.",
                              NULL},
    [PKP_ABSENT_ENVIRONMENT] = ABSENT("environment", "it was started without the sampler's variables, by a raw system "
                                                     "call, or by `system` or `popen` in a program with threads."),
    [PKP_ABSENT_RAW_FORK] = ABSENT("raw-fork", "it was made by `clone` or `_Fork`, which run no fork handlers."),
};

static const struct pk_note_kind running_note = {
    "process.still-running", PK_NOTE_SERIOUS,
    "The command ended, but left {count} of its processes still running, such as {} ({}). What they hold is no leak. "
    "To go on recording a daemon, use -o, or keep it in the foreground.",
    NULL};

bool pkp_survey_still_running(struct pkp_import *pkp, struct pkp_stream *stream, struct pk_error *err) {
    (void)err;
    pkp->images.items[stream->image].outlived = true;
    return true;
}

/* "postgres: ann shop idle" and "postgres: ann shop SELECT" are one process. Less than two words say too little. */
static struct pk_text shared_words(struct pk_text old, struct pk_text new) {
    size_t length = 0, words = 0;
    for (size_t i = 0; i <= old.length && i <= new.length; i++) {
        bool old_ends = i == old.length || old.at[i] == ' ', new_ends = i == new.length || new.at[i] == ' ';
        if (old_ends && new_ends)
            length = i, words++;
        else if (old_ends || new_ends || old.at[i] != new.at[i])
            break;
    }
    return words < 2 ? new : (struct pk_text){new.at, length};
}

/* A command line of one argument, which has a space or is not the one that the program began with, is a title. */
bool pkp_survey_title(struct pkp_import *pkp, struct pkp_stream *stream, struct pk_error *err) {
    struct pkp_image *image = &pkp->images.items[stream->image];
    struct pk_text title = pk_text_trim(pkp_text(&stream->position.fields));
    struct pk_text command = pk_text_of(pk_run_text(pkp->run, image->command));
    bool is_first = command.length == title.length && memcmp(command.at, title.at, title.length) == 0;
    const char *space = title.length ? memchr(title.at, ' ', title.length) : NULL;
    if (!title.length || (is_first && (!space || title.at[0] == '/' || title.at[0] == '.')) ||
        (!space && !is_first && memchr(title.at, '/', title.length)))
        return true;
    const char *slash = memrchr(title.at, '/', space ? (size_t)(space - title.at) : title.length);
    if (slash)
        title = (struct pk_text){slash + 1, title.length - (size_t)(slash + 1 - title.at)};
    /* A forked child has its parent's title until it sets its own. */
    if (image->has_own_title && is_first)
        return true;
    if (image->has_own_title)
        title = shared_words(pk_text_of(pk_run_text(pkp->run, image->name)), title);
    image->has_own_title = !is_first;
    return pk_run_string(pkp->run, title, &image->name, err);
}

bool pkp_note_missing_processes(struct pkp_import *pkp, struct pk_error *err) {
    for (size_t i = 0; i < pkp->reader.absentee_count; i++) {
        const struct pkp_absentee *absentee = &pkp->reader.absentees[i];
        if (!pk_run_add_note(pkp->run, &absence_notes[absentee->cause],
                             PK_NOTE_VALUES(PK_STRING(absentee->name), PK_INT(absentee->count)), err))
            return false;
    }
    const struct pkp_image *example = NULL;
    int64_t running = 0;
    for (size_t i = 0; i < pkp->images.count; i++) {
        const struct pkp_image *image = &pkp->images.items[i];
        if (image->outlived && !image->exited && !image->replaced && !image->stopped && !running++)
            example = image;
    }
    if (!example)
        return true;
    struct pk_profile *profile = pk_run_profile(pkp->run);
    profile->ending = profile->ending == PK_ENDING_CLEAN ? PK_ENDING_UNKNOWN : profile->ending;
    return pk_run_add_note(
        pkp->run, &running_note,
        PK_NOTE_VALUES(PK_INT(running), PK_STRING(pk_run_text(pkp->run, example->name)), PK_INT(example->pid)), err);
}
