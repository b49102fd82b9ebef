/* Blocks that are lost, and blocks that are only kept, each in its own way. */
#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define SITE static __attribute__((noinline, used))

struct node {
    struct node *volatile next;
};

static void *volatile global, *volatile inside, *volatile chain, *volatile passing;
static __thread void *volatile of_thread;
static pthread_barrier_t barrier;

#define NODE(bytes, following)                                                                                         \
    __extension__({                                                                                                    \
        struct node *made = malloc(bytes);                                                                             \
        made->next = following;                                                                                        \
        passing = made;                                                                                                \
        passing = NULL;                                                                                                \
        made;                                                                                                          \
    })

SITE void lost_plain(size_t count) {
    for (size_t i = 0; i < count; i++)
        NODE(100, NULL);
}

SITE struct node *lost_tail(void) {
    struct node *list = NULL;
    for (int i = 0; i < 50; i++)
        list = NODE(200, list);
    return list;
}

SITE void lost_head(void) {
    struct node *tail = lost_tail();
    NODE(32, tail);
}

SITE void lost_cycle(void) {
    struct node *first = NODE(300, NULL);
    first->next = NODE(300, first);
}

SITE void lost_large(void) {
    struct node *small = NODE(40, NULL);
    NODE(3000000, small);
}

/* The only pointer is in a block that was freed, and then given out again. */
SITE void lost_behind_a_free(void) {
    void *volatile *holder = malloc(72);
    holder[5] = NODE(500, NULL);
    free((void *)holder);
    global = malloc(72);
}

/* The allocator's pointer to its free space lies in the last word of this one. */
SITE void lost_last(void) {
    NODE(70008, NULL);
}

SITE void *lost_by_thread(void *unused) {
    struct node *volatile on_stack = NODE(600, NULL);
    return on_stack ? unused : NULL;
}

SITE void kept_in_data(void) {
    for (int i = 0; i < 1000; i++)
        chain = NODE(1000, chain);
    inside = (char *)NODE(700, NULL) + 333;
    of_thread = NODE(800, NULL);
}

SITE void kept_in_mappings(void) {
    void **pages = mmap(NULL, 1 << 30, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    void **sealed = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), **broken = sbrk(4096);
    pages[100000000] = NODE(900, NULL);
    sealed[3] = NODE(910, NULL);
    broken[3] = NODE(920, NULL);
    /* Valgrind takes no pointer from a page that is read-only. */
    if (!getenv("UNDER_VALGRIND"))
        mprotect(sealed, 4096, PROT_READ);
}

SITE void *kept_by_sleeper(void *unused) {
    struct node *volatile on_stack = NODE(1100, NULL);
    of_thread = NODE(1200, NULL);
    pthread_barrier_wait(&barrier);
    while (on_stack)
        pause();
    return unused;
}

SITE void *kept_in_register(void *unused) {
    struct node *held = NODE(1300, NULL);
    pthread_barrier_wait(&barrier);
    for (;;) {
        __asm__ volatile("" : "+r"(held));
        usleep(1000);
    }
    return unused;
}

SITE void kept_by_caller_of_exit(void) {
    struct node *volatile on_stack = NODE(1400, NULL);
    puts("done");
    exit(!on_stack);
}

static void with_threads(void) {
    pthread_t thread;
    pthread_barrier_init(&barrier, NULL, 3);
    pthread_create(&thread, NULL, kept_by_sleeper, NULL);
    pthread_create(&thread, NULL, kept_in_register, NULL);
    pthread_barrier_wait(&barrier);
    pthread_create(&thread, NULL, lost_by_thread, NULL);
    pthread_join(thread, NULL);
}

SITE void kept_out_of_sight(void) {
    void **roomy = malloc(8), **shared = mmap(NULL, 1 << 20, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    roomy[malloc_usable_size(roomy) / sizeof *roomy - 1] = NODE(1600, NULL);
    shared[0] = roomy;
    madvise(shared, 1 << 20, MADV_DONTNEED);
}

static void *await_event(void *unused) {
    epoll_wait(epoll_create1(0), &(struct epoll_event){0}, 1, -1);
    _exit(7);
    return unused;
}

static void with_waiters(void) {
    for (int i = 0; i < 8; i++)
        pthread_create(&(pthread_t){0}, NULL, await_event, NULL);
    usleep(20 * 1000);
}

/* The child's block is held only by one from before the fork. */
SITE void kept_by_child(void) {
    if (fork() == 0) {
        ((struct node *)chain)->next = NODE(1500, NULL);
        lost_plain(1000);
        exit(0);
    }
    wait(NULL);
}

/* `main` keeps no pointer, not even in the slots that it does not use. */
int main(int argc, char **argv) {
    const char *scenario = argc > 1 ? argv[1] : "";
    kept_in_data();
    if (strcmp(scenario, "child") == 0)
        kept_by_child();
    if (strcmp(scenario, "hidden") == 0)
        kept_out_of_sight();
    if (strcmp(scenario, "waiters") == 0)
        with_waiters();
    if (strcmp(scenario, "killed") == 0)
        raise(SIGKILL);
    if (strcmp(scenario, "all") == 0) {
        kept_in_mappings();
        with_threads();
        lost_head();
        lost_cycle();
        lost_large();
        lost_behind_a_free();
    }
    lost_plain(argc > 2 ? strtoul(argv[2], NULL, 10) : 0);
    if (strcmp(scenario, "held") == 0)
        kept_by_caller_of_exit();
    puts("done");
    if (strcmp(scenario, "all") == 0)
        lost_last();
    return 0;
}
