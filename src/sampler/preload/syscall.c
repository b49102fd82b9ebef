/* Some programs go round libc's own functions with `syscall`, and so round their wrappers. */
#include <linux/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "sampler/preload/preload.h"

/* Declared here with all six arguments, which the calling conventions allow, so that passing them on is a jump. */
long pk_syscall(long number, long a, long b, long c, long d, long e, long f) __asm__("syscall");

__attribute__((section("pk_next"), used)) static struct pk_next next = {.name = "syscall"};

_Atomic bool pk_preload_is_sandboxed;

// NOLINTBEGIN(performance-no-int-to-ptr): the kernel's arguments are words
PK_EXPORT long pk_syscall(long number, long a, long b, long c, long d, long e, long f) {
    if (number == SYS_rt_sigaction && pk_preload_raw_sigaction(a, (const void *)b, (void *)c, d))
        return 0;
    if (number == SYS_execve && a)
        return execve((const char *)a, (char **)b, (char **)c);
    /* libseccomp first asks what there is, with no filter. */
    if ((number == SYS_seccomp && c) || (number == SYS_prctl && (int)a == PR_SET_SECCOMP))
        pk_preload_is_sandboxed = true;
    /* An allocator may come here while it starts, when dlsym would call it back. */
    __typeof__(&pk_syscall) real = (__typeof__(&pk_syscall))pk_peek(&next.address);
    return real ? real(number, a, b, c, d, e, f) : pk_arch_syscall(number, a, b, c, d, e, f);
}
// NOLINTEND(performance-no-int-to-ptr)

long pk_prctl(int option, long a, long b, long c, long d) __asm__("prctl");

PK_EXPORT long pk_prctl(int option, long a, long b, long c, long d) {
    return pk_syscall(SYS_prctl, option, a, b, c, d, 0);
}
