/* Finds the blocks that no pointer reaches, in a process that waits at its exit. */
#ifndef PK_RECORD_MEMORY_LEAKS_H
#define PK_RECORD_MEMORY_LEAKS_H

#include "record/memory/areas.h"
#include "record/monitor.h"

/* Serves the request in the file's header. Writes LOST records, or none if the process cannot be read, which the
 * importer reports. */
void pk_leaks_search(struct pk_monitor *monitor, struct pk_process *process, struct pk_map *module_bytes);

#endif
