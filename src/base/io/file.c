#include "base/io/file.h"

#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

bool pk_file_scratch(int *fd, struct pk_error *err) {
    const char *folder = getenv("TMPDIR");
    if (!folder || !*folder)
        folder = "/tmp";
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/profkit-XXXXXX", folder);
    *fd = mkostemp(path, O_CLOEXEC);
    if (*fd < 0)
        return pk_fail_errno(err, "cannot create a scratch file in %s", folder);
    unlink(path);
    return true;
}

bool pk_file_write_at(int fd, const void *bytes, size_t length, uint64_t offset, struct pk_error *err) {
    for (size_t done = 0; done < length;) {
        ssize_t count = pwrite(fd, (const char *)bytes + done, length - done, (off_t)(offset + done));
        if (count < 0 && errno != EINTR)
            return pk_fail_errno(err, "cannot write");
        done += count > 0 ? (size_t)count : 0;
    }
    return true;
}

bool pk_file_read_at(int fd, void *bytes, size_t length, uint64_t offset, struct pk_error *err) {
    for (size_t done = 0; done < length;) {
        ssize_t count = pread(fd, (char *)bytes + done, length - done, (off_t)(offset + done));
        if (count < 0 && errno != EINTR)
            return pk_fail_errno(err, "cannot read");
        if (count == 0)
            return pk_fail(err, PK_E_FORMAT, "the file is truncated at byte %zu", (size_t)offset + done);
        done += count > 0 ? (size_t)count : 0;
    }
    return true;
}

/* Where the file system allows, the draft has no name until it is whole, so that Ctrl-C leaves nothing behind. */
static int open_beside_target(struct pk_draft *draft) {
    char folder[PATH_MAX];
    snprintf(folder, sizeof folder, "%.*s.", (int)(pk_base_name(draft->target) - draft->target), draft->target);
    int fd = access("/proc/self/fd", X_OK) == 0 ? open(folder, O_TMPFILE | O_WRONLY | O_CLOEXEC, 0666) : -1;
    if (fd < 0) {
        fd = open(draft->temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
        draft->named = fd >= 0;
    }
    return fd;
}

bool pk_draft_open(struct pk_draft *draft, const char *path, struct pk_error *err) {
    *draft = (struct pk_draft){0};
    struct stat status;
    bool exists = stat(path, &status) == 0;
    bool is_stream = pk_text_starts(pk_text_of(path), "/dev/std") || pk_text_starts(pk_text_of(path), "/dev/fd/");
    if (exists && (is_stream || !S_ISREG(status.st_mode))) {
        draft->fd = open(path, O_WRONLY | O_APPEND | O_CLOEXEC);
    } else {
        draft->target = exists ? realpath(path, NULL) : strdup(path);
        if (!draft->target || (exists && access(path, W_OK) != 0))
            return pk_fail_errno(err, "cannot write");
        if (asprintf(&draft->temporary, "%s.%d.tmp", draft->target, getpid()) < 0) {
            draft->temporary = NULL;
            return pk_fail_memory(err);
        }
        draft->fd = open_beside_target(draft);
        if (exists && draft->fd >= 0)
            fchmod(draft->fd, status.st_mode & 0777);
    }
    draft->open = draft->fd >= 0;
    return draft->open || pk_fail_errno(err, "cannot write");
}

bool pk_draft_commit(struct pk_draft *draft, struct pk_error *err) {
    /* Otherwise a power cut could leave an empty file in place of the old one. */
    if (draft->target && access(draft->target, F_OK) == 0 && fdatasync(draft->fd) != 0 && errno != EINVAL)
        return pk_fail_errno(err, "cannot write");
    if (draft->target && !draft->named) {
        char link[64];
        snprintf(link, sizeof link, "/proc/self/fd/%d", draft->fd);
        if (linkat(AT_FDCWD, link, AT_FDCWD, draft->temporary, AT_SYMLINK_FOLLOW) != 0)
            return pk_fail_errno(err, "cannot write");
        draft->named = true;
    }
    draft->open = false;
    if (close(draft->fd) != 0 || (draft->target && rename(draft->temporary, draft->target) != 0))
        return pk_fail_errno(err, "cannot write");
    draft->named = false;
    return true;
}

void pk_draft_close(struct pk_draft *draft) {
    if (draft->open)
        close(draft->fd);
    if (draft->named)
        unlink(draft->temporary);
    free(draft->target);
    free(draft->temporary);
    *draft = (struct pk_draft){0};
}
