/* Reads a profile of any known format into a run. */
#ifndef PK_INGEST_IMPORT_H
#define PK_INGEST_IMPORT_H

#include "ingest/kit/importer.h"

/* Adds the file, or standard input for "-", as one more profile. Errors name the file. After one, free the run.
 * Call pk_run_validate after the last file. */
PK_MUST_USE bool pk_import_file(struct pk_run *run, const char *path, struct pk_import_options *options,
                                struct pk_error *err);
/* The same for bytes in memory: the entry point for tests and fuzzers. */
PK_MUST_USE bool pk_import_memory(struct pk_run *run, struct pk_text bytes, struct pk_import_options *options,
                                  struct pk_error *err);
/* Releases the lists, and whatever was kept from one file for the next. */
void pk_import_options_fini(struct pk_import_options *options);

/* The formats in the order in which they are tried, then NULL. */
const struct pk_importer *pk_importer_at(size_t index);
/* Whether profiles are often named with this extension, which is given without its dot. */
bool pk_import_knows_extension(struct pk_text extension);

#endif
