#include "record/proc.h"

#include "sampler/os.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

/* As proc(5) numbers them. */
enum { STATE = 3, PARENT = 4, CHILDREN_USER = 16, CHILDREN_SYSTEM = 17, THREADS = 20, STARTED = 22 };
enum {
    MINOR_FAULTS = 10,
    CHILDREN_MINOR,
    MAJOR_FAULTS,
    CHILDREN_MAJOR,
    USER,
    SYSTEM,
    VIRTUAL_BYTES = 23,
    RESIDENT_PAGES,
    CODE_END = 27,
    STACK_START
};

int pk_proc_open(pid_t pid) {
    char path[32];
    snprintf(path, sizeof path, "/proc/%d", pid);
    return open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

static struct pk_text read_start(int fd, char *buffer, size_t capacity) {
    ssize_t got = fd < 0 ? 0 : pread(fd, buffer, capacity - 1, 0);
    struct pk_text text = {buffer, got > 0 ? (size_t)got : 0};
    buffer[text.length] = '\0';
    return text;
}

struct pk_text pk_proc_read(int folder_fd, const char *name, char *buffer, size_t capacity) {
    int fd = openat(folder_fd, name, O_RDONLY | O_CLOEXEC);
    struct pk_text text = read_start(fd, buffer, capacity);
    pk_os_close(fd);
    return text;
}

uint64_t pk_proc_bytes(struct pk_text status, const char *key) {
    const char *at = pk_text_find(status, key);
    struct pk_text rest = at ? pk_text_after(status, (size_t)(at - status.at) + strlen(key)) : (struct pk_text){0};
    uint64_t kib;
    return at && pk_text_take_decimal(&rest, &kib) ? kib * 1024 : 0;
}

/* Whether a descriptor with this number leaves enough of them for everything else. */
static bool may_keep(int fd) {
    struct rlimit limit;
    return fd >= 0 && (fd < 128 || (getrlimit(RLIMIT_NOFILE, &limit) == 0 && (rlim_t)fd < limit.rlim_cur / 2));
}

struct pk_text pk_proc_read_often(int folder_fd, const char *name, int *kept, char *buffer, size_t capacity) {
    if (!kept)
        return pk_proc_read(folder_fd, name, buffer, capacity);
    int fd = *kept >= 0 ? *kept : openat(folder_fd, name, O_RDONLY | O_CLOEXEC);
    struct pk_text text = read_start(fd, buffer, capacity);
    int error = errno;
    if (fd == *kept || may_keep(fd))
        *kept = fd;
    else
        pk_os_close(fd);
    errno = error;
    return text;
}

bool pk_proc_stat_often(int folder_fd, const char *name, int *kept, struct pk_proc_stat *stat) {
    char buffer[1024];
    pk_proc_read_often(folder_fd, name, kept, buffer, sizeof buffer);
    const char *open = strchr(buffer, '('), *close = strrchr(buffer, ')');
    if (!open || !close || close < open)
        return false;
    uint64_t fields[STACK_START + 1] = {0};
    struct pk_text rest = pk_text_of(close + 1), word;
    for (size_t i = STATE; i <= STACK_START; i++) {
        if (!pk_text_take_word(&rest, &word))
            return false;
        if (!pk_text_take_decimal(&word, &fields[i]))
            fields[i] = (unsigned char)word.at[0];
    }
    uint64_t tick_ns = PK_NS_PER_S / (uint64_t)sysconf(_SC_CLK_TCK);
    *stat = (struct pk_proc_stat){.state = (char)fields[STATE],
                                  .has_memory = fields[VIRTUAL_BYTES] || fields[THREADS] > 1,
                                  .parent = (pid_t)fields[PARENT],
                                  .threads = fields[THREADS],
                                  .started = fields[STARTED],
                                  .children_cpu_ns = (fields[CHILDREN_USER] + fields[CHILDREN_SYSTEM]) * tick_ns};
    stat->user_ns = fields[USER] * tick_ns;
    stat->kernel_ns = fields[SYSTEM] * tick_ns;
    stat->children_kernel_ns = fields[CHILDREN_SYSTEM] * tick_ns;
    stat->faults = fields[MINOR_FAULTS] + fields[MAJOR_FAULTS];
    stat->resident_pages = fields[RESIDENT_PAGES];
    stat->children_faults = fields[CHILDREN_MINOR] + fields[CHILDREN_MAJOR];
    stat->layout = fields[STACK_START] && fields[CODE_END] ? fields[STACK_START] + fields[CODE_END] : 0;
    stat->is_32_bit = fields[STACK_START] && fields[STACK_START] <= UINT32_MAX;
    snprintf(stat->name, sizeof stat->name, "%.*s", (int)(close - open - 1), open + 1);
    return true;
}

bool pk_proc_stat(int folder_fd, struct pk_proc_stat *stat) {
    return pk_proc_stat_often(folder_fd, "stat", NULL, stat);
}
