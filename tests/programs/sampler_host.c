/* Things that programs do and that have broken profilers. Each scenario checks that it still works. */
#include "scenario.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/select.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

// NOLINTBEGIN(clang-analyzer-unix.Malloc): some scenarios leak on purpose

KEPT static void churn(int blocks) {
    for (int i = 0; i < blocks; i++)
        free(use(malloc(100)));
}

static int count_module(struct dl_phdr_info *info, size_t size, void *count) {
    (void)info, (void)size;
    return ++*(int *)count < 0;
}

static void *call_plugin(const char *path, const char *function) {
    void *library = dlopen(path, RTLD_NOW);
    CHECK(library);
    void *address = dlsym(library, function);
    ((void (*)(void))address)();
    CHECK(dlclose(library) == 0);
    return address;
}

static const char *plugin;

static void *load_and_unload(void *unused) {
    for (int modules = 0; before(0.15); dl_iterate_phdr(count_module, &modules))
        call_plugin(plugin, "plugin_a");
    return unused;
}

static void loader(void) {
    plugin = arguments[0];
    run_threads(3, load_and_unload);
}

static void same_address(void) {
    static const char *const folders[] = {".", "elsewhere"}, *const functions[] = {"plugin_a", "plugin_b"};
    void *addresses[2] = {0};
    /* Enough for exact mode to start remembering stacks. */
    churn(5000);
    for (size_t i = opaque(0); i < 2; i = opaque(i + 1)) { /* one call, so that both stacks hold the same addresses */
        CHECK(chdir(folders[i]) == 0);
        addresses[i] = call_plugin(arguments[i], functions[i]);
    }
    CHECK(addresses[0] == addresses[1]);
}

static void cxx_plugin(void) {
    call_plugin(arguments[0], "plugin_throws");
}

static void *allocate_for_a_while(void *unused) {
    while (before(0.1))
        churn(1000);
    return unused;
}

static void allocator(void) {
    run_threads(4, allocate_for_a_while);
}

static atomic_bool finished;

static void *fork_or_allocate(void *number) {
    while (number && !finished) {
        churn(200);
        usleep(100);
    }
    for (int i = 0, status; !number && i < 40; i++) {
        pid_t child = fork();
        if (child == 0) {
            churn(50);
            exit(7);
        }
        CHECK(waitpid(child, &status, 0) == child && WEXITSTATUS(status) == 7);
    }
    finished = 1;
    return NULL;
}

static void forks(void) {
    run_threads(4, fork_or_allocate);
}

KEPT static int raw_fork_child_allocates(void) {
    return use(malloc(5000)) != NULL;
}

/* No fork handler runs, so the child must notice by itself that the mapped chunk is its parent's. */
static void raw_fork(void) {
    int status;
    if (_Fork() == 0)
        _exit(raw_fork_child_allocates());
    CHECK(wait(&status) > 0 && WEXITSTATUS(status) == 1);
    churn(10);
}

static void unprofiled(void) {
    sigset_t set;
    sigemptyset(&set);
    spin(0.05);
    CHECK(sigpending(&set) == 0 && sigisemptyset(&set));
    sigprocmask(SIG_SETMASK, &set, NULL);
}

/* A tick is pending, behind the wrappers' back, when the sampler is replaced by a program with no handler. */
static void execs(void) {
    unsigned long all = ~0UL;
    syscall(SYS_rt_sigprocmask, SIG_BLOCK, &all, NULL, sizeof all);
    spin(0.03);
    execle("/proc/self/exe", "again", "unprofiled", NULL, (char *[]){"PROFKIT_JOIN=", NULL});
}

static pthread_key_t key;
static __thread int rounds;

KEPT static void at_thread_exit(void *block) {
    free(block);
    if (++rounds < 4)
        pthread_setspecific(key, use(malloc(111)));
}

static void *set_key(void *unused) {
    pthread_setspecific(key, malloc(1));
    return unused;
}

static void thread_exit(void) {
    CHECK(pthread_key_create(&key, at_thread_exit) == 0);
    run_threads(10, set_key);
}

/* Leaves less room than the kernel's signal frame takes, and allocates with little more. */
static void *nearly_overflow(void *unused) {
    pthread_attr_t attributes;
    void *low;
    size_t size;
    pthread_getattr_np(pthread_self(), &attributes);
    pthread_attr_getstack(&attributes, &low, &size);
    pthread_attr_destroy(&attributes);
    churn(1);
    spin(0.001);
    use(__builtin_alloca((size_t)((char *)__builtin_frame_address(0) - (char *)low) - 4096));
    churn(100);
    use(__builtin_alloca(4096 - 700));
    spin(0.1);
    return unused;
}

static void small_stack(void) {
    pthread_attr_t attributes;
    pthread_t thread;
    pthread_attr_init(&attributes);
    CHECK(pthread_attr_setstacksize(&attributes, 16384) == 0);
    CHECK(pthread_create(&thread, &attributes, nearly_overflow, NULL) == 0 && pthread_join(thread, NULL) == 0);
}

KEPT static void in_coroutine(void) {
    churn(10);
    spin(0.1);
}

static void coroutine(void) {
    static ucontext_t caller, callee;
    static char stack[16384];
    getcontext(&callee);
    callee.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
    callee.uc_link = &caller;
    makecontext(&callee, in_coroutine, 0);
    CHECK(swapcontext(&caller, &callee) == 0);
}

/* Its unwind table puts the caller a gigabyte up the stack. */
void wrong_tables(long rounds);
__asm__(".text; .type wrong_tables, @function; wrong_tables: .cfi_startproc; .cfi_def_cfa_offset 0x40000000\n"
        "1: dec %rdi; jnz 1b; ret; .cfi_endproc; .size wrong_tables, . - wrong_tables");

static void bad_unwind_table(void) {
    while (before(0.1))
        wrong_tables(100000);
}

KEPT static void descend(int depth) { // NOLINT(misc-no-recursion): the depth is what is tested
    if (depth)
        descend(depth - 1);
    else
        churn(10), spin(0.05);
    use(NULL);
}

static void deep(void) {
    descend(50000);
}

static void keeps_errno(void) {
    CHECK(errno == 0);
    errno = EDOM;
    while (before(0.2)) {
        free(use(realloc(use(calloc(1, 100)), 200)));
        CHECK(*(volatile int *)&errno == EDOM);
    }
    CHECK(!use(malloc(opaque((size_t)-1000))) && errno == ENOMEM);
}

/* Takes every descriptor number for a file of its own, which must stay empty. */
static void daemonizes(void) {
    CHECK(open("/dev/null", O_RDONLY) == 3);
    closefrom(3);
    int own = open("own-file", O_RDWR | O_CREAT, 0600);
    CHECK(own == 3 && chdir("/") == 0);
    for (int fd = 1000; fd < 1020; fd++)
        dup2(own, fd);
    churn(50000);
    struct stat status;
    CHECK(fstat(own, &status) == 0 && status.st_size == 0 && open("/dev/null", O_RDONLY) == 4);
}

static volatile sig_atomic_t received[_NSIG];

static void count_signal(int signo) {
    received[signo]++;
}

KEPT static void in_handler(int signo) {
    count_signal(signo);
    spin(0.05);
}

static void own_sigprof(void) {
    signal(SIGPROF, count_signal);
    setitimer(ITIMER_PROF, &(struct itimerval){{0, 10000}, {0, 10000}}, NULL);
    spin(0.3);
    CHECK(received[SIGPROF] >= 5 && received[SIGPROF] <= 40);
    signal(SIGUSR1, in_handler);
    raise(SIGUSR1);
    use(NULL);
}

static void takes_every_signal(void) {
    sigset_t all;
    for (int signo = 1; signo < _NSIG; signo++)
        signal(signo, SIG_DFL);
    spin(0.1);
    for (int signo = SIGRTMIN; signo <= SIGRTMAX; signo++)
        CHECK(signal(signo, count_signal) == SIG_DFL && raise(signo) == 0);
    spin(0.1);
    for (int signo = SIGRTMIN; signo <= SIGRTMAX; signo++)
        CHECK(received[signo] == 1);
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
    spin(0.1);
    CHECK(sigtimedwait(&all, NULL, &(struct timespec){.tv_nsec = 30000000}) == -1 && errno == EAGAIN);
}

#define WAITS_30_MS(call)                                                                                              \
    do {                                                                                                               \
        double start = seconds(CLOCK_MONOTONIC);                                                                       \
        CHECK((call) == 0 && seconds(CLOCK_MONOTONIC) - start >= 0.029);                                               \
    } while (0)

static void waits(void) {
    const struct timespec time = {.tv_nsec = 30000000};
    struct epoll_event event;
    WAITS_30_MS(nanosleep(&time, NULL));
    WAITS_30_MS(usleep(30000));
    WAITS_30_MS(clock_nanosleep(CLOCK_MONOTONIC, 0, &time, NULL));
    WAITS_30_MS(poll(NULL, 0, 30));
    WAITS_30_MS(ppoll(NULL, 0, &time, NULL));
    WAITS_30_MS(select(0, NULL, NULL, NULL, &(struct timeval){.tv_usec = 30000}));
    WAITS_30_MS(pselect(0, NULL, NULL, NULL, &time, NULL));
    WAITS_30_MS(epoll_wait(epoll_create1(0), &event, 1, 30));
    /* The program's own signals still end a wait. */
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = count_signal}, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 30000}, {0, 30000}}, NULL);
    CHECK(pause() == -1 && received[SIGALRM] >= 1);
    CHECK(sleep(100) > 0);
    alarm(0);
}

static void fills_disk(void) {
    churn(300000);
    spin(0.05);
}

SCENARIOS(SCENARIO(loader), SCENARIO(same_address), SCENARIO(cxx_plugin), SCENARIO(allocator), SCENARIO(forks),
          SCENARIO(raw_fork), SCENARIO(execs), SCENARIO(unprofiled), SCENARIO(thread_exit), SCENARIO(small_stack),
          SCENARIO(coroutine), SCENARIO(bad_unwind_table), SCENARIO(deep), SCENARIO(keeps_errno), SCENARIO(daemonizes),
          SCENARIO(own_sigprof), SCENARIO(takes_every_signal), SCENARIO(waits), SCENARIO(fills_disk))
// NOLINTEND(clang-analyzer-unix.Malloc)
