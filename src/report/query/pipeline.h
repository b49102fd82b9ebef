/* The filters and then the transforms, for whatever reads a run's samples or events. */
#ifndef PK_REPORT_QUERY_PIPELINE_H
#define PK_REPORT_QUERY_PIPELINE_H

#include "report/query/filter.h"
#include "report/query/measure.h"
#include "report/query/profile_labels.h"
#include "report/query/transform.h"

struct pk_pipeline {
    struct pk_filter filter;
    struct pk_transform transform;
    struct pk_profile_labels profiles;
};

/* As for pk_transform_init. On failure too, release `out` with pk_pipeline_fini. */
PK_MUST_USE static inline bool pk_pipeline_init(struct pk_pipeline *out, struct pk_run *run,
                                                const struct pk_query *query, const char *measure,
                                                struct pk_notes *notes, struct pk_error *err) {
    *out = (struct pk_pipeline){0};
    return pk_filter_init(&out->filter, run, query, err) &&
           pk_transform_init(&out->transform, run, query, measure, notes, err) &&
           pk_profile_labels_init(&out->profiles, run, pk_query_group(run, query), err);
}

static inline void pk_pipeline_fini(struct pk_pipeline *pipeline) {
    pk_profile_labels_fini(&pipeline->profiles);
    pk_filter_fini(&pipeline->filter);
    pk_transform_fini(&pipeline->transform);
}

/* False if the filters drop the sample. Otherwise it is transformed. */
static inline bool pk_pipeline_pass(const struct pk_pipeline *pipeline, struct pk_sample *sample) {
    if (!pk_filter_keeps(&pipeline->filter, sample->stack, sample->labels))
        return false;
    sample->stack = pk_transform_stack(&pipeline->transform, sample->stack);
    sample->labels = pk_profile_labels_of(&pipeline->profiles, *sample);
    return true;
}

#endif
