/* One writer's records, in chunks that it alone maps. Not thread-safe and not reentrant; otherwise safe in a signal
 * handler. Once the file has failed, or if there is none, pk_stream_begin returns NULL and nothing is written. */
#ifndef PK_SAMPLER_FILE_STREAM_H
#define PK_SAMPLER_FILE_STREAM_H

#include <string.h>

#include "sampler/file/file.h"

struct pk_stream {
    struct pk_pkp_file *file;
    uint32_t id, image;
    uint64_t now_ns;        /* the time of the next record, since the recording began */
    uint64_t written_ns;    /* and of the last one */
    uint64_t blocks;        /* ALLOC and BLOCK records so far */
    uintptr_t last_address; /* in a BLOCK or BLOCK_FREE record */
    struct pkp_chunk *chunk;
    unsigned char *at, *end;

    /* What the stream has defined, by content. It is only a cache: when full, it starts again. */
    uint32_t definitions;
    unsigned char *known;
    size_t known_bytes, known_used;
    struct pk_trails *trails; /* the ids of native stacks; NULL until used. Its thread frees it */
};

enum { PK_VARINT_BYTES = 10, PK_SHORT_RECORD = 100 };

void pk_stream_init(struct pk_stream *stream, struct pk_pkp_file *file, uint32_t image);
void pk_stream_fini(struct pk_stream *stream);
bool pk_stream_next_chunk(struct pk_stream *stream, size_t bytes);

static inline unsigned char *pk_put(unsigned char *at, uint64_t value) {
    for (; value >= 0x80; value >>= 7)
        *at++ = (unsigned char)(value | 0x80);
    *at++ = (unsigned char)value;
    return at;
}

static inline unsigned char *pk_put_bytes(unsigned char *at, const void *bytes, size_t length) {
    at = pk_put(at, length);
    memcpy(at, bytes, length);
    return at + length;
}

unsigned char *pk_put_text(unsigned char *at, const char *text);

/* The most that pk_put_text takes. */
size_t pk_text_bytes(const char *text);

/* Returns where to put at most `bytes` of fields. The length goes before them, so a record that may be long gets
 * three bytes for it, and pk_stream_commit pads the number to fit. */
static inline unsigned char *pk_stream_begin(struct pk_stream *stream, enum pkp_kind kind, size_t bytes) {
    size_t needed = 4 + PK_VARINT_BYTES + bytes;
    if (PK_UNLIKELY((uintptr_t)stream->end - (uintptr_t)stream->at < needed) && !pk_stream_next_chunk(stream, needed))
        return NULL;
    if (PK_UNLIKELY(stream->now_ns < stream->written_ns)) /* a step back would make the whole file unreadable */
        stream->now_ns = stream->written_ns;
    stream->at[0] = (unsigned char)kind;
    stream->at[1] = bytes > PK_SHORT_RECORD;
    return pk_put(stream->at + (bytes > PK_SHORT_RECORD ? 4 : 2), stream->now_ns - stream->written_ns);
}

static inline void pk_stream_commit(struct pk_stream *stream, unsigned char *end) {
    unsigned char *record = stream->at;
    if (record[1]) {
        size_t length = (size_t)(end - record) - 4;
        record[1] = (unsigned char)(length | 0x80);
        record[2] = (unsigned char)(length >> 7 | 0x80);
        record[3] = (unsigned char)(length >> 14);
    } else {
        record[1] = (unsigned char)(end - record - 2);
    }
    stream->at = end;
    stream->written_ns = stream->now_ns;
    atomic_store_explicit(&stream->chunk->used, (uint32_t)(end - (unsigned char *)(stream->chunk + 1)),
                          memory_order_release);
}

/* A whole record of up to ten numbers, and one of those followed by a string. */
#define PK_NUMBERS(...) (const uint64_t[]){__VA_ARGS__}, sizeof((const uint64_t[]){__VA_ARGS__}) / sizeof(uint64_t)

static inline void pk_stream_write(struct pk_stream *stream, enum pkp_kind kind, const uint64_t *numbers,
                                   size_t count) {
    unsigned char *at = pk_stream_begin(stream, kind, count * PK_VARINT_BYTES);
    if (!at)
        return;
#pragma GCC unroll 8
    for (size_t i = 0; i < count; i++)
        at = pk_put(at, numbers[i]);
    pk_stream_commit(stream, at);
}

void pk_stream_write_named(struct pk_stream *stream, enum pkp_kind kind, const uint64_t *numbers, size_t count,
                           const char *name);

struct pk_image {
    pid_t pid, parent;
    uint64_t started, flags;
    const char *name, *arguments;
    size_t argument_bytes;
};

/* Must be its stream's first record. */
void pk_stream_write_image(struct pk_stream *stream, const struct pk_image *image);

/* Writes nothing unless the command line is one argument, which is what a title leaves of it. */
void pk_stream_write_title(struct pk_stream *stream, const char *arguments, size_t length);

/* What identifies a definition. */
struct pk_key {
    uint32_t kind;
    uint32_t length;
    const void *bytes;
    uint64_t hash;
};

static inline struct pk_key pk_key_of(uint32_t kind, const void *bytes, size_t length) {
    return (struct pk_key){kind, (uint32_t)length, bytes, pk_hash(bytes, length) + kind};
}

/* The id that `key` was given, or 0. */
uint32_t pk_stream_recall(const struct pk_stream *stream, const struct pk_key *key);

/* Gives `key` the next id, whose defining record the caller then writes. */
uint32_t pk_stream_define(struct pk_stream *stream, const struct pk_key *key);

#endif
