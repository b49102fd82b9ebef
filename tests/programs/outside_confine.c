/* Runs a command with fewer rights: outside_confine HOW COMMAND...
 * HOW has any of "capabilities" (drops all), "nobody" (changes to that user), "perf" and "trace" (deny those calls, as
 * Docker's seccomp profile does the first). With no command, it exits with 0 if perf events can be used. */
#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <linux/filter.h>
#include <linux/perf_event.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "scenario.h"

static void deny(unsigned call) {
    struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){4, steps}) == 0);
}

int main(int argc, char **argv) {
    if (argc < 3) {
        struct perf_event_attr event = {.type = PERF_TYPE_SOFTWARE, .size = sizeof event, .exclude_kernel = 1};
        return syscall(SYS_perf_event_open, &event, 0, -1, -1, 0) < 0;
    }
    CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0); /* so that root gets none back by `exec` */
    if (strstr(argv[1], "nobody")) {
        int fd = open(argv[2], O_RDONLY | O_CLOEXEC); /* which that user may be unable to reach */
        CHECK(setgid(65534) == 0 && setuid(65534) == 0);
        fexecve(fd, argv + 2, environ);
    }
    if (strstr(argv[1], "capabilities"))
        CHECK(syscall(SYS_capset, &(struct __user_cap_header_struct){_LINUX_CAPABILITY_VERSION_3, 0},
                      (struct __user_cap_data_struct[2]){{0}}) == 0);
    if (strstr(argv[1], "perf"))
        deny(SYS_perf_event_open);
    if (strstr(argv[1], "trace"))
        deny(SYS_ptrace);
    execvp(argv[2], argv + 2);
    return 127;
}
