#include "record/roll.h"

#include "base/containers/vec.h"
#include "base/io/cursor.h"
#include "sampler/file/stream.h"

#include <unistd.h>

/* A writer claims its space some time before it fills it, and may be killed in between. */
enum { MAX_TRIES = 256 };

struct hole {
    uint64_t offset;
    unsigned tries;
};

struct pk_roll {
    struct pk_pkp_file *file;
    uint64_t offset; /* of the first chunk that was not looked at */
    uint32_t images; /* found so far */
    PK_VEC(struct hole) holes;
    void (*found)(const struct pk_roll_entry *entry, void *context);
    void *context;
};

struct pk_roll *pk_roll_new(struct pk_pkp_file *file) {
    struct pk_roll *roll = calloc(1, sizeof *roll);
    if (roll)
        *roll = (struct pk_roll){.file = file, .offset = file->header->alignment};
    return roll;
}

void pk_roll_free(struct pk_roll *roll) {
    if (roll)
        pk_vec_free(&roll->holes);
    free(roll);
}

/* The chunk's size, or 0 if it has no record yet. */
static uint32_t read_chunk(struct pk_roll *roll, uint64_t offset) {
    char bytes[sizeof(struct pkp_chunk) + 7 * PK_VARINT_BYTES];
    if (pread(pk_os_kept_fd(&roll->file->kept), bytes, sizeof bytes, (off_t)offset) != sizeof bytes)
        return 0;
    struct pk_cursor in = pk_cursor_over((struct pk_text){bytes, sizeof bytes}, 0);
    uint32_t magic = pk_cursor_u32(&in), size = pk_cursor_u32(&in);
    pk_cursor_u32(&in); /* the stream */
    struct pk_roll_entry entry = {.image = pk_cursor_u32(&in)};
    if (magic != PKP_CHUNK_MAGIC || size % roll->file->header->alignment || !pk_cursor_u32(&in))
        return 0;
    pk_cursor_u32(&in);
    if (pk_cursor_u8(&in) != PKP_IMAGE)
        return size;
    pk_cursor_varint(&in); /* the length */
    pk_cursor_varint(&in); /* the time */
    entry.pid = (pid_t)pk_cursor_varint(&in);
    pk_cursor_varint(&in); /* the parent */
    entry.started = pk_cursor_varint(&in);
    entry.flags = pk_cursor_varint(&in);
    roll->images++;
    roll->found(&entry, roll->context);
    return size;
}

static void retry_holes(struct pk_roll *roll) {
    size_t kept = 0;
    for (size_t i = 0; i < roll->holes.count; i++) {
        struct hole hole = roll->holes.items[i];
        if (!read_chunk(roll, hole.offset) && ++hole.tries < MAX_TRIES)
            roll->holes.items[kept++] = hole;
    }
    roll->holes.count = kept;
}

void pk_roll_call(struct pk_roll *roll, void (*found)(const struct pk_roll_entry *entry, void *context),
                  void *context) {
    const struct pkp_header *header = roll->file->header;
    struct pk_error ignored;
    if (roll->images == header->images)
        return;
    roll->found = found;
    roll->context = context;
    retry_holes(roll);
    for (uint64_t end = header->end; roll->offset < end;) {
        uint32_t size = read_chunk(roll, roll->offset);
        if (!size && !pk_vec_push(&roll->holes, (struct hole){.offset = roll->offset}, &ignored))
            return;
        roll->offset += size ? size : header->alignment;
    }
}
