/* What a resolver knows of one binary. All the modules with one path and build id share it, since the processes of a
 * tree map the same libraries. Private to src/symbol. */
#ifndef PK_SYMBOL_MODULE_FILE_H
#define PK_SYMBOL_MODULE_FILE_H

#include "base/containers/map.h"
#include "model/run.h"
#include "symbol/jit/map.h"
#include "symbol/locate.h"

struct pk_module_file {
    pk_string_id path, build_id; /* the run's */
    const char *raw_path;        /* not escaped */
    bool is_program, is_jit, is_located;
    enum pk_language runs;      /* as a runtime */
    bool interprets;            /* V8's interpreter was met, running a function that has no code of its own */
    bool names_bytecode;        /* a stack passed through JIT code that stands for an interpreted function */
    uint32_t pid;               /* of JIT code */
    bool is_mapped_differently; /* than a loader would map the binary that was found */
    struct pk_located_binary located;
    struct pk_jit_map jit;
    struct pk_map sites;     /* by offset: where its frames start in the resolver's pool */
    size_t unnamed, outside; /* addresses without a name, and those of them that lie in no code */
};

#endif
