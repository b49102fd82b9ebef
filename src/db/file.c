#include "db/file.h"

#include "base/io/cursor.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    HEADER_BYTES = 100,
    JOURNAL_OFFSET = 18,
    SCHEMA_COOKIE_OFFSET = 40,
    VERSION_OFFSET = 60,
    APPLICATION_OFFSET = 68
};
/* The bytes that SQLite's readers lock, and ours after them. */
enum { SHARED_FIRST = 0x40000002, SHARED_BYTES = 510, FROZEN_BYTE = SHARED_FIRST + SHARED_BYTES };

struct side_path {
    char text[PATH_MAX + sizeof "-journal"];
};

static struct side_path side_path(const struct pk_store_file *file, const char *suffix) {
    struct side_path path;
    snprintf(path.text, sizeof path.text, "%s%s", file->real_path, suffix);
    return path;
}

/* A database that never had a table: what a store is for a moment while it is being made. */
static bool is_blank_database(const char *header, size_t length) {
    static const char zeros[4];
    return length == HEADER_BYTES && pk_text_starts((struct pk_text){header, length}, "SQLite format 3") &&
           header[JOURNAL_OFFSET] == 1 && memcmp(header + SCHEMA_COOKIE_OFFSET, zeros, sizeof zeros) == 0 &&
           memcmp(header + VERSION_OFFSET, zeros, sizeof zeros) == 0 &&
           memcmp(header + APPLICATION_OFFSET, zeros, sizeof zeros) == 0;
}

/* SQLite may recover or checkpoint a file just by opening it, so it only gets to see ours. */
static bool read_header(struct pk_store_file *file, const char *path, struct pk_error *err) {
    char header[HEADER_BYTES];
    ssize_t length = pread(file->fd, header, sizeof header, 0);
    if (length < 0)
        return pk_fail_errno(err, "%s: cannot open the store", path);
    if (!length || is_blank_database(header, (size_t)length))
        return true;
    struct pk_cursor cur = pk_cursor_over((struct pk_text){header, (size_t)length}, 0);
    cur.big_endian = true;
    bool is_sqlite = pk_text_starts(pk_cursor_bytes(&cur, VERSION_OFFSET), "SQLite format 3");
    file->version = pk_cursor_u32(&cur);
    pk_cursor_bytes(&cur, APPLICATION_OFFSET - VERSION_OFFSET - 4);
    if (!is_sqlite || pk_cursor_u32(&cur) != PK_APPLICATION_ID)
        return pk_fail(err, PK_E_STORE, "%s: this is %s, not a profkit store; choose another file with --db", path,
                       is_sqlite ? "another program's database" : "a damaged file or no database at all");
    return file->version || pk_fail(err, PK_E_STORE, "%s: the store is damaged: its header has no version", path);
}

/* The writer that held the lock may have failed, and removed the file. */
static bool open_locked(struct pk_store_file *file, const char *path, bool is_writer, bool create) {
    for (struct stat status;; close(file->fd)) {
        file->fd = open(path, (is_writer ? O_RDWR : O_RDONLY) | (create ? O_CREAT : 0) | O_CLOEXEC | O_NONBLOCK, 0644);
        if (file->fd < 0 || !is_writer)
            return file->fd >= 0;
        if (flock(file->fd, LOCK_EX) != 0 || fstat(file->fd, &status) != 0)
            return false;
        if (status.st_nlink)
            return true;
    }
}

bool pk_store_file_open(struct pk_store_file *file, const char *path, bool is_writer, bool create,
                        struct pk_error *err) {
    file->version = 0;
    bool exists = open_locked(file, path, is_writer, create) && realpath(path, file->real_path);
    if (!exists && (errno != ENOENT || create))
        return pk_fail_errno(err, "%s: cannot open the store", path);
    return (!exists || read_header(file, path, err)) &&
           (file->version || create || pk_fail(err, PK_E_NOT_FOUND, "there is no store at %s", path));
}

void pk_store_file_share(struct pk_store_file *file) {
    flock(file->fd, LOCK_UN);
}

bool pk_store_file_clear(struct pk_store_file *file, struct pk_error *err) {
    if (ftruncate(file->fd, 0) != 0)
        return pk_fail_errno(err, "%s: cannot make a store here", file->real_path);
    unlink(side_path(file, "-journal").text);
    return true;
}

void pk_store_file_discard(struct pk_store_file *file) {
    struct pk_error ignored;
    if (pk_store_file_clear(file, &ignored))
        unlink(file->real_path);
}

void pk_store_file_close(struct pk_store_file *file) {
    if (file->fd >= 0)
        close(file->fd);
    file->fd = -1;
}

bool pk_store_file_check_writable(const char *path, struct pk_error *err) {
    char real[PATH_MAX], folder[PATH_MAX];
    const char *file = realpath(path, real) ? real : path;
    snprintf(folder, sizeof folder, "%.*s.", (int)(pk_base_name(file) - file), file);
    if (access(folder, W_OK) != 0)
        return pk_fail_errno(err, "%s: cannot write in the store's folder", path);
    return access(path, W_OK) == 0 || errno == ENOENT || pk_fail_errno(err, "%s: cannot write to the store", path);
}

/* SQLite's shared lock stops any connection from folding its log into the file as it closes. */
bool pk_store_file_freeze(struct pk_store_file *file, bool *is_whole, struct pk_error *err) {
    struct flock lock = {.l_type = F_RDLCK, .l_start = SHARED_FIRST, .l_len = SHARED_BYTES + 1};
    if (fcntl(file->fd, F_OFD_SETLKW, &lock) != 0)
        return pk_fail_errno(err, "%s: cannot lock the store", file->real_path);
    struct stat log;
    *is_whole = stat(side_path(file, "-wal").text, &log) != 0 || !log.st_size;
    return true;
}

bool pk_store_file_is_frozen(const struct pk_store_file *file) {
    struct flock lock = {.l_type = F_WRLCK, .l_start = FROZEN_BYTE, .l_len = 1};
    return fcntl(file->fd, F_OFD_GETLK, &lock) != 0 || lock.l_type != F_UNLCK;
}
