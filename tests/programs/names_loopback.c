/* Preloaded into debuginfod, whose older versions have no option to listen on loopback alone. */
#include <netinet/in.h>
#include <sys/syscall.h>
#include <unistd.h>

int listen_locally(int fd, const struct sockaddr_storage *wanted, socklen_t length) __asm__("bind");

int listen_locally(int fd, const struct sockaddr_storage *wanted, socklen_t length) {
    static const struct in6_addr mapped_loopback = {.s6_addr = {[10] = 0xff, 0xff, 127, 0, 0, 1}};
    if (wanted->ss_family == AF_INET) {
        struct sockaddr_in local = *(const struct sockaddr_in *)wanted;
        local.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
        return (int)syscall(SYS_bind, fd, &local, length);
    }
    if (wanted->ss_family == AF_INET6) {
        struct sockaddr_in6 local = *(const struct sockaddr_in6 *)wanted;
        local.sin6_addr = mapped_loopback;
        return (int)syscall(SYS_bind, fd, &local, length);
    }
    return (int)syscall(SYS_bind, fd, wanted, length);
}
