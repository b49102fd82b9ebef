/* The sentences in which a report says how far to trust it. A zeroed list is empty. */
#ifndef PK_REPORT_NOTES_H
#define PK_REPORT_NOTES_H

#include "base/containers/strtab.h"

struct pk_notes {
    struct pk_strtab texts;
};

/* A note that is there already is not added again. Notes may hold names, so escape them on output. */
PK_MUST_USE bool pk_notes_add(struct pk_notes *notes, struct pk_error *err, const char *format, ...) PK_PRINTF(3, 4);

static inline size_t pk_notes_count(const struct pk_notes *notes) {
    return notes->texts.texts.count;
}

static inline const char *pk_notes_get(const struct pk_notes *notes, size_t index) {
    return notes->texts.texts.items[index].at;
}

static inline void pk_notes_fini(struct pk_notes *notes) {
    pk_strtab_fini(&notes->texts);
}

#endif
