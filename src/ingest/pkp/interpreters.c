/* The record of an interpreter whose stacks could not be read. */
#include "ingest/pkp/pkp.h"

#include <stdio.h>

static const struct pk_note_kind unread = {
    "python.unread", PK_NOTE_CAUTION,
    "Stacks have only native frames, and small objects are not counted, where Python is {}. profkit reads the "
    "ordinary builds of CPython 3.9 to 3.14.",
    NULL};

bool pkp_replay_unread_interpreter(struct pkp_import *pkp, struct pkp_stream *stream, struct pk_error *err) {
    static const char *const builds[] = {[PKP_UNREAD_VERSION] = "version",
                                         [PKP_UNREAD_PREVIEW] = "a preview of",
                                         [PKP_UNREAD_DEBUG] = "a debug build of",
                                         [PKP_UNREAD_FREE_THREADED] = "a free-threaded build of",
                                         [PKP_UNREAD_BUILD] = "an unknown build of"};
    struct pk_cursor *fields = &stream->position.fields;
    uint64_t language = pk_cursor_varint(fields), why = pk_cursor_varint(fields);
    unsigned major = (uint8_t)pk_cursor_varint(fields), minor = (uint8_t)pk_cursor_varint(fields);
    char which[64] = "older than 3.9";
    if (major)
        snprintf(which, sizeof which, "%s %u.%u", builds[why && why < PK_COUNT(builds) ? why : PKP_UNREAD_BUILD], major,
                 minor);
    return language != PKP_LANGUAGE_PYTHON || pk_run_add_note(pkp->run, &unread, PK_NOTE_VALUES(PK_STRING(which)), err);
}
