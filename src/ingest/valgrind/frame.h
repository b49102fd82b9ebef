/* A frame as Valgrind's tools write it: "0xADDRESS: NAME (FILE:LINE)", or "(in MODULE)". */
#ifndef PK_INGEST_VALGRIND_FRAME_H
#define PK_INGEST_VALGRIND_FRAME_H

#include "model/run.h"

struct pk_valgrind_frame {
    pk_frame_id id;
    uint64_t address;
};

PK_MUST_USE bool pk_valgrind_frame_read(struct pk_run *run, struct pk_text text, struct pk_valgrind_frame *out,
                                        struct pk_error *err);
/* Moves `*stack` one call deeper. `caller` is zeroed at the root. */
PK_MUST_USE bool pk_valgrind_frame_push(struct pk_run *run, pk_stack_id *stack, struct pk_valgrind_frame caller,
                                        struct pk_valgrind_frame callee, struct pk_error *err);

#endif
