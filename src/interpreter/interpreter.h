/* The stacks of a program that an interpreter runs, read from the interpreter's memory with no help from it. The
 * sampler uses this inside the process and `record` from outside, so nothing here allocates or locks, and every read is
 * guarded. A language is one pk_interpreter_kind, and a row in interpreter.c. */
#ifndef PK_INTERPRETER_INTERPRETER_H
#define PK_INTERPRETER_INTERPRETER_H

#include "interpreter/exports.h"
#include "sampler/format.h"

/* One call of an interpreted function. It has no padding, so stacks can be compared as bytes. */
struct pk_call {
    uint64_t code;    /* the address of the function's code */
    int32_t position; /* in that code */
    uint32_t era;     /* 0, or the caller's way to tell codes that have had one address in turn */
    uint64_t anchor;  /* an address in the stack frame of the native function that interprets it, or PK_NO_ANCHOR */
};
#define PK_NO_ANCHOR UINT64_MAX

/* Where a call is in the source. The bytes up to the second NUL identify it. */
struct pk_source_place {
    uint32_t line;
    uint32_t first_line;         /* of the function if its name is not qualified, otherwise 0 */
    char text[2 * PKP_MAX_TEXT]; /* the function and then the file, in UTF-8, each with a NUL */
};

/* Innermost first. */
struct pk_native_stack {
    const uint64_t *words; /* each has its address in the low PK_ADDRESS_BITS */
    const uint64_t *cfas;  /* where each frame ends, or UINT64_MAX if that is unknown */
    size_t count;
};
enum { PK_ADDRESS_BITS = 48 };

struct pk_interpreter {
    const struct pk_interpreter_kind *kind;
    enum pkp_unread unread; /* why its stacks cannot be read, or 0 */
    uint32_t major, minor;  /* 0 if unknown */
    uint64_t own[24];       /* the kind's */
};

struct pk_interpreter_kind {
    enum pkp_language language;
    /* False if the module is not this interpreter. Only what its file holds can be read here. */
    bool (*open)(struct pk_interpreter *interpreter, const struct pk_exports *exports);

    /* These two give what `walk` takes, or 0 for a thread that the interpreter does not know. The first is for the
     * calling thread, and clears `*settled` if other threads may be freeing what it leads to. The second is for the
     * thread whose pthread_t is at most a page below `descriptor`; `last` is what it gave before, or 0. */
    uint64_t (*own_thread)(const struct pk_interpreter *interpreter, bool *settled);
    uint64_t (*find_thread)(const struct pk_interpreter *interpreter, struct pk_host_memory *memory,
                            uint64_t descriptor, uint64_t last);

    /* Stores the thread's calls, innermost first, and returns how many. */
    size_t (*walk)(const struct pk_interpreter *interpreter, struct pk_host_memory *memory, uint64_t thread,
                   struct pk_call *calls, size_t capacity);
    /* Finds the anchors that `walk` could not. */
    void (*anchor)(const struct pk_interpreter *interpreter, const struct pk_native_stack *native,
                   struct pk_call *calls, size_t count);
    /* False for a call that the language's own tracebacks leave out, or that cannot be read. */
    bool (*describe)(const struct pk_interpreter *interpreter, struct pk_host_memory *memory,
                     const struct pk_call *call, struct pk_source_place *place);
};

extern const struct pk_interpreter_kind pk_cpython;

/* False if the module is no interpreter. */
bool pk_interpreter_open(struct pk_interpreter *interpreter, const struct pk_exports *exports);

#endif
