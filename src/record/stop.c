#include "record/stop.h"

#include <errno.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>

enum { CALL_TRAP = SIGTRAP | 0x80 };

bool pk_stop_request(pid_t tid) {
    if (ptrace(PTRACE_SEIZE, tid, 0L, (long)PTRACE_O_TRACESYSGOOD) != 0)
        return false;
    ptrace(PTRACE_INTERRUPT, tid, 0L, 0L);
    return true;
}

enum pk_stop pk_stop_check(pid_t tid, bool waits, pid_t spared, int *signo) {
    siginfo_t info = {0};
    *signo = 0;
    /* A signal that has not been collected is still delivered if we are killed. */
    while (waitid(P_PID, (id_t)tid, &info, WEXITED | WSTOPPED | WNOWAIT | __WALL | (waits ? 0 : WNOHANG)) != 0)
        if (errno != EINTR)
            return PK_STOP_GONE;
    if (!info.si_pid)
        return PK_STOP_NOT_YET;
    int status = info.si_status;
    if (info.si_code == CLD_TRAPPED && status >> 8 != PTRACE_EVENT_STOP && status != CALL_TRAP) {
        *signo = status;
        return PK_STOP_SIGNAL;
    }
    if (info.si_code != CLD_TRAPPED) {
        if (tid != spared)
            waitid(P_PID, (id_t)tid, &info, WEXITED | WNOHANG | __WALL);
        return PK_STOP_GONE;
    }
    waitid(P_PID, (id_t)tid, &info, WSTOPPED | WNOHANG | __WALL);
    return status == CALL_TRAP ? PK_STOP_CALL : (status & 0xff) == SIGTRAP ? PK_STOP_REQUESTED : PK_STOP_JOB;
}

bool pk_stop_registers(pid_t tid, struct user_regs_struct *registers) {
    if (ptrace(PTRACE_GETREGS, tid, 0L, registers) != 0)
        return false;
    /* `close` has done its work whatever it returns. */
    if (!pk_stop_is_in_call(registers) || -registers->rax != EINTR || registers->orig_rax == SYS_close)
        return true;
    registers->rax = -(uint64_t)PK_RESTART_UNLESS_HANDLED;
    return ptrace(PTRACE_SETREGS, tid, 0L, registers) == 0;
}

void pk_stop_release(pid_t tid, int signo) {
    ptrace(PTRACE_DETACH, tid, 0L, (long)signo);
}
