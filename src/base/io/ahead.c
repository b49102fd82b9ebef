#include "base/io/ahead.h"

#include "base/task.h"

#include <stdlib.h>
#include <string.h>

enum { BLOCKS = 8 };

struct pk_ahead {
    pk_produce_fn *produce;
    void *context;
    struct pk_task task;  /* holds the error of the block that failed */
    pthread_mutex_t lock; /* for the next three */
    size_t made, taken;
    bool stopping;
    pthread_cond_t changed;
    struct block {
        bool ok;
        size_t length;
        char bytes[PK_BLOCK_BYTES];
    } blocks[BLOCKS];
};

static bool work(void *argument, struct pk_error *err) {
    struct pk_ahead *ahead = argument;
    pthread_mutex_lock(&ahead->lock);
    for (bool more = true; more && !ahead->stopping;) {
        if (ahead->made - ahead->taken == BLOCKS) {
            pthread_cond_wait(&ahead->changed, &ahead->lock);
            continue;
        }
        struct block *block = &ahead->blocks[ahead->made % BLOCKS];
        pthread_mutex_unlock(&ahead->lock);
        block->ok = ahead->produce(ahead->context, block->bytes, &block->length, err);
        more = block->ok && block->length;
        pthread_mutex_lock(&ahead->lock);
        ahead->made++;
        pthread_cond_signal(&ahead->changed);
    }
    pthread_mutex_unlock(&ahead->lock);
    return true;
}

struct pk_ahead *pk_ahead_start(pk_produce_fn *produce, void *context) {
    struct pk_ahead *ahead = calloc(1, sizeof *ahead);
    if (!ahead)
        return NULL;
    ahead->produce = produce;
    ahead->context = context;
    pthread_mutex_init(&ahead->lock, NULL);
    pthread_cond_init(&ahead->changed, NULL);
    ahead->task = (struct pk_task){.work = work, .context = ahead};
    if (pk_task_start_thread(&ahead->task))
        return ahead;
    free(ahead);
    return NULL;
}

bool pk_ahead_next(struct pk_ahead *ahead, char *block, size_t *length, struct pk_error *err) {
    pthread_mutex_lock(&ahead->lock);
    while (ahead->made == ahead->taken)
        pthread_cond_wait(&ahead->changed, &ahead->lock);
    const struct block *next = &ahead->blocks[ahead->taken % BLOCKS];
    pthread_mutex_unlock(&ahead->lock);
    if (!next->ok) {
        *err = ahead->task.error;
        return false;
    }
    *length = next->length;
    memcpy(block, next->bytes, next->length);
    pthread_mutex_lock(&ahead->lock);
    ahead->taken += *length > 0;
    pthread_cond_signal(&ahead->changed);
    pthread_mutex_unlock(&ahead->lock);
    return true;
}

void pk_ahead_stop(struct pk_ahead *ahead) {
    if (!ahead)
        return;
    pthread_mutex_lock(&ahead->lock);
    ahead->stopping = true;
    pthread_cond_signal(&ahead->changed);
    pthread_mutex_unlock(&ahead->lock);
    pk_task_wait(&ahead->task);
    free(ahead);
}
