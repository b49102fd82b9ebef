#include "sampler/file/file.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "sampler/file/absence.h"

/* A write through a mapping raises SIGBUS when the disk is full, and passing the size limit raises SIGXFSZ. Writing
 * zeros finds both out beforehand on any file system, and leaves the pages in the cache, ready to map. */
static int reserve(int fd, uint64_t offset, size_t bytes) {
    static char zeros[256 * 1024]; /* one write for a whole chunk lets the cache take it in one piece */
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && offset + bytes > limit.rlim_cur)
        return EFBIG;
    for (size_t done = 0; done < bytes;) {
        size_t step = bytes - done < sizeof zeros ? bytes - done : sizeof zeros;
        long wrote = syscall(SYS_pwrite64, fd, zeros, step, offset + done);
        if (wrote <= 0)
            return wrote < 0 ? errno : ENOSPC;
        done += (size_t)wrote;
    }
    return 0;
}

static int set_path(struct pk_pkp_file *file, const char *path) {
    size_t at = 0;
    if (path[0] != '/') {
        if (!getcwd(file->path, sizeof file->path - 1))
            return errno;
        at = strlen(file->path);
        file->path[at++] = '/';
    }
    size_t length = strlen(path);
    if (at + length >= sizeof file->path)
        return ENAMETOOLONG;
    memcpy(file->path + at, path, length + 1);
    return 0;
}

/* Takes over `fd`. */
static int map_header(struct pk_pkp_file *file, int fd) {
    void *header =
        mmap(pk_os_own_address(sizeof *file->header), sizeof *file->header, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    int error = header == MAP_FAILED ? errno : 0;
    if (error) {
        pk_os_close(fd);
        return error;
    }
    file->header = header;
    file->lost = false;
    pk_os_keep(&file->kept, fd, file->path, O_RDWR);
    return 0;
}

static int create_on_disk(struct pk_pkp_file *file, const char *path, size_t header_bytes) {
    struct stat status;
    int error = set_path(file, path);
    if (error)
        return error;
    if (stat(path, &status) == 0 && !S_ISREG(status.st_mode))
        return S_ISDIR(status.st_mode) ? EISDIR : EINVAL;
    /* Truncating would kill any program that still has the old file mapped. */
    unlink(path);
    int fd = pk_os_open(path, O_RDWR | O_CREAT | O_EXCL);
    if (fd < 0)
        return errno;
    error = reserve(fd, 0, header_bytes);
    if (error)
        pk_os_close(fd);
    else
        error = map_header(file, fd);
    if (error)
        unlink(path);
    return error;
}

int pk_pkp_file_create(struct pk_pkp_file *file, const char *path, const struct pkp_header *settings) {
    uint32_t page = (uint32_t)getpagesize();
    file->path[0] = '\0';
    file->header = path ? NULL : pk_os_map(sizeof *file->header);
    int error = path ? create_on_disk(file, path, page) : ENOMEM;
    struct pkp_header *header = file->header;
    if (!header) {
        file->path[0] = '\0';
        return error;
    }
    memcpy(header, settings, sizeof *header);
    header->version = PKP_VERSION;
    header->alignment = page;
    header->end = page;
    header->start_ns = pk_os_clock_ns(CLOCK_MONOTONIC);
    header->start_unix_ns = pk_os_clock_ns(CLOCK_REALTIME);
    memcpy(header->magic, PKP_MAGIC, sizeof header->magic);
    return 0;
}

int pk_pkp_file_open(struct pk_pkp_file *file, const char *path) {
    int fd = pk_os_open(path, O_RDWR | O_NONBLOCK);
    return fd < 0 ? errno : pk_pkp_file_adopt(file, path, fd);
}

int pk_pkp_file_adopt(struct pk_pkp_file *file, const char *path, int fd) {
    int error = set_path(file, path);
    if (error) {
        pk_os_close(fd);
        return error;
    }
    struct pkp_header header = {0};
    if (syscall(SYS_pread64, fd, &header, sizeof header, 0) != sizeof header ||
        memcmp(header.magic, PKP_MAGIC, sizeof header.magic) != 0 || header.version != PKP_VERSION ||
        !header.alignment || header.alignment % (uint32_t)getpagesize() || !header.max_depth ||
        header.max_depth > PKP_MAX_DEPTH) {
        pk_os_close(fd);
        return EINVAL;
    }
    return map_header(file, fd);
}

void pk_pkp_file_close(struct pk_pkp_file *file) {
    pk_os_unmap(file->header, sizeof *file->header);
    file->header = NULL;
    pk_os_kept_close(&file->kept);
}

struct pkp_chunk *pk_pkp_file_add_chunk(struct pk_pkp_file *file, size_t bytes, uint32_t stream, uint32_t image) {
    struct pkp_header *header = file->header;
    if (!file->path[0] || header->failure || file->lost)
        return NULL;
    int fd = pk_os_kept_fd(&file->kept);
    if (fd < 0) {
        char name[16] = {0};
        prctl(PR_GET_NAME, name);
        if (!atomic_exchange(&file->lost, true))
            pk_absence_add(header, PKP_ABSENT_LOST_FILE, name);
        return NULL;
    }
    bytes = (bytes + header->alignment - 1) / header->alignment * header->alignment;
    uint64_t offset = atomic_fetch_add(&header->end, bytes);
    int error = stream >= PKP_MAX_STREAMS ? EOVERFLOW : reserve(fd, offset, bytes);
    struct pkp_chunk *chunk =
        error ? MAP_FAILED
              : mmap(pk_os_own_address(bytes), bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd, (off_t)offset);
    if (chunk == MAP_FAILED) {
        header->failure = (uint32_t)(error ? error : errno);
        return NULL;
    }
#ifdef MADV_POPULATE_WRITE
    /* One call in place of a fault for each page. */
    madvise(chunk, bytes, MADV_POPULATE_WRITE);
#endif
    chunk->size = (uint32_t)bytes;
    chunk->stream = stream;
    chunk->image = image;
    atomic_store_explicit(&chunk->magic, PKP_CHUNK_MAGIC, memory_order_release);
    return chunk;
}
