#include "record/attach/handover.h"

#include "sampler/os.h"
#include "unwind/remote/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <stddef.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

struct parcel {
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))];
};

static int call(const struct pk_handover *to, const uint64_t arguments[PK_BORROWED_ARGUMENTS]) {
    uint64_t result;
    int error = ESRCH;
    if (!pk_borrowed_call(to->thread, to->syscall_function, arguments, &result))
        return -error;
    if ((int)result < 0)
        pk_process_read(to->thread->tid, to->thread->errno_address, &error, sizeof error);
    return (int)result < 0 ? -error : (int)result;
}

int pk_handover_call(const struct pk_handover *to, long number, uint64_t first, uint64_t second, uint64_t third) {
    return call(to, (const uint64_t[PK_BORROWED_ARGUMENTS]){(uint64_t)number, first, second, third});
}

int pk_handover_open(const struct pk_handover *to, const char *path, int flags) {
    int fd = pk_handover_call(to, SYS_open, pk_borrowed_put(to->thread, path, strlen(path) + 1),
                              (uint64_t)(flags | O_CLOEXEC | O_NONBLOCK | O_NOCTTY), 0);
    char opened[64];
    struct stat ours, theirs;
    snprintf(opened, sizeof opened, "/proc/%d/fd/%d", to->thread->tid, fd);
    if (fd < 0 || (stat(path, &ours) == 0 && stat(opened, &theirs) == 0 && ours.st_dev == theirs.st_dev &&
                   ours.st_ino == theirs.st_ino))
        return fd;
    pk_handover_call(to, SYS_close, (uint64_t)fd, 0, 0);
    return -ENOENT;
}

/* Returns 0 or an errno value. */
static int post(pid_t pid, int their_socket, const char *path, int flags) {
    struct parcel parcel = {0};
    struct msghdr message = {.msg_control = &parcel, .msg_controllen = sizeof parcel};
    int process_fd = (int)syscall(SYS_pidfd_open, pid, 0);
    int socket_fd = process_fd < 0 ? -1 : (int)syscall(SYS_pidfd_getfd, process_fd, their_socket, 0);
    int fd = socket_fd < 0 ? -1 : open(path, flags | O_CLOEXEC);
    struct cmsghdr header = {.cmsg_len = CMSG_LEN(sizeof fd), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    memcpy(parcel.control, &header, sizeof header);
    memcpy(parcel.control + CMSG_LEN(0), &fd, sizeof fd);
    int error = fd < 0 || sendmsg(socket_fd, &message, MSG_DONTWAIT | MSG_NOSIGNAL) < 0 ? errno : 0;
    pk_os_close(fd);
    pk_os_close(socket_fd);
    pk_os_close(process_fd);
    return error;
}

static int collect(const struct pk_handover *to, int socket_fd) {
    struct parcel parcel = {0};
    uint64_t control = pk_borrowed_put(to->thread, &parcel, sizeof parcel);
    struct msghdr message = {.msg_control = (void *)control, .msg_controllen = sizeof parcel};
    int fd = pk_handover_call(to, SYS_recvmsg, (uint64_t)socket_fd,
                              pk_borrowed_put(to->thread, &message, sizeof message), MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
    struct cmsghdr header;
    if (fd < 0)
        return fd;
    pk_process_read(to->thread->tid, control, &parcel, sizeof parcel);
    memcpy(&header, parcel.control, sizeof header);
    memcpy(&fd, parcel.control + CMSG_LEN(0), sizeof fd);
    return header.cmsg_type == SCM_RIGHTS ? fd : -EMFILE;
}

int pk_handover_send(const struct pk_handover *to, const char *path, int flags) {
    int pair[2] = {-1, -1};
    uint64_t pair_address = pk_borrowed_put(to->thread, pair, sizeof pair);
    int result = call(to, (const uint64_t[]){SYS_socketpair, AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0, pair_address});
    if (result < 0)
        return result;
    pk_process_read(to->thread->tid, pair_address, pair, sizeof pair);
    int error = post(to->pid, pair[0], path, flags);
    result = error ? -error : collect(to, pair[1]);
    for (size_t i = 0; i < 2; i++)
        pk_handover_call(to, SYS_close, (uint64_t)pair[i], 0, 0);
    return result;
}
