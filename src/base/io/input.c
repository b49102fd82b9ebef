#include "base/io/input.h"

#include "base/containers/vec.h"
#include "base/io/ahead.h"
#include "base/io/decode.h"
#include "base/io/file.h"
#include "base/limits.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

/* Decompression moves to a second thread once a file has proved this long. */
enum { BYTES_BEFORE_THREAD = 1 << 20 };

/* One layer: the file or memory itself, or the decoding of the `inner` layer. */
struct pk_input {
    PK_VEC(char) buffer;
    struct pk_text unread;
    uint64_t produced;
    bool ended;

    int fd;
    bool owns_fd;
    uint64_t file_bytes; /* 0 if unknown */
    struct pk_progress progress;

    struct pk_input *inner;
    const struct pk_decoder *decoder;
    struct pk_decoding decoding;
    uint64_t decoded;
    bool may_read_ahead;    /* the top layer over a regular file, whose reads never hang */
    struct pk_ahead *ahead; /* its thread owns `decoding`, `decoded` and the inner layers */

    char newline;
    bool line_was_cut;
    uint64_t line_number;
};

static bool read_file(struct pk_input *in, char *target, size_t *got, struct pk_error *err) {
    ssize_t count;
    do
        count = read(in->fd, target, PK_BLOCK_BYTES);
    while (count < 0 && errno == EINTR);
    if (count < 0)
        return pk_fail_errno(err, "cannot read");
    *got = (size_t)count;
    if (in->progress.update)
        in->progress.update(in->progress.context, in->produced + *got, in->file_bytes);
    return true;
}

static struct pk_input *bottom_of(struct pk_input *in) {
    while (in->inner)
        in = in->inner;
    return in;
}

static bool check_expansion(struct pk_input *in, struct pk_error *err) {
    if (in->decoded > PK_FREE_EXPANSION &&
        (in->decoded - PK_FREE_EXPANSION) / PK_MAX_EXPANSION > bottom_of(in)->produced)
        return pk_fail(err, PK_E_LIMIT, "it decompresses to over %d times its size, which is the limit",
                       PK_MAX_EXPANSION);
    return true;
}

/* NOLINTBEGIN(misc-no-recursion): a layer reads from the one inside it, and there are at most PK_MAX_LAYERS. */
static bool read_decoded(void *layer, char *target, size_t *got, struct pk_error *err) {
    const size_t room = PK_BLOCK_BYTES;
    struct pk_input *in = layer;
    struct pk_decoding *decoding = &in->decoding;
    decoding->target = target;
    decoding->room = room;
    size_t used = 1;
    while (used && decoding->room == room) {
        if (!pk_input_peek(in->inner, PK_DECODE_STEP, &decoding->source, err))
            return false;
        size_t offered = decoding->source.length;
        if (!in->decoder->step(decoding, err))
            return false;
        used = offered - decoding->source.length;
        pk_input_skip(in->inner, used);
    }
    *got = room - decoding->room;
    in->decoded += *got;
    if (!*got && !decoding->may_end)
        return pk_fail(err, PK_E_FORMAT, "the file is truncated: its %s stream stops at byte %" PRIu64,
                       in->decoder->name, in->inner->produced);
    return check_expansion(in, err);
}

static bool read_block(struct pk_input *in, char *target, size_t *got, struct pk_error *err) {
    if (in->may_read_ahead && in->produced >= BYTES_BEFORE_THREAD) {
        in->may_read_ahead = false;
        in->ahead = pk_ahead_start(read_decoded, in);
    }
    if (in->ahead)
        return pk_ahead_next(in->ahead, target, got, err);
    return in->inner ? read_decoded(in, target, got, err) : read_file(in, target, got, err);
}

static bool read_more(struct pk_input *in, struct pk_error *err) {
    size_t kept = in->unread.length, got = 0;
    if (kept && in->unread.at != in->buffer.items)
        memmove(in->buffer.items, in->unread.at, kept);
    bool ok = pk_vec_reserve(&in->buffer, kept + PK_BLOCK_BYTES, err);
    in->unread.at = in->buffer.items;
    if (!ok || !read_block(in, in->buffer.items + kept, &got, err))
        return false;
    in->unread.length += got;
    in->produced += got;
    in->ended = !got;
    return true;
}

bool pk_input_peek(struct pk_input *in, size_t wanted, struct pk_text *bytes, struct pk_error *err) {
    while (in->unread.length < wanted && !in->ended)
        if (!read_more(in, err))
            return false;
    *bytes = in->unread;
    return true;
}
/* NOLINTEND(misc-no-recursion) */

void pk_input_skip(struct pk_input *in, size_t count) {
    in->unread = pk_text_after(in->unread, count);
}

void pk_input_skip_lines(struct pk_input *in, size_t count, uint64_t lines) {
    pk_input_skip(in, count);
    in->line_number += lines;
}

/* Wraps `*top` in a layer for each encoding that it turns out to have. */
static bool add_layers(struct pk_input **top, struct pk_error *err) {
    for (int depth = 0;; depth++) {
        struct pk_text head;
        if (!pk_input_peek(*top, PK_DECODE_STEP, &head, err))
            return false;
        const struct pk_decoder *decoder = pk_decoder_for(head);
        if (!decoder) {
            pk_input_skip(*top, pk_text_starts(head, "\xef\xbb\xbf") ? 3 : 0);
            return true;
        }
        if (depth == PK_MAX_LAYERS)
            return pk_fail(err, PK_E_LIMIT, "it is compressed more than %d times over, which is the limit", depth);
        struct pk_input *layer;
        if (!pk_array_new(layer, 1, err))
            return false;
        *layer = (struct pk_input){.fd = -1, .inner = *top, .decoder = decoder, .decoding.state = decoder->open()};
        *top = layer;
        if (!layer->decoding.state)
            return pk_fail_memory(err);
    }
}

static bool open_layers(struct pk_input bottom, struct pk_input **out, struct pk_error *err) {
    struct pk_input *in;
    if (!pk_array_new(in, 1, err))
        return false;
    *in = bottom;
    if (!add_layers(&in, err)) {
        pk_input_close(in);
        return false;
    }
    in->may_read_ahead = in->inner && bottom.file_bytes;
    *out = in;
    return true;
}

bool pk_input_open_fd(int fd, const struct pk_progress *progress, struct pk_input **out, struct pk_error *err) {
    struct pk_input file = {.fd = fd, .progress = progress ? *progress : (struct pk_progress){0}};
    struct stat status;
    if (fstat(fd, &status) == 0 && S_ISREG(status.st_mode) && lseek(fd, 0, SEEK_CUR) == 0)
        file.file_bytes = (uint64_t)status.st_size;
    return open_layers(file, out, err);
}

bool pk_input_open(const char *path, const struct pk_progress *progress, struct pk_input **out, struct pk_error *err) {
    if (strcmp(path, "-") == 0)
        return pk_input_open_fd(STDIN_FILENO, progress, out, err);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return pk_fail_errno(err, "cannot open");
    if (!pk_input_open_fd(fd, progress, out, err)) {
        close(fd);
        return false;
    }
    bottom_of(*out)->owns_fd = true;
    return true;
}

bool pk_input_open_memory(struct pk_text bytes, struct pk_input **out, struct pk_error *err) {
    struct pk_input memory = {.fd = -1, .unread = bytes.at ? bytes : pk_text_of(""), .produced = bytes.length};
    memory.ended = true;
    return open_layers(memory, out, err);
}

void pk_input_close(struct pk_input *in) {
    while (in) {
        struct pk_input *inner = in->inner;
        pk_ahead_stop(in->ahead);
        if (in->decoding.state)
            in->decoder->close(in->decoding.state);
        if (in->owns_fd)
            close(in->fd);
        pk_vec_free(&in->buffer);
        free(in);
        in = inner;
    }
}

static bool choose_newline(struct pk_input *in, struct pk_error *err) {
    struct pk_text head;
    if (!pk_input_peek(in, PK_BLOCK_BYTES / 2, &head, err))
        return false;
    bool only_returns = !pk_text_find(head, "\n") && pk_text_find(head, "\r");
    in->newline = only_returns ? '\r' : '\n';
    return true;
}

static inline struct pk_text without_returns(struct pk_text line) {
    while (pk_text_ends(line, "\r"))
        line.length--;
    return line;
}

bool pk_input_line(struct pk_input *in, struct pk_text *line, struct pk_error *err) {
    in->line_number++;
    if (!in->newline && !choose_newline(in, err))
        return false;
    const char *end;
    size_t searched = 0;
    while (!(end = memchr(in->unread.at + searched, in->newline, in->unread.length - searched)) && !in->ended) {
        searched = in->unread.length;
        if (searched > PK_MAX_RECORD_BYTES)
            return pk_fail(err, PK_E_LIMIT, "a line is longer than %zu MiB, which is the limit",
                           PK_MAX_RECORD_BYTES >> 20);
        if (!read_more(in, err))
            return false;
    }
    if (!in->unread.length) {
        *line = (struct pk_text){0};
        in->line_number--;
        return true;
    }
    *line = end ? pk_text_between(in->unread.at, end) : in->unread;
    pk_input_skip(in, line->length + (end != NULL));
    *line = without_returns(*line);
    in->line_was_cut = !end;
    return true;
}

bool pk_input_lines(struct pk_input *in, struct pk_text *lines, size_t most, size_t *count, struct pk_error *err) {
    if (!pk_input_line(in, &lines[0], err))
        return false;
    const char *at = in->unread.at, *stop = at + in->unread.length;
    size_t more = 0;
    for (const char *end; more + 1 < most && (end = memchr(at, in->newline, (size_t)(stop - at))); at = end + 1)
        lines[++more] = without_returns(pk_text_between(at, end));
    pk_input_skip_lines(in, (size_t)(at - in->unread.at), more);
    *count = lines[0].at ? more + 1 : 0;
    return true;
}

uint64_t pk_input_offset(const struct pk_input *in) {
    return in->produced - in->unread.length;
}

uint64_t pk_input_line_number(const struct pk_input *in) {
    return in->line_number;
}

bool pk_input_line_was_cut(const struct pk_input *in) {
    return in->line_was_cut;
}

int pk_input_plain_fd(const struct pk_input *in) {
    return in->file_bytes ? in->fd : -1;
}

bool pk_input_copy(struct pk_input *in, int *fd, struct pk_error *err) {
    if (!pk_file_scratch(fd, err))
        return false;
    for (struct pk_text bytes; pk_input_peek(in, 1, &bytes, err); pk_input_skip(in, bytes.length)) {
        if (!bytes.length)
            return true;
        if (!pk_file_write_at(*fd, bytes.at, bytes.length, pk_input_offset(in), err))
            return false;
    }
    return false;
}
