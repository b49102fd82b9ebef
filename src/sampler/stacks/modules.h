/* The executables and libraries that stacks have passed through. A module is identified by its place and its build,
 * so one that is loaded where another was unloaded is a new module, and `dlopen` needs no wrapper.
 * Lock-free and safe in a signal handler. Modules are never freed. */
#ifndef PK_SAMPLER_STACKS_MODULES_H
#define PK_SAMPLER_STACKS_MODULES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct pk_module {
    uintptr_t start, end;
    uintptr_t bias; /* run-time address minus address in the file */
    const unsigned char *eh_frame_hdr;
    uint64_t tag;   /* its number, shifted to make a frame word */
    bool hidden;    /* the sampler's own library */
    bool permanent; /* it is never unloaded, as are those that came with the program */
    bool is_program;
    uint32_t build_id_length, build_id_offset;
    unsigned char build_id[64];
    uint64_t name_hash;
    char path[];
};

/* A frame word is an address under the number of its module, which is 0 for code in none. */
enum { PK_FRAME_ADDRESS_BITS = 48 };

static inline uintptr_t pk_frame_address(uint64_t word) {
    return word & ((UINT64_C(1) << PK_FRAME_ADDRESS_BITS) - 1);
}

/* Call once, outside a signal handler, before the others. */
void pk_modules_init(void);

/* From now on, `tell` hears of each module when it is first met, perhaps in a signal handler. */
struct link_map;
void pk_modules_on_new(void (*tell)(const struct link_map *module));

/* The program, which heads the loader's list. Taking that from `_r_debug` would make the loader a dependency, and move
 * it ahead of libraries that look for it with RTLD_NEXT, as AddressSanitizer's does. */
const struct link_map *pk_modules_first(void);

/* NULL if no module holds `address`, or too many are known. */
const struct pk_module *pk_module_at(uintptr_t address);
const struct pk_module *pk_module_of_frame(uint64_t word);

static inline uint64_t pk_frame_at(uintptr_t address) {
    const struct pk_module *module = pk_module_at(address);
    return address | (module ? module->tag : 0);
}

#endif
