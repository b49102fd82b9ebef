/* What Firefox itself and `perf script report gecko` write, before the Firefox Profiler has processed it. A frame is
 * one string, such as an address in its process, and each process has its own libraries and its own start. */
#ifndef PK_INGEST_FIREFOX_GECKO_H
#define PK_INGEST_FIREFOX_GECKO_H

#include "ingest/firefox/tables.h"

/* Gives the tables of such a file the columns and the times that a processed one has. */
PK_MUST_USE bool pk_gecko_process(struct pk_firefox_file *file, struct pk_error *err);

#endif
