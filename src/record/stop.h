/* Stops one thread of another process with ptrace, so that it cannot tell afterwards. x86-64 only. */
#ifndef PK_RECORD_STOP_H
#define PK_RECORD_STOP_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>
#include <sys/user.h>

/* Starts tracing the thread and asks it to stop. False leaves the cause in `errno`. */
bool pk_stop_request(pid_t tid);

enum pk_stop {
    PK_STOP_NOT_YET,
    PK_STOP_GONE,      /* it is no longer traced */
    PK_STOP_REQUESTED, /* by us */
    PK_STOP_JOB,       /* by SIGSTOP or its kin */
    PK_STOP_SIGNAL,    /* it is about to take `*signo` */
    PK_STOP_CALL,      /* at the start or the end of a system call */
};

/* A thread that has ended is handed on to its parent, unless it is `spared`, a child of ours that is yet to be reaped.
 */
enum pk_stop pk_stop_check(pid_t tid, bool waits, pid_t spared, int *signo);

/* Other code has other numbers and registers for its calls. */
static inline bool pk_stop_is_64_bit(const struct user_regs_struct *registers) {
    return registers->cs == 0x33;
}

/* The kernel's own codes for a call that it will make again. */
enum { PK_RESTART_FIRST = 512, PK_RESTART_UNLESS_HANDLED = 514, PK_RESTART_LAST = 516 };

static inline bool pk_stop_is_in_call(const struct user_regs_struct *registers) {
    return (int64_t)registers->orig_rax >= 0;
}

/* Whether the thread was asleep in a call that it will go back to. */
static inline bool pk_stop_will_restart(const struct user_regs_struct *registers) {
    return pk_stop_is_in_call(registers) && -registers->rax >= PK_RESTART_FIRST && -registers->rax <= PK_RESTART_LAST;
}

/* Reads the registers after PK_STOP_REQUESTED. A call that the stop has made fail with EINTR, as it does `epoll_wait`,
 * is set to start again, with its whole timeout. */
bool pk_stop_registers(pid_t tid, struct user_regs_struct *registers);

/* Ends the tracing of a stopped thread, which then takes `signo` unless that is 0. */
void pk_stop_release(pid_t tid, int signo);

#endif
