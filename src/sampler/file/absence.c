#include "sampler/file/absence.h"

#include <elf.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "sampler/os.h"

enum { HEAD_BYTES = 256, MAX_SEGMENTS = 64, MAX_INTERPRETERS = 4 };

extern const Elf64_Ehdr __ehdr_start __attribute__((visibility("hidden"))); // NOLINT(*-reserved-identifier,cert-*)

static bool read_at(int fd, void *to, size_t bytes, uint64_t offset) {
    return syscall(SYS_pread64, fd, to, bytes, offset) == (long)bytes;
}

static enum pkp_absence absence_of_elf(int fd, const char *path) {
    Elf64_Ehdr header;
    Elf64_Phdr segment;
    if (!read_at(fd, &header, sizeof header, 0) || memcmp(header.e_ident, ELFMAG, SELFMAG) != 0)
        return 0;
    if (header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_machine != __ehdr_start.e_machine)
        return PKP_ABSENT_FOREIGN;
    for (size_t i = 0; i < header.e_phnum && i < MAX_SEGMENTS; i++) {
        char loader[64] = {0};
        if (read_at(fd, &segment, sizeof segment, header.e_phoff + i * sizeof segment) && segment.p_type == PT_INTERP)
            return read_at(fd, loader, sizeof loader - 1, segment.p_offset) && strstr(loader, "ld-musl")
                       ? PKP_ABSENT_FOREIGN
                       : 0;
    }
    return strstr(path, "/ld-linux") || strstr(path, "/ld.so") ? 0 : PKP_ABSENT_STATIC;
}

static bool gains_privileges(const char *path) {
    struct stat status;
    return stat(path, &status) == 0 && ((status.st_mode & S_ISUID ? status.st_uid : geteuid()) != getuid() ||
                                        (status.st_mode & S_ISGID ? status.st_gid : getegid()) != getgid() ||
                                        (getuid() && syscall(SYS_getxattr, path, "security.capability", NULL, 0) > 0));
}

enum pkp_absence pk_absence_of_program(const char *path) {
    char head[HEAD_BYTES];
    for (int round = 0; round < MAX_INTERPRETERS; round++) {
        char magic[2];
        int fd = pk_os_open(path, O_RDONLY | O_NONBLOCK);
        bool is_script = read_at(fd, magic, sizeof magic, 0) && memcmp(magic, "#!", sizeof magic) == 0;
        enum pkp_absence cause = is_script ? 0 : absence_of_elf(fd, path);
        long length = is_script ? syscall(SYS_pread64, fd, head, sizeof head - 1, sizeof magic) : 0;
        pk_os_close(fd);
        if (!is_script)
            return cause ? cause : gains_privileges(path) ? PKP_ABSENT_PRIVILEGED : 0;
        head[length > 0 ? length : 0] = '\0';
        char *interpreter = head + strspn(head, " \t");
        interpreter[strcspn(interpreter, " \t\n")] = '\0';
        path = interpreter;
    }
    return 0;
}

/* When the table is full, its last place counts the rest. */
void pk_absence_add(struct pkp_header *header, enum pkp_absence cause, const char *path) {
    const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path;
    struct pkp_absentee *entry = (struct pkp_absentee *)(header + 1), *last = entry + PKP_ABSENTEES - 1;
    for (;; entry++) {
        uint32_t none = 0;
        if (atomic_compare_exchange_strong(&entry->count, &none, 1)) {
            name = entry == last ? "others" : name;
            memcpy(entry->name, name, strnlen(name, sizeof entry->name - 1));
            entry->cause = cause;
            return;
        }
        if (entry == last || (entry->cause == cause && strncmp(entry->name, name, sizeof entry->name - 1) == 0)) {
            entry->count++;
            return;
        }
    }
}

bool pk_absence_is_known(const struct pkp_header *header, const char *name) {
    enum { KERNEL_NAME_BYTES = 15 };
    const struct pkp_absentee *entries = (const struct pkp_absentee *)(header + 1);
    for (size_t i = 0; i < PKP_ABSENTEES; i++)
        if (entries[i].cause && strncmp(entries[i].name, name, KERNEL_NAME_BYTES) == 0)
            return true;
    return false;
}
