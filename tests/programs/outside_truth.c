/* Programs whose time and memory are known, for recording from outside. Those that are attached to say "ready", and do
 * their work once for each line of input. */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "scenario.h"

// NOLINTBEGIN(clang-analyzer-unix.Malloc): some scenarios leak on purpose

enum { PAGE = 4096, MIB = 1 << 20 };

static void say(const char *word) {
    puts(word);
    CHECK(fflush(stdout) == 0);
}

static int asked(void) {
    static int rounds;
    char line[16];
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    say(rounds++ ? "again" : "ready");
    return fgets(line, sizeof line, stdin) != NULL;
}

#define WORK(name, cpu_seconds)                                                                                        \
    KEPT static void *name(void *unused) {                                                                             \
        spin(cpu_seconds);                                                                                             \
        return use(unused);                                                                                            \
    }
WORK(in_main, 0.4)
WORK(in_new_thread, 0.3)
WORK(in_child, 0.35)
WORK(after_exec, 0.25)
WORK(in_old_thread, 0.2)

static void spin_after_exec(void) {
    after_exec(NULL);
    _exit(0);
}

static void family(void) {
    in_main(NULL);
    run_threads(1, in_new_thread);
    if (fork() == 0) {
        in_child(NULL);
        execl("/proc/self/exe", "second", "spin_after_exec", NULL);
    }
    CHECK(wait(NULL) > 0);
}

static int wake[2];

static void *old_thread(void *unused) {
    prctl(PR_SET_NAME, "veteran");
    for (char byte; read(wake[0], &byte, 1) == 1;)
        in_old_thread(NULL);
    return unused;
}

static void serve_family(void) {
    pthread_t thread;
    CHECK(pipe(wake) == 0 && pthread_create(&thread, NULL, old_thread, NULL) == 0);
    spin(0.2);
    while (asked()) {
        CHECK(write(wake[1], "", 1) == 1);
        family();
    }
}

static void tell_cpu(void) {
    double total = 0, kernel = 0;
    for (int who = RUSAGE_CHILDREN; who <= RUSAGE_SELF; who++) {
        struct rusage usage;
        getrusage(who, &usage);
        kernel += (double)usage.ru_stime.tv_sec + (double)usage.ru_stime.tv_usec / 1e6;
        total += (double)usage.ru_utime.tv_sec + (double)usage.ru_utime.tv_usec / 1e6;
    }
    printf("%f %f\n", total + kernel, kernel);
}

KEPT static void read_zeros(void) {
    static char buffer[MIB];
    int fd = open("/dev/zero", O_RDONLY);
    for (double until = seconds(CLOCK_THREAD_CPUTIME_ID) + 0.4; before(until);)
        CHECK(read(fd, buffer, sizeof buffer) == sizeof buffer);
}

static void kernel_time(void) {
    in_main(NULL);
    read_zeros();
    tell_cpu();
}

KEPT static void *request(void *unused) {
    spin(0.004);
    return use(unused);
}

static void short_threads(void) {
    for (int i = 0; i < 150; i++)
        run_threads(1, request);
    in_main(NULL);
}

static void short_children(void) {
    for (int i = 0; i < 150; i++) {
        if (fork() == 0) {
            spin(0.002);
            _exit(0);
        }
        CHECK(wait(NULL) > 0);
    }
    tell_cpu();
}

static inline __attribute__((always_inline)) void touch(size_t bytes) {
    char *pages = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise(pages, bytes, MADV_NOHUGEPAGE);
    for (size_t at = 0; at < bytes; at += PAGE)
        ((volatile char *)pages)[at] = 1;
}

KEPT static void touch_much(void) {
    touch(96 * (size_t)MIB);
}

KEPT static void touch_less(void) {
    touch(32 * (size_t)MIB);
}

static void touches(void) {
    use(calloc(64, MIB));
    touch_much();
    touch_less();
}

KEPT static void drip(void) {
    touch(PAGE);
}

static void serve_drips(void) {
    while (asked())
        for (int i = 0; i < 50; i++, usleep(2000))
            drip();
}

KEPT static void naps(void) {
    usleep(500000);
    use(in_main(NULL));
}

static void serve_naps(void) {
    while (asked())
        naps();
}

static void *go_on_serving(void *unused) {
    usleep(100000);
    serve_naps();
    exit(unused != NULL);
}

static void serve_headless(void) {
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, go_on_serving, NULL) == 0);
    pthread_exit(NULL);
}

static void serve_pages(void) {
    touch_less();
    while (asked())
        for (int i = 0; i < 100000; i++)
            use(memset(use(malloc(88)), 1, 88));
}

KEPT static void big_frame(void) {
    char buffer[100000];
    use(buffer);
    use(in_new_thread(NULL));
}

static void big_frames(void) {
    use(in_main(NULL));
    big_frame();
    use(NULL);
}

/* Long calls, which return early if a stop disturbs them. */

static char payload[4 * MIB];
static int channel[2], is_socket;

static void *drain(void *unused) {
    static char buffer[sizeof payload];
    for (ssize_t got = 1; got;) {
        size_t have = 0;
        while (have < sizeof buffer && (got = is_socket ? recv(channel[0], buffer, sizeof buffer, MSG_WAITALL)
                                                        : read(channel[0], buffer + have, sizeof buffer - have))) {
            CHECK(got > 0 && (!is_socket || got == sizeof buffer));
            have += (size_t)got;
        }
        CHECK(!have || memcmp(buffer, payload, sizeof buffer) == 0);
    }
    return unused;
}

static void long_calls(void) {
    struct iovec pieces[] = {{payload, MIB + 7}, {payload + MIB + 7, sizeof payload - MIB - 7}};
    for (size_t i = 0; i < sizeof payload; i++)
        payload[i] = (char)(i % 251);
    for (is_socket = 0; is_socket < 2; is_socket++) {
        pthread_t thread;
        CHECK((is_socket ? socketpair(AF_UNIX, SOCK_STREAM, 0, channel) : pipe(channel)) == 0);
        CHECK(pthread_create(&thread, NULL, drain, NULL) == 0);
        for (int i = 0; i < 40; i++) {
            spin(0.002);
            CHECK(write(channel[1], payload, sizeof payload) == sizeof payload);
            spin(0.002);
            CHECK((is_socket ? sendmsg(channel[1], &(struct msghdr){.msg_iov = pieces, .msg_iovlen = 2}, 0)
                             : writev(channel[1], pieces, 2)) == sizeof payload);
        }
        CHECK(close(channel[1]) == 0 && pthread_join(thread, NULL) == 0);
    }
    int poller = epoll_create1(0);
    for (int i = 0; i < 300; i++) {
        spin(0.0003);
        CHECK(epoll_wait(poller, &(struct epoll_event){0}, 1, 1) == 0);
    }
}

/* Nothing handles SIGCHLD here, so no call may fail because of it. */

static void *wait_for_input(void *unused) {
    struct epoll_event event = {.events = EPOLLIN};
    int poller = epoll_create1(0);
    CHECK(epoll_ctl(poller, EPOLL_CTL_ADD, channel[0], &event) == 0 && epoll_wait(poller, &event, 1, -1) == 1);
    return unused;
}

static void busy_parent(void) {
    pthread_t thread;
    CHECK(pipe(channel) == 0 && pthread_create(&thread, NULL, wait_for_input, NULL) == 0);
    for (int i = 0; i < 200; i++) {
        if (fork() == 0) {
            usleep(i ? 1000 : 200000); /* a thread cannot be known for a parent before its first child */
            _exit(0);
        }
        while (waitpid(-1, NULL, WNOHANG) == 0)
            spin(0.0002);
    }
    CHECK(write(channel[1], "", 1) == 1 && pthread_join(thread, NULL) == 0);
    tell_cpu();
}

/* The heap. */

KEPT static void leak(void) {
    for (int i = 0; i < 1000; i++)
        use(malloc(1000));
}

KEPT static void churn(void) {
    for (int i = 0; i < 500; i++)
        free(use(strdup(use("twenty-three characters"))));
}

static void serve_heap(void) {
    for (void *older = use(malloc(12345)); errno = 0, asked(); older = use(malloc(12345))) {
        CHECK(errno == 0 || errno == EINVAL || errno == ESPIPE); /* the latter two are from `asked` */
        free(older);
        leak();
        churn();
        printf("%d ", dlsym(RTLD_DEFAULT, "free") == use((void *)free));
        Dl_info info;
        printf("%s ", dladdr(use((void *)free), &info) ? strrchr(info.dli_fname, '/') + 1 : "?");
    }
}

// NOLINTEND(clang-analyzer-unix.Malloc)

static void stay_in_handler(int signo) {
    (void)signo;
    while (asked())
        continue;
}

static void never_safe(void) {
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = stay_in_handler}, NULL);
    raise(SIGUSR1);
    use(NULL);
}

static void be_traced(void) {
    CHECK(ptrace(PTRACE_TRACEME, 0, 0L, 0L) == 0);
    while (asked())
        continue;
}

static void be_closed(void) {
    prctl(PR_SET_DUMPABLE, 0);
    while (asked())
        continue;
}

SCENARIOS(SCENARIO(family), SCENARIO(spin_after_exec), SCENARIO(serve_family), SCENARIO(kernel_time),
          SCENARIO(short_threads), SCENARIO(short_children), SCENARIO(touches), SCENARIO(serve_drips), SCENARIO(naps),
          SCENARIO(serve_naps), SCENARIO(serve_headless), SCENARIO(serve_pages), SCENARIO(big_frames),
          SCENARIO(long_calls), SCENARIO(busy_parent), SCENARIO(serve_heap), SCENARIO(never_safe), SCENARIO(be_traced),
          SCENARIO(be_closed))
