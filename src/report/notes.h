/* The notes of one report, each once, in the order that they were added. A zeroed list is empty. */
#ifndef PK_REPORT_NOTES_H
#define PK_REPORT_NOTES_H

#include "model/run.h"

struct pk_note_tag {
    uint32_t kind; /* an id of `kinds`; 0 for a note that was stored without one */
    enum pk_severity severity;
    bool is_aside; /* true, but of too little of the report to be shown unasked */
};

struct pk_notes {
    struct pk_strtab texts, kinds;
    PK_VEC(struct pk_note_tag) tags; /* by note */
};

/* Notes may hold names, so escape them on output. */
PK_MUST_USE bool pk_notes_put(struct pk_notes *notes, const struct pk_note_kind *kind, const struct pk_value *values,
                              struct pk_error *err);
PK_MUST_USE bool pk_notes_put_stored(struct pk_notes *notes, const struct pk_run *run, const struct pk_note *note,
                                     struct pk_error *err);
/* Adds another list's note, after "`prefix`: " unless that is NULL. */
PK_MUST_USE bool pk_notes_copy(struct pk_notes *notes, const struct pk_notes *from, size_t index, const char *prefix,
                               struct pk_error *err);
PK_MUST_USE bool pk_notes_add(struct pk_notes *notes, struct pk_error *err, const char *format, ...) PK_PRINTF(3, 4);
/* Fills `chosen` with the indexes of up to `most` notes, the most serious first, and gives their number. Among equals,
 * a kind that is not yet chosen goes first. */
size_t pk_notes_choose(const struct pk_notes *notes, size_t most, size_t *chosen);
/* Those that are not aside, of which alone pk_notes_choose chooses. */
size_t pk_notes_count_relevant(const struct pk_notes *notes);
void pk_notes_fini(struct pk_notes *notes);

static inline size_t pk_notes_count(const struct pk_notes *notes) {
    return notes->tags.count;
}

static inline const char *pk_notes_get(const struct pk_notes *notes, size_t index) {
    return notes->texts.texts.items[index].at;
}

static inline const char *pk_notes_kind(const struct pk_notes *notes, size_t index) {
    return pk_strtab_get(&notes->kinds, notes->tags.items[index].kind);
}

static inline bool pk_notes_is(const struct pk_notes *notes, size_t index, const struct pk_note_kind *kind) {
    return strcmp(pk_notes_kind(notes, index), kind->name) == 0;
}

#endif
