#include "symbol/elf/image.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

static struct pk_elf_image *_Atomic mapped_files;
static struct sigaction earlier_action;
static uintptr_t page_bytes;

/* A build that rewrites a binary takes the pages away from under its readers. */
static void on_bus_error(int signo, siginfo_t *info, void *context) {
    (void)context;
    for (struct pk_elf_image *image = mapped_files; image; image = image->next) {
        uintptr_t start = (uintptr_t)image->bytes.at, lost = (uintptr_t)info->si_addr & -page_bytes;
        if (lost - start < image->bytes.length &&
            mmap((void *)lost, start + image->bytes.length - lost, PROT_READ | PROT_WRITE,
                 MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) != MAP_FAILED) {
            image->shrank = true;
            return;
        }
    }
    sigaction(signo, &earlier_action, NULL);
    raise(signo);
}

static bool map_pages(struct pk_elf_image *image, size_t bytes, int flags, int fd) {
    void *pages = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_NORESERVE | flags, fd, 0);
    if (pages != MAP_FAILED)
        image->bytes = (struct pk_text){pages, bytes};
    return pages != MAP_FAILED;
}

bool pk_elf_image_map(struct pk_elf_image *image, const char *path) {
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode))
        return false;
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return false;
    bool is_mapped = map_pages(image, (size_t)status.st_size, 0, fd);
    close(fd);
    if (!is_mapped)
        return false;
    image->modified_s = status.st_mtime;
    if (!page_bytes) {
        page_bytes = (uintptr_t)sysconf(_SC_PAGESIZE);
        sigaction(SIGBUS, &(struct sigaction){.sa_sigaction = on_bus_error, .sa_flags = SA_SIGINFO}, &earlier_action);
    }
    image->next = mapped_files;
    mapped_files = image;
    return true;
}

bool pk_elf_image_copy(struct pk_elf_image *image, struct pk_text bytes) {
    return map_pages(image, bytes.length, MAP_ANONYMOUS, -1) && memcpy((void *)image->bytes.at, bytes.at, bytes.length);
}

void pk_elf_image_close(struct pk_elf_image *image) {
    struct pk_elf_image *_Atomic *link = &mapped_files;
    while (*link && *link != image)
        link = &(*link)->next;
    if (*link)
        *link = image->next;
    if (image->bytes.at)
        munmap((void *)image->bytes.at, image->bytes.length);
}
