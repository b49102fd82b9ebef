/* Files that people bring, and that no importer reads. */
#ifndef PK_INGEST_FOREIGN_H
#define PK_INGEST_FOREIGN_H

#include "base/text.h"

/* What a file that starts so is, and what to do with it; or NULL. */
const char *pk_foreign_advice(struct pk_text head);

#endif
