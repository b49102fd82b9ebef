/* A buffered stream from a file, standard input or memory. It undoes gzip and zstd, drops a byte order mark and turns
 * UTF-16 into UTF-8, so readers see plain bytes. A compressed stream that ends early fails with "truncated".
 * A slice that a call returns is valid until the next peek or line. Not thread-safe. */
#ifndef PK_BASE_IO_INPUT_H
#define PK_BASE_IO_INPUT_H

#include "base/error.h"
#include "base/text.h"

struct pk_input;

/* Told, perhaps on another thread, how many bytes of the file have been read. `total` is 0 for a pipe. */
struct pk_progress {
    void (*update)(void *context, uint64_t done, uint64_t total);
    void *context;
};

/* "-" is standard input. `progress` may be NULL. Errors do not name the file. */
PK_MUST_USE bool pk_input_open(const char *path, const struct pk_progress *progress, struct pk_input **out,
                               struct pk_error *err);
/* The caller keeps and closes `fd`. */
PK_MUST_USE bool pk_input_open_fd(int fd, const struct pk_progress *progress, struct pk_input **out,
                                  struct pk_error *err);
/* `bytes` must outlive the input. */
PK_MUST_USE bool pk_input_open_memory(struct pk_text bytes, struct pk_input **out, struct pk_error *err);
void pk_input_close(struct pk_input *in);

/* Shows at least `wanted` unread bytes, often more, and fewer only at the end. Consumes nothing. The buffer grows as
 * data arrives, not as `wanted` says; the caller sets the limit. */
PK_MUST_USE bool pk_input_peek(struct pk_input *in, size_t wanted, struct pk_text *bytes, struct pk_error *err);
/* Consumes bytes that a peek has shown. */
void pk_input_skip(struct pk_input *in, size_t count);
/* The same, for bytes that are whole lines. */
void pk_input_skip_lines(struct pk_input *in, size_t count, uint64_t lines);
/* The next line without its LF, CR LF or, in a file that has no LF, CR. At the end, `line->at` is NULL. */
PK_MUST_USE bool pk_input_line(struct pk_input *in, struct pk_text *line, struct pk_error *err);
/* The next line, and up to `most` in all if they are at hand. `*count` is 0 at the end. A cut line comes alone. */
PK_MUST_USE bool pk_input_lines(struct pk_input *in, struct pk_text *lines, size_t most, size_t *count,
                                struct pk_error *err);

/* Bytes consumed, after decompression. */
uint64_t pk_input_offset(const struct pk_input *in);
/* The number of the line last read, or that could not be read, from 1. */
uint64_t pk_input_line_number(const struct pk_input *in);
/* Whether that line ran into the end of the file. If it also makes no sense, the file is truncated. */
bool pk_input_line_was_cut(const struct pk_input *in);
/* For a plain regular file, read from its start, a descriptor to pread from; otherwise -1. The input owns it. */
int pk_input_plain_fd(const struct pk_input *in);
/* Consumes an input that is still at its start, into a scratch file. Close `*fd` if it was set, after a failure too. */
PK_MUST_USE bool pk_input_copy(struct pk_input *in, int *fd, struct pk_error *err);

#endif
