/* The record of what could not be read of an interpreter. */
#include "ingest/pkp/pkp.h"

#include <stdio.h>

static const struct pk_note_kind
    unknown_build = {"python.unread", PK_NOTE_CAUTION,
                     "Stacks have only native frames, and small objects are not counted, where Python is {}. profkit "
                     "reads the ordinary builds of CPython 3.9 to 3.14.",
                     NULL},
    closed = {"python.closed", PK_NOTE_CAUTION,
              "Stacks lack Python's frames, since the process could not be traced. End any debugger that holds it, run "
              "profkit with sudo, or start the program with `profkit record`.",
              NULL},
    no_objects = {"python.no-objects", PK_NOTE_SERIOUS,
                  "Python's objects of up to 512 bytes are not counted, as they never are with --leaks, where Python "
                  "came with a plugin, or once it stops a tracemalloc that ran before --pid. Run the program with "
                  "PYTHONMALLOC=malloc to count them.",
                  PK_CONCERNS_HEAP},
    late_faults = {"python.late-faults", PK_NOTE_CAUTION,
                   "In Python a page fault is charged to where its thread is a moment later, which may be another "
                   "line. The heap measures of --heap have the very line.",
                   "touched"};

bool pkp_replay_unread_interpreter(struct pkp_import *pkp, struct pkp_stream *stream, struct pk_error *err) {
    static const struct {
        const struct pk_note_kind *note;
        const char *build;
    } causes[] = {{&unknown_build, "an unknown build of"},
                  [PKP_UNREAD_VERSION] = {&unknown_build, "version"},
                  [PKP_UNREAD_PREVIEW] = {&unknown_build, "a preview of"},
                  [PKP_UNREAD_DEBUG] = {&unknown_build, "a debug build of"},
                  [PKP_UNREAD_FREE_THREADED] = {&unknown_build, "a free-threaded build of"},
                  [PKP_UNREAD_BUILD] = {&unknown_build, "an unknown build of"},
                  [PKP_UNREAD_CLOSED] = {&closed, NULL},
                  [PKP_UNREAD_OBJECTS] = {&no_objects, NULL},
                  [PKP_UNREAD_AT_FAULTS] = {&late_faults, NULL}};
    struct pk_cursor *fields = &stream->position.fields;
    uint64_t language = pk_cursor_varint(fields), why = pk_cursor_varint(fields);
    unsigned major = (uint8_t)pk_cursor_varint(fields), minor = (uint8_t)pk_cursor_varint(fields);
    char which[64] = "older than 3.9";
    why = why < PK_COUNT(causes) ? why : 0;
    if (major && causes[why].build)
        snprintf(which, sizeof which, "%s %u.%u", causes[why].build, major, minor);
    return language != PKP_LANGUAGE_PYTHON ||
           pk_run_add_note(pkp->run, causes[why].note, causes[why].build ? PK_NOTE_VALUES(PK_STRING(which)) : NULL,
                           err);
}
