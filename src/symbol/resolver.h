/* Turns the addresses of one profile into frames of its run: function, file, line and inlined callers.
 *
 * Open a resolver, add the modules, resolve addresses in any order, then finish. A binary is only read when one of
 * its addresses is asked for, and asking again costs one hash probe. A binary that is missing, damaged or of another
 * build is no error: its addresses get names such as "libx.so+0x1f0", and pk_resolver_finish says why in a note.
 * Not thread-safe. */
#ifndef PK_SYMBOL_RESOLVER_H
#define PK_SYMBOL_RESOLVER_H

#include "model/run.h"
#include "symbol/jit/map.h"
#include "symbol/search.h"

/* One mapping of a binary into a process. The texts are copied. */
struct pk_module {
    struct pk_text path;
    struct pk_text build_id; /* in hexadecimal; empty if unknown */
    uint64_t start, end;     /* the addresses that it covers */
    uint64_t file_offset;    /* of `start`; unused if there is a bias */
    uint64_t bias;           /* a run-time address minus its link-time address: `dlpi_addr` */
    bool has_bias;
    bool is_relative; /* its addresses count from that of its first segment, wherever it was loaded */
    bool is_segment;  /* it is one line of /proc/PID/maps, so its extent can betray another build */
    bool is_program;  /* the main executable, which a --binary of another name can stand for */
};

typedef uint32_t pk_module_id; /* from 1, in the order added; 0 is no module */

/* The frames at one address: the function, then the calls inlined into it. There is at least one. */
struct pk_frames {
    const pk_frame_id *items;
    size_t count;
};

struct pk_resolver;
struct pk_elf;

PK_MUST_USE bool pk_resolver_open(struct pk_run *run, struct pk_symbol_search search, struct pk_resolver **out,
                                  struct pk_error *err);
/* Adds notes to the run's newest profile about what could not be resolved, and how to supply it. */
PK_MUST_USE bool pk_resolver_finish(struct pk_resolver *resolver, struct pk_error *err);
void pk_resolver_close(struct pk_resolver *resolver);

/* Modules may overlap, as those of different processes or times do. */
PK_MUST_USE bool pk_resolver_add_module(struct pk_resolver *resolver, const struct pk_module *module, pk_module_id *id,
                                        struct pk_error *err);
/* Offers a copy of the binary that was at `path`, which the profile has brought along. Call it before resolving. */
PK_MUST_USE bool pk_resolver_offer_binary(struct pk_resolver *resolver, const char *path, struct pk_text bytes,
                                          struct pk_error *err);
/* Adds the module for a process's addresses that lie in no binary. If its map is left empty, they are named by the
 * perf-PID.map and jit-PID.dump at --binary, beside the profile or in /tmp. pk_resolver_find never gives it. */
PK_MUST_USE bool pk_resolver_add_jit(struct pk_resolver *resolver, uint32_t pid, pk_module_id *id,
                                     struct pk_error *err);
/* The map of such a module, to be filled before resolving. The pointer is valid until a module is added. */
struct pk_jit_map *pk_resolver_jit_map(struct pk_resolver *resolver, pk_module_id module);
/* Looks for a module's binary now. `*elf` is NULL if there is none, and otherwise lives as long as the resolver. */
PK_MUST_USE bool pk_resolver_elf(struct pk_resolver *resolver, pk_module_id module, const struct pk_elf **elf,
                                 struct pk_error *err);
/* The module that covers `address`, or 0: for a profile whose modules do not overlap. */
pk_module_id pk_resolver_find(struct pk_resolver *resolver, uint64_t address);

/* `address` is a run-time address; subtract 1 from a return address first. `frames` is valid until the next call. */
PK_MUST_USE bool pk_resolver_frames(struct pk_resolver *resolver, pk_module_id module, uint64_t address,
                                    struct pk_frames *frames, struct pk_error *err);
/* Resolves `address` and moves `*stack` deeper by its frames. */
PK_MUST_USE bool pk_resolver_push(struct pk_resolver *resolver, pk_module_id module, uint64_t address,
                                  pk_stack_id *stack, struct pk_error *err);
/* The same for a JIT module, whose code comes and goes: the other two take the newest. The times are on
 * CLOCK_MONOTONIC. Lowers `*until_ns` to the time from which the address means other code. */
PK_MUST_USE bool pk_resolver_push_jit(struct pk_resolver *resolver, pk_module_id module, uint64_t address,
                                      int64_t now_ns, int64_t *until_ns, pk_stack_id *stack, struct pk_error *err);

/* Appends the name of the variable at a run-time address, or nothing. */
PK_MUST_USE bool pk_resolver_name_variable(struct pk_resolver *resolver, pk_module_id module, uint64_t address,
                                           struct pk_out *name, struct pk_error *err);

#endif
