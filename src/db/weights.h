/* Writing a run's weights, and what is derived from them. Private to db/. */
#ifndef PK_DB_WEIGHTS_H
#define PK_DB_WEIGHTS_H

#include "db/writer.h"

/* The work of a pk_task, on a struct pk_writer. In an append it adds to what is stored, and needs the store. */
PK_MUST_USE bool pk_weights_write(void *writer, struct pk_error *err);

#endif
