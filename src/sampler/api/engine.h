/* What the public functions call. Under `profkit record` they call the preloaded copy of this table in place of their
 * own, which is how a program joins that recording however it was linked. The two copies can be of different
 * versions, so members are only ever added at the end. Any of them may change `errno`. */
#ifndef PK_SAMPLER_API_ENGINE_H
#define PK_SAMPLER_API_ENGINE_H

#include "profkit/profkit.h"
#include "sampler/arch.h"

struct pk_engine {
    size_t size;
    int (*start)(const struct profkit_options *options);
    int (*stop)(void);
    int (*flush)(void);
    int (*discard)(void);
    struct profkit_pool *(*pool_get)(const char *name);
    void (*pool_discard)(struct profkit_pool *pool);
    uint32_t (*source_get)(const char *name);
    void (*alloc)(struct profkit_pool *pool, const void *block, size_t size, uint32_t flags,
                  const struct pk_site *site);
    void (*free)(struct profkit_pool *pool, const void *block);
    void (*grow)(struct profkit_pool *pool, const void *from, const void *to, size_t added, uint32_t flags,
                 const struct pk_site *site);
    void (*move)(struct profkit_pool *pool, const void *from, const void *to, bool promote);
    void (*sweep_young)(struct profkit_pool *pool);
    void (*visit)(struct profkit_pool *pool, uint32_t flags, profkit_visitor *visitor, void *context);
    void (*nest)(bool enter);
    void (*push)(const struct profkit_frame *frame);
    void (*pop)(void);
    void (*set_line)(uint32_t line);
    size_t (*depth)(void);
    void (*pop_to)(size_t depth);
    void (*set_stack_callback)(profkit_stack_callback *callback, void *context);
    void (*safepoint)(uint32_t flags, const struct pk_site *site);
    void (*tick)(const struct pk_site *site);
    enum profkit_state (*set_state)(enum profkit_state state);
    void (*set_thread)(uint64_t id, const char *name);
    int (*set_label)(const char *key, const char *value);
    void (*counter)(const char *name, int64_t value);
    void (*mark)(const char *name);
    struct profkit_samples *(*samples_open)(void);
    const struct profkit_sample *(*samples_next)(struct profkit_samples *samples);
    uint64_t (*samples_lost)(const struct profkit_samples *samples);
    void (*samples_close)(struct profkit_samples *samples);
};

extern const struct pk_engine pk_engine;

/* Exported by the preloaded sampler. NULL if that is not recording. */
const struct pk_engine *profkit_preload_engine(void);

#endif
