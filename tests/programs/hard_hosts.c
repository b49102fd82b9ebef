/* Correct programs that a sampler could harm. Each prints what it observes, which is the same on every run. */
#include <aio.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <semaphore.h>
#include <signal.h>
#include <spawn.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <threads.h>
#include <unistd.h>

#include "scenario.h"

enum { MS = 1000 * 1000, MIB = 1 << 20 };

static void show(const char *what, long result) {
    printf("%s: %ld %s\n", what, result, errno ? strerrorname_np(errno) : "-");
}
#define SHOW(call) (errno = 0, show(#call, (long)(call)))

static volatile sig_atomic_t handled;

static void count(int signo) {
    (void)signo;
    handled++;
}

static void handle(int signo, void (*handler)(int), int flags) {
    CHECK(sigaction(signo, &(struct sigaction){.sa_handler = handler, .sa_flags = flags}, NULL) == 0);
}

static int status_of(pid_t child) {
    int status;
    CHECK(waitpid(child, &status, 0) == child);
    return status;
}

static KEPT void work(int signo) {
    spin(0.03);
    free(use(malloc(100)));
    count(signo);
}

static void set_guarded_signal_stack(size_t bytes) {
    char *memory = mmap(NULL, 4096 + bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(memory != MAP_FAILED && mprotect(memory, 4096, PROT_NONE) == 0);
    stack_t now;
    SHOW(sigaltstack(NULL, &now) || now.ss_flags != SS_DISABLE);
    SHOW(sigaltstack(&(stack_t){.ss_sp = memory + 4096, .ss_size = bytes}, NULL));
    SHOW(sigaltstack(NULL, &now) || now.ss_sp != memory + 4096 || now.ss_size != bytes);
}

static KEPT void tiny_signal_stack(void) {
    set_guarded_signal_stack(4096);
    work(0);
    SHOW(sigaltstack(&(stack_t){.ss_sp = &arguments, .ss_size = 100}, NULL));
    SHOW(sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL));
    work(0);
}

static void spin_only(int signo) {
    for (int i = 0; i < 50 * MS; i++)
        use(NULL);
    count(signo);
}

static KEPT void handler_on_a_tight_stack(void) {
    set_guarded_signal_stack((size_t)sysconf(_SC_MINSIGSTKSZ) + 2560);
    handle(SIGUSR1, spin_only, SA_ONSTACK);
    work(0);
    raise(SIGUSR1);
    SHOW(handled);
}

static KEPT void descend(size_t pages) { // NOLINT(misc-no-recursion): it is to use up the stack
    char page[4000];
    use(memset(page, 1, sizeof page));
    if (pages)
        descend(pages - 1);
    else
        work(0);
    use(page);
}

static void use_two_megabytes(int signo) {
    (void)signo;
    descend(512);
}

static void *raise_deep_handler(void *unused) {
    handle(SIGUSR1, use_two_megabytes, SA_ONSTACK);
    raise(SIGUSR1);
    return unused;
}

/* It asks for a signal stack and has none, so it gets the thread's own. */
static KEPT void deep_handler(void) {
    raise_deep_handler(NULL);
    run_threads(2, raise_deep_handler);
    SHOW(handled > 1);
}

static void never_stop(int signo) {
    (void)signo;
    descend(opaque(SIZE_MAX));
}

static KEPT void endless_handler(void) {
    CHECK(setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0}) == 0 &&
          setrlimit(RLIMIT_STACK, &(struct rlimit){MIB, MIB}) == 0);
    handle(SIGUSR1, never_stop, SA_ONSTACK);
    raise(SIGUSR1);
}

static KEPT void raw_signal_reset(void) {
    for (long signo = 1, action[4] = {0}; signo <= 64; signo++)
        syscall(SYS_rt_sigaction, signo, action, NULL, 8);
    work(0);
}

static sigset_t mask_in_handler;

static void note_mask(int signo) {
    sigprocmask(SIG_BLOCK, NULL, &mask_in_handler);
    count(signo);
}

static KEPT void own_signal_63(void) {
    struct sigaction action = {.sa_handler = note_mask, .sa_flags = (int)SA_RESETHAND};
    sigaddset(&action.sa_mask, SIGUSR2);
    CHECK(sigaction(63, &action, NULL) == 0);
    work(0);
    raise(63);
    SHOW(handled);
    SHOW(sigismember(&mask_in_handler, SIGUSR1));
    SHOW(sigismember(&mask_in_handler, SIGUSR2));
    SHOW(sigaction(63, NULL, &action) || action.sa_handler != SIG_DFL);
    work(0);
    fflush(stdout);
    raise(63);
}

static void wait_for_state(pid_t pid, char wanted) {
    char path[32], state = 0;
    snprintf(path, sizeof path, "/proc/%d/stat", pid);
    while (state != wanted) {
        usleep(5000);
        FILE *file = fopen(path, "r");
        CHECK(file && fscanf(file, "%*s %*s %c", &state) == 1);
        fclose(file);
    }
}

/* Stopped and then told to end, as by Ctrl-Z and `kill %1`: any tick is pending together with the signal. */
static KEPT void interrupted_read(void) {
    int ends[2];
    char byte;
    handle(SIGTERM, count, 0);
    CHECK(pipe(ends) == 0);
    pid_t parent = getpid(), child = fork();
    if (!child) {
        usleep(20000);
        wait_for_state(parent, 'S');
        kill(parent, SIGSTOP);
        wait_for_state(parent, 'T');
        usleep(20000);
        kill(parent, SIGTERM);
        kill(parent, SIGCONT);
        sleep(20); /* and then the read gets the end of the pipe */
        _exit(0);
    }
    close(ends[1]);
    SHOW(read(ends[0], &byte, 1));
    kill(child, SIGKILL);
    SHOW(status_of(child));
}

static KEPT void long_transfers(void) {
    static char buffer[4 * MIB];
    int zero = open("/dev/zero", O_RDONLY), noise = open("/dev/urandom", O_RDONLY), ends[2];
    CHECK(pipe(ends) == 0);
    pid_t child = fork();
    if (!child) {
        close(ends[1]);
        while (read(ends[0], buffer, MIB) > 0)
            continue;
        _exit(0);
    }
    for (int round = 0; round < 3; round++) {
        SHOW(read(zero, buffer, sizeof buffer));
        SHOW(read(noise, buffer, sizeof buffer));
        SHOW(getrandom(buffer, MIB, 0));
        SHOW(write(ends[1], buffer, MIB));
    }
    close(ends[1]);
    SHOW(status_of(child));
}

static struct timespec *soon(struct timespec *time) {
    clock_gettime(CLOCK_REALTIME, time);
    time->tv_nsec += 10L * MS;
    time->tv_sec += time->tv_nsec / (1000L * MS);
    time->tv_nsec %= 1000L * MS;
    return time;
}

/* The kernel starts none of these again after a handler. */
static KEPT void timed_waits(void) {
    struct timespec span = {0, 10L * MS}, until;
    int ends[2], events = epoll_create1(0);
    struct epoll_event event;
    sigset_t signals;
    sem_t never;
    sigemptyset(&signals);
    CHECK(sem_init(&never, 0, 0) == 0 && socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    CHECK(setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){0, 10000}, sizeof(struct timeval)) == 0);
    SHOW(recv(ends[0], &event, 1, 0));
    SHOW(nanosleep(&span, NULL));
    SHOW(syscall(SYS_nanosleep, &span, NULL));
    SHOW(thrd_sleep(&span, NULL));
    SHOW(poll(NULL, 0, 10));
    SHOW(pselect(0, NULL, NULL, NULL, &span, NULL));
    SHOW(epoll_wait(events, &event, 1, 10));
    SHOW(epoll_pwait2(events, &event, 1, &span, NULL));
    SHOW(sem_timedwait(&never, soon(&until)));
    SHOW(sigtimedwait(&signals, NULL, &span));
}

/* A CPU tick often falls due while one of these is entering the kernel. */
static KEPT void brief_waits(void) {
    int failures = 0;
    for (int i = 0; i < 300; i++) {
        for (int call = 0; call < 300; call++)
            failures += poll(NULL, 0, 0) != 0;
        failures += nanosleep(&(struct timespec){0, 1000}, NULL) != 0;
    }
    SHOW(failures);
}

static sem_t notified;

static KEPT void on_notice(union sigval value) {
    spin(value.sival_int / 1e3);
    sem_post(&notified);
}

static KEPT void threads_of_libc(void) {
    struct sigevent event = {.sigev_notify = SIGEV_THREAD, .sigev_notify_function = on_notice};
    event.sigev_value.sival_int = arguments[0] ? (int)strtol(arguments[0], NULL, 10) : 10;
    timer_t timer;
    CHECK(sem_init(&notified, 0, 0) == 0 && timer_create(CLOCK_MONOTONIC, &event, &timer) == 0);
    for (int i = 0; i < 3; i++) {
        CHECK(timer_settime(timer, 0, &(struct itimerspec){{0, 0}, {0, 1000}}, NULL) == 0);
        SHOW(sem_wait(&notified));
    }
    char byte;
    struct aiocb request = {.aio_fildes = open("/dev/zero", O_RDONLY), .aio_buf = &byte, .aio_nbytes = 1};
    request.aio_sigevent = event;
    for (int i = 0; i < 2; i++) {
        CHECK((i ? aio_read64((struct aiocb64 *)&request) : aio_read(&request)) == 0 && sem_wait(&notified) == 0);
        SHOW(aio_return(&request));
    }
}

static pthread_barrier_t gate;

static void *wait_at_gate(void *unused) {
    pthread_barrier_wait(&gate);
    return unused;
}

static KEPT void thousand_threads_in_200_mb(void) {
    enum { THREADS = 1000 };
    static pthread_t threads[THREADS];
    pthread_attr_t small;
    CHECK(setrlimit(RLIMIT_AS, &(struct rlimit){200000UL * 1024, 200000UL * 1024}) == 0);
    CHECK(pthread_attr_init(&small) == 0 && pthread_attr_setstacksize(&small, 65536) == 0);
    CHECK(pthread_barrier_init(&gate, NULL, THREADS + 1) == 0);
    for (int i = 0; i < THREADS; i++)
        CHECK(pthread_create(&threads[i], &small, wait_at_gate, NULL) == 0);
    work(0);
    wait_at_gate(NULL);
    for (int i = 0; i < THREADS; i++)
        CHECK(pthread_join(threads[i], NULL) == 0);
}

static char *const env_command[] = {"/usr/bin/env", NULL}, *const one_variable[] = {"ONLY=this", NULL};

static void *exec_env(void *unused) {
    execve(env_command[0], env_command, one_variable);
    return unused;
}

static KEPT void children_with_own_environments(void) {
    pid_t child;
    CHECK(setvbuf(stdout, NULL, _IONBF, 0) == 0);
    for (int way = 0; way < 5; way++) {
        if ((child = fork())) {
            SHOW(status_of(child));
            continue;
        }
        spin(0.005);
        if (way == 0)
            execle(env_command[0], "env", NULL, one_variable);
        if (way == 1)
            syscall(SYS_execve, env_command[0], env_command, NULL);
        if (way == 2)
            fexecve(open(env_command[0], O_RDONLY), env_command, one_variable);
        if (way == 3 && clearenv() == 0)
            execlp("env", "env", NULL);
        run_threads(1, exec_env);
    }
    CHECK(posix_spawnp(&child, "env", NULL, NULL, env_command, one_variable) == 0);
    SHOW(status_of(child));
    SHOW(execve("/no/such/program", env_command, one_variable));
    SHOW(execvp("no-such-program", env_command));
    SHOW(execv("/etc/passwd", env_command));
    SHOW(posix_spawn(&child, "/no/such/program", NULL, NULL, env_command, one_variable) == ENOENT && !(errno = 0));
    SHOW(wait(NULL));
}

static void say_last_words(void) {
    puts("exit handlers ran");
}

static void *outlive_main(void *unused) {
    work(0);
    return unused;
}

static KEPT void main_thread_ends_first(void) {
    pthread_t thread;
    CHECK(atexit(say_last_words) == 0 && pthread_create(&thread, NULL, outlive_main, NULL) == 0);
    pthread_exit(NULL);
}

static void *open_and_close(void *unused) {
    int first = dup(1), others = 0;
    close(first);
    for (int i = 0; i < 30000; i++) {
        int fd = dup(1);
        others += fd != first;
        close(fd);
    }
    SHOW(first);
    SHOW(others);
    return unused;
}

static KEPT void lowest_descriptor(void) {
    run_threads(1, open_and_close);
}

/* With the limits of a login shell, which it sets before it starts again. */
static KEPT void all_descriptors(void) {
    if (!arguments[0]) {
        CHECK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){512, 1024}) == 0);
        execl(arguments[-2], arguments[-2], arguments[-1], "again", NULL);
    }
    int opened = 0;
    while (dup(1) >= 0)
        opened++;
    SHOW(opened);
    SHOW(sysconf(_SC_OPEN_MAX));
    work(0);
}

static void *read_until_cancelled(void *ends) {
    char byte;
    spin(0.002);
    return read(*(int *)ends, &byte, 1) ? ends : NULL;
}

static void *spin_until_cancelled(void *unused) {
    pthread_setcanceltype(PTHREAD_CANCEL_ASYNCHRONOUS, NULL); // NOLINT(cert-pos47-c,concurrency-*): it is the test
    while (opaque(1))
        continue;
    return unused;
}

static KEPT void cancelled_threads(void) {
    int ends[2];
    CHECK(pipe(ends) == 0);
    for (int i = 0; i < 6; i++) {
        pthread_t thread;
        void *result;
        CHECK(pthread_create(&thread, NULL, i % 2 ? read_until_cancelled : spin_until_cancelled, ends) == 0);
        usleep(5000);
        CHECK(pthread_cancel(thread) == 0 && pthread_join(thread, &result) == 0);
        SHOW(result == PTHREAD_CANCELED);
    }
}

static pthread_mutex_t mutex;
static pthread_rwlock_t shared = PTHREAD_RWLOCK_INITIALIZER;

static void *take_and_die(void *unused) {
    SHOW(pthread_mutex_lock(&mutex));
    return unused;
}

static void *try_what_is_held(void *unused) {
    struct timespec until, bad = {0, -1};
    SHOW(pthread_mutex_trylock(&mutex));
    SHOW(pthread_mutex_timedlock(&mutex, soon(&until)));
    SHOW(pthread_mutex_clocklock(&mutex, CLOCK_REALTIME, soon(&until)));
    SHOW(pthread_mutex_clocklock(&mutex, CLOCK_PROCESS_CPUTIME_ID, soon(&until)));
    SHOW(pthread_mutex_timedlock(&mutex, &bad));
    SHOW(pthread_rwlock_timedrdlock(&shared, soon(&until)));
    SHOW(pthread_rwlock_timedwrlock(&shared, &bad));
    return unused;
}

static void make_mutex(int type, int robustness, int protocol) {
    pthread_mutexattr_t kind;
    CHECK(pthread_mutexattr_init(&kind) == 0 && pthread_mutexattr_settype(&kind, type) == 0);
    CHECK(pthread_mutexattr_setrobust(&kind, robustness) == 0 && pthread_mutexattr_setprotocol(&kind, protocol) == 0);
    CHECK(pthread_mutex_init(&mutex, &kind) == 0);
}

static KEPT void lock_errors(void) {
    struct timespec until;
    SHOW(pthread_rwlock_timedwrlock(&shared, &(struct timespec){0, -1}));
    SHOW(pthread_rwlock_wrlock(&shared));
    SHOW(pthread_rwlock_wrlock(&shared));
    SHOW(pthread_rwlock_rdlock(&shared));
    for (int kind = 0; kind < 4; kind++) {
        make_mutex(kind % 2 ? PTHREAD_MUTEX_RECURSIVE : PTHREAD_MUTEX_ERRORCHECK, PTHREAD_MUTEX_STALLED,
                   kind / 2 ? PTHREAD_PRIO_INHERIT : PTHREAD_PRIO_NONE);
        SHOW(pthread_mutex_timedlock(&mutex, soon(&until)));
        SHOW(pthread_mutex_lock(&mutex));
        run_threads(1, try_what_is_held);
        for (int i = 0; i < 3; i++)
            SHOW(pthread_mutex_unlock(&mutex));
    }
    make_mutex(PTHREAD_MUTEX_NORMAL, PTHREAD_MUTEX_ROBUST, PTHREAD_PRIO_NONE);
    for (int repairs = 1; repairs >= 0; repairs--) {
        run_threads(1, take_and_die);
        SHOW(pthread_mutex_lock(&mutex));
        SHOW(repairs && pthread_mutex_consistent(&mutex));
        SHOW(pthread_mutex_unlock(&mutex));
    }
    SHOW(pthread_mutex_lock(&mutex));
    SHOW(pthread_mutex_lock(&mutex));
}

static void *write_shared(void *unused) {
    SHOW(pthread_rwlock_wrlock(&shared));
    pthread_rwlock_unlock(&shared);
    return unused;
}

static KEPT void writers_go_first(void) {
    struct timespec until;
    pthread_t writer;
    shared = (pthread_rwlock_t)PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
    CHECK(pthread_rwlock_rdlock(&shared) == 0 && pthread_create(&writer, NULL, write_shared, NULL) == 0);
    for (; pthread_rwlock_tryrdlock(&shared) == 0; usleep(1000))
        pthread_rwlock_unlock(&shared);
    SHOW(pthread_rwlock_timedrdlock(&shared, soon(&until)));
    CHECK(pthread_rwlock_unlock(&shared) == 0 && pthread_join(writer, NULL) == 0);
}

SCENARIOS(SCENARIO(tiny_signal_stack), SCENARIO(handler_on_a_tight_stack), SCENARIO(deep_handler),
          SCENARIO(endless_handler), SCENARIO(raw_signal_reset), SCENARIO(own_signal_63), SCENARIO(interrupted_read),
          SCENARIO(long_transfers), SCENARIO(timed_waits), SCENARIO(brief_waits), SCENARIO(threads_of_libc),
          SCENARIO(thousand_threads_in_200_mb), SCENARIO(children_with_own_environments),
          SCENARIO(main_thread_ends_first), SCENARIO(lowest_descriptor), SCENARIO(cancelled_threads),
          SCENARIO(all_descriptors), SCENARIO(lock_errors), SCENARIO(writers_go_first))
