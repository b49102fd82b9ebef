/* For --group=profile: a sample's profile becomes a label, so that every report can group by it as by any other. */
#ifndef PK_REPORT_QUERY_PROFILE_LABELS_H
#define PK_REPORT_QUERY_PROFILE_LABELS_H

#include "model/run.h"

struct pk_profile_labels {
    uint32_t *columns;  /* by set of labels: sets that the groups cannot tell apart share one */
    pk_labels_id *sets; /* by profile and column; NULL unless the groups have `profile` */
    size_t column_count;
};

/* On failure too, release `out` with pk_profile_labels_fini. */
PK_MUST_USE bool pk_profile_labels_init(struct pk_profile_labels *out, struct pk_run *run, const char *groups,
                                        struct pk_error *err);
void pk_profile_labels_fini(struct pk_profile_labels *labels);

static inline pk_labels_id pk_profile_labels_of(const struct pk_profile_labels *labels, struct pk_sample sample) {
    return labels->sets ? labels->sets[sample.profile * labels->column_count + labels->columns[sample.labels]]
                        : sample.labels;
}

#endif
