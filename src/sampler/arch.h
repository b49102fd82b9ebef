/* All that depends on the CPU. Elsewhere than on x86-64, every stack comes from libgcc's unwinder. */
#ifndef PK_SAMPLER_ARCH_H
#define PK_SAMPLER_ARCH_H

#include <errno.h>
#include <stdbool.h>
#include <stdint.h>
#include <ucontext.h>

_Static_assert(sizeof(void *) == 8 && __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "64-bit little-endian only");

/* Where an unwind starts. */
struct pk_site {
    uintptr_t pc, sp, fp;
    bool interrupted; /* `pc` is about to run; otherwise it is a return address */
};

#if defined(__x86_64__)

enum { PK_ARCH_HAS_RULES = 1 };

/* The caller of the function that this appears in, which must not be inlined. */
#define PK_CALL_SITE()                                                                                                 \
    ((struct pk_site){.pc = (uintptr_t)__builtin_return_address(0),                                                    \
                      .sp = (uintptr_t)__builtin_frame_address(0) + 16,                                                \
                      .fp = *(const uintptr_t *)__builtin_frame_address(0)})

static inline struct pk_site pk_arch_interrupted_site(const ucontext_t *context) {
    const greg_t *regs = context->uc_mcontext.gregs;
    return (struct pk_site){(uintptr_t)regs[REG_RIP], (uintptr_t)regs[REG_RSP], (uintptr_t)regs[REG_RBP], true};
}

/* Whether the signal made a system call fail. */
static inline bool pk_arch_broke_call(const ucontext_t *context) {
    return context->uc_mcontext.gregs[REG_RAX] == -EINTR;
}

static inline void pk_arch_relax(void) {
    __builtin_ia32_pause();
}

/* A counter that runs at about the CPU's speed, or always 0. */
static inline uint64_t pk_arch_cycles(void) {
    return __builtin_ia32_rdtsc();
}

#elif defined(__aarch64__)

enum { PK_ARCH_HAS_RULES = 0 };

#define PK_CALL_SITE() ((struct pk_site){.pc = (uintptr_t)__builtin_return_address(0)})

static inline struct pk_site pk_arch_interrupted_site(const ucontext_t *context) {
    return (struct pk_site){.pc = context->uc_mcontext.pc, .interrupted = true};
}

static inline bool pk_arch_broke_call(const ucontext_t *context) {
    return (int64_t)context->uc_mcontext.regs[0] == -EINTR;
}

static inline void pk_arch_relax(void) {
    __asm__ volatile("yield");
}

static inline uint64_t pk_arch_cycles(void) {
    return 0;
}

#else
#error "the sampler does not know this CPU"
#endif

#endif
