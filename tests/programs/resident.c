/* Memory that is known by construction. Each scenario prints the kernel's figure, in bytes, while it holds most. */
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define MIB ((size_t)1 << 20)
#define SITE static __attribute__((noinline, used))

static void *volatile kept[1 << 20];
static size_t kept_count;
static char table[16 * MIB];

static char *keep(void *block) {
    if (!block || block == MAP_FAILED)
        abort();
    kept[kept_count++ % (1 << 20)] = block;
    return block;
}

static char *fill(void *pages, size_t bytes) {
    for (size_t i = 0; i < bytes; i += 1024)
        ((volatile char *)pages)[i] = 1;
    return pages;
}

#define ANONYMOUS(bytes, sharing) keep(mmap(NULL, bytes, PROT_READ | PROT_WRITE, (sharing) | MAP_ANONYMOUS, -1, 0))

static void print_resident(void) {
    char text[128] = {0}, *rest;
    int fd = open("/proc/self/statm", O_RDONLY);
    if (read(fd, text, sizeof text - 1) <= 0 || close(fd) != 0 || !strtol(text, &rest, 10))
        abort();
    printf("%ld\n", strtol(rest, NULL, 10) * getpagesize());
    fflush(stdout);
}

/* Prints the time on CLOCK_MONOTONIC at the end of a rest. */
static void rest(void) {
    struct timespec now;
    usleep(600 * 1000);
    clock_gettime(CLOCK_MONOTONIC, &now);
    printf("%lld\n", now.tv_sec * 1000000000LL + now.tv_nsec);
    fflush(stdout);
}

SITE char *large_block(void) {
    return fill(keep(malloc(40 * MIB)), 40 * MIB);
}

SITE void small_blocks(void) {
    for (size_t i = 0; i < 32 * MIB / 1000; i++)
        fill(keep(malloc(1000)), 1000);
}

SITE void untouched_block(void) {
    const volatile char *block = keep(calloc(200, MIB));
    for (size_t i = 0; i < 20 * MIB; i += 4096)
        kept_count += (size_t)block[i];
}

SITE void half_touched_mapping(void) {
    fill(ANONYMOUS(48 * MIB, MAP_PRIVATE), 24 * MIB);
}

SITE void cut_mapping(void) {
    munmap(fill(ANONYMOUS(30 * MIB, MAP_PRIVATE), 30 * MIB) + 8 * MIB, 10 * MIB);
}

SITE void advised_mapping(void) {
    madvise(fill(ANONYMOUS(30 * MIB, MAP_PRIVATE), 30 * MIB), 20 * MIB, MADV_DONTNEED);
}

SITE void grown_mapping(void *pages) {
    fill(keep(mremap(pages, 4 * MIB, 12 * MIB, MREMAP_MAYMOVE)), 12 * MIB);
}

SITE void moved_break(void) {
    fill(keep(sbrk(14 * MIB)), 14 * MIB);
    keep(sbrk(-6 * (intptr_t)MIB));
}

SITE char *shared_mapping(void) {
    return fill(ANONYMOUS(18 * MIB, MAP_SHARED), 18 * MIB);
}

SITE void file_mapping(void) {
    int fd = open("mapped.bin", O_RDWR | O_CREAT, 0600);
    if (ftruncate(fd, 6 * MIB) != 0)
        abort();
    fill(keep(mmap(NULL, 6 * MIB, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0)), 6 * MIB);
}

static pthread_barrier_t barrier;

static void *deep_thread(void *unused) {
    char frame[4 * MIB];
    keep(fill(frame, sizeof frame));
    pthread_barrier_wait(&barrier);
    pause();
    return unused;
}

static void kinds(void) {
    pthread_t thread;
    pthread_attr_t attributes;
    cut_mapping();
    advised_mapping();
    moved_break();
    grown_mapping(fill(ANONYMOUS(4 * MIB, MAP_PRIVATE), 4 * MIB));
    large_block();
    small_blocks();
    untouched_block();
    half_touched_mapping();
    shared_mapping();
    file_mapping();
    keep(fill(table, sizeof table));
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 8 * MIB);
    pthread_barrier_init(&barrier, NULL, 2);
    pthread_create(&thread, &attributes, deep_thread, NULL);
    pthread_barrier_wait(&barrier);
    print_resident();
}

static void *blocks_in_thread(void *unused) {
    small_blocks();
    return unused;
}

static void blocks(void) {
    pthread_t thread;
    large_block();
    pthread_create(&thread, NULL, blocks_in_thread, NULL);
    pthread_join(thread, NULL);
    half_touched_mapping();
    print_resident();
}

static void spike(void) {
    char *block = large_block();
    print_resident();
    free(block);
}

static void mapped_spike(void) {
    munmap(shared_mapping(), 18 * MIB);
}

static void shrunk_spike(void) {
    char *block = large_block();
    print_resident();
    keep(realloc(block, MIB));
}

SITE void *regrown_block(void *block) {
    return keep(realloc(block, 400 * MIB));
}

static void regrown_spike(void) {
    char *block = fill(regrown_block(large_block()), 60 * MIB);
    print_resident();
    free(block);
}

/* Neither call passes the sampler. */
static char *raw_pages(size_t bytes) {
    return fill((void *)syscall(SYS_mmap, NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0),
                bytes);
}

static void raw(void) {
    large_block();
    raw_pages(30 * MIB);
    print_resident();
}

static void raw_spike(void) {
    char *pages = raw_pages(30 * MIB);
    print_resident();
    syscall(SYS_munmap, pages, 30 * MIB);
}

SITE void *survivor(void) {
    return fill(keep(malloc(1000)), 1000);
}

SITE void *passer(void) {
    return fill(keep(malloc(999)), 999);
}

static void fragments(void) {
    enum { COUNT = 64 * 1024 };
    for (size_t i = 0; i < COUNT; i++)
        i % 4 == 3 ? survivor() : passer();
    for (size_t i = 0; i < COUNT; i++)
        if (i % 4 != 3)
            free(kept[i]);
    print_resident();
    rest();
}

/* The last block keeps the rest from being given back. */
static void emptied(void) {
    small_blocks();
    for (size_t i = 0; i + 1 < kept_count; i++)
        free(kept[i]);
    keep(fill(table, MIB / 4));
}

static void phases(void) {
    char *block = large_block();
    rest();
    half_touched_mapping();
    rest();
    free(block);
    rest();
}

static void reap(void) {
    while (wait(NULL) > 0)
        continue;
}

SITE void of_child(void) {
    fill(keep(malloc(8 * MIB)), 8 * MIB);
}

/* Each of four children reads what is shared, and has 8 MiB of its own. The last also writes to half of the block. */
static void family(void) {
    char *block = large_block(), *shared = shared_mapping(), byte;
    int ready[2], finished[2];
    if (pipe(ready) != 0 || pipe(finished) != 0)
        abort();
    for (int i = 0; i < 4; i++) {
        if (fork() != 0)
            continue;
        close(finished[1]);
        fill(shared, 18 * MIB);
        fill(block, i == 3 ? 20 * MIB : 0);
        of_child();
        _exit(write(ready[1], "", 1) != 1 || read(finished[0], &byte, 1) != 0);
    }
    for (int i = 0; i < 4; i++)
        if (read(ready[0], &byte, 1) != 1)
            abort();
    rest();
    close(finished[1]);
    reap();
}

static void fork_idlers(int count, void (*work)(void), unsigned rest_ms) {
    for (int i = 0; i < count; i++) {
        if (fork() != 0)
            continue;
        if (work)
            work();
        usleep(rest_ms * 1000);
        _exit(0);
    }
}

static void workers(void) {
    large_block();
    fork_idlers(80, of_child, 3000);
    reap();
}

/* Two of these share the file's pages only until they write them. */
static void overwrite(void) {
    char *pages = keep(mmap(NULL, 40 * MIB, PROT_READ | PROT_WRITE, MAP_PRIVATE, open("pages", O_RDONLY), 0));
    for (size_t i = 0; i < 40 * MIB; i += 1024)
        (void)((volatile char *)pages)[i];
    usleep(500 * 1000);
    fill(pages, 40 * MIB);
    usleep(900 * 1000);
}

static void zeros(void) {
    untouched_block();
    large_block();
    fork_idlers(3, NULL, 1200);
    reap();
}

static void generations(void) {
    char *block = large_block();
    for (int i = 0; i < 3; i++) {
        fill(block, 40 * MIB);
        fork_idlers(2, NULL, 2000);
    }
    reap();
}

static void grow(void) {
    large_block();
}

static void late_child(void) {
    rest();
    fork_idlers(1, grow, 0);
    reap();
}

static void die(void) {
    rest();
    grow();
    raise(SIGKILL);
}

static void late_kill(void) {
    fork_idlers(1, die, 0);
    reap();
}

/* Any call but the exit kills it. */
static void sandboxed(void) {
    struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0), BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_exit_group, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW), BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS)};
    large_block();
    _exit(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
          prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){4, steps}));
}

static void killed(void) {
    large_block();
    small_blocks();
    print_resident();
    rest();
    raise(SIGKILL);
}

SITE void glutton(void) {
    fill(keep(malloc(MIB / 16)), MIB / 16);
}

/* Grows as fast as it can until it is killed, as when memory runs out. */
static void runaway(void) {
    for (int i = 0; i < 400 * 16; i++)
        glutton();
    print_resident();
    raise(SIGKILL);
}

static void teardown(void) {
    enum { COUNT = 64 * 1024 };
    for (size_t i = 0; i < COUNT; i++)
        passer();
    for (int i = 0; i < 5; i++)
        rest();
    for (size_t first = 0; first < 4; first++)
        for (size_t i = first; i < COUNT; i += 4)
            free(kept[i]);
}

/* As `daemon` does. */
static void orphan(void) {
    large_block();
    if (fork())
        _exit(0);
    usleep(300 * 1000);
}

static void *outlive(void *unused) {
    usleep(100 * 1000);
    large_block();
    rest();
    puts("done");
    return unused;
}

static void headless(void) {
    pthread_t thread;
    pthread_create(&thread, NULL, outlive, NULL);
    pthread_exit(NULL);
}

/* The count in the recording's header. */
static void print_looks_asked(void) {
    const char *path = getenv("PROFKIT_JOIN");
    unsigned count;
    if (!path || pread(open(path, O_RDONLY), &count, sizeof count, 144) != sizeof count)
        abort();
    printf("%u\n", count);
}

static void *large;

static void tear_down(void) {
    print_looks_asked();
    free(large);
}

static void *idle(void *unused) {
    pause();
    return unused;
}

static void company(void) {
    pthread_t thread;
    pthread_create(&thread, NULL, idle, NULL);
    atexit(tear_down);
    large = large_block();
}

int main(int argc, char **argv) {
    static const struct {
        const char *name;
        void (*run)(void);
    } scenarios[] = {{"kinds", kinds},
                     {"blocks", blocks},
                     {"spike", spike},
                     {"mapped_spike", mapped_spike},
                     {"company", company},
                     {"raw", raw},
                     {"raw_spike", raw_spike},
                     {"fragments", fragments},
                     {"emptied", emptied},
                     {"phases", phases},
                     {"family", family},
                     {"killed", killed},
                     {"runaway", runaway},
                     {"teardown", teardown},
                     {"orphan", orphan},
                     {"headless", headless},
                     {"workers", workers},
                     {"zeros", zeros},
                     {"generations", generations},
                     {"late_child", late_child},
                     {"late_kill", late_kill},
                     {"sandboxed", sandboxed},
                     {"overwrite", overwrite},
                     {"shrunk_spike", shrunk_spike},
                     {"regrown_spike", regrown_spike}};
    for (size_t i = 0; argc > 1 && i < sizeof scenarios / sizeof *scenarios; i++)
        if (strcmp(argv[1], scenarios[i].name) == 0)
            scenarios[i].run();
    puts("done");
    return 0;
}
