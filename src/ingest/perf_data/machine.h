/* The recorded machine as its records tell it: what each thread is called, and which code each process has where. */
#ifndef PK_INGEST_PERF_DATA_MACHINE_H
#define PK_INGEST_PERF_DATA_MACHINE_H

#include "ingest/perf_data/header.h"
#include "ingest/perf_data/records.h"
#include "symbol/kernel_frames.h"
#include "symbol/resolver.h"
#include "unwind/remote/space.h"

struct pk_perf_process {
    uint32_t pid;
    struct pk_space space;
    pk_module_id jit; /* 0 until it is needed */
};

/* Set the first three fields and zero the rest. */
struct pk_perf_machine {
    const struct pk_perf_data_header *header;
    struct pk_resolver *resolver; /* which it closes */
    bool unwinds;

    struct pk_kernel_frames kernel;
    PK_VEC(struct pk_perf_process) processes;
    struct pk_map process_ids, thread_names, module_ids;
    struct pk_strtab names;
    struct pk_binaries binaries;
    PK_VEC(pk_module_id) modules; /* by the id of a pk_placed */
    size_t ranges;
};

/* Follows a record of a mapping, a name or a fork, and ignores others. */
PK_MUST_USE bool pk_perf_machine_follow(struct pk_perf_machine *machine, const struct pk_perf_record *record,
                                        struct pk_error *err);
/* The pointer is valid until the next call of either function. */
PK_MUST_USE bool pk_perf_machine_process(struct pk_perf_machine *machine, uint32_t pid, struct pk_perf_process **out,
                                         struct pk_error *err);
/* The module of a process's code that lies in no binary. */
PK_MUST_USE bool pk_perf_machine_jit(struct pk_perf_machine *machine, struct pk_perf_process *process,
                                     struct pk_error *err);
void pk_perf_machine_fini(struct pk_perf_machine *machine);

#endif
