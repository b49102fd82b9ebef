/* The records of sampling from outside. */
#ifndef PK_INGEST_PKP_OUTSIDE_H
#define PK_INGEST_PKP_OUTSIDE_H

#include "ingest/pkp/pkp.h"

pkp_handler pkp_survey_outside, pkp_survey_kernel, pkp_survey_missed, pkp_replay_touch, pkp_replay_unsampled;
extern const struct pkp_part pkp_part_outside;

PK_MUST_USE bool pkp_push_kernel(struct pkp_import *pkp, uint64_t address, pk_stack_id *stack, struct pk_error *err);

#endif
