/* Makes one of profkit's own allocations or writes fail. The program must be linked with --wrap for each function that
 * faults.c wraps. Calls inside shared libraries are not seen.
 *
 * Containers allocate once in many insertions, so an insertion counts as an allocation too, the first time that it is
 * made from each call stack. That reaches the error path of every caller. */
#ifndef PK_TESTS_FAULTS_H
#define PK_TESTS_FAULTS_H

#include "base/error.h"

/* Fails the call with this number, counting from 1 and from now. 0 fails none. */
void faults_begin(unsigned long call);
/* Gives the error that the failed call should cause, or PK_OK if there were fewer calls. */
enum pk_code faults_end(void);

#endif
