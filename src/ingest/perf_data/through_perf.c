#include "ingest/perf_data/through_perf.h"

#include "base/io/file.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

static const struct pk_note_kind warned_of_loss = {"perf.warned-of-loss", PK_NOTE_SERIOUS,
                                                   .wording = "perf warned: {}"};

extern const struct pk_importer pk_importer_perf_script;

#define ADVICE "run `perf script -i FILE > out.perf` where it was recorded, and import out.perf"

struct perf {
    pid_t pid;
    int recording, output, messages;
};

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

static bool start(struct perf *perf, const char *path, const char *reason, struct pk_error *err) {
    int ends[2];
    if (!pk_file_scratch(&perf->messages, err))
        return false;
    if (pipe2(ends, O_CLOEXEC) != 0)
        return pk_fail_errno(err, "cannot make a pipe");
    perf->output = ends[0];
    int failure = spawn(perf, path ? path : "/dev/stdin", ends[1]);
    close(ends[1]);
    if (failure == ENOENT)
        return pk_fail(err, PK_E_NOT_FOUND,
                       "it has %s, so reading it needs perf, which is not on PATH. Install it, or " ADVICE, reason);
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

bool pk_perf_data_through_perf(const struct pk_import *import, int fd, const char *path, const char *reason,
                               struct pk_error *err) {
    struct perf perf = {.recording = fd, .output = -1, .messages = -1};
    bool ok = start(&perf, path, reason, err) && finish(&perf, read_output(import, &perf, err), err) &&
              note_losses(import->run, &perf, err);
    if (perf.output >= 0)
        close(perf.output);
    if (perf.messages >= 0)
        close(perf.messages);
    return ok;
}
