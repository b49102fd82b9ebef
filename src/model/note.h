/* A note says how far to trust a figure. It is a kind with values, and its sentence is made when it is shown.
 *
 * Declare a kind beside the code that finds it out. A stored note carries its kind's wording and severity, so there is
 * no list of kinds, and a store may hold kinds that this build has never heard of. */
#ifndef PK_MODEL_NOTE_H
#define PK_MODEL_NOTE_H

#include "base/io/out.h"
#include "base/value.h"

/* The values are stored. A note that was stored without one is a caution. */
enum pk_severity {
    PK_NOTE_HINT = 1, /* the figures are right: this says what they are, or what else to try */
    PK_NOTE_CAUTION,  /* they are rough, or some names are missing */
    PK_NOTE_SERIOUS,  /* they are incomplete, or not what was asked for */
};

struct pk_note_kind {
    const char *name; /* "AREA.WHAT", which is stored and never changes */
    enum pk_severity severity;
    /* Whole sentences. Each of these stands for the next value: {} as it is, and {count}, {bytes} and {ns} as an amount
     * of that unit. {s} takes no value, and is "s" unless the one before it was 1. */
    const char *wording;
    const char *concerns; /* the name of a measure, a unit, PK_CONCERNS_HEAP, or NULL for every measure */
};

/* The values of a note: PK_NOTE_VALUES(PK_INT(count), PK_STRING(path)). A note without any takes NULL. */
#define PK_NOTE_VALUES(...) ((const struct pk_value[]){__VA_ARGS__, PK_NULL})

/* Appends the values as one line of text, the form in which a run keeps them. Long texts are cut. */
void pk_note_pack(const struct pk_value *values, struct pk_out *out);
/* Appends the sentence. Any wording and any values will do, since both may come from a file. */
void pk_note_word(const char *wording, struct pk_text packed, struct pk_out *out);

#endif
