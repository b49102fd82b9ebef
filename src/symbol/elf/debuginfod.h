/* Debug files from the servers that DEBUGINFOD_URLS names. Without that variable, nothing is loaded or fetched. */
#ifndef PK_SYMBOL_ELF_DEBUGINFOD_H
#define PK_SYMBOL_ELF_DEBUGINFOD_H

/* The path of the debug file in libdebuginfod's cache, to be freed, or NULL. Not thread-safe. */
char *pk_debuginfod_find(const char *build_id);

/* Why a search has failed, other than that the servers lack the file, or NULL. No server is asked after that. */
const char *pk_debuginfod_problem(void);

#endif
