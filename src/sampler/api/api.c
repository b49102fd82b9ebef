/* The exported functions of libprofkit. Names in parentheses are also macros of the header. */
#include <dlfcn.h>

#include "sampler/api/engine.h"
#include "sampler/os.h"

#define NOT_INLINED __attribute__((noinline))

static const struct pk_engine *_Atomic chosen;

static NOT_INLINED const struct pk_engine *choose_engine(void) {
    void *symbol = dlsym(RTLD_DEFAULT, "profkit_preload_engine");
    if (!symbol)
        dlerror();
    const struct pk_engine *preloaded = symbol ? ((__typeof__(&profkit_preload_engine))symbol)() : NULL;
    pk_poke(&chosen, preloaded && preloaded->size >= sizeof *preloaded ? preloaded : &pk_engine);
    return pk_peek(&chosen);
}

static const struct pk_engine *engine(void) {
    const struct pk_engine *known = pk_peek(&chosen);
    return PK_LIKELY(known) ? known : choose_engine();
}

/* Chosen early, since dlsym allocates, and the first hook may be called with an allocator's lock held. */
__attribute__((constructor)) static void on_load(void) {
    int saved_errno = errno;
    engine();
    errno = saved_errno;
}

static void restore_errno(const int *saved) {
    errno = *saved;
}

#define KEEP_ERRNO __attribute__((cleanup(restore_errno), unused)) const int saved_errno = errno

int profkit_start(const struct profkit_options *options) {
    KEEP_ERRNO;
    return engine()->start(options);
}

int profkit_stop(void) {
    KEEP_ERRNO;
    return engine()->stop();
}

int profkit_flush(void) {
    KEEP_ERRNO;
    return engine()->flush();
}

int profkit_discard(void) {
    KEEP_ERRNO;
    return engine()->discard();
}

struct profkit_pool *profkit_pool_get(const char *name) {
    KEEP_ERRNO;
    return engine()->pool_get(name);
}

void profkit_pool_discard(struct profkit_pool *pool) {
    KEEP_ERRNO;
    engine()->pool_discard(pool);
}

uint32_t profkit_source_get(const char *name) {
    KEEP_ERRNO;
    return engine()->source_get(name);
}

NOT_INLINED void(profkit_alloc)(struct profkit_pool *pool, const void *block, size_t size, uint32_t flags) {
    KEEP_ERRNO;
    struct pk_site site = PK_CALL_SITE();
    engine()->alloc(pool, block, size, flags, &site);
}

void profkit_free(struct profkit_pool *pool, const void *block) {
    KEEP_ERRNO;
    engine()->free(pool, block);
}

NOT_INLINED void(profkit_grow)(struct profkit_pool *pool, const void *from, const void *to, size_t old_size,
                               size_t new_size) {
    KEEP_ERRNO;
    struct pk_site site = PK_CALL_SITE();
    engine()->grow(pool, from, to, new_size > old_size ? new_size - old_size : 0, 0, &site);
}

NOT_INLINED void(profkit_grow_as)(struct profkit_pool *pool, const void *from, const void *to, size_t old_size,
                                  size_t new_size, uint32_t flags) {
    KEEP_ERRNO;
    struct pk_site site = PK_CALL_SITE();
    engine()->grow(pool, from, to, new_size > old_size ? new_size - old_size : 0, flags, &site);
}

void profkit_nest_enter(void) {
    engine()->nest(true);
}

void profkit_nest_leave(void) {
    engine()->nest(false);
}

void profkit_promote(struct profkit_pool *pool, const void *from, const void *to) {
    KEEP_ERRNO;
    engine()->move(pool, from, to, true);
}

void profkit_move(struct profkit_pool *pool, const void *from, const void *to) {
    KEEP_ERRNO;
    engine()->move(pool, from, to, false);
}

void profkit_sweep_young(struct profkit_pool *pool) {
    KEEP_ERRNO;
    engine()->sweep_young(pool);
}

void profkit_visit(struct profkit_pool *pool, uint32_t flags, profkit_visitor *visitor, void *context) {
    KEEP_ERRNO;
    engine()->visit(pool, flags, visitor, context);
}

void profkit_push(const struct profkit_frame *frame) {
    KEEP_ERRNO;
    engine()->push(frame);
}

void profkit_pop(void) {
    engine()->pop();
}

void profkit_set_line(uint32_t line) {
    engine()->set_line(line);
}

size_t profkit_depth(void) {
    return engine()->depth();
}

void profkit_pop_to(size_t depth) {
    engine()->pop_to(depth);
}

void profkit_set_stack_callback(profkit_stack_callback *callback, void *context) {
    KEEP_ERRNO;
    engine()->set_stack_callback(callback, context);
}

NOT_INLINED void(profkit_safepoint)(uint32_t flags) {
    KEEP_ERRNO;
    struct pk_site site = PK_CALL_SITE();
    engine()->safepoint(flags, &site);
}

NOT_INLINED void(profkit_tick)(void) {
    KEEP_ERRNO;
    struct pk_site site = PK_CALL_SITE();
    engine()->tick(&site);
}

enum profkit_state profkit_set_state(enum profkit_state state) {
    KEEP_ERRNO;
    return engine()->set_state(state);
}

void profkit_set_thread(uint64_t id, const char *name) {
    KEEP_ERRNO;
    engine()->set_thread(id, name);
}

int profkit_set_label(const char *key, const char *value) {
    KEEP_ERRNO;
    return engine()->set_label(key, value);
}

void profkit_counter(const char *name, int64_t value) {
    KEEP_ERRNO;
    engine()->counter(name, value);
}

void profkit_mark(const char *name) {
    KEEP_ERRNO;
    engine()->mark(name);
}

struct profkit_samples *profkit_samples_open(void) {
    KEEP_ERRNO;
    return engine()->samples_open();
}

const struct profkit_sample *profkit_samples_next(struct profkit_samples *samples) {
    return engine()->samples_next(samples);
}

uint64_t profkit_samples_lost(const struct profkit_samples *samples) {
    return engine()->samples_lost(samples);
}

void profkit_samples_close(struct profkit_samples *samples) {
    engine()->samples_close(samples);
}
