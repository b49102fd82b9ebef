#include "record/transfer.h"

#include "unwind/remote/memory.h"

#include <stdio.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>

enum { SYSCALL_BYTES = 2, MEMORY_DEVICES = 1, MAX_CALL_BYTES = 0x7ffff000 };

/* /dev/zero and /dev/urandom fill a whole buffer unless a signal comes. */
static bool reads_memory_device(pid_t tid, uint64_t fd) {
    char path[64];
    struct stat status;
    snprintf(path, sizeof path, "/proc/%d/fd/%d", tid, (int)fd);
    return stat(path, &status) == 0 && S_ISCHR(status.st_mode) && major(status.st_rdev) == MEMORY_DEVICES;
}

/* The piece of a vector that follows its first `done` bytes. */
static bool find_piece(pid_t tid, uint64_t vector, uint64_t count, uint64_t done, struct user_regs_struct *call) {
    struct iovec piece;
    for (uint64_t i = 0; i < count && pk_process_read(tid, vector + i * sizeof piece, &piece, sizeof piece); i++) {
        if (done < piece.iov_len) {
            call->rsi = (uint64_t)piece.iov_base + done;
            call->rdx = piece.iov_len - done;
            return true;
        }
        done -= piece.iov_len;
    }
    return false;
}

/* Turns the registers of a call that has moved `rax` bytes into those of one for the next bytes, if any are due. */
static bool plan(pid_t tid, struct user_regs_struct *call, uint64_t *bytes) {
    uint64_t done = call->rax;
    struct msghdr message;
    if (done >= MAX_CALL_BYTES || !done)
        return false;
    call->rax = call->orig_rax;
    switch (call->orig_rax) {
    case SYS_getrandom:
        call->rdi += done;
        *bytes = call->rsi - done;
        call->rsi = *bytes;
        return (int64_t)*bytes > 0;
    case SYS_writev:
        call->rax = SYS_write;
        if (!find_piece(tid, call->rsi, call->rdx, done, call))
            return false;
        break;
    case SYS_sendmsg:
        call->rax = SYS_sendto;
        call->r10 = call->rdx;
        call->r8 = call->r9 = 0;
        if (pk_process_read(tid, call->rsi, &message, sizeof message) != sizeof message ||
            !find_piece(tid, (uint64_t)message.msg_iov, message.msg_iovlen, done, call))
            return false;
        break;
    case SYS_read:
    case SYS_recvfrom:
    case SYS_write:
    case SYS_sendto:
        if (done >= call->rdx || (call->rax == SYS_read && !reads_memory_device(tid, call->rdi)) ||
            (call->rax == SYS_recvfrom && ((call->r10 & (MSG_WAITALL | MSG_PEEK)) != MSG_WAITALL || call->r8)))
            return false;
        call->rsi += done;
        call->rdx -= done;
        break;
    default:
        return false;
    }
    *bytes = call->rdx;
    return true;
}

static bool ask_for_more(struct pk_transfer *transfer) {
    struct user_regs_struct call = transfer->result;
    if (!plan(transfer->tid, &call, &transfer->asked_bytes))
        return false;
    call.rip -= SYSCALL_BYTES;
    call.orig_rax = UINT64_MAX;
    transfer->has_entered = false;
    return ptrace(PTRACE_SETREGS, transfer->tid, 0L, &call) == 0 && ptrace(PTRACE_SYSCALL, transfer->tid, 0L, 0L) == 0;
}

bool pk_transfer_begin(struct pk_transfer *transfer, pid_t tid, const struct user_regs_struct *registers) {
    *transfer = (struct pk_transfer){.tid = tid, .result = *registers};
    return pk_stop_is_in_call(registers) && pk_stop_is_64_bit(registers) && ask_for_more(transfer);
}

bool pk_transfer_continue(struct pk_transfer *transfer, enum pk_stop stop, bool gives_up) {
    struct user_regs_struct now;
    if (stop == PK_STOP_CALL && !transfer->has_entered) {
        transfer->has_entered = true;
        if (gives_up)
            ptrace(PTRACE_INTERRUPT, transfer->tid, 0L, 0L);
        return ptrace(PTRACE_SYSCALL, transfer->tid, 0L, 0L) == 0;
    }
    /* Whatever ends this call early would have ended the first one there too. */
    if (stop == PK_STOP_CALL && ptrace(PTRACE_GETREGS, transfer->tid, 0L, &now) == 0 && (int64_t)now.rax > 0) {
        transfer->result.rax += now.rax;
        if (now.rax == transfer->asked_bytes && !gives_up && ask_for_more(transfer))
            return true;
    }
    ptrace(PTRACE_SETREGS, transfer->tid, 0L, &transfer->result);
    return false;
}
