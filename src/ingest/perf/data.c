/* perf.data. Only perf can be trusted to unwind and name what it recorded, so this reads the output of the user's
 * `perf script`. */
#include "base/io/cursor.h"
#include "base/io/file.h"
#include "ingest/kit/importer.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <spawn.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

static const struct pk_note_kind warned_of_loss = {"perf.warned-of-loss", PK_NOTE_SERIOUS,
                                                   .wording = "perf warned: {}"};

extern const struct pk_importer pk_importer_perf_script;

#define ADVICE "run `perf script -i FILE > out.perf` where it was recorded, and import out.perf"

/* A recording that was written to a pipe has the short header, which gives no sizes. */
enum { PIPE_HEADER_BYTES = 16, DATA_SECTION_AT = 40, FILE_HEADER_BYTES = 104 };

struct perf {
    pid_t pid;
    int recording, copy; /* `copy` is the recording, if it had to be written out for perf to seek in */
    int output, messages;
};

static bool sniff(struct pk_text head) {
    /* The magic is followed by the header's size, so one of the next two bytes is zero. */
    return (pk_text_starts(head, "PERFILE2") || pk_text_starts(head, "2ELIFREP")) &&
           (head.length < 10 || !head.at[8] || !head.at[9]);
}

static bool open_recording(const struct pk_import *import, struct perf *perf, struct pk_error *err) {
    perf->recording = pk_input_plain_fd(import->input);
    if (perf->recording >= 0)
        return true;
    bool ok = pk_input_copy(import->input, &perf->copy, err);
    perf->recording = perf->copy;
    return ok;
}

static bool fail_cut(uint64_t size, struct pk_error *err) {
    return pk_fail(err, PK_E_FORMAT, "the file is truncated: its samples stop at byte %" PRIu64, size);
}

/* A recording from a pipe is whole if its last record is. A record starts with its type (4 bytes), flags and size. */
static bool check_records(int fd, uint64_t size, bool big_endian, struct pk_error *err) {
    /* These are followed by bytes that their size does not count, so the walk ends there. */
    enum { TRACING_DATA = 66, AUXTRACE = 71, RECORD_HEADER_BYTES = 8 };
    char window[1 << 16];
    for (uint64_t offset = PIPE_HEADER_BYTES; offset < size;) {
        struct pk_text bytes = {window, size - offset < sizeof window ? size - offset : sizeof window};
        if (!pk_file_read_at(fd, window, bytes.length, offset, err))
            return false;
        struct pk_cursor cur = pk_cursor_over(bytes, offset);
        cur.big_endian = big_endian;
        do {
            offset = pk_cursor_offset(&cur);
            uint32_t type = pk_cursor_u32(&cur);
            pk_cursor_u16(&cur);
            uint16_t length = pk_cursor_u16(&cur);
            if (pk_cursor_ok(&cur) && (type == TRACING_DATA || type == AUXTRACE || length < RECORD_HEADER_BYTES))
                return true;
            pk_cursor_bytes(&cur, (uint64_t)length - RECORD_HEADER_BYTES);
        } while (pk_cursor_ok(&cur));
        if (offset == cur.base)
            return fail_cut(size, err);
    }
    return true;
}

/* perf itself prints what it can of a cut file, and succeeds. */
static bool check_whole(int fd, struct pk_error *err) {
    struct stat status;
    char header[FILE_HEADER_BYTES];
    if (fstat(fd, &status) != 0)
        return pk_fail_errno(err, "cannot read");
    uint64_t size = (uint64_t)status.st_size;
    struct pk_text bytes = {header, size < sizeof header ? size : sizeof header};
    if (!pk_file_read_at(fd, header, bytes.length, 0, err))
        return false;
    if (!sniff(bytes))
        return pk_fail(err, PK_E_FORMAT, "it does not start like a perf.data file");
    struct pk_cursor cur = pk_cursor_over(bytes, 0);
    cur.big_endian = pk_text_is(pk_cursor_bytes(&cur, 8), "2ELIFREP");
    if (pk_cursor_u64(&cur) == PIPE_HEADER_BYTES)
        return check_records(fd, size, cur.big_endian, err);
    pk_cursor_bytes(&cur, DATA_SECTION_AT - PIPE_HEADER_BYTES);
    uint64_t data_offset = pk_cursor_u64(&cur), data_bytes = pk_cursor_u64(&cur);
    if (!pk_cursor_ok(&cur) || data_offset > size || data_bytes > size - data_offset)
        return fail_cut(size, err);
    return data_bytes || pk_fail(err, PK_E_FORMAT, "the file is truncated: `perf record` did not finish it");
}

/* Returns an errno value. */
static int spawn(struct perf *perf, const char *path, int output) {
    const char *arguments[] = {"perf", "script", "--header", "--ns", "--show-lost-events", "-F", "+pid", "-i", path, 0};
    posix_spawn_file_actions_t actions;
    int failure = posix_spawn_file_actions_init(&actions);
    if (failure)
        return failure;
    const int sources[] = {perf->recording, output, perf->messages};
    for (int fd = 0; !failure && fd < (int)PK_COUNT(sources); fd++)
        failure = posix_spawn_file_actions_adddup2(&actions, sources[fd], fd);
    if (!failure)
        failure = posix_spawnp(&perf->pid, "perf", &actions, NULL, (char *const *)arguments, environ);
    posix_spawn_file_actions_destroy(&actions);
    return failure;
}

static bool start(const struct pk_import *import, struct perf *perf, struct pk_error *err) {
    int ends[2];
    if (!pk_file_scratch(&perf->messages, err))
        return false;
    if (pipe2(ends, O_CLOEXEC) != 0)
        return pk_fail_errno(err, "cannot make a pipe");
    perf->output = ends[0];
    int failure = spawn(perf, import->path && perf->copy < 0 ? import->path : "/dev/stdin", ends[1]);
    close(ends[1]);
    if (failure == ENOENT)
        return pk_fail(err, PK_E_NOT_FOUND,
                       "reading perf.data needs perf, which is not on PATH. Install it, or " ADVICE);
    errno = failure;
    return !failure || pk_fail_errno(err, "cannot run `perf script`");
}

static bool read_output(const struct pk_import *import, const struct perf *perf, struct pk_error *err) {
    struct pk_import text = {.run = import->run, .options = import->options};
    bool ok = pk_input_open_fd(perf->output, NULL, &text.input, err) && pk_importer_perf_script.load(&text, err);
    pk_input_close(text.input);
    return ok || pk_wrap(err, "the output of `perf script`");
}

static bool fail_with_messages(const struct perf *perf, struct pk_error *err) {
    char said[500];
    ssize_t length = pread(perf->messages, said, sizeof said, 0);
    struct pk_text text = {said, length > 0 ? (size_t)length : 0};
    for (size_t i = 0; i < text.length; i++)
        if ((unsigned char)said[i] < ' ')
            said[i] = ' ';
    text = text.length ? pk_text_trim(text) : pk_text_of("it gave no reason");
    return pk_fail(err, PK_E_FORMAT, "`perf script` failed (%.*s). If this perf cannot read the file, " ADVICE,
                   (int)text.length, text.at);
}

/* Of some losses perf tells only in a warning: "Processed 103956 samples and lost 5.65%!" */
static bool note_losses(struct pk_run *run, const struct perf *perf, struct pk_error *err) {
    char said[16384];
    ssize_t length = pread(perf->messages, said, sizeof said, 0);
    for (struct pk_text rest = {said, length > 0 ? (size_t)length : 0}, line; pk_text_split(&rest, '\n', &line);)
        if (pk_text_starts(line, "Processed ") && pk_text_find(line, " lost ") &&
            !pk_run_add_note(run, &warned_of_loss, PK_NOTE_VALUES(PK_TEXT(line)), err))
            return false;
    return true;
}

/* If perf failed by itself, its reason replaces ours. */
static bool finish(struct perf *perf, bool was_read, struct pk_error *err) {
    char more;
    bool stopped = !was_read && read(perf->output, &more, 1) != 0;
    if (stopped)
        kill(perf->pid, SIGKILL);
    int status = 0;
    while (waitpid(perf->pid, &status, 0) < 0 && errno == EINTR)
        continue;
    return status && !stopped ? fail_with_messages(perf, err) : was_read;
}

static bool load(const struct pk_import *import, struct pk_error *err) {
    struct perf perf = {.copy = -1, .output = -1, .messages = -1};
    bool ok = open_recording(import, &perf, err) && check_whole(perf.recording, err) && start(import, &perf, err) &&
              finish(&perf, read_output(import, &perf, err), err) && note_losses(import->run, &perf, err);
    const int owned[] = {perf.copy, perf.output, perf.messages};
    for (size_t i = 0; i < PK_COUNT(owned); i++)
        if (owned[i] >= 0)
            close(owned[i]);
    return ok;
}

const struct pk_importer pk_importer_perf_data = {.name = "perf-data",
                                                  .description = "perf.data, through `perf script`",
                                                  .extensions = "perf data",
                                                  .sniff = sniff,
                                                  .load = load};
