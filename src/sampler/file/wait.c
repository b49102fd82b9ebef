#include "sampler/file/wait.h"

#include <linux/futex.h>
#include <sys/syscall.h>

#include "sampler/os.h"

/* The word that is waited on tells its use. A contended mutex of glibc, musl or Rust holds 2, and a read-write lock of
 * glibc 2 or 3. A robust mutex has the kernel's bit for waiters. pthread_join waits, as if across processes, for a
 * thread's id. The importer knows better where the frames have names. */
static enum pkp_wait wait_of_futex(uint64_t operation, uint32_t value) {
    int command = (int)operation & FUTEX_CMD_MASK;
    if (command == FUTEX_LOCK_PI || command == FUTEX_LOCK_PI2 || value == 2 || value == 3 ||
        (command == FUTEX_WAIT && value & FUTEX_WAITERS))
        return PKP_WAIT_LOCK;
    return value > 3 && command == FUTEX_WAIT_BITSET && !(operation & FUTEX_PRIVATE_FLAG) ? PKP_WAIT_CHILD
                                                                                          : PKP_WAIT_CONDITION;
}

static const struct {
    long number;
    enum pkp_wait kind;
} calls[] = {
    // clang-format off
    {SYS_nanosleep, PKP_WAIT_SLEEP}, {SYS_clock_nanosleep, PKP_WAIT_SLEEP}, {SYS_rt_sigsuspend, PKP_WAIT_SLEEP},
    {SYS_rt_sigtimedwait, PKP_WAIT_SLEEP},
    {SYS_wait4, PKP_WAIT_CHILD}, {SYS_waitid, PKP_WAIT_CHILD}, {SYS_clone, PKP_WAIT_CHILD},
    {SYS_clone3, PKP_WAIT_CHILD},
    {SYS_flock, PKP_WAIT_LOCK}, {SYS_fcntl, PKP_WAIT_LOCK}, {SYS_semop, PKP_WAIT_LOCK}, {SYS_semtimedop, PKP_WAIT_LOCK},
    {SYS_ppoll, PKP_WAIT_EVENT}, {SYS_pselect6, PKP_WAIT_EVENT}, {SYS_epoll_pwait, PKP_WAIT_EVENT},
    {SYS_epoll_pwait2, PKP_WAIT_EVENT}, {SYS_accept, PKP_WAIT_EVENT}, {SYS_accept4, PKP_WAIT_EVENT},
    {SYS_io_uring_enter, PKP_WAIT_EVENT}, {SYS_msgrcv, PKP_WAIT_EVENT}, {SYS_mq_timedreceive, PKP_WAIT_EVENT},
    {SYS_read, PKP_WAIT_IO}, {SYS_readv, PKP_WAIT_IO}, {SYS_pread64, PKP_WAIT_IO}, {SYS_preadv, PKP_WAIT_IO},
    {SYS_preadv2, PKP_WAIT_IO}, {SYS_write, PKP_WAIT_IO}, {SYS_writev, PKP_WAIT_IO}, {SYS_pwrite64, PKP_WAIT_IO},
    {SYS_pwritev, PKP_WAIT_IO}, {SYS_pwritev2, PKP_WAIT_IO}, {SYS_recvfrom, PKP_WAIT_IO}, {SYS_recvmsg, PKP_WAIT_IO},
    {SYS_recvmmsg, PKP_WAIT_IO}, {SYS_sendto, PKP_WAIT_IO}, {SYS_sendmsg, PKP_WAIT_IO}, {SYS_sendmmsg, PKP_WAIT_IO},
    {SYS_connect, PKP_WAIT_IO}, {SYS_sendfile, PKP_WAIT_IO}, {SYS_splice, PKP_WAIT_IO}, {SYS_tee, PKP_WAIT_IO},
    {SYS_copy_file_range, PKP_WAIT_IO}, {SYS_fsync, PKP_WAIT_IO}, {SYS_fdatasync, PKP_WAIT_IO},
    {SYS_sync, PKP_WAIT_IO}, {SYS_syncfs, PKP_WAIT_IO}, {SYS_sync_file_range, PKP_WAIT_IO}, {SYS_msync, PKP_WAIT_IO},
    {SYS_openat, PKP_WAIT_IO}, {SYS_close, PKP_WAIT_IO}, {SYS_newfstatat, PKP_WAIT_IO}, {SYS_statx, PKP_WAIT_IO},
    {SYS_getdents64, PKP_WAIT_IO}, {SYS_unlinkat, PKP_WAIT_IO}, {SYS_renameat2, PKP_WAIT_IO},
    {SYS_ftruncate, PKP_WAIT_IO}, {SYS_fallocate, PKP_WAIT_IO}, {SYS_ioctl, PKP_WAIT_IO},
    {SYS_io_getevents, PKP_WAIT_IO}, {SYS_io_submit, PKP_WAIT_IO}, {SYS_msgsnd, PKP_WAIT_IO},
    {SYS_mq_timedsend, PKP_WAIT_IO},
#ifdef __x86_64__
    {SYS_pause, PKP_WAIT_SLEEP}, {SYS_vfork, PKP_WAIT_CHILD}, {SYS_poll, PKP_WAIT_EVENT}, {SYS_select, PKP_WAIT_EVENT},
    {SYS_epoll_wait, PKP_WAIT_EVENT}, {SYS_open, PKP_WAIT_IO}, {SYS_unlink, PKP_WAIT_IO}, {SYS_rename, PKP_WAIT_IO},
    {SYS_mkdir, PKP_WAIT_IO}, {SYS_rmdir, PKP_WAIT_IO},
#endif
    // clang-format on
};

/* `poll` and `select` without descriptors are ways to sleep. */
static bool polls_nothing(long number, const uint64_t arguments[6]) {
#ifdef __x86_64__
    number = number == SYS_poll ? SYS_ppoll : number == SYS_select ? SYS_pselect6 : number;
#endif
    return (number == SYS_ppoll && !(uint32_t)arguments[1]) || (number == SYS_pselect6 && !(uint32_t)arguments[0]);
}

long pk_wait_resumed_call(long number, uint64_t first, uint64_t second) {
    enum { LOWEST_ADDRESS = 1 << 16, FUTEX_FLAGS = FUTEX_PRIVATE_FLAG | FUTEX_CLOCK_REALTIME };
    if (number != SYS_restart_syscall)
        return number;
    if (first < LOWEST_ADDRESS || !second || second >= LOWEST_ADDRESS)
        return SYS_nanosleep;
    uint64_t command = second & ~(uint64_t)FUTEX_FLAGS;
    return second & FUTEX_FLAGS && (command == FUTEX_WAIT || command == FUTEX_WAIT_BITSET) ? SYS_futex : SYS_ppoll;
}

enum pkp_wait pk_wait_of_call(long number, const uint64_t arguments[6]) {
    number = pk_wait_resumed_call(number, arguments[0], arguments[1]);
    if (number == SYS_futex)
        return wait_of_futex(arguments[1], (uint32_t)arguments[2]);
    if (polls_nothing(number, arguments))
        return PKP_WAIT_SLEEP;
    for (size_t i = 0; i < sizeof calls / sizeof *calls; i++)
        if (calls[i].number == number)
            return calls[i].kind;
    return PKP_WAIT_OTHER;
}

/* "running", or the call's number, its six arguments unless the number is -1, the stack pointer and the pc. */
bool pk_wait_parse(const char *line, struct pk_wait *wait) {
    *wait = (struct pk_wait){.kind = PKP_WAIT_RUNNING};
    if (!*line || *line == 'r')
        return *line;
    bool in_call = *line != '-';
    line += !in_call;
    long number = (long)pk_os_parse(&line, 10);
    uint64_t words[8] = {0};
    for (size_t i = in_call ? 0 : 6; i < 8 && line[0] == ' ' && line[1] == '0' && line[2] == 'x'; i++) {
        line += 3;
        words[i] = pk_os_parse(&line, 16);
    }
    *wait = (struct pk_wait){pk_wait_of_call(in_call ? number : -1, words), words[6], words[7]};
    return true;
}
