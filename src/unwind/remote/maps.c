#include "unwind/remote/maps.h"

#include "base/containers/index.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

bool pk_maps_cut_deleted(char *path) {
    static const char mark[] = " (deleted)";
    bool deleted = pk_text_ends(pk_text_of(path), mark);
    if (deleted)
        path[strlen(path) - strlen(mark)] = '\0';
    return deleted;
}

static bool parse_line(char *text, struct pk_maps_line *line) {
    struct pk_text rest = pk_text_of(text), access;
    uint64_t major, minor;
    if (!pk_text_take_hex(&rest, &line->start) || !pk_text_take(&rest, "-") || !pk_text_take_hex(&rest, &line->end) ||
        !pk_text_take_word(&rest, &access) || access.length != 4 || !pk_text_take_hex(&rest, &line->offset) ||
        !pk_text_take_hex(&rest, &major) || !pk_text_take(&rest, ":") || !pk_text_take_hex(&rest, &minor) ||
        !pk_text_take_decimal(&rest, &line->inode))
        return false;
    char *path = text + (rest.at - text) + strspn(rest.at, " ");
    line->device = pk_pair((uint32_t)major, (uint32_t)minor);
    line->readable = access.at[0] == 'r';
    line->writable = access.at[1] == 'w';
    line->executable = access.at[2] == 'x';
    line->deleted = pk_maps_cut_deleted(path);
    line->path = path;
    return true;
}

static bool read_text(struct pk_maps *maps, const char *path, struct pk_error *err) {
    enum { STEP_BYTES = 16384 };
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    bool ok = true;
    ssize_t got = fd < 0 ? -1 : 1;
    maps->text.count = 0;
    while (got > 0 && (ok = pk_vec_reserve(&maps->text, maps->text.count + STEP_BYTES, err))) {
        got = read(fd, maps->text.items + maps->text.count, STEP_BYTES);
        maps->text.count += got > 0 ? (size_t)got : 0;
    }
    int cause = errno;
    ok = ok && (got == 0 || pk_fail_errno(err, "%s", path)) && pk_vec_push(&maps->text, '\0', err);
    if (fd >= 0)
        close(fd);
    errno = cause;
    return ok;
}

bool pk_maps_read(struct pk_maps *maps, pid_t pid, struct pk_error *err) {
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/maps", pid);
    maps->lines.count = 0;
    if (!read_text(maps, path, err))
        return false;
    for (char *rest = maps->text.items, *text; (text = strsep(&rest, "\n"));) {
        struct pk_maps_line line;
        if (parse_line(text, &line) && !pk_vec_push(&maps->lines, line, err))
            return false;
    }
    return true;
}

void pk_maps_fini(struct pk_maps *maps) {
    pk_vec_free(&maps->lines);
    pk_vec_free(&maps->text);
}
