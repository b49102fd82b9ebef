#include "sampler/os.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/single_threaded.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "sampler/arch.h"
#include "sampler/memory_format.h"

/* Our descriptors stay near this, since the kernel's table grows to the highest number and is copied by every fork. */
enum { TOP_FD = 1024, OWN_FDS = 16 };

void *pk_os_own_address(size_t bytes) {
    enum { GRAIN = 64 * 1024 }; /* a multiple of every size of page */
    static _Atomic uint64_t taken;
    uint64_t offset = atomic_fetch_add(&taken, (bytes + GRAIN - 1) / GRAIN * GRAIN);
    return (void *)(uintptr_t)(PKP_OWN_START + offset % (PKP_OWN_BYTES / 2));
}

PK_OUT_OF_LINE void *pk_os_map(size_t bytes) {
    void *pages = mmap(pk_os_own_address(bytes), bytes, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (pages == MAP_FAILED)
        return NULL;
    /* Most of these pages are never touched, and a huge page would make them all resident. */
    madvise(pages, bytes, MADV_NOHUGEPAGE);
    return pages;
}

void pk_os_unmap(void *pages, size_t bytes) {
    if (pages)
        munmap(pages, bytes);
}

bool pk_os_readable(uintptr_t address) {
    /* The kernel copies the mask in before it finds that there is no such operation. */
    return address >= 4096 && syscall(SYS_rt_sigprocmask, -1, address & ~(uintptr_t)7, NULL, 8) == -1 &&
           errno == EINVAL;
}

int pk_os_open(const char *path, int flags) {
    return (int)syscall(SYS_openat, AT_FDCWD, path, flags | O_CLOEXEC | O_NOCTTY, 0666);
}

void pk_os_close(int fd) {
    if (fd >= 0)
        syscall(SYS_close, fd);
}

size_t pk_os_read_file(const char *path, char *text, size_t capacity) {
    int fd = pk_os_open(path, O_RDONLY);
    long got = fd < 0 ? 0 : syscall(SYS_read, fd, text, capacity - 1);
    pk_os_close(fd);
    size_t length = got > 0 ? (size_t)got : 0;
    text[length] = '\0';
    return length;
}

uint64_t pk_os_parse(const char **text, unsigned base) {
    for (uint64_t value = 0;; ++*text) {
        char c = **text;
        if (c >= '0' && c <= '9')
            value = value * base + (uint64_t)(c - '0');
        else if (base == 16 && c >= 'a' && c <= 'f')
            value = value * base + (uint64_t)(c - 'a' + 10);
        else
            return value;
    }
}

/* Above the soft limit, a program neither finds a descriptor nor closes it. The limit is raised only while no other
 * thread could see that. */
static int move_past_limit(int fd, const struct rlimit *limit) {
    /* A limit that is very low may have been lowered below descriptors that the program still has in mind. */
    rlim_t first = limit->rlim_max >= TOP_FD + OWN_FDS ? TOP_FD : limit->rlim_cur;
    if (limit->rlim_cur > TOP_FD || first + OWN_FDS > limit->rlim_max || !__libc_single_threaded ||
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){first + OWN_FDS, limit->rlim_max}) != 0)
        return -1;
    int high = (int)syscall(SYS_fcntl, fd, F_DUPFD_CLOEXEC, first);
    setrlimit(RLIMIT_NOFILE, limit);
    return high;
}

static int move_high(int fd) {
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    rlim_t top = limit.rlim_cur < TOP_FD ? limit.rlim_cur : TOP_FD;
    int high = move_past_limit(fd, &limit);
    if (high < 0)
        high = (int)syscall(SYS_fcntl, fd, F_DUPFD_CLOEXEC, top > OWN_FDS + 3 ? top - OWN_FDS : 3);
    if (high < 0)
        high = (int)syscall(SYS_fcntl, fd, F_DUPFD_CLOEXEC, 3);
    pk_os_close(fd);
    return high;
}

static bool is_kept_file(const struct pk_kept_file *file, int fd) {
    struct stat status;
    return fstat(fd, &status) == 0 && status.st_dev == file->device && status.st_ino == file->inode;
}

void pk_os_keep(struct pk_kept_file *file, int fd, const char *path, int flags) {
    struct stat status = {0};
    fstat(fd, &status);
    file->path = path;
    file->flags = flags;
    file->device = status.st_dev;
    file->inode = status.st_ino;
    int high = move_high(fd);
    file->fd = high > 0 ? high : 0;
}

int pk_os_kept_fd(struct pk_kept_file *file) {
    int old = file->fd;
    if (old && is_kept_file(file, old))
        return old;
    int fd = pk_os_open(file->path, file->flags);
    if (fd < 0)
        return -1;
    if (!is_kept_file(file, fd)) {
        pk_os_close(fd);
        errno = ESTALE;
        return -1;
    }
    fd = move_high(fd);
    if (fd < 0 || atomic_compare_exchange_strong(&file->fd, &old, fd) || old == fd)
        return fd;
    pk_os_close(fd); /* another thread was first */
    return old;
}

void pk_os_kept_close(struct pk_kept_file *file) {
    int fd = atomic_exchange(&file->fd, 0);
    if (fd && is_kept_file(file, fd))
        pk_os_close(fd);
}

PK_OUT_OF_LINE void pk_os_back_off(unsigned attempt) {
    /* Yielding is not enough when the holder has a lower real-time priority. */
    static const struct timespec nap = {.tv_nsec = 50000};
    if (attempt < 64)
        pk_arch_relax();
    else if (attempt < 80)
        syscall(SYS_sched_yield);
    else
        syscall(SYS_clock_nanosleep, CLOCK_MONOTONIC, 0, &nap, NULL);
}

uint64_t pk_hash(const void *bytes, size_t length) {
    const unsigned char *at = bytes;
    uint64_t hash = length, word = 0;
    for (; length >= sizeof word; at += sizeof word, length -= sizeof word) {
        memcpy(&word, at, sizeof word);
        /* The product is off the chain from one word to the next, so the multiplications overlap. */
        hash = (hash << 7 | hash >> 57) + word * UINT64_C(0x9e3779b97f4a7c15);
    }
    for (; length; at++, length--)
        hash = (hash ^ *at) * UINT64_C(0x100000001b3);
    hash = (hash ^ hash >> 32) * UINT64_C(0xd6e8feb86659fd93);
    return hash ^ hash >> 32;
}
