#include "record/attach/borrow.h"

#include "unwind/remote/memory.h"

#include <elf.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/uio.h>

enum { RED_ZONE_BYTES = 128, DIRECTION_FLAG = 0x400 };

#define BIT(signo) (UINT64_C(1) << ((signo)-1))

/* The kernel resets the handler of a fault whose signal is blocked. */
static const uint64_t all_but_faults =
    ~(BIT(SIGSEGV) | BIT(SIGBUS) | BIT(SIGILL) | BIT(SIGFPE) | BIT(SIGTRAP) | BIT(SIGSYS));

/* Unlike process_vm_writev, this makes the main thread's stack grow. */
uint64_t pk_borrowed_put(struct pk_borrowed *thread, const void *bytes, size_t length) {
    thread->sp = (thread->sp - length) & ~UINT64_C(15);
    for (size_t at = 0; at < length; at += sizeof(long)) {
        long word = 0;
        memcpy(&word, (const char *)bytes + at, length - at < sizeof word ? length - at : sizeof word);
        if (ptrace(PTRACE_POKEDATA, thread->tid, thread->sp + at, word) != 0)
            return 0;
    }
    return thread->sp;
}

bool pk_borrow(struct pk_borrowed *thread, pid_t tid, const struct user_regs_struct *registers,
               uint64_t errno_function) {
    *thread = (struct pk_borrowed){.tid = tid, .registers = *registers, .sp = registers->rsp - RED_ZONE_BYTES};
    struct iovec vectors = {thread->vectors, sizeof thread->vectors};
    if (ptrace(PTRACE_GETREGSET, tid, (long)NT_X86_XSTATE, &vectors) != 0 ||
        vectors.iov_len == sizeof thread->vectors ||
        ptrace(PTRACE_GETSIGMASK, tid, sizeof thread->signal_mask, &thread->signal_mask) != 0)
        return false;
    thread->vector_bytes = vectors.iov_len;
    uint64_t address;
    if (ptrace(PTRACE_SETSIGMASK, tid, sizeof all_but_faults, &all_but_faults) != 0 ||
        !pk_borrowed_call(thread, errno_function, (const uint64_t[PK_BORROWED_ARGUMENTS]){0}, &address) ||
        pk_process_read(tid, address, &thread->saved_errno, sizeof(int)) != sizeof(int))
        return false;
    thread->errno_address = address;
    return true;
}

/* The function returns to address 0, and the fault there is ours to swallow. */
bool pk_borrowed_call(struct pk_borrowed *thread, uint64_t function, const uint64_t arguments[PK_BORROWED_ARGUMENTS],
                      uint64_t *result) {
    struct user_regs_struct now = thread->registers;
    uint64_t aligned_sp = thread->sp & ~UINT64_C(15);
    now.rip = function;
    now.rsp = aligned_sp - sizeof(long);
    now.rdi = arguments[0];
    now.rsi = arguments[1];
    now.rdx = arguments[2];
    now.rcx = arguments[3];
    now.r8 = arguments[4];
    now.rax = 0;
    now.orig_rax = UINT64_MAX; /* or the kernel would restart a system call at this address */
    now.eflags &= ~(uint64_t)DIRECTION_FLAG;
    if (ptrace(PTRACE_POKEDATA, thread->tid, now.rsp, 0L) != 0 || ptrace(PTRACE_SETREGS, thread->tid, 0L, &now) != 0)
        return false;
    int signo = 0;
    for (enum pk_stop stop = PK_STOP_REQUESTED; stop != PK_STOP_GONE;
         stop = pk_stop_check(thread->tid, true, 0, &signo)) {
        if (signo == SIGSEGV && ptrace(PTRACE_GETREGS, thread->tid, 0L, &now) == 0 && !now.rip &&
            now.rsp == aligned_sp) {
            *result = now.rax;
            return true;
        }
        ptrace(stop == PK_STOP_JOB ? PTRACE_LISTEN : PTRACE_CONT, thread->tid, 0L, (long)signo);
    }
    return false;
}

void pk_borrowed_return(struct pk_borrowed *thread) {
    if (thread->errno_address)
        process_vm_writev(thread->tid, &(struct iovec){&thread->saved_errno, sizeof(int)}, 1,
                          &(struct iovec){(void *)thread->errno_address, sizeof(int)}, 1, 0);
    if (thread->vector_bytes) {
        ptrace(PTRACE_SETREGSET, thread->tid, (long)NT_X86_XSTATE,
               &(struct iovec){thread->vectors, thread->vector_bytes});
        ptrace(PTRACE_SETREGS, thread->tid, 0L, &thread->registers);
        ptrace(PTRACE_SETSIGMASK, thread->tid, sizeof thread->signal_mask, &thread->signal_mask);
    }
    pk_stop_release(thread->tid, 0);
}
