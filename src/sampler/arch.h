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

/* The number of the system call that the kernel has set to start again after this signal, or -1. The instruction leaves
 * the address after it in rcx and the flags in r11. */
static inline long pk_arch_restarted_call(const ucontext_t *context) {
    const greg_t *regs = context->uc_mcontext.gregs;
    return regs[REG_RCX] == regs[REG_RIP] + 2 && regs[REG_R11] == regs[REG_EFL] ? (long)regs[REG_RAX] : -1;
}

/* Makes that call return instead. */
static inline void pk_arch_fail_call(ucontext_t *context, int error) {
    context->uc_mcontext.gregs[REG_RAX] = -error;
    context->uc_mcontext.gregs[REG_RIP] += 2;
}

static inline long pk_arch_raw_syscall(long number, long a, long b, long c, long d, long e, long f) {
    register long r10 __asm__("r10") = d, r8 __asm__("r8") = e, r9 __asm__("r9") = f;
    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
                     : "rcx", "r11", "memory");
    return number;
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

static inline long pk_arch_restarted_call(const ucontext_t *context) {
    (void)context;
    return -1;
}

static inline void pk_arch_fail_call(ucontext_t *context, int error) {
    context->uc_mcontext.regs[0] = (uint64_t)-error;
    context->uc_mcontext.pc += 4;
}

static inline long pk_arch_raw_syscall(long number, long a, long b, long c, long d, long e, long f) {
    register long x8 __asm__("x8") = number, x0 __asm__("x0") = a, x1 __asm__("x1") = b, x2 __asm__("x2") = c;
    register long x3 __asm__("x3") = d, x4 __asm__("x4") = e, x5 __asm__("x5") = f;
    __asm__ volatile("svc 0" : "+r"(x0) : "r"(x8), "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5) : "memory");
    return x0;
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

/* libc's `syscall`, without libc. */
static inline long pk_arch_syscall(long number, long a, long b, long c, long d, long e, long f) {
    long result = pk_arch_raw_syscall(number, a, b, c, d, e, f);
    if (result >= 0 || result < -4095)
        return result;
    errno = (int)-result;
    return -1;
}

#endif
