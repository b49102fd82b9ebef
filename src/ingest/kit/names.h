/* Names that an importer puts together. */
#ifndef PK_INGEST_KIT_NAMES_H
#define PK_INGEST_KIT_NAMES_H

#include "model/run.h"

/* Interns what the memory output `text` holds, and releases it. */
PK_MUST_USE bool pk_name_intern(struct pk_run *run, struct pk_out *text, pk_string_id *id, struct pk_error *err);
/* Moves `*name` to its readable form, if it is mangled. */
PK_MUST_USE bool pk_name_demangle(struct pk_run *run, pk_string_id *name, struct pk_error *err);
/* What stands between a module and a number: an address in the process, or an offset in the module. */
enum { PK_AT_ADDRESS = '@', PK_AT_OFFSET = '+' };
/* Names the function of a frame after where it is, as "libz.so@0x7f12" or, with no module, "0x7f12". */
PK_MUST_USE bool pk_name_address(struct pk_run *run, struct pk_frame *frame, char sign, uint64_t address,
                                 struct pk_error *err);
/* The same, with the number as a file spells it. */
PK_MUST_USE bool pk_name_place(struct pk_run *run, struct pk_frame *frame, char sign, struct pk_text number,
                               struct pk_error *err);
/* Sets a thread's or a process's label to "NAME (ID)", or to whichever of the two is not empty, if any. */
PK_MUST_USE bool pk_name_owner(struct pk_run *run, pk_labels_id *labels, const char *key, struct pk_text name,
                               struct pk_text id, struct pk_error *err);
/* The same, with an id that is `prefix`, which is short, and a number. */
PK_MUST_USE bool pk_name_numbered_owner(struct pk_run *run, pk_labels_id *labels, const char *key, struct pk_text name,
                                        const char *prefix, uint64_t number, struct pk_error *err);
/* Reads --measure, which is NAME or NAME:UNIT. `*unit` and `*factor` come in as the file has them, and change only if
 * its weights are plain counts. */
PK_MUST_USE bool pk_name_measure(struct pk_run *run, const char *option, pk_string_id *name, const char **unit,
                                 int64_t *factor, struct pk_error *err);

#endif
