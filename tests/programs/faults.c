/* Preloaded into profkit to make one call go wrong. PK_FAULT is "KIND:N", and the Nth call of that kind is the one:
 *   alloc  an allocation fails      write  a write or a sync fails with EIO
 *   full   so does every later one, with ENOSPC     kill   the process dies halfway through that write
 *   sync   a sync fails with EIO, and writes are not counted
 *   grow   from the Nth on, a write that would lengthen profkit.db or a file of its log fails with ENOSPC
 * At exit, the number of calls of that kind goes to the file that PK_FAULT_COUNT names. */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *block, size_t size);

static char kind;
static long chosen;
static atomic_long calls;

__attribute__((constructor)) static void start(void) {
    const char *fault = getenv("PK_FAULT"), *colon = fault ? strchr(fault, ':') : NULL;
    if (colon) {
        kind = fault[0];
        chosen = strtol(colon + 1, NULL, 10);
    }
}

__attribute__((destructor)) static void finish(void) {
    const char *path = getenv("PK_FAULT_COUNT");
    kind = 0;
    if (path)
        dprintf(open(path, O_WRONLY | O_CREAT | O_TRUNC, 0600), "%ld", (long)calls);
}

static bool allocation_fails(void) {
    if (kind != 'a' || ++calls != chosen)
        return false;
    errno = ENOMEM;
    return true;
}

static bool lengthens_store(int fd, off64_t end) {
    char link[64], path[4096] = "";
    snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    struct stat status;
    return readlink(link, path, sizeof path - 1) > 0 && strstr(path, "/profkit.db") && fstat(fd, &status) == 0 &&
           end > status.st_size;
}

static bool write_fails(int fd, const void *bytes, size_t length, off64_t offset) {
    if (!kind || kind == 'a' || kind == 's' || fd == STDERR_FILENO)
        return false;
    if (kind == 'g' && !lengthens_store(fd, offset + (off64_t)length))
        return false;
    bool is_full = kind == 'f' || kind == 'g';
    long call = ++calls;
    if (!chosen || call < chosen || (call > chosen && !is_full))
        return false;
    if (kind == 'k') {
        syscall(SYS_pwrite64, fd, bytes, length / 2, offset);
        raise(SIGKILL);
    }
    errno = is_full ? ENOSPC : EIO;
    return true;
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's headers use reserved names */
void *malloc(size_t size) {
    return allocation_fails() ? NULL : __libc_malloc(size);
}

void *calloc(size_t count, size_t size) {
    return allocation_fails() ? NULL : __libc_calloc(count, size);
}

void *realloc(void *block, size_t size) {
    return allocation_fails() ? NULL : __libc_realloc(block, size);
}

ssize_t write(int fd, const void *bytes, size_t length) {
    return write_fails(fd, bytes, 0, 0) ? -1 : syscall(SYS_write, fd, bytes, length);
}

ssize_t pwrite64(int fd, const void *bytes, size_t length, off64_t offset) {
    return write_fails(fd, bytes, length, offset) ? -1 : syscall(SYS_pwrite64, fd, bytes, length, offset);
}

ssize_t pwrite(int fd, const void *bytes, size_t length, off_t offset) {
    return pwrite64(fd, bytes, length, offset);
}

/* No test outlives the machine, so a sync that succeeds need do nothing. */
int fsync(int fd) {
    if (kind == 's' && ++calls == chosen) {
        errno = EIO;
        return -1;
    }
    return write_fails(fd, "", 0, 0) ? -1 : 0;
}

int fdatasync(int fd) {
    return fsync(fd);
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
