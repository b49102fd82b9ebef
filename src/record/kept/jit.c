#include "record/kept/jit.h"

#include "record/proc.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

struct followed {
    int fd;          /* -1 until it is found */
    uint32_t number; /* of its copy */
    off_t copied;
    char last[64]; /* the bytes before `copied` */
    size_t last_length;
};

struct pk_jit_files {
    const struct pk_process *process;
    char map_name[40];
    int tmp_fd; /* of a process that has a /tmp of its own; otherwise AT_FDCWD, and the name is absolute */
    time_t started_s;
    uint64_t looked_ns, copy_start;
    struct followed map, dump;
};

/* In a container a process goes by another number. */
static uint64_t own_pid_of(const struct pk_process *process) {
    char buffer[4096];
    struct pk_text status = pk_proc_read(process->proc_fd, "status", buffer, sizeof buffer);
    const char *line = status.length ? pk_text_find(status, "\nNSpid:") : NULL;
    uint64_t pid = (uint64_t)process->pid;
    for (struct pk_text rest = pk_text_of(line ? line + strlen("\nNSpid:") : ""); pk_text_take_decimal(&rest, &pid);)
        continue;
    return pid;
}

struct pk_jit_files *pk_jit_files_new(const struct pk_process *process) {
    struct pk_jit_files *files = malloc(sizeof *files);
    struct stat ours, theirs;
    if (!files)
        return NULL;
    uint64_t boot_ns = pk_os_clock_ns(CLOCK_REALTIME) - pk_os_clock_ns(CLOCK_BOOTTIME);
    *files = (struct pk_jit_files){
        .process = process,
        .tmp_fd = AT_FDCWD,
        .started_s = (time_t)(boot_ns / PK_NS_PER_S + process->started / (uint64_t)sysconf(_SC_CLK_TCK)),
        .map.fd = -1,
        .dump.fd = -1};
    if (stat("/tmp", &ours) == 0 && fstatat(process->proc_fd, "root/tmp", &theirs, 0) == 0 &&
        (ours.st_dev != theirs.st_dev || ours.st_ino != theirs.st_ino))
        files->tmp_fd = openat(process->proc_fd, "root/tmp", O_PATH | O_CLOEXEC);
    snprintf(files->map_name, sizeof files->map_name, "%sperf-%" PRIu64 ".map",
             files->tmp_fd == AT_FDCWD ? "/tmp/" : "", own_pid_of(process));
    return files;
}

void pk_jit_files_free(struct pk_jit_files *files) {
    if (!files)
        return;
    pk_os_close(files->tmp_fd);
    pk_os_close(files->map.fd);
    pk_os_close(files->dump.fd);
    free(files);
}

/* A file that is older than the process was left by an earlier one with its number. */
static int open_fresh(const struct pk_jit_files *files, int folder_fd, const char *name) {
    struct stat status;
    if (fstatat(folder_fd, name, &status, AT_SYMLINK_NOFOLLOW) != 0 || !S_ISREG(status.st_mode) ||
        status.st_mtime < files->started_s - 1)
        return -1;
    return openat(folder_fd, name, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
}

void pk_jit_files_offer(struct pk_jit_files *files, const char *path) {
    char name[sizeof "root" + PATH_MAX];
    struct pk_text base = pk_text_of(pk_base_name(path));
    if (files->dump.fd >= 0 || !pk_text_starts(base, "jit-") || !pk_text_ends(base, ".dump"))
        return;
    snprintf(name, sizeof name, "root%s", path);
    files->dump.fd = open_fresh(files, files->process->proc_fd, name);
}

static bool is_copy_of(const struct pk_maps_line *copy, const struct pk_maps_line *whole) {
    uint64_t bytes = copy->end - copy->start, whole_bytes = whole->end - whole->start;
    return whole->executable && whole->inode == copy->inode && whole->device == copy->device && bytes < whole_bytes &&
           copy->offset - whole->offset <= whole_bytes - bytes;
}

void pk_jit_files_find_copy(struct pk_jit_files *files, const struct pk_maps *maps, struct pk_copier *copier) {
    const struct pk_maps_line *lines = maps->lines.items, *end = lines + maps->lines.count;
    /* What the loader maps has other parts of its file beside it. */
    for (const struct pk_maps_line *copy = lines; !files->copy_start && copy < end; copy++) {
        if (!copy->executable || !copy->offset || !copy->inode || (copy > lines && copy[-1].inode == copy->inode))
            continue;
        for (const struct pk_maps_line *whole = lines; !files->copy_start && whole < end; whole++) {
            if (!is_copy_of(copy, whole))
                continue;
            files->copy_start = copy->start;
            pk_stream_write(pk_monitor_stream(copier->monitor, NULL), PKP_CODE_COPY,
                            PK_NUMBERS((uint64_t)files->process->pid, copy->start, copy->end - copy->start,
                                       whole->start + copy->offset - whole->offset));
        }
    }
}

/* The JVM writes its whole map anew each time that it is asked. */
static bool was_rewritten(const struct followed *file) {
    char bytes[sizeof file->last];
    return pread(file->fd, bytes, file->last_length, file->copied - (off_t)file->last_length) !=
               (ssize_t)file->last_length ||
           memcmp(bytes, file->last, file->last_length) != 0;
}

static void copy_new_bytes(const struct pk_jit_files *files, struct followed *file, struct pk_copier *copier) {
    char piece[PK_KEPT_PIECE_BYTES];
    if (file->fd < 0)
        return;
    if (file->copied && was_rewritten(file))
        *file = (struct followed){.fd = file->fd};
    for (ssize_t got;
         (got = pread(file->fd, piece, sizeof piece, file->copied)) > 0 && pk_copy_has_room(copier, (uint64_t)got);
         file->copied += got) {
        if (!file->number)
            file->number = pk_copy_begin(copier, PKP_KEPT_JIT_NAMES, files->process->pid, "");
        pk_copy_piece(copier, file->number, files->looked_ns, piece, (size_t)got);
        file->last_length = (size_t)got < sizeof file->last ? (size_t)got : sizeof file->last;
        memcpy(file->last, piece + (size_t)got - file->last_length, file->last_length);
    }
}

bool pk_jit_files_copy(struct pk_jit_files *files, struct pk_copier *copier) {
    uint64_t now_ns = pk_monitor_now_ns(copier->monitor);
    if (files->map.fd < 0)
        files->map.fd = open_fresh(files, files->tmp_fd, files->map_name);
    copy_new_bytes(files, &files->map, copier);
    copy_new_bytes(files, &files->dump, copier);
    files->looked_ns = now_ns;
    return files->map.fd >= 0;
}
