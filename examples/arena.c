/* An arena allocator whose arenas are profkit pools.
 *
 *     arena arena.pkp && profkit top arena.pkp --by=peak --group=pool
 */
#include <profkit/profkit.h>

#include <stdio.h>
#include <string.h>

struct arena {
    struct profkit_pool *pool;
    size_t used;
    _Alignas(16) char memory[1 << 20];
};

static void *arena_alloc(struct arena *arena, size_t size) {
    if (size > sizeof arena->memory - arena->used)
        return NULL;
    void *block = arena->memory + arena->used;
    arena->used += (size + 15) & ~(size_t)15;
    profkit_alloc(arena->pool, block, size, PROFKIT_SOURCE_CUSTOM);
    return block;
}

static void arena_reset(struct arena *arena) {
    profkit_pool_discard(arena->pool);
    arena->used = 0;
}

static struct arena settings, request;

__attribute__((noinline)) static int load_settings(void) {
    int loaded = 0;
    for (int i = 0; i < 10; i++)
        loaded += arena_alloc(&settings, 1000) != NULL;
    return loaded;
}

/* The parser carves its tokens out of the request's buffer, so the first token's address is live in two pools. */
__attribute__((noinline)) static void handle_request(struct profkit_pool *tokens, size_t bytes) {
    char *buffer = arena_alloc(&request, bytes);
    for (size_t at = 0; buffer && at < bytes; at += 64)
        profkit_alloc(tokens, buffer + at, 16, PROFKIT_SOURCE_CUSTOM);
    for (size_t at = 0; buffer && at < bytes; at += 64)
        profkit_free(tokens, buffer + at);
    arena_reset(&request);
}

int main(int argc, char **argv) {
    struct profkit_options options = PROFKIT_OPTIONS_INIT;
    options.path = argc > 1 ? argv[1] : "arena.pkp";
    options.heap_interval = 1;
    PROFKIT_SCOPE(error, &options);
    if (error)
        fprintf(stderr, "not recording: %s\n", strerror(error));

    settings.pool = profkit_pool_get("settings");
    request.pool = profkit_pool_get("request");
    printf("%d settings\n", load_settings());
    for (size_t i = 1; i <= 100; i++)
        handle_request(profkit_pool_get("tokens"), i * 640);
    return 0;
}
