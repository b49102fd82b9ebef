/* Reading the short tables of a run, which describe it. Private to db/. */
#ifndef PK_DB_HEAD_H
#define PK_DB_HEAD_H

#include "db/origin.h"

/* Its name and kind, its profiles and their properties, and its measures. */
PK_MUST_USE bool pk_head_read(struct pk_run *run, struct pk_error *err);
/* Its notes and tags, and the list of its chunks. */
PK_MUST_USE bool pk_head_read_attachments(struct pk_run *run, struct pk_error *err);

#endif
