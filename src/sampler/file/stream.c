#include "sampler/file/stream.h"

/* Chunks and caches start small, since most threads and processes write little. */
enum {
    MAX_CHUNK_BYTES = 256 * 1024,
    FIRST_KNOWN_BYTES = 16 * 1024,
    SAMPLED_KNOWN_BUDGET = 4 << 20, /* for all streams of the process together */
    EXACT_KNOWN_BUDGET = 128 << 20,
    BYTES_PER_BUCKET = 64,
};

/* The cache is an array of buckets followed by entries, which are linked by their offsets. */
struct known_entry {
    uint32_t next, id, kind, length;
    unsigned char bytes[];
};

static _Atomic size_t known_total;

void pk_stream_init(struct pk_stream *stream, struct pk_pkp_file *file, uint32_t image) {
    *stream = (struct pk_stream){.file = file, .image = image, .id = ++file->header->streams};
}

void pk_stream_fini(struct pk_stream *stream) {
    if (stream->chunk)
        pk_os_unmap(stream->chunk, (size_t)(stream->end - (unsigned char *)stream->chunk));
    pk_os_unmap(stream->known, stream->known_bytes);
    known_total -= stream->known_bytes;
    *stream = (struct pk_stream){0};
}

PK_OUT_OF_LINE bool pk_stream_next_chunk(struct pk_stream *stream, size_t bytes) {
    size_t old_bytes = (uintptr_t)stream->end - (uintptr_t)stream->chunk;
    size_t wanted = old_bytes < MAX_CHUNK_BYTES / 2 ? old_bytes * 2 : MAX_CHUNK_BYTES;
    bytes += sizeof *stream->chunk;
    pk_os_unmap(stream->chunk, old_bytes);
    stream->at = stream->end = NULL;
    stream->chunk = pk_pkp_file_add_chunk(stream->file, bytes > wanted ? bytes : wanted, stream->id, stream->image);
    if (!stream->chunk)
        return false;
    stream->at = (unsigned char *)(stream->chunk + 1);
    stream->end = (unsigned char *)stream->chunk + stream->chunk->size;
    return true;
}

static size_t text_length(const char *text) {
    size_t length = strlen(text);
    return length < PKP_MAX_TEXT ? length : PKP_MAX_TEXT;
}

unsigned char *pk_put_text(unsigned char *at, const char *text) {
    return pk_put_bytes(at, text, text_length(text));
}

size_t pk_text_bytes(const char *text) {
    return text_length(text) + 2;
}

void pk_stream_write_named(struct pk_stream *stream, enum pkp_kind kind, const uint64_t *numbers, size_t count,
                           const char *name) {
    unsigned char *at = pk_stream_begin(stream, kind, count * PK_VARINT_BYTES + pk_text_bytes(name));
    if (!at)
        return;
    for (size_t i = 0; i < count; i++)
        at = pk_put(at, numbers[i]);
    pk_stream_commit(stream, pk_put_text(at, name));
}

void pk_stream_write_image(struct pk_stream *stream, const struct pk_image *image) {
    unsigned char *at =
        pk_stream_begin(stream, PKP_IMAGE, 5 * PK_VARINT_BYTES + pk_text_bytes(image->name) + image->argument_bytes);
    if (!at)
        return;
    at = pk_put(pk_put(at, (uint64_t)image->pid), (uint64_t)image->parent);
    at = pk_put_text(pk_put(pk_put(at, image->started), image->flags), image->name);
    pk_stream_commit(stream, pk_put_bytes(at, image->arguments, image->argument_bytes));
}

void pk_stream_write_title(struct pk_stream *stream, const char *arguments, size_t length) {
    size_t first = strnlen(arguments, length);
    for (size_t i = first; i < length; i++)
        if (arguments[i] && arguments[i] != ' ')
            return;
    unsigned char *at = pk_stream_begin(stream, PKP_TITLE, PK_VARINT_BYTES + first);
    if (at)
        pk_stream_commit(stream, pk_put_bytes(at, arguments, first));
}

static uint32_t *bucket_of(const struct pk_stream *stream, const struct pk_key *key) {
    return (uint32_t *)stream->known + (key->hash & (stream->known_bytes / BYTES_PER_BUCKET - 1));
}

uint32_t pk_stream_recall(const struct pk_stream *stream, const struct pk_key *key) {
    for (uint32_t at = stream->known ? *bucket_of(stream, key) : 0; at;) {
        const struct known_entry *entry = (const void *)(stream->known + at);
        if (entry->length == key->length && entry->kind == key->kind &&
            memcmp(entry->bytes, key->bytes, key->length) == 0)
            return entry->id;
        at = entry->next;
    }
    return 0;
}

/* Empties the cache, and makes it larger if the budget allows. */
static void restart_cache(struct pk_stream *stream) {
    size_t budget = stream->file->header->heap_interval == 1 ? EXACT_KNOWN_BUDGET : SAMPLED_KNOWN_BUDGET;
    size_t bytes = stream->known ? stream->known_bytes * 4 : FIRST_KNOWN_BYTES;
    unsigned char *larger = !stream->known || known_total + bytes <= budget ? pk_os_map(bytes) : NULL;
    if (larger) {
        pk_os_unmap(stream->known, stream->known_bytes);
        known_total += bytes - stream->known_bytes;
        stream->known = larger;
        stream->known_bytes = bytes;
    }
    stream->known_used = stream->known_bytes / BYTES_PER_BUCKET * sizeof(uint32_t);
    if (!larger && stream->known)
        memset(stream->known, 0, stream->known_used);
}

uint32_t pk_stream_define(struct pk_stream *stream, const struct pk_key *key) {
    uint32_t id = ++stream->definitions;
    size_t bytes = (sizeof(struct known_entry) + key->length + 7) & ~(size_t)7;
    if (bytes > stream->known_bytes - stream->known_used)
        restart_cache(stream);
    if (bytes > stream->known_bytes - stream->known_used)
        return id;
    uint32_t *bucket = bucket_of(stream, key);
    struct known_entry *entry = (void *)(stream->known + stream->known_used);
    *entry = (struct known_entry){.next = *bucket, .id = id, .kind = key->kind, .length = key->length};
    memcpy(entry->bytes, key->bytes, key->length);
    *bucket = (uint32_t)stream->known_used;
    stream->known_used += bytes;
    return id;
}
