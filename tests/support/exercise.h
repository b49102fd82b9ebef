/* Takes untrusted bytes as far as a user's commands would. An error is a fine outcome. A crash, a sanitizer's report or
 * a broken promise (an error without a message, rows that do not add up to the total) ends the process. */
#ifndef PK_TESTS_EXERCISE_H
#define PK_TESTS_EXERCISE_H

#include "model/run.h"

/* Keeps the perf.data importer from handing such bytes to the user's perf. Call it first. */
void exercise_prepare(void);

/* The name of a target, or NULL past the last: each importer, "any" to recognize the format, and those below. */
const char *exercise_target_at(size_t index);
/* True if the bytes were accepted. */
bool exercise(const char *target, struct pk_text bytes);

/* `type` is an importer's name, or NULL to recognize the format. */
bool exercise_import(struct pk_text bytes, const char *type);
/* "store": accepted if its newest run loads. */
bool exercise_store(struct pk_text bytes);
/* "events": edits to the event chunks of a fixture, made inside their checksums. Accepted if every report succeeds. */
bool exercise_events(struct pk_text bytes);
/* "symbols": an ELF file, or else a perf-PID.map. */
bool exercise_symbols(struct pk_text bytes);
/* "unwind-table": the bodies of a CIE and an FDE. Accepted if they give a rule that needs no help from libgcc. */
bool exercise_unwind_table(struct pk_text bytes);

/* For the targets. */
void exercise_insist(bool kept, const char *promise);
/* Passes `ok` on. */
bool exercise_outcome(bool ok, const struct pk_error *err);
/* Returns how many of the reports were refused because the run is damaged. */
size_t exercise_reports(struct pk_run *run);

#endif
