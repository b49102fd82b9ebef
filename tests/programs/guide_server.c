/* The server of docs/guide-leak.md. It makes up 2000 requests a second and answers them until it is killed, or has
 * answered as many as its argument says. It holds a mapped index, a large table and a cache of a fixed size, which are
 * no leaks, and loses the session of each login that it denies. */
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

/* NOLINTBEGIN(clang-analyzer-unix.Malloc): the leak is what the guide finds. */
/* Keeps a function on the stack, as if it were in a file of its own. */
#define SEPARATE __attribute__((noinline))

enum { ROUTES = 4000, CACHE_SLOTS = 1000, REQUESTS_PER_SECOND = 2000 };

void *routes[ROUTES], *cache[CACHE_SLOTS], *word_index;

SEPARATE static void *checked_alloc(size_t size) {
    void *block = malloc(size);
    if (!block)
        abort();
    return memset(block, 1, size);
}

SEPARATE static void load_routes(void) {
    for (int i = 0; i < ROUTES; i++)
        routes[i] = checked_alloc(4000);
}

SEPARATE static void build_index(void) {
    word_index = mmap(NULL, 256 << 20, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (word_index == MAP_FAILED)
        abort();
    memset(word_index, 1, 32 << 20);
}

SEPARATE static void cache_page(long request) {
    free(cache[request % CACHE_SLOTS]);
    cache[request % CACHE_SLOTS] = checked_alloc(4000);
}

SEPARATE static void render_page(void) {
    free(checked_alloc(20000));
}

SEPARATE static void *open_session(void) {
    return checked_alloc(2000);
}

SEPARATE static void serve_page(long request) {
    void *session = open_session();
    render_page();
    cache_page(request);
    free(session);
}

SEPARATE static bool serve_login(long request) {
    void *session = open_session();
    if (request % 4 == 0)
        return false;
    free(session);
    return true;
}

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

int main(int argc, char **argv) {
    long requests = argc > 1 ? strtol(argv[1], NULL, 10) : -1;
    build_index();
    load_routes();
    double start = now();
    for (long request = 0; request != requests; request++) {
        while ((double)request > (now() - start) * REQUESTS_PER_SECOND)
            usleep(5000);
        serve_login(request);
        serve_page(request);
    }
}
/* NOLINTEND(clang-analyzer-unix.Malloc) */
