/* Turns V8's CPU profiles into samples. V8 samples elapsed time, so `wall` has all of it, and `cpu` all but "(idle)".
 */
#ifndef PK_INGEST_V8_TICKS_H
#define PK_INGEST_V8_TICKS_H

#include "ingest/v8/profile.h"

/* One file's. Set the first four and zero the rest. */
struct pk_v8_ticks {
    const struct pk_v8_functions *functions; /* finished */
    pk_weight origin_us;                     /* when the file's time starts */
    bool without_wall;                       /* something else feeds that measure */
    bool may_lack_nodes;                     /* its profiles came in pieces, and some may be lost */
    bool lacks_nodes;
    struct pk_events *events; /* opened on first use; the caller finishes and closes it */
};

PK_MUST_USE bool pk_v8_ticks_add(struct pk_v8_ticks *ticks, const struct pk_v8_profile *profile, struct pk_error *err);

#endif
